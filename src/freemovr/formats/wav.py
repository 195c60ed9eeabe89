"""WAV files: whole numbers of any width, or floating point."""

import struct
import warnings
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from freemovr.errors import InputError, refusing

Samples: TypeAlias = NDArray[np.float32]
"""A row for each moment and a column for each channel. Full scale is from -1 to 1."""

MAX_WAV_BYTES = 2**29
_REMEDY = "Save it again as an uncompressed WAV."
_DAMAGE = (OSError, ValueError, TypeError, struct.error, ArithmeticError, NameError, MemoryError)
"""What SciPy raises for a bad header."""


def read_wav(path: Path) -> tuple[Samples, int]:
    """The samples, and their rate in Hz."""
    from scipy.io import wavfile

    with refusing(path, "not a WAV file that we can read", _DAMAGE, _REMEDY):
        if path.stat().st_size > MAX_WAV_BYTES:
            raise InputError(f"{path}: over {MAX_WAV_BYTES >> 20} MiB. Cut it into parts.")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", wavfile.WavFileWarning)  # of a recorder's own notes
            warnings.filterwarnings("error", "Reached EOF", wavfile.WavFileWarning)
            try:
                rate_hz, stored = wavfile.read(path)
            except wavfile.WavFileWarning:
                raise InputError(f"{path}: it is shorter than its header says. {_REMEDY}") from None
    if not (stored.size and rate_hz and np.isfinite(stored).all()):
        raise InputError(f"{path}: it holds no samples, or some that are not numbers. {_REMEDY}")
    samples = stored.astype(np.float32).reshape(len(stored), -1)
    if stored.dtype.kind != "f":
        samples /= 2.0 ** (8 * stored.itemsize - 1)
    if stored.dtype.kind == "u":
        samples -= 1
    return samples, rate_hz
