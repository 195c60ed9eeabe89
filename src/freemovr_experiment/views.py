"""What is on the screens, in the form that travels, and tapes of it for open-loop replay."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from freemovr.errors import InputError
from freemovr.experiment.drive import Drive
from freemovr.experiment.sounds import Sound
from freemovr.experiment.trial import Requests
from freemovr.experiment.triggers import TrialEvent
from freemovr.layers import require_findable
from freemovr.partners import Partner
from freemovr.plugins import Plugins, plugin_name
from freemovr.world import Ramp, World
from freemovr.world_state import WorldSpec

MAX_TAPE_BYTES = 512 * 2**20
_BYTES_PER_CUE = 2000


@dataclass(frozen=True, slots=True, eq=False)
class OnScreen:
    world: WorldSpec | None = None
    started_s: float = 0.0
    lag_s: float = 0.0
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    arrays_s: float = 0.0
    fixed_eye: bool = False

    def later(self, by_s: float) -> "OnScreen":
        """The same pictures, that much later."""
        world = self.world and self.world._replace(parameters=_delay(self.world.parameters, by_s))
        return replace(
            self, world=world, started_s=self.started_s + by_s, arrays_s=self.arrays_s + by_s
        )


def _delay(value: Any, by_s: float) -> Any:
    if isinstance(value, list):
        return [_delay(item, by_s) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == Ramp.model_fields.keys():
        return {**value, "reference_s": value["reference_s"] + by_s}
    return {key: _delay(item, by_s) for key, item in value.items()}


def world_spec(world: World | None, seed: int, plugins: Plugins | None) -> WorldSpec | None:
    """With `plugins`, also makes sure that a display will find this very world by its name."""
    if world is None:
        return None
    name = require_findable(world, plugins) if plugins else plugin_name(type(world))
    return WorldSpec(name, json.loads(world.model_dump_json()), seed)


def requested_view(requests: Requests, plugins: Plugins | None) -> OnScreen:
    world = world_spec(requests.world, requests.seed, plugins)
    return OnScreen(
        world,
        requests.shown_s,
        requests.lag_s,
        requests.arrays,
        requests.arrays_s,
        requests.fixed_eye,
    )


@dataclass(frozen=True, slots=True)
class TapeEntry:
    elapsed_s: float
    view: OnScreen | None
    switches: list[tuple[str, Drive]]
    sounds: list[Sound | None]
    events: list[TrialEvent]


@dataclass
class Tape:
    """All that one trial showed, switched and played."""

    trial: int
    start_s: float
    duration_s: float = 0.0
    cues: list[TapeEntry] = field(default_factory=list)
    partners: list[tuple[float, list[Partner]]] = field(default_factory=list)
    """By the time since its start."""
    _bytes: int = 0

    def add(self, cue: TapeEntry) -> None:
        arrays = cue.view.arrays.values() if cue.view else ()
        self._grow(_BYTES_PER_CUE + sum(array.nbytes for array in arrays))
        self.cues.append(cue)

    def add_partners(self, elapsed_s: float, partners: list[Partner]) -> None:
        if not self.partners or partners != self.partners[-1][1]:
            self._grow(_BYTES_PER_CUE // 2 * len(partners))
            self.partners.append((elapsed_s, partners))

    def _grow(self, size_bytes: int) -> None:
        self._bytes += size_bytes
        if self._bytes > MAX_TAPE_BYTES:
            raise InputError(
                f"A trial that is to be replayed has outgrown {MAX_TAPE_BYTES >> 20} MiB. "
                "Shorten it with trial_s."
            )


class TapePlayer:
    def __init__(self, tape: Tape, start_s: float) -> None:
        self.tape, self._start_s, self._next = tape, start_s, 0

    def due(self, now_s: float) -> TapeEntry:
        """The cues since the last call, as one."""
        # The slack keeps rounding from putting a cue off by a whole camera frame.
        elapsed_s, cues = now_s - self._start_s + 1e-6, self.tape.cues
        view, switches, sounds, events = None, [], [], []
        while self._next < len(cues) and cues[self._next].elapsed_s <= elapsed_s:
            view = cues[self._next].view or view
            switches += cues[self._next].switches
            sounds += cues[self._next].sounds
            events += cues[self._next].events
            self._next += 1
        view = view and view.later(self._start_s - self.tape.start_s)
        return TapeEntry(elapsed_s, view, switches, sounds, events)

    def finished(self, now_s: float) -> bool:
        return now_s - self._start_s + 1e-6 >= self.tape.duration_s
