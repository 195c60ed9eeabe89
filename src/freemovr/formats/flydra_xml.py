"""The calibration XML of Flydra and Braid.

Both put any water surface at z = 0 and refuse unknown elements. So a surface at another height is
written in the frame that they expect, and an XML comment holds the way back to ours. Neither
knows a tank, which is all in a comment.
"""

import json
import re
from dataclasses import asdict, replace
from typing import Any
from xml.etree.ElementTree import Comment, Element, ParseError, SubElement, indent, tostring

import numpy as np
from defusedxml import DefusedXmlException, ElementTree

from freemovr.arrays import Floats
from freemovr.errors import InputError, suggestion
from freemovr.formats import camera_values as values
from freemovr.geometry.camera import Camera, CameraSystem, Distortion
from freemovr.geometry.refraction import Layer, Tank, Wall, Water

BRAID_SKEW_TOLERANCE = 0.03
MAX_XML_BYTES = 2**20
_ROOT = "multi_camera_reconstructor"
_LENS_TAGS = ("fc1", "fc2", "cc1", "cc2", "k1", "k2", "p1", "p2", "alpha_c")
_CHILDREN = {
    _ROOT: ("single_camera_calibration", "minimum_eccentricity", "water", "comment"),
    "single_camera_calibration": (
        "cam_id",
        "calibration_matrix",
        "resolution",
        "scale_factor",
        "non_linear_parameters",
    ),
    "non_linear_parameters": (*_LENS_TAGS, "k3", "fc1p", "fc2p", "cc1p", "cc2p"),
}
_WATER_HEIGHT = re.compile(r"<!--\s*freemovr water_height_m\s*=\s*([^\s;]+)")
_TANK = re.compile(r"<!--\s*freemovr tank\s*=(.*?)-->", re.DOTALL)
TANK_NOTE = (
    "Flydra and Braid know no tank. They pass over the comment that holds it, and take every "
    "sight line in this calibration to be straight."
)


def parse_flydra_xml(text: str, source: str) -> CameraSystem:
    if len(text) > MAX_XML_BYTES:
        raise InputError(f"{source}: over {MAX_XML_BYTES >> 20} MiB. Is it the right file?")
    try:
        tree = ElementTree.fromstring(text.strip())
    except ParseError as error:
        raise InputError(f"{source}: not valid XML ({error}). Restore it from a copy.") from None
    except DefusedXmlException:
        raise InputError(f"{source}: XML entities are not read. Remove its DOCTYPE.") from None
    for element in tree.iter():
        element.tag = element.tag.lower()
    root = next(tree.iter(_ROOT), None)
    if root is None:
        raise InputError(f"{source}: it has no <{_ROOT}>, so no cameras. Is it the right file?")
    children = _children(root, source)
    cameras = [_camera(element, source) for element in root.findall("single_camera_calibration")]
    water: Water | Tank | None = None
    if "water" in children:
        written = children["water"].replace(",", ".")  # no index is in the thousands
        index = values.number(written or Water.refractive_index, f"{source}: water")
        if not 1 < index < 3:
            raise InputError(f"{source}: water is a refractive index such as 1.333, not {index:g}.")
        note = _WATER_HEIGHT.search(text)
        water = Water(values.number(note[1], f"{source}: water_height_m") if note else 0.0, index)
        cameras = [_raised(camera, water.height_m) for camera in cameras]
    if note := _TANK.search(text):
        if water:
            raise InputError(f"{source}: it has both <water> and a tank. Keep one.")
        water = _tank(note[1], f"{source}: its tank")
    eccentricity = children.get("minimum_eccentricity") or CameraSystem.minimum_eccentricity
    return CameraSystem(
        tuple(cameras), water, values.number(eccentricity, f"{source}: minimum_eccentricity")
    )


def _tank(text: str, where: str) -> Tank:
    def wall(given: dict[str, Any]) -> Wall:
        point_m, normal = (
            tuple(values.numbers(given[key], (3,), f"{where}: {key}").tolist())
            for key in ("point_m", "normal")
        )
        layers = (Layer(float(thickness_m), float(index)) for thickness_m, index in given["layers"])
        return Wall(str(given["name"]), point_m, normal, tuple(layers))

    try:
        stored = json.loads(text)
        tank = Tank(tuple(map(wall, stored["walls"])), float(stored["index"]))
        layers = [Layer(1, tank.index), *(layer for each in tank.walls for layer in each.layers)]
        if (
            tank.walls
            and all(0 < m < np.inf and 1 <= index < np.inf for m, index in layers)
            and np.allclose([np.linalg.norm(each.normal) for each in tank.walls], 1)
        ):
            return tank
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        pass
    raise InputError(f"{where} is damaged. Restore the file from a copy.")


def _children(element: Element, where: str) -> dict[str, str]:
    """The text of each child. A mistyped element would otherwise drop the water or the lens."""
    known, texts = _CHILDREN[element.tag], dict[str, str]()
    for child in element:
        if child.tag not in known:
            raise InputError(f"{where}: unknown <{child.tag}>. {suggestion(child.tag, known)}")
        if child.tag in texts and child.tag != "single_camera_calibration":
            raise InputError(f"{where}: <{child.tag}> is given twice. Keep one.")
        texts[child.tag] = (child.text or "").strip()
    return texts


