"""Runs a command on a small disk that really fills, with less and less room.

The disk is mounted in a namespace that only this file's own process has.
"""

import hashlib
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

PAGE = 4096
_NUMBERS = itertools.count()


def attempts(template, command, shares, *, with_temporary=False):
    """Each starts from a copy of `template`, with that share of the room that the command takes.

    The first has all the room that it wants. `with_temporary` puts TMPDIR on that disk too.
    `{attempt}` in the command is its number.
    """
    import pytest

    own = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*own, "mount", "-t", "tmpfs", "none", template]).returncode:
        pytest.skip("mounting a small disk is not permitted here")
    job = json.dumps([str(template), command.split(), shares, with_temporary])
    with tempfile.TemporaryDirectory() as disk:
        done = subprocess.run(
            [*own, sys.executable, "-P", __file__, disk, job], capture_output=True
        )
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


def _contents(folder):
    return {
        str(path.relative_to(folder)): path.is_file() and hashlib.md5(path.read_bytes()).hexdigest()
        for path in folder.rglob("*")
    }


def _attempt(disk, template, words, room, with_temporary):
    for path in disk.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    work = shutil.copytree(template, disk / "work")
    (disk / "tmp").mkdir()
    before, free = _contents(work), shutil.disk_usage(disk).free
    if room is not None:
        with (disk / "filler").open("wb") as filler:
            os.posix_fallocate(filler.fileno(), 0, free - room)
    words = [word.format(attempt=next(_NUMBERS)) if "{" in word else word for word in words]
    errors, cache = tempfile.TemporaryFile(), tempfile.mkdtemp()  # noqa: SIM115
    if not (pid := os.fork()):
        os.chdir(work)
        os.dup2(errors.fileno(), 2)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        os.environ["XDG_CACHE_HOME"], sys.argv[1:] = cache, words
        tempfile.tempdir = str(disk / "tmp") if with_temporary else None
        import_module("freemovr_cli.main").main()  # it exits as a process of its own would
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    shutil.rmtree(cache)
    errors.seek(0)
    after = _contents(work)
    return {
        "room": room,
        "lost": sorted(set(before) - set(after)),
        "status": status,
        "said": errors.read().decode(),
        "changed": sorted(n for n in {*before, *after} if before.get(n) != after.get(n)),
        "sizes": {name: (work / name).stat().st_size for name in after if after[name]},
    }


if __name__ == "__main__":
    disk, (template, words, shares, with_temporary) = Path(sys.argv[1]), json.loads(sys.argv[2])
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=160m", "none", disk], check=True)
    for name in ("pandas", "scipy.spatial", "matplotlib.figure", "freemovr_cli.main"):
        import_module(name)
    if words[0] == "export":
        import_module("freemovr_analysis.export.nwb")
    results = [_attempt(disk, template, words, None, with_temporary)]
    written = [results[0]["sizes"].get(name, 0) for name in results[0]["changed"]]
    pages = sum(-(-size // PAGE) for size in written)
    for room in sorted({PAGE * min(int(share * pages), pages - 1) for share in shares}):
        results.append(_attempt(disk, template, words, max(room, 0), with_temporary))
    print(json.dumps(results))
