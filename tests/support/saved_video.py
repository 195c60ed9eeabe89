"""Reads saved video without the product: with Debian's ffmpeg, and pandas."""

import subprocess
from pathlib import Path

import numpy as np
import pandas as pd


def played(path, shape):
    """Its pictures, and the table beside it. FFmpeg must find no fault."""
    output = ["-fps_mode", "passthrough", "-f", "rawvideo", "-pix_fmt", "gray", "-"]
    done = subprocess.run(["ffmpeg", "-v", "error", "-i", path, *output], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    pictures = np.frombuffer(done.stdout, np.uint8).reshape(-1, *shape)
    return pictures, index_of(path)


def index_of(path):
    return pd.read_csv(path.with_suffix(".csv"), engine="pyarrow")


def files_of(folder, camera):
    return sorted(folder.glob(f"{camera}_*.avi"))


def frames_by_file(folder, camera):
    return [index_of(path).frame.tolist() for path in files_of(folder, camera)]


def own_encoder():
    """The pid of the one that this thread has started."""
    children = Path("/proc/thread-self/children").read_text().split()
    (pid,) = (p for p in children if b"video.encoder" in Path(f"/proc/{p}/cmdline").read_bytes())
    return int(pid)
