"""Errors that a user can act on. The command line prints them without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path


class FreemoVRError(Exception):
    """A failure whose message names the cause and the remedy."""


class InputError(FreemoVRError, ValueError):
    """A file, setting or argument is wrong."""


class WriteError(InputError):
    """A place cannot be written to, or is full."""


class SetupError(FreemoVRError):
    """This computer lacks a library, driver or device."""


class DamageWarning(UserWarning):
    """A file of a recording is not as it was recorded."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them all."""
    by_folded = {option.casefold(): option for option in known}
    if not by_folded:
        return "There are none."
    close = get_close_matches(name.casefold(), by_folded, n=1)
    if close:
        return f"Did you mean {by_folded[close[0]]!r}?"
    return f"Choose from: {', '.join(sorted(by_folded.values()))}."


@contextmanager
def refusing(
    source: Path,
    problem: str,
    kinds: tuple[type[Exception], ...],
    remedy: str = "Restore it from a copy.",
) -> Iterator[None]:
    """An InputError has its words already, and passes as it is."""
    try:
        yield
    except InputError:
        raise
    except kinds as error:
        raise InputError(f"{source}: {problem} ({error!s:.200}). {remedy}") from None


@contextmanager
def naming(source: str | Path) -> Iterator[None]:
    """For the InputErrors of code that does not know which file its numbers came from."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
