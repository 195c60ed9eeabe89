"""The live steps in which a person is the instrument: reading a photometer, aiming a cross."""

import csv
import math
import re
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from freemovr.arrays import Floats, Image
from freemovr.tables.formulas import guarded
from freemovr_calibration.projectors.gamma import write_readings
from freemovr_calibration.scanning.projecting import LiveProjectors
from freemovr_calibration.scanning.sequence import LEVELS

_STEPS = {"l": (-1, 0), "r": (1, 0), "u": (0, -1), "d": (0, 1)}
_AIM = "Type COLUMN ROW, a step such as l5, r1, u20 or d2, `skip`, or Enter if it is there."

Ask = Callable[[str], str]


def record_photometer(
    path: Path,
    display: str,
    size_px: tuple[int, int],
    projectors: LiveProjectors,
    ask: Ask,
    black: bool = False,
) -> None:
    """The file grows with each reading, so that an interruption loses none."""

    def read(state: str) -> float:
        while (reading := _number(ask(f"{state}. What does the photometer read?"))) is None:
            pass
        return reading

    readings, covered = list[float](), None
    if black:
        projectors.cover(display, True)
        covered = read("Covered")
        projectors.cover(display, False)
    for level in LEVELS:
        projectors.show(display, np.full(size_px[::-1], level, np.uint8))
        readings.append(read(f"Level {level}"))
        write_readings(path, np.array(LEVELS[: len(readings)], float), np.c_[readings], covered)
    projectors.show(display, None)


def _number(text: str) -> float | None:
    """None also for `1,234`, which may be over a thousand or under two."""
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) and not re.fullmatch(r"[1-9]\d{0,2},\d{3}", text) else None


def record_matches(
    path: Path,
    survey: Mapping[str, Floats],
    display: str,
    size_px: tuple[int, int],
    projectors: LiveProjectors,
    ask: Ask,
) -> None:
    """Has a cross steered onto each surveyed point."""
    pixel = np.array(size_px) // 2
    with path.open("x", newline="", encoding="utf-8", buffering=1) as file:
        file.write("# FreemoVR projector correspondences, format version 1\n")
        table = csv.writer(file)
        table.writerow(["name", "x", "y", "z", "column", "row"])
        for name, point_m in survey.items():
            while True:
                projectors.show(display, _cross(pixel, size_px))
                answer = ask(f"Point {name}: the cross is at {pixel[0]} {pixel[1]}. {_AIM}").lower()
                if answer in ("", "skip"):
                    break
                if place := re.fullmatch(r"(\d{1,5})[ ,;]+(\d{1,5})", answer):
                    pixel = np.array(place.groups(), int)
                elif step := re.fullmatch(r"([lrud]) *(\d{0,4})", answer):
                    pixel = pixel + np.multiply(_STEPS[step[1]], int(step[2] or 1))
                pixel = pixel.clip(0, np.subtract(size_px, 1))
            if not answer:
                table.writerow([guarded(name), *point_m.tolist(), *pixel.tolist()])
    projectors.show(display, None)


def _cross(pixel: np.ndarray, size_px: tuple[int, int]) -> Image:
    image = np.full(size_px[::-1], 40, np.uint8)
    image[pixel[1]] = image[:, pixel[0]] = 255
    return image
