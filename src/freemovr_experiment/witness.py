"""Poses the worlds as the displays do, to record virtual animals and stimuli that miss a screen."""

import math
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from freemovr import Layers, Log, Moment, Pose, Rig, Scene, Tracks, World, WorldState
from freemovr.arrays import Floats
from freemovr.layers import read_world, scene_key
from freemovr.partners import Partner, present, read_cast
from freemovr.plugins import Plugins, explain
from freemovr.scene.posable import Undoing
from freemovr.scene.whereabouts import poses_of
from freemovr.tables.virtual_tables import STIMULI, VIRTUAL_ANIMALS
from freemovr.world import for_building, for_posing
from freemovr.world_state import NO_TRIAL, WorldSpec
from freemovr_experiment.apart import Apart
from freemovr_experiment.coverage import Coverage
from freemovr_experiment.lines.switchboard import SOURCE
from freemovr_experiment.lock_on import animals_in
from freemovr_experiment.views import OnScreen

LOOK_EVERY_S = 0.05
UNSEEN, LACKING = "falls where no projector", "may lack rows"
"""In its warnings, for a simulation to repeat them by."""
_HEIGHTS = (0, 1 / 6, -1 / 6)
"""Above the resting eye, in heights of the arena: a rehearsal cannot know where an animal keeps."""
_KEPT_SCENES = 8
_KEPT_STATES = 1000
_BEHIND = "A world hangs, crashes or takes too long to build or pose. Make it simpler."
_DECIMALS = 6
"""A micrometre. More would only fill the disk."""


class Understudy:
    """Builds and poses worlds without drawing them."""

    def __init__(self, rig: Rig, plugins: Plugins | None) -> None:
        self.coverage, self.plugins = Coverage(rig), plugins
        self._built: OrderedDict[Hashable, tuple[Scene, World] | Exception] = OrderedDict()
        self._read: tuple[WorldSpec, World] | None = None

    def forget(self) -> None:
        self._built.clear()

    def world(self, spec: WorldSpec) -> World:
        if self._read is None or self._read[0] is not spec:
            self._read = spec, read_world(spec, self.plugins)
        return self._read[1]

    @contextmanager
    def posed(self, world: World, moment: Moment) -> Iterator[Scene]:
        key = scene_key(world), moment.seed
        if key not in self._built:
            scene, builder = Scene(moment.seed), for_building(world)
            try:
                builder.build(scene)
                self._built[key] = scene, builder
            except Exception as error:  # kept, so as not to build it again on every frame
                self._built[key] = error
            if len(self._built) > _KEPT_SCENES:
                self._built.popitem(last=False)
        self._built.move_to_end(key)
        if isinstance(built := self._built[key], Exception):
            raise built.with_traceback(None)
        with Undoing():
            for_posing(world, built[1]).pose(built[0], moment)
            yield built[0]


class Preview:
    """What a rehearsal finds in the worlds that it is shown, from about the resting eye."""

    def __init__(self, rig: Rig, plugins: Plugins | None = None) -> None:
        self.understudy, self._rig = Understudy(rig, plugins), rig
        self.virtual_animals = 0
        """The most that were on show at once."""
        self.remarks: list[str] = []
        """Warnings that are not about worlds."""
        self._seen: dict[tuple[str, str], bool] = {}

    def look(
        self,
        view: OnScreen,
        time_s: float,
        where: str,
        heading_rad: float = 0.0,
        partners: Sequence[Partner] = (),
    ) -> None:
        if view.world:
            eye = Pose.from_heading(self._rig.resting_eye_m, heading_rad)
            elapsed_s, seed = time_s - view.started_s, view.world.seed
            moment = Moment(
                time_s, elapsed_s, eye, seed, view.arrays, view.arrays_s, tuple(partners)
            )
            self.look_at(self.understudy.world(view.world), moment, where)

    def look_at(self, world: World, moment: Moment, where: str) -> None:
        with self.understudy.posed(world, moment) as scene:
            count = len(_animals(world, scene, moment.eye)[0])
            self.virtual_animals = max(self.virtual_animals, count)
            for share in _HEIGHTS:
                rise_m = (0, 0, share * self._rig.arena.size_m[2])
                eye = Pose(np.add(moment.eye.position_m, rise_m), moment.eye.orientation_xyzw)
                on_screen = self.understudy.coverage.on_screen(scene, eye)
                for name, seen in on_screen.items():
                    self._seen[where, name] = seen or self._seen.get((where, name), False)
                if all(on_screen.values()):
                    break

    @property
    def warnings(self) -> list[str]:
        return self.remarks + [
            f"{where}: seen from the arena's middle, {name!r} {UNSEEN} of "
            f"{self._rig.name} lights the screen. Move it, or the animal may never see it."
            for (where, name), seen in self._seen.items()
            if not seen
        ]


