"""The log so far, for a node that joins a recording which has begun."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from freemovr.errors import InputError
from freemovr.recording import Recording
from freemovr.tables.loop_tables import EVENTS


def earlier_events(folder: Path) -> list[dict[str, Any]]:
    """As many as can be read: a damaged log must not keep a node from starting."""
    events: list[dict[str, Any]] = []
    with suppress(InputError, OSError):
        for chunk in Recording(folder).chunks(EVENTS):
            events += chunk.to_dict("records")
    return events
