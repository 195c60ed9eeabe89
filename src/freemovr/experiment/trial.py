"""One trial: all that an experiment can know, and all that it can do."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from freemovr.errors import InputError, suggestion
from freemovr.experiment.drive import OFF, Drive
from freemovr.experiment.measures import Tally
from freemovr.experiment.sounds import Noise, PureTone, Sound, SoundFile
from freemovr.experiment.subject import Subject
from freemovr.experiment.tracked_animal import TrackedAnimal
from freemovr.experiment.triggers import TrialEvent, Trigger
from freemovr.experiment.zones import Zone
from freemovr.layers import scene_key
from freemovr.partners import Partner
from freemovr.settings import validate
from freemovr.world import World

if TYPE_CHECKING:
    from freemovr.rig import Rig

MAX_LAG_S = 2.0
MAX_STREAM_BYTES = 2**20
_MOST_PREPARED = 100


@dataclass(frozen=True, slots=True)
class TrialResult:
    """A trial that has ended. Its first twelve fields are a row of the `trials` table."""

    trial: int
    block: int
    condition: str
    obj_id: int
    start_s: float
    start_frame: int
    replay_of: int
    parameters: str
    end_s: float
    end_frame: int
    reason: str
    counted: bool
    measures: Mapping[str, float] = field(default_factory=dict)


@dataclass(slots=True)
class Situation:
    """What the runner tells a trial."""

    rig: "Rig"
    number: int
    condition_name: str
    condition: Any
    start_s: float
    now_s: float
    animal: TrackedAnimal
    seed: int
    rng: np.random.Generator
    earlier: Sequence[TrialResult] = ()
    outputs: Sequence[str] = ()
    dt_s: float = 0.0
    others: Callable[[], list[TrackedAnimal]] = list
    inputs: Sequence[str] = ()
    levels: Mapping[str, float] = field(default_factory=dict)
    readings: Sequence[tuple[float, str, float]] = ()
    """Since the previous step. Each is a time, an input's name and its value."""
    subject: Subject = field(default_factory=Subject)
    fired: Callable[[Trigger], TrialEvent | None] = lambda trigger: None
    partners: Callable[[float], list[Partner]] = lambda now_s: []


@dataclass(slots=True)
class Requests:
    """What a trial asks of the runner, which acts once the plugin's method has returned."""

    world: World | None = None
    seed: int = 0
    shown_s: float = 0.0
    lag_s: float = 0.0
    fixed_eye: bool = False
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    arrays_s: float = 0.0
    changed: bool = True
    reason: str | None = None
    values: list[tuple[str, float]] = field(default_factory=list)
    tallies: defaultdict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    notes: list[str] = field(default_factory=list)
    prepared: list[World] = field(default_factory=list)
    clips: list[tuple[float, float]] = field(default_factory=list)
    """How long before now, and how long after."""
    switches: list[tuple[str, Drive]] = field(default_factory=list)
    sounds: list[Sound | None] = field(default_factory=list)
    """None stops those that are playing."""
    live_partners: bool = False
    partners: tuple[Partner, ...] = ()