@dataclass(slots=True)
class _Stretch:
    start_s: float
    end_s: float = math.nan
    looks: int = 0
    misses: int = 0


class Witness:
    """Fills `virtual_animals` and `stimuli`.

    If `live`, a child process does it, which finds the worlds by the understudy's plugins.
    """

    def __init__(self, understudy: Understudy, rig: Rig, log: Log, *, live: bool) -> None:
        self._scribe, self._rig, self._log = _Scribe(log, rig, understudy), rig, log
        self._states: deque[WorldState] = deque(maxlen=_KEPT_STATES)
        self._files = understudy.plugins.files if live and understudy.plugins else None
        self._child: Apart | None = None
        self._told: WorldState | None = None
        self._time_s = 0.0
        if self._files is not None:
            understudy.forget()

    def note(
        self, state: WorldState | None, tracks: Tracks | None, linked: Mapping[str, Partner]
    ) -> None:
        """Takes each state that is published, each camera frame, and the linked rigs' animals."""
        if self._files is not None:  # not before, as a Runner may be made only to check a plan
            self._child = Apart(self._log, _scribe_apart, self._rig, self._files)
            self._files = None
        if state:
            self._states.append(state)
        if tracks is None:
            return
        states, self._time_s = self._states, tracks.exposure_s
        while len(states) > 1 and states[1].effective_s <= tracks.exposure_s:
            states.popleft()
        if not states or states[0].effective_s > tracks.exposure_s:
            return
        news = None if states[0] is self._told else states[0]
        if not self._child:
            self._scribe.watch(news, tracks, linked)
        elif not self._child.call("watch", news, tracks, dict(linked)):
            self._scribe.warn(self._time_s, "behind", _BEHIND)
            return
        self._told = states[0]

    def finish(self) -> None:
        """Never waits. A live run then calls `close`."""
        self._scribe.finish()
        if self._child and not self._child.call("finish"):
            self._scribe.warn(self._time_s, "behind", _BEHIND)

    def close(self, beat: Callable[[], object] = lambda: None) -> None:
        """Waits a few seconds at most for the last rows, and calls `beat` meanwhile."""
        child, self._child = self._child, None
        if child and not child.close(beat):
            self._scribe.warn(self._time_s, "behind", _BEHIND)


def _scribe_apart(log: Log, rig: Rig, files: list[Path]) -> "_Scribe":
    return _Scribe(log, rig, Understudy(rig, Plugins(files)))


