"""The rig as it was really built: its design, with every device a little off."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np
from scipy.spatial.transform import Rotation

from freemovr.arrays import Floats, Image, dot, unit
from freemovr.errors import InputError, suggestion
from freemovr.geometry.camera import Camera, CameraSystem, Distortion
from freemovr.geometry.refraction import Tank
from freemovr.maps.patches import Mask, PinholePatch
from freemovr.plumbing.textfiles import read_json
from freemovr.projection.pinhole import Viewport, monitor_map, polygon_mask
from freemovr.rig import Rig, load_rig
from freemovr.rig.displays import DisplaySettings
from freemovr.rig.projectors import ViewportSettings
from freemovr.settings import Settings, validate
from freemovr.surfaces import Surface
from freemovr_calibration.common.current import without_monitors
from freemovr_calibration.solving.similarity import axes_of, moved
from freemovr_calibration.water.walls import bears_screen, is_surface, raised, shifted

TRUTH_FOLDER = "truth"
RECIPE_FILE = "rehearsal.json"
EXTRA_CAMERA = "visible"


class Recipe(Settings):
    """With the design beside it, all that it takes to build the same true rig again."""

    format_version: Literal[1] = 1
    seed: int = 0
    infrared: bool = False
    """The tracking cameras are blind to the projectors."""


@dataclass(frozen=True, eq=False)
class TrueProjector:
    paths: tuple[tuple[Camera, Mask], ...]
    """Each viewport's model behind its mirrors, and its pixels."""
    gamma: float
    shoulder: float
    """Bends the response away from a power law."""
    flux: float
    vignetting: float
    black: float = 0.0
    """What it emits at level 0, in the unit of `light`."""
    screen: Surface | None = None
    """All that it lights, on a rig with monitors."""

    @property
    def size_px(self) -> tuple[int, int]:
        return self.paths[0][0].width, self.paths[0][0].height

    def light(self, image: Image) -> np.ndarray:
        """What each pixel emits over its black, as a share of the most that it can."""
        power = np.linspace(0, 1, 256) ** self.gamma
        light = (power + self.shoulder * power * (1 - power)).astype(np.float32)[image]
        return light if light.ndim == 2 else light @ np.array([0.3, 0.6, 0.1], np.float32)

    def lighting(self, surface: Surface, points_m: Floats) -> list[tuple[Floats, Floats]]:
        """For each path: the pixel that lights each point, or NaN, and its irradiance there."""
        found, surface = [], self.screen or surface
        for index, (model, mask) in enumerate(self.paths):
            pixels = PinholePatch(mask, model, surface, mask).locate(points_m)
            lit = np.isfinite(pixels[:, 0])
            offsets_m = points_m[lit] - model.centre_m
            depth_m = offsets_m @ model.axis
            # Each pixel carries the same flux, and spreads it over its footprint.
            spread = np.abs(dot(offsets_m, _normals(surface, model, offsets_m))) / depth_m**3
            radius2 = ((2 * pixels[lit] - self.size_px) ** 2).sum(1) / np.hypot(*self.size_px) ** 2
            irradiance = np.zeros(len(points_m))
            irradiance[lit] = self.flux * 0.9**index * spread * (1 - self.vignetting * radius2)
            found.append((pixels, irradiance))
        return found


def _normals(surface: Surface, model: Camera, offsets_m: Floats) -> Floats:
    """From two neighbouring rays, which is far quicker than a search on a mesh."""
    sides = [
        surface.intersect(model.centre_m, offsets_m + 1e-5 * unit(row)) - model.centre_m - offsets_m
        for row in model.matrix[:2, :3]
    ]
    return np.nan_to_num(unit(np.cross(sides[0], sides[1])))


