import re

import cv2
import numpy as np
import pytest
from PIL import Image

from freemovr.errors import InputError
from freemovr_calibration.lenses.board_finder import find_board
from freemovr_calibration.lenses.boards import Board
from freemovr_calibration.placing.tag_finder import find_tags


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
