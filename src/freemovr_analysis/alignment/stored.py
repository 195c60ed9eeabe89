"""The mapping between the rig's clock and another system's, as a recording keeps it."""

import hashlib
import re
import warnings
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from freemovr.arrays import Floats
from freemovr.errors import InputError, suggestion
from freemovr.plumbing.textfiles import read_json
from freemovr.recording import Recording
from freemovr.settings import Positive, Settings, validate
from freemovr.tables.device_tables import SYNC_PULSES

FORMAT_VERSION = 1
DEFAULT_NAME = "other"
_FOLDER = "alignments"
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,39}")


def sent_pulses_s(recording: Recording) -> Floats:
    times_s = recording[SYNC_PULSES].time_s.to_numpy()
    return np.unique(times_s[np.isfinite(times_s)])


def pulses_sha256(times_s: Floats) -> str:
    return hashlib.sha256(times_s.astype("<f8").tobytes()).hexdigest()


def alignment_path(folder: Path, name: str) -> Path:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{name!r:.60} cannot name a system, since columns are named after it. Use up to 40 "
            "letters, digits and _, and begin with a letter."
        )
    return folder / _FOLDER / f"{name}.json"


def alignment_names(folder: Path) -> list[str]:
    return sorted(p.stem for p in (folder / _FOLDER).glob("*.json") if _NAME.fullmatch(p.stem))


class AlignmentInputs(Settings):
    times: str
    times_sha256: str
    column: str | None
    rate_hz: Positive | None
    sync_pulses_sha256: str


class Alignment(Settings):
    """`Alignment.load("run.braid").to_ours(spike_times_s)`. Both clocks are in seconds."""

    format_version: int = FORMAT_VERSION
    inputs: AlignmentInputs
    result: dict[str, Any]
    """What `freemovr align --json` printed."""
    ours_s: Annotated[tuple[float, ...], Field(min_length=2)]
    other_s: tuple[float, ...]
    """The mapping is straight from each of these knots to the next."""
    jumps_after: tuple[int, ...]
    """The knots after which it is unknown until the next."""
    rate_beyond: Positive

    @model_validator(mode="after")
    def _is_a_mapping(self) -> Self:
        rises = all((np.diff(knots_s) > 0).all() for knots_s in (self.ours_s, self.other_s))
        inside = all(0 <= knot < len(self.ours_s) - 1 for knot in self.jumps_after)
        if not (rises and inside and len(self.ours_s) == len(self.other_s)):
            raise ValueError("its knots are damaged. Run `freemovr align` again")
        return self

    @classmethod
    def load(cls, recording: str | Path | Recording, name: str | None = None) -> Self:
        """`name` may be left out if the recording has one system, or one of the default name."""
        recording = recording if isinstance(recording, Recording) else Recording(recording)
        names = alignment_names(recording.folder)
        name = name or (names[0] if len(names) == 1 else DEFAULT_NAME)
        if name not in names:
            remedy = suggestion(name, names) if names else "Run `freemovr align` first."
            raise InputError(f"{recording.folder} is not aligned with {name!r}. {remedy}")
        alignment = cls.read(alignment_path(recording.folder, name))
        if doubt := alignment.outdated(recording):
            warnings.warn(f"{name}: {doubt}", stacklevel=2)
        return alignment

    @classmethod
    def read(cls, path: Path) -> Self:
        data = read_json(path)
        if isinstance(data, dict) and data.get("format_version") != FORMAT_VERSION:
            raise InputError(
                f"{path}: this FreemoVR reads format_version {FORMAT_VERSION}. Upgrade it, or run "
                "`freemovr align` again."
            )
        return validate(cls, data, str(path))

    def outdated(self, recording: Recording) -> str:
        """Empty unless the recording has other pulses than it had then."""
        if self.inputs.sync_pulses_sha256 == pulses_sha256(sent_pulses_s(recording)):
            return ""
        return (
            "The recording's pulses have changed since it was aligned. Run `freemovr align` again."
        )

    def to_other(self, ours_s: ArrayLike) -> Floats:
        """NaN between the last trusted pulse before a jump and the first after it."""
        return self._mapped(ours_s, self.ours_s, self.other_s, self.rate_beyond)

    def to_ours(self, other_s: ArrayLike) -> Floats:
        """Divide sample numbers by the `--rate-hz` that you gave, which is `inputs.rate_hz`."""
        return self._mapped(other_s, self.other_s, self.ours_s, 1 / self.rate_beyond)

    def _mapped(
        self, times: ArrayLike, from_s: tuple[float, ...], to_s: tuple[float, ...], rate: float
    ) -> Floats:
        times_s = np.asarray(times, float)
        beyond_s = times_s - np.clip(times_s, from_s[0], from_s[-1])
        mapped_s = np.interp(times_s, from_s, to_s) + rate * beyond_s
        before, last = (np.searchsorted(from_s, times_s, side) - 1 for side in ("left", "right"))
        unknown = np.isin(before, self.jumps_after) & (before == last)
        return np.where(unknown, np.nan, mapped_s)[()]
