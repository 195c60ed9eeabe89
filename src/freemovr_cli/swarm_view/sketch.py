"""A flock as lines and dots. The page and the video both draw these."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from freemovr import se3
from freemovr.arrays import Floats
from freemovr.rig.arena import Arena
from freemovr.rig.wireframe import wireframe
from freemovr.swarm.flock import Decision, Flock
from freemovr.swarm.proposals import STRATEGIES, STRATEGY_COLOURS

GOLD, RED, BLUE = STRATEGY_COLOURS["attractor"], "#ff5c5c", STRATEGY_COLOURS["plume"]
MAX_AGENTS_WITH_GHOSTS = 60
MAX_ODOUR_DOTS = 1500
_CIRCLE = wireframe(Arena(shape="cylinder", lower_m=(-1, -1, 0), upper_m=(1, 1, 0)))


@dataclass(frozen=True)
class Layer:
    name: str
    kind: Literal["lines", "dots"]
    points: Floats
    """(..., 3). For lines, each pair is a segment."""
    colour: str
    alpha: float = 1.0
    size_px: float = 1.0
    size_m: float | None = None
    """A dot's diameter, in place of `size_px`."""


def sketch(flock: Flock) -> list[Layer]:
    """From the back to the front."""
    positions_m = flock.positions_m
    tails_m = positions_m - flock.scenario.width_m / 50 * flock.poses[:, :3, 0]
    size_px = 5 if len(positions_m) <= 500 else 3
    return [
        Layer("arena", "lines", wireframe(flock.scenario.walls), "#4d5b6e"),
        Layer("odour", "dots", _stipple(flock), BLUE, 0.4, size_px=3),
        *_sites(flock),
        *_ghosts(flock),
        Layer("tails", "lines", np.stack([positions_m, tails_m], 1), "#ffffff", 0.8, size_px / 3),
        Layer("agents", "dots", positions_m, "#ffffff", size_px=size_px),
    ]


def _sites(flock: Flock) -> list[Layer]:
    scenario, layers = flock.scenario, []
    for name, colour, balls in (
        ("attractors", GOLD, flock.attractors),
        ("repellents", RED, flock.repellents),
        ("plumes", BLUE, None),
    ):
        centres_m = np.reshape([site.position_m for site in getattr(scenario, name)], (-1, 3))
        if balls:
            for centre_m, radius_m in zip(balls.centres_m, balls.radii_m, strict=True):
                layers.append(Layer("rim", "lines", centre_m + radius_m * _CIRCLE, colour, 0.5))
                if scenario.walls.size_m[2]:
                    layers.append(Layer("ball", "dots", centre_m, colour, 0.1, size_m=2 * radius_m))
        # A stalk to the floor's level shows how high each one is.
        feet_m = centres_m * (1, 1, 0) + (0, 0, scenario.walls.lower_m[2])
        layers.append(Layer("stalks", "lines", np.stack([centres_m, feet_m], 1), colour, 0.35))
        layers.append(Layer(name, "dots", centres_m, colour, size_px=13))
    return layers


def _ghosts(flock: Flock) -> list[Layer]:
    """The arc of each proposal, bright for the one that won."""
    if (decision := flock.decision) is None:
        return []
    shown = slice(MAX_AGENTS_WITH_GHOSTS)
    arcs_m = _arcs_m(flock, decision, shown, 4)
    segments_m = np.stack([arcs_m[:, :, :-1], arcs_m[:, :, 1:]], axis=3)
    won = decision.best[shown, None] == np.arange(decision.scores.shape[1])
    return [
        Layer("ghosts", "lines", segments_m[(decision.strategies[shown] == c) & which], colour, a)
        for which, a in ((~won, 0.4), (won, 1.0))
        for c, colour in enumerate(STRATEGY_COLOURS.values())
    ]


def _arcs_m(flock: Flock, decision: Decision, agents: slice, points: int) -> Floats:
    """Where each proposal leads, up to the horizon: (agents, candidates, points, 3)."""
    times_s = np.linspace(0, flock.motion.horizon_s, points)
    twists = decision.twists[agents, :, None] * times_s[:, None]
    return se3.moved(decision.starts[agents, None, None], twists)[..., :3, 3]


def proposals_of(flock: Flock, agent: int) -> list[dict[str, Any]]:
    """What one agent weighed in the last step, the winner first, as JSON values."""
    if (decision := flock.decision) is None:
        return []
    (arcs_m,) = _arcs_m(flock, decision, slice(agent, agent + 1), 16)
    return [
        {
            "strategy": STRATEGIES[decision.strategies[agent, candidate]],
            "score": float(decision.scores[agent, candidate]),
            "terms": {name: float(term[agent, candidate]) for name, term in decision.terms.items()},
            "arc_m": arcs_m[candidate].round(7).tolist(),
        }
        for candidate in np.argsort(-decision.scores[agent], kind="stable")
    ]


def _stipple(flock: Flock) -> Floats:
    """Dots as dense as the odour. Each cell's keeps its place, so that they do not flicker."""
    plume = flock.plume
    if not plume.has_odour:
        return np.empty((0, 3))
    amounts = plume.amounts.ravel()
    faint = 1e3 * flock.scenario.odour.threshold / amounts.size
    shares = np.random.default_rng(0).random((amounts.size, 4), np.float32)
    shown = amounts > shares[:, 3] * max(
        faint, amounts.sum() / min(MAX_ODOUR_DOTS, amounts.size / 3)
    )
    arena = flock.scenario.walls
    spread_m = np.minimum(plume.cell_m, arena.size_m)
    points_m = plume.centres_m.reshape(-1, 3)[shown] + (shares[shown, :3] - 0.5) * spread_m
    return points_m[arena.clearance_m(points_m) > 0]
