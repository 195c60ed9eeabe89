"""Objects made of triangles. Both sides of each are drawn."""

import math
from collections.abc import Iterable
from copy import deepcopy
from functools import cached_property
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from freemovr.errors import InputError
from freemovr.geometry.pose import Pose
from freemovr.scene import meshing, values
from freemovr.scene.angles import direction_at
from freemovr.scene.materials import Shader, Texture
from freemovr.scene.meshing import Form, Triangles
from freemovr.scene.objects import ORIGIN, ObjectOptions, SceneObject
from freemovr.scene.posable import Posed
from freemovr.scene.values import AnyColour


class ShapeOptions(ObjectOptions, total=False):
    colour: AnyColour
    texture: Texture | None
    texture_repeat: Iterable[float]
    texture_offset: Iterable[float]
    shader: Shader | None
    lit: bool


def _segments(value: Any) -> int:
    if not 4 <= value <= 2048:
        raise InputError(f"must be from 4 to 2048, not {value}.")
    return int(value)


class Shape(SceneObject):
    """Shows `colour` times its texture, which is read at `uv * texture_repeat + texture_offset`."""

    colour = Posed(values.rgba)
    texture_repeat = Posed(values.pair)
    texture_offset = Posed(values.pair)
    texture: Any
    shader: Any
    lit: bool
    """Whether the scene's lights, if it has any, shade it."""
    geometry: Triangles

    def __init__(
        self,
        position_m: ArrayLike = ORIGIN,
        *,
        colour: AnyColour = "white",
        texture: Texture | None = None,
        texture_repeat: Iterable[float] = (1.0, 1.0),
        texture_offset: Iterable[float] = (0.0, 0.0),
        shader: Shader | None = None,
        lit: bool = True,
        **options: Unpack[ObjectOptions],
    ) -> None:
        super().__init__(position_m, **options)
        for given, kind in ((texture, Texture), (shader, Shader)):
            if not isinstance(given, kind | None):
                raise InputError(f"{self}: write {kind.__name__.lower()}={kind.__name__}(...).")
        self.colour, self.texture, self.shader, self.lit = colour, texture, shader, lit
        self.texture_repeat, self.texture_offset = texture_repeat, texture_offset

    def textures(self) -> list[Texture]:
        own = [self.texture] if self.texture else []
        return own + list(self.shader.textures.values() if self.shader else ())

    def files(self) -> list[Path]:
        return [texture.path for texture in self.textures() if texture.path]

    def _circle(self, diameter_m: float, segments: int) -> tuple[float, int]:
        """The radius and the segments, once checked."""
        radius_m = self.checked("diameter_m", values.positive, diameter_m) / 2
        return radius_m, self.checked("segments", _segments, segments)

    def _sizes_m(self, size_m: Any, count: int) -> list[float]:
        sizes = self.checked("size_m", lambda given: values.numbers(given, count), size_m)
        return [self.checked("size_m", values.positive, size) for size in sizes]


class Solid(Shape):
    """A shared form, stretched along its axes. It has triangles of its own only if asked."""

    form: Form
    stretch_m: tuple[float, ...]

    @cached_property
    def geometry(self) -> Triangles:  # type: ignore[override]
        unit = self.form.triangles
        return deepcopy(unit)._replace(vertices_m=unit.vertices_m * self.stretch_m)

    def is_plain(self) -> bool:
        """Whether its form is all there is: no program has had its triangles, or given it any."""
        inherited = type(self).geometry is Solid.geometry
        return inherited and "geometry" not in vars(self) and not hasattr(self, "vertices_m")

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "geometry" and "form" in vars(self):
            raise InputError(f"{self}: geometry is fixed once it is made. Make a Mesh instead.")
        super().__setattr__(name, value)


class Sphere(Solid):
    """u is the azimuth, anticlockwise from +x. v runs from the bottom to the top."""

    def __init__(
        self,
        centre_m: ArrayLike = ORIGIN,
        *,
        diameter_m: float,
        segments: int = 64,
        **options: Unpack[ShapeOptions],
    ) -> None:
        super().__init__(centre_m, **options)
        radius_m, segments = self._circle(diameter_m, segments)
        self.form, self.stretch_m = meshing.sphere_form(segments), (radius_m,) * 3


class Cylinder(Solid):
    """Stands on `base_m`, along +z. u is the azimuth, anticlockwise from +x. v runs upwards."""

    def __init__(
        self,
        base_m: ArrayLike = ORIGIN,
        *,
        diameter_m: float,
        height_m: float,
        capped: bool = True,
        segments: int = 128,
        **options: Unpack[ShapeOptions],
    ) -> None:
        super().__init__(base_m, **options)
        radius_m, segments = self._circle(diameter_m, segments)
        height_m = self.checked("height_m", values.positive, height_m)
        self.form = meshing.cylinder_form(segments, bool(capped))
        self.stretch_m = radius_m, radius_m, height_m


class Cone(Shape):
    """Stands on `base_m`, with its tip along +z."""

    def __init__(
        self,
        base_m: ArrayLike = ORIGIN,
        *,
        diameter_m: float,
        height_m: float,
        segments: int = 64,
        **options: Unpack[ShapeOptions],
    ) -> None:
        super().__init__(base_m, **options)
        radius_m, segments = self._circle(diameter_m, segments)
        height_m = self.checked("height_m", values.positive, height_m)
        side = meshing.revolve([(radius_m, 0), (0, height_m)], (height_m, radius_m), segments)
        self.geometry = meshing.join(side, meshing.disc(radius_m, 0, segments))


