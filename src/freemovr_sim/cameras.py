"""Synthetic cameras: noisy, blurred images of bodies on a dirty floor, for the real detector."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from flydra_tracker import _native
from flydra_tracker.detector import Detector
from flydra_tracker.native_model import native_cameras
from freemovr.arrays import Floats, Image
from freemovr.errors import InputError
from freemovr.geometry.camera import Camera, CameraSystem
from freemovr.geometry.refraction import CONTACT_M, NO_WALL, Medium, Tank
from freemovr.rig.arena import Arena
from freemovr.rig.simulation import Obstacle, SimulationSettings
from freemovr.rig.tracking import DetectorSettings
from freemovr.settings import Vector
from freemovr_sim.bodies import Body
from freemovr_sim.figures import Figure
from freemovr_sim.scenes import Glints, made_up_scene, stored_scene

_NOISE_SHIFTS = 2**18
"""An image's noise is one of this many windows on a long sequence, which is cheap to draw."""
SPECK_PX = 6.0
"""A body shorter than this is drawn as one ellipsoid."""
_TRIED_PLACES = 4000


class _Layer(NamedTuple):
    figure: Figure
    level: float
    strength: float = 1.0
    velocity_m_per_s: Vector = (0.0, 0.0, 0.0)
    wall: int = NO_WALL
    """Of a tank, through which it is seen."""


class VirtualCamera:
    def __init__(
        self,
        camera: Camera,
        water: Medium | None,
        settings: SimulationSettings,
        rng: np.random.Generator,
        arena: Arena | None = None,
        detector: DetectorSettings | None = None,
    ) -> None:
        """Specks and glints lie over the `arena`, or else anywhere in the image.

        If the `detector` has a stored background for this camera, that picture is the floor.
        """
        self._settings, self._rng = settings, rng
        self._fold_px, self._focal_px = _fold_px(camera), camera.focal_px
        self.place(camera, water)
        shape, places_px = (camera.height, camera.width), self._places_px(arena)
        stored = detector and stored_scene(camera, detector, settings, places_px)
        background, self._level = stored or made_up_scene(shape, settings, places_px, rng)
        self._glints = Glints(rng.choice(places_px, settings.glints), shape, rng)
        self._clear_to_m: Floats = np.broadcast_to(np.inf, shape)
        """How far each pixel sees."""
        for obstacle, distances_m in _distances_m(camera, water, settings.obstacles):
            if not stored:  # a real picture shows its own
                background[distances_m < self._clear_to_m] = obstacle.level
            self._clear_to_m = np.minimum(self._clear_to_m, distances_m)
        self._film = _native.Film(
            np.rint(background).clip(0, 255).astype(np.uint8),
            self._clear_to_m.astype(np.float32) if settings.obstacles else None,
            settings.blur_px,
            settings.exposure_s,
        )
        columns, rows = places_px.clip(0).astype(int).T
        self._floor_level = float(np.median(background[rows, columns]))
        noise = rng.standard_normal(math.prod(shape) + _NOISE_SHIFTS, np.float32)
        noise *= settings.noise_levels
        self._noise = np.rint(noise).clip(-127, 127).astype(np.int8)

    def place(self, camera: Camera, water: Medium | None) -> None:
        """Animals and shadows are seen so from now on. The picture of the floor stays."""
        self.camera, self._water = camera, water
        self._native = native_cameras(CameraSystem((camera,), water))[0]
        self._viewpoint = _native.Viewpoint(
            self._native, camera.axis, self._focal_px, self._fold_px
        )
        self._centre_m = camera.centre_m.tolist()

    def vantage(self, detector: Detector, settings: DetectorSettings) -> _native.Vantage:
        """What a quick rehearsal keeps of this camera and its detector."""
        camera = self.camera
        if detector.watched.shape != self._clear_to_m.shape:
            raise InputError(
                f"Camera {camera.name!r} has images of another size in simulation.true_cameras "
                "than in its calibration. Make them agree."
            )
        clear_to_m = np.where(detector.watched, self._clear_to_m, 0).astype(np.float32)
        threshold = max(detector.threshold, settings.noise_sigmas * self._settings.noise_levels)
        sought = np.sign(self._level - self._floor_level) in detector.signs
        return _native.Vantage(
            camera=self._native,
            centre_m=camera.centre_m,
            focal_px=self._focal_px,
            fold_px=self._fold_px,
            width=camera.width,
            height=camera.height,
            clear_to_m=None if np.isinf(clear_to_m).all() else clear_to_m,
            floor_level=self._floor_level,
            animal_level=self._level,
            threshold=threshold if sought else math.inf,
            min_area_px=settings.min_area_px,
            max_area_px=settings.max_area_px,
            max_points=settings.max_points,
            traits=detector.traits,
        )

    def soil(self, droppings: Sequence[Figure]) -> None:
        """They are in every image from now on."""
        for each in droppings:
            self._paint(_Layer(each, self._level))
        self._film.keep()

    def expose(
        self, bodies: Sequence[Body], shadows: Sequence[Figure] = (), time_s: float = 0.0
    ) -> Image:
        self._glints.shine(self._film, time_s)
        for shadow in shadows:
            self._paint(_Layer(shadow, 0.0, self._settings.shadow))
        for body in bodies:
            distance_m = math.dist(body.centre.position_m, self._centre_m)
            small = self._focal_px * body.build.length_m < SPECK_PX * distance_m
            figure = body.speck if small else body.figure
            self._paint(_Layer(figure, self._level, 1.0, body.velocity_m_per_s))
        return self._film.develop(self._noise[self._rng.integers(_NOISE_SHIFTS) :])

    def _paint(self, layer: _Layer) -> None:
        for sight in self._sights(layer) if isinstance(self._water, Tank) else (layer,):
            figure, level, strength, velocity_m_per_s, wall = sight
            self._film.paint(
                self._viewpoint,
                *figure,
                level,
                strength,
                velocity_m_per_s,
                wall,
                self._shown(sight),
            )

    def _sights(self, layer: _Layer) -> Iterator[_Layer]:
        """Of a thing in a tank: one through each wall that shows it, and its mirror images."""
        ellipsoids_m = layer.figure.ellipsoids_m
        middle_m = ellipsoids_m[:, 0].mean(0)
        radius_m = float(np.linalg.norm(ellipsoids_m[:, 0] - middle_m, axis=1).max())
        for wall, image_from_point, strength in self._native.paths(middle_m, radius_m):
            turn = image_from_point[:, :3]
            image_m = ellipsoids_m @ turn.T
            image_m[:, 0] += image_from_point[:, 3]
            figure = layer.figure._replace(ellipsoids_m=image_m)
            x, y, z = turn @ layer.velocity_m_per_s
            yield _Layer(figure, layer.level, layer.strength * strength, (x, y, z), wall)

    def _shown(self, layer: _Layer) -> list[bool]:
        """For each ellipsoid: the edges of a tank's wall hide what lies beyond them."""
        tank, ellipsoids_m = self._water, layer.figure.ellipsoids_m
        if layer.wall == NO_WALL or not isinstance(tank, Tank):
            return [True] * len(ellipsoids_m)
        found = tank.passage(ellipsoids_m[:, 0], self.camera.centre_m, layer.wall)
        dry = tank.walls[layer.wall].beyond_m(ellipsoids_m[:, 0]) > 0
        shown: list[bool] = (dry | (tank.outside_m(found.wet_face_m) < CONTACT_M)).tolist()
        return shown

    def _project(self, points_m: Floats) -> tuple[Floats, np.ndarray]:
        """Raw pixels, and which of them mean anything."""
        if self._water:
            points_m = self._water.apparent_points(self.camera.centre_m, points_m)
        camera = self.camera
        homogeneous = points_m @ camera.matrix[:, :3].T + camera.matrix[:, 3]
        ahead = homogeneous[..., 2] > 0
        ideal_px = homogeneous[..., :2] / np.where(ahead, homogeneous[..., 2], 1)[..., None]
        out_px = np.hypot(ideal_px[..., 0] - camera.width / 2, ideal_px[..., 1] - camera.height / 2)
        raw_px = camera.distortion.distort(ideal_px) if camera.distortion else ideal_px
        return raw_px, ahead & (out_px < self._fold_px)

    def _places_px(self, arena: Arena | None) -> Floats:
        """Random places in the image at which an animal might be seen."""
        camera, rng = self.camera, self._rng
        if arena:
            points_m = rng.uniform(arena.lower_m, arena.upper_m, (_TRIED_PLACES, 3))
            raw_px, seen = self._project(points_m)
            if (seen := seen & camera.contains(raw_px) & (arena.clearance_m(points_m) > 0)).any():
                return raw_px[seen]
        return rng.uniform(0, (camera.width - 1, camera.height - 1), (_TRIED_PLACES, 2))


