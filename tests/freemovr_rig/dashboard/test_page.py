"""One rig runs through these tests on the wall clock, with its page open in Chromium."""

import json
import math
import os
import re
import signal
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pytest
from playwright.sync_api import expect

from freemovr import Recording
from freemovr_rig.master import master_proxy
from support.browser import chromium, visit
from support.dashboard import dashboard_url
from support.live_cameras import RATE_HZ
from support.live_rig import REFRESH_HZ, LiveRig, parent_of, wait_until
from support.ros import own_network

pytestmark = pytest.mark.ros
expect.set_options(timeout=60_000)

FAST_TOPICS = {"/tracks", "/tracks_with_heads", "/frames", "/world_state", "/camera_previews"}
MARKUP = "<img src=x onerror=alert(1)> & <b>Fly</b> 3 ♀"


@pytest.fixture(scope="module")
def browser():
    """The rig joins its network. It starts first, since a rig that waits keeps a core busy."""
    with own_network(), chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def rig(browser, tmp_path_factory):
    with LiveRig(tmp_path_factory.mktemp("dashboard")) as rig:
        rig.run("--paused")
        rig.drivers = [rig.film("a", "b"), rig.film("c")]
        rig.url = dashboard_url(rig)
        wait_until(lambda: state(rig).get("status"))
        rig.unwatched = subscriptions(rig), rig.pids("dashboard.painter")
        yield rig


@pytest.fixture(scope="module")
def page(browser, rig):
    with visit(browser, rig.url) as page:
        yield page


@pytest.fixture
def running(page):
    expect(page.locator("#stop")).to_be_enabled()
    if page.locator("#start").is_enabled():
        page.click("#start")
    expect(page.locator("#pause")).to_be_enabled()
    return page


def state(rig):
    with urlopen(rig.url + "state") as answer:
        return json.load(answer)["changed"]


def subscriptions(rig):
    _, subscribed, _ = master_proxy(rig.uri).getSystemState("/test")[2]
    return {topic for topic, nodes in subscribed if "/dashboard" in nodes}


def pixels(page, selector):
    """The red, green and blue of each."""
    read = """(source) => {
        const pen = new OffscreenCanvas(80, 60).getContext("2d");
        pen.drawImage(source, 0, 0, 80, 60);
        return [...pen.getImageData(0, 0, 80, 60).data];
    }"""
    values = page.locator(selector).first.evaluate(read)
    return list(zip(values[::4], values[1::4], values[2::4], strict=True))


def test_it_is_on_loopback_and_costs_the_loop_nothing_until_a_page_opens(rig):
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/", rig.url)
    topics, painters = rig.unwatched
    assert "/diagnostics" in topics
    assert not topics & FAST_TOPICS
    assert not painters


def test_the_buttons_drive_the_experiment(page, rig):
    if page.locator("#pause").is_enabled():
        page.click("#pause")
    expect(page.locator("#phase")).to_have_text("Paused")
    expect(page.locator("#pause")).to_be_disabled()
    before = "abc".index(page.inner_text("#condition"))
    page.dblclick("#next")
    expect(page.locator("#condition")).to_have_text("abca"[before + 1])
    page.click("[data-condition=c]")
    expect(page.locator("#condition")).to_have_text("c")
    started_s = time.time()
    page.click("#start")
    rig.wait_for_trial(started_s)
    assert rig.table("trials").query("start_s > @started_s").condition.iloc[0] == "c"
    assert rig.events().count("moved on") == 2

    page.click("#pause")
    expect(page.locator("#phase")).to_have_text("Paused")
    wait_until(lambda: rig.events(started_s).count("Paused."))
    counted = rig.table("trials").query("counted").condition.value_counts()
    expect(page.locator(".condition .number")).to_have_text([str(counted.get(c, 0)) for c in "abc"])


def test_a_clip_is_refused_while_no_video_is_saved(running):
    running.click("#clip")
    expect(running.locator("#refusal")).to_contain_text("--video clips")


def test_it_shows_the_fly_where_it_is(running):
    """It circles at 30 cm/s, 15 cm from the axis and 50 cm up."""

    def circling():
        numbers = re.findall(r"-?\d+\.\d", running.inner_text("#focal"))
        speed, x, y, z = map(float, numbers or [0] * 4)
        return (speed, math.hypot(x, y), z) == pytest.approx((30, 15, 50), abs=1)

    wait_until(circling)
    wait_until(lambda: any(r > 200 > g > b for r, g, b in pixels(running, "#arena")))  # orange


