"""A file worked out from a recording names its inputs, and holds while they are the same."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from freemovr.plumbing.drafts import drafted
from freemovr.recording.assets import file_sha256
from freemovr.recording.inventory import known_sha256


class Derived:
    """Beside the file lies `NAME.inputs.json`, with its own hash and those of its inputs.

    They are taken when this is made, which must be before the work. An absent input counts too.
    """

    def __init__(
        self, path: Path, folder: Path, inputs: Iterable[str], options: Any = None
    ) -> None:
        """`inputs` lie in `folder`. `options` are JSON values, for all else that it depends on."""
        self.path, self._record = path, record_of(path)
        hashes = {name: known_sha256(folder / name) for name in inputs}
        self._sources = json.loads(json.dumps({"inputs": hashes, "options": options}))

    def is_current(self) -> bool:
        try:
            record = json.loads(self._record.read_bytes())
        except (OSError, ValueError):
            return False
        return record == self._sources | {"sha256": known_sha256(self.path)}

    @contextmanager
    def making(self) -> Iterator[Path]:
        """Yields a path to write."""
        with (
            drafted(self._record, replace=True) as record,
            drafted(self.path, replace=True) as draft,
        ):
            yield draft
            text = json.dumps(self._sources | {"sha256": file_sha256(draft)}, indent=1)
            record.write_text(text + "\n", "utf-8")


def record_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.inputs.json")
