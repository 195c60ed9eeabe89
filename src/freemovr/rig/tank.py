"""The rig file's `tank` section: water behind flat walls."""

import math
from itertools import permutations
from typing import Annotated, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from freemovr.errors import InputError
from freemovr.geometry.camera import CameraSystem
from freemovr.geometry.refraction import CONTACT_M, SURFACE, Layer, Medium, Tank, Wall, Water
from freemovr.rig.arena import Arena, refuse_millimetres, require_volume
from freemovr.settings import Name, Positive, Settings, Vector
from freemovr.surfaces import Surface

MAX_WALLS, MAX_LAYERS = 12, 4
MAX_THICKNESS_M = 0.2
_MAX_INDEX = 3.0
_FAR_ARENAS = 20
_SAME_LEVEL_M = 0.0005
_SAME_WAY = math.cos(math.radians(20))
_BOX = {"west": (0, -1), "east": (0, 1), "south": (1, -1), "north": (1, 1), "floor": (2, -1)}


def _index(value: float) -> float:
    if not 1 <= value <= _MAX_INDEX:
        raise ValueError(
            f"a refractive index is from 1 to {_MAX_INDEX:g}, not {value:g}. Water's is 1.333, "
            "acrylic's 1.49 and glass's 1.52"
        )
    return value


def _thickness(value_m: float) -> float:
    refuse_millimetres("it", value_m, MAX_THICKNESS_M)
    return value_m


Index = Annotated[float, AfterValidator(_index)]
Thickness = Annotated[Positive, AfterValidator(_thickness)]


class LayerSettings(Settings):
    thickness_m: Thickness
    index: Index


class WallSettings(Settings):
    point_m: Vector
    """Any point of its wet face."""
    normal: Vector
    """Out of the water."""
    layers: Annotated[tuple[LayerSettings, ...], Field(max_length=MAX_LAYERS)] = ()
    """From the inside out."""

    @model_validator(mode="after")
    def _plausible(self) -> Self:
        refuse_millimetres("point_m", self.point_m)
        if not any(self.normal):
            raise ValueError("normal is all zeros. Give the direction out of the water")
        return self

    def wall(self, name: str) -> Wall:
        x, y, z = (each / math.hypot(*self.normal) for each in self.normal)
        layers = tuple(Layer(each.thickness_m, each.index) for each in self.layers)
        return Wall(name, self.point_m, (x, y, z), layers)


