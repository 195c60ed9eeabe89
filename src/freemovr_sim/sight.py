"""What a simulated eye sees: the projectors' pixels, through the rig's true geometry."""

import math
from collections import deque
from collections.abc import Callable, Hashable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from display_server import Display
from display_server.renderer import Shot
from freemovr.arrays import Floats, Image, dot
from freemovr.errors import InputError
from freemovr.geometry.pose import Pose
from freemovr.projection import ProjectorMap, projector_maps, screen_light
from freemovr.recording import Log
from freemovr.rig import Rig
from freemovr.rig.rig_file import as_built
from freemovr.settings import Vector
from freemovr.tables.truth_tables import TRUE_SCREEN, true_screen_rows

Frame = Shot | Callable[[], Shot]
"""What a display showed, or a way to find that out if an eye looks at it."""

_MIN_CUBE_PX = 32


class Screen:
    """The light on the screen. A frame is lit from its display time until the next one's."""

    def __init__(self, rig: Rig, displays: Mapping[str, Display], log: Log) -> None:
        self._rig, self._displays, self._built = rig, displays, as_built(rig)
        self._maps = projector_maps(self._built)
        self._frames: dict[str, deque[tuple[float, Frame]]] = {name: deque() for name in displays}
        self._responses = {name: _response(each.projector_map) for name, each in displays.items()}
        self._now_s = 0.0
        if not (rig.simulation.true_screen or rig.simulation.true_displays):
            return
        for name, calibrated in projector_maps(rig).items():
            true = self._maps[name]
            if true.points_m.shape != calibrated.points_m.shape:
                raise InputError(
                    f"Rig {rig.name}: {name} has {true.width} x {true.height} pixels in "
                    f"simulation.true_displays, but {calibrated.width} x {calibrated.height} in "
                    "its calibration. Make them agree."
                )
            log.add(TRUE_SCREEN, true_screen_rows(name, calibrated, true))

    def show(self, display: str, display_s: float, frame: Frame) -> None:
        self._frames[display].append((display_s, frame))

    def advance(self, time_s: float) -> None:
        self._now_s = time_s + 1e-9
        for frames in self._frames.values():
            while len(frames) > 1 and frames[1][0] <= self._now_s:
                frames.popleft()

    def light(
        self, origins_m: Floats, directions: Floats, detail_deg: float
    ) -> tuple[Floats, Floats]:
        """For unit rays (n, 3): linear RGB and the distance to the screen. NaN for a miss."""
        screen, tank = self._built.surface, self._built.glazing
        if tank:
            points_m = tank.first_hits(screen.reach, origins_m, directions)
            reach_m = np.linalg.norm(points_m - origins_m, axis=1)
        else:
            reach_m = screen.reach(origins_m, directions)
            points_m = origins_m + reach_m[:, None] * directions
        hits = np.flatnonzero(np.isfinite(reach_m))
        samples = screen_light(self._maps, points_m.take(hits, 0))
        wanted = {name: pixels for name, pixels in samples.pixels.items() if len(pixels)}
        colours = self._colours(wanted, self._cube_px(detail_deg))
        light = np.full(directions.shape, np.nan)
        light[hits] = samples.light(colours)
        return light, reach_m

    def _colours(self, wanted: Mapping[str, np.ndarray], cube_px: int | None) -> dict[str, Image]:
        colours: dict[str, Image] = {}
        shots: dict[str, Shot] = {}
        for name, pixels in wanted.items():
            if shot := self._shot(name):
                shots[name] = shot
                continue
            # The projectors were already on, with the safe background, when the animal came in.
            columns, rows = pixels.T
            safe = self._rig.rendering.safe_background
            colours[name] = self._displays[name].projector_map.pixels(safe, rows, columns)
        for shot, names in self._teams(shots):
            colours |= self._sample({name: wanted[name] for name in names}, shot, cube_px)
        return colours

    def _teams(self, shots: Mapping[str, Shot]) -> list[tuple[Shot, list[str]]]:
        """Displays that show the same, through projectors that answer alike, can draw it once."""
        teams: list[tuple[Shot, list[str]]] = []
        for name, shot in shots.items():
            for first, names in teams:
                if self._responses[names[0]] == self._responses[name] and first.is_twin(shot):
                    names.append(name)
                    break
            else:
                teams.append((shot, [name]))
        return teams

    def _sample(
        self, wanted: Mapping[str, np.ndarray], shot: Shot, cube_px: int | None
    ) -> dict[str, Image]:
        first, *others = renderers = [self._displays[name].renderer for name in wanted]
        if not others:  # it may have patches and overlays of its own
            columns, rows = wanted[first.name].T
            return {first.name: first.sample_pixels(rows, columns, cube_px, shot)}
        parts = [
            each.texels.take(pixels[:, 1] * each.display.width_px + pixels[:, 0])
            for each, pixels in zip(renderers, wanted.values(), strict=True)
        ]
        drawn, colours = first.sample_texels(parts, cube_px, shot), {}
        for name, pixels in wanted.items():
            colours[name], drawn = drawn[: len(pixels)], drawn[len(pixels) :]
        return colours

    def _shot(self, name: str) -> Shot | None:
        frames = self._frames[name]
        if not frames or frames[0][0] > self._now_s:
            return None
        return frame() if callable(frame := frames[0][1]) else frame

    def _cube_px(self, detail_deg: float) -> int | None:
        if self._rig.simulation.full_detail or not detail_deg > 0:
            return None
        cube_px = max(2 * math.ceil(1 / math.radians(detail_deg)), _MIN_CUBE_PX)
        return min(cube_px, self._rig.rendering.cube_px)


