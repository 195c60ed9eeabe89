"""`freemovr swarm`: its page in real Chromium, its video and its files."""

import io
import itertools
import json
import math
import re
import signal
import subprocess
import sys
import urllib.request
from contextlib import contextmanager
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image

from freemovr import InputError
from freemovr.swarm import STRATEGIES, Flock, Scenario, read_scenario
from freemovr_cli.swarm_view.scenarios import ScenarioFile, opening_scenario
from freemovr_cli.swarm_view.sketch import proposals_of
from freemovr_cli.swarm_view.studio import Asking, Studio, studio_app
from freemovr_web import PageServer, page_app
from support.browser import PHONE, chromium, touch, visit
from support.in_process import freemovr_here
from support.waiting import wait_until

GOLD, RED, BLUE = (255, 200, 61), (255, 92, 92), (74, 163, 255)
PURPLE, GREEN, WHITE = (208, 140, 255), (79, 214, 160), (255, 255, 255)
HERE_M = {"position_m": (0, 0, 0.5)}


def pixels_like(image, colour, within=25):
    return (np.abs(np.asarray(image, int)[..., :3] - colour).max(-1) < within).sum()


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def expect(browser):
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    return expect


@pytest.fixture
def open_view(browser, expect, tmp_path):
    """An empty flycave, paused."""
    scenario = opening_scenario(None, None).changed(attractors=(), repellents=(), plumes=())
    studio = Studio(scenario, 0, ScenarioFile(tmp_path / "<b>é & co.yaml"))
    with PageServer(studio_app(studio)) as server, visit(browser, server.url, (1000, 700)) as page:
        expect(page.locator("#clock")).not_to_have_text(re.compile(r"^(0\.0 s)?$"))
        page.click("#pause")
        yield SimpleNamespace(page=page, studio=studio, url=server.url)


def picture(page, name):
    return Image.open(io.BytesIO(page.locator(name).screenshot()))


def click(page, tool, x, y):
    page.check(f"[value={tool}]")
    page.click("#scene", position={"x": x, "y": y})


def enter(page, field, text):
    field.fill(text)
    page.keyboard.press("Enter")


def test_clicks_place_sites_under_the_pointer_and_a_scenario_is_saved(open_view, expect, tmp_path):
    page, studio = open_view.page, open_view.studio
    rows, message, refusal = map(page.locator, ("#sites tr", "#message", "#refusal"))
    box = page.locator("#scene").bounding_box()
    x, y = round(box["width"] / 2), round(box["height"] / 2)

    # From straight above, with +x to the right and +y up the screen.
    page.mouse.move(x, 100)
    page.mouse.down()
    page.mouse.move(x + 150 * (np.pi / 2 - 1.1), 400)
    page.mouse.up()
    places = {"attractors": (x, y), "repellents": (x + 90, y), "plumes": (x, y - 90)}
    for tool, place in places.items():
        click(page, tool, *place)
    expect(rows).to_have_count(3)  # and so the drag placed nothing
    gold, red, blue = (getattr(studio.flock.scenario, kind)[0].position_m for kind in places)
    assert gold == pytest.approx((0, 0, 0.5), abs=0.01) and 0.15 < red[0] < 0.4
    assert red[1:] == pytest.approx((0, 0.5), abs=0.01)
    assert blue == pytest.approx((0, red[0], 0.5), abs=0.01)
    scene = np.asarray(picture(page, "#scene"))
    for (column, row), colour in zip(places.values(), (GOLD, RED, BLUE), strict=True):
        assert pixels_like(scene[row - 8 : row + 8, column - 8 : column + 8], colour) > 50

    click(page, "attractors", 5, y)
    expect(refusal).to_contain_text("outside the arena")
    click(page, "erase", x + 93, y)
    expect(rows).to_have_count(2)
    page.press("#height", "End")
    click(page, "repellents", x - 50, y)
    expect(page.get_by_label("repellent 1 z")).to_have_value("1")
    enter(page, page.get_by_label("attractor 1 x"), "250")
    expect(refusal).to_contain_text("give positions in metres")
    expect(page.get_by_label("attractor 1 x")).to_have_value(f"{gold[0] + 0:g}")
    enter(page, page.get_by_label("attractor 1 radius"), "0.07")
    enter(page, page.get_by_label("Collision", exact=True), "8")
    enter(page, page.get_by_label("Count"), "12")
    page.get_by_label("Preset").select_option("fish")
    page.get_by_label("Remove plume 1").click()
    expect(page.locator("#unsaved")).to_be_visible()
    page.click("#save")
    expect(message).to_contain_text(f"Saved {tmp_path}/<b>é & co.yaml")
    expect(page.locator("#unsaved")).to_be_hidden()
    saved = read_scenario(tmp_path / "<b>é & co.yaml")
    assert (saved.count, saved.preset, saved.weights.collision) == (12, "fish", 8)
    assert saved.attractors[0].radius_m == 0.07 and len(saved.repellents) == 1 and not saved.plumes
    assert len(studio.flock.poses) == 12


