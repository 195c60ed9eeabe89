"""freemovr simulate fishvr --experiment linked_bowls.py --animal fish --linked 2 ..."""

from typing import Literal

import numpy as np

from freemovr import Condition, Experiment, Measure, Partner, Pose
from freemovr_plugins.worlds import PartnerFish


class Company(Condition):
    partner: Literal["live", "model", "none"] = "live"


class LinkedBowls(Experiment):
    """Does a fish keep closer to a partner that answers it than to one that cannot?"""

    conditions = {
        "live": Company(),
        "replayed": Company(replay_of="live"),
        "model": Company(partner="model"),
        "alone": Company(partner="none"),
    }
    measures = {"distance_m": Measure("Distance to the nearest partner", unit="m")}
    trial_s = 20

    def between_trials(self):
        return PartnerFish()

    def start(self, trial):
        trial.show(PartnerFish())
        trial.set_partners(live=trial.condition.partner == "live")

    def step(self, trial, animal):
        if trial.condition.partner == "model":  # it circles at 3 cm/s
            angle_rad = 0.5 * trial.elapsed_s
            x, y = np.cos(angle_rad), np.sin(angle_rad)
            pose = Pose.from_heading((0.06 * x, 0.06 * y, -0.03), angle_rad + np.pi / 2)
            trial.set_partners(Partner("model", pose, (-0.03 * y, 0.03 * x, 0)))
        if trial.partners:
            trial.log(distance_m=min(animal.distance_m(p.position_m) for p in trial.partners))
