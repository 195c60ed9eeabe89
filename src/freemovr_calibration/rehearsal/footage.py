"""Writes everything that a lab would record to calibrate a rig, as images of the true rig."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from freemovr.arrays import Floats, unit
from freemovr.errors import InputError
from freemovr.formats.pictures import save_image
from freemovr.geometry.camera import Camera
from freemovr.geometry.refraction import Medium, Tank
from freemovr.plumbing.drafts import filling
from freemovr.recording.rig_copy import copy_rig
from freemovr.rig import RIG_FILE_NAME, Rig
from freemovr_calibration.lenses.boards import Board
from freemovr_calibration.placing.tag_finder import TAG_FAMILY
from freemovr_calibration.rehearsal.room import FALSE_SHARE, SimulatedRoom
from freemovr_calibration.rehearsal.sensor import Print, Sensor
from freemovr_calibration.rehearsal.starter import write_starting_rig
from freemovr_calibration.rehearsal.truth import (
    EXTRA_CAMERA,
    RECIPE_FILE,
    TRUTH_FOLDER,
    Recipe,
    TrueRig,
)
from freemovr_calibration.scanning.covering import record_blacks
from freemovr_calibration.scanning.recording import plan_scan, record_scan, record_tags
from freemovr_calibration.scanning.sequence import Ramps
from freemovr_calibration.scanning.sight_lines import pixels_in_view
from freemovr_calibration.water.mirrors import mirror_images

SURVEY_ERROR_M = 0.0002
"""The standard deviation of each surveyed coordinate."""
BOARD_VIEWS, WAND_FRAMES, WET_FRAMES, SURVEYED_POINTS = 18, 150, 50, 8
TANK_FRAMES, TANK_POINTS = 400, 16
_SQUARE_PX = 48
_TAG_PX = 48
"""A tag's side in the camera's image."""


def rehearse(
    design: Rig,
    folder: Path,
    recipe: Recipe,
    progress: Callable[[float], None] = lambda share: None,
) -> list[str]:
    """Returns the names of what it wrote."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is in use. Give a new folder.")
    truth = TrueRig.built(design, recipe)
    rng = np.random.default_rng([recipe.seed, 3])
    sensors = [Sensor(camera, design.simulation, rng) for camera in truth.cameras]
    jobs: list[Callable[[], object]] = [partial(_boards, folder, sensor) for sensor in sensors]
    if recipe.infrared:
        extra = Sensor(truth.extra_views[0], design.simulation, rng)
        jobs.append(partial(_boards, folder, extra))
    if len(sensors) == 1:
        jobs.append(partial(_surveyed_tags, folder, truth, sensors[0]))
    else:
        dry = arena_points(truth, WAND_FRAMES, rng, raised=True)
        jobs += [partial(_wand, folder / "wand", truth, sensors, dry, wet=False)]
        jobs += [partial(_surveyed_lights, folder, truth, sensors)]
        if truth.cameras.water:
            under = arena_points(truth, TANK_FRAMES if design.tank else WET_FRAMES, rng)
            jobs.append(partial(_wand, folder / "wet-wand", truth, sensors, under, wet=True))
    jobs.append(partial(scan, truth, folder / "scan", black=True))
    with filling(folder):
        copy_rig(design, folder / TRUTH_FOLDER)
        (folder / TRUTH_FOLDER / RECIPE_FILE).write_text(recipe.model_dump_json() + "\n")
        write_starting_rig(design, folder / RIG_FILE_NAME)
        for done, job in enumerate(jobs, 1):
            job()
            progress(done / len(jobs))
    return sorted(path.name for path in folder.iterdir())


def scan(
    truth: TrueRig, folder: Path, day: int = 0, ramps: Ramps = "grey", black: bool = False
) -> None:
    """By the same code that records a real rig."""
    room = SimulatedRoom(truth, day)
    sequences = plan_scan(truth.design, ramps=ramps)

    def record(views: dict[str, str] | None) -> None:
        record_scan(folder, sequences, room, room, views)
        if black:
            record_blacks(folder, {n: s.size_px for n, s in sequences.items()}, room, room, views)

    if not truth.recipe.infrared:
        record(None)
        return
    for _ in truth.extra_views:
        view = room.move_extra_camera()
        room.tags = [tag for _, tag in _tags(truth)]
        record_tags(folder, view, room)
        room.tags = []
        record({EXTRA_CAMERA: view})


