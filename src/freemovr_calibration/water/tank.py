"""The `tank` step: a tank's walls and its surface, from a light waved in the water."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from freemovr.arrays import Floats
from freemovr.errors import InputError
from freemovr.formats.cameras import read_cameras, write_cameras
from freemovr.geometry.camera import CameraSystem
from freemovr.geometry.refraction import CONTACT_M, Tank, Wall
from freemovr.geometry.triangulation import is_seen, noise_px, reproject
from freemovr.plumbing.drafts import writing
from freemovr.plumbing.textfiles import read_text
from freemovr.rig import Rig, load_rig
from freemovr.rig.tank import TankSettings
from freemovr_calibration.common.coverage import pixel_allowance
from freemovr_calibration.common.outcome import Outcome, publish
from freemovr_calibration.common.pictures import CameraErrors, error_maps
from freemovr_calibration.common.rig_edits import Place, save_rig_text, with_values
from freemovr_calibration.common.sampling import held_out, spread_evenly
from freemovr_calibration.placing.align import MOST_TILT_RAD
from freemovr_calibration.solving.matching import Matches, match
from freemovr_calibration.wand.growth import LEAST_SHARED
from freemovr_calibration.wand.sightings import Sightings, facing
from freemovr_calibration.wand.verdict import GOOD_PX, WORST_PX
from freemovr_calibration.water.mirrors import mirror_wall
from freemovr_calibration.water.walls import (
    RULER,
    WallFit,
    bears_screen,
    behind_glass,
    carried_along,
    difference,
    is_surface,
    with_moves,
)

_MOST_FRAMES, _ROUGH_FRAMES, _LEAST_FRAMES = 2000, 200, 50
_CLEAR_M = 0.003
"""Nearer to a wall than this, the light runs into its mirror image."""
_GOOD_M, _WORST_M = 0.002, 0.004
_FAR_RULERS = 3.0
_LEAST_TILT_RAD = np.radians(0.1)
_HELD = np.full(3, 1e-7)


def tank_of(rig: Rig) -> Tank:
    if rig.glazing is None:
        raise InputError(
            f"Rig {rig.name} has no `tank`. Describe it there, with its glass and its place to a "
            "few millimetres. For a surface alone, run `calibrate water`."
        )
    return rig.glazing


def calibrate_tank(
    rig: Rig, sightings: Sightings, *, without_glass: bool = False
) -> tuple[CameraSystem, Outcome]:
    """Cameras with no water are from the empty tank, unless they were `without_glass`."""
    outcome, sightings = Outcome("tank", warnings=list(sightings.notes)), sightings.moving()
    tank, near_m = tank_of(rig), rig.arena.centre_m
    through_glass = not (without_glass or read_cameras(rig.cameras.calibrated).water)
    given = facing(rig.camera_system, sightings)
    placed = tuple(behind_glass(c, tank, near_m) if through_glass else c for c in given)
    used, blobs = sightings.seen_by(CameraSystem(placed, tank), _MOST_FRAMES)
    test, gate_px = held_out(blobs.shape[1]), 0.012 * max(max(c.size_px) for c in used)
    sample = blobs[:, spread_evenly(np.flatnonzero(~test), _ROUGH_FRAMES)]
    matches = _in_water(used, sample, gate_px)
    if (found := len(matches.points_m)) < max(_LEAST_FRAMES, sample.shape[1] / 3):
        raise InputError(
            f"The cameras agree on a moving light inside the tank in {found} of {sample.shape[1]} "
            "frames that were tried. Record for longer, in the filled tank. Check that `tank` is "
            "in the frame that the cameras are aligned to, and that none has moved."
        )
    held = [wall.name for wall in tank.walls if bears_screen(wall, rig.surface)]
    free = {name: RULER for name in _looked_through(used, tank, matches) if name not in held}
    fit = WallFit(used.cameras, tank, free, near_m)
    x = fit.start
    for share in (1, 1 / 2, 1 / 4):
        matches = _in_water(fit.system(x), sample, share * gate_px)
        x = fit.solve(matches.raw_px, x, (share * gate_px) ** 2 / (8 * gate_px))[0]
    noise = max(noise_px(matches.errors_px(fit.system(x))), 0.02)
    matches = _in_water(fit.system(x), blobs[:, ~test], max(8 * noise, 1.0))
    x, spreads = fit.solve(matches.raw_px, x, noise)
    for name in (wall.name for wall in tank.walls if is_surface(wall) and wall.name in free):
        tilt, spread = fit.moves(x)[name][1:], fit.moves(spreads)[name][1:]
        if np.hypot(*tilt / spread) < 3 or np.hypot(*tilt) < _LEAST_TILT_RAD:  # then it is level
            fit = replace(fit, free={**fit.free, name: RULER * (1, 0, 0)})
            x = fit.solve(matches.raw_px, x, noise)[0]
    _judge_cameras(fit.system(x), used, blobs[:, test], gate_px, outcome)
    matches = _in_water(fit.system(x), blobs, max(8 * noise, 1.0))
    x, spreads = fit.solve(matches.raw_px, x, noise)
    outcome.figures = {"frames": len(matches.points_m), **outcome.figures}
    system, known = fit.system(x), fit.moves(spreads)
    placed_by = dict.fromkeys(known, "light") | dict.fromkeys(held, "screen")
    whole = _with_the_rest(tank, with_moves(tank, fit.moves(x), near_m), known, held, near_m)
    shown = match(system, blobs, max(8 * noise, 1.0))
    inside = whole.outside_m(shown.points_m) < -_CLEAR_M
    walls, lights = list(whole.walls), (shown.only(inside), blobs[:, inside])
    for place, name in enumerate(wall.name for wall in whole.walls):
        if name not in placed_by and (mirror := mirror_wall(system, whole, place, *lights, near_m)):
            (walls[place], known[name]), placed_by[name] = mirror, "mirror"
    whole = _with_the_rest(tank, replace(tank, walls=tuple(walls)), known, held, near_m)
    _judge_walls(rig, whole, known, placed_by, outcome)
    rejected_px = np.where(is_seen(shown.raw_px)[..., None], np.nan, blobs[:, :, 0])
    each = map(CameraErrors, system, shown.raw_px, shown.errors_px(system), rejected_px)
    outcome.pictures["errors"] = error_maps(list(each))
    absent = [camera.name for camera in given if camera.name not in system.names]
    outcome.warnings += [f"Camera {name!r} is not in the recording: unchecked." for name in absent]
    by_name = {camera.name: camera for camera in (*placed, *system)}
    named = zip(by_name.values(), rig.camera_system.names, strict=True)
    cameras = tuple(replace(camera, name=name) for camera, name in named)
    return replace(given, cameras=cameras, water=whole), outcome


def publish_tank(outcome: Outcome, rig_file: Path, system: CameraSystem) -> dict[str, Any]:
    """The walls go into the rig file, and the cameras back to their own, with a copy of them."""
    rig, values = load_rig(rig_file, tuned=False), dict[Place, Any]()
    assert system.water
    before = TankSettings.of(tank_of(rig)).walls
    for name, wall in TankSettings.of(system.water).walls.items():
        if wall != before[name]:
            keys = wall.model_dump(mode="json", exclude_defaults=True)
            keys |= {key: (np.round(keys[key], 6) + 0).tolist() for key in ("point_m", "normal")}
            values |= {("tank", "walls", name, key): value for key, value in keys.items()}

    def save_walls() -> None:
        if outcome.passed:
            with writing(rig_file):
                save_rig_text(rig_file, with_values(read_text(rig_file), values), load_rig)

    return publish(outcome, rig.cameras.calibrated, partial(write_cameras, system), save_walls)


def _in_water(system: CameraSystem, blobs_px: Floats, gate_px: float) -> Matches:
    """Cameras agree on a mirror image too, but it lies beyond its wall."""
    assert system.water
    matches = match(system, blobs_px, gate_px)
    return matches.only(system.water.outside_m(matches.points_m) < -_CLEAR_M)


def _looked_through(system: CameraSystem, tank: Tank, matches: Matches) -> list[str]:
    pairs = zip(system, is_seen(matches.raw_px), strict=True)
    walls = np.concatenate([tank.passage(matches.points_m[s], c.centre_m).wall for c, s in pairs])
    return [w.name for n, w in enumerate(tank.walls) if (walls == n).sum() >= 2 * LEAST_SHARED]


def _with_the_rest(
    given: Tank, found: Tank, spreads: dict[str, Floats], held: list[str], near_m: Floats
) -> Tank:
    """The glass that was not found goes with what was. A surface is no part of it."""
    pairs = [(a, b) for a, b in zip(given.walls, found.walls, strict=True) if not is_surface(a)]
    spreads = spreads | dict.fromkeys(held, _HELD)
    moves = {a.name: difference(a, b, near_m) for a, b in pairs if a.name in spreads}
    loose = {a.name for a, _ in pairs} - set(moves) if moves.keys() - held else set()
    walls = zip(found.walls, carried_along(given, moves, spreads, near_m).walls, strict=True)
    return replace(given, walls=tuple(b if a.name in loose else a for a, b in walls))


def _judge_cameras(
    system: CameraSystem, start: CameraSystem, blobs_px: Floats, gate_px: float, outcome: Outcome
) -> None:
    """On held-out frames, with a wide gate: a narrow one would let only good frames through."""
    matches = _in_water(system, blobs_px, gate_px)
    errors, seen = matches.errors_px(system), is_seen(matches.raw_px)
    unmoved = replace(start, water=system.water)
    moves_px = np.linalg.norm(
        reproject(system, matches.points_m, seen) - reproject(unmoved, matches.points_m, seen),
        axis=-1,
    )
    before = _in_water(start, blobs_px, gate_px).errors_px(start)
    outcome.figures |= {
        "held_out_error_px": _usual(errors),
        "held_out_error_before_px": _usual(before),
        "cameras": (table := dict[str, Any]()),
    }
    for row, camera in enumerate(system):
        lit, wide = int(is_seen(blobs_px[row, :, 0]).sum()), pixel_allowance(camera.size_px)
        error_px, moved_px = _usual(errors[row], 90), _usual(moves_px[row])
        share = (errors[row] < GOOD_PX * wide).sum() / max(lit, 1)
        table[camera.name] = {
            "agreeing_share": share,
            "held_out_error_px": _usual(errors[row]),
            "moved_px": moved_px,
        }
        if share < 0.7 or not error_px < WORST_PX * wide:
            outcome.report(
                f"Camera {camera.name!r} agrees with the others in only {share:.0%} of its {lit} "
                "held-out frames. Keep the light under still water and clear of the walls, and "
                "check `tank`. If the camera has moved, calibrate the cameras again.",
                fails=share < 0.5,
            )
        if moved_px > 0.5 * wide:
            outcome.report(
                f"Camera {camera.name!r} had to be moved by {moved_px:.1f} px to fit. Check that "
                "the tank was full, and its glass and `index`. If the camera has been knocked, "
                "calibrate the cameras again.",
                fails=moved_px > WORST_PX * wide,
            )


def _usual(values: Floats, percentile: float = 50) -> float:
    finite = values[np.isfinite(values)]
    return float(np.percentile(finite, percentile)) if len(finite) else np.nan


def _judge_walls(
    rig: Rig, found: Tank, spreads: dict[str, Floats], placed_by: dict[str, str], outcome: Outcome
) -> None:
    table = outcome.figures["walls"] = {}
    for before, wall in zip(tank_of(rig).walls, found.walls, strict=True):
        name, move = wall.name, difference(before, wall, rig.arena.centre_m)
        spread = spreads.get(name, np.full(3, np.nan))
        table[name] = {
            "placed_by": placed_by.get(name, "ruler"),
            "moved_out_mm": 1000 * move[0],
            "sd_mm": 1000 * spread[0],
            "turned_deg": np.degrees(np.hypot(*move[1:])),
            "sd_deg": np.degrees(np.hypot(*spread[1:])),
        }
        if spread[0] > _GOOD_M:
            outcome.report(
                f"The wall {name!r} is known only to {1000 * spread[0]:.1f} mm. Record for longer, "
                "near it and far from it, and out to its edges.",
                fails=spread[0] > _WORST_M,
            )
        if name in spreads and (np.abs(move) > _FAR_RULERS * RULER).any():
            outcome.problems.append(
                f"The light puts the wall {name!r} {1000 * abs(move[0]):.0f} mm and "
                f"{table[name]['turned_deg']:.1f}° from where the rig file does. Check that the "
                "tank was full, and measure it again."
            )
        if is_surface(wall) and (tilt_rad := np.arccos(wall.normal[2])) > MOST_TILT_RAD:
            outcome.warnings.append(
                f"The surface tilts by {np.degrees(tilt_rad):.1f}° in this frame. Level the "
                "survey, and calibrate the cameras again."
            )
        if _meets_screen(rig, before, wall):
            outcome.problems.append(
                f"The wall {name!r} comes out inside a screen. Measure both again. A screen that "
                "touches the glass must lie on its dry face in the rig file too."
            )
    if unseen := [name for name, row in table.items() if row["placed_by"] == "ruler"]:
        outcome.warnings.append(
            f"No camera looks through {', '.join(unseen)}, or sees the light mirrored there. Such "
            "a wall follows any glass that was found, and is otherwise as you measured it. If the "
            "animal sees a screen through it, wave the light 1 cm from it, or measure it to 1 mm."
        )


def _meets_screen(rig: Rig, before: Wall, after: Wall) -> bool:
    mesh = rig.surface.mesh()
    was_m, is_m = (wall.beyond_m(mesh.vertices_m) - wall.thickness_m for wall in (before, after))
    dry = mesh.triangles[(was_m[mesh.triangles] > CONTACT_M).all(1)]
    return bool(before.layers and (is_m[dry] < -CONTACT_M).any())