def _response(light: ProjectorMap) -> Hashable:
    response = light.response
    table = None if response.table is None else response.table.tobytes()
    return response.gamma, table, response.red_max, light.lift is None


class Sight:
    """`Habitat.look`: the screen, and in front of it the other animals, which are black."""

    def __init__(self, rig: Rig, screen: Screen | None, size_m: ArrayLike) -> None:
        self._rig, self._screen, self._radii_m = rig, screen, np.divide(size_m, 2)
        self.bodies: Sequence[Pose] = ()
        self.eyes_m: Sequence[Vector] = (rig.eye.offset_m,)
        """In the frame of each of those, as last filmed. Any further body is like the last."""

    def __call__(
        self,
        body: Pose,
        directions: ArrayLike,
        *,
        from_m: ArrayLike | None = None,
        detail_deg: float = 0.0,
    ) -> Floats:
        given = np.asarray(directions, float)
        if given.shape[-1:] != (3,):
            raise InputError(f"look needs directions of shape (..., 3), not {given.shape}.")
        rays = given.reshape(-1, 3)
        lengths = np.sqrt(dot(rays, rays))
        if not 0 < lengths.min(initial=1) <= lengths.max(initial=1) < np.inf:
            raise InputError("look needs directions that are finite and not zero.")
        if self._screen is None:
            return np.full(given.shape, np.nan)
        rays = rays / lengths[:, None]
        gaps_m = [math.dist(other.position_m, body.position_m) for other in self.bodies]
        own = gaps_m.index(min(gaps_m)) if gaps_m else 0
        eye_m = self.eyes_m[min(own, len(self.eyes_m) - 1)]
        origins_m = np.asarray(eye_m if from_m is None else from_m, float)
        if origins_m.ndim > 1:
            origins_m = np.broadcast_to(origins_m, given.shape).reshape(-1, 3)
        if self._rig.rendering.tethered:  # the screen moves and turns with the animal
            origins_m = origins_m - eye_m + self._rig.rendering.tethered_eye_m
            return self._screen.light(origins_m, rays, detail_deg)[0].reshape(given.shape)
        origins_m, rays = body.apply(origins_m), rays @ body.rotation.T
        light, reach_m = self._screen.light(origins_m, rays, detail_deg)
        for other in (*self.bodies[:own], *self.bodies[own + 1 :]):
            light[self._hides(other, origins_m, rays, reach_m)] = 0
        return light.reshape(given.shape)

    def _hides(self, other: Pose, origins_m: Floats, rays: Floats, reach_m: Floats) -> np.ndarray:
        ball_from_rig = other.rotation / self._radii_m
        start, step = (origins_m - other.position_m) @ ball_from_rig, rays @ ball_from_rig
        nearest_m = -dot(start, step) / dot(step, step)
        gap = start + nearest_m[:, None] * step
        return (dot(gap, gap) < 1) & (nearest_m > 0) & ~(nearest_m > reach_m)
