"""The original FreemoVR's display configs, in JSON or rosparam YAML, with their meaning kept."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from freemovr.errors import InputError, naming
from freemovr.formats.geom import Lenient, surface_from_geom
from freemovr.formats.original_stimuli import MODES
from freemovr.formats.p2g import P2G, read_p2g
from freemovr.formats.ros_paths import expand_package_path
from freemovr.maps.projector_map import ProjectorMap, check_size
from freemovr.maps.response import Response
from freemovr.plumbing.textfiles import parse_json, parse_yaml, read_text
from freemovr.settings import validate
from freemovr.surfaces import Surface

_DEFAULT_SIZE_PX = 512
_WINDOW_NUMBERS = ("width", "height", "x", "y", "displayNum", "screenNum")


class _Window(Lenient):
    hostName: str | None = None
    windowDecoration: bool = False
    virtualDisplays: list[dict[str, Any]] | dict[str, Any] | None = None


class _Config(Lenient):
    geom: dict[str, Any]
    gamma: float = 1.0
    red_max: bool = False
    tethered_mode: bool | None = None
    stimulus_plugins: list[Any] | None = None
    display: _Window | None = None


@dataclass(frozen=True, eq=False)
class DisplayConfig:
    surface: Surface
    p2g: Path | bytes
    """Empty if it was `optional_p2g` and absent. The frame is then the screen's texture."""
    response: Response
    """The original applies gamma on top of the p2g file's weights, and so does this."""
    tethered: bool
    size_px: tuple[int, int] | None
    """The window's width and height. None without a `display` section."""
    x: int
    y: int
    decorated: bool
    host_name: str | None
    display_number: int | None
    screen_number: int | None
    geom: dict[str, Any]
    virtual_displays: list[dict[str, Any]]
    """As written. They only steered calibration, and never mask the image."""
    allowed_folders: tuple[Path, ...]
    """Our addition: where the files that ROS messages name may be."""
    notes: tuple[str, ...]
    """What the user should check."""

    @property
    def x_display(self) -> str | None:
        """Such as `:0.1`. What the config leaves out comes from the DISPLAY variable."""
        given = self.host_name, self.display_number, self.screen_number
        if given == (None, None, None):
            return None
        host, _, numbers = os.environ.get("DISPLAY", "").rpartition(":")
        display, _, screen = numbers.partition(".")
        pairs = zip(given, (host, display or 0, screen or 0), strict=True)
        return "{}:{}.{}".format(*(usual if own is None else own for own, usual in pairs))

    @cached_property
    def projector_map(self) -> ProjectorMap:
        """At the window's size."""
        found = p2g_or_texture(self.p2g).projector_map(self.surface, self.response)
        return found.resized(*self.size_px) if self.size_px else found


def p2g_or_texture(p2g: Path | bytes) -> P2G:
    if p2g != b"":
        return read_p2g(p2g)
    row, column = (np.mgrid[:_DEFAULT_SIZE_PX, :_DEFAULT_SIZE_PX] + 0.5) / _DEFAULT_SIZE_PX
    return P2G(np.dstack([column, 1 - row]).astype(np.float32), np.ones(row.shape, np.float32))


def is_display_config(path: Path) -> bool:
    """False for a rig file, a folder or a built-in rig's name."""
    if not path.is_file():
        return False
    data = _parse(path)
    return bool(_servers(data)) and "format_version" not in data


def display_servers(path: Path) -> list[str]:
    """The node names in a `rosparam dump`, without their leading slash."""
    return list(_servers(_parse(path)))


def folder_list(value: Any, source: str, folder: Path) -> tuple[Path, ...]:
    """From a list, or from one text with colons between them. Relative ones start at `folder`."""
    names = value.split(os.pathsep) if isinstance(value, str) else value or []
    if not isinstance(names, list) or not all(isinstance(n, str) and "\0" not in n for n in names):
        raise InputError(f"{source} should be a list of folders, not {value!r:.80}.")
    return tuple(folder.absolute() / os.path.expanduser(name) for name in names if name)  # noqa: PTH111


def read_display_config(
    path: Path, node: str | None = None, *, optional_p2g: bool = False
) -> DisplayConfig:
    """`node` chooses a display server from a `rosparam dump` that holds several."""
    return display_config(_section(path, node), str(path), path.parent, optional_p2g=optional_p2g)


