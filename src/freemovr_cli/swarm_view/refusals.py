"""Says what is wrong with a change in the page's words, and not in the scenario file's."""

import re
from typing import Any

from pydantic import ValidationError

from freemovr.errors import InputError
from freemovr.swarm import Scenario
from freemovr.swarm.scenario import MAX_SITES

SITES = ("attractors", "repellents", "plumes")
_FIELDS = {"radius_m": "radius", "rate_per_s": "rate", "learning_per_s": "learning"}
_SITE_KEY = re.compile(rf"({'|'.join(SITES)})\.(\d+)")
_REASONS = {
    "greater_than": "must be above {gt:.10g}",
    "greater_than_equal": "must be at least {ge:.10g}",
    "less_than_equal": "must be at most {le:.10g}",
    "int_from_float": "must be a whole number",
}


def changed(scenario: Scenario, changes: dict[str, Any]) -> Scenario:
    try:
        return Scenario.model_validate(dict(scenario) | changes)
    except ValidationError as error:
        raise InputError(f"Not changed. {_sentence(error.errors()[0])}.") from None


def _sentence(problem: Any) -> str:
    where, given, kind = problem["loc"], problem["input"], problem["type"]
    if not where:
        text = problem["msg"].removeprefix("Value error, ").removesuffix(".")
        text = _SITE_KEY.sub(lambda found: _label((found[1], int(found[2]))), text)
    elif kind == "too_long" and where[-1] in SITES:
        text = f"there can be at most {MAX_SITES} {where[-1]}"
    elif given is None or kind in ("float_parsing", "int_parsing"):
        text = f"{_label(where)} needs a number"
    elif kind in _REASONS:
        reason = _REASONS[kind].format(**problem.get("ctx", {}))
        text = f"{_label(where)} {reason}, not {given!r:.40}"
    else:
        text = f"{_label(where)}: {problem['msg']}"
    return text[0].upper() + text[1:]


def _label(where: tuple[Any, ...]) -> str:
    match where:
        case ("weights", name):
            return f"the {name} weight"
        case (kind, int(index)) if kind in SITES:
            return f"{kind.removesuffix('s')} {index + 1}"
        case (kind, int(index), "position_m", int(axis)):
            return f"the {'xyz'[axis]} of {_label((kind, index))}"
        case (kind, int(index), key):
            return f"the {_FIELDS.get(key, key)} of {_label((kind, index))}"
    return " ".join(_FIELDS.get(key, str(key)) for key in where)
