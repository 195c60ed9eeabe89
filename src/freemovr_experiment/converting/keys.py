"""One condition of the original's, which knows which of its keys have been carried over."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from freemovr.errors import InputError
from freemovr_experiment.converting.assets import Assets


def number(value: Any, what: str) -> float:
    """The original takes whatever Python's `float` does, such as the text `+0.3` or `nan`."""
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{what} is {value!r:.60}, which is no number.") from None


class Keys:
    def __init__(
        self, name: str, given: Mapping[Any, Any], names: Collection[str], assets: Assets
    ) -> None:
        """`names` are those of all the file's conditions."""
        self.name, self.assets, self._names = name, assets, names
        self.given = {str(key).strip().lower(): value for key, value in given.items()}
        self.unread = {key: value for key, value in self.given.items() if key in self}
        self.notes: list[str] = []

    def __contains__(self, key: str) -> bool:
        return self.given.get(key) not in (None, "", "None")

    def take(self, key: str) -> Any:
        self.unread.pop(key, None)
        return self.given[key] if key in self else None

    def text(self, key: str) -> str:
        value = self.take(key)
        return "" if value is None else str(value).strip()

    def flag(self, key: str) -> bool:
        return self.text(key).lower() not in ("", "false", "no", "off", "0")

    def number(self, key: str, default: float | None = None, *, assumed: bool = False) -> float:
        """An `assumed` default is a constant of the script's, which differs from lab to lab."""
        if key in self:
            return number(self.take(key), key)
        self.take(key)
        if default is None:
            raise InputError(f"it has no {key}.")
        if assumed:
            self.notes.append(f"Assumed: {key} is {default:g}, since it is not given.")
        return default

    def gain(self, key: str, default: float | None = None) -> float:
        if math.isnan(gain := self.number(key, default, assumed=True)):
            self.notes.append(
                f"Not carried over: with {key} NaN, the original played a recorded signal. It is 0."
            )
            return 0.0
        return gain

    def applies(self, key: str, kind: str) -> bool:
        """The original reads some keys only if the condition's name holds a certain word."""
        if key not in self or kind in self.name.lower():
            return key in self
        if any(kind in name.lower() for name in self._names):
            self.take(key)
            self.notes.append(f"Ignored, as in the original: {key}, since the name lacks {kind!r}.")
            return False
        self.notes.append(f"Assumed: {key} counts, though no condition's name holds {kind!r}.")
        return True
