"""Which files a message may name. Anyone who can reach a ROS 1 master can send one."""

import os
from collections.abc import Iterable
from pathlib import Path

from freemovr.errors import InputError
from freemovr.formats.ros_paths import expand_package_path, installed_packages

_MAX_PATH_CHARACTERS = 4096
_PACKAGES = ("strawlab_freeflight_experiments", "freemovr_engine")


class AllowedFolders:
    def __init__(self, folders: Iterable[Path], read_only: Iterable[Path] = ()) -> None:
        self._writable = [_real(folder) for folder in folders]
        self.folders = list(dict.fromkeys([*self._writable, *map(_real, read_only)]))
        for folder in self.folders:
            if not os.path.isdir(folder):  # noqa: PTH112 (it never raises)
                raise InputError(f"allowed_folders: {folder} is not a folder. Correct the path.")

    def find(self, text: str) -> Path:
        """An existing file or folder. A relative name is sought in each allowed folder in turn."""
        _require_plausible(text)
        if self.folders and text.startswith(("package://", "$(find")):
            return self.admit(expand_package_path(text, self.folders[0]))
        candidates = self._candidates(text)
        path = self.admit(next(filter(os.path.exists, candidates), candidates[0]))
        if not os.path.exists(path):  # noqa: PTH110
            raise InputError(f"{text}: no such file in {self._listed}. Correct the name.")
        return path

    def holds(self, name: str) -> bool:
        return any((folder / name).is_file() for folder in self.folders)

    def new_file(self, text: str) -> Path:
        """A relative name goes in the first allowed folder."""
        _require_plausible(text)
        writable = AllowedFolders(self._writable)
        path = writable.admit(writable._candidates(text)[0])
        if os.path.lexists(path):
            raise InputError(f"{path} exists, and is never overwritten. Choose another name.")
        return path

    def admit(self, path: Path) -> Path:
        """Judges a path by where its links lead."""
        if not any(map(_real(path).is_relative_to, self.folders)):
            raise InputError(
                f"{path} is outside the allowed folders ({self._listed}). Add its folder to "
                "`allowed_folders` in the config, or start the server with --allow FOLDER."
            )
        return path

    def _candidates(self, text: str) -> list[Path]:
        return [folder / text for folder in self.folders] or [Path(text)]

    @property
    def _listed(self) -> str:
        return ", ".join(map(str, self.folders)) or "none"


def data_folders() -> list[Path]:
    """Where the original sought relative names, if its packages are on ROS_PACKAGE_PATH."""
    found = (root / "data" for package in _PACKAGES for root in installed_packages(package))
    return [folder for folder in found if folder.is_dir()]


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _require_plausible(text: str) -> None:
    if not text or "\0" in text or len(text) > _MAX_PATH_CHARACTERS:
        raise InputError(f"{text!r:.80} is not a path. Send a file's name.")