class Box(Solid):
    def __init__(
        self, centre_m: ArrayLike = ORIGIN, *, size_m: ArrayLike, **options: Unpack[ShapeOptions]
    ) -> None:
        super().__init__(centre_m, **options)
        self.form, self.stretch_m = meshing.box_form(), tuple(self._sizes_m(size_m, 3))


class Rectangle(Shape):
    """Lies in the xy plane, with u along x and v along y."""

    def __init__(
        self, centre_m: ArrayLike = ORIGIN, *, size_m: ArrayLike, **options: Unpack[ShapeOptions]
    ) -> None:
        super().__init__(centre_m, **options)
        x_m, y_m = self._sizes_m(size_m, 2)
        self.geometry = meshing.quad(ORIGIN, (x_m / 2, 0, 0), (0, y_m / 2, 0))


class Disc(Shape):
    """Lies in the xy plane, with u along x and v along y."""

    def __init__(
        self,
        centre_m: ArrayLike = ORIGIN,
        *,
        diameter_m: float,
        segments: int = 128,
        **options: Unpack[ShapeOptions],
    ) -> None:
        super().__init__(centre_m, **options)
        radius_m, segments = self._circle(diameter_m, segments)
        self.geometry = meshing.disc(radius_m, 0, segments)


class Spot(Shape):
    """A disc given in degrees, as seen from `position_m`. By default that is the eye.

    Its rim is `distance_m` away, which decides only what it hides.
    """

    azimuth_deg = Posed(values.number)
    elevation_deg = Posed(values.number)
    diameter_deg = Posed(values.under(180))
    distance_m = Posed(values.positive)

    def __init__(
        self,
        azimuth_deg: float = 0.0,
        elevation_deg: float = 0.0,
        *,
        diameter_deg: float,
        distance_m: float = 1.0,
        position_m: ArrayLike = ORIGIN,
        **options: Unpack[ShapeOptions],
    ) -> None:
        options.setdefault("follows_eye", "xyz")
        super().__init__(position_m, **options)
        self.azimuth_deg, self.elevation_deg = azimuth_deg, elevation_deg
        self.diameter_deg, self.distance_m = diameter_deg, distance_m
        flat = meshing.disc(1.0, 0.0, 256)
        facing = np.array([(0, -1, 0), (0, 0, 1), (-1, 0, 0)])  # upright to an eye looking along +x
        self.geometry = flat._replace(
            vertices_m=flat.vertices_m @ facing, normals=flat.normals @ facing
        )

    def disc(self) -> tuple[Pose, float]:
        """Where its unit disc lies in the object's frame, and its radius in metres."""
        half_rad = math.radians(self.diameter_deg) / 2
        reach_m = self.distance_m * math.cos(half_rad)
        centre_m = (reach_m * axis for axis in direction_at(self.azimuth_deg, self.elevation_deg))
        angles_rad = math.radians(self.azimuth_deg), math.radians(self.elevation_deg)
        return Pose.from_heading(centre_m, *angles_rad), self.distance_m * math.sin(half_rad)


class Mesh(Shape):
    """Any triangles. `uv`, `colours` and `normals` have a row for each vertex."""

    vertices_m = Posed(lambda value: values.table(value, 3))
    path: Path

    def __init__(
        self,
        vertices_m: ArrayLike,
        triangles: ArrayLike,
        *,
        uv: ArrayLike | None = None,
        colours: ArrayLike | None = None,
        normals: ArrayLike | None = None,
        position_m: ArrayLike = ORIGIN,
        **options: Unpack[ShapeOptions],
    ) -> None:
        super().__init__(position_m, **options)
        self.vertices_m = vertices_m
        self.geometry = Triangles(
            self.vertices_m,
            self.checked("triangles", self._corners, triangles),
            self._per_vertex("normals", normals, lambda given: values.table(given, 3)),
            self._per_vertex("uv", uv, lambda given: values.table(given, 2)),
            self._per_vertex("colours", colours, values.colour_table),
        )

    @classmethod
    def from_file(cls, path: str | Path, **options: Any) -> Self:
        """The bare triangles of a file, to colour, shade or instance yourself."""
        from freemovr.formats.meshes import read_mesh

        file = values.existing_file(path)
        surface = read_mesh(file)
        mesh = cls(surface.vertices_m, surface.triangles, uv=surface.vertex_uv, **options)
        mesh.path = file
        return mesh

    def files(self) -> list[Path]:
        return super().files() + ([self.path] if hasattr(self, "path") else [])

    def _corners(self, triangles: Any) -> np.ndarray:
        corners = np.array(triangles)
        if corners.ndim != 2 or corners.shape[1] != 3 or corners.dtype.kind not in "iu":
            raise InputError("needs whole numbers in the shape (M, 3).")
        if not corners.size or corners.min() < 0 or corners.max() >= len(self.vertices_m):
            raise InputError(f"must name vertices from 0 to {len(self.vertices_m) - 1}.")
        return corners.astype(np.int64)

    def _per_vertex(self, name: str, given: Any, check: Any) -> np.ndarray | None:
        rows = self.checked(name, values.optional(check), given)
        if rows is not None and len(rows) != len(self.vertices_m):
            raise InputError(f"{self}: {name} has {len(rows)} rows. Give one for each vertex.")
        return rows
