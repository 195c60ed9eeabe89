"""What a trial can play. Each is a description, from which the same samples always follow."""

import math
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal, Self, TypeAlias

import numpy as np
from pydantic import Discriminator, Field, model_validator

from freemovr.errors import InputError, refusing
from freemovr.experiment.zones import tagged
from freemovr.formats.wav import Samples, read_wav
from freemovr.rig.sound import SoundSettings
from freemovr.settings import ExistingPath, NonNegative, Positive, Settings

MAX_SAMPLES = 2**26
"""Of one sound, since it is made whole before it begins."""
_NOISE_CREST = 5
"""Noise's peak over its RMS. Under one sample in a million is cut to fit."""
_MOST_LOST = 1e-3
"""The share of a file's energy that may lie above what the rig can play."""


def fade_in(count: int) -> Samples:
    """A raised cosine, as one column."""
    return np.sin((np.arange(count, dtype=np.float32)[:, None] + 0.5) / count * math.pi / 2) ** 2


class _Sound(Settings):
    volume: Annotated[float, Field(ge=0, le=1)] = 0.5
    """Its peak, as a share of the card's full scale."""
    ramp_s: NonNegative = 0.005
    """It swells and fades for this long, or for half of its length, so that it does not click."""
    channel: Annotated[int, Field(ge=1)] | None = None
    """1 is the first, or left. Without one it plays on all."""

    @property
    def length_s(self) -> float:
        raise NotImplementedError

    def check(self, settings: SoundSettings) -> None:
        """Raises InputError if a rig with these settings cannot play it as it is meant."""
        if (self.channel or 1) > settings.channels:
            raise InputError(
                f"A sound is for channel {self.channel}, but the rig's sound.channels is "
                f"{settings.channels}. Choose another channel, or raise that."
            )
        if self.length_s * settings.rate_hz > MAX_SAMPLES:
            raise InputError(
                f"A sound lasts {self.length_s:g} s, and at {settings.rate_hz} Hz the longest is "
                f"{MAX_SAMPLES // settings.rate_hz} s. Play it in parts."
            )
        if self._count(settings.rate_hz) < 2:
            raise InputError(f"A sound of {self.length_s:g} s is under two samples. Lengthen it.")

    def samples(self, settings: SoundSettings) -> Samples:
        """One column, or one for each channel of a file."""
        self.check(settings)
        samples = self._wave(settings.rate_hz) * np.float32(self.volume)
        if count := round(min(self.ramp_s * settings.rate_hz, len(samples) // 2)):
            samples[:count] *= fade_in(count)
            samples[-count:] *= fade_in(count)[::-1]
        return samples

    def _count(self, rate_hz: int) -> int:
        return round(self.length_s * rate_hz)

    def _wave(self, rate_hz: int) -> Samples:
        raise NotImplementedError


def _too_high(what: str, settings: SoundSettings) -> InputError:
    return InputError(
        f"{what}, but the rig's sound.rate_hz of {settings.rate_hz} carries only what is below "
        f"{settings.rate_hz / 2:g} Hz. Raise that, with a card and loudspeaker to match, or "
        "choose a lower sound."
    )


class PureTone(_Sound):
    kind: Literal["tone"] = "tone"
    frequency_hz: Positive
    duration_s: Positive

    @property
    def length_s(self) -> float:
        return self.duration_s

    def check(self, settings: SoundSettings) -> None:
        super().check(settings)
        if self.frequency_hz >= settings.rate_hz / 2:
            raise _too_high(f"A tone is at {self.frequency_hz:g} Hz", settings)

    def _wave(self, rate_hz: int) -> Samples:
        phases = np.arange(self._count(rate_hz)) * (math.tau * self.frequency_hz / rate_hz)
        return np.sin(phases, out=phases).astype(np.float32)[:, None]


class Noise(_Sound):
    """Gaussian, and flat within its band. Its RMS is a fifth of `volume`, whatever the band."""

    kind: Literal["noise"] = "noise"
    duration_s: Positive
    band_hz: tuple[NonNegative, Positive] | None = None
    """Without one, all that the rig's rate carries."""
    seed: Annotated[int, Field(ge=0)] = 0

    @model_validator(mode="after")
    def _has_a_band(self) -> Self:
        if self.band_hz and (self.band_hz[1] - self.band_hz[0]) * self.duration_s < 2:
            raise ValueError(
                "band_hz takes the lower frequency and then the higher, which must differ by "
                f"{2 / self.duration_s:g} Hz or more for so short a noise. Widen it"
            )
        return self

    @property
    def length_s(self) -> float:
        return self.duration_s

    def check(self, settings: SoundSettings) -> None:
        super().check(settings)
        if self.band_hz and self.band_hz[1] > settings.rate_hz / 2:
            raise _too_high(f"A noise reaches {self.band_hz[1]:g} Hz", settings)

    def _wave(self, rate_hz: int) -> Samples:
        count = self._count(rate_hz)
        wave = np.random.default_rng(self.seed).standard_normal(count, np.float32)
        if self.band_hz:
            spectrum, at_hz = np.fft.rfft(wave), np.fft.rfftfreq(count, 1 / rate_hz)
            spectrum[(at_hz < self.band_hz[0]) | (at_hz > self.band_hz[1])] = 0
            wave = np.fft.irfft(spectrum, count).astype(np.float32)
        rms = math.sqrt(np.mean(wave**2, dtype=float))
        return np.clip(wave / (_NOISE_CREST * rms), -1, 1)[:, None]


class SoundFile(_Sound):
    """A WAV file. By default it plays as it was saved, so that a click at its start survives."""

    kind: Literal["file"] = "file"
    path: ExistingPath
    volume: Annotated[float, Field(ge=0, le=100)] = 1.0
    """Multiplies its samples."""
    ramp_s: NonNegative = 0.0

    @property
    def length_s(self) -> float:
        count, _, rate_hz = _layout(self.path, self.version)
        return count / rate_hz

    @property
    def rate_hz(self) -> int:
        """The file's own."""
        return _layout(self.path, self.version)[2]

    @property
    def version(self) -> tuple[int, ...]:
        """Changes when the file does."""
        with refusing(self.path, "cannot read it", (OSError,), "Check the path."):
            status = self.path.stat()
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def check(self, settings: SoundSettings) -> None:
        super().check(settings)
        _, channels, _ = _layout(self.path, self.version)
        if channels > (1 if self.channel else settings.channels):
            room = "`channel` is one" if self.channel else f"sound.channels is {settings.channels}"
            raise InputError(
                f"{self.path}: it has {channels} channels that differ, but {room}. Save it as mono."
            )
        peak, lost = _peak_and_loss(self.path, self.version, settings.rate_hz)
        if lost > _MOST_LOST:
            raise _too_high(f"{self.path}: {lost:.1%} of its energy is high in pitch", settings)
        if peak * self.volume > 1:
            raise InputError(
                f"{self.path}: at {settings.rate_hz} Hz it peaks at {peak * self.volume:.4g} of "
                f"full scale, and would clip. Give it a volume of {0.99 / peak:.3g} or less."
            )

    def _wave(self, rate_hz: int) -> Samples:
        return _resampled(*_distinct_channels(self.path), rate_hz)[0]


def _distinct_channels(path: Path) -> tuple[Samples, int]:
    """Editors save a mono sound as stereo."""
    samples, rate_hz = read_wav(path)
    return samples[:, :1] if (samples == samples[:, :1]).all() else samples, rate_hz


@lru_cache(4096)
def _layout(path: Path, version: tuple[int, ...]) -> tuple[int, int, int]:
    samples, rate_hz = _distinct_channels(path)
    return len(samples), samples.shape[1], rate_hz


@lru_cache(4096)
def _peak_and_loss(path: Path, version: tuple[int, ...], rate_hz: int) -> tuple[float, float]:
    samples, lost = _resampled(*_distinct_channels(path), rate_hz)
    return float(np.abs(samples).max()), lost


def _resampled(samples: Samples, from_hz: int, to_hz: int) -> tuple[Samples, float]:
    """Also the share of the energy that is lost.

    It goes by the spectrum, since a short filter would leave images in the ultrasound.
    """
    if from_hz == to_hz:
        return samples, 0.0
    from scipy import fft

    step = from_hz // math.gcd(from_hz, to_hz)
    before = step * fft.next_fast_len((len(samples) + from_hz // 10) // step + 1, real=True)
    after = before * to_hz // from_hz
    spectrum = fft.rfft(samples, before, axis=0)
    power = np.abs(spectrum[1:]) ** 2  # an offset is no sound
    lost = power[after // 2 :].sum(dtype=float) / (power.sum(dtype=float) or 1)
    made = fft.irfft(spectrum, after, axis=0)[: round(len(samples) * to_hz / from_hz)]
    return made * np.float32(after / before), float(lost)


Sound: TypeAlias = Annotated[
    PureTone | Noise | SoundFile, Discriminator("kind"), tagged("kind", "tone", "noise", "file")
]
"""The type of a parameter that holds any of them. In YAML, `kind` says which."""
