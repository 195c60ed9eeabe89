"""The flock behind the page. It moves only while a page asks for frames."""

import math
import shlex
import time
from collections import deque
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import Body, FastAPI
from fastapi.responses import JSONResponse
from pydantic import Field

from freemovr.errors import InputError
from freemovr.rig.wireframe import wireframe
from freemovr.settings import Settings, Vector, validate
from freemovr.swarm import Flock, Scenario
from freemovr.swarm.proposals import STRATEGY_COLOURS
from freemovr_cli.swarm_view.refusals import changed
from freemovr_cli.swarm_view.scenarios import ScenarioFile, SpareCopy, tidied
from freemovr_cli.swarm_view.sketch import Layer, proposals_of, sketch
from freemovr_web import page_app

HISTORY_S = 60
MAX_UNDOS = 1000
_STEPS_PER_SAMPLE = 20
_MAX_WORK_S = 0.05
"""For one frame. A flock that needs more runs slowly, and the page stays lively."""
_MAX_GAP_S = 0.25

Kind = Literal["attractors", "repellents", "plumes"]
Json = Annotated[dict[str, Any], Body()]


class Placing(Settings):
    kind: Kind
    position_m: Vector


class Asking(Settings):
    speed: Annotated[float, Field(ge=0, le=10)] = 1.0
    """Simulated seconds in a second."""
    height_m: Annotated[float, Field(ge=-1000, le=1000)] | None = None
    """Of the plane on which a click places things."""
    agent: Annotated[int, Field(ge=0)] | None = None
    """The one whose decision is wanted."""


class Removal(Settings):
    """By value, since a site's number changes when another is removed."""

    kind: Kind
    site: dict[str, Any]


