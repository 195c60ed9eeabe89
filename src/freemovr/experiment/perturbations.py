"""Test signals for system identification. Each is a function of the time since its trial began."""

import math
from functools import cached_property
from typing import Annotated, Literal, Self, TypeAlias

import numpy as np
from pydantic import Discriminator, Field, model_validator

from freemovr.experiment.zones import tagged
from freemovr.settings import NonNegative, Positive, Settings

Frequency = Annotated[float, Field(gt=0, le=1000)]
MAX_TONES = 500


class _Signal(Settings):
    amplitude: float
    """In the unit of whatever it perturbs."""
    duration_s: Positive
    onset_s: NonNegative = 0.0
    additive: bool = False
    """Whether `apply` adds it to the controller's output, or replaces that."""

    def active(self, elapsed_s: float) -> bool:
        return self.onset_s <= elapsed_s < self.onset_s + self.duration_s

    def finished(self, elapsed_s: float) -> bool:
        return elapsed_s >= self.onset_s + self.duration_s

    def at(self, elapsed_s: float) -> float:
        """0 before and after."""
        if not self.active(elapsed_s):
            return 0.0
        return self.amplitude * self._wave(elapsed_s - self.onset_s)

    def apply(self, value: float, elapsed_s: float) -> float:
        """A controller's output, perturbed while the signal lasts."""
        keep = self.additive or not self.active(elapsed_s)
        return self.at(elapsed_s) + (value if keep else 0.0)

    def _wave(self, time_s: float) -> float:
        raise NotImplementedError


class Step(_Signal):
    kind: Literal["step"] = "step"
    levels: Annotated[tuple[float, ...], Field(min_length=1)] = (1.0,)
    """Multiples of the amplitude, which share the duration equally."""

    def _wave(self, time_s: float) -> float:
        count = len(self.levels)
        return self.levels[min(int(time_s / self.duration_s * count), count - 1)]


class Tone(_Signal):
    kind: Literal["tone"] = "tone"
    frequency_hz: Frequency
    phase_rad: float = 0.0

    def _wave(self, time_s: float) -> float:
        return math.sin(math.tau * self.frequency_hz * time_s + self.phase_rad)


class Chirp(_Signal):
    """A sine whose frequency sweeps from `start_hz` to `end_hz`."""

    kind: Literal["chirp"] = "chirp"
    start_hz: Annotated[float, Field(ge=0, le=1000)]
    end_hz: Annotated[float, Field(ge=0, le=1000)]
    sweep: Literal["linear", "quadratic", "logarithmic"] = "linear"

    @model_validator(mode="after")
    def _can_sweep(self) -> Self:
        if self.sweep == "logarithmic" and not (self.start_hz and self.end_hz):
            raise ValueError("a logarithmic sweep never reaches 0 Hz. Raise the frequency")
        return self

    def _wave(self, time_s: float) -> float:
        if self.sweep != "logarithmic" or self.start_hz == self.end_hz:
            power = 2 if self.sweep == "quadratic" else 1
            gained_hz = (self.end_hz - self.start_hz) * (time_s / self.duration_s) ** power
            cycles = (self.start_hz + gained_hz / (power + 1)) * time_s
        else:
            growth = math.log(self.end_hz / self.start_hz) / self.duration_s
            cycles = self.start_hz * math.expm1(growth * time_s) / growth
        return math.sin(math.tau * cycles)


class Multitone(_Signal):
    """Sines of equal strength, whose sum peaks at the amplitude."""

    kind: Literal["multitone"] = "multitone"
    frequencies_hz: Annotated[tuple[Frequency, ...], Field(min_length=1, max_length=MAX_TONES)]
    seed: Annotated[int, Field(ge=0)] | None = None
    """Draws the phases. Without one they are Schroeder's, which keep the sum's peaks low."""
    phases_rad: tuple[float, ...] | None = None
    """One for each frequency, from the lowest, in place of those."""

    @model_validator(mode="after")
    def _can_be_scaled(self) -> Self:
        if len(set(self.frequencies_hz)) < len(self.frequencies_hz):
            raise ValueError("frequencies_hz repeats a frequency. Give each once")
        if self.phases_rad is not None and len(self.phases_rad) != len(self.frequencies_hz):
            raise ValueError("phases_rad needs one phase for each frequency")
        if max(self.frequencies_hz) * self.duration_s > 10_000:
            raise ValueError("it lasts over 10,000 cycles. Shorten it, or lower the frequencies")
        self._wave(0.0)  # scales it now, and not in the middle of a trial
        return self

    @cached_property
    def _tones(self) -> tuple[tuple[float, float, float], ...]:
        """Each tone's strength, angular frequency and phase."""
        count = len(self.frequencies_hz)
        index = np.arange(count)
        phases = -np.pi * index * (index + 1) / count
        if self.phases_rad is not None:
            phases = np.array(self.phases_rad)
        elif self.seed is not None:
            phases = np.random.default_rng(self.seed).uniform(0, math.tau, count)
        tones = [
            (math.tau * hz, float(phase))
            for hz, phase in zip(sorted(self.frequencies_hz), phases, strict=True)
        ]
        # At 64 samples a cycle, the peak found is within 0.12% of the true one.
        samples = math.ceil(64 * max(self.frequencies_hz) * self.duration_s) + 64
        times_s = np.linspace(0, self.duration_s, samples)
        peak = float(np.abs(sum(np.sin(rate * times_s + phase) for rate, phase in tones)).max())
        return tuple((1 / peak, rate, phase) for rate, phase in tones)

    def _wave(self, time_s: float) -> float:
        return sum(size * math.sin(rate * time_s + phase) for size, rate, phase in self._tones)


Perturbation: TypeAlias = Annotated[
    Step | Tone | Chirp | Multitone,
    Discriminator("kind"),
    tagged("kind", "step", "tone", "chirp", "multitone"),
]
"""The type of a parameter that holds any of them. In YAML, `kind` says which."""
