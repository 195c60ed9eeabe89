"""A recording with everything worked out from it, each part once and only when asked for."""

from collections.abc import Iterator
from functools import cached_property

import pandas as pd

from freemovr.tables.table import Column
from freemovr.tables.trial_tables import MEASURES, TRIALS
from freemovr_analysis.accuracy import TrackingError, camera_residuals
from freemovr_analysis.behaviour import Movements
from freemovr_analysis.delivery import Delivery
from freemovr_analysis.fidelity import fidelity_columns, frame_errors
from freemovr_analysis.grades import GRADE_COLUMNS
from freemovr_analysis.recorded_run import RecordedRun
from freemovr_analysis.shown import Shown


def _measure_column(name: str) -> str:
    taken = any(name == column.name for column in (*TRIALS.columns, *GRADE_COLUMNS))
    return f"measure_{name}" if taken else name


class Study(RecordedRun):
    """`Study("run").graded_trials()` is a data frame. Close it, or use it in a `with` block."""

    def graded_trials(self) -> pd.DataFrame:
        """Each trial with its grade, the figures behind it, and the experiment's measures."""
        trials = self.trials.drop(columns="seen_s").join(self.delivery.grades)
        measures = self.recording[MEASURES].drop_duplicates(["trial", "name"], keep="last")
        wide = measures.pivot(index="trial", columns="name", values="value")
        return trials.join(wide.rename(columns=_measure_column), on="trial")

    def graded_columns(self) -> tuple[Column, ...]:
        """Describes the columns of `graded_trials`."""
        measures = self.recording[MEASURES].drop_duplicates("name").itertuples()
        own = (Column(_measure_column(m.name), float, m.unit, m.meaning) for m in measures)
        return (*TRIALS.columns, *GRADE_COLUMNS, *own)

    def fidelity(self) -> Iterator[pd.DataFrame]:
        """The fidelity record, a row for each frame of each display, in chunks."""
        names = [column.name for column in fidelity_columns(self.distances_m)]
        return (frames[names] for frames in frame_errors(self))

    @cached_property
    def delivery(self) -> Delivery:
        return Delivery(self, self.residuals)

    @cached_property
    def behaviour(self) -> Movements:
        return Movements(self)

    @cached_property
    def shown(self) -> Shown:
        return Shown(self)

    @cached_property
    def tracking_error(self) -> TrackingError | None:
        return TrackingError(self) if self.truth.numbers else None

    @cached_property
    def residuals(self) -> pd.DataFrame:
        return camera_residuals(self)
