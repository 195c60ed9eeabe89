"""What `freemovr align` does: matches, fits and saves, and words what it found or why it failed."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from freemovr.arrays import Floats
from freemovr.errors import InputError, naming
from freemovr.formats.pulse_times import read_pulse_times
from freemovr.plumbing.drafts import drafted
from freemovr.recording import Recording
from freemovr.recording.assets import file_sha256
from freemovr.tables.device_tables import SYNC_PULSES
from freemovr_analysis.alignment import matching
from freemovr_analysis.alignment.fitting import TOLERANCE_S, Fit
from freemovr_analysis.alignment.matching import MIN_PULSES
from freemovr_analysis.alignment.stored import (
    DEFAULT_NAME,
    Alignment,
    AlignmentInputs,
    alignment_path,
    pulses_sha256,
    sent_pulses_s,
)

_LONGEST_UNSEEN_S = 10.0
_COARSE_S = 0.003


def align(
    folder: str | Path,
    times: Path,
    *,
    rate_hz: float | None = None,
    column: str | None = None,
    name: str = DEFAULT_NAME,
) -> dict[str, Any]:
    """Saves the mapping in the recording, in place of an earlier one of that name."""
    if rate_hz is not None and not 0 < rate_hz < math.inf:
        raise InputError(f"--rate-hz is {rate_hz:g}. Give the samples in a second.")
    recording = Recording(folder)
    path, sent_s = alignment_path(recording.folder, name), sent_pulses_s(recording)
    with naming(recording.folder):
        _require_usable(sent_s)
    given_s = read_pulse_times(times, column) / (rate_hz or 1)
    with naming(times):
        fit, result = fit_pulses(sent_s, given_s, rate_hz)
    result["alerts"] += recording.damage(SYNC_PULSES.file)
    inputs = AlignmentInputs(
        times=str(times.absolute()),
        times_sha256=file_sha256(times),
        column=column,
        rate_hz=rate_hz,
        sync_pulses_sha256=pulses_sha256(sent_s),
    )
    alignment, notes = mapping_of(fit, inputs, result), []
    with suppress(InputError):
        if (earlier := Alignment.read(path).inputs.times) != inputs.times:
            notes = [f"This replaces the alignment with {earlier}. To keep several, give --name."]
    try:
        with drafted(path, replace=True) as draft:
            draft.write_text(alignment.model_dump_json(indent=2), "utf-8")
    except InputError as error:  # the figures are of use even on a disk that is read-only
        alert = f"The mapping is not saved. {error}"
        return result | {"name": name, "file": None, "alerts": [*result["alerts"], alert]}
    return result | {"name": name, "file": str(path), "notes": result["notes"] + notes}


def mapping_of(fit: Fit, inputs: AlignmentInputs, result: dict[str, Any]) -> Alignment:
    ours_s, other_s = fit.knots_s()
    return Alignment(
        inputs=inputs,
        result=result,
        ours_s=tuple(ours_s.tolist()),
        other_s=tuple(other_s.tolist()),
        jumps_after=tuple(fit.jumps()),
        rate_beyond=fit.usual_rate,
    )


def _require_usable(sent_s: Floats) -> None:
    if len(sent_s) < MIN_PULSES:
        raise InputError(
            f"it holds {len(sent_s)} sync pulses, and a match needs {MIN_PULSES} or more. Give the "
            "rig file `sync_pulses`, and record for longer."
        )
    if matching.is_regular(sent_s):
        raise InputError(
            "its sync pulses are evenly spaced, so any match would be ambiguous. Give the rig's "
            "`sync_pulses` a wide range of intervals."
        )


def fit_pulses(
    sent_s: Floats, given_s: Floats, rate_hz: float | None = None
) -> tuple[Fit, dict[str, Any]]:
    """The fit, and its figures as the command prints them."""
    seen_s = matching.first_edges(given_s, sent_s)
    match = matching.match_pulses(sent_s, seen_s) if len(seen_s) >= MIN_PULSES else None
    if not match or len(match.ours) < MIN_PULSES:
        raise InputError(_why_not(sent_s, given_s, seen_s, rate_hz))
    fit = Fit(sent_s[match.ours], seen_s[match.theirs])
    knots_s, _ = fit.knots_s()
    result: dict[str, Any] = {
        "offset_s": fit.offset_s,
        "rate": fit.rate,
        "residual_ms": fit.residual_s * 1e3,
        "line_error_ms": float(fit.wander_s(sent_s) + fit.doubt_s(sent_s)) * 1e3,
        "mapping_residual_ms": fit.jitter_s * 1e3,
        "drift_ppm": (fit.usual_rate - 1) * 1e6,
        "sent": len(sent_s),
        "seen": len(seen_s),
        "matched": fit.whole.pulses,
        "outliers": len(match.ours) - fit.whole.pulses,
        "chance": match.chance,
        "jumps": [
            {"start_s": float(knots_s[knot]), "end_s": float(knots_s[knot + 1]), "size_s": size_s}
            for knot, size_s in fit.jumps().items()
        ],
        "notes": [],
    }
    if (extra := len(given_s) - len(seen_s)) > len(seen_s) / 2:
        result["notes"].append(
            f"{extra} times came too soon after another, and were taken for falling edges or "
            "bounces. The first edge of each pulse is used."
        )
    alerts = _alerts(fit, result, sent_s)
    spare = {
        "before the first": min(match.ours[0], match.theirs[0]),
        "after the last": min(len(sent_s) - match.ours[-1], len(seen_s) - match.theirs[-1]) - 1,
    }
    alerts += [
        f"Both have {count} or more pulses {end} match, which do not agree. A clock may have "
        "jumped there, so do not trust the mapping for that time."
        for end, count in spare.items()
        if count > 1
    ]
    return fit, result | {"alerts": alerts}


def _alerts(fit: Fit, result: dict[str, Any], sent_s: Floats) -> list[str]:
    alerts = []
    if jumps := result["jumps"]:
        worst = max(jumps, key=lambda jump: abs(jump["size_s"]))
        alerts.append(
            f"The other clock jumps against ours, as after a pause or dropped samples. Jumps: "
            f"{len(jumps)}; the largest is {worst['size_s'] * 1e3:+,.1f} ms, "
            f"{worst['start_s'] - sent_s[0]:,.1f} s after the first pulse. Times within a few "
            "pulses of a jump may map to NaN."
        )
    if result["line_error_ms"] > TOLERANCE_S * 1e3:
        remedy = "The pulses are too few for their scatter to fix it better."
        if fit.wander_s(sent_s) > fit.doubt_s(sent_s):
            remedy = "Use the saved mapping instead, which follows the pulses."
        error_ms = result["line_error_ms"]
        alerts.append(f"offset_s and rate may be off by {error_ms:,.1f} ms in this run. {remedy}")
    if fit.jitter_s > TOLERANCE_S:
        late = " A camera sees a pulse half a frame late on average, and that is not corrected."
        alerts.append(
            f"Single pulses scatter by {fit.jitter_s * 1e3:.1f} ms, and so may other times of "
            "these clocks." + late * (fit.jitter_s > _COARSE_S)
        )
    if result["outliers"] > 2 + 0.05 * result["matched"] + 5 * len(jumps):
        alerts.append(
            f"{result['outliers']} pulses disagree with their neighbours, and are left out of "
            "these figures. Check the cable, and the load on both computers."
        )
    # Only time in which the rig was sending counts, which a run that was resumed was not always.
    sending_s = np.cumsum(np.minimum(np.diff(sent_s, prepend=sent_s[0]), _LONGEST_UNSEEN_S / 2))
    unseen_s = np.diff([0, *np.interp(fit.matched_s, sent_s, sending_s), sending_s[-1]])
    if unseen_s.max() > _LONGEST_UNSEEN_S:
        from_s = np.append(sent_s[0], fit.matched_s)[unseen_s.argmax()] - sent_s[0]
        alerts.append(
            f"No pulse was matched for {unseen_s.max():,.0f} s, from {from_s:,.0f} s after the "
            "first one. Nothing shows how the clocks ran then."
        )
    return alerts


def _why_not(sent_s: Floats, given_s: Floats, seen_s: Floats, rate_hz: float | None) -> str:
    too_few = f"it holds only {len(seen_s)} pulses, and a match needs {MIN_PULSES} or more."
    if len(given_s) < MIN_PULSES:
        return too_few
    if matching.is_regular(given_s):
        return (
            "its times are evenly spaced, and the rig's pulses are not. These may be every sample "
            "or frame, or the system's own sync wave. Give the rising edges of the rig's line."
        )
    # The longer intervals are much the same with bounces, or with both edges.
    theirs, ours = (np.quantile(np.diff(t), 0.8, method="lower") for t in (given_s, sent_s))
    ratio = theirs / ours
    if rate_hz and rate_hz > 16 and 1 / 4 < ratio * rate_hz < 4:
        return "its times seem to be seconds already. Leave out --rate-hz."
    apart = f"its times lie about {ratio:,.{0 if ratio > 100 else 4}f} times as far apart as ours"
    if rate_hz is None and 600 < ratio < 1600:
        return f"{apart}, so they may be milliseconds. If so, give --rate-hz 1000."
    if rate_hz is None and ratio > 4:
        return f"{apart}, so they are not seconds. For sample or frame numbers, give --rate-hz."
    if ratio < 1 / 4 or ratio > 4:
        return f"{apart}. Check " + ("--rate-hz." if rate_hz else "that they are seconds.")
    if len(seen_s) < MIN_PULSES:
        return too_few
    return (
        f"its {len(seen_s)} pulses do not match the recording's {len(sent_s)} better than chance "
        "could. They are from another run or another line, or too few overlap."
        + f" Or the true rate is over {matching.MAX_DRIFT:.0%} from --rate-hz."
        * bool(rate_hz)
    )