class Trial:
    """Handed to an Experiment's `start`, `step` and `finish`."""

    __slots__ = ("_length_m", "_requests", "_situation", "_zones", "memory")

    def __init__(self, situation: Situation, requests: Requests) -> None:
        self._situation, self._requests = situation, requests
        self._length_m = situation.rig.body_length_m
        self._zones: dict[Zone, tuple[float, bool, bool]] = {}
        self.memory = SimpleNamespace()
        """Yours, for the length of the trial: `trial.memory.turns = 0`."""

    @property
    def number(self) -> int:
        return self._situation.number

    @property
    def condition(self) -> Any:
        """Read it as `trial.condition.x_m` or `trial.condition["x_m"]`."""
        return self._situation.condition

    @property
    def condition_name(self) -> str:
        return self._situation.condition_name

    @property
    def rig(self) -> "Rig":
        return self._situation.rig

    @property
    def animal(self) -> TrackedAnimal:
        """The focal animal, as last seen."""
        return self._situation.animal

    @property
    def others(self) -> list[TrackedAnimal]:
        """The other animals in that camera frame."""
        return self._situation.others()

    @property
    def partners(self) -> list[Partner]:
        """Those of `set_partners`, predicted to now. A live one that is lost is left out."""
        return self._situation.partners(self.now_s)

    @property
    def now_s(self) -> float:
        """On the rig's clock, as a Ramp needs it."""
        return self._situation.now_s

    @property
    def elapsed_s(self) -> float:
        return self._situation.now_s - self._situation.start_s

    @property
    def dt_s(self) -> float:
        """Since the previous `step`; 0 in the first."""
        return self._situation.dt_s

    @property
    def rng(self) -> np.random.Generator:
        """Random numbers that depend only on the run's seed and the trial's number."""
        return self._situation.rng

    @property
    def earlier(self) -> Sequence[TrialResult]:
        """The trials so far, those before a restart included."""
        return self._situation.earlier

    @property
    def subject(self) -> Subject:
        """Its `facts`, and a `state` of yours that is kept from trial to trial and day to day."""
        return self._situation.subject

    @property
    def world(self) -> Any:
        """The World last shown, or None."""
        return self._requests.world

    @property
    def reason(self) -> str | None:
        """Why it ended; None while it runs."""
        return self._requests.reason

    @property
    def lag_s(self) -> float:
        """Set it to draw the world from where the eye was that long before."""
        return self._requests.lag_s

    @lag_s.setter
    def lag_s(self, lag_s: float) -> None:
        if not 0 <= lag_s <= MAX_LAG_S:
            raise InputError(f"lag_s must be from 0 to {MAX_LAG_S:g} seconds, not {lag_s}.")
        self._requests.changed |= lag_s != self._requests.lag_s
        self._requests.lag_s = float(lag_s)

    @property
    def fixed_eye(self) -> bool:
        """Set it to draw the world from the rig's resting eye: a control without parallax."""
        return self._requests.fixed_eye

    @fixed_eye.setter
    def fixed_eye(self, fixed: bool) -> None:
        self._requests.changed |= bool(fixed) != self._requests.fixed_eye
        self._requests.fixed_eye = bool(fixed)

    def show(self, world: World | None, *, seed: int | None = None) -> None:
        """Shows a world, or with None the safe background. `seed` is the run's by default.

        Its `moment.elapsed_s` starts again unless only `Live` parameters have changed.
        """
        if not (world is None or isinstance(world, World)):
            raise InputError(f"trial.show takes a World, as in `Post(x_m=0.1)`, not {world!r:.80}.")
        requests = self._requests
        seed = self._situation.seed if seed is None else int(seed)
        if not 0 <= seed < 2**63:
            raise InputError(f"A world's seed must be from 0 to 2**63 - 1, not {seed}.")
        if seed == requests.seed and world == requests.world:
            return
        if seed != requests.seed or not _same_scene(world, requests.world):
            requests.shown_s = self.now_s
        if type(world) is not type(requests.world):
            requests.arrays = {}
        requests.world, requests.seed, requests.changed = world, seed, True

    def prepare(self, world: World) -> None:
        """Call it in `start` for a world that comes later in the trial, to have it built ahead."""
        if not isinstance(world, World):
            raise InputError(f"trial.prepare takes a World, not {world!r:.80}.")
        self._requests.prepared = [*self._requests.prepared[-_MOST_PREPARED:], world]

    def update(self, **parameters: Any) -> None:
        """Shows the same world with some parameters changed."""
        if self.world is None:
            raise InputError("trial.update needs a world to change. Call trial.show first.")
        self.show(self.world.changed(**parameters), seed=self._requests.seed)

    def stream(self, **arrays: ArrayLike) -> None:
        """Replaces the world's `moment.arrays`. They describe the present time."""
        if self.world is None:
            raise InputError("trial.stream needs a world to stream to. Call trial.show first.")
        copies = {name: np.array(array) for name, array in arrays.items()}
        for name, array in copies.items():
            if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
                raise InputError(f"trial.stream: {name} must hold only finite numbers.")
            array.flags.writeable = False
        if sum(array.nbytes for array in copies.values()) > MAX_STREAM_BYTES:
            raise InputError(f"trial.stream takes at most {MAX_STREAM_BYTES >> 20} MiB at a time.")
        requests = self._requests
        requests.arrays, requests.arrays_s, requests.changed = copies, self.now_s, True

    def set_partners(self, *partners: Partner, live: bool = False) -> None:
        """Gives the world these partners, as they are now; if `live`, the linked rigs' too."""
        if not all(isinstance(each, Partner) and each.source != "live" for each in partners):
            raise InputError(
                "trial.set_partners takes Partners of your own, as in `Partner(name, pose)`. "
                "For the linked rigs' animals, pass `live=True`."
            )
        if len({each.name for each in partners}) < len(partners):
            raise InputError("trial.set_partners: two partners have one name. Rename one.")
        self._requests.live_partners = bool(live)
        earlier = {each.name: each for each in self._requests.partners}
        self._requests.partners = tuple(
            replace(each, known_s=self.now_s).after(earlier.get(each.name)) for each in partners
        )

    def log(self, **values: ArrayLike) -> None:
        """Records numbers, truth values, or vectors of two or three numbers."""
        for name, value in values.items():
            for label, number in _numbers(name, value):
                self._requests.values.append((label, number))
                self._requests.tallies[label].add(number)

    def note(self, text: str) -> None:
        """Adds a line to the recording's events."""
        self._requests.notes.append(str(text))

    def end(self, reason: str = "done") -> None:
        """Releases the animal once this method has returned. The first reason given stands."""
        if not isinstance(reason, str) or not reason.strip():
            raise InputError(f'trial.end takes a reason, such as "arrived", not {reason!r:.80}.')
        self._requests.reason = self._requests.reason or reason

    def inside(self, zone: Zone) -> bool:
        """True from entering the zone until getting more than its `margin_m` outside."""
        return self._visit(zone)[0]

    def entered(self, zone: Zone) -> bool:
        """True for the step in which the animal comes in from outside. Ask in every step."""
        inside, was_inside = self._visit(zone)
        return inside and not was_inside

    def fired(self, trigger: Trigger) -> TrialEvent | None:
        """The event, with its `treatment`, in the step in which it fires. Ask in every step."""
        if not isinstance(trigger, Trigger):
            raise InputError(f"trial.fired takes a Trigger, not {trigger!r:.80}.")
        return self._situation.fired(trigger)

    def save_clip(self, before_s: float, after_s: float) -> None:
        """Saves the cameras' video from that long before now until that long after."""
        if not (min(before_s, after_s) >= 0 and 0 < before_s + after_s < math.inf):
            raise InputError(
                "trial.save_clip takes the seconds before now and after it, as in "
                f"`save_clip(2, 3)`, not {before_s} and {after_s}."
            )
        self._requests.clips.append((float(before_s), float(after_s)))

    def output(self, name: str, on: bool, *, intensity: float = 1.0) -> None:
        """Switches a digital output. It goes off when the trial ends."""
        self._switch(name, Drive(math.inf, intensity=float(intensity)) if on else OFF)

    def pulse(
        self,
        name: str,
        duration_s: float,
        *,
        rate_hz: float | None = None,
        count: int | None = None,
        intensity: float = 1.0,
    ) -> None:
        """Switches a digital output on for a while, or `count` times. It may outlast the trial."""
        if not 0 < duration_s < math.inf:
            raise InputError(f"A pulse needs a duration above 0 seconds, not {duration_s}.")
        count = 1 if count is None and rate_hz is None else count
        if count is None or count % 1 or (count != 1 and not rate_hz):
            raise InputError(
                "A train needs a rate and a whole number of pulses, as in "
                f"`trial.pulse({name!r}, 0.005, rate_hz=20, count=40)`."
            )
        period_s = 1 / rate_hz if rate_hz and count != 1 else math.inf
        self._switch(name, Drive(float(duration_s), period_s, int(count), float(intensity)))

    def input(self, name: str) -> bool | float:
        """Its present level: true or false, or an analogue input's value, NaN while unknown."""
        digital, level = self._is_digital(name), self._situation.levels[name]
        return level == 1 if digital else level

    def rose(self, name: str) -> list[float]:
        """The times at which a digital input came on, since the previous step."""
        return self._edges(name, 1.0)

    def fell(self, name: str) -> list[float]:
        """The times at which a digital input went off, since the previous step."""
        return self._edges(name, 0.0)

    def samples(self, name: str) -> list[tuple[float, float]]:
        """The time and value of an input's every reading, since the previous step."""
        self._is_digital(name)
        return [(at_s, value) for at_s, of, value in self._situation.readings if of == name]

    def play(self, sound: Sound | str | Path) -> float:
        """Plays a sound, or the WAV file at a path, and returns when it should begin."""
        if isinstance(sound, str | Path):
            sound = validate(SoundFile, {"path": sound}, "trial.play")
        require_playable(sound, self.rig)
        self._requests.sounds.append(sound)
        return self.now_s + sound_lag_s(self.rig)

    def stop_sounds(self) -> None:
        self._requests.sounds.append(None)

    def _switch(self, name: str, drive: Drive) -> None:
        _require_declared(name, "outputs", self._situation.outputs)
        drive.check(name, self.rig.outputs[name])
        self._requests.switches.append((name, drive))

    def _is_digital(self, name: str) -> bool:
        _require_declared(name, "inputs", self._situation.inputs)
        return self.rig.inputs[name].digital

    def _edges(self, name: str, to: float) -> list[float]:
        if not self._is_digital(name):
            raise InputError(f"Input {name} is analogue, and has no edges. Use trial.samples.")
        return [time_s for time_s, value in self.samples(name) if value == to]

    def _visit(self, zone: Zone) -> tuple[bool, bool]:
        """Whether the animal is inside now, and whether it was in the step before."""
        asked_s, inside, was_inside = self._zones.get(zone, (None, False, False))
        if asked_s != self.animal.exposure_s:
            now_inside = zone.contains(
                self.animal.position_m, was_inside=inside, body_length_m=self._length_m
            )
            inside, was_inside = now_inside, now_inside if asked_s is None else inside
            self._zones[zone] = (self.animal.exposure_s, inside, was_inside)
        return inside, was_inside


