"""After the experiment: the report, replay and export of a recording, and studies of many."""

from freemovr_analysis.alignment.stored import Alignment
from freemovr_analysis.pooling import Cohort, write_study
from freemovr_analysis.replay import Replay
from freemovr_analysis.report import write_report
from freemovr_analysis.study import Study

__all__ = ["Alignment", "Cohort", "Replay", "Study", "write_report", "write_study"]
