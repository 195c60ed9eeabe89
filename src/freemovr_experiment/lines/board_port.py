"""The I/O board, with its pins known by their keys in the rig file."""

from collections.abc import Callable, Iterable, Mapping

from freemovr.experiment.drive import Drive
from freemovr.rig.inputs import InputSettings
from freemovr.rig.wiring import LineSettings
from freemovr_experiment.board import InputPin, IoBoard, OutputPin, PinEvent
from freemovr_experiment.lines.sensors import Reading


class BoardPort:
    """It is a `Link`, whose readings include its outputs' edges."""

    def __init__(
        self,
        port: str,
        lines: Mapping[str, LineSettings],
        now: Callable[[], float],
        spoil: Callable[[float, float, str], object],
    ) -> None:
        self._pins = {key: str(line.pin) for key, line in lines.items()}
        self._keys = {pin: key for key, pin in self._pins.items()}
        inputs, outputs = [], []
        for key, line in lines.items():
            if isinstance(line, InputSettings):
                inputs.append(
                    InputPin(self._pins[key], line.pull_up, line.debounce_s, line.sampled_hz)
                )
            else:
                outputs.append(OutputPin(self._pins[key], line.invert))
        self._board = IoBoard(port, outputs, inputs, now=now, complain=spoil)

    def drive(self, key: str, drive: Drive, limit_s: float) -> None:
        if drive.width_s:
            self._board.drive(self._pins[key], *drive, limit_s)
        else:
            self._board.off(self._pins[key])

    def read(self, timeout_s: float) -> list[Reading]:
        return self._named(self._board.read(timeout_s))

    def close(self) -> list[Reading]:
        return self._named(self._board.close())

    def _named(self, events: Iterable[PinEvent]) -> list[Reading]:
        return [Reading(time_s, self._keys[pin], value) for time_s, pin, value in events]