def test_it_shows_agents_proposals_odour_and_weights(open_view, expect):
    page, studio = open_view.page, open_view.studio
    enter(page, page.get_by_label("Count"), "40")
    expect(page.locator("#clock")).to_have_text("0.0 s")
    click(page, "attractors", 400, 250)
    click(page, "plumes", 250, 250)
    expect(page.locator("#sites tr")).to_have_count(2)
    assert studio.flock.steps == 0, "paused"
    page.select_option("#speed", "3")
    page.click("#pause")
    expect(page.locator("#clock")).to_have_text(re.compile(r"^[1-9]"))
    page.click("#pause")
    page.click("#save")  # answered only after the frames before it
    expect(page.locator("#message")).to_contain_text("Saved")
    expect(page.locator("#clock")).to_have_text(f"{studio.flock.time_s:.1f} s")
    shown = [float(text.split()[1]) for text in page.locator("#legend span").all_inner_texts()]
    assert shown == pytest.approx(studio.flock.mixture.mean(0), abs=0.006)
    chart = picture(page, "#chart")
    assert all(pixels_like(chart, colour, 50) for colour in (PURPLE, GOLD, BLUE, GREEN))

    whole, faint_blue = picture(page, "#scene"), (39, 78, 119)
    assert pixels_like(whole, WHITE) > 300 and pixels_like(whole, faint_blue, 8) > 1000
    assert pixels_like(whole, PURPLE, 60) and pixels_like(whole, GREEN, 60)
    page.uncheck("#ghosts")
    page.uncheck("#odour")
    page.click("#restart")
    expect(page.locator("#clock")).to_have_text("0.0 s")
    assert pixels_like(picture(page, "#scene"), faint_blue, 8) < 200


def test_another_page_cannot_drive_it(browser, tmp_path):
    (tmp_path / "index.html").write_text("another site")
    studio = Studio(opening_scenario(None, None), 0, ScenarioFile(tmp_path / "out.yaml"))
    with PageServer(studio_app(studio)) as view, PageServer(page_app(tmp_path)) as other:
        page = browser.new_page(bypass_csp=True)
        page.goto(other.url)
        attempts = """async (url) => {
            const headers = {"Content-Type": "application/json"};
            const tries = [{mode: "no-cors"}, {headers}].map(
                (options) => fetch(url + "save", {method: "POST", body: "{}", ...options}));
            return (await Promise.allSettled(tries)).map(({status}) => status);
        }"""
        assert page.evaluate(attempts, view.url) == ["rejected", "rejected"]
        assert not (tmp_path / "out.yaml").exists()
        page.goto(view.url + "page/swarm.css")
        page.evaluate(attempts, view.url)
        assert (tmp_path / "out.yaml").exists(), "the same request works from its own origin"
        page.close()


