"""Simulations only: the whole error at the eye, from lag, tracking and calibration together."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from freemovr.arrays import Floats
from freemovr.geometry.refraction import Passage, Tank
from freemovr.projection import projector_maps
from freemovr.recording import Recording
from freemovr.tables.truth_tables import TRUE_SCREEN, true_screen_rows
from freemovr_analysis.series import XYZ

_FRAMES_AT_ONCE = 1024


class TrueError:
    """Follows a grid of each projector's pixels, with no approximation.

    A pixel shows whatever lies beyond its calibrated place, as seen from the eye drawn. The
    animal sees it at its true place, from its true eye. The error is the angle from there to
    where that object really lies. Light bends at the rig's `tank` for the first, and at its true
    one for the second.
    """

    def __init__(self, recording: Recording, distances_m: Sequence[float]) -> None:
        assert recording.rig, "a recording of tracking alone has no displays"
        self._closeness = 1 / np.asarray(distances_m, float)
        self._tank = recording.rig.glazing
        true_tank = recording.rig.simulation.true_tank
        self._true_tank = true_tank.medium() if true_tank else self._tank
        rows = recording[TRUE_SCREEN]
        grids = dict(list(rows.groupby("display")))
        if any(display.name not in grids for display in recording.rig.displays):
            for name, light in projector_maps(recording.rig).items():
                perfect = true_screen_rows(name, light, light)
                grids.setdefault(name, pd.DataFrame(perfect, columns=TRUE_SCREEN.column_names))
        self._pixels = {
            name: (g[XYZ].to_numpy().T, g[["true_x", "true_y", "true_z"]].to_numpy().T)
            for name, g in grids.items()
            if len(g)
        }

    def degrees(self, displays: pd.Series, drawn_m: Floats, true_m: Floats) -> Floats:
        """For each frame, at its worst pixel and distance of object. NaN without a true eye."""
        angles_deg = np.full(len(drawn_m), np.nan)
        for name, pixels in self._pixels.items():
            own = np.flatnonzero((displays == name).to_numpy() & np.isfinite(true_m[:, 0]))
            for start in range(0, len(own), _FRAMES_AT_ONCE):
                part = own[start : start + _FRAMES_AT_ONCE]
                angles_deg[part] = self._worst_deg(*pixels, drawn_m[part].T, true_m[part].T)
        return angles_deg

    def _worst_deg(self, calibrated: Floats, real: Floats, drawn: Floats, true: Floats) -> Floats:
        """Arrays are (3, pixels) and (3, frames)."""
        sight = _unit(calibrated[:, :, None] - drawn[:, None])
        seen = _unit(real[:, :, None] - true[:, None])
        if self._true_tank:
            ends_m = true.T, real.T[:, None]
            found = self._true_tank.passage(*ends_m, squarest=True)
            if self._tank:
                meant = self._tank.passage(drawn.T, calibrated.T[:, None], squarest=True)
                sight = np.moveaxis(meant.wet_way, -1, 0)
                for place, wall in enumerate(self._tank.walls):
                    _prefer(self._true_tank, wall.name, meant.wall == place, found, *ends_m)
            seen = np.moveaxis(found.wet_way, -1, 0)
        cosines = [
            (_unit(sight + closeness * (drawn - true)[:, None]) * seen).sum(0).min(0)
            for closeness in self._closeness
        ]
        return np.degrees(np.arccos(np.min(cosines, axis=0).clip(-1, 1)))


def _prefer(
    tank: Tank, name: str, where: np.ndarray, found: Passage, eyes_m: Floats, points_m: Floats
) -> None:
    """Of a pixel's two images near a corner, takes the one through the wall it was drawn for."""
    for place in (place for place, wall in enumerate(tank.walls) if wall.name == name):
        pixels, frames = np.nonzero(where & (found.wall != place))
        other = tank.passage(eyes_m[frames], points_m[pixels, 0], through=place)
        real = (other.wall == place) & tank.holds(other.wet_face_m)
        found.wet_way[pixels[real], frames[real]] = other.wet_way[real]


def _unit(vectors: Floats) -> Floats:
    return vectors / np.sqrt((vectors * vectors).sum(0)).clip(1e-12)
