"""Does an animal join a swarm?"""

import numpy as np

from freemovr import Colour, Condition, Experiment, Measure, TrackedAnimal, Trial, World
from freemovr.swarm import (
    STRATEGIES,
    Flock,
    Guest,
    GuestRole,
    Scenario,
    ScenarioOrFile,
    Site,
    open_places,
    preset_for,
)
from freemovr_plugins.worlds import Agents, Blank
from freemovr_plugins.worlds.swimming import eased_effort

_MAX_CATCH_UP_STEPS = 10


class Company(Condition):
    visible: bool = True
    animal_is: GuestRole | None = None
    """In place of the experiment's."""


class Swarm(Experiment):
    """A fish among learning agents, against the same agents unseen. For fishvr."""

    conditions = {"swarm": Company(), "empty": Company(visible=False)}
    measures = {
        "nearest_m": Measure("Mean distance to the nearest agent", unit="m"),
        "centre_m": Measure("Mean distance to the agents' centre", unit="m"),
    }
    trial_s = 60
    lost_after_s = 1
    reacquire_m = 0.05

    scenario: ScenarioOrFile | None = None
    """A file from `freemovr swarm`. By default, ten agents gather at a new place in each trial."""
    animal_is: GuestRole = "neighbour"
    """What the agents make of the real animal."""
    colour: Colour = 0.05
    background: Colour = "white"

    def between_trials(self) -> World:
        return Blank(colour=self.background)

    def start(self, trial: Trial) -> None:
        scenario = (self.scenario or _gathering(trial)).within(trial.rig.arena)
        trial.memory.flock, trial.memory.skipped_steps = Flock(scenario, trial.rng), 0
        trial.memory.efforts = np.ones(len(trial.memory.flock.positions_m))
        trial.memory.length_m = scenario.limits.length_m
        agents = Agents(
            shape="fish" if scenario.preset == "fish" else "sphere",
            size_m=scenario.limits.length_m,
            colour=self.colour,
            background=self.background,
        )
        trial.show(agents if trial.condition.visible else self.between_trials())
        if self.scenario is None:
            trial.log(attractor_m=scenario.attractors[0].position_m)

    def step(self, trial: Trial, animal: TrackedAnimal) -> None:
        memory, role = trial.memory, trial.condition.animal_is or self.animal_is
        flock: Flock = memory.flock
        due = round(trial.elapsed_s / flock.step_s) - memory.skipped_steps - flock.steps
        # While the animal is lost, the world coasts for 0.1 s and then waits. So does the flock.
        memory.skipped_steps += max(due - _MAX_CATCH_UP_STEPS, 0)
        for _ in range(min(due, _MAX_CATCH_UP_STEPS)):
            before = np.linalg.norm(flock.velocities_m_per_s, axis=1)
            flock.step(Guest(animal.position_m, animal.velocity_m_per_s, role))
            speeds = before, np.linalg.norm(flock.velocities_m_per_s, axis=1)
            memory.efforts = eased_effort(memory.efforts, speeds, flock.step_s, memory.length_m)

        ahead_s = trial.elapsed_s - (flock.steps + memory.skipped_steps) * flock.step_s
        velocities = flock.velocities_m_per_s
        positions_m = flock.positions_m + ahead_s * velocities
        if trial.condition.visible:
            trial.stream(
                positions_m=positions_m.astype(np.float32),
                velocities_m_per_s=velocities.astype(np.float32),
                headings_rad=flock.headings_rad.astype(np.float32),
                tail_efforts=memory.efforts.astype(np.float16),
            )
        trial.log(
            nearest_m=np.linalg.norm(positions_m - animal.position_m, axis=1).min(),
            centre_m=animal.distance_m(positions_m.mean(0)),
        )

    def finish(self, trial: Trial) -> None:
        weights = trial.memory.flock.mixture.mean(0)
        trial.log(**{f"weight_{name}": w for name, w in zip(STRATEGIES, weights, strict=True)})


def _gathering(trial: Trial) -> Scenario:
    arena = trial.rig.arena
    (place_m,) = open_places(arena, trial.rng, 1, 0.45 * arena.room_m)
    return Scenario(count=10, preset=preset_for(trial.rig), attractors=(Site(position_m=place_m),))
