"""Draws a recording's frames again, from the recording alone."""

from freemovr_analysis.replay.movie import write_replay
from freemovr_analysis.replay.player import Replay
from freemovr_analysis.sources import UntrustedError

__all__ = ["Replay", "UntrustedError", "write_replay"]
