"""Other animals that are shown to this rig's: live from a linked rig, replayed, or a model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self, get_args

import numpy as np

from freemovr.errors import InputError
from freemovr.geometry.pose import Pose

PartnerSource = Literal["live", "replay", "model"]
_PREFIX = "partner:"
_NUMBERS = 12
_SMOOTHING_S = 0.03


@dataclass(frozen=True, slots=True)
class Partner:
    """Its `pose` is in this arena's coordinates."""

    name: str
    pose: Pose
    velocity_m_per_s: Sequence[float] = (0.0, 0.0, 0.0)
    source: PartnerSource = "model"
    known_s: float = math.nan
    """When it was last seen or steered, on this rig's clock. Its pose is predicted from then."""
    speed_gain_m_per_s2: float = 0.0
    """Smoothed, and negative while it slows. The rig works it out, since a World has no history."""

    def __post_init__(self) -> None:
        velocity = tuple(map(float, self.velocity_m_per_s))
        if not (
            isinstance(self.pose, Pose) and len(velocity) == 3 and math.isfinite(sum(velocity))
        ):
            raise InputError("A Partner needs a name, a Pose, and a velocity of three numbers.")
        if self.source not in get_args(PartnerSource):
            raise InputError(f"A Partner's source is replay or model, not {self.source!r:.80}.")
        object.__setattr__(self, "velocity_m_per_s", velocity)

    @property
    def position_m(self) -> tuple[float, float, float]:
        return self.pose.position_m

    @property
    def numbers(self) -> tuple[float, ...]:
        """The form in which it travels and is recorded."""
        pose = (*self.position_m, *self.pose.orientation_xyzw)
        return (self.known_s, *pose, *self.velocity_m_per_s, self.speed_gain_m_per_s2)

    @classmethod
    def from_numbers(cls, name: str, source: PartnerSource, numbers: Sequence[float]) -> Self:
        if len(numbers) != _NUMBERS or not math.isfinite(numbers[0] + numbers[11]):
            raise InputError(f"Partner {name!r:.80} needs {_NUMBERS} finite numbers.")
        pose = Pose(numbers[1:4], numbers[4:8])
        return cls(name, pose, numbers[8:11], source, float(numbers[0]), float(numbers[11]))

    def after(self, earlier: "Partner | None") -> Self:
        """With the gain in speed since the same animal was last known."""
        gain = earlier.speed_gain_m_per_s2 if earlier else 0.0
        if earlier and (dt_s := self.known_s - earlier.known_s) > 0:
            change = math.hypot(*self.velocity_m_per_s) - math.hypot(*earlier.velocity_m_per_s)
            gain += (gain - change / dt_s) * math.expm1(-dt_s / _SMOOTHING_S)
        return replace(self, speed_gain_m_per_s2=gain)

    def predicted(self, time_s: float, horizon_s: float) -> Self:
        ahead_s = min(max(time_s - self.known_s, 0.0), horizon_s)
        pairs = zip(self.position_m, self.velocity_m_per_s, strict=True)
        position_m = [start_m + ahead_s * speed for start_m, speed in pairs]
        return replace(self, pose=Pose(position_m, self.pose.orientation_xyzw))


Cast = tuple[Partner | str, ...]
"""Who is to be shown. A name stands for that linked rig's animal, wherever it then is."""


def cast_arrays(cast: Cast) -> dict[str, np.ndarray]:
    """A world state carries the cast among its arrays."""
    return dict(
        (f"{_PREFIX}live:{each}", np.zeros(0))
        if isinstance(each, str)
        else (f"{_PREFIX}{each.source}:{each.name}", np.array(each.numbers))
        for each in cast
    )


def read_cast(arrays: Mapping[str, np.ndarray]) -> Cast:
    cast: list[Partner | str] = []
    for key, array in arrays.items():
        if key.startswith(_PREFIX):
            source, _, name = key.removeprefix(_PREFIX).partition(":")
            live = source == "live"
            cast.append(name if live else Partner.from_numbers(name, source, array.tolist()))  # type: ignore[arg-type]
    return tuple(cast)


def present(cast: Cast, seen: Mapping[str, Partner], since_s: float) -> list[Partner]:
    """Leaves out a live partner that has not been seen since then."""
    fresh = {name: each for name, each in dict(seen).items() if each.known_s >= since_s}
    found = (fresh.get(each) if isinstance(each, str) else each for each in cast)
    return [each for each in found if each]
