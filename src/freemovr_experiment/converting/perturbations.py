"""The original's `perturb_desc`: a kind, what it perturbs, its arguments, and its onset."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from freemovr.errors import InputError, refusing, suggestion
from freemovr.experiment.perturbations import MAX_TONES
from freemovr_experiment.converting.keys import Keys, number

Signal = dict[str, Any]
MAX_LEVELS = 10_000


def perturbation(keys: Keys, targets: Mapping[str, str]) -> dict[str, Any]:
    """The condition's settings for it. `targets` has our word for each thing that it may act on."""
    if not keys.applies("perturb_desc", "perturbation"):
        return {}
    head, *fields = (field.strip() for field in keys.text("perturb_desc").split("|"))
    kind, _, what = head.lower().partition("_")
    if kind in ("noperturb", "none"):
        return {}
    if kind not in _KINDS:
        raise InputError(f"there is no perturbation {kind!r:.60}. {suggestion(kind, _KINDS)}")
    if what not in targets:
        raise InputError(f"{what!r:.60} cannot be perturbed. {suggestion(what, targets)}")
    count, read = _KINDS[kind]
    if kind == "stepn" and fields:
        count += _whole(fields[0], "stepn's count")
    if len(fields) < count:
        raise InputError(f"{kind} needs {count} arguments, but has {len(fields)}.")
    signal = read(keys, *fields[:count]) | {"additive": keys.flag("perturb_additive")}
    onset = keys.text("perturb_criteria") or "|".join(fields[count:]).strip("|")
    if not onset:
        keys.notes.append("Ignored, as in the original: perturb_desc, since it has no onset.")
        return {}
    keys.notes.append(
        "Not carried over: the original gave no further trial to a track that it had perturbed. "
        "For one trial to a track, set trials_per_animal: 1."
    )
    found = {"perturbation": signal, "perturbs": targets[what]}
    if onset.lower().startswith("t"):
        signal["onset_s"] = number(onset[1:], "the perturbation's onset")
        return found
    laps, *shares = (number(field, "the perturbation's onset") for field in onset.split("|"))
    if not shares or len(shares) % 2:
        raise InputError(f"the onset {onset!r:.60} is neither tSECONDS nor MIN|FROM|TO.")
    if "svg_path" not in keys:
        raise InputError("its perturbation starts at a place on the path, but it has no svg_path.")
    stretches = [shares[index : index + 2] for index in range(0, len(shares), 2)]
    return found | {"perturb_at": {"after_laps": laps, "stretches": stretches}}


def _whole(text: str, what: str) -> int:
    if not (value := number(text, what)).is_integer() or not 0 <= value < 2**32:
        raise InputError(f"{what} is {text!r:.60}, which is no whole number.")
    return int(value)


def _signal(kind: str, amplitude: str | float, duration: str, **own: Any) -> Signal:
    duration_s = number(duration, "the perturbation's duration")
    if not 0 < duration_s < math.inf:
        raise InputError(f"a perturbation cannot last {duration_s} s.")
    amplitude = number(amplitude, "the perturbation's amplitude")
    return {"kind": kind, "amplitude": amplitude, "duration_s": duration_s, **own}


def _draws(keys: Keys, seed: str) -> np.random.RandomState:
    """The original's generator, whose numbers NumPy keeps the same for ever."""
    if not seed:
        keys.notes.append("Assumed: the perturbation's seed is 0. The original drew one each run.")
    return np.random.RandomState(_whole(seed or "0", "the perturbation's seed"))


def _step(_: Keys, value: str, duration: str) -> Signal:
    return _signal("step", value, duration)


def _stepn(keys: Keys, _: str, *fields: str) -> Signal:
    levels = [number(field, "a value of stepn") for field in fields[:-1]]
    if len(levels) > 1:
        keys.notes.append("Assumed: the values of stepn follow each other, in equal times.")
    return _signal("step", 1, fields[-1], levels=levels)


def _tone(_: Keys, amplitude: str, duration: str, phase_deg: str, hz: str) -> Signal:
    return _signal(
        "tone",
        abs(number(amplitude, "the tone's amplitude")),
        duration,
        frequency_hz=number(hz, "the tone's frequency"),
        phase_rad=math.radians(number(phase_deg or 0, "the tone's phase")),
    )


