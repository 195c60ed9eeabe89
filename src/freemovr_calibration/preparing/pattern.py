"""The `pattern` step: boards and tags on a page, at their true size."""

import re
from pathlib import Path

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from freemovr.arrays import Image
from freemovr.errors import InputError, suggestion
from freemovr.plumbing.drafts import drafted
from freemovr_calibration.lenses.boards import Board
from freemovr_calibration.placing.tag_finder import TAG_CELLS, TAG_FAMILY

PAPERS_MM = {
    "a4": (297.0, 210.0),
    "letter": (279.4, 215.9),
    "a3": (420.0, 297.0),
    "a2": (594.0, 420.0),
    "a1": (841.0, 594.0),
    "a0": (1189.0, 841.0),
}
_MARGIN_MM, _FOOT_MM = 8.0, 8.0
_PX_PER_MM = 10
_TAG_COUNT = len(TAG_FAMILY.bytesList)


class Pages:
    """Landscape, in whole pixels of whatever size makes the pattern's cells exact."""

    def __init__(self, paper: str, px_per_mm: float) -> None:
        self.paper, self._px_per_mm = paper, px_per_mm
        self.pages: list[Pillow.Image] = []

    def px(self, length_mm: float) -> int:
        return round(length_mm * self._px_per_mm)

    def add(self, caption: str) -> None:
        width_mm, height_mm = PAPERS_MM[self.paper]
        self.pages.append(Pillow.new("1", (self.px(width_mm), self.px(height_mm)), 1))
        y_mm = height_mm - _MARGIN_MM - 1
        self.line(_MARGIN_MM, y_mm, _MARGIN_MM + 100, y_mm, 1.0)
        self.text(_MARGIN_MM + 104, y_mm, f"Print at 100%: this bar is 100 mm. {caption}", "lm")

    def paste(self, image: Image, x_mm: float, y_mm: float) -> None:
        """Centred there."""
        corner = self.px(x_mm) - image.shape[1] // 2, self.px(y_mm) - image.shape[0] // 2
        self.pages[-1].paste(Pillow.fromarray(image > 127), corner)

    def line(self, x0: float, y0: float, x1: float, y1: float, width_mm: float = 0.3) -> None:
        ends = [self.px(value) for value in (x0, y0, x1, y1)]
        ImageDraw.Draw(self.pages[-1]).line(ends, 0, self.px(width_mm))

    def text(self, x_mm: float, y_mm: float, text: str, anchor: str) -> None:
        font = ImageFont.load_default(self.px(3))
        ImageDraw.Draw(self.pages[-1]).text((self.px(x_mm), self.px(y_mm)), text, 0, font, anchor)

    def save(self, out: Path) -> None:
        dpi, (first, *rest) = 25.4 * self._px_per_mm, self.pages
        if rest and out.suffix.lower() != ".pdf":
            raise InputError(f"--out {out}: this takes {len(self.pages)} pages. Write a .pdf.")
        with drafted(out, replace=True) as draft:
            first.save(
                draft, title=out.stem, dpi=(dpi, dpi), save_all=bool(rest), append_images=rest
            )


def _paper(paper: str | None, size_mm: tuple[float, float]) -> str:
    """The one asked for, or the smallest that has room."""
    if paper and paper.lower() not in PAPERS_MM:
        raise InputError(f"--paper {paper} is unknown. {suggestion(paper, PAPERS_MM)}")
    for name in [paper.lower()] if paper else PAPERS_MM:
        if (np.subtract(_room_mm(name), size_mm) >= 0).all():
            return name
    raise InputError(
        f"{size_mm[0]:g} by {size_mm[1]:g} mm does not fit on {paper or 'a0'} paper. "
        "Choose a larger --paper, or smaller squares."
    )


def _room_mm(paper: str) -> tuple[float, float]:
    return PAPERS_MM[paper][0] - 2 * _MARGIN_MM, PAPERS_MM[paper][1] - 2 * _MARGIN_MM - _FOOT_MM


def board_page(board: Board, paper: str | None = None) -> Pages:
    square_mm, step = 1000 * board.square_m, 8 * (board.marker_bits + 2)
    square_px = step * int(np.ceil(_PX_PER_MM * square_mm / step))
    long, short = sorted([board.columns + 1, board.rows + 1], reverse=True)
    paper = _paper(paper, (long * square_mm, short * square_mm))
    if square_px / square_mm > 4 * _PX_PER_MM:
        raise InputError("Squares this small cannot be printed well. Buy a board etched on glass.")
    pages, face = Pages(paper, square_px / square_mm), board.face(square_px)
    pages.add(f"--board {board}")
    width_mm, height_mm = _room_mm(paper)
    turned = np.rot90(face) if board.rows > board.columns else face
    pages.paste(turned, _MARGIN_MM + width_mm / 2, _MARGIN_MM + height_mm / 2)
    return pages


def tag_pages(ids: str, side_mm: float, paper: str | None = None) -> Pages:
    """Each has its id, and ticks that point at its centre, which is what to survey."""
    numbers = _parse_ids(ids)
    cell_px = int(np.ceil(_PX_PER_MM * side_mm / TAG_CELLS))
    edge_mm = side_mm * (0.5 + 1.5 / TAG_CELLS)
    pitch_mm = 2 * edge_mm + 10
    paper = _paper(paper, (pitch_mm, pitch_mm))
    pages = Pages(paper, cell_px * TAG_CELLS / side_mm)
    columns, rows = (int(room // pitch_mm) for room in _room_mm(paper))
    for index, number in enumerate(numbers):
        row, column = divmod(index % (columns * rows), columns)
        if row == column == 0:
            pages.add(f"AprilTag 36h11, {side_mm:g} mm")
        x, y = (_MARGIN_MM + (place + 0.5) * pitch_mm for place in (column, row))
        tag = cv2.aruco.generateImageMarker(TAG_FAMILY, number, cell_px * TAG_CELLS)
        pages.paste(np.asarray(tag, np.uint8), x, y)
        for dx, dy in ((1, 0), (-1, 0), (0, 1), (0, -1)):
            near, far = edge_mm, edge_mm + 3
            pages.line(x + dx * near, y + dy * near, x + dx * far, y + dy * far)
        pages.text(x + 2, y + edge_mm + 2, str(number), "lm")
    return pages


def _parse_ids(text: str) -> list[int]:
    ranges = [
        re.fullmatch(r"(\d{1,4})(?:-(\d{1,4}))?", part) for part in text.replace(" ", "").split(",")
    ]
    spans = [range(int(found[1]), int(found[2] or found[1]) + 1) for found in ranges if found]
    if len(spans) < len(ranges) or not all(span and span[-1] < _TAG_COUNT for span in spans):
        raise InputError(
            f"--tags {text}: give ids from 0 to {_TAG_COUNT - 1}, as in 0-11 or 3,5,8."
        )
    return list(dict.fromkeys(number for span in spans for number in span))