def sound_lag_s(rig: "Rig") -> float:
    """From asking for a sound to its onset, as the rig file has it."""
    return rig.sound.buffer_s + rig.sound.delay_s if rig.sound else 0.0


def require_playable(sound: Sound, rig: "Rig") -> None:
    if not isinstance(sound, PureTone | Noise | SoundFile):
        raise InputError(
            f"trial.play takes a PureTone, a Noise, a SoundFile or a path, not {sound!r:.80}."
        )
    if rig.sound is None:
        raise InputError(
            f"Rig {rig.name} cannot play a sound. For the computer's default sound card, add "
            "`sound: {}` to its file."
        )
    sound.check(rig.sound)


def _require_declared(name: str, kind: str, declared: Sequence[str]) -> None:
    if name not in declared:
        raise InputError(
            f"{name!r} is not among the experiment's `{kind}`. "
            f"{suggestion(name, declared)} Declare it: `{kind} = [{name!r}]`."
        )


def _same_scene(first: World | None, second: World | None) -> bool:
    return first is not None and second is not None and scene_key(first) == scene_key(second)


def _numbers(name: str, value: ArrayLike) -> list[tuple[str, float]]:
    if isinstance(value, float | int):
        return [(name, float(value))]
    array = np.asarray(value)
    if array.dtype.kind not in "biuf" or array.shape not in ((), (2,), (3,)):
        raise InputError(
            f"trial.log: {name} must be a number, or a vector of two or three, not "
            f"{value!r:.80}. For text, use trial.note."
        )
    if not array.shape:
        return [(name, float(array))]
    return [(f"{name}.{axis}", float(part)) for axis, part in zip("xyz", array, strict=False)]
