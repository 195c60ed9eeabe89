"""Draws scenes for one projector from a given eye. It knows nothing of rigs, tracks or clocks."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import fields, replace
from enum import IntEnum
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from display_server import cuda_check, views, windows
from display_server.footprints import streaks_m
from display_server.sampling import Texels, as_frame
from display_server.stage import Stage
from display_server.views import DebugCamera, View
from display_server.windows import Trouble, mark_window, window_options
from display_server.worlds import Built, Worlds, world_key
from freemovr import Scene
from freemovr.arrays import Floats, Image
from freemovr.errors import InputError, SetupError, suggestion
from freemovr.geometry.pose import Pose
from freemovr.geometry.refraction import Tank
from freemovr.projection import ProjectorMap
from freemovr.rig.displays import MAX_CUBE_PX, RenderingSettings, WindowSettings, soft_warp_allowed
from freemovr.scene.objects import ORIGIN, UNTURNED
from freemovr.scene.posable import Undoing
from freemovr.scene.scene import DisplayInfo
from freemovr.world import Moment, World
from freemovr_engine_cpp import engine
from freemovr_engine_cpp.cuda.backend import Backend
from freemovr_engine_cpp.walls import wall_rows

Patch = tuple[int, int, int, int, float]
"""Left, top, width and height in pixels, and a grey level, painted over the finished frame."""

_SAMPLES = 4
_WHEN = attrgetter(*(field.name for field in fields(Moment) if field.name != "arrays"))
_LINEAR = engine.Response((1, 1, 1), (), False)


class _Target(IntEnum):
    PROJECTOR = 0
    SAMPLES = 1
    VIEW = 2
    REHEARSAL = 3
    SELF_CHECK = 4


class Shot(NamedTuple):
    """All that a frame shows. With no stage, that is the safe background."""

    stage: Stage | None
    moment: Moment
    world: World | None = None
    patches: Sequence[Patch] = ()

    def is_twin(self, other: "Shot") -> bool:
        """Whether both show the same world from the same eye, and nothing on top of it."""
        for stage, _, _, patches in self, other:
            if patches or not stage or stage.overlays or stage.scene.knows_display():
                return False
        own, others = self.moment, other.moment
        same_arrays = own.arrays is others.arrays or not (own.arrays or others.arrays)
        return same_arrays and _WHEN(own) == _WHEN(others) and _alike(self.world, other.world)


def _alike(one: World | None, other: World | None) -> bool:
    """By their parameters. `==` would compare private attributes, which may be arrays."""
    if one is None or other is None or one is other:
        return one is other
    first, second = (world.model_dump_json(fallback=repr) for world in (one, other))
    return type(one) is type(other) and first == second


class Renderer:
    def __init__(
        self,
        projector_map: ProjectorMap,
        rendering: RenderingSettings | None = None,
        window: WindowSettings | None = None,
        name: str = "display",
        tank: Tank | None = None,
        *,
        soft_warp: bool | None = None,
    ) -> None:
        """Without a `window` it draws off screen. Use it from one thread at a time.

        With a `tank`, the eye is in its water, and sees the screen through its walls.
        `soft_warp` takes the place of `soft_warp_allowed`, to draw a recording as it was drawn.
        """
        self.rendering = rendering or RenderingSettings()
        self.name = name
        self._walls = wall_rows(tank)
        self.view: View = "projector"
        """What `present` shows."""
        self.camera: DebugCamera | None = None
        """For the "overview" and "world" views. By default it takes in the lit screen."""
        size_px = projector_map.width, projector_map.height
        options = window_options(window, name, *size_px) if window else None
        self._open: engine.Renderer | None = engine.Renderer(options, self.rendering.near_m)
        self._mark = mark_window(window) if window else None
        self.device = self._engine.device
        self._no_card = "llvmpipe" in self.device
        self._soft = self._no_card and (soft_warp_allowed() if soft_warp is None else soft_warp)
        self._wrong_monitor = windows.wrong_monitor(window, self.device) if window else None
        self._programs = lru_cache(64)(engine.Program)
        self.worlds = Worlds(self._build)
        self._own_stage: Stage | None = None
        self._shot = Shot(None, Moment(0.0, 0.0, Pose()))
        self._posed: tuple[Shot, Sequence[float]] | None = None
        self._configured: dict[_Target, Hashable] = {}
        self._cuda: Backend | None = None
        try:
            if self.rendering.backend == "cuda":
                self._cuda = Backend(self._engine)
                cuda_check.require_agreement(self._engine, self._cuda, _Target.SELF_CHECK)
            self.set_projector_map(projector_map)
        except BaseException:
            self.close()
            raise

    def set_projector_map(self, projector_map: ProjectorMap) -> None:
        display = DisplayInfo(self.name, projector_map.width, projector_map.height)
        if display != getattr(self, "display", display):  # overlays were made for the old size
            self.worlds.clear()
        self.projector_map, self.display = projector_map, display
        self._configured.clear()
        self.__dict__.pop("_overview", None)
        self._configure(_Target.PROJECTOR, self.rendering.cube_px)
        streaks, lift = streaks_m(projector_map), projector_map.lift
        if streaks is None and lift is not None:
            streaks = np.zeros_like(projector_map.points_m)
        self.texels = Texels(
            _map(projector_map.points_m, projector_map.weight),
            None if streaks is None else _map(streaks, 0.0 if lift is None else lift),
        )
        self._engine.set_map(_Target.PROJECTOR, *self.texels)
        if self._cuda:
            light = projector_map.response
            self._cuda_map = self._cuda.kernels.projector(
                *self.texels, light.gamma, light.table, light.red_max, self._walls
            )
        self._drawn = False

    def draw(self, scene: Scene, eye: Pose, elapsed_s: float = 0.0) -> None:
        """Returns once drawing has finished. Change the scene between calls as you like."""
        if self._own_stage is None or self._own_stage.scene is not scene:
            self._own_stage = self._stage(scene)
        scene.__dict__["display"] = self.display
        self.shoot(Shot(self._own_stage, Moment(elapsed_s, elapsed_s, eye)))

    def draw_world(self, world: World, moment: Moment) -> None:
        built = self.worlds.get(world_key(world, moment.seed), world, moment.seed)
        self.shoot(Shot(built.stage, moment, built.poser(world)))

    @property
    def shot(self) -> Shot:
        return self._shot

    def shoot(self, shot: Shot, pixels: bool = True) -> None:
        """Without `pixels`, the world is only posed, and is drawn if its pixels are asked for."""
        self._shot, self._drawn, self._posed = shot, False, None
        if pixels:
            self._draw_projector()
            self._engine.finish()
        else:
            self._pose(shot)

    def rehearse(self, built: Built) -> None:
        """Uploads a world and draws it small, so that the driver has no work left for later."""
        if self._configure(_Target.REHEARSAL, 16):
            self._engine.set_map(_Target.REHEARSAL, _map(views.panorama_directions(8)))
        moment = self._shot.moment
        self._pose(Shot(built.stage, moment))
        with suppress(Exception):  # it may need arrays that come only with its state
            self._pose(Shot(built.stage, replace(moment, elapsed_s=0.0), built.builder))
        self._engine.upload(built.stage.root)
        viewpoint = engine.Viewpoint(moment.eye.position_m, UNTURNED, ORIGIN)
        self._engine.draw(_Target.REHEARSAL, [built.stage.root], viewpoint, ORIGIN, 0.0)
        if built.stage.overlays:
            self._engine.overlay(_Target.REHEARSAL, built.stage.overlays, ())
        self._engine.finish()

    def present(self) -> bool:
        """Shows the frame in the window, and waits for the swap. False once the user shuts it."""
        return self._engine.present(self._draw_view(self.view, self.display.width_px))

    @property
    def flip(self) -> tuple[int, int] | None:
        """The driver's time in microseconds and count of refreshes, if it told `present` them."""
        return self._engine.flip

    @property
    def darkness(self) -> Trouble | None:
        """Why the frame last presented was not seen, if it was not."""
        return windows.darkness(self._engine.window_state)

    @property
    def may_idle(self) -> bool:
        """Whether a desktop could still blank the window."""
        return self._engine.window_state.may_idle

    @property
    def monitor(self) -> str:
        """The name of the one that its window stays with, if any."""
        return self._engine.window_state.monitor

    def mistiming(self) -> Trouble | None:
        """Why a swap's time now says nothing of the screen, if so. It waits for the X server."""
        if self._engine.window_state.on_xwayland:
            return windows.ON_WAYLAND
        return windows.COMPOSITED if self._engine.is_composited() else self._wrong_monitor

    @property
    def warnings(self) -> list[str]:
        """About the scene last drawn."""
        return self._shot.stage.warnings if self._shot.stage else []

    @property
    def window_size_px(self) -> tuple[int, ...]:
        return tuple(self._engine.window_size_px)

    def read_pixels(self) -> Image:
        """The projector's frame: (height, width, 3), row 0 on top."""
        return self.read_view("projector")

    def sample_pixels(
        self,
        rows: ArrayLike,
        columns: ArrayLike,
        cube_px: int | None = None,
        shot: Shot | None = None,
    ) -> Image:
        """(N, 3): `read_pixels()[rows, columns]` to within rounding, drawing only those pixels.

        A smaller `cube_px` than the rig's is cheaper and coarser. `shot` is an earlier frame's.
        """
        row, column = np.asarray(rows, np.intp).ravel(), np.asarray(columns, np.intp).ravel()
        _, width, height = self.display
        if len(row) != len(column):
            raise InputError(f"Give as many rows as columns, not {len(row)} and {len(column)}.")
        if not len(row):
            return np.zeros((0, 3), np.uint8)
        if min(row.min(), column.min()) < 0 or row.max() >= height or column.max() >= width:
            raise InputError(f"{self.name} has only {height} rows and {width} columns of pixels.")
        with self._showing(shot or self._shot):
            if self._shot.stage and self._shot.stage.overlays:
                return self.read_pixels()[row, column]
            texels = self.texels.take(row * width + column)
            samples = self._sample([texels], cube_px or self.rendering.cube_px)
            for left, top, wide, high, grey in self._shot.patches:
                across = (column >= left) & (column < left + wide)
                samples[across & (row >= top) & (row < top + high)] = round(255 * grey)
        return samples

    def sample_texels(self, parts: Sequence[Texels], cube_px: int | None, shot: Shot) -> Image:
        """In one drawing, pixels of any projectors whose light answers as this one's does."""
        with self._showing(shot):
            return self._sample(parts, cube_px or self.rendering.cube_px)

    def panorama(self, width_px: int = 720, eye: Pose | None = None) -> Image:
        """The world all round the eye, in linear light: +x in the middle, and +y to its left."""
        shot = self._shot
        with self._showing(shot._replace(moment=replace(shot.moment, eye=eye)) if eye else shot):
            return self.read_view("panorama", width_px)

    def read_view(self, view: View, width_px: int = 1024) -> Image:
        return self._engine.read(self._draw_view(view, width_px))

    def close(self) -> None:
        if self._open is not None:
            self.worlds.close()
            if self._mark:
                self._mark.close()
            self._shot, self._own_stage = self._shot._replace(stage=None), None
            cuda, self._cuda, self._open, self._posed = self._cuda, None, None, None
            if cuda:
                cuda.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def _engine(self) -> engine.Renderer:
        if self._open is None:
            raise SetupError(f"Display {self.name} has been closed. Make a new one.")
        return self._open

    @contextmanager
    def _showing(self, shot: Shot) -> Iterator[None]:
        """Puts another shot in the current one's place for a while."""
        current = self._shot
        self._shot, self._drawn = shot, self._drawn and shot is current
        try:
            yield
        finally:
            self._shot, self._drawn = current, self._drawn and shot is current

    def _sample(self, parts: Sequence[Texels], cube_px: int) -> Image:
        if self._configured.get(_Target.SAMPLES) != (cube_px, None):
            self._configure(_Target.SAMPLES, self.rendering.changed(cube_px=cube_px).cube_px)
        self._engine.set_map(_Target.SAMPLES, *as_frame(parts))
        self._draw(_Target.SAMPLES, self._screen_viewpoint())
        count = sum(len(part.points) for part in parts)
        return self._engine.read(_Target.SAMPLES).reshape(-1, 3)[:count]

    def _stage(self, scene: Scene) -> Stage:
        # Mesa's software rasteriser takes many times longer with anisotropic filtering.
        return Stage(scene, self._programs, 1.0 if self._no_card else 16.0, self._cuda)

    def _build(self, world: World, seed: int) -> Stage:
        if self._cuda:
            self._cuda.kernels.use()
        scene = Scene(seed, self.display, self._cuda.kernels.cupy if self._cuda else np)
        world.build(scene)
        return self._stage(scene)

    def _configure(self, target: _Target, cube_px: int, identity: Hashable = None) -> bool:
        """True if the target is new, and needs a map."""
        if self._configured.get(target) == (cube_px, identity):
            return False
        samples = _SAMPLES if self.rendering.antialias else 0
        response, walls = _LINEAR, []
        if target in (_Target.PROJECTOR, _Target.SAMPLES):
            light = self.projector_map.response
            table = () if light.table is None else light.table.tolist()
            lifted = self.projector_map.lift is not None
            response = engine.Response(light.gamma, table, light.red_max, lifted)
            walls = self._walls.tolist()
        quality = engine.Quality(cube_px, samples, self.rendering.cube_bits == 16, self._soft)
        self._engine.configure(target, response, quality, walls)
        self._configured[target] = cube_px, identity
        return True

    def _compile(self, stage: Stage) -> None:
        for program, owner in list(stage.uncompiled.items()):
            try:
                self._engine.compile(program)
            except InputError as error:
                raise InputError(
                    f"{owner}: its shader does not compile.\n{error}".strip()
                ) from None
            del stage.uncompiled[program]

    def _pose(self, shot: Shot) -> Sequence[float]:
        """Brings the engine's scene to the shot's moment, and gives its background."""
        stage, moment = shot.stage, shot.moment
        if stage is None:
            return self.rendering.safe_background
        if self._posed and self._posed[0] is shot:
            return self._posed[1]
        self._posed = None
        if self._cuda:
            self._cuda.kernels.use()
        with Undoing():
            if shot.world is not None:
                shot.world.pose(stage.scene, moment)
            stage.sync(moment.eye, moment.elapsed_s)
            background = stage.scene.background[:3]
        self._compile(stage)
        self._posed = shot, background
        return background

    def _screen_viewpoint(self) -> engine.Viewpoint:
        eye = self._shot.moment.eye
        if self.rendering.tethered:
            return engine.Viewpoint(
                eye.position_m, eye.orientation_xyzw, self.rendering.tethered_eye_m
            )
        return engine.Viewpoint(eye.position_m, UNTURNED, eye.position_m)

    def _draw(self, target: _Target, viewpoint: engine.Viewpoint, *extras: engine.Node) -> None:
        shot = self._shot
        background = self._pose(shot)
        roots = [shot.stage.root, *extras] if shot.stage else extras
        frame = target, roots, viewpoint, background, shot.moment.elapsed_s
        if self._cuda and target == _Target.PROJECTOR:
            self._cuda.draw(*frame, self._cuda_map)
        else:
            self._engine.draw(*frame)

    def _draw_projector(self) -> None:
        if not self._drawn:
            self._draw(_Target.PROJECTOR, self._screen_viewpoint())
            overlays = self._shot.stage.overlays if self._shot.stage else None
            if overlays or self._shot.patches:
                self._engine.overlay(_Target.PROJECTOR, overlays, self._shot.patches)
            self._drawn = True

    def _draw_view(self, view: View, width_px: int) -> _Target:
        if view == "projector":
            self._draw_projector()
            return _Target.PROJECTOR
        if view not in views.VIEWS:
            raise InputError(f"There is no view {view!r}. {suggestion(view, views.VIEWS)}")
        if not 8 <= width_px <= views.MAX_VIEW_PX:
            raise InputError(f"A view is 8 to {views.MAX_VIEW_PX} pixels wide, not {width_px}.")
        if view in ("overview", "world"):
            self._draw_from_outside(view, width_px)
            return _Target.VIEW
        eye = self._shot.moment.eye
        directions = views.panorama_directions if view == "panorama" else views.cube_map_directions
        self._aim((view, width_px), width_px / 2, lambda: directions(width_px))
        turn = eye.orientation_xyzw if view == "cube_map" and self.rendering.tethered else UNTURNED
        self._draw(_Target.VIEW, engine.Viewpoint(eye.position_m, turn, ORIGIN))
        return _Target.VIEW

    def _aim(self, identity: Hashable, cube_px: float, directions: Callable[[], Floats]) -> None:
        if self._configure(_Target.VIEW, min(2 * round(cube_px / 2), MAX_CUBE_PX), identity):
            self._engine.set_map(_Target.VIEW, _map(directions()))

    @cached_property
    def _overview(self) -> tuple[Stage, DebugCamera]:
        centre_m, size_m = views.screen_bounds(self.projector_map)
        scene = views.overview_scene(self.projector_map, size_m)
        return self._stage(scene), DebugCamera.orbiting(centre_m, 1.8 * size_m)

    def _draw_from_outside(self, view: View, width_px: int) -> None:
        stage, camera = self._overview
        scene, camera, eye = stage.scene, self.camera or camera, self._shot.moment.eye
        if view == "overview" and self.rendering.tethered:
            eye = Pose(self.rendering.tethered_eye_m)
        if "screen" in scene:
            scene["screen"].visible = view == "overview"
            if view == "overview":
                scene["screen"].texture.image = self.read_pixels()
        scene["eye"].position_m, scene["eye"].orientation_xyzw = (
            eye.position_m,
            eye.orientation_xyzw,
        )
        background = self._pose(Shot(stage, self._shot.moment))
        lens = width_px, width_px * 3 // 4, camera.field_of_view_deg
        self._aim(lens, MAX_CUBE_PX, lambda: views.pinhole_directions(*lens))
        viewpoint = engine.Viewpoint(camera.pose.position_m, camera.pose.orientation_xyzw, ORIGIN)
        if view == "world":
            self._draw(_Target.VIEW, viewpoint, stage.root)
        else:
            self._engine.draw(_Target.VIEW, [stage.root], viewpoint, background, 0.0)


def _map(points: np.ndarray, weight: ArrayLike = 1.0) -> np.ndarray:
    texels = np.empty((*points.shape[:2], 4), np.float32)
    texels[..., :3], texels[..., 3] = points, weight
    return texels