@dataclass(frozen=True, eq=False)
class TrueRig:
    design: Rig
    recipe: Recipe
    cameras: CameraSystem
    projectors: dict[str, TrueProjector]

    @classmethod
    def built(cls, design: Rig, recipe: Recipe) -> Self:
        rng = np.random.default_rng([recipe.seed, 0])
        centre_m, planned = design.arena.centre_m, design.camera_system
        cameras = tuple(_misplaced(each, centre_m, rng, 1.0) for each in planned)
        projectors = {each.name: _projector(design, each, rng) for each in design.displays}
        blacks = np.random.default_rng([recipe.seed, 4]).uniform(0.002, 0.004, len(projectors))
        for name, black in zip(projectors, blacks.tolist(), strict=True):
            projectors[name] = replace(projectors[name], black=black)
        water = planned.water
        if design.simulation.true_tank:
            water = design.simulation.true_tank.medium()
        elif isinstance(water, Tank):
            water = _set_down(water, design, rng)
        elif water:
            water = raised(water, -rng.uniform(0, 0.002))
        return cls(design, recipe, CameraSystem(cameras, water), projectors)

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / TRUTH_FOLDER / RECIPE_FILE
        if not path.is_file():
            raise InputError(f"{folder}: not a folder that `freemovr calibrate rehearse` made.")
        return cls.built(load_rig(path.parent), validate(Recipe, read_json(path), str(path)))

    @property
    def surface(self) -> Surface:
        return self.design.surface

    @cached_property
    def extra_views(self) -> tuple[Camera, ...]:
        """One visible-light camera, set down beside each tracking camera in turn."""
        rng = np.random.default_rng([self.recipe.seed, 1])
        centre_m, views = self.design.arena.centre_m, []
        lens = _misplaced(self.design.camera_system.cameras[0], centre_m, rng, 1.0)
        rotation = axes_of(lens)
        cameras, tank = self.design.camera_system.cameras, self.design.glazing
        above = [c for c in cameras if tank and c.centre_m[2] > tank.height_m]  # as the tags are
        for number, beside in enumerate(above or cameras, 1):
            place = _misplaced(beside, centre_m, rng, 2.0)
            block = lens.matrix[:, :3] @ rotation.T @ axes_of(place)
            matrix = np.column_stack([block, -block @ place.centre_m])
            views.append(replace(lens, name=f"{EXTRA_CAMERA}@{number}", matrix=matrix))
        return tuple(views)

    def with_camera_turned(self, name: str, angle_deg: float, axis: Floats) -> Self:
        """`axis` is in the camera's frame: right, down, forward."""
        camera = self.cameras[name]
        turn_rad = np.radians(angle_deg) * unit(axis) @ axes_of(camera)
        turned = moved(camera, np.r_[-turn_rad, 0, 0, 0])
        cameras = tuple(turned if each is camera else each for each in self.cameras)
        return replace(self, cameras=replace(self.cameras, cameras=cameras))

    def with_projector_shifted(self, name: str, shift_px: Floats) -> Self:
        if name not in self.projectors:
            raise InputError(f"There is no display {name!r}. {suggestion(name, self.projectors)}")
        paths = tuple(
            (_zoomed(model, 1.0, shift_px, model.distortion), mask)
            for model, mask in self.projectors[name].paths
        )
        shifted = replace(self.projectors[name], paths=paths)
        return replace(self, projectors={**self.projectors, name: shifted})

    def with_water_lowered(self, fall_m: float) -> Self:
        if not (water := self.cameras.water):
            raise InputError(f"Rig {self.design.name} has no water to lower.")
        lowered = raised(water, -fall_m)
        return replace(self, cameras=replace(self.cameras, water=lowered))


def _set_down(planned: Tank, design: Rig, rng: np.random.Generator) -> Tank:
    """Up to 3 mm and 1.5° off on its table, a little out of square, and not quite full.

    The survey's frame is that of the screens, so a wall that bears one is where it should be.
    """
    centre_m, walls = design.arena.centre_m, []
    turn = Rotation.from_euler("z", rng.uniform(-1.5, 1.5), degrees=True)
    step_m = rng.uniform(-0.003, 0.003, 3) * (1, 1, 0)
    for wall in planned.walls:
        if is_surface(wall):
            wall = shifted(wall, np.array([-rng.uniform(0, 0.004), 0, 0]), centre_m)
        elif not bears_screen(wall, design.surface):
            point_m = centre_m + step_m + turn.apply(wall.point_m - centre_m)
            normal = turn.apply(np.array(wall.normal))
            wall = replace(wall, point_m=tuple(point_m.tolist()), normal=tuple(normal.tolist()))
            wall = shifted(wall, rng.uniform(-1, 1, 3) * (0.0005, 0.003, 0.003), centre_m)
        walls.append(wall)
    return replace(planned, walls=tuple(walls))


