"""Runs the one-process loop, and reads what the animal did."""

import itertools
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from freemovr import Recording
from freemovr.plan import Choice, Plan
from freemovr.rig import find_rig
from freemovr_sim import simulate
from support.rigs import changed_rig

OPTOMOTOR = Path(__file__).parents[2] / "examples/optomotor.py"


class Simulations:
    def __init__(self, folder):
        self._folders = (folder / str(number) for number in itertools.count())

    def rig(self, name, **simulation):
        return changed_rig(next(self._folders), name, simulation=simulation)

    def run(
        self,
        rig,
        experiment,
        condition,
        animal,
        seconds,
        seed=0,
        plugins=(),
        quick=False,
        **settings,
    ):
        """`settings` are the animal's."""
        plan = Plan(
            rig=find_rig(rig),
            experiment=Choice(name=experiment),
            condition=condition,
            animal=Choice(name=animal, settings=settings),
            seconds=seconds,
            seed=seed,
            plugins=plugins,
        )
        return Recording(simulate(plan, next(self._folders), quick=quick)["recording"])


def positions_m(recording):
    return recording["truth"][["x", "y", "z"]].to_numpy()


def orientations(rows):
    return Rotation.from_quat(rows[["qx", "qy", "qz", "qw"]].to_numpy(copy=True))


def headings_deg(recording):
    x, y, _ = orientations(recording["truth"]).apply((1, 0, 0)).T
    return np.degrees(np.unwrap(np.arctan2(y, x)))