def _chirp(_: Keys, sweep: str, amplitude: str, duration: str, start: str, end: str) -> Signal:
    """A cosine 90 degrees ahead is a sine upside down."""
    return _signal(
        "chirp",
        -number(amplitude, "the chirp's amplitude"),
        duration,
        start_hz=number(start, "the chirp's first frequency"),
        end_hz=number(end, "the chirp's last frequency"),
        sweep=sweep or "linear",
    )


def _multitone(
    keys: Keys, method: str, amplitude: str, duration: str, first: str, per_s: str, seed: str
) -> Signal:
    """Cosines of whole numbers of cycles in its duration."""
    signal = _signal("multitone", amplitude, duration)
    count = int(_whole(per_s, "the number of tones") * signal["duration_s"])
    if not 0 < count <= MAX_TONES:
        raise InputError(f"it has {count} tones, and may have from 1 to {MAX_TONES}.")
    cycles = _whole(first, "the first tone") + np.arange(count)
    shapiro = np.pi * np.array([(n & n >> 1).bit_count() % 2 for n in range(count)])
    phases: dict[str, Callable[[], np.ndarray]] = {
        "zerophase": lambda: np.zeros(count),
        "randomphase": lambda: _draws(keys, seed).uniform(0, math.tau, count),
        "rudinshapiro": lambda: shapiro,
        "rudinshapiro2": lambda: shapiro - np.pi / 2,
        "newman": lambda: np.pi * (cycles - 1) ** 2 / count,
    }
    if method.lower() not in phases:
        raise InputError(f"there is no multitone {method!r:.60}. {suggestion(method, phases)}")
    return signal | {
        "frequencies_hz": (cycles / signal["duration_s"]).round(9).tolist(),
        "phases_rad": ((phases[method.lower()]() + np.pi / 2) % math.tau).round(6).tolist(),
    }


def _rbs(keys: Keys, low: str, high: str, hold: str, duration: str, seed: str) -> Signal:
    signal, hold_s = _signal("step", 1, duration), number(hold, "the hold time of rbs")
    if not signal["duration_s"] / MAX_LEVELS <= hold_s < math.inf:
        raise InputError(f"rbs may have at most {MAX_LEVELS:,} levels. Its hold time is {hold_s}.")
    count = math.ceil(signal["duration_s"] / hold_s - 1e-9)
    if not math.isclose(count * hold_s, signal["duration_s"]):
        keys.notes.append("Assumed: rbs lasts on to the end of its last hold.")
    levels = number(high, "the maximum of rbs"), number(low, "the minimum of rbs")
    chosen = [levels[index] for index in _draws(keys, seed).randint(0, 2, count)]
    return signal | {"levels": chosen, "duration_s": round(count * hold_s, 9)}


def _idinput(keys: Keys, *fields: str) -> Signal:
    """MATLAB made the signal, and the original kept it in a file named after the arguments."""
    name = f"idinput_{'_'.join(fields)}.npy"
    if not (path := keys.assets.find(name)):
        raise InputError(f"its signal is in {name}, which was not found. Give --assets.")
    with refusing(path, "not a NumPy array", (OSError, ValueError, EOFError)):
        samples = np.load(path, mmap_mode="r").squeeze()
    if samples.ndim != 1 or not 1 < len(samples) <= MAX_LEVELS or samples.dtype.kind not in "iuf":
        raise InputError(f"{path} should hold a row of at most {MAX_LEVELS:,} numbers.")
    keys.notes.append(
        "Assumed: idinput holds each sample, where the original joined them by lines."
    )
    return _signal("step", 1, fields[1], levels=samples.astype(float).round(6).tolist())


_KINDS: dict[str, tuple[int, Callable[..., Signal]]] = {
    "step": (2, _step),
    "stepn": (2, _stepn),
    "tone": (4, _tone),
    "chirp": (5, _chirp),
    "multitone": (6, _multitone),
    "rbs": (5, _rbs),
    "idinput": (9, _idinput),
}
"""How many arguments each has, and its reader."""