def _projector(design: Rig, display: DisplaySettings, rng: np.random.Generator) -> TrueProjector:
    if monitor := display.monitor:
        (patch,) = monitor_map(display.name, monitor.surface(), *monitor.size_px).patches
        assert isinstance(patch, PinholePatch)
        path = replace(patch.projector, distortion=_plain_lens(patch.projector)), patch.mask
        gamma, shoulder, flux = rng.uniform((1.9, 0, 0.75), (2.6, 0.4, 1)).tolist()
        return TrueProjector((path,), gamma, shoulder, flux, 0.0, screen=patch.surface)
    if display.uses_p2g or display.uses_point_map:
        raise InputError(
            f"Display {display.name} is calibrated pixel by pixel, but a rehearsal starts from a "
            "design with pinhole projectors, as in the built-in rigs."
        )
    models, paths = display.models(), list[tuple[Camera, Mask]]()
    screen = without_monitors(design).surface
    middle_m, seed = screen.mesh().vertices_m.mean(0), rng.integers(2**32)
    for part in display.viewports or [ViewportSettings()]:
        same = np.random.default_rng(seed)  # one device, whatever its paths
        viewport = Viewport(_misplaced(models[part.camera or display.name], middle_m, same, 0.2))
        for mirror in part.mirrors:
            viewport = viewport.reflected(mirror.point_m, mirror.normal)
        model = viewport.projector.facing(middle_m)
        mask = polygon_mask(part.polygon_px or (), model.width, model.height)
        paths = [(other, own & ~mask) for other, own in paths] + [(model, mask)]
    nearest_m = np.linalg.norm(middle_m - paths[0][0].centre_m)
    return TrueProjector(
        tuple(paths),
        gamma=rng.uniform(1.9, 2.6),
        shoulder=rng.uniform(0, 0.4),
        flux=rng.uniform(0.75, 1) * float(nearest_m) ** 2,
        vignetting=rng.uniform(0.1, 0.25),
        screen=screen if any(each.monitor for each in design.displays) else None,
    )


def _misplaced(planned: Camera, target_m: Floats, rng: np.random.Generator, size: float) -> Camera:
    """At a `size` of 1, about a degree and 1% of its distance off, with a lens of its own."""
    lens = planned.distortion or _plain_lens(planned)
    k1, k2, p1, p2 = rng.uniform(-1, 1, 4) * (0.03, 0.02 * size, 5e-4, 5e-4)
    lens = replace(lens, k1=lens.k1 + k1, k2=lens.k2 + k2, p1=lens.p1 + p1, p2=lens.p2 + p2)
    zoom, shift_px = 1 + size * rng.uniform(-0.03, 0.03), size * rng.uniform(-8, 8, 2)
    turn_rad = np.radians(size * rng.uniform(-1, 1, 3))
    step_m = 0.01 * size * np.linalg.norm(target_m - planned.centre_m) * rng.uniform(-1, 1, 3)
    return moved(_zoomed(planned, zoom, shift_px, lens), np.r_[-turn_rad, step_m])


def _plain_lens(camera: Camera) -> Distortion:
    (fx, _, cx), (_, fy, cy), _ = camera.matrix[:, :3] @ axes_of(camera).T
    scale = float(np.linalg.norm(camera.matrix[2, :3]))
    return Distortion(fx / scale, fy / scale, cx / scale, cy / scale)


def _zoomed(camera: Camera, zoom: float, shift_px: Floats, lens: Distortion | None) -> Camera:
    assert lens
    cx, cy = lens.cx + shift_px[0], lens.cy + shift_px[1]
    change = np.array([[zoom, 0, cx - zoom * lens.cx], [0, zoom, cy - zoom * lens.cy], [0, 0, 1]])
    lens = replace(lens, fx=zoom * lens.fx, fy=zoom * lens.fy, cx=cx, cy=cy)
    return replace(camera, matrix=change @ camera.matrix, distortion=lens)