def _camera(element: Element, source: str) -> Camera:
    name = (element.findtext("cam_id") or "").strip()
    if not name:
        raise InputError(f"{source}: a camera has no cam_id. Add its name.")
    where = f"{source}: camera {name!r}"
    texts = _children(element, where)
    matrix = values.numbers(texts.get("calibration_matrix"), (3, 4), f"{where}: calibration_matrix")
    scale = values.number(texts.get("scale_factor", 1), f"{where}: scale_factor")
    distortion = None
    if (block := element.find("non_linear_parameters")) is not None:
        lens = {"k3": "0", **_children(block, where)}
        lens = dict(zip(lens, values.with_decimal_points(list(lens.values())), strict=True))
        fx, fy, cx, cy, k1, k2, p1, p2, skew, k3 = (
            values.number(lens.get(tag), f"{where}: {tag}") for tag in (*_LENS_TAGS, "k3")
        )
        if not (fx and fy):
            raise InputError(f"{where}: fc1 and fc2 cannot be 0. Calibrate the lens.")
        distortion = Distortion(fx, fy, cx, cy, k1, k2, p1, p2, k3, skew)
        matrix = _into_own_pixels(lens, where) @ matrix
    size = values.image_size(texts.get("resolution"), f"{where}: resolution")
    return Camera(
        name, *size, values.in_metres(matrix, scale, f"{where}: scale_factor"), distortion
    )


def _into_own_pixels(lens: dict[str, str], where: str) -> Floats:
    """From the undistorted image that `fc1p` and its fellows describe to that of `fc1` and its."""
    change = np.eye(3)
    for axis in (0, 1):
        focal, centre, their_focal, their_centre = (
            values.number(lens.get(tag + end, lens[tag]), f"{where}: {tag}{end}")
            for end in ("", "p")
            for tag in (f"fc{axis + 1}", f"cc{axis + 1}")
        )
        if not their_focal:
            raise InputError(f"{where}: fc{axis + 1}p cannot be 0. Correct it, or remove it.")
        change[axis, axis] = gain = focal / their_focal
        change[axis, 2] = centre - gain * their_centre
    return change


def _raised(camera: Camera, height_m: float) -> Camera:
    """The camera in a frame where everything lies `height_m` higher."""
    matrix = np.array(camera.matrix)
    matrix[:, 3] -= height_m * matrix[:, 2]
    return replace(camera, matrix=matrix)


def format_flydra_xml(system: CameraSystem) -> tuple[str, list[str]]:
    """The text, and notes on what Flydra and Braid will read differently."""
    root, notes = Element(_ROOT), []
    water = system.water if isinstance(system.water, Water) else None
    if isinstance(system.water, Tank):
        text = json.dumps(asdict(system.water)).replace("--", r"-\u002d")  # no comment may hold --
        root.append(Comment(f" freemovr tank={text} "))
        notes.append(TANK_NOTE)
    height_m = float(water.height_m) if water else 0.0
    if height_m:
        way_back = (
            f" freemovr water_height_m={height_m!r}; the matrices below put the surface at z = 0. "
            "Add this height to z to get the rig's coordinates. "
        )
        root.append(Comment(way_back))
        notes.append(
            f"Flydra and Braid put the water at z = 0: add {height_m:g} m to the z that they give."
        )
    for camera in system:
        root.append(_camera_element(_raised(camera, -height_m), notes))
    SubElement(root, "minimum_eccentricity").text = str(float(system.minimum_eccentricity))
    if water:
        SubElement(root, "water").text = str(float(water.refractive_index))
    indent(root)
    return tostring(root, "unicode") + "\n", notes


def _camera_element(camera: Camera, notes: list[str]) -> Element:
    lens = values.lens_or_pinhole(camera)
    intrinsics = values.decompose(camera)[0]
    skew = intrinsics[0, 1] / intrinsics[0, 0]
    if abs(skew - lens.skew) > BRAID_SKEW_TOLERANCE:
        if values.distorts(camera):
            notes.append(f"Braid refuses camera {camera.name!r} for its skew of {skew:.3f}.")
        else:  # without distortion, alpha_c moves no pixel
            lens = replace(lens, skew=skew)
    numbers = (lens.fx, lens.fy, lens.cx, lens.cy, lens.k1, lens.k2, lens.p1, lens.p2, lens.skew)
    tags = dict(zip(_LENS_TAGS, numbers, strict=True))
    if lens.k3:
        tags["k3"] = lens.k3
        notes.append(f"Flydra and Braid ignore the k3 of camera {camera.name!r}.")
    matrix = "; ".join(" ".join(map(repr, row)) for row in camera.matrix.tolist())
    element = Element("single_camera_calibration")
    SubElement(element, "cam_id").text = camera.name
    SubElement(element, "calibration_matrix").text = matrix
    SubElement(element, "resolution").text = f"{camera.width} {camera.height}"
    block = SubElement(element, "non_linear_parameters")
    for tag, value in tags.items():
        SubElement(block, tag).text = str(float(value))
    return element
