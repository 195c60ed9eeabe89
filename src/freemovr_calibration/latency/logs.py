"""A photodiode's log, and the three ways of knowing when its frames were swapped."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from freemovr.arrays import Floats
from freemovr.errors import InputError
from freemovr.formats.tables import TextTable, read_table
from freemovr.observations import WALL_CLOCK
from freemovr.plumbing.drafts import drafted
from freemovr.recording import Recording
from freemovr.tables.loop_tables import FRAMES
from freemovr_calibration.latency.matching import (
    EARLIEST_S,
    LATEST_S,
    MIN_CORRELATION,
    Flashes,
    LightTrace,
    likeness,
)

FORMAT_VERSION = 1
_TIME = ("time_s", "time_ms", "time_us", "time", "timestamp", "seconds", "t")
_LIGHT = ("light", "photodiode", "voltage", "volts", "signal", "level", "value")
_SYNC = ("sync", "swap", "trigger", "ttl")
_SECONDS = {"": 1, "s": 1, "sec": 1, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ns": 1e-9}
_INSTANT_S = 1e-5
_MARGIN_S = LATEST_S + 0.1


def write_flashes(path: Path, display: str, shown: Flashes) -> None:
    rows = (f"{swap_s:.6f},{int(white)}\n" for swap_s, white in zip(*shown, strict=True))
    with drafted(path, replace=True) as draft, draft.open("w", encoding="utf-8") as file:
        file.write(f"# FreemoVR flashes, format {FORMAT_VERSION}, of display {display!r}\n")
        file.writelines(["swap_s,white\n", *rows])


def read_log(
    path: Path, shown_path: Path | None, display: str, *, inverted: bool = False
) -> tuple[Flashes, LightTrace]:
    """`shown_path` is a table of flashes or a recording. Without it, the log needs `sync`."""
    table = _without_row_of_units(read_table(path, _TIME, _LIGHT))
    times_s, levels = _times_s(table), table.numbers(str(table.find(*_LIGHT)))
    light = _held(times_s, -levels if inverted else levels)
    if shown_path is None:
        return _from_sync(table, times_s), light
    if shown_path.is_dir():
        return _from_recording(Recording(shown_path), display, light, path), light
    flashes = read_table(shown_path, "swap_s", "white")
    shown = Flashes(_rising(flashes, "swap_s"), flashes.numbers("white") > 0)
    _require_overlap(shown.swap_s, light, path, shown_path)
    return shown, light


def _without_row_of_units(table: TextTable) -> TextTable:
    """Oscilloscopes put one below the header."""
    units = [cell.strip("()[]") for cell in table.rows[0][1]]
    unit = table.text(str(table.find(*_TIME)))[0].strip("()[]").casefold()
    if not unit or unit not in _SECONDS:
        return table
    titles = zip(table.header, units, strict=True)
    header = tuple(f"{title.partition('(')[0]} ({unit})" for title, unit in titles)
    return replace(table, header=header, rows=table.rows[1:])


def _times_s(table: TextTable) -> Floats:
    name = str(table.find(*_TIME))
    unit = table.unit(name) or name.partition("_")[2]
    if unit not in _SECONDS:
        raise InputError(f"{table.path}: times in {unit!r} are not known. Use s, ms, us or ns.")
    times_s = _rising(table, name) * _SECONDS[unit]
    if len(times_s) < 2 or np.median(np.diff(times_s)) >= 1:
        raise InputError(
            f"{table.path}: it needs many samples a second. If its times are not in seconds, "
            "name the column as `time (ms)` or `time (us)`."
        )
    return times_s


def _rising(table: TextTable, name: str) -> Floats:
    values = table.numbers(name)
    if len(back := np.flatnonzero(np.diff(values) < 0)):
        raise table.error(back[0] + 1, f"{name} goes back. Keep one run in a file, in order.")
    return values


def _held(times_s: Floats, levels: Floats) -> LightTrace:
    """A log of only the changes of a digital input says that each level held until the next."""
    if len(np.unique(levels)) == 2 and np.diff(levels).all():
        times_s = np.column_stack([times_s - _INSTANT_S, times_s]).ravel()[1:]
        levels = np.repeat(levels, 2)[:-1]
        dense_s = np.union1d(times_s, np.linspace(times_s[0], times_s[-1], 10 * len(times_s)))
        times_s, levels = dense_s, levels[np.searchsorted(times_s, dense_s, "right") - 1]
    return LightTrace(times_s, levels[:, None])


def _from_sync(table: TextTable, times_s: Floats) -> Flashes:
    if not (name := table.find(*_SYNC)):
        raise InputError(
            f"{table.path}: it does not say when frames were swapped. Add a column `sync`, or "
            "give --shown with the flashes' table or the recording."
        )
    volts = table.numbers(name)
    low, high = np.percentile(volts, [0.5, 99.5])
    # Two thresholds, so that noise on a slow edge makes one change.
    clear = np.flatnonzero(np.abs(volts - (low + high) / 2) > (high - low) / 4)
    if high == low:
        raise InputError(f"{table.path}: {name} never changes. Check its wire, and --sync.")
    # An edge lies between two samples, as the light's does.
    between_s = (times_s[clear] + times_s[np.maximum(clear - 1, 0)]) / 2
    white = volts[clear] > (low + high) / 2
    # Before and after the flashes, the projector shows the desktop.
    first_s, last_s = between_s[1:][np.diff(white)][[0, -1]]
    during = (between_s > first_s - _MARGIN_S) & (between_s < last_s + _MARGIN_S)
    return Flashes(between_s[during], white[during])


def _from_recording(recording: Recording, display: str, light: LightTrace, log: Path) -> Flashes:
    rig = recording.rig
    if not rig or recording.manifest.get("clock") != WALL_CLOCK:
        raise InputError(f"{recording.folder} is not from a real rig. Give that run's recording.")
    settings = rig.display(display)
    needed = math.ceil(math.log2((LATEST_S - EARLIEST_S) * settings.refresh_hz))
    remedy = (
        f"Give display {display} `photodiode: {{bits: {needed}}}`, put the photodiode on the "
        "last of those squares, and record again."
    )
    if not settings.photodiode:
        raise InputError(f"{recording.folder}: no photodiode patch was shown. {remedy}")
    span_s, pieces, ends_s = (light.times_s[0] - 1, light.times_s[-1] + 1), [], []
    for rows in recording.chunks(FRAMES, ["display", "count", "swap_s"]):
        rows = rows[rows.display == display]
        ends_s += [*rows.swap_s[:1], *rows.swap_s[-1:]]
        pieces.append(rows.loc[rows.swap_s.between(*span_s), ["swap_s", "count"]].to_numpy(float))
    if not ends_s:
        raise InputError(f"{recording.folder} has no frames of {display}. Give another recording.")
    _require_overlap(np.array(ends_s), light, log, recording.folder)
    swap_s, counts = np.concatenate(pieces).T
    if len(swap_s) < 2:
        raise InputError(f"{recording.folder}: {display} drew nothing during {log}. Record again.")
    squares = [
        Flashes(swap_s, (counts.astype(int) >> bit & 1) == 1)
        for bit in range(settings.photodiode.bits)
    ]
    correlations = [likeness(square, light).correlation for square in squares]
    bit = int(np.argmax(correlations))
    if correlations[bit] >= MIN_CORRELATION and bit + 1 < needed:
        raise InputError(
            f"{log}: the photodiode is on square {bit + 1}, which repeats every "
            f"{2 ** (bit + 1) / settings.refresh_hz * 1e3:.0f} ms, so many delays fit. {remedy}"
        )
    return squares[bit]


def _require_overlap(swap_s: Floats, light: LightTrace, log: Path, source: Path) -> None:
    if light.times_s[-1] < swap_s[0] or light.times_s[0] > swap_s[-1]:
        raise InputError(
            f"{log} runs from {light.times_s[0]:.0f} to {light.times_s[-1]:.0f} s, but {source} "
            f"from {swap_s[0]:.0f} to {swap_s[-1]:.0f} s. Log in this computer's Unix time, or "
            "log a `sync` column and leave out --shown."
        )
