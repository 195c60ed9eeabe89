"""Keeps frame numbers rising when whatever counts them starts over."""

_SLIP_FRAMES = 3
"""A frame number further than this from what the stamps imply comes from a reset counter."""
_RESTART_FRAMES = 50
_SAME_COUNT_S = 2.0

Stamp = tuple[int, float]
"""A frame, and the time of its exposure."""


class GivenNumbers:
    """Leaves numbers as they are, until a camera's node restarts or a bag starts over."""

    def __init__(self, frame_rate_hz: float) -> None:
        self._rate_hz, self._restart_offset = frame_rate_hz, 0
        self._offsets: dict[str, int] = {}
        self._previous: dict[str, Stamp] = {}
        self._latest: Stamp | None = None

    def number(self, camera: str, given: int, exposure_s: float) -> tuple[int, bool]:
        """Also whether this camera's numbers have jumped."""
        frame = unmoved = given + self._offsets.get(camera, 0)
        latest = self._latest or (frame, exposure_s)
        previous = self._previous.get(camera, latest)
        if abs(frame - previous[0]) > _SLIP_FRAMES:
            expected = self._frame_at(exposure_s, previous)
            slack = _SLIP_FRAMES + 0.02 * abs(expected - previous[0])  # the rate is only nominal
            if camera in self._previous and max(frame, expected) < previous[0] - _RESTART_FRAMES:
                if abs(given + self._restart_offset - previous[0]) > _RESTART_FRAMES:
                    self._restart_offset = max(self._previous.values())[0] + 1 - given
                frame = given + self._restart_offset
            elif abs(frame - expected) > slack:
                frame = self._frame_at(exposure_s, latest)
        self._offsets[camera] = frame - given
        self._latest = self._previous[camera] = frame, exposure_s
        return frame, frame != unmoved

    def _frame_at(self, exposure_s: float, known: Stamp) -> int:
        return known[0] + round((exposure_s - known[1]) * self._rate_hz)


class Resumption:
    """Gives the numbers that frames would have had, had the process before this one gone on."""

    def __init__(self, after: Stamp | None, frame_rate_hz: float) -> None:
        self._after, self._rate_hz, self._offset = after, frame_rate_hz, 0
        self.went_on = False
        """Whether their source had gone on counting meanwhile, so that they are left alone."""

    def number(self, frame: int, exposure_s: float) -> int:
        if self._after:
            (last, last_s), self._after = self._after, None
            offset = last + max(round((exposure_s - last_s) * self._rate_hz), 1) - frame
            self.went_on = frame > last and abs(offset) < _SAME_COUNT_S * self._rate_hz
            self._offset = 0 if self.went_on else offset
        return frame + self._offset
