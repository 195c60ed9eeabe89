"""Real PortAudio and ALSA, on a model of a card that keeps every sample and when it left."""

import ctypes
import json
import threading
import time
from contextlib import closing, contextmanager

import numpy as np
import pytest
from scipy.io import wavfile

from freemovr import Noise, PureTone, SetupError, SoundFile, load_rig
from freemovr.recording import MemoryLog
from freemovr.rig.sound import SoundSettings
from freemovr_experiment.sound_card import look_again
from freemovr_experiment.speaker import Speaker
from freemovr_rig.doctor import CHECKS, Patient
from support.sound_card import ModelCard

AHEAD_S = 1.7e9
BUFFER_S = 0.2


def now():
    return time.monotonic() + AHEAD_S


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    model = ModelCard(tmp_path_factory.mktemp("card"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(*next(iter(model.variables.items())))
        yield model


@pytest.fixture
def card(model):
    model.reset()
    look_again()
    return model


class Bench(Speaker):
    def __init__(self, **settings):
        self.log = MemoryLog()
        super().__init__(SoundSettings(**{"buffer_s": BUFFER_S} | settings), self.log, now)

    def until(self, condition):
        deadline_s = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline_s, self.log.rows
            time.sleep(0.005)
            self.tend()

    def said(self, level):
        return " ".join(row["message"] for row in self.log.rows["events"] if row["level"] == level)

    def marks(self, word):
        return [row for row in self.log.rows["disturbances"] if word in row["reason"]]

    def hear(self, *sounds):
        count = len(self.log.rows["sounds"]) + len(sounds)
        for sound in sounds:
            self.play(sound, 7, now())
        self.until(lambda: len(self.log.rows["sounds"]) == count)


@contextmanager
def undisturbed(card, **settings):
    with closing(Bench(**settings)) as speaker:
        yield speaker
    speaker.tend()
    if len(card.starts) > 1:
        pytest.skip(f"this computer stalled for {BUFFER_S} s, and the card ran dry")
    assert not speaker.marks("gap") and "is gone" not in speaker.said("error")


def hold_the_interpreter(seconds):
    ctypes.PyDLL(None).usleep(round(seconds * 1e6))


def first_sound(card):
    return np.flatnonzero(card.samples.any(axis=1))[0]


@pytest.mark.parametrize("device", ["studio", "SERV"])
def test_ultrasound_leaves_the_card_exactly_and_when_the_log_says(card, device):
    tone = PureTone(frequency_hz=70_000, duration_s=0.1, volume=0.25, ramp_s=0, channel=2)
    with undisturbed(card, device=device, rate_hz=192_000, delay_s=0.003) as speaker:
        speaker.prepare(tone)
        time.sleep(0.05)
        speaker.play(tone, 7, now())
        hold_the_interpreter(BUFFER_S * 0.4)  # the block's stamp is old when we come to read it
        speaker.until(lambda: speaker.log.rows["sounds"])
    (row,), first = speaker.log.rows["sounds"], first_sound(card) - 1
    expected = np.zeros_like(card.samples)
    expected[first : first + 19_200, 1] = np.sin(2 * np.pi * 70 / 192 * np.arange(19_200)) / 4
    assert np.abs(card.samples - expected).max() < 1e-7
    logged = card.frame_at(row["time_s"] - AHEAD_S - 0.003, 192_000)
    assert abs(logged - first) / 192_000 < 1e-3
    assert row["end_s"] - row["time_s"] == pytest.approx(0.1, abs=1e-3)
    assert row["trial"] == 7 and json.loads(row["sound"])["frequency_hz"] == 70_000


def test_sounds_add_up_and_a_stop_fades_them(card, tmp_path):
    wavfile.write(tmp_path / "level.wav", 48_000, np.tile(np.int16([8192, -4096]), (48_000 * 9, 1)))
    wavfile.write(tmp_path / "step.wav", 48_000, np.full(480, 0.5, np.float32))
    with undisturbed(card) as speaker:
        speaker.play(SoundFile(path=tmp_path / "level.wav"), 1, now())
        speaker.until(lambda: card.samples.any())
        speaker.hear(SoundFile(path=tmp_path / "step.wav"))
        speaker.stop()
        speaker.until(lambda: len(speaker.log.rows["sounds"]) == 2)
    left, right = card.samples.T.round(6)
    assert ((left == 0.75) & (right == 0.375)).sum() == 480
    last = np.flatnonzero(left)[-1]
    fade = left[last - 239 : last + 1]
    assert fade[0] > 0.249 and fade[-1] < 1e-4 and np.abs(np.diff(fade)).max() < 0.002
    assert abs(card.frame_at(speaker.log.rows["sounds"][1]["end_s"] - AHEAD_S, 48_000) - last) < 48
    assert len(speaker.log.rows["assets"]) == 2 and not speaker.marks("clipped")


def test_clipping_a_lost_file_and_a_new_rate_are_told(card, tmp_path):
    for name in ("lost.wav", "cd.wav"):
        wavfile.write(tmp_path / name, 44_100, np.zeros(441, np.int16))
    lost = SoundFile(path=tmp_path / "lost.wav")
    lost.path.unlink()
    with undisturbed(card) as speaker:
        speaker.play(lost, 1, now())
        speaker.play(PureTone(frequency_hz=1000, duration_s=30, volume=0.9), 1, now())
        speaker.until(lambda: card.samples.any())
        speaker.hear(Noise(duration_s=0.05, volume=1), SoundFile(path=tmp_path / "cd.wav"))
    noise = next(row for row in speaker.log.rows["sounds"] if "noise" in row["sound"])
    clipped = speaker.marks("clipped")[0]
    assert clipped["start_s"] < noise["end_s"] and clipped["end_s"] > noise["time_s"]
    assert "Lower their volumes" in speaker.said("warning")
    assert "lost.wav: cannot read it" in speaker.said("error") and speaker.marks("not played")
    assert "resampled from 44100 to 48000 Hz" in speaker.said("info")
    assert len(speaker.log.rows["sounds"]) == 3  # closing ended the tone


def test_running_dry_marks_a_sound_but_not_a_silence(card):
    with closing(Bench(buffer_s=0.05)) as speaker:
        hold_the_interpreter(0.15)
        speaker.until(lambda: len(card.starts) > 1)
        asked_s = now()
        speaker.play(PureTone(frequency_hz=1000, duration_s=30), 1, asked_s - 1)
        speaker.until(lambda: card.samples.any())
        starts, held_s = len(card.starts), now()
        hold_the_interpreter(0.15)
        speaker.until(lambda: len(card.starts) > starts and speaker.marks("gap"))
    gaps = speaker.marks("gap")
    assert min(gap["start_s"] for gap in gaps) > asked_s
    assert max(gap["end_s"] for gap in gaps) > held_s + 0.15
    assert "Raise sound.buffer_s" in speaker.said("warning") and speaker.marks("late")


def test_an_unplugged_card_is_marked_and_reopened_and_no_other_takes_its_place(card, monkeypatch):
    monkeypatch.setattr("freemovr_experiment.speaker.RETRY_S", 0.05)
    tone = PureTone(frequency_hz=1000, duration_s=30)
    with closing(Bench(buffer_s=0.05)) as speaker:
        speaker.play(tone, 1, now())
        speaker.until(lambda: card.samples.any())
        card.unplugged.touch()
        unplugged_s = now()
        speaker.until(lambda: "'default' is not there" in speaker.said("warning"))
        speaker.play(tone, 2, now())
        plugged_s = now()
        card.unplugged.unlink()
        speaker.until(lambda: "is back" in speaker.said("info"))
        speaker.hear(tone.changed(duration_s=0.01))
    cut, again = speaker.log.rows["sounds"]
    assert cut["end_s"] < unplugged_s + 0.2 and again["time_s"] > plugged_s
    gone = speaker.marks("gone")
    assert gone[0]["start_s"] < unplugged_s + 0.01 and gone[-1]["end_s"] > plugged_s
    assert "not played: the device is gone" in speaker.said("error")


@pytest.mark.slow
def test_a_card_that_hangs_without_a_word_is_given_up_and_reopened(card):
    with closing(Bench()) as speaker:
        (card.folder / "hung").touch()
        speaker.until(lambda: "is gone" in speaker.said("error"))
        (card.folder / "hung").unlink()
        speaker.until(lambda: "is back" in speaker.said("info"))
        speaker.hear(PureTone(frequency_hz=1000, duration_s=0.01))
    assert speaker.marks("gone") and card.samples.any()


def test_closing_does_not_wait_for_a_card_that_has_just_hung(card):
    speaker = Bench(buffer_s=0.05)
    (card.folder / "hung").touch()
    time.sleep(0.1)
    closer = threading.Thread(target=speaker.close)
    closer.start()
    closer.join(20)
    stuck = closer.is_alive()
    (card.folder / "hung").unlink()
    closer.join()
    assert not stuck


def test_a_device_that_tells_no_times_is_warned_of(card):
    with closing(Bench(device="timeless")) as speaker:
        speaker.until(lambda: "early by an unknown time" in speaker.said("warning"))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"device": "Scarlett"}, "'Scarlett' is not there.*'studio'"),
        ({"device": "s"}, "Several"),
        ({"device": "studio", "rate_hz": 96_000}, "rate_hz of 96000.*Invalid sample rate"),
        ({"device": "studio", "rate_hz": 44_000}, "would run at 44100"),
        ({"device": "studio", "channels": 4}, "It has 2 channels"),
        ({"rate_hz": 192_000}, "'default' may resample"),
    ],
)
def test_what_the_card_cannot_do_is_refused(card, settings, words):
    with pytest.raises(SetupError, match=words):
        Bench(**settings)


def test_the_doctor(card):
    patient = Patient(load_rig("mousemaze").changed(sound={"device": "studio", "rate_hz": 192_000}))
    found, doubt = CHECKS["sound"](patient)
    assert found.level == "ok" and "192000 Hz" in found.message
    assert "not a card itself" in doubt.message and "'server'" in doubt.fix
    card.unplugged.touch()
    look_again()
    with pytest.raises(SetupError, match="'studio' is not there"):
        list(CHECKS["sound"](patient))
