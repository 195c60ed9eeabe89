"""Paths that name a ROS package: `package://NAME/rest` and `$(find NAME)/rest`."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from freemovr.errors import InputError

_PACKAGE = re.compile(r"(?:package://([\w-]+)|\$\(find\s+([\w-]+)\s*\))/+(.*)")


def expand_package_path(text: str, folder: Path) -> Path:
    """The existing file that a config in `folder` means. A relative path starts from `folder`.

    A package is sought on ROS_PACKAGE_PATH, then in and beside `folder` and the folders above it,
    so that a copied package works without ROS.
    """
    match = _PACKAGE.fullmatch(text.strip())
    if not match:
        path = (folder / os.path.expanduser(text)).absolute()  # noqa: PTH111 (it never raises)
        if not os.path.isfile(path):  # noqa: PTH113
            raise InputError(f"{path} does not exist. Correct the path.")
        return path
    package, rest = match[1] or match[2], match[3]
    for root in _package_folders(package, folder.resolve()):
        if os.path.isfile(root / rest):  # noqa: PTH113
            return root / rest
    raise InputError(
        f"{text}: found no package {package!r} that holds {rest}. "
        "Add its folder to ROS_PACKAGE_PATH, or write the file's full path."
    )


def installed_packages(package: str) -> Iterator[Path]:
    """Each place on ROS_PACKAGE_PATH where it may be."""
    import rospkg

    # One search path at a time, since our own freemovr_engine package may come before the lab's.
    for entry in filter(None, os.environ.get("ROS_PACKAGE_PATH", "").split(os.pathsep)):
        try:
            yield Path(rospkg.RosPack([entry]).get_path(package))
        except rospkg.ResourceNotFound:
            yield Path(entry, package)


def _package_folders(package: str, folder: Path) -> Iterator[Path]:
    yield from installed_packages(package)
    for above in (folder, *folder.parents):
        yield above / package
