"""The I/O board: an Arduino Uno or Nano that times its outputs and stamps its inputs itself."""

from freemovr_experiment.board.driver import IoBoard
from freemovr_experiment.board.pins import InputPin, OutputPin, PinEvent

__all__ = ["InputPin", "IoBoard", "OutputPin", "PinEvent"]
