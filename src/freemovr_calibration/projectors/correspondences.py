"""Projector pixels matched to points by eye: our table, or the original's pinhole wizard file."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self
from unicodedata import normalize

import numpy as np
from pydantic import ConfigDict, Field

from freemovr.arrays import Floats
from freemovr.errors import InputError, suggestion
from freemovr.formats.geom import Lenient, surface_from_geom
from freemovr.maps.projector_map import check_size
from freemovr.plumbing.textfiles import read_yaml
from freemovr.rig import Rig
from freemovr.settings import Positive, validate
from freemovr.surfaces import Surface
from freemovr_calibration.placing.survey import NAME_COLUMNS, read_points_table, read_survey
from freemovr_calibration.scanning.sequence import Patterns

WHOLE_IMAGE = "FULL_SCREEN"
_COLUMN, _ROW = ("column", "col", "display_x"), ("row", "display_y")
_MOST_BOARDS = 200


class MatchedPoints(NamedTuple):
    """Those of one viewport."""

    names: list[str]
    points_m: Floats
    pixels: Floats
    polygon_px: list[Any]
    mirrored: bool | None
    """None if the file does not say."""


@dataclass(frozen=True)
class Correspondences:
    viewports: dict[str, MatchedPoints]
    boards: list[tuple[Floats, Floats]]
    """Each checkerboard's corners in its own plane, and the pixels that lit them."""
    size_px: tuple[int, int] | None = None
    surface: Surface | None = None

    def on_rig(self, rig: Rig, display: Patterns) -> Self:
        """With what the file leaves unsaid. A table's viewports are the rig's, in their order."""
        viewports = self.viewports
        if self.size_px is None and len(display.viewports) == len(viewports):
            pairs = zip(viewports.items(), display.viewports, strict=True)
            viewports = {name: own._replace(polygon_px=list(p)) for (name, own), p in pairs}
        size_px, surface = self.size_px or display.size_px, self.surface or rig.surface
        return replace(self, viewports=viewports, size_px=size_px, surface=surface)

    def require_map(self, source: Path) -> None:
        """Refuses unless every pixel can be given a point."""
        if self.surface is None:
            raise InputError(f"{source}: a map needs the screen. Give --rig, or write an .xml.")
        if sum(not each.polygon_px for each in self.viewports.values()) > 1:
            raise InputError(
                f"{source}: it has {len(self.viewports)} viewports, but not their outlines. List "
                "them in the same order as the display's `viewports`, or write an .xml."
            )


def read_correspondences(path: Path) -> Correspondences:
    return _read_wizard(path) if path.suffix.lower() in (".yaml", ".yml") else _read_table(path)


def _read_table(path: Path) -> Correspondences:
    table, survey = read_points_table(path, _COLUMN, _ROW), read_survey(path)
    pixels = np.column_stack([table.numbers(str(table.find(*c))) for c in (_COLUMN, _ROW)])
    points_m, names = np.array(list(survey.values())), np.array(list(survey))
    spelt = table.text("viewport") if table.find("viewport") else [""] * len(names)
    first: dict[str, str] = {}
    parts = np.array([first.setdefault(normalize("NFKC", s).casefold(), s) for s in spelt])
    if not table.find(*NAME_COLUMNS):
        names = np.array([f"on line {line}" for line, _ in table.rows])
    viewports = {
        part or WHOLE_IMAGE: MatchedPoints(
            names[own].tolist(), points_m[own], pixels[own], [], None
        )
        for part in dict.fromkeys(parts.tolist())
        for own in [parts == part]
    }
    return Correspondences(viewports, [])


class _Board(Lenient):
    rows: Annotated[int, Field(ge=2, le=100)] = 6
    columns: Annotated[int, Field(ge=2, le=100)] = 8
    size: Positive = 0.015
    points: list[tuple[float, float]]


class _WizardPoint(Lenient):
    model_config = ConfigDict(allow_inf_nan=True, coerce_numbers_to_str=True)
    virtual_display: str = WHOLE_IMAGE
    texture_u: float
    texture_v: float
    display_x: float
    display_y: float


class _Viewport(Lenient):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    id: str
    viewport: Annotated[list[tuple[float, float]], Field(max_length=1000)] | None = None
    mirror: Literal["lr", "ud"] | None = None


_Empty = Annotated[dict[str, Any], Field(max_length=0)]


class _Display(Lenient):
    width: int
    height: int
    virtualDisplays: Annotated[list[_Viewport], Field(max_length=16)] | _Empty | None = None


class _Wizard(Lenient):
    display: _Display
    geom: dict[str, Any]
    checkerboards: Annotated[list[_Board], Field(max_length=_MOST_BOARDS)] | None = None
    uv_display_points: list[_WizardPoint]


def _read_wizard(path: Path) -> Correspondences:
    wizard = validate(_Wizard, read_yaml(path), str(path))
    surface, display = surface_from_geom(wizard.geom, str(path), path.parent), wizard.display
    check_size(display.width, display.height, str(path))
    listed = display.virtualDisplays if isinstance(display.virtualDisplays, list) else None
    parts = {each.id: each for each in listed or [_Viewport(id=WHOLE_IMAGE)]}
    points = wizard.uv_display_points
    for point in points:
        if point.virtual_display not in parts:
            raise InputError(
                f"{path}: a point names the virtual display {point.virtual_display!r}. "
                + suggestion(point.virtual_display, parts)
            )
    numbers = np.reshape(
        [(p.texture_u, p.texture_v, p.display_x, p.display_y) for p in points], (-1, 4)
    )
    points_m = surface.points_m(np.nan_to_num(numbers[:, :2], posinf=0, neginf=0))
    finished = np.isfinite(np.hstack([numbers, points_m])).all(1)
    viewports = {}
    for name, part in parts.items():
        own = np.flatnonzero(finished & [point.virtual_display == name for point in points])
        names = [f"number {index + 1}" for index in own]
        polygon = part.viewport or []
        viewports[name] = MatchedPoints(
            names, points_m[own], numbers[own, 2:], polygon, bool(part.mirror)
        )
    boards = []
    for number, board in enumerate(wizard.checkerboards or (), 1):
        if len(board.points) != board.rows * board.columns:
            raise InputError(
                f"{path}: checkerboard {number} has {len(board.points)} points, not "
                f"{board.rows} x {board.columns}. Finish it, or remove it."
            )
        y, x = board.size * np.indices((board.rows, board.columns)).reshape(2, -1)
        boards.append((np.column_stack([x, y, 0 * x]), np.array(board.points)))
    return Correspondences(viewports, boards, (display.width, display.height), surface)
