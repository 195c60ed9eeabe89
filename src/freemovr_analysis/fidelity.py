"""The fidelity record: for each frame, how far the eye drawn was from the animal's eye."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from freemovr.arrays import Floats, angle_deg
from freemovr.geometry.refraction import Tank
from freemovr.surfaces import Surface
from freemovr.tables.loop_tables import FRAMES
from freemovr.tables.table import Column
from freemovr_analysis.heads import gazes
from freemovr_analysis.recorded_run import RecordedRun
from freemovr_analysis.series import XYZ
from freemovr_analysis.true_error import TrueError

_OUTLINE_POINTS = 48
_FROM_FRAMES = ("display", "count", "status", "state", "display_s", "late", "added_lag_s")


def angle_name(distance_m: float) -> str:
    return "error_far_deg" if math.isinf(distance_m) else f"error_at_{distance_m:g}_m_deg"


def how_far(distance_m: float) -> str:
    return "far away" if math.isinf(distance_m) else f"{distance_m:g} m away"


def fidelity_columns(distances_m: Sequence[float]) -> tuple[Column, ...]:
    shift = "the most that `error_m` displaces an object "
    return (
        *(column for column in FRAMES.columns if column.name in _FROM_FRAMES),
        Column("trial", int, "", "the trial whose world it showed, or -1"),
        Column("from_head", bool, "", "1 if it was drawn from a head, and not the tracked point"),
        Column("total_error_m", float, "m", "from the eye drawn to the smoothed eye at display"),
        Column("error_m", float, "m", "the same, to the eye `added_lag_s` earlier: unwanted error"),
        Column("true_error_m", float, "m", "simulations: `error_m` against the true eye"),
        Column("true_error_deg", float, "°", "simulations: the whole error, calibration included"),
        Column("true_gaze_deg", float, "°", "simulations: from the head's gaze to the true one"),
        *(Column(angle_name(m), float, "°", shift + how_far(m)) for m in distances_m),
    )


class Parallax:
    """Turns an error in the eye's position into the angle by which objects are displaced.

    An object is painted where the drawn eye's sight line meets the screen. Moving the eye by e
    across that line turns it by e * |1/screen - 1/object|, in distances from the eye: nothing
    for an object on the screen. This takes the worst direction, so it is an upper bound.

    Through a tank's wall the screen's distance is an apparent one. Glass shortens that, and air
    lengthens it, without limit towards the critical angle.
    """

    def __init__(self, screen: Surface, tank: Tank | None = None) -> None:
        self._screen, self._tank = screen, tank
        vertices = np.asarray(screen.mesh().vertices_m, float)
        outline, gaps = [], np.linalg.norm(vertices - vertices.mean(0), axis=1)
        for _ in range(_OUTLINE_POINTS):  # each as far as can be from those before
            outline.append(vertices[gaps.argmax()])
            gaps = np.minimum(gaps, np.linalg.norm(vertices - outline[-1], axis=1))
        self._outline = np.array(outline)

    def gains(self, eyes_m: Floats, distances_m: Sequence[float]) -> Floats:
        """Radians per metre of error: a column for each distance of object."""
        near_m = np.linalg.norm(self._screen.nearest_m(eyes_m) - eyes_m, axis=1).clip(1e-6)
        far_m = np.sqrt(cdist(self._outline, eyes_m, "sqeuclidean").max(0)).clip(near_m)
        if self._tank:
            near_m, far_m = _least_apparent_m(self._tank, near_m), np.full_like(far_m, np.inf)
        closeness = 1 / np.asarray(distances_m, float)[:, None]
        return np.maximum(1 / near_m - closeness, closeness - 1 / far_m).T


def _least_apparent_m(tank: Tank, distances_m: Floats) -> Floats:
    """A layer seems thinner by the ratio of its index to the water's."""
    least_m = distances_m
    for wall in tank.walls:
        savings = [(m, max(1 - tank.index / index, 0)) for m, index in wall.layers]
        saved_m = sum(np.minimum(m, distances_m) * share for m, share in savings)
        least_m = np.minimum(least_m, distances_m - saved_m)
    return least_m.clip(1e-6)


