"""An operator at the desk and another on a phone, while things go wrong. One rig, in order."""

import os
import re
import shlex
import signal
import time
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from freemovr.recording import RecordingWriter
from support.browser import PHONE, chromium, touch, visit
from support.dashboard import dashboard_url
from support.live_rig import LiveRig, wait_until
from support.ros import own_network

pytestmark = pytest.mark.ros
expect.set_options(timeout=60_000)

HELD = ("--experiment", "held", "--set", "repeats=1", "--set", "block_trials=100")
KEEP_SAID = """() => {
    window.said = new Set();
    new MutationObserver(() => said.add(document.querySelector("#connection").textContent))
        .observe(document.querySelector("#connection"), { childList: true });
}"""


@pytest.fixture(scope="module")
def browser():
    with own_network(), chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def rig(browser, tmp_path_factory):
    """Its trials do not end by themselves."""
    with LiveRig(tmp_path_factory.mktemp("operating")) as rig:
        rig.out = rig.folder / "Jo's flies $1.braid"
        (rig.folder / "hold").touch()
        rig.run("--paused", *HELD)
        rig.film("a", "b", "c")
        rig.url = dashboard_url(rig)
        yield rig


@pytest.fixture(scope="module")
def desk(browser, rig):
    with visit(browser, rig.url, (1280, 600)) as page:
        expect(page.locator("#phase")).to_have_text("Paused")
        yield page


@pytest.fixture(scope="module")
def phone(browser, rig, desk):
    with visit(browser, rig.url, PHONE, has_touch=True, is_mobile=True) as page:
        expect(page.locator("#stop")).to_be_enabled()
        yield page


@pytest.fixture
def in_a_trial(desk):
    expect(desk.locator("#stop")).to_be_enabled()
    if desk.locator("#start").is_enabled():
        desk.click("#start")
    expect(desk.locator("#phase")).to_have_text("In a trial")


@contextmanager
def unable_to_restart(rig, node):
    aside = rig.rig.rename(rig.folder / "aside")
    try:
        os.kill(rig.node(node), signal.SIGKILL)
        yield
    finally:
        aside.rename(rig.rig)


def to_the_end(page):
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    assert page.evaluate("scrollY") > 200


def test_run_while_paused_says_that_nothing_runs(desk):
    desk.click("[data-condition=b]")
    notice = desk.get_by_text("The run is paused, so b is not running. Press Start")
    expect(notice).to_be_in_viewport()
    desk.click("#start")
    expect(notice).to_be_hidden()
    expect(desk.locator("#upcoming")).to_have_text("Next condition: a")
    desk.click("#next")
    expect(desk.locator("#condition")).to_have_text("a")


def test_a_slip_onto_run_costs_no_trial(desk, phone, rig, in_a_trial):
    """An alert that comes or goes moves the buttons, so even a good aim can slip."""
    expect(phone.locator("#phase")).to_have_text("In a trial")
    since_s, running = time.time(), desk.inner_text("#condition")
    phone.tap("[data-condition=b]")
    expect(phone.get_by_role("dialog")).to_contain_text("Run an extra block of b?")
    phone.get_by_role("button", name="Change nothing").tap()
    desk.click("[data-condition=b]")
    desk.get_by_role("button", name="Run it").click()
    expect(phone.locator("#condition")).to_have_text("b")
    desk.click("#next")
    expect(desk.locator("#condition")).to_have_text(running)
    wait_until(lambda: f"moved on to {running}" in rig.events(since_s))
    assert rig.events(since_s).count("moved on to b") == 1


def test_pictures_that_have_not_come_say_so(browser, rig):
    def without_pictures(route):
        news = route.fetch().json()
        news["changed"] = {k: v for k, v in news["changed"].items() if k != "view" and ":" not in k}
        route.fulfill(json=news | {"cursor": ""})

    said = "(all) => all.map((each) => getComputedStyle(each, '::after').content)"
    with visit(browser, rig.url) as page:
        page.route("**/state?*", without_pictures)
        page.reload()
        pictures = page.locator(".pictures figure, .panorama")
        expect(pictures).to_have_count(6)
        assert pictures.evaluate_all(said) == ['"waiting for a picture"'] * 6
        page.unroute_all(behavior="wait")
        wait_until(lambda: pictures.evaluate_all(said) == ["none"] * 6)


