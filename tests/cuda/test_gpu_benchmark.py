"""The command for a computer with a card, as far as one without can take it."""

import os
import re
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "benchmarks/gpu.py"
MESA_ALONE = {
    "__EGL_VENDOR_LIBRARY_FILENAMES": "/usr/share/glvnd/egl_vendor.d/50_mesa.json",
    "LIBGL_ALWAYS_SOFTWARE": "1",
    "CUDA_VISIBLE_DEVICES": "",
}


def run(folder, *arguments):
    command, env = [sys.executable, SCRIPT, *arguments], os.environ | MESA_ALONE
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


def test_it_refuses_without_a_card_and_writes_no_table(tmp_path):
    done = run(tmp_path)
    assert done.returncode == 2
    assert "no graphics card" in done.stderr and "Traceback" not in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_rehearsal_names_the_device_and_gives_every_row(tmp_path):
    done = run(tmp_path, "--software", "--frames", "2", "--size", "64", "48")
    assert done.returncode == 0, done.stdout + done.stderr
    table = (tmp_path / "gpu.md").read_text()
    assert table == done.stdout and table.startswith("# llvmpipe")
    assert "| CUDA | `cuda` | not tried" in table
    assert len(re.findall(r"Sight lines.*worst 0\.0", table)) == 3
    assert len(re.findall(r"Pose to finished frames.*median \d", table)) == 3