def test_rings_surround_the_fly_in_the_cameras_images(running):
    expect(running.locator("#cameras figcaption")).to_have_text([f"{n}1 blob" for n in "abc"])
    seen = pixels(running, "#cameras canvas")
    ring = [divmod(i, 80) for i, (red, green, _) in enumerate(seen) if red > green + 60]
    centre = [sum(each) / len(ring) for each in zip(*ring, strict=True)]
    darkest = divmod(min(range(len(seen)), key=lambda index: seen[index][0]), 80)
    assert math.dist(centre, darkest) < 1.2


def test_the_frames_and_the_view_are_the_conditions_own(running):
    """Each is a grey, whose light the two projectors share. All have a gamma of 2.2."""
    running.locator("#view[src]").wait_for(timeout=60_000)
    greys = np.array([0.1, 0.4, 0.9])
    for selector, lights in (("#projectors canvas", greys / 2), ("#view", greys)):

        def shown(selector=selector, drives=lights ** (1 / 2.2)):
            return np.abs(pixels(running, selector)[30 * 80 + 40][0] - 255 * drives).min() < 3

        wait_until(shown)


def test_it_shows_latency_nodes_and_disk(running, rig):
    expect(running.locator("#legend span")).to_have_count(5)
    expect(running.locator("#basis")).to_contain_text("assumed: run freemovr latency")
    total_ms, *stages_ms = running.evaluate(
        r"""() => [...document.querySelectorAll("#total, #legend span")]
            .map((each) => Number(each.textContent.match(/-?[\d.]+/)))"""
    )
    assert sum(stages_ms) == pytest.approx(total_ms, abs=0.3)
    frames = rig.table("frames").dropna(subset="exposure_s")
    recorded_ms = 1e3 * (frames.display_s - frames.exposure_s)
    assert recorded_ms.min() < total_ms < recorded_ms.max()
    expect(running.locator("#nodes td:nth-child(2)")).to_have_text(["● ready"] * 5)
    expect(running.locator("#disk")).to_contain_text(re.compile(r"GB free, room for .* no rows"))


def test_a_note_reaches_the_recording_and_stays_text(page, rig):
    page.fill("#note", MARKUP)
    page.click("#add-note")
    expect(page.locator("#events .note", has_text=MARKUP)).to_have_count(1)
    expect(page.locator("#note")).to_have_value("")
    assert page.locator("#events img, #events b").count() == 0
    wait_until(lambda: MARKUP in rig.events())


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ('{"action": "strat"}', "Did you mean 'start'?"),
        ('{"action": "next", "text": "z"}', "no condition 'z'"),
        (json.dumps({"action": "note", "text": "x" * 10_001}), "1 to 10000 characters"),
        (r'{"action": "note", "text": "\ud800"}', "text"),
        ('{"act": "stop"}', "action"),
        ("[", "JSON"),
    ],
    ids=["action", "condition", "long", "half a character", "key", "not JSON"],
)
def test_a_wrong_command_is_refused_with_the_reason(page, rig, body, words):
    headers = {"Content-Type": "application/json"}
    answer = page.request.post(rig.url + "control", data=body.encode(), headers=headers)
    assert answer.status == 400
    assert words in answer.json()["error"]


