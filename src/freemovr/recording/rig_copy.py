"""Copies a rig with every file that it names, so that it loads from the copy alone."""

import shutil
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import yaml
from pydantic_core import to_jsonable_python

from freemovr.plumbing.drafts import drafted, filling, unused_path
from freemovr.recording.assets import leaves_of, with_leaves
from freemovr.rig import RIG_FILE_NAME, Rig


def rig_paths(rig: Rig) -> list[Path]:
    """The files and folders that the rig file names, each once."""
    return list(dict.fromkeys(leaves_of(rig.model_dump(), Path)))


def copy_rig(rig: Rig, folder: Path) -> None:
    """Defaults are written out too, since a later version may change them."""
    folder.mkdir()
    _write(rig, rig.model_dump(), folder / RIG_FILE_NAME, folder)


def write_rig(rig: Rig, file: Path) -> None:
    """For a user to read and edit, so without the defaults. Its files go in a folder beside it."""
    files = unused_path(file.with_name(f"{file.stem}-files"))
    with drafted(file) as draft, filling(files) if rig_paths(rig) else nullcontext():
        _write(rig, rig.model_dump(exclude_unset=True), draft, files)


def _write(rig: Rig, values: dict[str, Any], file: Path, folder: Path) -> None:
    from freemovr.formats.display_config import copy_display_config

    names, configs = {}, {display.original_config for display in rig.displays}
    for number, path in enumerate(rig_paths(rig), 1):
        # A folder each, since two files may share a name.
        home = folder / str(number)
        home.mkdir(parents=True)
        copy = copy_display_config(path, home) if path in configs else _copy(path, home)
        names[path] = str(copy.relative_to(file.parent))
    data = to_jsonable_python(with_leaves(values, lambda leaf: names.get(leaf, leaf)))
    text = yaml.dump(data, Dumper=_QuotingDumper, sort_keys=False, default_flow_style=None)
    file.write_text(text, encoding="utf-8")


def _copy(path: Path, folder: Path) -> Path:
    if path.is_dir():
        return Path(shutil.copytree(path, folder / path.name, copy_function=shutil.copyfile))
    return Path(shutil.copyfile(path, folder / path.name))


class _QuotingDumper(yaml.SafeDumper):
    """A name such as `1e3` stays text under any version of YAML."""

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = None if text.isidentifier() and text.casefold() not in ("true", "false") else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_QuotingDumper.add_representer(str, _QuotingDumper.represent_text)
