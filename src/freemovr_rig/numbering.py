"""What the tracker's node leaves its successor, so that frame numbers and ids go on rising."""

from typing import Any

from freemovr.observations import Tracks

_ID_GAP = 1000
"""The memory of a tracker that died is a second old, and it may have given out ids since."""


def last_frame(memory: dict[str, Any]) -> tuple[int, float] | None:
    return (memory["frame"], memory["exposure_s"]) if "frame" in memory else None


def claim_ids(memory: dict[str, Any]) -> int:
    """Returns the id above which none has been used."""
    memory["obj_id"] = memory.get("obj_id", -_ID_GAP) + _ID_GAP
    return memory["obj_id"]


def remember(memory: dict[str, Any], tracks: Tracks) -> None:
    obj_id = max([memory["obj_id"], *tracks.estimates["obj_id"].tolist()])
    memory.update(frame=tracks.frame, exposure_s=tracks.exposure_s, obj_id=obj_id)
