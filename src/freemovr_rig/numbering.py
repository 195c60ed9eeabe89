"""Keeps frame numbers and ids rising through a restart of the tracker's node."""

from typing import Any

from freemovr.observations import Tracks

_ID_GAP = 1000
"""The memory of a tracker that died is a second old, and it may have given out ids since."""
_SAME_COUNT_S = 2.0


class Numbering:
    def __init__(self, memory: dict[str, Any], rate_hz: float, *, own_ids: bool) -> None:
        """Without `own_ids` they are another program's, which may have gone on counting."""
        self._memory, self._rate_hz, self._own_ids = memory, rate_hz, own_ids
        self._frame_offset: int | None = None
        self._id_offset = 0

    def frame(self, frame: int, exposure_s: float) -> int:
        """The number that it would have had, had the process before this one gone on."""
        memory = self._memory
        if self._frame_offset is None:
            self._frame_offset = 0
            if "frame" in memory:
                passed = round((exposure_s - memory["exposure_s"]) * self._rate_hz)
                self._frame_offset = memory["frame"] + max(passed, 1) - frame
            went_on = abs(self._frame_offset) < _SAME_COUNT_S * self._rate_hz
            if went_on and not self._own_ids:
                self._frame_offset = 0
            elif "obj_id" in memory:
                self._id_offset = memory["obj_id"] + _ID_GAP
        return frame + self._frame_offset

    def take(self, tracks: Tracks, *, named: bool = False) -> None:
        """Moves its ids on, in place, and remembers how far both counts have come.

        Bodies that are `named` by their source are the same animals after a restart.
        """
        if self._id_offset and not named:
            tracks.estimates["obj_id"] += self._id_offset
            tracks.associations["obj_id"] += self._id_offset
            tracks.heads["obj_id"] += self._id_offset
        ids = [self._id_offset, self._memory.get("obj_id", 0), *tracks.estimates["obj_id"].tolist()]
        self._memory.update(frame=tracks.frame, exposure_s=tracks.exposure_s, obj_id=max(ids))
