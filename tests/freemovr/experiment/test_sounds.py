"""Sounds' samples against formulas and spectra, and WAV files as FFmpeg writes them."""

import subprocess
from contextlib import suppress

import numpy as np
import pytest
from scipy import signal
from scipy.io import wavfile

from freemovr import InputError, Noise, PureTone, Settings, Sound, SoundFile
from freemovr.rig.sound import SoundSettings
from freemovr.settings import validate

USUAL, FAST = SoundSettings(), SoundSettings(rate_hz=192_000)


def sine(frequency_hz, rate_hz, seconds=0.2):
    return np.sin(2 * np.pi * frequency_hz * np.arange(round(rate_hz * seconds)) / rate_hz)


def saved(folder, rate_hz, samples, **options):
    wavfile.write(folder / "call é.wav", rate_hz, samples.astype(np.float32))
    return SoundFile(path=folder / "call é.wav", **options)


def test_a_tone_has_ramps_that_keep_it_from_splattering():
    tone = PureTone(frequency_hz=8000, duration_s=0.2)
    samples = tone.samples(USUAL)[:, 0]
    assert samples[240:-240] == pytest.approx(sine(8000, 48_000)[240:-240] / 2, abs=1e-7)
    spectrum = np.abs(np.fft.rfft(samples, 48_000))
    assert max(spectrum[:7000].max(), spectrum[9000:].max()) < 1e-4 * spectrum[8000]
    assert len(tone.changed(duration_s=0.001).samples(USUAL)) == 48


def test_noise_keeps_to_its_band_its_level_and_its_seed():
    noise = Noise(duration_s=1, band_hz=(30_000, 60_000), volume=1)
    samples = noise.samples(FAST)[:, 0]
    at_hz, power = signal.welch(samples, 192_000, nperseg=512)
    inside = power[(at_hz > 32_000) & (at_hz < 58_000)]
    assert inside == pytest.approx(0.2**2 / 30_000, rel=0.2)
    assert power[(at_hz > 1000) & (at_hz < 25_000) | (at_hz > 65_000)].max() < 1e-5 * inside.min()
    assert (noise.samples(FAST)[:, 0] == samples).all()
    assert abs(np.corrcoef(noise.changed(seed=1).samples(FAST)[:, 0], samples)[0, 1]) < 0.02


def test_wav_files_of_every_width(tmp_path):
    """FFmpeg makes the wide ones extensible, and adds its own notes."""
    steps = {"u8": 2**-7, "s16le": 2**-15, "s24le": 3e-7, "s32le": 1e-7, "f32le": 1e-7}
    source = "aevalsrc=0.5*sin(2*PI*1000*t)|0.25*sin(2*PI*3000*t):s=48000:d=0.2"
    command = ["ffmpeg", "-v", "error", "-f", "lavfi", "-i", source]
    for name in (*steps, "mulaw"):
        command += ["-c:a", f"pcm_{name}", "-write_bext", "1", tmp_path / f"{name}.wav"]
    subprocess.run(command, check=True)
    expected = np.column_stack([sine(1000, 48_000) / 2, sine(3000, 48_000) / 4])
    for name, step in steps.items():
        sound = SoundFile(path=tmp_path / f"{name}.wav")
        assert sound.length_s == 0.2
        assert np.abs(sound.samples(USUAL) - expected).max() <= step
    with pytest.raises(InputError, match=r"MULAW.*uncompressed"):
        SoundFile(path=tmp_path / "mulaw.wav").check(USUAL)


@pytest.mark.parametrize(("rate_hz", "frequency_hz"), [(44_100, 20_000), (250_000, 90_000)])
def test_another_rate_keeps_the_pitch_and_adds_no_images(tmp_path, rate_hz, frequency_hz):
    def call(rate_hz):
        envelope = sine(2.5, rate_hz) ** 2
        return sine(frequency_hz, rate_hz) * envelope / 2

    samples = saved(tmp_path, rate_hz, call(rate_hz)).samples(FAST)
    assert np.abs(samples[:, 0] - call(192_000)).max() < 1e-5


def test_what_a_rig_cannot_play_is_refused(tmp_path):
    def refuses(sound, words, settings=USUAL):
        with pytest.raises(InputError, match=words):
            sound.check(settings)

    tone, mono = PureTone(frequency_hz=24_000, duration_s=1), SoundSettings(channels=1)
    refuses(tone, "below 24000 Hz")
    refuses(tone.changed(channel=3), "channel 3", FAST)
    refuses(tone.changed(duration_s=1000), "longest is 349 s", FAST)
    refuses(tone.changed(duration_s=1e-6), "under two samples", FAST)
    refuses(Noise(duration_s=1, band_hz=(0, 30_000)), "reaches 30000 Hz")
    refuses(saved(tmp_path, 250_000, sine(5000, 250_000) / 2 + sine(70e3, 250_000) / 20), "1.0%")
    refuses(saved(tmp_path, 48_000, sine(500, 48_000), volume=2), "volume of 0.99")
    stereo = np.column_stack([sine(500, 48_000), sine(600, 48_000)])
    refuses(saved(tmp_path, 48_000, stereo), "2 channels that differ", mono)
    refuses(saved(tmp_path, 48_000, stereo, channel=1), "Save it as mono")
    saved(tmp_path, 48_000, stereo[:, [0, 0]], channel=1).check(mono)
    refuses(saved(tmp_path, 48_000, np.array([])), "no samples")
    sound = saved(tmp_path, 48_000, stereo)
    sound.path.write_bytes(sound.path.read_bytes()[:-800])
    refuses(sound, "shorter than its header")


def test_a_damaged_header_never_ends_in_a_traceback(tmp_path):
    sound = saved(tmp_path, 48_000, sine(500, 48_000, 0.002))
    whole = sound.path.read_bytes()
    for at in range(60):
        for data in (whole[:at], *(whole[:at] + bytes([b]) + whole[at + 1 :] for b in (0, 7))):
            sound.path.write_bytes(data)
            with suppress(InputError):
                sound.samples(USUAL)


def test_a_sound_is_a_setting(tmp_path):
    class Task(Settings):
        cue: Sound

    path = saved(tmp_path, 48_000, np.zeros(9)).path
    task = validate(Task, {"cue": {"kind": "File", "path": path.name}}, "task.yaml", tmp_path)
    assert {Task.model_validate_json(task.model_dump_json()).cue} == {SoundFile(path=path)}
    with pytest.raises(InputError, match="Widen it"):
        validate(Task, {"cue": {"kind": "noise", "duration_s": 1, "band_hz": [9, 2]}}, "task.yaml")
