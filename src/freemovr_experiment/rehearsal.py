"""Tries an experiment on a pretend animal, so that its mistakes show before a real one waits."""

import copy
import inspect
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from difflib import get_close_matches

from freemovr import Experiment, Measure, Scene, Subject
from freemovr.errors import InputError, suggestion
from freemovr.experiment.sounds import Noise, PureTone, Sound, SoundFile
from freemovr.experiment.trial import require_playable
from freemovr.geometry.pose import Pose
from freemovr.layers import scene_key
from freemovr.observations import Tracks
from freemovr.partners import Partner, present, read_cast
from freemovr.plugins import Plugins, explain, plugin_name
from freemovr.recording import Log
from freemovr.rig import Rig
from freemovr.scene.posable import Undoing
from freemovr.settings import validate
from freemovr.world import Moment, World
from freemovr.world_state import WorldSpec
from freemovr_experiment.company import LinkedAnimals
from freemovr_experiment.events import RehearsedEvents
from freemovr_experiment.lines.desk import Desk
from freemovr_experiment.live_trial import LiveTrial, Run, declared_inputs
from freemovr_experiment.lock_on import Lock, animals_in
from freemovr_experiment.pretend import pretend_tracks
from freemovr_experiment.reach import check_reach, held_in
from freemovr_experiment.subject_state import SubjectState
from freemovr_experiment.views import OnScreen, world_spec
from freemovr_experiment.witness import Preview

STEPS = 10
STEP_S = 0.01
_PARTNER = "pretend"
_HOOKS = ("between_trials", "accepts", "start", "step", "finish")


@dataclass(frozen=True)
class Rehearsal:
    """The worlds that were seen, and the sounds that the experiment holds."""

    between_trials: WorldSpec | None
    by_condition: dict[str, list[WorldSpec]]
    sounds: list[Sound]
    has_triggers: bool
    preview: Preview
    linked_conditions: list[str]
    """Those that ask for live partners."""


def rehearse(
    experiment: Experiment,
    rig: Rig,
    plugins: Plugins | None = None,
    seed: int = 0,
    subject: Subject | None = None,
) -> Rehearsal:
    """Runs the start, a few steps and the finish of every condition, and builds their worlds."""
    name = plugin_name(type(experiment))
    _check_declarations(experiment, rig, name)
    unreached = check_reach(experiment, rig, name)
    understudy = copy.deepcopy(experiment)
    desk = Desk(rig, Log())
    desk.sensors.levels.update(dict.fromkeys(rig.inputs, 0.0))
    events, subject = RehearsedEvents(), copy.deepcopy(subject or Subject())
    run = Run(understudy, rig, Log(), seed, plugins, desk, [], events, subject)
    run = replace(run, save_clip=lambda _, before_s, __: rig.video.require_held(before_s))
    run = replace(run, linked=LinkedAnimals([_PARTNER], _pretend_partners(rig)))
    with _blamed(f"{name}, a sound"):
        held = held_in([experiment, dict(vars(type(experiment)))], PureTone, Noise, SoundFile)
        sounds: list[Sound] = list(dict.fromkeys(sound for _, sound in held))
        for sound in sounds:
            require_playable(sound, rig)
    scenes: dict[Hashable, WorldSpec] = {}
    preview = Preview(rig, plugins)
    preview.remarks += unreached
    with _blamed(f"{name}, between trials"):
        world = understudy.between_trials()
        if not (world is None or isinstance(world, World)):
            raise InputError(f"between_trials must return a World or None, not {world!r:.80}.")
        resting = world_spec(world, seed, plugins)
        _try_view(world, OnScreen(resting), rig, scenes)
        understudy.accepts(animals_in(_pretend_tracks(rig, 0))[0])
    by_condition, linked = {}, []
    for condition in experiment.conditions:
        with _blamed(f"{name}, condition {condition!r}"):
            by_condition[condition], live = _try_condition(run, condition, scenes, preview)
        linked += [condition] * live
    return Rehearsal(resting, by_condition, sounds, events.asked, preview, linked)


def try_world(world: World, rig: Rig, view: OnScreen | None = None) -> None:
    """Builds and poses it as a display would, without drawing."""
    view = view or OnScreen()
    scene = Scene(seed=view.world.seed if view.world else 0)
    world.build(scene)
    eye = Pose(rig.resting_eye_m)
    partners = tuple(present(read_cast(view.arrays), _pretend_partners(rig), 0.0))
    moment = Moment(view.started_s, 0.0, eye, scene.seed, view.arrays, view.arrays_s, partners)
    with Undoing():
        world.pose(scene, moment)


