from pathlib import Path

import cv2
import numpy as np
import pytest

from freemovr.formats.cameras import read_cameras
from freemovr.geometry.camera import Camera, Distortion
from freemovr_calibration.common.live import LiveCameras
from freemovr_calibration.lenses.board_finder import find_board
from freemovr_calibration.lenses.boards import Board
from freemovr_calibration.preparing.capture import record_boards
from support.printed_things import board_image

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


@pytest.mark.parametrize("board", [Board(), Board(rows=5), Board("checker")], ids=str)
def test_a_board_is_found_white_on_black_and_mirrored(board):
    image, true_px = board_image(CAMERA, board, np.random.default_rng(1), reach=0.1)
    flipped_px = true_px * (-1, 1) + (479, 0)
    for shown, expected_px, mirrored in (
        (255 - image, true_px, False),
        (image[:, ::-1], flipped_px, True),
        (255 - image[:, ::-1], flipped_px, True),
    ):
        view = find_board(board, shown)
        misses_px = np.linalg.norm(view.raw_px[:, None] - expected_px, axis=-1)
        assert len(view.corners) > 40 and misses_px.min(1).mean() < 0.06
        if board.kind == "charuco":
            assert view.mirrored == mirrored and (misses_px.argmin(1) == view.corners).all()


def test_a_board_in_a_mirror_gives_the_cameras_own_lens(calibrate, undrawn, monkeypatch, tmp_path):
    face = Board.face
    monkeypatch.setattr(Board, "face", lambda *arguments: face(*arguments)[:, ::-1])
    write_views(tmp_path / "side", Board(), 10)
    result = calibrate("intrinsics", tmp_path / "side", "--out", tmp_path / "lens.yaml")
    lens = read_cameras(tmp_path / "lens.yaml")["side"].distortion
    assert (lens.fx, lens.fy, lens.cx, lens.cy) == pytest.approx((420, 421, 243, 177), abs=1)
    assert [w for w in result["warnings"] if "mirrored in 10 of 10" in w]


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


def test_a_board_that_is_never_tilted_fails(calibrate, undrawn, tmp_path):
    write_views(tmp_path / "side", Board(), 6, tilt_rad=0)
    result = calibrate("intrinsics", tmp_path / "side", "--out", tmp_path / "l.xml", fails=True)
    assert "'side'" in result["problems"][0] and "tilt" in result["problems"][0]
    wrong = ("--board", "charuco:9x6:25mm:6x6", "--out", tmp_path / "l.xml")
    result = calibrate("intrinsics", tmp_path / "side", *wrong, fails=True)
    assert "in 0 of 6 images" in result["problems"][0]
    assert not (tmp_path / "l.xml").exists()


def test_opencvs_real_checkerboards(calibrate, undrawn, tmp_path):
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

    record_boards(Rig(), tmp_path, Board(), ["side"], 2)
    saved = [cv2.imread(file, 0) for file in sorted((tmp_path / "side").iterdir())]
    assert np.array_equal(saved, [a, c])
