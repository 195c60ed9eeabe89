"""Notices what would silently spoil the tracks: a camera, the frame rate, or the tracks."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from flydra_tracker import _native
from freemovr.tables.log import Level

Event = tuple[Level, str]

_LEAST_SAMPLES = 25
_CHECKS_TO_NAME = {"late": 3, "early": 3, "off": 3, "poor": 5, "lost": 5, "well": 3}
_RATE_TOLERANCE = 0.02
_MOVING_PX_PER_FRAME = 0.3
_LOST = (
    "sees blobs, but none where the others see animals. Check that it has the right name, "
    "and calibrate again."
)


@dataclass
class _Record:
    finding: str = "well"
    checks: int = 0
    """In a row, with that finding."""
    announced: str = "well"


class CameraWatch:
    """Compares each camera with the others. It takes three to tell which one is wrong."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names, self._high_px = names, 0.0
        self._records = {name: _Record() for name in (*names, "")}  # the last is the whole rig

    def check(self, tracker: _native.Tracker, period_s: float) -> Iterator[Event]:
        """Judges the frames since the last call."""
        residuals_px, lags, findings, undecided = {}, {}, {}, set()
        self._high_px = max(map(tracker.tolerance_px, range(len(self._names)))) / 2
        for index, name in enumerate(self._names):
            samples, strays, residual_px, lag_s = tracker.take_discrepancies(
                index, _MOVING_PX_PER_FRAME / period_s
            )
            if strays >= _LEAST_SAMPLES + 10 * samples:
                findings[name] = ("lost", _LOST)
            elif samples >= _LEAST_SAMPLES:
                if math.isnan(lag_s):  # late or moved: it will show when the animal turns
                    undecided.add(name)
                residuals_px[name] = residual_px
                lags[name] = 0.0 if name in undecided else lag_s / period_s
        for name in residuals_px:
            findings[name] = self._judge(name, residuals_px, lags)
        if len(residuals_px) > 1 and all(finding == "well" for finding, _ in findings.values()):
            usual_px = median(residuals_px.values())
            advice = (
                f"{', '.join(map(repr, residuals_px))} disagree, by about {usual_px:.1f} px. "
                "Check that they expose together, and calibrate them again."
            )
            findings[""] = (
                ("poor", advice) if usual_px > self._high_px else ("well", "agree again.")
            )
        for name, (finding, words) in findings.items():
            if name in undecided:
                continue
            record = self._records[name]
            record.checks = record.checks + 1 if finding == record.finding else 1
            record.finding = finding
            if record.checks == _CHECKS_TO_NAME[finding] and finding != record.announced:
                record.announced = finding
                subject = f"Camera {name!r}" if name else "The cameras"
                yield "info" if finding == "well" else "warning", f"{subject} {words}"

    def _judge(
        self, name: str, residuals_px: dict[str, float], lags: dict[str, float]
    ) -> tuple[str, str]:
        others = [other for other in residuals_px if other != name]
        if len(others) < 2:
            others = []
        lag, residual_px = lags[name], residuals_px[name]
        # A faulty camera drags the others' residuals up too, but by less than its own.
        if others and abs(lag) > max(0.6, 1.3 * median(abs(lags[other]) for other in others)):
            finding, side = ("late", "behind") if lag > 0 else ("early", "ahead of")
            return finding, (
                f"is {abs(lag):.1f} frames {side} the others, by where it sees moving animals. "
                "Check its trigger, then synchronise again."
            )
        usual_px = median(residuals_px[other] for other in others) if others else residual_px
        if residual_px > max(self._high_px, 2 * usual_px):
            return "off", (
                f"stays {residual_px:.1f} px from where the others see the animals (they: "
                f"{usual_px:.1f} px). It may have been moved."
            )
        return "well", "agrees with the others again."


class AnimalWatch:
    """Says, once each, what the tracks as a whole keep showing."""

    def __init__(self, animals: int | None) -> None:
        self._messages: dict[str, Event] = {
            "headless": (
                "info",
                "No head can be made out, so the eye is taken to be at the tracked point plus "
                "eye.offset_m, and to face the way that it travels. A head needs a body at least "
                "12 px long and longer than it is wide.",
            ),
            "inert": (
                "warning",
                "A track has not moved since it began, so it may be no animal, and gets no trial "
                "until it does. If it is none, remove the thing or run `freemovr tune`.",
            ),
            "short": (
                "warning",
                f"Fewer animals are tracked than the {animals} of tracker.animals. If none is "
                "hidden, see what the cameras find, and run `freemovr tune`.",
            ),
            "surplus": (
                "warning",
                f"More things move like animals than the {animals} of tracker.animals, so a track "
                "may be on the wrong one. Correct the count, or mask reflections and cables.",
            ),
            "outside": (
                "warning",
                "Nothing is tracked, but the cameras agree on something outside the tank. If it is "
                "an animal, correct the rig's `tank`, or calibrate its walls again.",
            ),
        }
        self._animals = animals or 0
        self._checks = dict.fromkeys(self._messages, 0)

    def check(self, tracker: _native.Tracker) -> Iterator[Event]:
        frames, reported, headless, inert, surplus, outside = tracker.take_census()
        holds = {
            "headless": headless > reported / 2,
            "inert": inert,
            "short": 0 < reported < (self._animals - 0.5) * frames,
            "surplus": surplus > frames / 2,
            "outside": outside > frames / 2,
        }
        for name in list(self._messages):
            self._checks[name] = self._checks[name] + 1 if holds[name] else 0
            if self._checks[name] == (5 if name == "short" else 2):
                yield self._messages.pop(name)


class RateWatch:
    """The time between frames: as declared, unless the stamps keep saying otherwise.

    Counting frames ignores the stamps' jitter, but a wrong rate would scale every velocity.
    """

    def __init__(self, frame_rate_hz: float) -> None:
        self.period_s = 1 / frame_rate_hz
        self._since: tuple[int, float] | None = None
        self._measured_s = 0.0

    def check(self, frame: int, exposure_s: float) -> Iterator[Event]:
        since, self._since = self._since, (frame, exposure_s)
        if since is None or frame <= since[0]:
            return
        earlier_s, self._measured_s = self._measured_s, (exposure_s - since[1]) / (frame - since[0])
        steady = abs(self._measured_s - earlier_s) < _RATE_TOLERANCE / 2 * earlier_s
        period_s = (self._measured_s + earlier_s) / 2
        if steady and abs(period_s / self.period_s - 1) > _RATE_TOLERANCE:
            message = (
                f"Frames come at {1 / period_s:.4g} a second, not {1 / self.period_s:.4g}. "
                "Velocities use the measured rate from here on. Correct the frame rate."
            )
            self.period_s = period_s
            yield "warning", message