def frame_errors(run: RecordedRun) -> Iterator[pd.DataFrame]:
    """The `frames` table in chunks, with the fidelity record and what is needed to sum it up.

    `showing` marks the frames of a world, and `follows` those drawn for a tracked animal. Their
    `latency_s` is the age of that track when they were seen, less the lag added on purpose.
    `display_place` is the display's place in the rig, or -1.
    """
    if not run.rig:
        return
    parallax = Parallax(run.screen, run.rig.glazing)
    displays = {display.name: place for place, display in enumerate(run.rig.displays)}
    known = run.truth.numbers and not run.rig.rendering.tethered
    truth = TrueError(run.recording, run.distances_m) if known else None
    for frames in run.recording.chunks(FRAMES):
        if len(frames):
            showing = (frames.status == "world").to_numpy()
            follows = showing & (frames.track_frame.to_numpy() >= 0)
            shown_s = np.where(follows, frames.display_s, np.nan)
            columns = _errors(run, parallax, frames, shown_s)
            columns |= _true_errors(run, truth, frames, shown_s, columns["from_head"])
            codes, names = frames.display.factorize()
            places = np.array([displays.get(name, -1) for name in names])[codes]
            columns |= {"showing": showing, "follows": follows, "display_place": places}
            columns["latency_s"] = (
                shown_s - frames.exposure_s.to_numpy() - frames.added_lag_s.to_numpy()
            )
            yield pd.concat([frames, pd.DataFrame(columns, frames.index)], axis=1)


def _errors(
    run: RecordedRun, parallax: Parallax, frames: pd.DataFrame, shown_s: Floats
) -> dict[str, np.ndarray]:
    """`shown_s` is NaN for frames that followed no animal."""
    drawn_m, lag_s = frames[XYZ].to_numpy(), frames.added_lag_s.to_numpy()
    wanted_m, velocity = run.smoothed_eye(frames, shown_s - lag_s)
    now_m = run.smoothed_eye(frames, shown_s)[0] if lag_s.any() else wanted_m
    behind_m, from_head = wanted_m - drawn_m, run.heads.drew(frames)
    missed_m = run.heads.missed_m(frames, from_head)
    error_m, now_m = np.linalg.norm(behind_m + missed_m, axis=1), now_m + missed_m
    gains = np.full((len(frames), len(run.distances_m)), np.nan, order="F")
    if (known := np.isfinite(error_m)).any():
        eyes_m = np.where(np.isfinite(now_m), now_m, drawn_m)
        gains[known] = parallax.gains(eyes_m.compress(known, 0), run.distances_m)
    angles_deg = np.degrees(np.arctan(error_m[:, None] * gains))
    return {
        "trial": run.showings.trials_of(frames.state.to_numpy()),
        "from_head": from_head,
        "total_error_m": np.linalg.norm(now_m - drawn_m, axis=1),
        "error_m": error_m,
        **dict(zip(map(angle_name, run.distances_m), angles_deg.T, strict=True)),
        "error_deg": angles_deg.max(1),
        "trailing": np.einsum("ij,ij->i", behind_m, velocity),
        "speed_squared": np.einsum("ij,ij->i", velocity, velocity),
    }


def _true_errors(
    run: RecordedRun,
    truth: TrueError | None,
    frames: pd.DataFrame,
    shown_s: Floats,
    from_head: np.ndarray,
) -> dict[str, np.ndarray]:
    names = ("true_error_m", "true_error_deg", "true_total_m", "true_total_deg", "true_gaze_deg")
    if not run.true_heads.numbers:
        return {name: np.full(len(frames), np.nan) for name in names}
    drawn_m, lag_s = frames[XYZ].to_numpy(), frames.added_lag_s.to_numpy()

    def against(eyes_m: Floats) -> tuple[Floats, Floats]:
        unknown = np.full(len(frames), np.nan)
        angles_deg = truth.degrees(frames.display, drawn_m, eyes_m) if truth else unknown
        return np.linalg.norm(eyes_m - drawn_m, axis=1), angles_deg

    eyes_m, true_gazes = np.hsplit(run.true_head(frames, shown_s - lag_s), 2)
    unwanted = against(eyes_m)
    total = against(run.true_eye(frames, shown_s)) if lag_s.any() else unwanted
    gaze_deg = np.where(from_head, angle_deg(gazes(frames), true_gazes), np.nan)
    return dict(zip(names, (*unwanted, *total, gaze_deg), strict=True))