def copy_display_config(path: Path, folder: Path) -> Path:
    """Copies a config into `folder` with the files that it names. The copy needs no others."""
    data = _parse(path)
    folder.mkdir(parents=True, exist_ok=True)
    for server in _servers(data).values():
        for section, key in (server, "p2g"), (server.get("geom"), "filename"):
            if isinstance(section, dict) and isinstance(section.get(key), str):
                # A dump may describe further servers, whose files are on other computers.
                with suppress(InputError):
                    file = expand_package_path(section[key], path.parent)
                    section[key] = _copy_named_by_content(file, folder)
    text = yaml.safe_dump(data, sort_keys=False)
    copy = folder / f"{_digest(text.encode())}-{path.stem}.yaml"
    copy.write_text(text, encoding="utf-8")
    return copy


def _copy_named_by_content(file: Path, folder: Path) -> str:
    """Labs call every projector's file p2g.exr."""
    content = file.read_bytes()
    name = f"{_digest(content)}-{file.name}"
    (folder / name).write_bytes(content)
    return f"./{name}"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def _section(path: Path, node: str | None) -> Any:
    data = _parse(path)
    servers = _servers(data)
    if node is not None:
        servers = {name: each for name, each in servers.items() if name == node.strip("/")}
        if not servers:
            raise InputError(f"{path}: it configures no display server named {node!r}.")
    if len(servers) > 1:
        raise InputError(
            f"{path}: it configures the display servers {', '.join(servers)}. Choose one with "
            "`node` in a rig file, or save one alone: rosparam dump FILE /NODE."
        )
    return next(iter(servers.values()), data)


def display_config(
    data: Any, source: str, folder: Path, *, optional_p2g: bool = False
) -> DisplayConfig:
    """From parsed JSON or YAML, or from a node's private ROS parameters."""
    config = validate(_Config, data, source)
    surface = surface_from_geom(config.geom, source, folder)
    window, notes = config.display or _Window(), []
    numbers = {}
    for key, value in (data.get("display") or {}).items():
        if key in _WINDOW_NUMBERS and type(value) is int:
            numbers[key] = value
        elif key in _WINDOW_NUMBERS:
            notes.append(
                f"display.{key} is not a whole number, so it is ignored, as it always was."
            )
    if config.tethered_mode is None:
        notes.append(
            "tethered_mode is not given, so it is off. Early versions of the original turned it "
            "on: add `tethered_mode: true` if your rig relied on that."
        )
    plugins = [p.get("name") if isinstance(p, dict) else p for p in config.stimulus_plugins or ()]
    if foreign := [str(name) for name in plugins if name not in MODES]:
        notes.append(
            f"stimulus_plugins: {', '.join(foreign):.200} cannot be loaded, since C++ plugins are "
            "not. Use Python worlds."
        )
    try:
        p2g = _p2g(data.get("p2g"), source, folder)
    except InputError:
        if not optional_p2g:
            raise
        p2g = b""
    with naming(source):
        response = Response((config.gamma,) * 3, red_max=config.red_max)
    width, height = (numbers.get(key, _DEFAULT_SIZE_PX) for key in ("width", "height"))
    check_size(width, height, source)
    viewports = window.virtualDisplays
    return DisplayConfig(
        surface=surface,
        p2g=p2g,
        response=response,
        tethered=bool(config.tethered_mode),
        size_px=(width, height) if config.display else None,
        x=numbers.get("x", 0),
        y=numbers.get("y", 0),
        decorated=window.windowDecoration,
        host_name=window.hostName,
        display_number=numbers.get("displayNum"),
        screen_number=numbers.get("screenNum"),
        geom=config.geom,
        virtual_displays=viewports if isinstance(viewports, list) else [],
        allowed_folders=folder_list(
            data.get("allowed_folders"), f"{source}: allowed_folders", folder
        ),
        notes=tuple(f"{source}: {note}" for note in notes),
    )


def _parse(path: Path) -> Any:
    text = read_text(path)
    return (parse_json if path.suffix.lower() == ".json" else parse_yaml)(text, str(path))


def _servers(data: Any, name: str = "") -> dict[str, dict[str, Any]]:
    """The sections that configure a display server, by node name."""
    if not isinstance(data, dict):
        return {}
    if "geom" in data or "p2g" in data:
        return {name: data}
    found = {}
    for key, value in data.items():
        found.update(_servers(value, f"{name}/{key}".strip("/")))
    return found


def _p2g(value: Any, source: str, folder: Path) -> Path | bytes:
    value = getattr(value, "data", value)  # XML-RPC wraps binary parameters
    if isinstance(value, bytes) and value:
        return value
    if not isinstance(value, str) or not value:
        raise InputError(f"{source}: p2g should name the projector's calibration, an EXR file.")
    with naming(f"{source}: p2g"):
        return expand_package_path(value, folder)
