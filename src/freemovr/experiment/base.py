"""The Experiment plugin: conditions, the rules of a trial, and what happens during one."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from freemovr.errors import InputError, suggestion
from freemovr.experiment.conditions import condition_type, with_replayed_parameters
from freemovr.experiment.measures import Measure
from freemovr.experiment.tracked_animal import TrackedAnimal
from freemovr.experiment.trial import Trial
from freemovr.experiment.zones import Zone
from freemovr.settings import Name, NonNegative, Positive, Settings
from freemovr.world import World

if TYPE_CHECKING:
    from pydantic._internal._model_construction import ModelMetaclass

    from freemovr.exhibits import Exhibit
    from freemovr.recording import Recording
else:
    ModelMetaclass = type(BaseModel)

Order = Literal["sequential", "shuffled", "balanced"]
_DECLARATIONS = ("measures", "outputs", "inputs")
Count = Annotated[int, Field(ge=1, strict=True)]


class _PlainDefaults(ModelMetaclass):
    """Lets a subclass write `trial_s = 20`, and keeps the inherited type and limits."""

    def __new__(
        mcs, name: str, bases: tuple[type, ...], namespace: dict[str, Any], **options: Any
    ) -> Any:
        inherited = {
            key: info
            for base in reversed(bases)
            for key, info in getattr(base, "model_fields", {}).items()
        }
        annotations = namespace.setdefault("__annotations__", _lazy_annotations(namespace))
        known = {*inherited, *(key for base in bases for key in dir(base))}
        known.update(key for base in bases for key in getattr(base, "__class_vars__", ()))
        for key, value in namespace.items():
            if key in annotations or key.startswith("_"):
                continue
            if key in inherited:
                annotations[key] = inherited[key].rebuild_annotation()
            elif key not in known and isinstance(value, int | float | str | tuple | list | dict):
                raise InputError(
                    f"{name} sets {key!r}, which experiments do not have. "
                    f"{suggestion(key, [*inherited, *_DECLARATIONS])} A parameter of "
                    f"your own needs a type, as in `{key}: {type(value).__name__} = ...`"
                )
        return super().__new__(mcs, name, bases, namespace, **options)


def _lazy_annotations(namespace: dict[str, Any]) -> dict[str, Any]:
    """From Python 3.14, a class body leaves a function in place of its annotations."""
    annotate = namespace.get("__annotate_func__")
    return annotate(1) if annotate else {}


class Experiment(Settings, metaclass=_PlainDefaults):
    """Subclass it, name the conditions, and say what a trial shows.

    Annotated fields are its parameters, which YAML and `--set` can change. It is frozen, so
    that the recording says all there is to say: keep what changes in `trial.memory`.
    """

    model_config = ConfigDict(validate_default=True)

    plugin_name: ClassVar[str]
    measures: ClassVar[Mapping[str, Measure]] = {}
    outputs: ClassVar[Sequence[str]] = ()
    """The rig's digital outputs that it switches."""
    inputs: ClassVar[Sequence[str]] = ()
    """The rig's inputs that it reads."""

    conditions: Mapping[str, Any] = {"default": {}}
    order: Order = "balanced"
    block_trials: Count = 1
    """A block is this many counted trials in one condition."""
    block_s: NonNegative = 0.0
    """A block also lasts at least this long from its first trial. No trial is cut for it."""
    repeats: Count | None = None
    """Finish after this many blocks of every condition."""

    start_zone: Zone | None = None
    """Where an animal must be for a trial to start. Anywhere in the arena by default."""
    hold_s: NonNegative = 0.0
    """How long it must have been there."""
    waits_for_eye: bool = False
    """No trial starts while the eye still glides over from another animal."""
    rest_s: NonNegative = 0.5
    """The least time between trials."""
    trials_per_animal: Count | None = None
    """A track that has had this many counted trials gets no more."""

    trial_s: Positive | None = None
    min_trial_s: NonNegative = 0.0
    """A shorter trial is recorded but not counted, so its condition runs again."""
    stay_zone: Zone | None = None
    """Leaving it ends the trial."""
    lost_after_s: Positive = 0.5
    reacquire_m: NonNegative = 0.0
    """A new track this near to where the animal was lost carries on its trial."""
    inactive_after_s: Positive | None = None
    """Staying within `inactive_within_m` of one spot for this long ends the trial."""
    inactive_within_m: Positive = 0.02

    def between_trials(self) -> World | None:
        """What to show while no trial runs. None is the rig's safe background."""
        return None

    def accepts(self, animal: TrackedAnimal) -> bool:
        """Whether to lock on to an animal that is in the start zone."""
        return True

    def accepts_in(self, condition: Any, animal: TrackedAnimal) -> bool:
        """In place of `accepts`, where the answer depends on the condition that is to run."""
        return self.accepts(animal)

    def start(self, trial: Trial) -> None:
        """Runs at lock-on."""

    def step(self, trial: Trial, animal: TrackedAnimal) -> None:
        """Runs for every camera frame that has the animal, the first included."""

    def finish(self, trial: Trial) -> None:
        """Runs at release, unless the trial raised. `trial.reason` says why it ended."""

    @classmethod
    def report(cls, recording: "Recording") -> Iterable["Exhibit"]:
        """Each `Plot`, `Video` and `Note` of its own for the report."""
        return ()

    @field_validator("conditions", mode="before")
    @classmethod
    def _typed_conditions(cls, conditions: Any, info: ValidationInfo) -> Any:
        return _conditions_adapter(cls).validate_python(
            with_replayed_parameters(conditions), context=info.context
        )

    @model_validator(mode="after")
    def _can_count_a_trial(self) -> Self:
        if self.trial_s is not None and self.min_trial_s > self.trial_s:
            raise ValueError("min_trial_s exceeds trial_s, so no trial would count. Lower it")
        return self


@cache
def _conditions_adapter(experiment: type[Experiment]) -> TypeAdapter[Any]:
    parents = [kind for kind in experiment.__mro__ if issubclass(kind, Experiment)]
    declared = [kind.model_fields["conditions"].default for kind in parents]
    if not all(isinstance(conditions, Mapping) for conditions in declared):
        raise ValueError('give a dictionary, such as {"near": {"x_m": 0.1}, "far": {"x_m": 0.3}}')
    return TypeAdapter(dict[Name, condition_type(declared)])  # type: ignore[misc, arg-type]
