"""What linked rigs tell each other. Each datagram says it all, so that any may be lost.

The link is UDP and not ROS, so that each rig keeps its own master and outlives the others, and a
cut leaves no connection to mend and no backlog of old positions.
"""

import hashlib
import json
from pathlib import PurePath
from typing import Any

from pydantic import ValidationError

from freemovr.errors import InputError
from freemovr.plan import Plan
from freemovr.recording.assets import file_sha256
from freemovr.settings import Name, Settings
from freemovr.version import VERSION

SILENCE_S = 0.5
"""A rig that has not been heard for so long counts as cut off."""
HEARTBEAT_S = 0.05

_REMEDIES = {
    "version": "Install the same version of FreemoVR on all",
    "experiment": "Give all the same --experiment",
    "settings": "Give all the same --set, --conditions and --condition",
    "plugin files": "Copy them from one rig to the others",
    "list of rigs": "Give all the same names in --link",
    "seed": "Give all the same --seed, or none. To resume, resume them all",
}


class Call(Settings):
    """The leading rig's word that a trial is to start."""

    trial: int
    block: int
    condition: Name
    start_s: float


class Ending(Settings):
    trial: int
    reason: str
    counted: bool


class Stance(Settings):
    """Where a rig's experiment stands."""

    next_trial: int
    obj_id: int
    """The animal that the others are to see."""
    ready: bool
    call: Call | None
    """Of the trial that is about to start, or is running."""
    running: bool
    ended: Ending | None
    tapes: tuple[str, ...]
    """The conditions that it could replay."""
    finished: bool


class Datagram(Settings):
    """Times are on the sender's clock."""

    terms: dict[str, str]
    seed: int | None
    recording: str = ""
    sent_s: float = 0.0
    echo_s: float | None = None
    """The receiver's latest `sent_s`..."""
    held_s: float = 0.0
    """...and the time since that arrived."""
    stance: Stance | None = None
    animal: tuple[float, ...] | None = None
    """As `Partner.numbers`."""


class Heard(Settings):
    """A datagram's news, on the receiver's clock."""

    name: str
    time_s: float
    """When the link last worked both ways."""
    stance: Stance | None
    animal: tuple[float, ...] | None


def terms_of(plan: Plan) -> dict[str, str]:
    """What all the rigs must have in common."""
    assert plan.link
    return {
        "version": VERSION,
        "experiment": plan.experiment.name,
        "settings": _digest([_without_folders(plan.experiment.settings), plan.condition]),
        "plugin files": _digest(sorted(map(file_sha256, plan.plugins))),
        "list of rigs": ", ".join(sorted(plan.link.rigs)),
    }


def read_datagram(data: bytes, name: str, terms: dict[str, str], seed: int | None) -> Datagram:
    """Raises InputError, with the remedy, if that rig cannot be linked to this one."""
    try:
        given = json.loads(data)
        theirs = {**given["terms"], "seed": given["seed"]}
        for key, own in {**terms, "seed": seed}.items():
            if theirs[key] != own and None not in (own, theirs[key]):
                told = key not in ("settings", "plugin files")
                values = f" ({theirs[key]!s:.80} there, {own} here)" if told else ""
                raise InputError(
                    f"Rig {name} is refused, since it differs in its {key}{values}. "
                    f"{_REMEDIES[key]}."
                )
        return Datagram.model_validate(given)
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, RecursionError, ValidationError):
        raise InputError(
            f"What rig {name}'s address sends cannot be read. Check it in --link. "
            f"{_REMEDIES['version']}."
        ) from None


def _without_folders(value: Any) -> Any:
    """Each computer may keep a file in another place."""
    if isinstance(value, dict):
        return [[key, _without_folders(item)] for key, item in value.items()]
    if isinstance(value, list):
        return list(map(_without_folders, value))
    return PurePath(value).name if isinstance(value, str) and value.startswith("/") else value


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
