"""Looks over a pose source's bodies and stamps, before they are tracked."""

import math
from collections import deque
from collections.abc import Callable, Iterable

from flydra_tracker.poses.tracker import MAX_BODIES
from freemovr.formats.poses import BodyPose
from freemovr.rig.external_tracker import ExternalTrackerSettings

_RECENT_POSES, _TOO_MANY_REPEATS = 50, 5


class PoseScreen:
    def __init__(self, source: ExternalTrackerSettings, warn: Callable[[str], None]) -> None:
        self._listed, self._warn = source.topics + source.bodies, warn
        self._reads_stamps = source.stamps != "ignored"
        self._latest: dict[str, BodyPose] = {}
        self._repeats: dict[str, deque[bool]] = {}
        self._coarse: set[str] = set()

    def passed(self, poses: Iterable[BodyPose]) -> list[BodyPose]:
        """The same poses, less any stamps that are too coarse to tell one from the next."""
        known = len(self._latest)
        passed = [self._pass(pose) for pose in poses]
        if len(self._latest) > max(known, 1) and not self._listed:
            self._warn(
                f"The pose source sends several bodies ({', '.join(map(repr, self._latest))}), and "
                "any that moves is taken for an animal. List the animals under "
                "cameras.external_tracker.bodies."
            )
        return passed

    def _pass(self, pose: BodyPose) -> BodyPose:
        name, last = pose.body, self._latest.get(pose.body)
        wanted = name in self._listed if self._listed else len(self._latest) < MAX_BODIES
        if last or wanted:
            self._latest[name] = pose
        if last and self._reads_stamps and name not in self._coarse:
            repeats = self._repeats.setdefault(name, deque(maxlen=_RECENT_POSES))
            moved = math.dist(pose.position, last.position) > 0
            repeats.append(moved and pose.stamp_s == last.stamp_s)
            if sum(repeats) >= _TOO_MANY_REPEATS:
                self._coarse.add(name)
                self._warn(
                    f"Body {name!r} has one stamp for several poses, so their arrival is used "
                    "instead. Send seconds with all their decimals, or set `stamps: ignored`."
                )
        return pose._replace(stamp_s=math.nan) if name in self._coarse else pose
