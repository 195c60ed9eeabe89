"""Finds the code and files that a recording's worlds need, without running any that it brought."""

import inspect
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from freemovr.errors import InputError
from freemovr.layers import names_in
from freemovr.plugins import Plugins, is_built_in
from freemovr.recording import Recording
from freemovr.recording.assets import (
    ASSETS,
    COPIES_FOLDER,
    copy_path,
    file_sha256,
    leaves_of,
    with_leaves,
)
from freemovr.world import World
from freemovr.world_state import WorldSpec


class UntrustedError(InputError):
    """Drawing would run code that came with the recording."""


class Sources:
    def __init__(self, recording: Recording, *, trusted: bool, own: Iterable[Path]) -> None:
        self._folder, self._trusted, self._own = recording.folder, trusted, list(own)
        self._kept = recording.manifest.get("plugins", {})
        self._working_folder = Path(recording.manifest.get("working_folder", "/"))
        assets = recording[ASSETS]
        self._assets = {Path(path) for path in assets.path}
        self.asset_hashes = set(assets.sha256)
        self.notes: list[str] = []

    def plugins(self, worlds: list[WorldSpec]) -> Plugins:
        """Plugins that can draw these worlds."""
        names = {name for world in worlds for name in names_in(world.name, world.parameters)}
        plugins = Plugins(self._own)
        scripts = [t for w in worlds for t in leaves_of(w.parameters, str) if _is_script(t)]
        scripts += [str(path) for path in self._assets if _is_script(str(path))]
        missing = sorted(names - set(plugins.all(World)))
        if not self._trusted and (scripts or (missing and self._kept)):
            what = f"the script {scripts[0]}" if scripts else f"the world {missing[0]!r}"
            raise UntrustedError(
                f"Drawing {what} would run code from the recording. Read it in "
                f"{self._folder / COPIES_FOLDER}, and pass --trust-plugins if you trust it."
                + ("" if scripts else " If the world is your own, give its file as --plugins.")
            )
        if missing:
            plugins = self._with_copies(World, set(missing))
        for name in sorted(names):
            world = plugins.find(World, name)
            if is_built_in(world):
                continue
            source = Path(inspect.getfile(world))
            if source.is_file() and file_sha256(source) not in self._kept.values():
                self.notes.append(
                    f"{source} is not the source that was recorded, so {name!r} may look different."
                )
        return plugins

    def find(self, kind: type, name: str) -> type | None:
        """An installed plugin or the user's own; else the recording's copy, if that is trusted."""
        found: type | None = Plugins(self._own).all(kind).get(name)
        if found is None and self._trusted:
            found = self._with_copies(kind, {name}).all(kind).get(name)
        return found

    def _with_copies(self, kind: type, names: set[str]) -> Plugins:
        """Adds the copies that define these plugins. The others need not even import here."""
        files, failure = list(self._own), None
        for copy in self._verified_copies():
            try:
                if names & set(Plugins([*files, copy]).in_file(kind, copy)):
                    files.append(copy)
            except InputError as error:
                failure = failure or error
        plugins = Plugins(files)
        if failure and not names <= set(plugins.all(kind)):
            raise failure
        return plugins

    def _verified_copies(self) -> Iterator[Path]:
        for original, sha256 in self._kept.items():
            copy = copy_path(self._folder, original)
            if not copy.is_file() or file_sha256(copy) != sha256:
                raise InputError(
                    f"{copy} is missing, or has changed since it was recorded. Restore it, or "
                    "give your own version with --plugins."
                )
            yield copy

    def relocated(self, parameters: Any) -> Any:
        """A world's parameters, with the recording's copies in place of the assets' paths."""
        return with_leaves(parameters, self._copy_of)

    def _copy_of(self, value: Any) -> Any:
        if isinstance(value, str) and self._assets and value.isprintable() and 0 < len(value) < 999:
            path = (self._working_folder / value).resolve()
            folders = {asset.parent for asset in self._assets} if "/" in value else set()
            if path in self._assets | folders and copy_path(self._folder, path).exists():
                return str(copy_path(self._folder, path).absolute())
        return value


def _is_script(text: str) -> bool:
    return Path(text).suffix.lower() == ".py"
