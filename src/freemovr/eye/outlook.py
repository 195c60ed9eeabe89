"""What an eye in the arena can see of the displays, direction by direction."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from freemovr.arrays import Floats, angle_deg, directions
from freemovr.eye.screen import screen_of
from freemovr.maps.patches import nearest_pixel
from freemovr.projection import projector_maps
from freemovr.rig import Rig

UNLIT, MIRROR = -1, -2
"""A direction with no display; and one past the critical angle, where a wall is a mirror."""
_TEXT_COLUMNS, _TEXT_ROWS = 60, 13
_EVEN_DIRECTIONS = 2000
_HIDDEN_SHARE = 0.005
_DRY_SHARE = 0.01


class Outlook(NamedTuple):
    """Its arrays have the shape of the eyes and directions that were asked about."""

    display: NDArray[np.intp]
    """Its place among the rig's, or else `UNLIT` or `MIRROR`."""
    pixel_deg: Floats
    """The longer side of its pixel there. NaN with no display."""


def outlook(rig: Rig, eyes_m: ArrayLike, ways: ArrayLike) -> Outlook:
    eyes, rays = np.broadcast_arrays(np.asarray(eyes_m, float), np.asarray(ways, float))
    shape, eyes, rays = eyes.shape[:-1], eyes.reshape(-1, 3), rays.reshape(-1, 3)
    screen, tank = screen_of(rig), rig.glazing
    found, pixel_deg = np.full(len(eyes), UNLIT), np.full(len(eyes), np.nan)
    if tank:
        hits_m, out = tank.first_hits(screen.reach, eyes, rays), tank.leave(eyes, rays)
        found[(out.wall >= 0) & np.isnan(out.dry_way[:, 0])] = MIRROR
    else:
        hits_m = screen.intersect(eyes, rays)
    for place, light in enumerate(projector_maps(rig).values()):
        for patch in light.patches:
            rows = np.flatnonzero(np.isfinite(hits_m[:, 0]) & (found < 0))
            pixels = patch.locate(hits_m[rows])
            rows, pixels = rows[lit := np.isfinite(pixels[:, 0])], pixels[lit]
            column, row = nearest_pixel(pixels, (light.height - 1, light.width - 1))
            corners_m = light.points_m[[row, row + 1, row], [column, column, column + 1]]
            sights = tank.sight(eyes[rows], corners_m) if tank else corners_m - eyes[rows]
            found[rows], pixel_deg[rows] = place, np.fmax(*angle_deg(sights[0], sights[1:]))
    return Outlook(found.reshape(shape), pixel_deg.reshape(shape))


def even_directions(count: int) -> Floats:
    """Each stands for the same solid angle."""
    places = np.arange(count) + 0.5
    return directions(np.pi * (1 + np.sqrt(5)) * places, np.arcsin(1 - 2 * places / count))


def panorama(rig: Rig, columns: int, rows: int) -> NDArray[np.intp]:
    """`Outlook.display` from the resting eye, with +x in the middle and +y to its left."""
    azimuths_rad = np.pi * (1 - 2 * (np.arange(columns) + 0.5) / columns)
    elevations_rad = np.pi * (0.5 - (np.arange(rows) + 0.5) / rows)
    return outlook(
        rig, rig.resting_eye_m, directions(azimuths_rad, elevations_rad[:, None])
    ).display


def view_shares(rig: Rig) -> tuple[dict[str, float], float]:
    """Of all directions from the resting eye: each display's, and those in which a wall mirrors."""
    seen = outlook(rig, rig.resting_eye_m, even_directions(_EVEN_DIRECTIONS)).display
    shares = {each.name: float((seen == place).mean()) for place, each in enumerate(rig.displays)}
    return shares, float((seen == MIRROR).mean())


def hidden_displays(shares: dict[str, float]) -> list[str]:
    """A warning for each."""
    return [
        f"From the resting eye, display {name} fills {share:.1%} of the view. Through glass, only "
        "what lies within about 49° of square to a wall can be seen. Move it nearer."
        for name, share in shares.items()
        if share < _HIDDEN_SHARE
    ]


def _dry_arena(rig: Rig) -> list[str]:
    places_m = np.random.default_rng(0).uniform(rig.arena.lower_m, rig.arena.upper_m, (4000, 3))
    places_m = places_m[rig.arena.clearance_m(places_m) >= 0]
    if not rig.glazing or (share := 1 - rig.glazing.holds(places_m).mean()) < _DRY_SHARE:
        return []
    return [
        f"{share:.0%} of the arena is outside the tank's water. Nothing is tracked there, though a "
        "simulated animal may go there. Check `arena` and `tank`."
    ]


def as_text(rig: Rig) -> str:
    shares, mirrored = view_shares(rig)
    digits = [str(place % 10) for place in range(1, len(shares) + 1)]
    signs = np.array([*digits, "~", "."])
    legend = [
        f"{d} {name} {share:.0%}" for d, (name, share) in zip(digits, shares.items(), strict=True)
    ]
    legend += [
        f"~ mirror {mirrored:.0%}",
        f". no display {1 - mirrored - sum(shares.values()):.0%}",
    ]
    lines = ["  " + "".join(row) for row in signs[panorama(rig, _TEXT_COLUMNS, _TEXT_ROWS)]]
    warnings = [f"Warning: {text}" for text in hidden_displays(shares) + _dry_arena(rig)]
    title = "All round the resting eye, with +x in the middle:"
    return "\n".join([title, *lines, "  " + "; ".join(legend), *warnings])
