"""A swarm or a shoal, whose motion the experiment works out and streams."""

from typing import Literal

import numpy as np

from freemovr import (
    Colour,
    ExistingPath,
    InputError,
    Instances,
    Mesh,
    Moment,
    NonNegative,
    Positive,
    Scene,
    Sphere,
    World,
    rgba,
)
from freemovr_plugins.worlds.fish_shape import fish_shape
from freemovr_plugins.worlds.parameters import Fraction

_GOLDEN_RATIO = (5**0.5 - 1) / 2


class Agents(World):
    """Many copies of one shape, placed by arrays that the experiment streams.

    It reads `positions_m` (n, 3) and, if they are there, `velocities_m_per_s` (n, 3),
    `headings_rad` (n,), `colours` (n, 3) and `tail_efforts` (n,). Without headings, agents face
    the way that they move.
    """

    virtual_animals = ("agents",)

    shape: Literal["sphere", "fish"] = "sphere"
    file: ExistingPath | None = None
    """A mesh to use instead, heading along +x. `size_m` scales its unit of length."""
    size_m: Positive = 0.02
    tail_beat_hz: NonNegative = 4.0
    max_prediction_s: NonNegative = 0.1
    """Agents coast on their velocities for this long at most, then wait for new arrays."""
    colour: Colour = "black"
    markings: Fraction = 1.0
    """With 0, fish are silhouettes of plain `colour`."""
    background: Colour = "white"

    def build(self, scene: Scene) -> None:
        shape: Mesh | Sphere
        if self.file:
            shape = Mesh.from_file(self.file)
        elif self.shape == "fish":
            shape = fish_shape("white")
            shape.shader["markings"] = self.markings
        else:
            shape = Sphere(diameter_m=1, segments=24)
        scene.background = self.background
        scene.add(Instances(shape, name="agents", poses=np.empty((0, 4))))

    def pose(self, scene: Scene, moment: Moment) -> None:
        if "positions_m" not in moment.arrays:
            return
        count = len(moment.arrays["positions_m"])
        positions_m = _streamed(moment, "positions_m", np.zeros((count, 3)))
        velocities = _streamed(moment, "velocities_m_per_s", np.zeros((count, 3)))
        headings_rad = _streamed(
            moment, "headings_rad", np.arctan2(velocities[:, 1], velocities[:, 0])
        )
        ahead_s = min(max(moment.time_s - moment.arrays_s, 0), self.max_prediction_s)

        agents = scene["agents"]
        agents.poses = np.column_stack([positions_m + ahead_s * velocities, headings_rad])
        agents.scales = np.full(count, self.size_m)
        agents.colours = _streamed(moment, "colours", np.tile(rgba(self.colour)[:3], (count, 1)))
        # Each beats its tail at a phase of its own, spread evenly however many there are.
        beat_cycles = self.tail_beat_hz * moment.elapsed_s + _GOLDEN_RATIO * np.arange(count)
        efforts = _streamed(moment, "tail_efforts", np.ones(count)).clip(0, 1)
        agents.values = np.column_stack([beat_cycles % 1, 1 - efforts])


def _streamed(moment: Moment, name: str, default: np.ndarray) -> np.ndarray:
    array = moment.arrays.get(name, default)
    if array.shape != default.shape:
        raise InputError(f"Agents needs {name} of shape {default.shape}, not {array.shape}.")
    return array
