"""How good the tracks are: against each camera's image, and in a simulation against the truth."""

import numpy as np
import pandas as pd

from freemovr.tables.braid_tables import ASSOCIATIONS, CAM_INFO, ESTIMATES
from freemovr_analysis.recorded_run import RecordedRun
from freemovr_analysis.series import XYZ
from freemovr_analysis.statistics import Distribution, Envelope

FOUND_WITHIN_M = 0.02
_BAD_RESIDUAL_PX = 1.5
_BAD_RESIDUAL_RATIO = 3


class TrackingError:
    """From every row of the live tracks to the nearest true animal. False tracks count too."""

    def __init__(self, run: RecordedRun) -> None:
        self.live, self.timeline = Distribution(), Envelope()
        truth, found = run.truth, 0
        for rows in run.recording.chunks(ESTIMATES, ["frame", "timestamp", *XYZ]):
            frames, positions_m = rows.frame.to_numpy(float), rows[XYZ].to_numpy()
            errors_m = np.full(len(rows), np.nan)
            for animal in truth.numbers:
                gaps_m = np.linalg.norm(truth.at(animal, frames, 0) - positions_m, axis=1)
                found += len(np.unique(frames[gaps_m < FOUND_WITHIN_M]))
                errors_m = np.fmin(errors_m, gaps_m)
            self.live.add(errors_m)
            self.timeline.add(run.times_s(rows) - run.start_s, errors_m)
        self.tracked_share = min(found / sum(map(truth.count, truth.numbers)), 1.0)


def camera_residuals(run: RecordedRun) -> pd.DataFrame:
    """For each camera, the distance from the blobs that tracks used to where the tracks project."""
    recording, first, last = run.recording, run.tracks.first_frame, run.tracks.last_frame
    estimates = sum(map(run.tracks.count, run.tracks.numbers))
    names = recording[CAM_INFO].cam_id
    thirds = Distribution(3 * len(names))
    for rows in recording.chunks(ASSOCIATIONS, ["frame", "cam_num", "residual_px"]):
        frames, camns = rows.frame.to_numpy(), rows.cam_num.to_numpy()
        used = (camns >= 0) & (camns < len(names)) & (frames >= first) & (frames <= last)
        third = (3 * (frames[used] - first) / (last - first + 1)).astype(int)
        thirds.add(rows.residual_px.to_numpy()[used], 3 * camns[used] + third)
    whole = thirds.joined(3)
    if not any(map(whole.count, range(len(names)))):
        return pd.DataFrame()
    return pd.DataFrame(
        {
            "camera": name,
            "used_percent": 100 * whole.count(camn) / estimates,
            "median_px": whole.quantile(0.5, camn),
            "p95_px": whole.quantile(0.95, camn),
            "first_third_px": thirds.quantile(0.5, 3 * camn),
            "last_third_px": thirds.quantile(0.5, 3 * camn + 2),
        }
        for camn, name in enumerate(names)
    )


def moved_cameras(residuals: pd.DataFrame) -> dict[str, str]:
    """By name, what is wrong with each camera whose residuals are too large."""
    found = {}
    for camera in residuals.itertuples():
        usual_px, early_px = residuals.median_px.median(), camera.first_third_px
        if camera.median_px > max(_BAD_RESIDUAL_PX, _BAD_RESIDUAL_RATIO * usual_px):
            found[camera.camera] = (
                f"disagrees with the others by {camera.median_px:.3g} px. It may have moved: "
                "check the calibration"
            )
        elif camera.last_third_px > max(_BAD_RESIDUAL_PX, _BAD_RESIDUAL_RATIO * early_px):
            found[camera.camera] = "got worse as time went on. Check whether it was bumped"
    return found
