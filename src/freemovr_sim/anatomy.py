"""The build of each kind of animal, as chains of ellipsoids along a spine that can bend."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from freemovr.animal import BodyPlan
from freemovr.arrays import Floats


class Bead(NamedTuple):
    """An ellipsoid. Lengthwise it is measured in body lengths, sideways in the trunk's widths and
    upwards in its heights."""

    back: float
    """Along the spine, from the snout."""
    left: float
    up: float
    radii: tuple[float, float, float]
    yaw_rad: float = 0.0


class Part(NamedTuple):
    """The skin stretched from each bead to the next."""

    opacity: float
    beads: Sequence[Bead]


class Posture(NamedTuple):
    turn_rad_per_s: float = 0.0
    """To the left."""
    thrust_per_s2: float = 0.0
    """In body lengths: what it would take to move so against the drag of water."""
    time_s: float = 0.0
    """On the animal's own clock, so that a group is not in step."""
    travel: float = 0.0
    """Body lengths so far."""
    airborne: bool = False


@dataclass(frozen=True)
class Anatomy:
    girth: float
    """The trunk's usual width and height, in body lengths."""
    speck_girth: float
    """The least that these seem from so far that trunk, wings and legs blur into one."""
    stance: float
    """From the floor up to the centre, in heights."""
    eyes: float
    """From the snout, in body lengths."""
    trunk: tuple[Part, ...]
    """What has weight, and casts a shadow."""
    limbs: Callable[[Posture], Sequence[Part]] = lambda posture: ()
    spine: Callable[[Floats, Posture], Floats] | None = None
    """How far left the body points at each distance from the snout, in radians. None if rigid."""


def _axial(opacity: float, *rows: tuple[float, float, float, float]) -> Part:
    """Each row is a distance from the snout, and three radii."""
    return Part(opacity, [Bead(back, 0, 0, (x, y, z)) for back, x, y, z in rows])


def _pair(opacity: float, *beads: Bead) -> list[Part]:
    mirrored = [bead._replace(left=-bead.left, yaw_rad=-bead.yaw_rad) for bead in beads]
    return [Part(opacity, beads), Part(opacity, mirrored)]


# Drosophila, in the proportions of NeuroMechFly's scan of a female. Each leg has its hip, knee and
# foot as (back, left), in the middle of a stride.
_FLY_LEGS = (
    ((0.26, 0.25), (0.17, 0.75), (-0.10, 0.85)),
    ((0.40, 0.30), (0.40, 1.05), (0.38, 1.65)),
    ((0.50, 0.30), (0.68, 0.90), (1.02, 1.15)),
)
_FLY_STRIDE = 0.6
_LEG_RADII = ((0.02, 0.055, 0.055), (0.015, 0.04, 0.04), (0.008, 0.02, 0.02))


def _fly_limbs(posture: Posture) -> list[Part]:
    # At 200 beats a second, each wing is a faint fan in any exposure.
    if posture.airborne:
        parts = _pair(0.08, Bead(0.40, 1.45, 0.4, (0.42, 1.05, 0.3)))
    else:
        parts = _pair(0.25, Bead(0.80, 0.22, 0.5, (0.42, 0.42, 0.02), -0.1))
    spread, drop = (0.55, -1.0) if posture.airborne else (1.0, -0.9)
    for number, joints in enumerate(_FLY_LEGS):
        for side in (1, -1):  # two tripods in turn
            swing = 0.0 if posture.airborne else math.sin(math.tau * posture.travel / _FLY_STRIDE)
            swing *= side * (-1) ** number * _FLY_STRIDE / 4
            steps = zip(joints, (0, 0.5, 1), (-0.3, -0.1, drop), _LEG_RADII, strict=True)
            beads = [
                Bead(back + share * swing, side * spread * left, up, radii)
                for (back, left), share, up, radii in steps
            ]
            parts.append(Part(0.7, beads))
    return parts


# A young zebrafish. Its length ends where the tail fin begins.
_FISH_STIFF = 0.25
_FISH_BEATS_PER_S = 22.0
_FISH_BURST_PER_S2 = 90.0
_FISH_FINS = (
    _axial(0.2, (1.0, 0.02, 0.05, 0.2), (1.17, 0.04, 0.03, 0.55)),
    *_pair(0.2, Bead(0.31, 0.58, -0.2, (0.07, 0.13, 0.04), -0.6)),
)