def drawn_at(page, point_m):
    """In the window's pixels."""
    script = """async (point) => {
        const { view } = await import("/page/swarm.js");
        const [[x, y], box] = [view.project(point), view.canvas.getBoundingClientRect()];
        return [box.left + x, box.top + y];
    }"""
    return np.array(page.evaluate(script, list(map(float, point_m))))


def gold_spot(page):
    """From the picture alone. Its label is too thin to count."""
    gold = (np.asarray(picture(page, "#scene"))[..., :3] == GOLD).all(-1)
    rows, columns = np.nonzero(cv2.erode(gold.astype(np.uint8), np.ones((5, 5), np.uint8)))
    box = page.locator("#scene").bounding_box()
    return np.array([box["x"] + np.median(columns), box["y"] + np.median(rows)])


def drag(page, start, by, **how):
    page.mouse.move(*start)
    page.mouse.down(**how)
    page.mouse.move(*np.add(start, by).tolist(), steps=2)
    page.mouse.up(**how)


def test_it_zooms_to_the_pointer_and_pans(open_view, expect):
    page, spot_m, other_m = open_view.page, (0.3, 0.2, 0.8), (0.3, 0.2, 0.7)
    open_view.studio.change({"attractors": [{"position_m": spot_m, "radius_m": 1e-4}], "count": 1})
    expect(page.locator("#sites tr")).to_have_count(1)
    spot = gold_spot(page).round()
    apart_px = math.dist(drawn_at(page, spot_m), drawn_at(page, other_m))
    page.mouse.move(*spot)
    for _ in range(8):
        page.mouse.wheel(0, -100)
    assert gold_spot(page) == pytest.approx(spot, abs=4)
    assert math.dist(drawn_at(page, spot_m), drawn_at(page, other_m)) > 2 * apart_px
    spot = gold_spot(page)
    drag(page, (300, 300), (-50, 30), button="right")
    page.keyboard.down("Shift")
    drag(page, (300, 300), (-20, 40))
    assert gold_spot(page) == pytest.approx(np.add(spot, (-70, 70)), abs=2)
    page.keyboard.press("ArrowRight")
    page.keyboard.up("Shift")
    assert gold_spot(page) == pytest.approx(np.add(spot, (-110, 70)), abs=2)

    click(page, "repellents", 320, 420)  # a click still lands under the pointer
    expect(page.locator("#sites tr")).to_have_count(2)
    assert pixels_like(np.asarray(picture(page, "#scene"))[412:428, 312:328], RED) > 50
    page.click("#whole")
    assert math.dist(drawn_at(page, spot_m), drawn_at(page, other_m)) == pytest.approx(apart_px)


def test_two_fingers_zoom_and_pan(browser, expect, open_view):
    with visit(browser, open_view.url, PHONE, has_touch=True, is_mobile=True) as page:
        expect(page.locator("#clock")).to_contain_text("s")
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE[0]
        points_m = (0, 0, 0.5), (0, 0, 0.7)
        (x, y), above = (drawn_at(page, point) for point in points_m)
        touch(page, [(x - 30, y), (x + 30, y)], [(x - 60, y + 20), (x + 60, y + 20)])
        assert drawn_at(page, points_m[0]) == pytest.approx((x, y + 20), abs=2)
        assert drawn_at(page, points_m[1])[1] == pytest.approx(y + 20 + 2 * (above[1] - y), abs=3)


def test_the_scene_stays_put_when_the_computer_cannot_keep_up(browser, expect, open_view):
    def slowed(route):
        route.fulfill(json=route.fetch().json() | {"kept_up": False, "time_s": 1000})

    with visit(browser, open_view.url, PHONE) as page:
        page.click("#pause")
        page.click("#restart")
        expect(page.locator("#clock")).to_have_text("0.0 s")
        before = page.locator("#scene").bounding_box()
        page.route("**/frame", slowed)
        expect(page.locator("#slow")).to_be_visible()
        assert page.locator("#scene").bounding_box() == before
        page.unroute_all(behavior="wait")