class TankSettings(Settings):
    index: Index = 1.333
    """The water's."""
    lower_m: Vector | None = None
    upper_m: Vector | None = None
    """The corners of a box of water with an open top, in short for its six walls."""
    glass_m: Thickness | None = None
    glass_index: Index = 1.52
    """Of that box's sides and floor."""
    walls: dict[Name, WallSettings] = {}
    """One that has the name of a box's wall replaces it."""

    @model_validator(mode="after")
    def _has_walls(self) -> Self:
        box = {"lower_m": self.lower_m, "upper_m": self.upper_m, "glass_m": self.glass_m}
        missing = [key for key, value in box.items() if value is None]
        if 0 < len(missing) < len(box):
            raise ValueError(f"a box needs lower_m, upper_m and glass_m. Add {missing[0]}")
        if self.lower_m and self.upper_m:
            refuse_millimetres("the box", (self.lower_m, self.upper_m))
            require_volume(self.lower_m, self.upper_m)
        if not 0 < len(self.medium().walls) <= MAX_WALLS:
            raise ValueError(f"give from 1 to {MAX_WALLS} `walls`, or a box")
        for own, added in permutations(self.medium().walls, 2):
            beside = own.name not in self.walls and added.name not in (*_BOX, SURFACE)
            if beside and np.dot(own.normal, added.normal) > _SAME_WAY:
                raise ValueError(
                    f"walls.{added.name} faces the same way as the box's {own.name}, which would "
                    f"stay. Name it {own.name} to replace that. To have both, list both"
                )
        return self

    @classmethod
    def of(cls, medium: Medium) -> Self:
        def settings(wall: Wall) -> WallSettings:
            layers = (LayerSettings(thickness_m=m, index=index) for m, index in wall.layers)
            return WallSettings(point_m=wall.point_m, normal=wall.normal, layers=tuple(layers))

        return cls(index=medium.index, walls={wall.name: settings(wall) for wall in medium.walls})

    def medium(self) -> Tank:
        walls = {}
        if self.lower_m and self.upper_m and self.glass_m:
            glass = (Layer(self.glass_m, self.glass_index),)
            for name, (axis, sign) in (_BOX | {SURFACE: (2, 1)}).items():
                x, y, z = (float(sign * (each == axis)) for each in range(3))
                corner_m = self.upper_m if sign > 0 else self.lower_m
                walls[name] = Wall(name, corner_m, (x, y, z), () if name == SURFACE else glass)
        walls |= {name: each.wall(name) for name, each in self.walls.items()}
        return Tank(tuple(walls.values()), self.index)

    def require_round(self, arena: Arena, key: str) -> None:
        """`key` is this section's, for the error."""
        for wall in self.medium().walls:
            beyond_m = float(wall.beyond_m(arena.centre_m))
            what = f"{key}.walls.{wall.name}" if wall.name in self.walls else f"{key}, {wall.name}"
            if abs(beyond_m) > _FAR_ARENAS * max(arena.size_m.max(), 0.05):
                raise ValueError(
                    f"{what}: it is {abs(beyond_m):g} m from the arena. Give lengths in metres, "
                    "not millimetres"
                )
            if beyond_m >= 0:
                raise ValueError(
                    f"{what}: the arena's centre is not on its wet side. Its normal must point out "
                    "of the water, and not inwards. Turn that round, or correct its place"
                )

    def require_wet(self, what: str, place_m: Vector) -> None:
        if not (tank := self.medium()).holds(place_m):
            wall = max(tank.walls, key=lambda each: float(each.beyond_m(place_m)))
            raise ValueError(
                f"{what}: it is {1e3 * wall.beyond_m(place_m):.0f} mm beyond the tank's wall "
                f"{wall.name!r}. Put it in the water, or correct the tank"
            )

    def require_dry(self, what: str, monitor: Surface) -> None:
        """One in the water or the glass would be drawn with no air before it."""
        points_m = monitor.points_m(np.mgrid[0:1:9j, 0:1:9j].T.reshape(-1, 2))
        walls = self.medium().walls
        wet_m = np.array([wall.beyond_m(points_m) for wall in walls])
        air_m = wet_m - [[wall.thickness_m] for wall in walls]
        if air_m[:, worst := air_m.max(0).argmin()].max() >= -CONTACT_M:
            return
        if wet_m[:, worst].max() < 0:
            raise ValueError(
                f"{what}: its monitor is in the tank's water. List the wall that it is seen "
                "through, or correct its corners"
            )
        raise ValueError(
            f"{what}: its monitor is inside the glass of the wall "
            f"{walls[wet_m[:, worst].argmax()].name!r}. Correct its corners, or that wall's place "
            "and thickness"
        )


def require_outside(medium: Medium, what: str, place_m: np.ndarray) -> None:
    """For a camera or a projector."""
    wall = max(medium.walls, key=lambda each: each.beyond_m(place_m) - each.thickness_m)
    if (beyond_m := wall.beyond_m(place_m)) <= wall.thickness_m:
        where = f"the glass of the wall {wall.name!r}" if beyond_m > 0 else "the tank's water"
        raise InputError(
            f"{what} is at {np.round(place_m, 3).tolist()} m, inside {where}. It must be in the "
            "air. List the wall that it looks through, correct the tank, or put the calibration "
            "in the tank's frame."
        )


def in_tank(system: CameraSystem, tank: Tank) -> CameraSystem:
    """The same cameras, looking into it. It replaces any water of their own, which must agree."""
    own = system.water
    if isinstance(own, Water) and not abs(own.height_m - tank.height_m) <= _SAME_LEVEL_M:
        raise InputError(
            f"The cameras' calibration has water up to z = {own.height_m:g} m, but the "
            "tank has no surface there. Correct the tank, or drop that water with `freemovr "
            "calibrate convert --no-water`."
        )
    for camera in system:
        require_outside(tank, f"Camera {camera.name!r}", camera.centre_m)
    return CameraSystem(system.cameras, tank, system.minimum_eccentricity)