def _check_declarations(experiment: Experiment, rig: Rig, name: str) -> None:
    measures, outputs = experiment.measures, experiment.outputs
    if not isinstance(measures, dict) or not all(isinstance(m, Measure) for m in measures.values()):
        raise InputError(f'{name}: write measures as {{"speed_m_per_s": Measure("Speed")}}.')
    inputs = experiment.inputs if "inputs" not in type(experiment).model_fields else ()
    _require_list(name, "outputs", outputs)
    for output in outputs:
        _require_line(f"{name} switches the output", output, rig, "outputs")
    _require_list(name, "inputs", inputs)
    for line in declared_inputs(experiment):
        _require_line(f"{name} reads the input", line, rig, "inputs")
    kind = type(experiment)
    if all(getattr(kind, hook) is getattr(Experiment, hook) for hook in _HOOKS):
        raise InputError(f"{name} does nothing. Give it a `start(self, trial)` method.")
    for method_name in set(dir(kind)) - set(dir(Experiment)):
        close = get_close_matches(method_name.lower(), _HOOKS, n=1, cutoff=0.8)
        if (
            method_name[0] != "_"
            and close
            and getattr(kind, close[0]) is getattr(Experiment, close[0])
        ):
            raise InputError(
                f"{name}.{method_name} would never run. Did you mean {close[0]!r}? "
                "If it is a helper, start its name with an underscore."
            )
    for hook in _HOOKS:
        method = getattr(kind, hook)
        if inspect.isgeneratorfunction(method) or inspect.iscoroutinefunction(method):
            raise InputError(f"{name}.{hook} would never run. Remove its `yield` or `async`.")


def _require_list(name: str, section: str, declared: object) -> None:
    if isinstance(declared, str):
        raise InputError(f"{name}: write {section} as a list: [{declared!r}].")


def _require_line(use: str, line: str, rig: Rig, section: str) -> None:
    if line not in (known := getattr(rig, section)):
        raise InputError(
            f"{use} {line!r}, which rig {rig.name} lacks. "
            f"{suggestion(line, known)} Add it under `{section}` in the rig file."
        )


def _try_condition(
    run: Run, condition: str, scenes: dict[Hashable, WorldSpec], preview: Preview
) -> tuple[list[WorldSpec], bool]:
    """Its worlds, and whether it asks for live partners."""
    tracks = _pretend_tracks(run.rig, 0)
    # The pretend animal may well be outside the real one's zones.
    lock = Lock(
        run.experiment.model_copy(update={"stay_zone": None}), animals_in(tracks)[0], tracks, 0.0
    )
    run.experiment.accepts_in(run.experiment.conditions[condition], lock.animal)
    trial = LiveTrial(run, lock, 0.0, number=0, block=0, condition=condition)
    seen: dict[Hashable, WorldSpec] = {}
    reason, frame = trial.start(), 0
    while True:
        if key := _try_view(trial.requests.world, trial.view, run.rig, scenes):
            seen[key] = scenes[key]
        heading_rad = lock.animal.heading_rad
        time_s, where = frame * STEP_S, f"Condition {condition!r}"
        preview.look(trial.view, time_s, where, heading_rad, trial.company.at(time_s))
        if reason or frame == STEPS:
            break
        frame += 1
        reason = trial.step(_pretend_tracks(run.rig, frame), frame * STEP_S)
    trial.finish(reason or "timeout", frame * STEP_S)
    run.events.end_trial(0)
    SubjectState(run.subject, Log(), None)  # it refuses a state that could not be saved
    for world in trial.requests.prepared:
        view = OnScreen(world_spec(world, run.seed, run.plugins))
        if key := _try_view(world, view, run.rig, scenes):
            seen[key] = scenes[key]
    return list(seen.values()), trial.requests.live_partners


def _try_view(
    world: World | None, view: OnScreen, rig: Rig, scenes: dict[Hashable, WorldSpec]
) -> Hashable:
    """Tries each scene once, and returns its key in `scenes`."""
    if world is None or view.world is None:
        return None
    name, parameters, seed = view.world
    key = scene_key(world), seed
    if key not in scenes:
        scenes[key] = view.world
        try_world(validate(type(world), parameters, name), rig, view)
    return key


def _pretend_partners(rig: Rig) -> dict[str, Partner]:
    pose = Pose(rig.resting_eye_m + rig.arena.size_m * (0.1, -0.1, 0.0))
    return {_PARTNER: Partner(_PARTNER, pose, source="live", known_s=STEPS * STEP_S)}


def _pretend_tracks(rig: Rig, frame: int) -> Tracks:
    time_s, velocity = frame * STEP_S, rig.arena.size_m * (0.1, 0.05, 0.0)
    return pretend_tracks(frame, time_s, {0: (rig.resting_eye_m + velocity * time_s, velocity)})


@contextmanager
def _blamed(what: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise InputError(f"{what} fails in rehearsal. {explain(error)}") from error
