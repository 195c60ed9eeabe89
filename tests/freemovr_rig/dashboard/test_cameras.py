"""Movies of drawn fish play through `freemovr run`, with the page open in Chromium."""

import base64
import json
import math
import signal
from contextlib import contextmanager
from functools import cache, reduce
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from freemovr import CameraSystem
from freemovr.formats.cameras import write_cameras
from freemovr_rig.master import master_proxy
from support.browser import chromium, visit
from support.dashboard import dashboard_url
from support.live_rig import DISPLAYS, LiveRig, wait_until
from support.rigs import WALL, Beamer, write_rig
from support.ros import own_network
from support.videos import write_timed_video

pytestmark = pytest.mark.ros
expect.set_options(timeout=60_000)

NAME = "1 <b>top&é"
CAMERA = Beamer(NAME, (0, 0, 1), (0, 0, 0), 1000, (400, 300), (0, 1, 0))
"""A pixel is a millimetre."""
RATE_HZ, LAP_FRAMES = 20, 120
ROWS, COLUMNS = np.mgrid[:300, :400]
FINDERS = Path(__file__).parents[3] / "examples" / "finders"


def course(frame):
    """The fish's middle, which moves 5 px a frame, and where it points."""
    angle = math.tau * frame / LAP_FRAMES
    return np.array([200 + 100 * math.cos(angle), 150 + 100 * math.sin(angle)]), angle + math.pi / 2


def ahead(frame, distance_px):
    middle, rad = course(frame)
    return middle + distance_px * np.array([math.cos(rad), math.sin(rad)])


def disc(centre, radius_px):
    near = tuple(
        slice(max(int(c - radius_px) - 1, 0), int(c + radius_px) + 3) for c in centre[::-1]
    )
    cover = np.zeros(ROWS.shape, np.float32)
    gaps_px = np.hypot(COLUMNS[near] - centre[0], ROWS[near] - centre[1])
    cover[near] = np.clip(radius_px + 0.5 - gaps_px, 0, 1)
    return cover


@cache
def fish(frame):
    """From 0 to 1. It is widest and darkest at the head, whose tip is 20 px ahead of its middle."""
    shares = np.linspace(0, 1, 20).tolist()
    discs = ((0.7 + 0.3 * s) * disc(ahead(frame, 34 * s - 19), 1 + 4 * s) for s in shares)
    return reduce(np.maximum, discs)


def one_fish(frame):
    return 200 - 150 * fish(frame)


def six_fish(frame):
    return 200 - 150 * sum(fish((frame + 20 * k) % LAP_FRAMES) for k in range(6))


def two_marks(frame):
    return 60 + 190 * (disc(ahead(frame, 0), 5) + disc(ahead(frame, 15), 3))


@pytest.fixture(scope="module")
def browser():
    with own_network(), chromium() as browser:
        yield browser


@contextmanager
def playing(browser, folder, draw, seconds, *options, **detector):
    """The first image is of the empty tank. Yields the rig, with its `page`."""
    lap = [np.rint(draw(frame)).astype(np.uint8) for frame in range(LAP_FRAMES)]
    images = [lap[frame % LAP_FRAMES] for frame in range(seconds * RATE_HZ)]
    images[0] = np.full_like(lap[0], lap[0][0, 0])
    write_timed_video(
        folder / "top.mkv", images, np.arange(len(images)) / RATE_HZ, "ffv1", "gray", rate_hz=20
    )
    with LiveRig(folder) as rig:
        write_cameras(CameraSystem((CAMERA.camera(),)), folder / "cameras.xml")
        devices = {NAME: {"driver": "movie", "path": "top.mkv"}}
        write_rig(
            folder,
            WALL,
            displays=[{"name": DISPLAYS[0], "refresh_hz": 20}],
            arena={"shape": "box", "lower_m": [-0.2, -0.15, 0], "upper_m": [0.2, 0.15, 0]},
            cameras={"calibration": "cameras.xml", "frame_rate_hz": RATE_HZ, "devices": devices},
            tracker={"preset": "fish", "body_length_m": 0.04, "plane_z_m": 0, "animals": 1},
            detector={"polarity": "dark", **detector},
            rendering={"cube_px": 16},
        )
        rig.run(*options)
        rig.url = dashboard_url(rig)
        with visit(browser, rig.url) as rig.page:
            yield rig


def picture_topics(rig):
    _, subscribed, _ = master_proxy(rig.uri).getSystemState("/test")[2]
    return [topic for topic, _ in subscribed if topic.startswith("/camera_pictures/")]


def tracked_pictures(rig, count):
    """As a script would ask for them."""
    pictures = {}

    def enough():
        with urlopen(f"{rig.url}camera?{urlencode({'name': NAME})}") as answer:
            picture = json.load(answer)["changed"].get("picture")
        if picture and any(animal["head"] for animal in picture["animals"]):
            pictures[picture["frame"]] = picture
        return len(pictures) >= count

    wait_until(enough)
    return pictures


def turn_rad(a, b):
    return abs(math.remainder(a - b, math.tau))


def canvas_pixels(locator):
    png = locator.evaluate("(canvas) => canvas.toDataURL()").partition(",")[2]
    return cv2.imdecode(np.frombuffer(base64.b64decode(png), np.uint8), cv2.IMREAD_COLOR)[..., ::-1]


@pytest.fixture(scope="class")
def rig(browser, tmp_path_factory):
    with playing(browser, tmp_path_factory.mktemp("fish"), one_fish, 150) as rig:
        yield rig


