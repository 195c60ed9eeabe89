"""The time and peak memory of `freemovr report` on a night's recording.

    python benchmarks/report.py [--hours 12] [--keep DIR]

The recording is made up: one fly in `flycave`, a trial every 15 s, and a world state for every
camera frame. The first report starts with an empty cache, so it also checks the files'
hashes. Twelve hours need about 4 GB of disk, and as long to make as to report.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path

SLOT_S = 15


def make(folder: Path, hours: float) -> None:
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from freemovr.recording import writer
    from support.made_up_recording import make_up

    writer.MAX_PENDING = 20  # each holds thousands of rows
    make_up(folder, round(hours * 3600 / SLOT_S), slot_s=SLOT_S)


def unpacking_s(folder: Path) -> tuple[float, int]:
    """The peer: zlib alone, which any reader must run. Gives processor time and bytes."""
    began_s, size = time.process_time(), 0
    for path in folder.glob("*.gz"):
        stream = zlib.decompressobj(wbits=31)
        with path.open("rb") as file:
            while data := file.read(2**18):
                size += len(stream.decompress(data))
    return time.process_time() - began_s, size


def report(folder: Path, cache: Path) -> dict[str, float]:
    began_s = time.perf_counter()
    command = [sys.executable, "-m", "freemovr_cli", "report", str(folder), "--json"]
    environment = os.environ | {"XDG_CACHE_HOME": str(cache)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        assert process.stdout
        summary = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    assert summary["grades"]["good"] == summary["trials"] and summary["animation_frames"], summary
    return {
        "wall_s": time.perf_counter() - began_s,
        "processor_s": usage.ru_utime + usage.ru_stime,
        "peak_mb": usage.ru_maxrss / 1e3,
        "page_mb": (folder / "report.html").stat().st_size / 1e6,
        "trials": summary["trials"],
        "frames": summary["frames_shown"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=12)
    parser.add_argument("--keep", type=Path, help="keep the recording here, or use it again")
    parser.add_argument("--make-only", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.make_only:
        return make(options.keep, options.hours)
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch) / "night.braid"
        if not folder.exists():
            # Apart, since a child's peak memory starts from its parent's.
            arguments = ["--make-only", f"--hours={options.hours}", f"--keep={folder}"]
            subprocess.run([sys.executable, __file__, *arguments], check=True)
        for path in folder.glob("smoothed_estimates.*"):
            path.unlink()
        peer_s, size = unpacking_s(folder)
        print(f"{size / 1e9:.2f} GB of tables; zlib alone unpacks them in {peer_s:.1f} s")
        for label in ("first report, which smooths the tracks", "second report"):
            figures = report(folder, Path(scratch) / "cache")
            figures["times_zlib"] = figures["processor_s"] / peer_s
            print(f"{label}:", ", ".join(f"{k} {round(v, 1):,}" for k, v in figures.items()))
    return None


if __name__ == "__main__":
    main()
