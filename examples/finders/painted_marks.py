"""A Finder for one animal with two bright marks: a large one on its back, a small one on its head.

In the rig file:

    detector:
      finder: {name: painted_marks, keypoints: [back, head], body: [back], eyes: [head]}
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from freemovr import Finder


class PaintedMarks(Finder):
    """The largest bright patch is the back, and the next largest is the head."""

    level: int = 200

    def find(self, image: NDArray[np.uint8]) -> list[dict[str, NDArray[np.float64]]]:
        bright = (image >= self.level).view(np.uint8)
        _, _, stats, centres = cv2.connectedComponentsWithStats(bright)
        patches = 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA])  # 0 is the dark rest
        if len(patches) < 2:
            return []  # one mark alone could be either
        return [{"back": centres[patches[0]], "head": centres[patches[1]]}]
