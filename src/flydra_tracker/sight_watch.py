"""Notices when what a camera's detector sees is unlikely to be its animals alone."""

import math
from collections.abc import Iterator

import numpy as np

from flydra_tracker import _native
from freemovr.arrays import Records
from freemovr.rig.tracking import Appearance

TUNE = "Run `freemovr tune`"
IMAGES_BETWEEN_LOOKS = 8
_LOOKS_TO_JUDGE = 8
_MANY = 10
_SIGHTS_IN_A_CORNER = 4


class SightWatch:
    """Says each thing once, or for what can be counted, whenever the count has grown tenfold."""

    def __init__(self, expected: Appearance, max_points: int) -> None:
        self._expected, self._max_points = expected, max_points
        self._restarts_to_report = self._nudges_to_report = 1
        self._findings: list[tuple[str, str] | None] = []
        self._said: set[str] = set()

    def changes(self, condition: _native.SceneCondition) -> Iterator[str]:
        """Of the whole picture."""
        if condition.restarts >= self._restarts_to_report:
            self._restarts_to_report *= 10
            yield restart_warning(condition.restarts)
        if condition.nudges >= self._nudges_to_report:
            self._nudges_to_report *= 10
            yield (
                f"The scene has moved by {math.hypot(*condition.nudged_px):.1f} px, and the "
                "background has followed it. If the camera was knocked, positions are off by "
                f"as much: calibrate again. {TUNE} to store the new background."
            )

    def excuse(self, condition: _native.SceneCondition) -> None:
        """The changes so far have been explained otherwise."""
        self._restarts_to_report, self._nudges_to_report = (
            condition.restarts + 1,
            condition.nudges + 1,
        )

    def look(self, points: Records, condition: _native.SceneCondition) -> Iterator[str]:
        """Give it every IMAGES_BETWEEN_LOOKS-th image's blobs."""
        self._findings.append(self._judge(points, condition))
        if len(self._findings) < _LOOKS_TO_JUDGE:
            return
        findings, self._findings = [found for found in self._findings if found], []
        if len(findings) > _LOOKS_TO_JUDGE / 2 and findings[-1][0] not in self._said:
            self._said.add(findings[-1][0])
            yield findings[-1][1]

    def _judge(self, points: Records, condition: _native.SceneCondition) -> tuple[str, str] | None:
        count, animals = len(points), self._expected.animals
        sights = _SIGHTS_IN_A_CORNER if self._expected.mirrors else 1
        if animals and count >= sights * max(2 * animals, animals + 3):
            crowd = f"There are {count} blobs, but tracker.animals is {animals}"
        elif count >= max(self._max_points, _MANY):
            crowd = f"There are more blobs than the {count} that detector.max_points allows"
        elif count >= _MANY and _specks(points["area"]) >= count / 2:
            crowd = f"There are {count} blobs, and most are specks beside the largest"
        elif not count and condition.unlike and self._expected.contrast:
            return "unlike", (
                "What is in view is much fainter than the animals that the rig was tuned to, or "
                f"of the other polarity, and is ignored. {TUNE} again if it is an animal."
            )
        elif condition.pale and not (animals or self._expected.mirrors):
            return "pale", (
                "Something of an animal's size is fainter than the others, and is taken for a "
                f"shadow or a reflection. {TUNE} with the count of animals if it is one of them."
            )
        else:
            return None
        return "crowd", f"{crowd}. Tracks may be false. {TUNE}, and give it the count of animals."


def _specks(areas_px: np.ndarray) -> int:
    return int(np.count_nonzero(areas_px < areas_px.max() / 30))


def restart_warning(restarts: int) -> str:
    times = "" if restarts == 1 else f" ({restarts:,} times by now)"
    return (
        f"Much of the image changed at once, so the background was taken afresh{times}. An animal "
        "that was in view may be unseen until it moves. Check that the light is steady, and that "
        "the camera cannot see the displays."
    )