class _Scribe:
    def __init__(self, log: Log, rig: Rig, understudy: Understudy) -> None:
        self._understudy, self._rig, self._log = understudy, rig, log
        self._state: WorldState | None = None
        self._stretches: dict[str, _Stretch] = {}
        self._trial, self._looked_s = NO_TRIAL, -math.inf
        self._eye = Pose(rig.resting_eye_m)
        self._said: set[str] = set()

    def finish(self) -> None:
        self._close(*self._stretches)

    def watch(self, news: WorldState | None, tracks: Tracks, linked: Mapping[str, Partner]) -> None:
        """`news` is None while the state stays the same."""
        state = self._state = news or self._state
        assert state
        try:
            if state.trial != self._trial:
                self._close(*self._stretches)
                self._trial, self._looked_s = state.trial, -math.inf
            if state.world:
                self._record(state, state.world, tracks, linked)
            else:
                self._close(*self._stretches)
        except (Exception, SystemExit) as error:
            self.warn(tracks.exposure_s, state.world.name if state.world else "", explain(error))

    def _record(
        self, state: WorldState, spec: WorldSpec, tracks: Tracks, linked: Mapping[str, Partner]
    ) -> None:
        time_s, world = tracks.exposure_s, self._understudy.world(spec)
        looks = state.trial != NO_TRIAL and time_s - self._looked_s > LOOK_EVERY_S - 1e-6
        if not (looks or _has_animals(world)):
            return
        eye = self._eye_for(state, tracks)
        elapsed_s = time_s - state.started_s
        known = present(read_cast(state.arrays), linked, time_s - self._rig.eye.lost_after_s)
        partners = tuple(each.predicted(time_s, self._rig.eye.max_prediction_s) for each in known)
        moment = Moment(time_s, elapsed_s, eye, spec.seed, state.arrays, state.arrays_s, partners)
        with self._understudy.posed(world, moment) as scene:
            names, poses = _animals(world, scene, eye)
            if names:
                stamp, rows = (time_s, tracks.frame, state.trial), poses.round(_DECIMALS).tolist()
                named = zip(names, rows, strict=True)
                self._log.add(VIRTUAL_ANIMALS, [(*stamp, name, *row) for name, row in named])
            if looks:
                self._looked_s = time_s
                self._tally(self._understudy.coverage.on_screen(scene, eye), time_s)

    def _eye_for(self, state: WorldState, tracks: Tracks) -> Pose:
        """It stays where it was while its animal is lost."""
        if state.focal_id < 0 and state.trial != NO_TRIAL:
            self._eye = Pose(self._rig.resting_eye_m)
        for animal in animals_in(tracks):
            if animal.obj_id == state.focal_id:
                self._eye = animal.head
        return self._eye

    def _tally(self, on_screen: dict[str, bool], time_s: float) -> None:
        self._close(*(name for name in self._stretches if name not in on_screen))
        for name, seen in on_screen.items():
            stretch = self._stretches.setdefault(name, _Stretch(time_s))
            stretch.end_s = time_s
            stretch.looks += 1
            stretch.misses += not seen

    def _close(self, *names: str) -> None:
        for name in names:
            each = self._stretches.pop(name)
            percent = 100 * each.misses / each.looks
            self._log.add(STIMULI, [(self._trial, name, each.start_s, each.end_s, percent)])

    def warn(self, time_s: float, topic: str, cause: str) -> None:
        if topic not in self._said:
            self._said.add(topic)
            message = f"The tables virtual_animals and stimuli {LACKING}. {cause}"
            self._log.add_event(time_s, SOURCE, "warning", message)


def _has_animals(world: World) -> bool:
    if isinstance(world, Layers):
        return any(_has_animals(layer) for _, layer in world)
    return bool(world.virtual_animals)


def _animals(world: World, scene: Scene, eye: Pose, prefix: str = "") -> tuple[list[str], Floats]:
    """The name of each that is on show, and a row of its position and quaternion."""
    found: list[tuple[list[str], Floats]] = [([], np.empty((0, 7)))]
    if isinstance(world, Layers):
        found += [_animals(each, scene.layers[n], eye, f"{prefix}{n}.") for n, each in world]
    declared = world.virtual_animals
    for name in [declared] if isinstance(declared, str) else declared:
        poses, crowd = poses_of(scene, name, eye)
        ends = [f".{number}" if crowd else "" for number in range(len(poses))]
        found.append(([prefix + name + end for end in ends], poses))
    return [name for names, _ in found for name in names], np.vstack([rows for _, rows in found])
