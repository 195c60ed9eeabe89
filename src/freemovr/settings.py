"""The base of everything that users configure, and the wording of their mistakes."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from freemovr.errors import InputError, suggestion

Vector = tuple[float, float, float]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
_MOST_LINES = 20


def _locate(path: Path, info: ValidationInfo) -> Path:
    try:
        located = ((info.context or {}).get("folder", Path()) / path.expanduser()).absolute()
        exists = located.exists()
    except (OSError, RuntimeError) as error:
        raise ValueError(f"it cannot be opened ({error!s:.200}). Correct the path") from None
    if not exists:
        raise ValueError(f"{located} does not exist. Correct the path")
    return located


ExistingPath = Annotated[Path, AfterValidator(_locate)]
"""A file or folder, relative to the file that names it. Absolute once validated."""


class Settings(BaseModel):
    """Frozen, finite and closed: an unknown key is an error that suggests the right one.

    The words of a `Literal` may be given in any letter case.
    """

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        words, respelt = _words_by_key(cls), dict[str, str]()
        for key, value in data.items():
            if key not in words:
                raise ValueError(f"unknown key {key!r}. {suggestion(str(key), words)}")
            if isinstance(value, str) and value not in words[key]:
                respelt[key] = next((w for w in words[key] if w.lower() == value.lower()), value)
        return data | respelt

    def changed(self, **changes: Any) -> Self:
        """A validated copy with some fields replaced."""
        fields = {name: getattr(self, name) for name in type(self).model_fields}
        return validate(type(self), fields | changes, type(self).__name__)


@lru_cache(1024)
def _words_by_key(model: type[Settings]) -> dict[str, list[str]]:
    return {key: _words(field.annotation) for key, field in model.model_fields.items()}


def _words(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return [word for word in get_args(annotation) if isinstance(word, str)]
    return [word for inner in get_args(annotation) for word in _words(inner)]


Model = TypeVar("Model", bound=BaseModel)


def validate(
    model: type[Model], data: Any, source: str, folder: Path | None = None, **context: Any
) -> Model:
    """Builds `model` from parsed data. An error names `source`, the key and the remedy."""
    try:
        return model.model_validate(data, context={"folder": folder or Path(), **context})
    except ValidationError as error:
        lines = [f"{source}: {line}" for line in describe(error)]
        if len(lines) > _MOST_LINES:
            lines[_MOST_LINES:] = [f"And {len(lines) - _MOST_LINES:,} more."]
        raise InputError("\n".join(lines)) from None


def describe(error: ValidationError) -> Iterator[str]:
    """One sentence for each mistake."""
    for problem in error.errors():
        key = ".".join(map(str, problem["loc"]))
        message = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
        if problem["type"] == "missing":
            message = "is missing. Add it"
        elif problem["type"] == "model_type":
            message = "should be a section of `key: value` lines"
        elif problem["type"] != "value_error" and not isinstance(problem["input"], dict):
            message += f", not {problem['input']!r:.80}"
            if isinstance(problem["input"], str) and re.fullmatch(r"-?\d+,\d+", problem["input"]):
                message += ". Use a decimal point"
        ending = "" if message.endswith((".", "?")) else "."
        yield f"{key}: {message}{ending}" if key else message + ending
