"""What the experiment tells the displays, and what they report back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from freemovr.geometry.pose import Pose
from freemovr.observations import NO_ANIMAL
from freemovr.partners import Partner

NO_TRIAL = -1
NO_STATE = -1
NO_FRAME = -1


class WorldSpec(NamedTuple):
    """A World by its plugin name, with parameters as JSON values. It never carries code."""

    name: str
    parameters: Mapping[str, Any]
    seed: int = 0


@dataclass(frozen=True, slots=True)
class WorldState:
    """The whole state, never a difference: a display needs no earlier one."""

    number: int
    world: WorldSpec | None
    """None shows the rig's safe background."""
    effective_s: float
    """Frames seen from this time on use this state."""
    started_s: float
    """The zero of `Moment.elapsed_s`."""
    clock: str
    focal_id: int = NO_ANIMAL
    """With none, a trial is drawn from the rig's resting eye. Between trials the eye waits."""
    trial: int = NO_TRIAL
    added_lag_s: float = 0.0
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    arrays_s: float = 0.0
    upcoming: tuple[WorldSpec, ...] = ()
    """Worlds to build ahead, so that switching to one costs no frame."""


FrameStatus = Literal["world", "idle", "lost", "building", "error", "dark"]
"""Only "world" shows one. The others say why the safe background was shown, or nothing."""


@dataclass(slots=True)  # not frozen, which would add a tenth to Python's share of a frame
class FrameRecord:
    """One frame of one display: enough, with the world states, to draw it again."""

    display: str
    count: int
    status: FrameStatus
    state: int
    """`WorldState.number`, or NO_STATE."""
    focal_id: int
    track_frame: int
    """The camera frame that the eye came from, or NO_FRAME."""
    exposure_s: float
    """That frame's exposure, or NaN."""
    started_s: float
    """When drawing began."""
    target_s: float
    """The display time that it was drawn for: `Moment.time_s`."""
    swap_s: float
    display_s: float
    """When it was seen: the swap plus the rig's display delay."""
    clock: str
    late: bool
    eye: Pose
    added_lag_s: float
    draw_s: float
    """Measured compute time. It never steers a simulation."""
    partners: tuple[Partner, ...] = ()
    """As the World was given them."""
