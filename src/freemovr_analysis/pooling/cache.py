"""Keeps what was worked out from a recording, until the recording or this software changes."""

import gzip
import hashlib
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from freemovr.errors import InputError
from freemovr.formats.manifest import MANIFEST_FILE, read_manifest
from freemovr.plumbing.drafts import cache_folder
from freemovr.recording.derived import Derived
from freemovr.recording.inventory import bulky_sizes, known_sha256, path_key, recorded_files
from freemovr.version import VERSION


def remembered(folder: Path, part: str, options: Any, work: Callable[[], Any]) -> Any:
    """What `work` gives, as JSON values."""
    inputs = [MANIFEST_FILE, *recorded_files(folder, read_manifest(folder))]
    path = cache_folder() / "studies" / f"{path_key(folder)}-{part}.json.gz"
    kept = Derived(path, folder, inputs, [_software(), bulky_sizes(folder), options])
    if kept.is_current():
        return json.loads(gzip.decompress(path.read_bytes()))
    text = json.dumps(work(), default=lambda value: value.tolist()).encode()
    with suppress(InputError), kept.making() as draft:  # it costs only time
        draft.write_bytes(gzip.compress(text, 1))
    return json.loads(text)


def hashes(paths: Iterable[Path]) -> list[str | None]:
    return [known_sha256(path) for path in sorted(paths) if path.is_file()]


@cache
def _software() -> str:
    sources = hashes(Path(__file__).parents[1].rglob("*.py"))
    return f"{VERSION} {hashlib.sha256(json.dumps(sources).encode()).hexdigest()}"