def test_the_keyboard_reaches_every_camera(desk):
    cameras = desk.locator("#cameras figure")
    desk.focus("#add-note")
    for _ in range(2):  # the log may take one, since it scrolls
        if not cameras.first.evaluate("(camera) => camera === document.activeElement"):
            desk.keyboard.press("Tab")
    for index in (1, 2):
        desk.keyboard.press("Tab")
        expect(cameras.nth(index)).to_be_focused()
    for key in ("Space", "Enter"):
        desk.keyboard.press(key)
        expect(desk.locator("#closeup-name")).to_have_text("c")
        desk.keyboard.press("Tab")
        expect(desk.locator("#fit")).to_be_focused()
        desk.keyboard.press("Escape")
        expect(cameras.nth(2)).to_be_focused()
        expect(desk.locator("#closeup")).to_be_hidden()


def test_a_phones_buttons_fit_a_finger(phone):
    buttons = phone.locator("button:visible").all()
    assert len(buttons) >= 12
    assert (
        min(min(each.bounding_box()[side] for side in ("width", "height")) for each in buttons)
        >= 44
    )
    assert phone.evaluate("document.documentElement.scrollWidth") == PHONE[0]


def test_a_swipe_on_the_tracks_scrolls_a_phone(phone):
    phone.locator("#arena").evaluate("(tracks) => tracks.scrollIntoView({block: 'center'})")
    box, before = phone.locator("#arena").bounding_box(), phone.evaluate("scrollY")
    touch(phone, [(100, box["y"] + 220)], [(100, box["y"] + 40)])
    wait_until(lambda: phone.evaluate("scrollY") > before + 100)


def test_a_long_note_is_refused_whole_and_the_refusal_stays_in_sight(desk, phone, rig):
    for page in (desk, phone):
        page.focus("#note")
        page.keyboard.insert_text("x" * 10_005)
        page.keyboard.press("Enter")
        expect(page.locator("#refusal")).to_contain_text("10005 characters, and was not saved")
        assert len(page.input_value("#note")) == 10_005
        to_the_end(page)
        expect(page.locator("#refusal")).to_be_in_viewport(ratio=1)
        page.fill("#note", "")
        page.get_by_label("Dismiss").click()
        expect(page.locator("#refusal")).to_be_hidden()
    assert "xxx" not in rig.events()


def test_a_refusal_shows_while_the_last_of_many_alerts_is_being_read(browser, rig):
    def with_alerts(route):
        news = route.fetch().json()
        alerts = [{"level": "warning", "what": f"Trouble {n}.", "fix": ""} for n in range(20)]
        route.fulfill(json=news | {"changed": news["changed"] | {"alerts": alerts}})

    with visit(browser, rig.url, PHONE) as page:
        page.route("**/state?*", with_alerts)
        expect(page.locator("#alerts p")).to_have_count(20)
        page.get_by_text("Trouble 19.").scroll_into_view_if_needed()
        page.click("#clip")
        expect(page.locator("#refusal")).to_contain_text("--video clips")
        expect(page.locator("#refusal")).to_be_in_viewport(ratio=1)
        page.unroute_all(behavior="wait")


def test_a_request_that_hangs_is_named_and_does_not_hold_up_pause(desk, in_a_trial):
    hung = []

    def hang_next(route):
        hung.append(route) if '"next"' in route.request.post_data else route.continue_()

    desk.route("**/control", hang_next)
    desk.click("#next")
    desk.click("#pause")
    expect(desk.locator("#phase")).to_have_text("Paused")
    expect(desk.locator("#notices")).to_contain_text(re.compile("answer.* to the change of cond"))
    expect(desk.locator("#refusal")).to_contain_text("may or may not be done")
    assert len(hung) == 1
    hung[0].abort()
    desk.unroute_all(behavior="ignoreErrors")


def test_in_the_last_block_next_does_not_end_the_run(desk, phone, rig, in_a_trial):
    for page, name in ((desk, "b"), (phone, "c")):
        page.click("#next")
        expect(page.locator("#condition")).to_have_text(name)
    expect(desk.locator("#upcoming")).to_have_text("No other condition is to come.")
    desk.click("#next")
    expect(desk.locator("#refusal")).to_contain_text("To end the run, use Stop")
    expect(desk.locator("#phase")).to_have_text("In a trial")
    assert "c" not in set(rig.table("trials").condition)


