"""Finds the rig's sound card through PortAudio, and opens it at exactly the rig's rate."""

import re
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from freemovr.errors import SetupError
from freemovr.rig.sound import SoundSettings

_ADDRESS = re.compile(r" \(hw:\d+,\d+\)$")
"""Ends the name of a card that is reached directly. It may change when that is plugged in again."""
_CONVERTERS = re.compile(r"(sys)?default|pulse|pipewire|dmix|jack|\w+rate|.*\(plughw:.*")
"""ALSA's devices that take any rate, and turn it into their own."""
_THEIR_RATE_HZ = 48_000


def _portaudio() -> Any:
    try:
        return import_module("sounddevice")
    except OSError as error:
        raise SetupError(
            f"Sound needs PortAudio ({error}). Install it: sudo apt-get install libportaudio2"
        ) from None


def look_again() -> None:
    """PortAudio lists the devices only as it starts. This closes every stream."""
    library = _portaudio()
    if library._initialized:
        library._terminate()
    try:
        library._initialize()
    except library.PortAudioError as error:
        raise SetupError(f"PortAudio does not start ({error}). Restart the computer.") from None


class SoundCard:
    def __init__(self, settings: SoundSettings) -> None:
        """Raises SetupError if it is absent, or would turn ultrasound into something else."""
        self._settings, self._library = settings, _portaudio()
        devices = [each for each in self._library.query_devices() if each["max_output_channels"]]
        names = ", ".join(repr(device["name"]) for device in devices)
        self.choice = f"The sound devices here are {names}." if names else "There is none here."
        if wanted := settings.device:
            found = [device for device in devices if device["name"] == wanted] or [
                device for device in devices if wanted.casefold() in device["name"].casefold()
            ]
        else:
            found = [each for each in devices if each["index"] == self._library.default.device[1]]
        if len(found) > 1:
            raise SetupError(f"Several sound devices have {wanted!r} in their name. {self.choice}")
        if not found:
            raise SetupError(
                f"The sound device {wanted or 'default'!r} is not there. Plug it in, close other "
                f"programs that use it, and check that you are in the group audio. {self.choice}"
            )
        self._device = found[0]
        self.name: str = self._device["name"]
        if settings.rate_hz > _THEIR_RATE_HZ and _CONVERTERS.fullmatch(self.name):
            raise SetupError(
                f"The sound device {self.name!r} may resample sound.rate_hz of {settings.rate_hz} "
                "to its own rate, which removes or aliases ultrasound. Choose the card itself, "
                f"whose name ends as in (hw:1,0). {self.choice}"
            )

    @property
    def lasting_name(self) -> str:
        return _ADDRESS.sub("", self.name)

    @property
    def doubt(self) -> str:
        """Empty if nothing stands between us and the card."""
        if _ADDRESS.search(self.name):
            return ""
        return (
            f"The sound device {self.name!r} is not a card itself, so it may resample or mix in "
            "other programs' sounds, and its onsets may be off."
        )

    def open(self, fill: Callable[..., None], ended: Callable[[], None] | None = None) -> Any:
        """A stream that is running. `fill` is given blocks as the card takes them, since
        PortAudio's times are least reliable when it has to cut them to another size."""
        settings, stream = self._settings, None

        def callback(block: Any, count: int, times: Any, status: Any) -> None:
            fill(np.frombuffer(block, np.float32).reshape(count, -1), times, status)

        try:
            stream = self._library.RawOutputStream(
                device=self._device["index"],
                samplerate=settings.rate_hz,
                channels=settings.channels,
                dtype="float32",
                latency=settings.buffer_s,
                blocksize=0,
                dither_off=True,  # or silence would hiss
                callback=callback,
                finished_callback=ended,
            )
            if abs(stream.samplerate - settings.rate_hz) > 1:  # PortAudio settles for 1% off
                raise self._library.PortAudioError(f"it would run at {stream.samplerate:g} Hz")
            stream.start()
        except self._library.PortAudioError as error:
            if stream:
                stream.close()
            raise SetupError(
                f"The sound device {self.name!r} does not open with sound.rate_hz of "
                f"{settings.rate_hz} and sound.channels of {settings.channels} ({error}). It has "
                f"{self._device['max_output_channels']} channels, and its usual rate is "
                f"{self._device['default_samplerate']:g} Hz. Correct those keys, or close other "
                "programs that use it."
            ) from None
        return stream
