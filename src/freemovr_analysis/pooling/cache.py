"""Keeps what was worked out from a recording, until the recording or this software changes."""

import gzip
import hashlib
import json
import os
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from freemovr.errors import InputError
from freemovr.plumbing.drafts import cache_folder, drafted
from freemovr.tables.tracking_tables import SMOOTHED
from freemovr.version import VERSION

_INPUTS = ("*.csv", "*.gz", "*.json", "*.xml", "rig/**/*", "live/*", "files/**/*", "video/**/*")


def remembered(folder: Path, part: str, options: Any, work: Callable[[], Any]) -> Any:
    """What `work` gives, as JSON values. A recording that is still growing is not remembered."""
    name = hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:32]
    path, before = cache_folder() / "studies" / f"{name}-{part}.json.gz", _inputs(folder)
    with suppress(OSError, EOFError, zlib.error, ValueError):
        key, _, text = gzip.decompress(path.read_bytes()).partition(b"\n")
        if key == _key(before, options):
            return json.loads(text)
    text = json.dumps(work(), default=lambda value: value.tolist()).encode()
    after = _inputs(folder)
    if after == before or after == before | {SMOOTHED.file: after.get(SMOOTHED.file)}:
        with suppress(InputError), drafted(path, replace=True) as draft:  # it costs only time
            draft.write_bytes(gzip.compress(_key(after, options) + b"\n" + text, 1))
    return json.loads(text)


def stamps(paths: Iterable[Path], root: Path = Path("/")) -> dict[str, Any]:
    found = ((path, path.stat()) for path in paths if path.is_file())
    return {os.path.relpath(p, root): (s.st_size, s.st_mtime_ns, s.st_ctime_ns) for p, s in found}


def _inputs(folder: Path) -> dict[str, Any]:
    return stamps((path for pattern in _INPUTS for path in folder.glob(pattern)), folder)


@cache
def _software() -> Any:
    return VERSION, stamps(Path(__file__).parents[1].rglob("*.py"))


def _key(inputs: dict[str, Any], options: Any) -> bytes:
    text = json.dumps([_software(), inputs, options], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest().encode()
