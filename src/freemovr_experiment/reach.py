"""Finds the zones and triggers of an experiment that no animal on this rig could ever meet."""

import heapq
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from pydantic import BaseModel

from freemovr import BoxZone, CylinderZone, Experiment, PolygonZone, SphereZone, Trigger, Zone
from freemovr.arrays import Floats
from freemovr.errors import InputError
from freemovr.rig import Rig

_MOST_SPLITS = 4000
_ZONES = (BoxZone, SphereZone, CylinderZone, PolygonZone)


def held_in(holder: Any, *kinds: type, key: str = "") -> Iterator[tuple[str, Any]]:
    """Each value of these kinds, however deep, with a key such as `conditions.near.zone`."""
    if isinstance(holder, kinds):
        yield key, holder
    elif isinstance(holder, BaseModel | Mapping | list | tuple):
        parts = enumerate(holder) if isinstance(holder, list | tuple) else dict(holder).items()
        for name, part in parts:
            if not str(name).startswith("__"):
                yield from held_in(part, *kinds, key=f"{key}.{name}".lstrip("."))


def check_reach(experiment: Experiment, rig: Rig, name: str) -> list[str]:
    """Refuses what would bar every trial or event. A plugin's other zones only get warnings."""
    rig.require_plane_in_arena()
    rules = dict(held_in({"start_zone": experiment.start_zone}, *_ZONES))
    stay = dict(held_in({"stay_zone": experiment.stay_zone}, *_ZONES))
    needed = [rules, stay, rules | stay]
    for key, trigger in held_in(experiment, Trigger):
        if trigger.zone:
            needed.append({f"{key}.zone": trigger.zone})
        if experiment.trial_s is not None and (trigger.after_s or 0) > experiment.trial_s:
            raise InputError(f"{name}: {key}.after_s exceeds trial_s, so it never fires. Lower it.")
    for zones in needed:
        if zones and not _can_be_in(rig, *zones.values()):
            raise InputError(f"{name}: {_unreachable(' and '.join(zones), rig)}")
    others = {zone: key for key, zone in held_in(experiment, *_ZONES)}
    return [_unreachable(key, rig) for zone, key in others.items() if not _can_be_in(rig, zone)]


def _unreachable(keys: str, rig: Rig) -> str:
    plane = "" if (z_m := rig.tracked_plane_z_m) is None else f", and it tracks at z = {z_m:g} m"
    return (
        f"No animal can be in {keys} on rig {rig.name}. Its arena is a {rig.arena.shape} from "
        f"{list(rig.arena.lower_m)} to {list(rig.arena.upper_m)} m{plane}. Correct the zone, or "
        "give the rig that it is meant for."
    )


def _can_be_in(rig: Rig, *zones: Zone) -> bool:
    """Halves the arena's box until a centre is in all, or every part is proved to be outside one.

    A clearance changes no faster than the point moves. In doubt, the answer is yes.
    """
    arena = rig.arena
    middle_m, reach_m = arena.centre_m, arena.size_m / 2 + arena.slack_m
    if (z_m := rig.tracked_plane_z_m) is not None:
        middle_m[2], reach_m[2] = z_m, 0
    elif not arena.size_m[2]:
        reach_m[2] += rig.body_length_m

    def clearance_m(point_m: Floats) -> float:
        level_m = (*point_m[:2], np.clip(point_m[2], arena.lower_m[2], arena.upper_m[2]))
        walls_m = float(arena.clearance_m(level_m)) + arena.slack_m
        return min(walls_m, *(zone.clearance_m(point_m) for zone in zones))

    boxes = [(-clearance_m(middle_m), 0, middle_m, reach_m)]
    for split in range(_MOST_SPLITS):
        if not boxes:
            return False
        outside_m, _, centre_m, half_m = heapq.heappop(boxes)
        if outside_m <= 0:
            break
        step_m = np.eye(3)[half_m.argmax()] * half_m / 2
        for side, point_m in enumerate((centre_m - step_m, centre_m + step_m), 2 * split):
            if (outside_m := -clearance_m(point_m)) <= math.hypot(*half_m - step_m):
                heapq.heappush(boxes, (outside_m, side, point_m, half_m - step_m))
    return True
