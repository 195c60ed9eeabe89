"""Statistics and figures across recordings: what `freemovr study` does."""

from freemovr_analysis.pooling.cohort import Cohort
from freemovr_analysis.pooling.writing import write_study

__all__ = ["Cohort", "write_study"]
