"""Fills a sound card's blocks, on PortAudio's thread. Its times are on the monotonic clock."""

import math
import time
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import numpy as np

from freemovr.experiment.sounds import Sound, fade_in
from freemovr.formats.wav import Samples
from freemovr.plumbing.clocks import read_both
from freemovr.rig.sound import SoundSettings

FADE_S = 0.005
UNDERRUN = "a sound had a gap"
CLIPPING = "sounds that played together were clipped"
_OLDEST_STAMP_S = 10.0


@dataclass(eq=False)
class Voice:
    """One playing of a sound."""

    sound: Sound
    trial: int
    asked_s: float
    made: Future[Samples]
    stopping: bool = False
    fading: bool = False
    rest: Samples | None = None
    onset_s: float | None = None
    end_s: float = math.nan


class Mixer:
    """Other threads reach it only through its queues and flags, so it never waits for one."""

    def __init__(self, settings: SoundSettings) -> None:
        self._settings = settings
        self._fade_out = fade_in(round(FADE_S * settings.rate_hz))[::-1]
        self.asked: deque[Voice] = deque()
        self.done: deque[Voice] = deque()
        self.faults: deque[tuple[float, float, str]] = deque()
        self.filled_s = time.monotonic()
        self.blocks = 0
        self.timed = False
        """Whether the device has ever said how far ahead it is being fed."""
        self.ended = False
        self._voices: list[Voice] = []
        self._sounding_s: tuple[float, float] | None = None
        """When the last block starts and ends, unless it was silent."""

    def end(self) -> None:
        self.ended = True

    def fill(self, out: Samples, times: Any, status: Any) -> None:
        start_s = self._leaves_s(times)
        end_s = start_s + len(out) / self._settings.rate_hz
        if before := self._sounding_s:
            # PortAudio loses the flag where its clock and the device's differ.
            skipped = start_s - before[1] > max(self._settings.buffer_s, 0.02)
            if status.output_underflow or skipped:
                self.faults.append((before[0], start_s, UNDERRUN))
        while self.asked:
            self._voices.append(self.asked.popleft())
        out.fill(0)
        sounding = sum(self._add(voice, out, start_s) for voice in tuple(self._voices))
        if sounding > 1 and np.abs(out).max() > 1:
            np.clip(out, -1, 1, out=out)
            self.faults.append((start_s, end_s, CLIPPING))
        self._sounding_s = (start_s, end_s) if sounding else None
        self.blocks += 1

    def _leaves_s(self, times: Any) -> float:
        """When the block's first sample leaves the card.

        ALSA stamps by the monotonic clock for a card, and by the date for most other devices. The
        stamp is taken before this thread waits for the interpreter, so that wait does not count.
        """
        date_s, self.filled_s = read_both(time.time)
        ahead_s = times.outputBufferDacTime - times.currentTime
        self.timed |= ahead_s > 0
        age_s = min(self.filled_s - times.currentTime, date_s - times.currentTime, key=abs)
        return self.filled_s - (age_s if abs(age_s) < _OLDEST_STAMP_S else 0) + max(ahead_s, 0)

    def _add(self, voice: Voice, out: Samples, start_s: float) -> bool:
        if voice.rest is None:
            if voice.stopping or (voice.made.done() and voice.made.exception()):
                self._finish(voice)
                return False
            if not voice.made.done():
                return False
            voice.rest, voice.onset_s = voice.made.result(), start_s
        elif voice.stopping and not voice.fading:
            last = voice.rest[: len(self._fade_out)]
            voice.rest, voice.fading = last * self._fade_out[: len(last)], True
        part, voice.rest = voice.rest[: len(out)], voice.rest[len(out) :]
        if channel := voice.sound.channel:
            out[: len(part), channel - 1 : channel] += part
        else:
            out[: len(part), : part.shape[1] if part.shape[1] > 1 else None] += part
        voice.end_s = start_s + len(part) / self._settings.rate_hz
        if not len(voice.rest):
            self._finish(voice)
        return True

    def _finish(self, voice: Voice) -> None:
        self._voices.remove(voice)
        self.done.append(voice)
