"""Launches the kernels of data/kernels.cu, on CuPy's current stream."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from freemovr_engine_cpp.cuda.card import Card, require, starting

DeviceArray: TypeAlias = Any
"""A `cupy.ndarray`."""

SOURCE = files("freemovr_engine_cpp") / "data/kernels.cu"
NAMES = "Warp", "PlaceDots", "PlaceEndlessDots"
# Without fused multiply-adds a card rounds as the host does, where the results are tested.
OPTIONS = "--std=c++17", "--fmad=false"
DOT_BYTES = 32
PIXEL_BYTES = 4
_BLOCK_THREADS = 256
_NO_WALLS = np.zeros((0, 0, 4))

_CUBE = np.dtype("i4, i4, i4, f4, (6, 2)f4, 3f4")
_RESPONSE = np.dtype("3f4, i4, i4")
_WALLS = np.dtype("i4, i4")
_DOT_COLUMNS = np.dtype("i4, i4, i4, i4")
_FIELD = np.dtype("3f4, f4, f4, f4, i4")


class Cube(NamedTuple):
    """The layout of the texels that the warp reads, and the eye that they were drawn from."""

    width: int
    height: int
    deep: bool
    half_px: float
    centres_px: Sequence[Sequence[float]]
    eye_m: Sequence[float]


class Field(NamedTuple):
    """See `EndlessDots`."""

    phase: Sequence[float]
    side_m: float
    shell: float
    diameter: float
    angular: bool


class Projector(NamedTuple):
    """A calibration, on the card."""

    pixels: int
    points: DeviceArray
    streaks: DeviceArray | None
    response: np.ndarray
    table: DeviceArray
    walls: np.ndarray
    wall_rows: DeviceArray


class Kernels:
    """A kernel's output is an address on the card, since OpenGL owns that memory."""

    def __init__(self, card: Card) -> None:
        self.card, self.cupy = card, require("cupy", "CuPy")
        with starting():
            self.use()
            module = self.cupy.RawModule(code=SOURCE.read_text("utf-8"), options=OPTIONS)
            self._functions = {name: module.get_function(name) for name in NAMES}

    def use(self) -> None:
        """Makes the card this thread's, for CuPy and for the driver's own calls."""
        self.cupy.cuda.runtime.setDevice(self.card.ordinal)

    def floats(self, array: np.ndarray | DeviceArray) -> DeviceArray:
        """As a kernel reads it. An array that is so already is not copied."""
        return self.cupy.asarray(array, dtype=np.float32, order="C")

    def projector(
        self,
        points: np.ndarray,
        streaks: np.ndarray | None,
        gamma: Sequence[float],
        table: np.ndarray | None,
        red_max: bool,
        walls: np.ndarray = _NO_WALLS,
    ) -> Projector:
        """`points`, `streaks` and `walls` have rows of four floats, as the engine takes them."""
        self.use()
        lit = np.isfinite(points).all(-1, keepdims=True)
        response = 1 / np.array(gamma), 0 if table is None else len(table), red_max
        return Projector(
            lit.size,
            self.floats(np.where(lit, points, np.float32(-1))),
            None if streaks is None else self.floats(streaks),
            _struct(_RESPONSE, response),
            self.floats(np.zeros(3) if table is None else table),
            _struct(_WALLS, (len(walls), walls.shape[1] - 1)),
            self.floats(walls if len(walls) else np.zeros(4)),
        )

    def warp(self, frame: int, texels: int, cube: Cube, projector: Projector) -> None:
        pixels, points, streaks, *rest = projector
        streaks = np.uint64(0) if streaks is None else streaks
        layout = _struct(_CUBE, cube)
        self._launch("Warp", pixels, frame, np.uint64(texels), layout, points, streaks, *rest)

    def place_dots(
        self,
        dots: int,
        positions_m: DeviceArray,
        diameters: DeviceArray,
        colours: DeviceArray,
        angular: bool,
    ) -> None:
        """From `floats`: (N, 3), (N or 1, 1), and (N or 1, 1 or 3 or 4)."""
        count, channels = len(positions_m), colours.shape[1]
        if {len(diameters), len(colours)} - {1, count}:
            raise ValueError(f"Expected diameters and colours with 1 or {count} rows.")
        columns = angular, len(diameters) > 1, channels * (len(colours) > 1), channels
        layout = _struct(_DOT_COLUMNS, columns)
        self._launch("PlaceDots", count, dots, positions_m, diameters, colours, layout)

    def place_endless_dots(self, dots: int, places: DeviceArray, field: Field) -> None:
        self._launch("PlaceEndlessDots", len(places), dots, places, _struct(_FIELD, field))

    def _launch(self, name: str, threads: int, output: int, *inputs: Any) -> None:
        if threads:  # CUDA refuses an empty grid
            grid = (-(-threads // _BLOCK_THREADS),)
            arguments = np.int32(threads), np.uint64(output), *inputs
            self._functions[name](grid, (_BLOCK_THREADS,), arguments)


def _struct(layout: np.dtype, fields: Sequence[Any]) -> np.ndarray:
    """CuPy passes a NumPy array of one element by value."""
    return np.array([tuple(fields)], layout)
