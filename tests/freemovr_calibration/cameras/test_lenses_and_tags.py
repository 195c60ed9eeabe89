import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from freemovr.camera import Camera, CameraSystem, Distortion
from freemovr.errors import InputError
from freemovr.formats.cameras import read_cameras, write_cameras
from freemovr.rig import load_rig
from freemovr_calibration.common.live import LiveCameras
from freemovr_calibration.lenses.board_finder import find_board
from freemovr_calibration.lenses.boards import Board
from freemovr_calibration.placing.tag_finder import TagView, find_tags
from freemovr_calibration.placing.tags import calibrate_from_tags
from freemovr_calibration.preparing.capture import record_boards
from support.printed_things import board_image, photograph, tag_sheet
from support.wand_rigs import made_rig, seen_by

LENS = Distortion(420, 421, 243, 177, -0.2, 0.06, 0.0005, -0.0003)
CAMERA = Camera("side", 480, 360, [[420, 0, 243, 0], [0, 421, 177, 0], [0, 0, 1, 0]], LENS)
OPENCV_SAMPLES = Path("/usr/share/doc/opencv-doc/examples/data")


def write_views(folder, board, count, **options):
    random = np.random.default_rng(0)
    folder.mkdir(parents=True)
    for view in range(count):
        cv2.imwrite(folder / f"{view}.png", board_image(CAMERA, board, random, **options)[0])


@pytest.mark.parametrize("kind", ["checker", "charuco"])
def test_corners_lie_where_the_lens_puts_them(kind):
    board, random, errors = Board(kind), np.random.default_rng(1), []
    for _ in range(3):
        image, true_px = board_image(CAMERA, board, random, reach=0.1)
        view = find_board(board, image)
        errors += list(view.raw_px - true_px[view.corners])
    assert len(errors) > 140
    assert np.abs(np.mean(errors, 0)).max() < 0.02
    assert np.linalg.norm(errors, axis=1).mean() < 0.06


def test_a_lens_is_found_and_a_bent_view_is_left_out(calibrate, tmp_path):
    write_views(tmp_path / "boards/side", Board(), 14)
    image = cv2.imread(tmp_path / "boards/side/3.png", 0)
    y, x = np.mgrid[:360, :480].astype(np.float32)
    cv2.imwrite(tmp_path / "boards/side/3.png", cv2.remap(image, x + 3 * np.sin(y / 25), y, 1))
    result = calibrate("intrinsics", tmp_path / "boards", "--out", tmp_path / "lens.yaml")
    lens = read_cameras(tmp_path / "lens.yaml")["side"].distortion
    assert (lens.fx, lens.fy, lens.cx, lens.cy) == pytest.approx((420, 421, 243, 177), abs=0.7)
    assert (lens.k1, lens.k3) == pytest.approx((-0.2, 0), abs=0.005)
    assert [w for w in result["warnings"] if "left out 3.png" in w]
    assert (tmp_path / "lens.yaml.report/coverage.png").exists()


def test_a_board_that_is_never_tilted_fails(calibrate, tmp_path):
    write_views(tmp_path / "side", Board(), 6, tilt_rad=0)
    result = calibrate("intrinsics", tmp_path / "side", "--out", tmp_path / "l.xml", fails=True)
    assert "'side'" in result["problems"][0] and "tilt" in result["problems"][0]
    wrong = ("--board", "charuco:9x6:25mm:6x6", "--out", tmp_path / "l.xml")
    result = calibrate("intrinsics", tmp_path / "side", *wrong, fails=True)
    assert "in 0 of 6 images" in result["problems"][0]
    assert not (tmp_path / "l.xml").exists()


def test_opencvs_real_checkerboards(calibrate, tmp_path):
    files = sorted(OPENCV_SAMPLES.glob("left*.jpg"))
    if not files:
        pytest.skip("needs Debian's opencv-doc")
    out = tmp_path / "left.xml"
    left = calibrate("intrinsics", *files, "--board", "checker:9x6:25mm", "--out", out)
    assert left["cameras"]["left"]["rms_px"] < 0.39
    assert left["cameras"]["left"]["focal_px"] == pytest.approx([535.9] * 2, rel=0.005)
    assert left["cameras"]["left"]["centre_px"] == pytest.approx([342.3, 235.6], abs=2)


def test_live_capture_keeps_only_new_views_of_a_resting_board(tmp_path):
    random = np.random.default_rng(2)
    a, b, c = (board_image(CAMERA, Board(), random, reach=0.1)[0] for _ in range(3))

    class Rig(LiveCameras):
        names, images = ("side",), iter([a, a, a, b, a, a, c, c])

        def grab(self, names=None):
            return {"side": next(self.images)}

        def ask(self, request):
            pass

    record_boards(Rig(), tmp_path, Board(), ["side"], 2, print)
    saved = [cv2.imread(file, 0) for file in sorted((tmp_path / "side").iterdir())]
    assert np.array_equal(saved, [a, c])