def test_a_selected_agent_shows_its_proposals_their_scores_and_the_winner(open_view, expect):
    page, studio, goal_m = open_view.page, open_view.studio, np.array([0.3, 0.0, 0.5])
    only_goal = dict.fromkeys(("plume", "repellent", "wall", "collision"), 0) | {"goal": 2}
    attractors = [{"position_m": goal_m.tolist(), "radius_m": 0.01}]
    studio.change({"count": 5, "attractors": attractors, "weights": only_goal})
    expect(page.locator("#clock")).to_have_text("0.0 s")
    page.mouse.click(*drawn_at(page, studio.flock.positions_m[3]))
    expect(page.locator("#verdict")).to_contain_text("Agent 4 has decided nothing yet")
    page.click("#step")
    expect(page.locator("#verdict")).to_contain_text("because it ends nearer an attractor")
    assert studio.flock.steps == 1

    # Each twist is followed in small steps, and its end is scored by the manual's formula.
    decision, ends_m = studio.flock.decision, []
    for wx, wy, wz, *velocity in decision.twists[3]:
        rate = np.array([[0, -wz, wy, 0], [wz, 0, -wx, 0], [-wy, wx, 0, 0], [0, 0, 0, 0]], float)
        rate[:3, 3] = velocity
        moved = np.linalg.matrix_power(np.eye(4) + rate * 0.2 / 2**20, 2**20)
        ends_m.append((decision.starts[3] @ moved)[:3, 3])
    scores = -2 * (np.linalg.norm(ends_m - goal_m, axis=1) - 0.01) / 0.07
    order = np.argsort(-scores)
    rows = [
        row.replace("−", "-").split() for row in page.locator("#proposals tr").all_inner_texts()
    ]
    assert [row[1] for row in rows] == [STRATEGIES[decision.strategies[3, each]] for each in order]
    assert [float(row[2]) for row in rows] == pytest.approx(scores[order], abs=0.006)
    assert "won," in rows[0]
    assert float(rows[-1][3]) == pytest.approx(scores.min() - scores.max(), abs=0.006)

    page.click("#closer")
    box, start = page.locator("#scene").bounding_box(), drawn_at(page, studio.flock.positions_m[3])
    assert start == pytest.approx((box["width"] / 2, box["y"] + box["height"] / 2), abs=1)
    drag(page, (100, 200), (60, 20))
    assert drawn_at(page, studio.flock.positions_m[3]) == pytest.approx(start, abs=1), "it pivots"
    x, y = (drawn_at(page, ends_m[order[0]]) - (0, box["y"])).round().astype(int)
    colour = (PURPLE, GOLD, BLUE, GREEN)[decision.strategies[3, order[0]]]
    assert (
        pixels_like(np.asarray(picture(page, "#scene"))[y - 4 : y + 4, x - 4 : x + 4], colour) > 50
    )
    expect(page.locator("#legend")).to_contain_text("a random turn")

    enter(page, page.locator("#agent"), "6")
    expect(page.locator("#refusal")).to_contain_text("numbered from 1 to 5")
    page.click("#pause")
    enter(page, page.locator("#agent"), "5")
    expect(page.locator("#pause")).to_have_text("Play")
    enter(page, page.get_by_label("Count"), "2")
    expect(page.locator("#decision")).to_be_hidden()


KEEP_LABELS = """() => {
    const pen = document.getElementById("scene").getContext("2d");
    const { clearRect, fillText } = pen;
    pen.clearRect = (...box) => { window.labels = []; clearRect.apply(pen, box); };
    pen.fillText = (text, x, y) => {
        labels.push([text, x, y - 10, x + pen.measureText(text).width, y]);
        fillText.call(pen, text, x, y);
    };
}"""


