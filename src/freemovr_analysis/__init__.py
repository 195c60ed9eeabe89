"""After the experiment: the report, replay and export of a recording."""

from freemovr_analysis.alignment.stored import Alignment
from freemovr_analysis.replay import Replay
from freemovr_analysis.report import write_report
from freemovr_analysis.study import Study

__all__ = ["Alignment", "Replay", "Study", "write_report"]