def test_printed_pages_are_true_to_size(calibrate, tmp_path):
    result = calibrate("pattern", "--board", "checker:8x6:30mm", "--out", tmp_path / "board.png")
    assert result["paper"] == "a3"
    assert "looks the same when turned" in result["warnings"][0]
    with Image.open(tmp_path / "board.png") as page:
        image, px_per_mm = np.asarray(page.convert("L")), page.info["dpi"][0] / 25.4
    assert np.divide(image.shape, px_per_mm) == pytest.approx((297, 420), abs=0.2)
    corners = find_board(Board("checker", 8, 6), image).raw_px
    assert np.ptp(corners, axis=0) / px_per_mm == pytest.approx((210, 150), abs=0.05)

    assert calibrate("pattern", "--tags", "0-7,20", "--out", tmp_path / "tags.pdf")["pages"] == 2
    box = re.search(rb"MediaBox \[ 0 0 ([\d.]+) ([\d.]+)", (tmp_path / "tags.pdf").read_bytes())
    assert np.array(box.groups(), float) / 72 * 25.4 == pytest.approx((297, 210), abs=0.2)
    calibrate("pattern", "--tags", "3,586", "--out", tmp_path / "tags.png")
    assert set(find_tags(cv2.imread(tmp_path / "tags.png", 0))) == {"3", "586"}


@pytest.mark.parametrize(
    "options",
    [("--board", "9x6"), ("--board", "checker:2x6:25"), ("--tags", "587"), ("--tags", "5-2")],
)
def test_impossible_patterns_are_refused(calibrate, tmp_path, options):
    with pytest.raises(InputError, match=options[1]):
        calibrate("pattern", *options, "--out", tmp_path / "page.pdf")


def test_one_camera_is_placed_from_images_of_tags(calibrate, tmp_path):
    (camera,), random = load_rig("mousemaze").camera_system, np.random.default_rng(3)
    floor = [(x, y, 0.0) for x in (-0.55, 0, 0.55) for y in (-0.4, 0.4)]
    places = np.array(floor + [(x, 0, 0.3) for x in (-0.45, -0.15, 0.15, 0.45)])
    sheets = [tag_sheet(n, place, 0.08, random.uniform(0, 6)) for n, place in enumerate(places)]
    image = photograph(camera, sheets, random)
    found = find_tags(image, camera.distortion)
    centres = np.array([found[str(number)] for number in range(len(places))])
    assert np.abs(centres - seen_by(camera, places)).max() < 0.06

    cv2.imwrite(tmp_path / "camera1.png", image)
    write_cameras(CameraSystem((camera,)), tmp_path / "lens.yaml")
    places[4, 0] += 0.02  # a slip of the tape
    rows = [f"{n};{x:.1f};{y:.1f};{z:.1f}" for n, (x, y, z) in enumerate(1000 * places)]
    text = "\r\n".join(["Tags", "ID;X (mm);Y (mm);Z (mm)", *rows]).replace(".", ",")
    (tmp_path / "survey.csv").write_text(text, encoding="utf-16")
    options = ("--intrinsics", tmp_path / "lens.yaml", "--out", tmp_path / "cameras.xml")
    result = calibrate("tags", tmp_path / "survey.csv", tmp_path, *options)
    assert [w for w in result["warnings"] if "left out tag 4" in w]
    (placed,) = read_cameras(tmp_path / "cameras.xml")
    walkway = np.array([(x, 0.04, 0.33) for x in np.linspace(-0.5, 0.5, 9)])
    rays = placed.rays(seen_by(camera, walkway))
    tracked = placed.centre_m + rays * (0.33 - placed.centre_m[2]) / rays[:, 2:]
    assert np.linalg.norm(tracked - walkway, axis=1).max() < 0.0002


def test_tags_name_a_left_handed_survey_and_a_camera_with_too_few():
    rig = made_rig(4, cameras=2, frames=240)
    pixels, points = rig.true_px[:, ::12], rig.points_m[::12] * (1, -1, 1)
    seen = [{str(n): p for n, p in enumerate(own) if np.isfinite(p[0])} for own in pixels]
    few = dict(list(seen[1].items())[:6])
    views = {"good": TagView((1280, 1024), seen[0]), "poor": TagView((1280, 1024), few)}
    system, outcome = calibrate_from_tags({str(n): p for n, p in enumerate(points)}, views, {})
    true = rig.cameras["cam0"].centre_m * (1, -1, 1)
    assert system["good"].centre_m == pytest.approx(true, abs=0.01)
    assert [w for w in outcome.warnings if "left-handed" in w]
    assert "'poor' sees 6 tags" in outcome.problems[0]


def test_braids_real_tags(calibrate, shared, tmp_path):
    folder, out = shared / "data/strand-braid/apriltags", tmp_path / "cameras.xml"
    cameras = calibrate("tags", folder / "apriltags_coordinates.csv", folder, "--out", out)[
        "cameras"
    ]
    assert [camera["held_out_error_px"] < 5 for camera in cameras.values()] == [True] * 3
    folder /= "data-single-cam"
    options = ("--intrinsics", folder, "--out", out)
    cameras = calibrate("tags", folder / "apriltags_coordinates.csv", folder, *options)["cameras"]
    assert cameras["Basler-22149788"]["held_out_error_px"] < 5
