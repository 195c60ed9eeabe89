"""Keeps what each camera's detector has warned of, for the rest of the run."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from freemovr.recording.detector_warnings import camera_warned_of, is_detector_warning

MAX_PER_CAMERA = 10
_MAX_LENGTH = 500


def with_warnings(
    known: Mapping[str, list[str]], events: Iterable[Mapping[str, Any]], cameras: Sequence[str]
) -> dict[str, list[str]]:
    """By camera, the first warnings among those `known` and these events."""
    found = {name: list(messages) for name, messages in known.items()}
    for event in events:
        message = event["message"][:_MAX_LENGTH]
        ours = is_detector_warning(event["source"], event["level"], message)
        if ours and (name := camera_warned_of(message, cameras)):
            own = found.setdefault(name, [])
            if message not in own and len(own) < MAX_PER_CAMERA:
                own.append(message)
    return found
