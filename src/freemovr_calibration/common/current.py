"""What a rig's present calibration says, as the steps need it."""

from typing import Any

import numpy as np

from freemovr.arrays import Floats
from freemovr.errors import InputError
from freemovr.formats.point_map import read_point_map
from freemovr.maps.patches import surrounding_pixels
from freemovr.projection import ProjectorMap, projector_maps
from freemovr.rig import Rig
from freemovr.rig.displays import DisplaySettings


def geometry_maps(rig: Rig) -> dict[str, ProjectorMap]:
    """For their points alone, which saves working out the weights."""
    displays = tuple(each.model_copy(update={"blend": False}) for each in rig.displays)
    plain = rig.rendering.changed(level_black=False)
    return projector_maps(rig.model_copy(update={"displays": displays, "rendering": plain}))


def without_monitors(rig: Rig) -> Rig:
    """For the steps that make a projector's map."""
    if not (displays := tuple(each for each in rig.displays if not each.monitor)):
        raise InputError(f"Rig {rig.name} has only monitors, which need no map. Skip this step.")
    return rig if displays == rig.displays else rig.changed(displays=displays, simulation={})


def evidence_of(display: DisplaySettings) -> dict[str, Any]:
    if display.calibration and display.uses_point_map:
        return read_point_map(display.calibration).evidence
    return {}


def viewports_of(display: DisplaySettings) -> list[Any]:
    """Polygons. A point map remembers them once the rig file no longer lists them."""
    if any(part.polygon_px for part in display.viewports):
        return [part.polygon_px for part in display.viewports]
    return evidence_of(display).get("viewports", [])


def interpolate(image: np.ndarray, pixels: Floats) -> Floats:
    """Bilinear, and NaN beside any NaN."""
    columns, rows, shares = surrounding_pixels(pixels, image.shape)
    return np.einsum("ni,ni...->n...", shares, image[rows, columns])


def only_display(rig: Rig, display: str | None) -> str:
    if display is None and len(rig.displays) > 1:
        names = ", ".join(each.name for each in rig.displays)
        raise InputError(f"Say with --display which display this is for: {names}.")
    return rig.display(display).name if display else rig.displays[0].name