def arena_points(
    truth: TrueRig, count: int, rng: np.random.Generator, *, raised: bool = False
) -> Floats:
    """Where an animal can be and the cameras can track it. A `raised` wand also goes above a
    shallow arena, as one must to measure depth, but it stays inside a glass tank."""
    arena, water = truth.design.arena, _drained(truth) if raised else truth.cameras.water
    points_m = rng.uniform(arena.lower_m, arena.upper_m, (40 * count, 3))
    points_m = points_m[arena.clearance_m(points_m) > 0.005]
    if isinstance(water, Tank):
        points_m = points_m[water.outside_m(points_m) < -0.002]
    elif raised:
        headroom_m = max(0, 0.5 * arena.size_m[:2].max() - arena.size_m[2])
        points_m[::2, 2] += rng.uniform(0, headroom_m + 0.2 * arena.size_m[2], len(points_m[::2]))
    seen = sum(
        np.isfinite(pixels_in_view(camera, water, points_m, truth.surface)[:, 0]).astype(int)
        for camera in truth.cameras
    )
    if len(found := points_m[seen >= min(2, len(truth.cameras))]) < count:
        raise InputError(f"The cameras of rig {truth.design.name} see too little of its arena.")
    return found[:count]


def _drained(truth: TrueRig) -> Tank | None:
    """What is left without the water."""
    return replace(tank, index=1.0) if isinstance(tank := truth.cameras.water, Tank) else None


def _mirrored(camera: Camera, water: Medium | None, points_m: Floats) -> Floats:
    """(points, images, 3): the pixel and the brightness of each mirror image in a tank's walls."""
    if not isinstance(water, Tank):
        return np.empty((len(points_m), 0, 3))
    images = (mirror_images(camera, water, place, points_m) for place in range(len(water.walls)))
    return np.concatenate([np.dstack([each.raw_px, each.shares]) for each in images]).swapaxes(0, 1)


