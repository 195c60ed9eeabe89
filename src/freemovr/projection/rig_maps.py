"""Builds a rig's projector maps from the calibration files that it names."""

import logging
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from freemovr.errors import InputError, naming
from freemovr.formats.display_config import read_display_config
from freemovr.maps.projector_map import ProjectorMap
from freemovr.maps.response import Response
from freemovr.projection.blending import blend
from freemovr.projection.levelling import Blacks
from freemovr.projection.pinhole import Viewport, monitor_map, pinhole_map
from freemovr.rig.projectors import ProjectorSettings, ViewportSettings
from freemovr.surfaces import Surface

if TYPE_CHECKING:
    from freemovr.rig import Rig
    from freemovr.rig.screen import ScreenSettings

DEFAULT_GAMMA = 2.2


def projector_maps(rig: "Rig") -> dict[str, ProjectorMap]:
    """Each display's map, blended with the others'. Built again only when a file has changed."""
    # Only the keys that bear on light, so that rigs which differ in timing share their maps.
    projectors = tuple(
        ProjectorSettings.model_construct(
            **{key: getattr(display, key) for key in ProjectorSettings.model_fields}
        )
        for display in rig.displays
    )
    files = [rig.screen.file if rig.screen else None]
    for projector in projectors:
        files += [projector.calibration, projector.gamma_table]
    stamps = tuple(_stamp(file) for file in files if file)
    # An original config names further files, whose changes would go unseen.
    build = _build.__wrapped__ if any(each.original_config for each in projectors) else _build
    with naming(f"Rig {rig.name}"):
        _check_original_configs(rig)
        return dict(build(rig.screen, projectors, rig.rendering.level_black, stamps))


def _check_original_configs(rig: "Rig") -> None:
    for display in rig.displays:
        if display.original_config:
            config = read_display_config(display.original_config, display.node)
            if config.tethered != rig.rendering.tethered:
                raise InputError(
                    f"rendering.tethered is {rig.rendering.tethered}, but "
                    f"{display.original_config} has tethered_mode {config.tethered}. "
                    "Make them agree."
                )
            for note in config.notes:
                logging.getLogger(__name__).warning(note)


def _stamp(path: Path) -> object:
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    stats = [file.stat() for file in files if file.exists()]
    return tuple((stat.st_ino, stat.st_ctime_ns, stat.st_size) for stat in stats)


@lru_cache(maxsize=4)
def _build(
    screen: "ScreenSettings | None",
    projectors: tuple[ProjectorSettings, ...],
    level_black: bool,
    stamps: object,
) -> dict[str, ProjectorMap]:
    surface = screen.surface() if screen else None
    maps, to_blend = {}, {}
    for settings in projectors:
        with naming(f"display {settings.name}"):
            found, has_weights = _read(settings, surface)
            maps[settings.name] = _with_light(found, settings)
            if level_black and (settings.black is None or maps[settings.name].response.red_max):
                raise InputError(
                    "rendering.level_black needs its `black`, and no red_max. Measure that with "
                    "`freemovr calibrate gamma`, or set level_black to false."
                )
        if not has_weights if settings.blend is None else settings.blend:
            to_blend[settings.name] = maps[settings.name]
    if to_blend:
        maps.update(blend(to_blend))
    return Blacks(maps).levelled() if level_black else maps


def _read(settings: ProjectorSettings, surface: Surface | None) -> tuple[ProjectorMap, bool]:
    """The map with its file's usual response, and whether the file holds weights."""
    from freemovr.formats.p2g import read_p2g
    from freemovr.formats.point_map import read_point_map

    if settings.original_config:
        return read_display_config(settings.original_config, settings.node).projector_map, True
    usual = Response((DEFAULT_GAMMA,) * 3)
    if monitor := settings.monitor:
        found = monitor_map(settings.name, monitor.surface(), *monitor.size_px)
        return found.with_light(response=usual), False
    if settings.calibration and settings.uses_point_map:
        found, blended, _ = read_point_map(settings.calibration)
        return found.with_light(response=usual), blended
    assert surface, "Rig checks that there is a screen"
    if settings.calibration and settings.uses_p2g:
        return read_p2g(settings.calibration).projector_map(surface), True
    found = pinhole_map(surface, _viewports(settings), may_turn=not settings.is_nominal)
    return found.with_light(response=usual), False


def _viewports(settings: ProjectorSettings) -> list[Viewport]:
    """Of a display that has pinhole models."""
    models, viewports = settings.models(), []
    for part in settings.viewports or [ViewportSettings()]:
        with naming(settings.calibration or "nominal"):
            viewport = Viewport(models[part.camera or settings.name], part.polygon_px or ())
        for mirror in part.mirrors:
            viewport = viewport.reflected(mirror.point_m, mirror.normal)
        viewports.append(viewport)
    return viewports


def _with_light(found: ProjectorMap, settings: ProjectorSettings) -> ProjectorMap:
    from freemovr.formats.gamma_table import read_gamma_table

    response = found.response
    if settings.gamma_table:
        response = read_gamma_table(settings.gamma_table)
    elif settings.gamma:
        response = Response(settings.gamma)
    elif settings.p2g_blend_gamma:
        response = Response((settings.p2g_blend_gamma,) * 3)
    red_max = found.response.red_max if settings.red_max is None else settings.red_max
    return found.with_light(
        weight=found.weight**settings.p2g_blend_gamma if settings.p2g_blend_gamma else None,
        response=replace(response, red_max=red_max),
        brightness=settings.brightness,
        black=settings.black / (1 - settings.black) if settings.black else None,
    )
