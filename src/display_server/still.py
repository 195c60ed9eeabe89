"""One frame from a rig or an original display config, as `freemovr render` draws it."""

import math
import statistics
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from display_server.renderer import Renderer
from freemovr import Colour, Model, PyosgModel, Scene
from freemovr.errors import FreemoVRError, InputError
from freemovr.geometry.pose import Pose
from freemovr.plugins import explain
from freemovr.plumbing.textfiles import parse_yaml
from freemovr.projection import is_display_config, projector_maps, read_display_config
from freemovr.rig import load_rig
from freemovr.rig.displays import RenderingSettings
from freemovr.world import Moment, World

_WANDER_M = 0.002


class SceneFile(World):
    """What `--scene` shows."""

    path: Path
    background: Colour = "black"

    def build(self, scene: Scene) -> None:
        scene.background = self.background
        scene.add((PyosgModel if self.path.suffix == ".py" else Model)(self.path))


def open_renderer(
    config: str, display: str | None, **changes: Any
) -> tuple[Renderer, Sequence[float], Sequence[str]]:
    """With the resting eye, and warnings about the config. `changes` are to its `rendering`."""
    path = Path(config).expanduser()
    if is_display_config(path):
        original = read_display_config(path, display)
        rendering = RenderingSettings(tethered=original.tethered).changed(**changes)
        return Renderer(original.projector_map, rendering), (0, 0, 0), original.notes
    rig = load_rig(config)
    name = rig.display(display).name if display else rig.displays[0].name
    rendering = rig.rendering.changed(**changes)
    renderer = Renderer(projector_maps(rig)[name], rendering, name=name, tank=rig.glazing)
    return renderer, rig.resting_eye_m, ()


def parse_parameters(pairs: Sequence[str]) -> dict[str, Any]:
    parameters = {}
    for pair in pairs:
        key, _, value = pair.partition("=")
        if not value.strip():
            raise InputError(f"--set {pair}: write it as NAME=VALUE.")
        text = value.strip()
        parameters[key.strip()] = text if text[0] == "#" else parse_yaml(text, f"--set {key}")
    return parameters


def draw(renderer: Renderer, world: World, moment: Moment) -> None:
    """A mistake in the World's own code is reported with its line."""
    try:
        renderer.draw_world(world, moment)
    except FreemoVRError:
        raise
    except Exception as error:
        raise InputError(explain(error)) from None


def time_frames(renderer: Renderer, world: World, moment: Moment, frames: int) -> dict[str, float]:
    """Draws while time runs and the eye circles, and gives the time that a finished frame takes."""
    x, y, z = moment.eye.position_m
    times_ms = []
    for frame in range(frames):
        angle = 0.1 * frame
        position_m = x + _WANDER_M * math.cos(angle), y + _WANDER_M * math.sin(angle), z
        time_s = moment.time_s + frame / 120
        eye = Pose(position_m, moment.eye.orientation_xyzw)
        moved = replace(moment, time_s=time_s, elapsed_s=time_s, eye=eye)
        began_s = time.perf_counter()
        draw(renderer, world, moved)
        times_ms.append(1e3 * (time.perf_counter() - began_s))
    return {
        "frames": frames,
        "frame_ms_median": statistics.median(times_ms),
        "frame_ms_max": max(times_ms),
    }