@pytest.mark.parametrize("size", [(1280, 700), PHONE], ids=["desk", "phone"])
def test_selecting_shows_a_decision_large_enough_to_read_and_follows_it(
    browser, expect, tmp_path, size
):
    studio = Studio(opening_scenario(None, None), 0, ScenarioFile(tmp_path / "s.yaml"))
    with PageServer(studio_app(studio)) as server, visit(browser, server.url, size) as page:
        expect(page.locator("#clock")).to_contain_text("s")
        page.click("#pause")
        page.click("#restart")
        expect(page.locator("#clock")).to_have_text("0.0 s")
        page.evaluate(KEEP_LABELS)
        page.click("#step")
        wait_until(lambda: page.wait_for_timeout(20) or studio.flock.steps)
        for agent in range(4):
            page.click("#whole")
            enter(page, page.locator("#agent"), str(agent + 1))
            expect(page.locator("#verdict")).to_contain_text(f"Agent {agent + 1} took")
            arcs_m = [each["arc_m"] for each in proposals_of(studio.flock, agent)]
            lengths_px = [math.dist(drawn_at(page, a[0]), drawn_at(page, a[-1])) for a in arcs_m]
            assert max(lengths_px) > 40
            boxes = {text: box for text, *box in page.evaluate("labels") if text[0].isdigit()}
            assert set(boxes) == {"1 won", *"23456"}
            for a, b in itertools.combinations(boxes.values(), 2):
                assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]

        before = drawn_at(page, studio.flock.positions_m[3])
        for _ in range(50):
            studio.step()
        expect(page.locator("#clock")).to_have_text("0.51 s")
        assert drawn_at(page, studio.flock.positions_m[3]) == pytest.approx(before, abs=1)


def test_on_a_phone_notices_can_be_taken_off_the_buttons(browser, expect, open_view):
    open_view.studio.change({"plumes": [HERE_M]})
    with visit(browser, open_view.url, PHONE, has_touch=True, is_mobile=True) as page:
        expect(page.locator("#sites td").first).to_have_text("plume 1")  # not by colour alone
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE[0]
        page.get_by_label("plume 1 x").fill("250")
        page.tap("#save")
        expect(page.locator("#message")).to_contain_text("not in the file")
        page.get_by_label("Dismiss").tap()
        expect(page.locator("#notices :visible")).to_have_count(0)
        page.tap("#pause")
        page.tap("#save")
        expect(page.locator("#message")).to_have_text(re.compile("^Saved"))


def test_selecting_changes_no_flight_and_no_decision_is_sent_without_it(tmp_path):
    scenario = opening_scenario(None, None)
    studio, alone = Studio(scenario, 0, ScenarioFile(tmp_path / "s.yaml")), Flock(scenario, 0)
    for agent, count in ((None, 0), (7, 6), (30, 0), (None, 0)):
        studio.step()
        alone.step()
        assert len(studio.frame(Asking(speed=0, agent=agent))["proposals"]) == count
    assert np.array_equal(studio.flock.poses, alone.poses)


def test_a_double_click_acts_once_and_every_change_can_be_undone(open_view, expect):
    page, studio = open_view.page, open_view.studio

    def settled_xs():
        steps = studio.flock.steps
        page.click("#step")  # answered only after all before it
        wait_until(lambda: page.wait_for_timeout(20) or studio.flock.steps > steps)
        return [site.position_m[0] for site in studio.flock.scenario.attractors]

    studio.change({"attractors": [{"position_m": (x, 0, 0.5)} for x in (0.1, 0.2, 0.21, 0.3)]})
    page.get_by_label("Remove attractor 1").dblclick(delay=100)
    assert settled_xs() == [0.2, 0.21, 0.3]
    page.check("[value=erase]")
    page.mouse.dblclick(*drawn_at(page, (0.19, 0, 0.5)), delay=100)
    assert settled_xs() == [0.21, 0.3]
    page.check("[value=attractors]")
    page.mouse.dblclick(*drawn_at(page, (0, 0, 0.5)), delay=100)
    assert len(settled_xs()) == 3
    page.click("#clear")
    assert settled_xs() == []
    for _ in range(2):
        page.click("#undo")
        page.keyboard.press("Control+z")
    assert settled_xs() == [0.1, 0.2, 0.21, 0.3]
    page.click("#redo")
    assert settled_xs() == [0.2, 0.21, 0.3]
    enter(page, page.get_by_label("Candidates"), "4")
    expect(page.locator("#redo")).to_be_disabled()  # while the last decision still has six


