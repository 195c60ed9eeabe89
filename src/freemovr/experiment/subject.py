"""The animal as an individual, which may come back on another day."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, slots=True)
class Subject:
    facts: Mapping[str, str] = field(default_factory=dict)
    """Its identity, and what was said of it today."""
    state: dict[str, Any] = field(default_factory=dict)
    """The plugin's own, as JSON values. It lasts from trial to trial, and from day to day."""
