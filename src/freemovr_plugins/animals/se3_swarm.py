"""The learning swarm as a crowd of real bodies, for the cameras to film."""

from collections.abc import Iterator
from typing import Self

from pydantic import model_validator

from freemovr import Animal, Column, Exhibit, Habitat, Plot, Pose, Recording, Table
from freemovr.swarm import (
    STRATEGIES,
    STRATEGY_COLOURS,
    Count,
    Flock,
    Preset,
    Scenario,
    ScenarioOrFile,
)

MIXTURE = Table(
    "swarm_mixture.csv",
    "The simulated swarm's chance of proposing by each strategy, averaged over its agents.",
    (Column("time_s", float, "s", "time"), *(Column(s, float, "", "weight") for s in STRATEGIES)),
)
_LOG_EVERY_STEPS = 10
_SLENDERNESS = {"fly": 2, "fish": 5}


class Se3Swarm(Animal):
    """Blind agents that seek attractors and odour, dodge each other, and learn how best to."""

    scenario: ScenarioOrFile = Scenario()
    """A file from `freemovr swarm`. By default, 20 flies in an empty arena."""
    count: Count | None = None
    """With `preset`: replaces the scenario's."""
    preset: Preset | None = None

    @model_validator(mode="after")
    def _sized_as_its_agents(self) -> Self:
        scenario = self._chosen()
        object.__setattr__(self, "body_plan", self.body_plan or scenario.preset)
        if "size_m" not in self.model_fields_set:
            length_m = scenario.limits.length_m
            width_m = length_m / _SLENDERNESS[scenario.preset]
            object.__setattr__(self, "size_m", (length_m, width_m, width_m))
        return self

    @property
    def has_own_size(self) -> bool:
        return True

    def live(self, habitat: Habitat) -> Iterator[list[Pose]]:
        flock = Flock(self._chosen().within(habitat.arena), habitat.rng, habitat.step_s)
        while True:
            if flock.steps % _LOG_EVERY_STEPS == 0:
                habitat.log.add(MIXTURE, [(habitat.time_s, *flock.mixture.mean(0).tolist())])
            yield flock.bodies()
            flock.step()

    @classmethod
    def report(cls, recording: Recording) -> Iterator[Exhibit]:
        from matplotlib.figure import Figure

        mixture, figure = recording["swarm_mixture"], Figure((10, 2.5), layout="constrained")
        axes = figure.subplots(subplot_kw={"xlabel": "Time (s)", "ylabel": "Weight"})
        for name, colour in STRATEGY_COLOURS.items():
            axes.plot(mixture["time_s"], mixture[name], color=colour, label=name)
        axes.set_ylim(0, 1)
        axes.legend(ncols=len(STRATEGIES))
        yield Plot("The swarm's mixture of strategies, as it learns.", figure)

    def _chosen(self) -> Scenario:
        return self.scenario.changed(
            count=self.count or self.scenario.count, preset=self.preset or self.scenario.preset
        )