def _fold_px(camera: Camera) -> float:
    """How far from the middle a lens polynomial starts to fold ideal pixels back inwards."""
    if camera.distortion is None:
        return math.inf
    corners_px = np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)]) * (camera.width, camera.height) / 2
    scales, middle_px = np.linspace(0, 4, 401), corners_px[0]
    raw_px = camera.distortion.distort(middle_px + scales[:, None, None] * corners_px)
    rising = (np.diff(np.linalg.norm(raw_px - middle_px, axis=-1), axis=0) > 0).all(1)
    beyond_the_middle = np.flatnonzero(~rising & (scales[1:] > 0.5))
    return math.hypot(*middle_px) * scales[beyond_the_middle.min(initial=len(rising))]


def _distances_m(
    camera: Camera, water: Medium | None, obstacles: Sequence[Obstacle]
) -> Iterator[tuple[Obstacle, Floats]]:
    """From the camera to where each pixel's ray enters each box. Infinite where it misses."""
    if not obstacles:
        return
    rays = camera.rays(np.moveaxis(np.mgrid[: camera.height, : camera.width][::-1], 0, -1))
    legs = [(camera.centre_m, rays, np.inf)]
    with np.errstate(divide="ignore", invalid="ignore"):
        if water:
            entries_m, bent = water.bend(camera.centre_m, rays)
            wet = ((entries_m - camera.centre_m) * rays).sum(-1) > 0
            dry_m = np.where(wet, np.linalg.norm(entries_m - camera.centre_m, axis=-1), np.inf)
            legs = [(camera.centre_m, rays, dry_m), (entries_m, bent, np.where(wet, np.inf, 0))]  # type: ignore[list-item]
        for obstacle in obstacles:
            nearest_m = np.full(rays.shape[:2], np.inf)
            for start_m, way, length_m in legs:
                enters = obstacle.reach(start_m, way)
                gap_m = np.linalg.norm(start_m + enters[..., None] * way - camera.centre_m, axis=-1)
                np.fmin(nearest_m, gap_m, nearest_m, where=enters < length_m)
            yield obstacle, nearest_m