class Studio:
    def __init__(
        self, scenario: Scenario, seed: int, file: ScenarioFile, spare: SpareCopy | None = None
    ) -> None:
        self._seed, self._file, self._saved, self._spare = seed, file, scenario, spare
        self._before: deque[Scenario] = deque(maxlen=MAX_UNDOS)
        self._undone: deque[Scenario] = deque()
        self._begin(scenario)

    @property
    def unsaved(self) -> bool:
        return self.flock.scenario != self._saved

    def restart(self) -> None:
        self._begin(self.flock.scenario)

    def change(self, changes: dict[str, Any]) -> None:
        """Replaces fields of the scenario. The agents fly on, unless they cannot."""
        if "arena" in changes:
            raise InputError("The arena comes from the rig. Start `freemovr swarm` with another.")
        before = self.flock.scenario
        if (scenario := changed(before, changes)) != before:
            self._adopt(scenario)
            self._before.append(before)
            self._undone.clear()

    def undo(self) -> None:
        self._go_back(self._before, self._undone)

    def redo(self) -> None:
        self._go_back(self._undone, self._before)

    def remove(self, removal: Removal) -> None:
        sites = [
            site.model_dump(mode="json") for site in getattr(self.flock.scenario, removal.kind)
        ]
        if removal.site not in sites:
            raise InputError("That site has been changed or removed already. Look again.")
        sites.remove(removal.site)
        self.change({removal.kind: sites})

    def place(self, placing: Placing) -> None:
        scenario = self.flock.scenario
        position_m = tidied(placing.position_m, scenario.walls)
        if scenario.walls.clearance_m(position_m) < 0:
            raise InputError("That is outside the arena. Click inside the bright outline.")
        sites = getattr(scenario, placing.kind)
        self.change({placing.kind: [*sites, {"position_m": position_m}]})

    def save(self) -> str:
        path = self._file.save(self.flock.scenario)
        self._saved, setting = self.flock.scenario, shlex.quote(f"scenario={path}")
        self._keep_spare()
        return (
            f"Saved {path}. Use it with --experiment swarm --set {setting}, or with "
            f"--animal se3_swarm --animal-set {setting}"
        )

    def frame(self, asking: Asking) -> dict[str, Any]:
        kept_up = self._advance(asking.speed)
        flock, layers = self.flock, sketch(self.flock)
        spare, agent = self._spare, asking.agent or 0
        chosen = asking.agent is not None and agent < flock.scenario.count
        if asking.height_m is not None:
            outline_m = wireframe(flock.scenario.walls, asking.height_m)
            layers.insert(1, Layer("plane", "lines", outline_m, "#a9bcd4", size_px=1.5))
        return {
            "time_s": flock.time_s,
            "kept_up": kept_up,
            "scenario": flock.scenario.model_dump(mode="json"),
            "usual_radius_m": {
                kind: flock.scenario.usual_radius_m(repels=kind == "repellents")
                for kind in ("attractors", "repellents")
            },
            "unsaved": self.unsaved,
            "spare": spare and {"path": str(spare.path or ""), "trouble": spare.trouble},
            "can_undo": bool(self._before),
            "can_redo": bool(self._undone),
            "proposals": proposals_of(flock, agent) if chosen else [],
            "layers": [
                vars(layer) | {"points": layer.points.ravel().round(5).tolist()} for layer in layers
            ],
            "strategies": STRATEGY_COLOURS,
            "history": [*self._history, self._sample()],
        }

    def step(self) -> None:
        self.flock.step()
        if self.flock.steps % _STEPS_PER_SAMPLE == 0:
            self._history.append(self._sample())

    def _go_back(self, source: deque[Scenario], other: deque[Scenario]) -> None:
        if source:
            other.append(self.flock.scenario)
            self._adopt(source.pop())

    def _adopt(self, scenario: Scenario) -> None:
        if self.flock.can_become(scenario):
            self.flock.become(scenario)
        else:
            self._begin(scenario)
        self._keep_spare()

    def _keep_spare(self) -> None:
        if self._spare and self.unsaved:
            self._spare.keep(self.flock.scenario)
        elif self._spare:
            self._spare.discard()

    def _begin(self, scenario: Scenario) -> None:
        self.flock, self._due_steps = Flock(scenario, self._seed), 0.0
        samples = round(HISTORY_S / self.flock.step_s / _STEPS_PER_SAMPLE)
        self._history = deque([self._sample()], samples)
        self._asked_s = time.monotonic()

    def _advance(self, speed: float) -> bool:
        flock, now_s = self.flock, time.monotonic()
        self._due_steps += speed * min(now_s - self._asked_s, _MAX_GAP_S) / flock.step_s
        steps, self._asked_s = math.floor(self._due_steps), now_s
        self._due_steps -= steps
        for _ in range(steps):
            if time.monotonic() - now_s > _MAX_WORK_S:
                return False
            self.step()
        return True

    def _sample(self) -> list[float]:
        return np.round([self.flock.time_s, *self.flock.mixture.mean(0)], 3).tolist()


def studio_app(studio: Studio) -> FastAPI:
    """Its handlers are coroutines, so they run one at a time and the studio needs no lock."""
    app = page_app(Path(__file__).with_name("data"))

    @app.post("/frame")
    async def frame(body: Json) -> JSONResponse:
        return JSONResponse(studio.frame(validate(Asking, body, "/frame")))

    @app.post("/place")
    async def place(body: Json) -> None:
        studio.place(validate(Placing, body, "/place"))

    @app.post("/change")
    async def change(body: Json) -> None:
        studio.change(body)

    @app.post("/remove")
    async def remove(body: Json) -> None:
        studio.remove(validate(Removal, body, "/remove"))

    @app.post("/undo")
    async def undo() -> None:
        studio.undo()

    @app.post("/redo")
    async def redo() -> None:
        studio.redo()

    @app.post("/step")
    async def step() -> None:
        studio.step()

    @app.post("/restart")
    async def restart() -> None:
        studio.restart()

    @app.post("/save")
    async def save() -> dict[str, str]:
        return {"message": studio.save()}

    return app
