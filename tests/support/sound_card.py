"""Gives ALSA the model of a card in sound_card.cpp, in place of this computer's own devices."""

import subprocess
from pathlib import Path

import numpy as np


class ModelCard:
    """With `variables` set, the devices are `studio` and `default`, which stamp as a card does,
    `server`, which stamps by the date, and ALSA's own null device as `timeless`."""

    def __init__(self, folder):
        self.folder, library = folder, folder / "model.so"
        source = Path(__file__).with_suffix(".cpp")
        build = ["g++", "-std=c++20", "-shared", "-fPIC", "-o", library, source, "-lasound"]
        subprocess.run(build, check=True)
        clocks = {"studio": "monotonic", "default": "monotonic", "server": "date"}
        (folder / "alsa.conf").write_text(
            f'pcm_type.model.lib "{library}"\npcm.timeless.type null\n'
            + "".join(
                f'pcm.{name} {{ type model folder "{folder}" clock {clock} }}\n'
                for name, clock in clocks.items()
            )
        )
        self.variables = {"ALSA_CONFIG_PATH": str(folder / "alsa.conf")}
        self.unplugged = folder / "unplugged"

    def reset(self):
        for name in ("samples", "starts", "unplugged", "hung"):
            (self.folder / name).unlink(missing_ok=True)

    @property
    def samples(self):
        return np.fromfile(self.folder / "samples", "<i4").reshape(-1, 2) / 2**31

    @property
    def starts(self):
        """A row for each start: the frames before it, and the monotonic time."""
        return np.loadtxt(self.folder / "starts", ndmin=2)

    def frame_at(self, monotonic_s, rate_hz):
        before, started_s = self.starts[self.starts[:, 1] <= monotonic_s][-1]
        return before + (monotonic_s - started_s) * rate_hz
