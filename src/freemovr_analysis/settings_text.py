"""Nested settings as plain names and values, for people to read and for comparing."""

from collections.abc import Iterator, Mapping
from typing import Any

_MAX_ITEMS = 12


def flattened(
    settings: Any, name: str = "", most: int | None = _MAX_ITEMS
) -> Iterator[tuple[str, str]]:
    """Such as `trigger.zone.radius_m` and `0.15`, without what is not set. Long lists are cut."""
    if isinstance(settings, list | tuple) and any(isinstance(v, Mapping) for v in settings):
        settings = dict(enumerate(settings, start=1))
    if isinstance(settings, Mapping):
        for key, value in settings.items():
            yield from flattened(value, f"{name}.{key}" if name else str(key), most)
    elif settings is not None:
        yield name, _as_text(settings, most)


def _as_text(value: Any, most: int | None) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.10g}"
    if isinstance(value, list | tuple):
        parts = [_as_text(each, most) for each in value[:most]]
        more = [f"… {len(value):,} in all"] * (len(parts) < len(value))
        return f"({', '.join(parts + more)})" if value else "none"
    return str(value) or "empty"
