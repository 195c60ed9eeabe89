"""Makes Detections of our ROS messages, whether they come from rospy or from a bag."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from freemovr.errors import InputError
from freemovr.observations import POINT, SHAPE, Detections

_POINT_VALUES, _SHAPE_VALUES = len(POINT.names or ()), len(SHAPE.names or ())


def detections_from(
    message: Any, shapes: Sequence[float] = (), keypoints: Sequence[float] = ()
) -> Detections:
    """`message` is a `Detections`, and the rest is what `DetectionsWithShapes` adds to it."""
    count, spare = divmod(len(message.points), _POINT_VALUES)
    if spare:
        raise InputError(f"`points` needs {_POINT_VALUES} values for each blob")
    if len(shapes) not in (0, count * _SHAPE_VALUES):
        raise InputError(f"`shapes` needs {_SHAPE_VALUES} values for each blob, or none")
    if len(keypoints) and (not count or len(keypoints) % (3 * count)):
        raise InputError("`keypoints` needs 3 values for each keypoint of each blob, or none")
    return Detections(
        *(message.camera, message.frame, message.exposure_s, message.received_s, message.clock),
        np.array(message.points, float).view(POINT),
        shapes=np.array(shapes, float).view(SHAPE) if len(shapes) else None,
        keypoints=np.array(keypoints, float).reshape(count, -1, 3) if len(keypoints) else None,
    )