def _fish_spine(back: Floats, posture: Posture) -> Floats:
    """It curls into a turn, and a wave that grows towards the tail drives it on."""
    supple = np.maximum(back - _FISH_STIFF, 0) / (1 - _FISH_STIFF)
    effort = math.sqrt(min(max(posture.thrust_per_s2 / _FISH_BURST_PER_S2, 0), 1))
    wave = np.sin(math.tau * (supple * 0.8 - _FISH_BEATS_PER_S * posture.time_s))
    return supple * (0.6 * effort * wave - 1.5 * math.tanh(posture.turn_rad_per_s / 20))


# A house mouse, whose tail is nearly as long as its head and body.
_MOUSE_NECK = (0.26, 0.42)
_MOUSE_LIMBS = (
    *_pair(0.75, Bead(0.28, 0.36, 0.3, (0.06, 0.19, 0.2), -0.4)),
    _axial(
        0.5,
        *((1 + 0.15 * i, 0.024 - 0.003 * i, *[0.06 - 0.0075 * i] * 2) for i in range(7)),  # type: ignore[arg-type]
    ),
)


def _mouse_spine(back: Floats, posture: Posture) -> Floats:
    """Its head glances about and leads into a turn. Its tail trails, and sways with the stride."""
    turn = math.tanh(posture.turn_rad_per_s / 8)
    glance_rad = 0.14 * math.sin(2.1 * posture.time_s) + 0.08 * math.sin(5.3 * posture.time_s)
    tail = np.maximum(back - 1, 0)
    sway_rad = 0.5 * math.sin(0.7 * posture.time_s) + 0.25 * np.sin(5 * posture.travel - 3 * tail)
    head = np.interp(back, _MOUSE_NECK, (1, 0))
    return head * (glance_rad + 0.3 * turn) + (0.6 - back) * 0.6 * turn + tail * sway_rad


ANATOMIES: dict[BodyPlan, Anatomy] = {
    "fly": Anatomy(
        girth=0.36,
        speck_girth=0.5,
        stance=0.9,
        eyes=0.1,
        trunk=(
            _axial(0.85, (0.095, 0.095, 0.42, 0.36)),
            _axial(1.0, (0.38, 0.2, 0.5, 0.5)),
            _axial(0.9, (0.68, 0.15, 0.48, 0.45), (0.86, 0.14, 0.34, 0.32)),
        ),
        limbs=_fly_limbs,
    ),
    "fish": Anatomy(
        girth=0.18,
        speck_girth=0.0,
        stance=0.5,
        eyes=0.1,
        trunk=(
            *_pair(1.0, Bead(0.1, 0.3, 0, (0.05, 0.19, 0.25))),
            _axial(0.7, (0.06, 0.06, 0.3, 0.24), (0.21, 0.09, 0.5, 0.48)),
            _axial(0.85, (0.21, 0.09, 0.46, 0.48), (0.38, 0.08, 0.4, 0.5)),
            _axial(0.65, (0.38, 0.08, 0.4, 0.5), (0.54, 0.06, 0.3, 0.42), (0.7, 0.05, 0.21, 0.33)),
            _axial(
                0.45, (0.7, 0.05, 0.21, 0.33), (0.84, 0.04, 0.14, 0.24), (0.97, 0.03, 0.08, 0.2)
            ),
        ),
        limbs=lambda posture: _FISH_FINS,
        spine=_fish_spine,
    ),
    "mouse": Anatomy(
        girth=0.38,
        speck_girth=0.0,
        stance=0.6,
        eyes=0.15,
        trunk=(
            _axial(
                1.0,
                (0.025, 0.025, 0.06, 0.06),
                (0.21, 0.1, 0.27, 0.26),
                (0.42, 0.14, 0.41, 0.39),
                (0.62, 0.16, 0.47, 0.5),
                (0.79, 0.21, 0.5, 0.5),
            ),
        ),
        limbs=lambda posture: _MOUSE_LIMBS,
        spine=_mouse_spine,
    ),
    "ellipsoid": Anatomy(
        girth=0.5, speck_girth=0.0, stance=0.5, eyes=0.5, trunk=(_axial(1.0, (0.5,) * 4),)
    ),
}
