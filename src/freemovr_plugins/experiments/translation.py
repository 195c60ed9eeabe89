"""Steers a flying fly along a path, through its urge to go with the flow of its surroundings."""

from typing import Literal

from freemovr import TrackedAnimal, Trial
from freemovr_plugins.experiments.path_following import Guided, PathFollowing
from freemovr_plugins.worlds import StarField


class Streaming(Guided):
    gain_per_s: float = 5.0
    """The stars' velocity for each metre from the fly to its target."""
    turn_gain_per_s: float = 0.0
    """Their rate of turn about the fly, as `gain_per_s` is in `figure_eight`."""
    perturbs: Literal["velocity", "turn", "vertical"] = "velocity"
    perturb_along: tuple[float, float] = (1.0, 0.0)
    """The x and y of the velocity for each unit of the perturbation."""
    stars: StarField | None = None


class Translation(PathFollowing):
    """Stars stream towards a target, to steer a fly round a figure of eight. For flycave."""

    conditions = {"stars": Streaming(), "zero_gain": Streaming(gain_per_s=0, z_gain_per_s=0)}

    stars: StarField = StarField(diameter_m=0.05)

    def start(self, trial: Trial) -> None:
        self._begin(trial, self._own(trial, "stars"))

    def step(self, trial: Trial, animal: TrackedAnimal) -> None:
        streaming, stars = trial.condition, self._scenery(trial)
        target_m = self._target_m(trial, animal)
        x, y = streaming.gain_per_s * (target_m - animal.position_m[:2])
        z = streaming.z_gain_per_s * self._below_m(trial, animal)
        turn = self._turn_rad_per_s(trial, animal, target_m, streaming.turn_gain_per_s)
        if (clock_s := self._perturbing_s(trial)) is not None:
            signal = streaming.perturbation
            if streaming.perturbs == "turn":
                turn = signal.apply(turn, clock_s)
            elif streaming.perturbs == "vertical":
                z = signal.apply(z, clock_s)
            else:
                pairs = zip((x, y), streaming.perturb_along, strict=True)
                x, y = (own * signal.additive + share * signal.at(clock_s) for own, share in pairs)
        flow = stars.flow.steered((x, y, z), turn, animal.position_m, trial.now_s)
        self._change_scenery(trial, flow=flow)
        trial.log(star_velocity_m_per_s=(x, y, z), turn_rad_per_s=turn)