def test_a_page_that_is_behind_removes_only_the_site_that_it_shows(browser, open_view, expect):
    page, studio = open_view.page, open_view.studio
    studio.change({"plumes": [{"position_m": (x, 0, 0.5)} for x in (0.1, 0.2, 0.3)]})
    with visit(browser, open_view.url) as other:
        expect(other.locator("#sites tr")).to_have_count(3)
        held = []
        other.route("**/frame", lambda route: held.append(route))
        wait_until(lambda: other.wait_for_timeout(20) or held)
        page.get_by_label("Remove plume 1").click()
        expect(page.locator("#sites tr")).to_have_count(2)
        other.get_by_label("Remove plume 1").click()
        other.unroute("**/frame")
        expect(other.locator("#refusal")).to_contain_text("removed already")
    assert [site.position_m[0] for site in studio.flock.scenario.plumes] == [0.2, 0.3]


def test_save_leaves_a_refusal_standing_and_says_what_the_file_lacks(open_view, expect):
    page = open_view.page
    open_view.studio.change({"repellents": [{"position_m": (0, 0, 0.5), "radius_m": 0.1}]})
    page.get_by_label("repellent 1 radius").fill("")
    page.keyboard.type("1e")  # which the browser reports as a blank
    page.click("#save")
    expect(page.locator("#message")).to_contain_text("The change above is not in the file. Saved")
    expect(page.locator("#refusal")).to_contain_text("The radius of repellent 1 needs a number")
    expect(page.get_by_label("repellent 1 radius")).to_have_value("0.1")
    enter(page, page.get_by_label("Count"), "7")
    page.click("#save")
    expect(page.locator("#message")).to_have_text(re.compile("^Saved"))
    expect(page.locator("#refusal")).to_be_hidden()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"plumes": [{"position_m": (None, 0, 0)}]}, "The x of plume 1 needs a number."),
        ({"plumes": [HERE_M, HERE_M | {"rate_per_s": 0}]}, "The rate of plume 2 must be above 0"),
        ({"repellents": [HERE_M | {"radius_m": -1}]}, "The radius of repellent 1 must be at least"),
        ({"attractors": [HERE_M, {"position_m": (9, 0, 0)}]}, "Attractor 2 at (9.0, 0.0, 0.0) is"),
        ({"attractors": [HERE_M] * 101}, "There can be at most 100 attractors."),
        ({"weights": {"goal": -1}}, "The goal weight must be at least 0, not -1."),
        ({"learning_per_s": 2000}, "Learning must be at most 1000, not 2000."),
        ({"count": 2.5}, "Count must be a whole number, not 2.5."),
        ({"candidates": None}, "Candidates needs a number."),
    ],
)
def test_a_refusal_names_the_field_as_the_page_does(tmp_path, changes, words):
    studio = Studio(opening_scenario(None, None), 0, ScenarioFile(tmp_path / "s.yaml"))
    with pytest.raises(InputError, match=re.escape(f"Not changed. {words}")):
        studio.change(changes)
    assert not studio.unsaved


@contextmanager
def command_in(folder):
    command = [sys.executable, "-m", "freemovr_cli", "swarm", "fishvr", "--no-browser", "--json"]
    with subprocess.Popen(
        command,
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: [
            signal.signal(s, signal.SIG_DFL) for s in (signal.SIGINT, signal.SIGHUP)
        ],
    ) as process:
        try:
            yield process, json.loads(process.stdout.readline())["view"]
        finally:
            process.kill()


