"""The agents, and one step of their lives: propose, score, move, learn."""

import math
from dataclasses import dataclass
from functools import reduce
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from freemovr import se3
from freemovr.arrays import Floats, squares
from freemovr.errors import InputError
from freemovr.geometry.pose import Pose
from freemovr.swarm import proposals, walls
from freemovr.swarm.critic import Balls, Critic
from freemovr.swarm.plume import Plume
from freemovr.swarm.scenario import Scenario

GuestRole = Literal["neighbour", "attractor", "repellent"]
STEP_S = 0.01


@dataclass(frozen=True)
class Guest:
    """A real animal among the agents. In every role they keep their spacing from it."""

    position_m: ArrayLike
    velocity_m_per_s: ArrayLike = (0.0, 0.0, 0.0)
    role: GuestRole = "neighbour"
    radius_m: float | None = None
    """As an attractor's or a repellent's."""


@dataclass(frozen=True)
class Decision:
    """What each agent weighed in the last step. Axes are agent, then candidate."""

    starts: Floats
    strategies: np.ndarray
    twists: Floats
    scores: Floats
    best: np.ndarray
    rewards: Floats
    terms: dict[str, Floats]
    """Those of the critic, which add up to `scores`."""


class Flock:
    """The scenario needs an arena: see `Scenario.within`. One seed gives one run.

    Large arrays are in Fortran's order, which makes NumPy's inner loops run along the agents.
    """

    def __init__(
        self, scenario: Scenario, seed: int | np.random.Generator = 0, step_s: float = STEP_S
    ) -> None:
        if not 0 < step_s <= 1:
            raise InputError(f"A swarm's step must be above 0 and at most 1 s, not {step_s}.")
        self.step_s, self.steps, self._rng = step_s, 0, np.random.default_rng(seed)
        arena, odour, count = scenario.walls, scenario.odour, scenario.count
        diffusion = odour.diffusion_m2_per_s
        diffusion = scenario.width_m**2 / 50 if diffusion is None else diffusion
        self.plume = Plume(arena.lower_m, arena.upper_m, odour.cells, diffusion, odour.decay_per_s)
        self._adopt(scenario)
        self.plume.advance(odour.head_start_s)

        self.twists = np.zeros((count, 6), order="F")
        """In each body's frame: rad/s, then m/s."""
        self.twists[:, 2] = self._rng.uniform(-math.pi, math.pi, count)
        self.poses = np.asfortranarray(se3.exp(self.twists))
        """`arena_from_body`, (agents, 4, 4). A body flies along its +x."""
        self.poses[:, :3, 3] = walls.open_places(arena, self._rng, count, self._critic.margin_m)
        self.twists[:] = (0, 0, 0, self.motion.min_speed_m_per_s, 0, 0)
        self.logits = np.zeros((count, len(proposals.STRATEGIES)), order="F")
        self.mixture = self._mix(self._aims(self.attractors))
        """Each agent's chance of each strategy. One with nothing to aim at gets none."""
        self.decision: Decision | None = None

    @property
    def time_s(self) -> float:
        return self.steps * self.step_s

    @property
    def positions_m(self) -> Floats:
        return self.poses[:, :3, 3]

    @property
    def velocities_m_per_s(self) -> Floats:
        return np.einsum("aij,aj->ai", self.poses[:, :3, :3], self.twists[:, 3:])

    @property
    def headings_rad(self) -> Floats:
        return np.arctan2(self.poses[:, 1, 0], self.poses[:, 0, 0])

    def bodies(self) -> list[Pose]:
        return list(map(Pose, self.positions_m.tolist(), se3.quaternions(self.poses).tolist()))

    def can_become(self, scenario: Scenario) -> bool:
        """Whether these agents and this plume can carry on in another scenario."""
        fixed = ("arena", "count", "preset", "motion", "odour")
        return all(getattr(scenario, key) == getattr(self.scenario, key) for key in fixed)

    def become(self, scenario: Scenario) -> None:
        """Changes the sites, the weights or the learning in mid-flight."""
        if not self.can_become(scenario):
            raise InputError("Another arena, count, preset, motion or odour needs a new Flock.")
        self._adopt(scenario)

    @np.errstate()  # puts back the buffer's size
    def step(self, guest: Guest | None = None) -> None:
        np.setbufsize(512)  # NumPy copies rows that are shorter than its buffer
        scenario, motion, rng = self.scenario, self.motion, self._rng
        self.plume.advance(self.step_s)
        attractors, repellents, bodies_m, velocities = self._company(guest)
        starts, starts_m, aims = self.poses, self.positions_m, self._aims(attractors)
        self.mixture = self._mix(aims)

        strategies = proposals.draw_strategies(rng, self.mixture, scenario.candidates)
        twists = self._proposer.propose(rng, strategies, starts[:, :3, :3], self.twists, aims)
        moves_m = se3.displacements(starts[:, None], twists * motion.horizon_s)
        ends_m = moves_m + starts_m[:, None]
        drifts_m = velocities * motion.horizon_s
        collision = self._critic.collision(moves_m, bodies_m, drifts_m)
        terms = self._critic.terms(ends_m, attractors, repellents, collision)
        scores = reduce(np.add, terms.values())
        best = scores.argmax(1)
        chosen = best * len(best) + np.arange(len(best))  # in Fortran's order

        kept = math.exp(-self.step_s / motion.inertia_s) if motion.inertia_s else 0.0
        self.twists = kept * self.twists + (1 - kept) * twists.T.reshape(6, -1).take(chosen, 1).T
        self.poses = se3.made_rigid(se3.moved(starts, self.twists * self.step_s))
        walls.reflect(scenario.walls, self._skin_m, self.poses, self.twists, starts_m)

        # The reward is what choosing gained. Where all moves are alike, nothing is learnt.
        rewards = np.tanh((scores.T.take(chosen) - scores.T).sum(0) / scenario.candidates)
        eta = scenario.learning_per_s * self.step_s
        self.logits *= math.exp(-scenario.forgetting_per_s * self.step_s)
        self.logits += proposals.reinforce(self.mixture, strategies.T.take(chosen), rewards, eta)
        self.decision = Decision(starts, strategies, twists, scores, best, rewards, terms)
        self.steps += 1

    def _adopt(self, scenario: Scenario) -> None:
        self.scenario, self.motion = scenario, scenario.limits
        self.attractors = Balls.of(scenario, scenario.attractors, repels=False)
        self.repellents = Balls.of(scenario, scenario.repellents, repels=True)
        self.plume.set_sources((plume.position_m, plume.rate_per_s) for plume in scenario.plumes)
        self._proposer, self._critic = proposals.Proposer(scenario), Critic(scenario, self.plume)
        self._skin_m = min(self.motion.length_m, self._critic.margin_m) / 2

    def _company(self, guest: Guest | None) -> tuple[Balls, Balls, Floats, Floats]:
        """Attractors, repellents, and the positions and velocities of all bodies."""
        attractors, repellents = self.attractors, self.repellents
        if guest is None:
            return attractors, repellents, self.positions_m, self.velocities_m_per_s
        position_m, velocity = np.array([guest.position_m, guest.velocity_m_per_s], float)
        if not np.isfinite([position_m, velocity]).all():
            raise InputError(f"A guest needs a finite position and velocity, not {guest}.")
        repels = guest.role == "repellent"
        radius_m = guest.radius_m or self.scenario.usual_radius_m(repels=repels)
        if repels:
            repellents = repellents.plus(position_m, radius_m)
        elif guest.role == "attractor":
            attractors = attractors.plus(position_m, radius_m)
        bodies_m = np.vstack([self.positions_m, position_m])
        return attractors, repellents, bodies_m, np.vstack([self.velocities_m_per_s, velocity])

    def _aims(self, attractors: Balls) -> Floats:
        """Unit vectors to the nearest attractor and up the plume; zero where there is none."""
        positions_m = self.positions_m
        aims = np.zeros((len(positions_m), 2, 3), order="F")
        if attractors:
            nearest = attractors.gaps_m(positions_m).argmin(1) if len(attractors) > 1 else [0]
            aims[:, 0] = attractors.centres_m.T.take(nearest, 1).T - positions_m
        if self.plume.has_odour:
            aims[:, 1] = self.plume.gradient_per_m(positions_m, self.scenario.odour.threshold)
        lengths = np.sqrt(squares(aims.T)).T[..., None]
        return aims / np.where(lengths > 0, lengths, np.inf)

    def _mix(self, aims: Floats) -> Floats:
        logits = self.logits.copy("F")
        logits[:, proposals.ATTRACTOR : proposals.PLUME + 1][~aims.any(-1)] = -np.inf
        return proposals.softmax(logits)