def _boards(folder: Path, sensor: Sensor) -> None:
    """Held at a slant in each part of the picture, and partly out of it."""
    board, camera, rng = Board(), sensor.camera, sensor.rng
    face = np.pad(board.face(_SQUARE_PX), _SQUARE_PX, constant_values=255)
    size_px = np.array([camera.width, camera.height])
    for number in range(BOARD_VIEWS):
        aim_px = size_px * (0.5 + 0.25 * (np.array([number % 3, number // 3 % 3]) - 1))
        forward, right, down = _axes(camera, aim_px)
        wanted_px = rng.uniform(0.5, 0.75) * camera.width
        distance_m = (board.columns + 1) * board.square_m / (wanted_px * np.linalg.norm(right))
        right = unit(right)
        down = unit(np.cross(np.cross(right, down), right))
        heading = rng.uniform(0, 2 * np.pi)
        slant = rng.uniform(0.35, 0.7) * (np.cos(heading) * right + np.sin(heading) * down)
        turn = Rotation.from_rotvec(slant + rng.uniform(-0.4, 0.4) * forward)
        steps_m = turn.apply([right, down]) * board.square_m / _SQUARE_PX
        image = sensor.of_prints([Print(face, camera.centre_m + distance_m * forward, *steps_m)])
        save_image(folder / "boards" / camera.name.partition("@")[0] / f"{number:02}.png", image)


def _axes(camera: Camera, pixel: Floats) -> tuple[Floats, Floats, Floats]:
    """A pixel's ray, and how it changes with one pixel to the right, and down."""
    ray, right, down = camera.rays(pixel + np.array([[0, 0], [1, 0], [0, 1]]))
    return ray, right - ray, down - ray


def _wand(
    folder: Path, truth: TrueRig, sensors: list[Sensor], points_m: Floats, *, wet: bool
) -> None:
    """The first frame is dark. A false point is a glint beside the light, or in its place."""
    for sensor in sensors:
        camera, rng = sensor.camera, sensor.rng
        water = truth.cameras.water if wet else _drained(truth)
        images = _mirrored(camera, water, points_m)
        save_image(folder / camera.name / "0000.png", sensor.of_spots([]))
        for frame, pixel in enumerate(pixels_in_view(camera, water, points_m, truth.surface), 1):
            spots = [pixel]
            if rng.random() < FALSE_SHARE:
                spots = [*spots[: rng.integers(2)], rng.uniform(0, (camera.width, camera.height))]
            picture = sensor.of_spots(spots, images[frame - 1])
            save_image(folder / camera.name / f"{frame:04}.png", picture)


def _surveyed_lights(folder: Path, truth: TrueRig, sensors: list[Sensor]) -> None:
    """The LED held at a few measured points, as far apart as the cameras allow."""
    rng = sensors[0].rng
    candidates_m = arena_points(truth, 300, rng, raised=True)
    chosen = [int(candidates_m[:, 2].argmin())]
    while len(chosen) < (TANK_POINTS if truth.design.tank else SURVEYED_POINTS):
        gaps_m = np.linalg.norm(candidates_m[:, None] - candidates_m[chosen], axis=-1)
        chosen.append(int(gaps_m.min(1).argmax()))
    points = {f"p{number}": candidates_m[index] for number, index in enumerate(chosen, 1)}
    for sensor in sensors:
        name = f"{sensor.camera.name}.png"
        save_image(folder / "points" / "dark" / name, sensor.of_spots([]))
        for label, point_m in points.items():
            view = sensor.camera, _drained(truth), point_m[None]
            spots, images = pixels_in_view(*view, truth.surface), _mirrored(*view)[0]
            save_image(folder / "points" / label / name, sensor.of_spots(spots, images))
    _write_survey(folder / "survey.csv", points, rng)


def _tags(truth: TrueRig) -> Iterator[tuple[str, Print]]:
    """Level, on a grid across the cameras' picture. Half lie low, and half stand higher."""
    arena, cameras = truth.design.arena, truth.cameras.cameras
    low_m = min(arena.lower_m[2], truth.surface.mesh().vertices_m[:, 2].min())
    high_m = arena.centre_m[2]
    if truth.cameras.water:
        low_m, high_m = truth.cameras.water.height_m + np.array([0.01, 0.06])
    middle_m = np.array([*arena.centre_m[:2], high_m])
    size_px = np.array([cameras[0].width, cameras[0].height])
    step = np.linalg.norm(_axes(cameras[0], size_px / 2)[1])
    overhead_m = np.mean([camera.centre_m for camera in cameras], 0)
    spread = 0.8 if len(cameras) == 1 else 0.55
    for number, (row, column) in enumerate(np.ndindex(4, 4)):
        z_m = high_m if (row + column) % 2 else low_m
        pixel_m = step * (overhead_m[2] - z_m)
        offset_px = spread * (np.array([column, row]) / 3 - 0.5) * sorted(size_px)[::-1]
        centre_m = np.array([*(middle_m[:2] + pixel_m * offset_px), z_m])
        marker = np.asarray(cv2.aruco.generateImageMarker(TAG_FAMILY, number, 160), np.uint8)
        face = np.pad(marker, 20, constant_values=255)
        cell_m = _TAG_PX * pixel_m / 160
        right_m, down_m = np.array([[cell_m, 0, 0], [0, -cell_m, 0]])
        yield str(number), Print(face, centre_m, right_m, down_m)


def _surveyed_tags(folder: Path, truth: TrueRig, sensor: Sensor) -> None:
    tags = dict(_tags(truth))
    save_image(folder / "tags" / f"{sensor.camera.name}.png", sensor.of_prints(tags.values()))
    _write_survey(folder / "survey.csv", {n: tag.centre_m for n, tag in tags.items()}, sensor.rng)


def _write_survey(path: Path, points: dict[str, Floats], rng: np.random.Generator) -> None:
    lines = ["name,x (mm),y (mm),z (mm)"]
    for name, point_m in points.items():
        measured_mm = 1000 * (point_m + rng.normal(0, SURVEY_ERROR_M, 3))
        lines.append(",".join([name, *(f"{value:.1f}" for value in measured_mm)]))
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
