"""Plays a rig's sounds on one lasting stream, and records when each left the card."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from typing import Any

from freemovr.errors import InputError, SetupError
from freemovr.experiment.sounds import Sound, SoundFile
from freemovr.formats.wav import Samples
from freemovr.plumbing.clocks import read_both
from freemovr.plumbing.throttle import Throttle
from freemovr.recording.assets import file_sha256, log_assets
from freemovr.rig.sound import SoundSettings
from freemovr.tables.device_tables import SOUNDS
from freemovr.tables.log import Level, Log
from freemovr_experiment.mixer import CLIPPING, FADE_S, UNDERRUN, Mixer, Voice
from freemovr_experiment.sound_card import SoundCard, look_again

SOURCE = "sound"
RETRY_S = 1.0
LATE_S = 0.1
"""How much longer than twice the buffer a sound may take to begin."""
_STALLED_S = 1.0
"""PortAudio may go on waiting for a card that was unplugged, and say nothing."""
_GATHER_S = 0.5
"""A fault that goes on gets a row this often."""
_KEPT_SOUNDS, _KEPT_BYTES = 1000, 2**29
_BLOCKS_TO_TELL = 20
_GONE = "the sound device was gone"
_LATE = "a sound began late"
_UNPLAYED = "a sound was not played"
_REMEDIES = {
    UNDERRUN: "Raise sound.buffer_s, or close other programs.",
    CLIPPING: "Lower their volumes, so that they add up to 1 or less.",
    _LATE: "Make it a setting of the experiment, so that it is prepared ahead.",
}


class Speaker:
    """No method but `close` waits for the card or a file. Any thread may call them."""

    def __init__(self, settings: SoundSettings, log: Log, now: Callable[[], float]) -> None:
        for slow in ("scipy.fft", "scipy.io.wavfile"):  # later, this would starve the card
            import_module(slow)
        self._settings, self._log, self._now = settings, log, now
        self._lock, self._throttle = threading.RLock(), Throttle(10, 600)
        self._made: OrderedDict[Hashable, Future[Samples]] = OrderedDict()
        self._voices: list[Voice] = []
        self._faults: dict[str, tuple[float, float, float]] = {}
        """By reason: its start, its end, and when it was first noticed."""
        card = SoundCard(settings)
        self._mixer, self._stream = self._open(card)
        # If the default card goes, the default becomes another, such as a projector's.
        self._same_card = settings.changed(device=settings.device or card.lasting_name)
        self._workers = ThreadPoolExecutor(4, "sound")
        self._gone_s: float | None = None
        """Up to when the device's absence has been marked."""
        self._reopened: Future[tuple[Mixer, Any]] = Future()
        self._closing = threading.Event()
        self._closed = self._untimed = False
        self._say("info", f"Sounds play on {card.name!r} at {settings.rate_hz} Hz.")
        if card.doubt:
            self._say("warning" if settings.device else "info", card.doubt)

    def prepare(self, sound: Sound) -> None:
        """Makes its samples ahead. If that fails, `play` will say why."""
        with self._lock:
            if not self._closed:
                self._samples(sound)

    def play(self, sound: Sound, trial: int, asked_s: float) -> None:
        with self._lock:
            if self._closed or self._gone_s is not None:
                self._say("error", "A sound was not played: the device is gone.", throttled=True)
                return
            voice = Voice(sound, trial, asked_s, self._samples(sound))
            self._voices.append(voice)
            self._mixer.asked.append(voice)

    def stop(self) -> None:
        with self._lock:
            for voice in self._voices:
                voice.stopping = True

    def tend(self) -> None:
        with self._lock:
            if self._closed:
                return
            mixer, (now_s, monotonic_s) = self._mixer, read_both(self._now)
            ahead_s = now_s - monotonic_s + self._settings.delay_s
            while mixer.faults:
                start_s, end_s, reason = mixer.faults.popleft()
                self._mark(start_s + ahead_s, end_s + ahead_s, reason)
            while mixer.done:
                self._record(mixer.done.popleft(), ahead_s)
            if self._gone_s is not None:
                self._mark(self._gone_s, now_s, _GONE)
                self._gone_s = now_s
                self._take_reopened()
            elif mixer.ended or monotonic_s - mixer.filled_s > _STALLED_S + self._settings.buffer_s:
                self._lose(now_s - (monotonic_s - mixer.filled_s), ahead_s)
            elif mixer.blocks > _BLOCKS_TO_TELL and not (mixer.timed or self._untimed):
                self._untimed = True
                self._say(
                    "warning",
                    "The sound device does not tell when samples leave it, so the recorded onsets "
                    "are early by an unknown time. Set sound.device to the card itself.",
                )
            self._write_faults(older_s=_GATHER_S)

    def close(self) -> None:
        """Lets what plays fade out, and logs it."""
        if self._closing.is_set():
            return
        self._closing.set()
        self.stop()
        deadline_s = time.monotonic() + _STALLED_S + self._settings.buffer_s
        self.tend()
        while self._voices and time.monotonic() < deadline_s:
            time.sleep(FADE_S)
            self.tend()
        with self._lock:
            self._closed = True
            self._write_faults(older_s=0)
            self._workers.shutdown(wait=False, cancel_futures=True)
        if self._gone_s is None:
            # The card plays what it holds. Stopping would wait for that, for ever if it has hung.
            time.sleep(2 * self._stream.latency)
            self._stream.close()
        else:
            self._reopened.add_done_callback(lambda late: late.result()[1].close())

    def _open(self, card: SoundCard) -> tuple[Mixer, Any]:
        mixer = Mixer(self._settings)
        stream = card.open(mixer.fill, mixer.end)
        mixer.filled_s = time.monotonic()
        return mixer, stream

    def _samples(self, sound: Sound) -> Future[Samples]:
        key: Hashable = sound
        with suppress(InputError):  # making it fails in the same way
            key = (sound, sound.version) if isinstance(sound, SoundFile) else sound
        made = self._made.pop(key, None)
        if made is None or (made.done() and made.exception()):
            made = self._workers.submit(self._make, sound)
            ready = [each for each in self._made.values() if each.done() and not each.exception()]
            size = sum(each.result().nbytes for each in ready)
            while len(self._made) >= _KEPT_SOUNDS or size > _KEPT_BYTES:
                _, oldest = self._made.popitem(last=False)
                size -= oldest.result().nbytes if oldest in ready else 0
        self._made[key] = made
        return made

    def _make(self, sound: Sound) -> Samples:
        samples = sound.samples(self._settings)
        if isinstance(sound, SoundFile):
            file_sha256(sound.path.resolve())  # remembered, so that the lock is not held for it
            with self._lock:
                log_assets(self._log, [sound.path])
                if sound.rate_hz != self._settings.rate_hz:
                    rates = f"from {sound.rate_hz} to {self._settings.rate_hz} Hz"
                    self._say("info", f"{sound.path} is resampled {rates}.", throttled=True)
        return samples

    def _record(self, voice: Voice, ahead_s: float) -> None:
        if voice not in self._voices:
            return  # it was given up with its device
        self._voices.remove(voice)
        if voice.onset_s is not None:
            onset_s, end_s = voice.onset_s + ahead_s, voice.end_s + ahead_s
            row = onset_s, end_s, voice.asked_s, voice.trial, voice.sound.model_dump_json()
            self._log.add(SOUNDS, [row])
            usual_s = 2 * self._settings.buffer_s + self._settings.delay_s
            if onset_s - voice.asked_s > usual_s + LATE_S:
                self._mark(voice.asked_s, onset_s, _LATE)
        elif voice.made.done() and (error := voice.made.exception()):
            self._say("error", f"A sound was not played. {error}", throttled=True)
            self._mark(voice.asked_s, voice.asked_s, _UNPLAYED)
        else:
            self._say("warning", "A sound was ended before it began.", throttled=True)

    def _lose(self, since_s: float, ahead_s: float) -> None:
        self._gone_s = since_s
        self._mark(since_s, self._now(), _GONE)
        self._say("error", "The sound device is gone, and nothing plays. Check its cable.")
        for voice in tuple(self._voices):
            voice.stopping = True
            self._record(voice, ahead_s)
        self._reopened = Future()
        threading.Thread(target=self._reopen, name="sound", daemon=True).start()

    def _reopen(self) -> None:
        self._stream.close()
        while not self._closing.wait(RETRY_S):
            try:
                look_again()
                self._reopened.set_result(self._open(SoundCard(self._same_card)))
                return
            except SetupError as error:
                with self._lock:
                    self._say("warning", str(error), throttled=True)

    def _take_reopened(self) -> None:
        if self._reopened.done():
            (self._mixer, self._stream), self._gone_s = self._reopened.result(), None
            self._say("info", "The sound device is back.")

    def _mark(self, start_s: float, end_s: float, reason: str) -> None:
        if reason in _REMEDIES:
            self._say("warning", f"{reason.capitalize()}. {_REMEDIES[reason]}", throttled=True)
        first_s, last_s, noticed_s = self._faults.get(reason, (start_s, end_s, time.monotonic()))
        self._faults[reason] = min(first_s, start_s), max(last_s, end_s), noticed_s

    def _write_faults(self, older_s: float) -> None:
        for reason, (start_s, end_s, noticed_s) in tuple(self._faults.items()):
            if time.monotonic() - noticed_s >= older_s:
                self._log.add_disturbance(start_s, end_s, reason)
                del self._faults[reason]

    def _say(self, level: Level, message: str, *, throttled: bool = False) -> None:
        if not throttled or self._throttle.allows(message, time.monotonic()):
            self._log.add_event(self._now(), SOURCE, level, message)
