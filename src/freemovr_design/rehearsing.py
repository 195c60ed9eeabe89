"""Measures what geometry cannot foretell, by filming a simulated animal and tracking it."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from freemovr.arrays import Floats
from freemovr.plan import Choice, Plan
from freemovr.recording.rig_copy import copy_rig
from freemovr.rig import RIG_FILE_NAME, Rig
from freemovr.tables.loop_tables import TRUTH
from freemovr_analysis import Study
from freemovr_analysis.series import XYZ
from freemovr_sim import simulate

_FILMED_S = 120
"""Shared among the cameras, since each costs time."""


class Rehearsal(NamedTuple):
    """A figure is NaN if the animal was never tracked."""

    path_m: Floats
    tracked_share: float
    tracking_p95_m: float
    eye_p95_m: float
    """From the eye that was drawn to the true one."""
    stages_s: dict[str, float]
    warnings: list[str]


def rehearse(rig: Rig, seconds: float | None, seed: int) -> Rehearsal:
    with TemporaryDirectory(prefix="freemovr-") as scratch:
        folder, out = Path(scratch, "rig"), Path(scratch, "run")
        copy_rig(rig.changed(video=rig.video.saving("off")), folder)
        plan = Plan(
            rig=folder / RIG_FILE_NAME,
            experiment=Choice(name="virtual_post", settings={"trial_s": None}),
            condition="none",
            animal=Choice(name="wanderer"),
            seconds=seconds or min(max(_FILMED_S / len(rig.camera_system), 15), 60),
            seed=seed,
        )
        summary = simulate(plan, out)
        with Study(out) as study:
            error, delivery = study.tracking_error, study.delivery
            assert error
            return Rehearsal(
                study.recording[TRUTH][XYZ].to_numpy(),
                error.tracked_share,
                error.live.quantile(0.95),
                delivery.errors["true_error_m"].quantile(0.95),
                {name: each.quantile(0.5) for name, each in delivery.latency.stages.items()},
                [text for text in summary.get("warnings", ()) if "where no projector" not in text],
            )