def send(url, body="{}"):
    request = urllib.request.Request(url, body.encode(), {"Content-Type": "application/json"})
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_however_it_ends_it_keeps_what_was_not_saved(tmp_path, ending):
    (earlier := tmp_path / "swarm-unsaved.yaml").write_text("yesterday's")
    with command_in(tmp_path) as (process, url):
        send(url + "change", '{"count": 8}')
        send(url + "save")
        assert sorted(path.name for path in tmp_path.iterdir()) == [earlier.name, "swarm.yaml"]
        send(url + "change", '{"count": 9}')
        process.send_signal(ending)
        _, errors = process.communicate(timeout=60)
    kept = read_scenario(tmp_path / "swarm-unsaved-2.yaml")
    assert (kept.count, kept.preset, kept.arena.shape) == (9, "fish", "bowl")
    assert f"Unsaved work is in {earlier}" in errors and earlier.read_text() == "yesterday's"
    if ending == signal.SIGINT:
        assert process.returncode == 0 and "swarm-unsaved-2.yaml" in errors
        assert "Warning" not in errors


def test_the_page_says_when_its_server_is_suspended_or_can_keep_no_copy(browser, expect, tmp_path):
    (folder := tmp_path / "gone").mkdir()
    with command_in(folder) as (process, url), visit(browser, url) as page:
        expect(page.locator("#clock")).to_contain_text("s")
        process.send_signal(signal.SIGSTOP)
        expect(page.locator("main")).to_contain_text("type fg in its terminal")
        enter(page, page.get_by_label("Count"), "7")
        process.send_signal(signal.SIGCONT)
        expect(page.locator("#silence")).to_be_hidden()
        expect(page.locator("#unsaved")).to_contain_text(f"A copy is in {folder}")
        assert read_scenario(folder / "swarm-unsaved.yaml").count == 7
        folder.rename(tmp_path / "moved")
        folder.touch()
        enter(page, page.get_by_label("Count"), "6")
        expect(page.locator("#unsaved")).to_contain_text("No copy is kept")
        process.kill()
        expect(page.locator("#silence")).to_contain_text("close this tab")


def test_it_films_with_no_screen(tmp_path):
    options = ("--video", "my film.webm", "--seconds", 0.4, "--out", "s.yaml", "--json")
    result = json.loads(freemovr_here("swarm", *options, cwd=tmp_path).stdout)
    video = cv2.VideoCapture(str(tmp_path / "my film.webm"))
    frames = [image[..., ::-1] for _, image in (video.read() for _ in range(10))]
    assert result["pictures"] == 10 and not video.read()[0] and video.get(cv2.CAP_PROP_FPS) == 25
    for colour in (GOLD, RED, BLUE, WHITE):
        assert pixels_like(frames[-1][40:560], colour, 40) > 50
    first, last = (frame[40:560].min(-1) > 220 for frame in (frames[0], frames[-1]))
    assert (first & last).sum() < 0.3 * last.sum(), "the agents moved"
    assert read_scenario(tmp_path / "s.yaml").count == result["agents"] == 30


def test_saving_replaces_only_a_file_that_it_was_told_to(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (theirs := tmp_path / "swarm.yaml").write_text("mine")
    file = ScenarioFile(None, opened=theirs)
    assert file.save(Scenario()) == file.save(Scenario(count=2)) == tmp_path / "swarm-2.yaml"
    for opened in (None, tmp_path / "swarm-2.yaml"):
        with pytest.raises(InputError, match="exists already"):
            ScenarioFile(theirs, opened)
    assert theirs.read_text() == "mine"
    assert read_scenario(ScenarioFile(theirs, opened=theirs).save(Scenario(count=3))).count == 3


def test_opening_names_what_is_wrong(tmp_path):
    file = ScenarioFile(tmp_path / "s.yaml").save(opening_scenario("flycave", None))
    for arguments, options, message in [
        (("fishvr", file), {}, "s.yaml, on rig fishvr.*does not fit"),
        ((str(file), None), {}, "--scenario"),
        ((None, file), {"preset": "mouse"}, "'fly' or 'fish'"),
        ((None, tmp_path / "gone.yaml"), {}, "gone.yaml: cannot read"),
    ]:
        with pytest.raises(InputError, match=message):
            opening_scenario(*arguments, **options)
