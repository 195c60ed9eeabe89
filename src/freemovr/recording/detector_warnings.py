"""Tells a detector's warnings from other events. Each is said once, though its cause may last."""

import re
from collections.abc import Iterable

_OPENING = re.compile(r"""Camera (?:'.*?'|".*?"), frame -?\d+: """)


def is_detector_warning(source: str, level: str, message: str) -> bool:
    return (source, level) == ("cameras", "warning") and bool(_OPENING.match(message))


def camera_warned_of(message: str, cameras: Iterable[str]) -> str | None:
    """Which of these cameras a detector's warning is about."""
    return next((name for name in cameras if message.startswith(f"Camera {name!r}, frame ")), None)