def test_another_web_page_cannot_drive_or_read_it(browser, rig):
    class Elsewhere(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()

    attempt = """async (url) => {
        const body = JSON.stringify({action: "note", text: "from elsewhere"});
        const headers = {"Content-Type": "application/json"};
        await fetch(url + "control", {method: "POST", body, mode: "no-cors"}).catch(() => {});
        await fetch(url + "control", {method: "POST", body, headers}).catch(() => {});
        return fetch(url + "state").then(() => "read", () => "refused");
    }"""
    with HTTPServer(("127.0.0.1", 0), Elsewhere) as server, browser.new_context() as context:
        threading.Thread(target=server.handle_request, daemon=True).start()
        other = context.new_page()
        other.goto(f"http://127.0.0.1:{server.server_port}/")
        assert other.evaluate(attempt, rig.url) == "refused"
        renamed = context.request.get(rig.url + "state", headers={"Host": "rig.example"})
        assert renamed.status == 403
        context.request.post(rig.url + "control", data={"action": "note", "text": "from a script"})
    wait_until(lambda: "from a script" in rig.events())
    assert "from elsewhere" not in rig.events()


def test_a_camera_that_stops_is_marked_with_the_fix(running, rig):
    rig.drivers[1].send_signal(signal.SIGSTOP)
    try:
        alert = running.locator("#alerts p", has_text="Only 2 of the 3 cameras")
        expect(alert).to_contain_text("check its cable")
        expect(running.locator("#cameras figure.error")).to_have_text("cno new images")
    finally:
        rig.drivers[1].send_signal(signal.SIGCONT)
    expect(alert).to_have_count(0)
    expect(running.locator("#cameras figure.error")).to_have_count(0)


def test_frozen_clients_slow_nothing(running, rig):
    """One has asked for far more than its socket holds, and the other is the browser itself."""
    greedy = (
        "import socket, sys, time; s = socket.socket(); s.setsockopt(1, socket.SO_RCVBUF, 1024);"
        "s.connect(('127.0.0.1', int(sys.argv[1])));"
        r"s.sendall(b'GET /state?live=1 HTTP/1.1\r\nHost: localhost\r\n\r\n' * 500);"
        "print(flush=True); time.sleep(600)"
    )
    command = [sys.executable, "-c", greedy, rig.url.split(":")[2].strip("/")]
    session = running.context.browser.new_browser_cdp_session()
    frozen = [each["id"] for each in session.send("SystemInfo.getProcessInfo")["processInfo"]]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as client:
        try:
            client.stdout.readline()
            for pid in [*frozen, client.pid]:
                os.kill(pid, signal.SIGSTOP)
            since_s, before_s = time.time(), state(rig)["vitals"]["own_s"]
            wait_until(lambda: not subscriptions(rig) & FAST_TOPICS)
            assert state(rig)["vitals"]["own_s"] > before_s
            rig.wait_for_trial()
            for name, times_s in rig.times_s(since_s).items():
                rate_hz = RATE_HZ if name == "tracker" else REFRESH_HZ
                assert len(times_s) > 0.75 * rate_hz * (times_s[-1] - since_s), name
        finally:
            client.kill()
            for pid in frozen:
                os.kill(pid, signal.SIGCONT)
    wait_until(lambda: subscriptions(rig) >= FAST_TOPICS)
    expect(running.locator("#connection")).to_be_hidden()


def test_the_run_and_the_page_outlive_the_painter(running, rig):
    (painter,) = wait_until(lambda: rig.pids("dashboard.painter"))
    dashboard = parent_of(painter)
    os.kill(painter, signal.SIGKILL)
    expect(running.locator("#trouble")).to_contain_text("started again")
    expect(running.locator("#focal")).to_contain_text("cm/s")
    assert rig.node("dashboard") == dashboard


def test_the_page_recovers_when_its_node_is_killed(running, rig):
    running.fill("#note", "half typed")
    killed_s, dashboard = time.time(), rig.node("dashboard")
    os.kill(dashboard, signal.SIGKILL)
    expect(running.locator("#events")).to_contain_text("Node dashboard was ended by SIGKILL")
    expect(running.locator("#connection")).to_be_hidden()
    running.click("#add-note")
    expect(running.locator("#events")).to_contain_text("half typed")
    wait_until(lambda: subscriptions(rig) >= FAST_TOPICS)
    assert dashboard_url(rig) == rig.url
    assert not Path(f"/proc/{dashboard}").exists()
    marks = rig.table("disturbances")
    assert not any(marks.reason[marks.end_s > killed_s].str.contains("dashboard"))


def test_stop_asks_first_and_then_ends_the_run(running, rig):
    running.click("#stop")
    running.click("#keep-running")
    running.wait_for_timeout(300)
    assert state(rig)["status"]["phase"] != "finished"
    running.click("#stop")
    running.click("#really-stop")
    expect(running.locator("#connection")).to_contain_text("The run has ended")
    assert rig.process.wait(30) == 0
    assert len(Recording(rig.out)["trials"])
    expect(running.locator("#stop")).to_be_disabled()
    assert "Traceback" not in rig.screen.read_text()
    assert "Warning:" not in rig.screen.read_text()
