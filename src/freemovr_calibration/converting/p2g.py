"""Projector calibrations as the original FreemoVR's p2g EXR files."""

from pathlib import Path
from typing import Any

import numpy as np

from freemovr.errors import InputError
from freemovr.formats.geom import geom_of
from freemovr.formats.p2g import write_p2g
from freemovr.plumbing.drafts import drafted
from freemovr.projection import is_display_config, projector_maps, read_display_config
from freemovr.rig import load_rig
from freemovr.surfaces import MeshSurface
from freemovr_calibration.common.current import only_display, without_monitors
from freemovr_calibration.common.outcome import check_output, keep_previous

_WORST_RESPONSE = 0.02


def export_p2g(source: str, out: Path, display: str | None) -> dict[str, Any]:
    """`source` is a rig, or an original display config. Returns what its new config needs."""
    check_output(out, [".exr"])
    path = Path(source).expanduser()
    if path.suffix.lower() in (".npz", ".exr", ".xml"):
        raise InputError(f"{source}: a p2g file refers to a screen. Give the rig file instead.")
    notes = []
    if is_display_config(path):
        config = read_display_config(path, display)
        baked, surface = config.projector_map, config.surface
    else:
        rig = load_rig(source)
        chosen = rig.display(only_display(rig, display))
        baked = projector_maps(rig)[chosen.name]
        surface = chosen.monitor.surface() if chosen.monitor else without_monitors(rig).surface
        if rig.tank:
            notes.append("The original knows no tank, and will draw as though light went straight.")
    with drafted(out, replace=True) as draft:
        write_p2g(draft, baked, surface)
        keep_previous(out)
    gamma = float(np.mean(baked.response.gamma))
    gap = np.abs(baked.response.levels - np.linspace(0, 1, 256)[:, None] ** gamma).max()
    if gap > _WORST_RESPONSE:
        notes.append(
            f"The original has one gamma, which is up to {gap:.0%} of white from the measured "
            "response. Seams may show."
        )
    mesh = {"model": "from_file", "filename": "the screen's mesh, with its texture coordinates"}
    return {
        "file": str(out),
        "width": baked.width,
        "height": baked.height,
        "gamma": gamma,
        "red_max": baked.response.red_max,
        "geom": mesh if isinstance(surface, MeshSurface) else geom_of(surface),
        "warnings": notes,
    }