class TestOneFish:
    def test_full_images_are_sent_only_while_the_camera_is_enlarged(self, rig):
        page = rig.page
        expect(page.locator("#cameras figcaption")).to_have_text(f"{NAME}1 blob")
        assert picture_topics(rig) == []
        page.click("#cameras figure")
        expect(page.locator("#closeup-facts")).to_contain_text("400 × 300 px")
        expect(page.locator("#closeup-name")).to_have_text(NAME)
        assert page.locator("#closeup-name b, #cameras b").count() == 0
        assert len(picture_topics(rig)) == 1
        page.click("#close-closeup")
        wait_until(lambda: not picture_topics(rig))

    def test_the_marks_are_those_of_the_very_image(self, rig):
        for frame, picture in tracked_pictures(rig, 8).items():
            jpeg = np.frombuffer(base64.b64decode(picture["image"].partition(",")[2]), np.uint8)
            assert np.abs(cv2.imdecode(jpeg, 0) - one_fish(frame % LAP_FRAMES)).max() < 12
            (blob,), (animal,) = picture["blobs"], picture["animals"]
            body = fish(frame % LAP_FRAMES) > 0.4
            corners = np.array(blob["outline"], np.float32)
            assert cv2.contourArea(corners) == pytest.approx(body.sum(), rel=0.3)
            for corner in corners:
                assert np.hypot(COLUMNS - corner[0], ROWS - corner[1])[body].min() < 1.5
            assert math.dist(animal["at"], (COLUMNS[body].mean(), ROWS[body].mean())) < 2
            assert math.dist(animal["head"][:2], ahead(frame, 15)) < 2.4  # the middle of its head
            assert turn_rad(animal["head"][2], course(frame)[1]) < math.radians(10)
            assert blob["animal"] == animal["id"] == rig.table("kalman_estimates").obj_id.iloc[-1]

    def test_the_page_draws_them_on_the_fish(self, rig):
        page = rig.page
        page.click("#cameras figure")
        page.uncheck("#fit")

        def holding_the_focal_fish():
            page.uncheck("#hold")
            expect(page.locator("#crops figcaption")).to_contain_text("Focal animal")
            page.check("#hold")
            return "Focal animal" in page.inner_text("#crops")

        wait_until(holding_the_focal_fish)
        frame = int(page.inner_text("#closeup-facts").partition("frame ")[2].split()[0])
        whole, crop = (canvas_pixels(page.locator(s)) for s in ("#whole", "#crops canvas"))
        assert whole.shape == (300, 400, 3)
        orange = whole[..., 0] > whole[..., 2] + 60.0
        # The detector peels off a thin tail, so the outline is sure to reach only along the trunk.
        for place in (ahead(frame, 15), ahead(frame, 30), ahead(frame, -8)):  # eye, arrow, trunk
            assert orange[disc(place, 3) > 0].any()
        assert not orange[disc(course(frame)[0], 55) == 0].any()
        zoom = float(page.inner_text("#crops figcaption").partition("×")[2])
        dark = (crop.max(2) < 130).sum() + (crop[..., 0] > crop[..., 2] + 60.0).sum() / 2
        assert zoom >= 2
        assert dark / zoom**2 == pytest.approx((fish(frame % LAP_FRAMES) > 0.47).sum(), rel=0.25)
        page.wait_for_timeout(600)
        assert f"frame {frame} " in page.inner_text("#closeup-facts")
        expect(page.locator("#eye")).to_have_text("The eye is at the head.")

    def test_an_unknown_camera_is_refused(self, rig):
        answer = rig.page.request.get(f"{rig.url}camera?{urlencode({'name': NAME[:-1]})}")
        assert answer.status == 400
        assert f"Did you mean {NAME!r}?" in answer.json()["error"]


def test_a_finders_keypoints_are_shown(browser, tmp_path):
    finder = {"name": "painted_marks", "keypoints": ["back", "head"]}
    finder |= {"body": ["back"], "eyes": ["head"]}
    with playing(browser, tmp_path, two_marks, 60, "--plugins", FINDERS, finder=finder) as rig:
        for frame, picture in tracked_pictures(rig, 3).items():
            (blob,), (animal,) = picture["blobs"], picture["animals"]
            marks = np.array([ahead(frame, 0), ahead(frame, 15)])
            assert blob["keypoints"] == pytest.approx(marks, abs=0.5)
            assert math.dist(animal["head"][:2], marks[1]) < 2.4
        rig.page.click("#cameras figure")
        expect(rig.page.locator("#crops figure")).to_have_count(1)


def test_a_crowd_is_a_warning_in_the_terminal_the_dashboard_and_the_report(
    browser, tmp_path, freemovr
):
    words = "There are 6 blobs, but tracker.animals is 1"
    with playing(browser, tmp_path, six_fish, 5) as rig:
        page = rig.page
        # Good news from the same source must not end the warning.
        expect(page.locator("#events")).to_contain_text("The movie of")
        expect(page.locator("#alerts p", has_text=words)).to_be_in_viewport()
        expect(page.locator("#camera-warnings p", has_text=words)).to_contain_text(NAME)
        expect(page.locator("#cameras figcaption")).to_contain_text("1 warning")
        assert page.locator("#camera-warnings b, #alerts b b").count() == 0
        rig.process.send_signal(signal.SIGINT)
        rig.process.wait(60)
    (line,) = (line for line in rig.screen.read_text().splitlines() if words in line)
    assert line.startswith(f"Warning from cameras: Camera {NAME!r}")
    assert words in freemovr("report", rig.out).stderr
    with visit(browser, (rig.out / "report.html").as_uri()) as report:
        expect(report.locator("[role=alert]", has_text=words)).to_contain_text(NAME)
