"""What the server starts from: its flags, and a config file, a rig or its private parameters."""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from display_server.views import View
from freemovr.errors import InputError
from freemovr.formats.display_config import display_servers, folder_list
from freemovr.formats.geom import geom_of
from freemovr.projection import (
    DisplayConfig,
    ProjectorMap,
    display_config,
    is_display_config,
    projector_maps,
    read_display_config,
)
from freemovr.rig import Rig, load_rig
from freemovr.rig.displays import RenderingSettings, WindowSettings
from freemovr.surfaces import Surface
from freemovr.surfaces.joined import JoinedSurface

VIEWS: dict[str, View] = {
    "vr_display": "projector",
    "overview": "overview",
    "geometry": "overview",
    "virtual_world": "world",
    "cubemap": "cube_map",
}


@dataclass(frozen=True)
class ServerConfig:
    projector_map: ProjectorMap
    rendering: RenderingSettings
    window: WindowSettings
    refresh_hz: float | None
    """None takes the monitor's."""
    surface: Surface | None
    p2g: Path | bytes | None
    """None if the calibration is of another kind."""
    geom: dict[str, Any]
    virtual_displays: list[dict[str, Any]]
    allowed_folders: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. `display_server --help` lists the flags.")


def parse_flags(words: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        "display_server", description="One projector, driven by the original's topics."
    )
    add = parser.add_argument
    add("--config", help="an original display config, a rig file or a built-in rig")
    add("--display", help="which one, if the config has several")
    add(
        "--allow",
        action="append",
        default=[],
        metavar="FOLDER",
        help="messages may name files here",
    )
    add(
        "--mode", choices=VIEWS, default="vr_display", help="the projector's frame, or a debug view"
    )
    add("--cubemap-resolution", type=int, metavar="PIXELS")
    add("--pbuffer", action="store_true", help="draw off screen")
    add("--throttle", action="store_true", help="draw 10 frames a second")
    add(
        "--slave",
        action="store_true",
        help="keep the drum in step with this computer's other server",
    )
    add("--observer-radius", type=float, metavar="METRES", help="has no effect")
    return parser.parse_args(words)


def load_config(flags: argparse.Namespace, private: Mapping[str, Any], node: str) -> ServerConfig:
    """As in the original, one source describes the display. A bad one is never passed over."""
    given = str(flags.config or private.get("config") or "")
    display = str(flags.display or private.get("display_name") or "") or None
    path = Path(given).expanduser()
    optional = flags.mode not in ("vr_display", "overview")
    if not given:
        if "geom" not in private and "p2g" not in private:
            raise InputError(
                f"{node} has no config. Start it with --config FILE, or load its parameters "
                f"first: rosparam load FILE {node}"
            )
        source = f"The parameters of {node}"
        return _from_original(display_config(private, source, Path.cwd(), optional_p2g=optional))
    if is_display_config(path):
        own = node if node.strip("/") in display_servers(path) else None
        return _from_original(read_display_config(path, display or own, optional_p2g=optional))
    return _from_rig(load_rig(given), display)


def allowed_folders(
    flags: argparse.Namespace, private: Mapping[str, Any], config: ServerConfig
) -> list[Path]:
    """From all three sources, so that a lab's config file can stay as it is."""
    return [
        *config.allowed_folders,
        *folder_list(private.get("allowed_folders"), "~allowed_folders", Path.cwd()),
        *folder_list(flags.allow, "--allow", Path.cwd()),
    ]


def _from_original(config: DisplayConfig) -> ServerConfig:
    window = WindowSettings(
        x_display=config.x_display,
        fullscreen=False,
        left_px=config.x,
        top_px=config.y,
        decorated=config.decorated,
    )
    return ServerConfig(
        config.projector_map,
        RenderingSettings(tethered=config.tethered),
        window,
        None,
        config.surface,
        config.p2g,
        config.geom,
        config.virtual_displays,
        config.allowed_folders,
        config.notes,
    )


def _from_rig(rig: Rig, name: str | None) -> ServerConfig:
    if name is None and len(rig.displays) > 1:
        names = ", ".join(display.name for display in rig.displays)
        raise InputError(f"Rig {rig.name} has the displays {names}. Choose one with --display.")
    display = rig.display(name) if name else rig.displays[0]
    common = projector_maps(rig)[display.name], rig.rendering, display.window, display.refresh_hz
    if display.original_config:
        own = read_display_config(display.original_config, display.node)
        return ServerConfig(
            *common, own.surface, own.p2g, own.geom, own.virtual_displays, own.allowed_folders
        )
    geom: dict[str, Any] = {}
    own_screen = display.monitor or rig.screen
    surface = own_screen.surface() if own_screen else None
    if not display.monitor and rig.screen and rig.screen.file:
        geom = {"model": "from_file", "filename": str(rig.screen.file)}
    elif surface and not isinstance(surface, JoinedSurface):  # the original has no such model
        geom = geom_of(surface)
    parts = [
        {"id": part.camera or f"{display.name}_{index}", "viewport": part.polygon_px}
        for index, part in enumerate(display.viewports)
        if part.polygon_px
    ]
    p2g = display.calibration if display.uses_p2g else None
    return ServerConfig(*common, surface, p2g, geom, parts)
