"""Gathers evidence as a run goes on, and says what is wrong with its calibration and since when."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from flydra_tracker.drift.diagnosis import Correction, Diagnosis, Fits, correct, diagnose, gains
from flydra_tracker.drift.evidence import PER_CAMERA, Evidence, Gauge, places, varied
from freemovr.arrays import Floats
from freemovr.geometry.camera import CameraSystem

LOOK_EVERY_S = 5.0
_LEAST_TO_JUDGE, _SHORT, _LONG, _MOST = 100, 200, 450, 900
"""In sightings, of which there are up to ten a second. A bump shows in few, and water in many."""
_FIRM_SIGMAS = 15.0
_ONSET_S = 2.0
"""A fault may be dated this much too early."""
_LEAST_PLACES = 12
_LOOKS_TO_NAME, _LOOKS_TO_CLEAR = 2, 6
_MOST_BATCHES = 128


@dataclass
class Fault:
    diagnosis: Diagnosis
    since_s: float
    correction: Correction | None = None
    """Once the evidence is firm."""


class DriftWatch:
    def __init__(self, system: CameraSystem, body_length_m: float, start_s: float) -> None:
        self._body_m, self.has_judged = body_length_m, False
        self.begin(system, start_s)

    def begin(self, system: CameraSystem, start_s: float) -> None:
        """With a calibration that holds from then on."""
        self._gauge, self._start_s = Gauge(system), start_s
        self._usual = np.zeros(PER_CAMERA * len(system) + 1)
        """The residuals that it began with, once they are known."""
        self._fresh: list[tuple[Floats, Floats]] = []
        self._history: list[Evidence] = []
        self._recent: Evidence | None = None
        self._found: object = None
        self._looks = 0
        """In a row, that have found the same."""
        self.fault: Fault | None = None
        self.judged_s = start_s
        """When there was last enough to go by."""

    def add(self, times_s: ArrayLike, samples: Floats) -> None:
        """The tracker's latest, with one time or a time for each."""
        if len(samples):
            self._fresh.append((np.full(len(samples), times_s), samples))

    def look(self) -> Generator[None, None, None]:
        """Brings `fault` up to date."""
        fresh, self._fresh = self._fresh, []
        if not fresh:
            return
        times_s, samples = map(np.concatenate, zip(*fresh, strict=True))
        rows = varied(samples, self._body_m / 2)
        batch = yield from self._gauge.weigh(times_s[rows], samples[rows])
        if len(self._history) == _MOST_BATCHES:
            del self._history[1 : _MOST_BATCHES // 2 : 2]
        self._history.append(batch)
        recent = Evidence.joined([self._recent, batch]) if self._recent else batch
        self._recent = recent = recent.only(slice(-_MOST, None))
        if self.fault:
            recent = recent.only(recent.times_s > self.fault.since_s)
        yield
        if not self._enough(recent, _LEAST_TO_JUDGE):
            return
        self.judged_s, self.has_judged = float(times_s[-1]), True
        for count in (_MOST,) if self.fault else (_SHORT, _LONG):
            diagnosis, usual = yield from self._diagnose(recent.only(slice(-count, None)))
            if diagnosis or len(recent.times_s) <= count:
                break
        if diagnosis and not self.fault:
            # Sightings from before it would have it seem smaller than it is.
            since_s = yield from self._onset_s(diagnosis, usual)
            if not self._enough(recent := recent.only(recent.times_s > since_s), _LEAST_TO_JUDGE):
                return
            diagnosis, usual = yield from self._diagnose(recent)
        found = diagnosis and diagnosis.title(self._gauge.system.names)
        self._found, self._looks = found, self._looks + 1 if found == self._found else 1
        if diagnosis and self._looks >= _LOOKS_TO_NAME:
            fault = Fault(diagnosis, self.fault.since_s if self.fault else since_s)
            needed = _SHORT if diagnosis.sigmas > _FIRM_SIGMAS else _MOST
            lasts = gains(batch, diagnosis.unknowns).sum() > 0
            if lasts and not diagnosis.remedy and self._enough(recent, needed):
                recent = recent.only(recent.times_s > fault.since_s + _ONSET_S)
                fault.correction = yield from correct(self._gauge.system, recent, diagnosis, usual)
            self.fault = fault
        elif self.fault and not diagnosis:
            self._reconsider(self.fault, recent)
        elif not diagnosis and _SHORT <= len(recent.times_s) <= _LONG:
            fits = Fits(recent)
            yield from fits.settle()
            self._usual = fits.solve(fits.everything)

    def _enough(self, evidence: Evidence, least: int) -> bool:
        spread = len(set(places(evidence.samples, self._body_m / 2))) >= _LEAST_PLACES
        return spread and len(evidence.times_s) >= least

    def _diagnose(
        self, evidence: Evidence
    ) -> Generator[None, None, tuple[Diagnosis | None, Floats]]:
        """The calibration's own residuals may hide a fault that shows as a change from them."""
        diagnosis = yield from diagnose(self._gauge.system, evidence, self._body_m)
        if diagnosis or not self._usual.any():
            return diagnosis, 0 * self._usual
        change = evidence.less(self._usual)
        diagnosis = yield from diagnose(self._gauge.system, change, self._body_m)
        worse = diagnosis and gains(evidence, diagnosis.unknowns).mean() > 0
        return diagnosis if worse else None, self._usual

    def _onset_s(self, diagnosis: Diagnosis, usual: Floats) -> Generator[None, None, float]:
        """The last time at which all was well, by the sightings' votes."""
        times_s, votes = [np.array([self._start_s])], [np.zeros(1)]
        for number, batch in enumerate(self._history):
            times_s.append(batch.times_s)
            votes.append(gains(batch.less(usual), diagnosis.unknowns))
            if number % 8 == 0:
                yield
        all_s = np.concatenate(times_s)
        last_well_s = all_s[np.concatenate(votes).cumsum().argmin()]
        # Samples bear the time at which they were collected, which is up to a second late.
        return float(all_s[all_s < last_well_s].max(initial=self._start_s))

    def _reconsider(self, fault: Fault, recent: Evidence) -> None:
        """A second fault can hide the first, so it is over only if allowing for it does harm."""
        fault.correction = None
        if self._looks >= _LOOKS_TO_CLEAR and gains(recent, fault.diagnosis.unknowns).mean() < 0:
            self.begin(self._gauge.system, self.judged_s)