def test_a_display_that_is_down_is_named_wherever_the_page_is_scrolled(
    desk, phone, rig, in_a_trial
):
    with unable_to_restart(rig, "display_left"):
        for page in (desk, phone):
            to_the_end(page)
            alert = page.locator("#alerts p").first
            expect(alert).to_contain_text("Display left does not show the world")
            expect(alert).to_be_in_viewport(ratio=1)
            expect(page.locator("#phase")).to_have_class("pill error")
        expect(desk.locator("#projectors figure.error")).to_have_text("leftdown")
        expect(desk.locator("#alerts")).to_contain_text("rig.yaml")  # which is the cause
    expect(desk.locator("#alerts")).not_to_contain_text("does not show the world")
    expect(desk.locator("#projectors figure.error")).to_have_count(0)


def test_the_log_and_its_alerts_outlive_the_recorder(desk, rig, in_a_trial):
    (rig.folder / "world-raises").touch()
    failure = desk.locator("#alerts p", has_text="on purpose")
    expect(failure).to_have_count(1)
    wait_until(lambda: "on purpose" in rig.events())
    os.kill(rig.node("recorder"), signal.SIGKILL)
    expect(desk.locator("#events")).to_contain_text("Node recorder was ended by SIGKILL")
    assert failure.count() == 1
    assert desk.locator("#events li", has_text="Paused.").count() >= 1


@pytest.mark.parametrize("nodes", ["dashboard", "experiment", "tracker dashboard"])
def test_a_plain_kill_of_nodes_is_not_taken_for_the_end(desk, phone, rig, in_a_trial, nodes):
    told = {node: f"Node {node} was told to stop" for node in nodes.split()}
    before = {text: desk.locator("#events li", has_text=text).count() for text in told.values()}
    for page in (desk, phone):
        page.evaluate(KEEP_SAID)
    for pid in [rig.node(node) for node in told]:
        os.kill(pid, signal.SIGTERM)
    for page in (desk, phone):
        for text, count in before.items():
            expect(page.locator("#events li", has_text=text)).to_have_count(count + 1)
        assert not any("has ended" in text for text in page.evaluate("[...said]"))
        expect(page.locator("#phase")).to_have_text("In a trial")


def test_after_stop_every_page_says_that_the_run_has_ended(desk, phone, rig):
    phone.route("**/state?*", lambda route: time.sleep(0.4) or route.continue_())  # a slow link
    phone.click("#stop")
    phone.click("#really-stop")
    wait_until(lambda: phone.wait_for_timeout(50) or rig.process.poll() is not None)
    assert rig.process.returncode == 0
    phone.unroute_all(behavior="ignoreErrors")
    for page in (desk, phone):
        with page.expect_event("requestfailed"):
            pass
        said = page.inner_text("#connection")
        assert said.startswith("The run has ended.")
        assert shlex.split(said.partition("run: ")[2]) == ["freemovr", "report", str(rig.out)]
        assert page.inner_text("#phase") == "Ended"
    assert "The operator stopped the run." in rig.events()
    assert "last rows are lost" not in rig.screen.read_text()


def test_a_resumed_run_has_its_log_and_alerts_and_ctrl_c_reaches_every_page(desk, phone, rig):
    warning = "Camera 'b', frame 63: A crowd."
    with RecordingWriter.reopen(rig.out) as recording:
        recording.add_event(time.time(), "cameras", "warning", warning)
        for number in range(100):  # which push it out of the page's log
            recording.add_event(time.time(), "operator", "info", f"Note {number}")
    rig.run("--resume", *HELD)
    for page in (desk, phone):
        expect(page.locator("#events")).to_contain_text("Note 99")
        expect(page.locator("#alerts")).to_contain_text(warning)
    rig.film("a", "b", "c")
    expect(desk.locator("#phase")).to_have_text("In a trial")
    rig.process.send_signal(signal.SIGINT)
    assert rig.process.wait(30) == 0
    for page in (desk, phone):
        expect(page.locator("#connection")).to_contain_text("The run has ended")
