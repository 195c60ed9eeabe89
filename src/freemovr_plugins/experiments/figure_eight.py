"""Steers a flying fly along a path, through its urge to turn with the scenery."""

from typing import Annotated, Literal

from pydantic import Field

from freemovr import ExistingPath, TrackedAnimal, Trial
from freemovr_plugins.experiments.path_following import EIGHT as EIGHT
from freemovr_plugins.experiments.path_following import Guided, PathFollowing
from freemovr_plugins.worlds import TexturedCylinder


class Steering(Guided):
    contrast: Annotated[float, Field(ge=0, le=1)] = 1.0
    gain_per_s: float = 4.0
    """The cylinder's rate of turn for each radian between the fly's course and its target."""
    perturbs: Literal["turn", "vertical"] = "turn"
    """The rate of turn in radians a second, or the rate that `vertical` names."""
    perturbation_image: ExistingPath | None = None
    """Takes the image's place while the perturbation lasts."""
    image: ExistingPath | None = None
    drum: TexturedCylinder | None = None


class FigureEight(PathFollowing):
    """A textured cylinder turns to steer a fly round a figure of eight. For flycave."""

    conditions = {
        "texture": Steering(),
        "grey": Steering(contrast=0),
        "zero_gain": Steering(gain_per_s=0, z_gain_per_s=0),
    }

    drum: TexturedCylinder = TexturedCylinder(follows_eye="xy", height_m=2.5)
    image: ExistingPath | None = None
    """For the drum's wall."""
    vertical: Literal["rise_m", "v_offset"] = "rise_m"
    """What `z_gain_per_s` drives: metres upwards, or drum heights downwards as in FreemoVR."""

    def start(self, trial: Trial) -> None:
        drum = self._own(trial, "drum")
        drum = drum.changed(
            image=self._own(trial, "image") or drum.image,
            contrast=drum.contrast * trial.condition.contrast,
        )
        self._begin(trial, drum)
        if image := self._own(trial, "perturbation_image"):
            trial.prepare(self._with_model(trial, drum.changed(image=image)))

    def step(self, trial: Trial, animal: TrackedAnimal) -> None:
        steering, drum, changes = trial.condition, self._scenery(trial), dict[str, object]()
        target_m = self._target_m(trial, animal)
        upwards = steering.z_gain_per_s * self._below_m(trial, animal)
        rates = {
            "turn": self._turn_rad_per_s(trial, animal, target_m, steering.gain_per_s),
            "vertical": upwards if self.vertical == "rise_m" else -upwards,
        }
        if (clock_s := self._perturbing_s(trial)) is not None:
            what = self._own(trial, "perturbs") or "turn"
            rates[what] = steering.perturbation.apply(rates[what], clock_s)
            if image := self._own(trial, "perturbation_image"):
                changes |= {"image": image, "contrast": 1.0}
        for name, rate in ("rotation_rad", rates["turn"]), (self.vertical, rates["vertical"]):
            changes[name] = getattr(drum, name).with_rate(rate, trial.now_s)
        self._change_scenery(trial, **changes)
        trial.log(turn_rad_per_s=rates["turn"])
