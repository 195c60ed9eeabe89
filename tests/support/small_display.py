"""A display of one small projector: its worlds, and what to hand it."""

import numpy as np

from freemovr.observations import Tracks, blank_estimates
from freemovr.world_state import WorldSpec, WorldState
from support.rigs import Beamer

BEAMER = Beamer("beamer", (-0.45, 0, 0.5), (0.5, 0, 0.5), 100, (128, 96))
PERIOD_S, DELAY_S, SAFE = 0.01, 0.008, (0, 0, 255)
WORLDS = """
import threading
from freemovr import *

class Ball(World):
    y_m: Live[Ramp] = Ramp()
    def build(self, scene):
        scene.add(Sphere(name="ball", diameter_m=0.2))
    def pose(self, scene, moment):
        scene["ball"].position_m = (1.5, self.y_m.at(moment.time_s), 0.5)

class Fragile(World):
    level: Live[float] = 1
    hangs: bool = False
    def pose(self, scene, moment):
        Fragile.poses.append(moment.time_s)
        if 1 < moment.time_s < 2:
            raise TimeoutError("too slow") if self.hangs else KeyError("nothing")
        scene.background = self.level

class Slow(World):
    tag: int = 0
    level: Live[float] = 1
    def build(self, scene):
        Slow.threads.append(threading.current_thread())
        assert Slow.gate.wait(60), "the test was held up, and never opened the gate"
        scene.background = "red"

class Papered(World):
    file: str
    def build(self, scene):
        scene.add(Sky(texture=Texture(self.file)))

Fragile.poses, Slow.threads, Slow.gate = [], [], threading.Event()
"""


def state(name="ball", parameters=(), number=0, effective_s=0.0, **fields):
    spec = WorldSpec(name, dict(parameters))
    return WorldState(number, spec, effective_s, effective_s, "wall", **fields)


def tracks(time_s, y_m=0.0, speed=0.0, obj_id=7, clock="wall", turn=(0, 0, 0, 1)):
    estimates = blank_estimates(2)
    estimates["obj_id"], estimates["orientation_xyzw"] = (99, obj_id), turn
    estimates["position_m"][1], estimates["velocity_m_per_s"][1] = (0, y_m, 0.5), (0, speed, 0)
    return Tracks(round(100 * time_s), time_s, clock, estimates)


def middle(display):
    return tuple(display.read_pixels()[48, 64].tolist())


def ball_column(display):
    light = (display.read_pixels()[..., 0] / 255) ** 2.2
    return np.average(np.arange(128), weights=light.sum(0))
