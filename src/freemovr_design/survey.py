"""Maps of a rig over its arena."""

import math
from typing import NamedTuple

import numpy as np

from freemovr.arrays import Floats
from freemovr.eye.outlook import even_directions, outlook
from freemovr.eye.screen import screen_of
from freemovr.rig import Rig
from freemovr_analysis.fidelity import Parallax
from freemovr_analysis.recorded_run import DISTANCES_M
from freemovr_design.rehearsing import Rehearsal
from freemovr_design.viewing import Approach, Optics, View, errors_m, grid, least_views, optics_of

LAYERS = 3
_P95_OF_RMS = 1.7
_PER_LAYER, _DIRECTIONS, _PATH_PLACES = 400, 160, 300


class Sighting(NamedTuple):
    views: list[View]
    optics: list[Optics]
    counts: np.ndarray
    errors_m: Floats

    @classmethod
    def of(cls, rig: Rig, places_m: Floats) -> "Sighting":
        optics = [optics_of(rig, camera)[0] for camera in rig.camera_system]
        views = [
            View.of(camera, own, Approach.to(rig, camera.centre_m, places_m), rig.body_length_m)
            for camera, own in zip(rig.camera_system, optics, strict=True)
        ]
        counts = np.sum([view.seen for view in views], axis=0)
        information = np.sum([view.information for view in views], axis=0)
        return cls(views, optics, counts, errors_m(information, counts, rig))


class Survey:
    """`maps` has a value for each of `places_m`, or NaN where there is none."""

    def __init__(self, rig: Rig, rehearsal: Rehearsal) -> None:
        self.places_m, self.cell_m = grid(rig, LAYERS, _PER_LAYER)
        sighting = Sighting.of(rig, self.places_m)
        self.tracked = np.isfinite(sighting.errors_m)
        tracking_m, eye_m = _scaled(
            rig, rehearsal, np.where(self.tracked, sighting.errors_m, np.nan)
        )
        seen = outlook(rig, self.places_m[:, None], even_directions(_DIRECTIONS))
        gains = Parallax(screen_of(rig), rig.glazing).gains(self.places_m, DISTANCES_M).max(1)
        speed = rig.tracker.resolved(water=bool(rig.camera_system.water)).speed_m_per_s or 0
        pairs = list(zip(sighting.views, sighting.optics, strict=True))
        scales = np.array([np.where(view.seen, view.px_per_m, np.nan) for view, _ in pairs])
        smears_px = [speed * optics.exposure_s * view.px_per_m for view, optics in pairs]
        # Of the cameras that a track needs, the one with the smallest image.
        needed = np.argsort(-scales, axis=0)[None, min(least_views(rig), len(scales)) - 1]

        def of_needed(values: object) -> Floats:
            return np.where(
                self.tracked, np.take_along_axis(np.array(values), needed, 0)[0], np.nan
            )

        self.maps: dict[str, Floats] = {
            "cameras_in_view": sighting.counts.astype(float),
            "animal_px": rig.body_length_m * of_needed(scales),
            "defocus_px": of_needed([view.defocus_px for view, _ in pairs]),
            "motion_blur_px": of_needed(smears_px),
            "tracking_mm": 1e3 * tracking_m,
            "screen_percent": 100 * (seen.display >= 0).mean(1),
            "pixel_deg": np.ma.median(np.ma.masked_invalid(seen.pixel_deg), axis=1).filled(np.nan),
            "eye_error_deg": np.degrees(np.arctan(eye_m * gains)),
        }

    def percentile(self, name: str, percent: float) -> float:
        return _percentile(self.maps[name], percent)


def _scaled(rig: Rig, rehearsal: Rehearsal, geometric_m: Floats) -> tuple[Floats, Floats]:
    """The errors of the track and of the eye, from what was measured along the rehearsal's path.

    Geometry gives how the track's error varies. What the body's shape and the filter's lag add is
    the same everywhere, and so is what prediction adds for the eye.
    """
    path_m = rehearsal.path_m[:: max(len(rehearsal.path_m) // _PATH_PLACES, 1)]
    along_m = _percentile(Sighting.of(rig, path_m).errors_m, 95)
    if math.isnan(along_m + rehearsal.tracking_p95_m):
        return geometric_m, geometric_m
    scale = min(rehearsal.tracking_p95_m / along_m, _P95_OF_RMS)
    rest = rehearsal.tracking_p95_m**2 - (scale * along_m) ** 2
    tracking_m = np.sqrt((scale * geometric_m) ** 2 + max(rest, 0))
    added = np.fmax(rehearsal.eye_p95_m**2 - rehearsal.tracking_p95_m**2, 0)
    return tracking_m, np.sqrt(tracking_m**2 + added)


def _percentile(values: Floats, percent: float) -> float:
    known = values[np.isfinite(values)]
    return float(np.percentile(known, percent)) if len(known) else math.nan
