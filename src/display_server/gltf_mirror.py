"""A glTF model in the engine. OpenSceneGraph has no reader for it."""

import math
import struct
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from display_server.gltf_animation import read_animations
from display_server.gltf_file import GltfFile
from display_server.gltf_meshes import Primitive
from display_server.mirrors import Mirror, ShapeMirror, Workshop
from display_server.model_files import MAX_NESTING
from freemovr import Model, Texture
from freemovr.arrays import Floats
from freemovr.errors import InputError
from freemovr.geometry.pose import Pose
from freemovr.scene import values
from freemovr.scene.models import NodeChange, Playback
from freemovr.scene.objects import ORIGIN, UNTURNED
from freemovr_engine_cpp import engine

_UNSCALED = (1.0, 1.0, 1.0)
_Z_UP_FROM_Y_UP = (math.sqrt(0.5), 0.0, 0.0, math.sqrt(0.5))
_PLACEMENT = ("translation", "rotation", "scale")
_BROKEN = (ValueError, LookupError, TypeError, AttributeError, OverflowError, struct.error)


@dataclass
class _Part:
    """One of the file's nodes."""

    name: str | None
    parent: int | None
    rest: dict[str, Any]
    node: engine.Node = field(default_factory=engine.Node)
    skin: int | None = None
    deforming: list[tuple[Primitive, ShapeMirror]] = field(default_factory=list)
    skinned: engine.Node | None = None
    """Holds a skinned mesh, which only its joints place."""


class GltfMirror(Mirror):
    def __init__(self, source: Model, shop: Workshop) -> None:
        super().__init__(source, shop)
        self._parts: dict[int, _Part] = {}  # parents first
        self._textures: dict[Any, Texture] = {}
        self._root = engine.Node()
        self._root.place(ORIGIN, _Z_UP_FROM_Y_UP if source.y_up else UNTURNED, _UNSCALED)
        self.node.add(self._root)
        try:
            self._read(GltfFile(source.path), shop)
        except _BROKEN as error:
            if str(error).startswith(str(source.path)):
                raise
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
            raise InputError(
                f"{source.path}: not valid glTF ({cause:.200}). Export it again."
            ) from None
        shop.timed.append(self._pose_if_changed)

    def _read(self, file: GltfFile, shop: Workshop) -> None:
        for index in file.item("scenes", file.json.get("scene", 0)).get("nodes", ()):
            self._add(file, index, None, shop, 0)
        self._skins = {}
        for skin in {part.skin for part in self._parts.values() if part.skin is not None}:
            entry = file.item("skins", skin)
            unbind = np.tile(np.eye(4), (len(entry["joints"]), 1, 1))
            if "inverseBindMatrices" in entry:
                unbind = file.array(entry["inverseBindMatrices"]).reshape(-1, 4, 4).mT
            self._skins[skin] = entry["joints"], unbind[: len(entry["joints"])]
        self._animations = read_animations(file)
        self._durations_s = {
            name: max((channel.times_s[-1] for channel in channels), default=0.0)
            for name, channels in self._animations.items()
        }
        self._names = {part.name for part in self._parts.values() if part.name}
        for name, duration_s in self._durations_s.items():  # so that a bad one fails now
            self._pose({}, {name: Playback(duration_s / 2, False)})
        self._pose({}, {})
        shop.files += file.files
        if not self.children:
            shop.warnings.append(f"{file.path}: it holds no meshes.")

    def _add(
        self, file: GltfFile, index: int, parent: int | None, shop: Workshop, depth: int
    ) -> None:
        if index in self._parts or depth > MAX_NESTING:
            raise ValueError(f"node {index} is used twice, or is over {MAX_NESTING} levels deep")
        entry = file.item("nodes", index)
        mesh = file.item("meshes", entry["mesh"]) if "mesh" in entry else {"primitives": []}
        rest = _rest(entry) | {"weights": entry.get("weights", mesh.get("weights", ()))}
        name, above = entry.get("name"), parent
        while above is not None:
            if self._parts[above].name == name:
                name = None  # it would get that node's move a second time
            above = self._parts[above].parent
        part = self._parts[index] = _Part(name, parent, rest, skin=entry.get("skin"))
        (self._root if parent is None else self._parts[parent].node).add(part.node)
        if part.skin is not None:
            part.skinned = engine.Node()
            self._root.add(part.skinned)
        for described in mesh["primitives"]:
            if not Primitive.has_faces(described):
                shop.warnings.append(f"{file.path}: its points and lines are left out.")
                continue
            primitive = Primitive(file, described, self._textures)
            mirror = ShapeMirror(primitive.mesh, shop)
            self.adopt(mirror, part.skinned or part.node)
            if primitive.deforms:
                part.deforming.append((primitive, mirror))
        for child in entry.get("children", ()):
            self._add(file, child, index, shop, depth + 1)

    def _pose_if_changed(self, elapsed_s: float) -> None:
        wanted = self.source.node_changes, self.source.playbacks
        if self._is_new("pose", wanted):
            self.source.require_known(self._names, self._durations_s)
            self._pose(*wanted)
            self._sent["pose"] = wanted

    def _pose(self, changes: Mapping[str, NodeChange], playbacks: Mapping[str, Playback]) -> None:
        played: dict[int, dict[str, Floats]] = {}
        for name, playback in playbacks.items():
            time_s = playback.within(self._durations_s[name])
            for channel in self._animations[name]:
                played.setdefault(channel.node, {})[channel.path] = channel.at(time_s)
        weights: dict[int, Floats] = {}
        shown: dict[int | None, bool] = {None: True}
        model_from_part: dict[int | None, Floats] = {None: np.eye(4)}
        for index, part in self._parts.items():
            now = part.rest | played.get(index, {})
            placement, visible = changes.get(part.name or "", (None, True))
            position_m, turn, scale = placement or (now[key] for key in _PLACEMENT)
            pose = Pose(position_m, turn)
            part.node.place(pose.position_m, pose.orientation_xyzw, tuple(scale))
            shown[index] = shown[part.parent] and visible and all(scale)
            for node in (part.node, part.skinned or part.node):
                node.set_visible(shown[index])
            weights[index] = now["weights"]
            if self._skins:
                model_from_part[index] = model_from_part[part.parent] @ (pose.matrix * (*scale, 1))
        for index, part in self._parts.items():
            matrices = None
            if part.skin is not None:
                joints, unbind = self._skins[part.skin]
                matrices = np.array([model_from_part[joint] for joint in joints]) @ unbind
            for primitive, mirror in part.deforming:
                primitive.mesh.keep("vertices_m", primitive.vertices_m(weights[index], matrices))
                mirror.update()


def _rest(entry: dict[str, Any]) -> dict[str, Any]:
    if "matrix" not in entry:
        return {
            "translation": values.vector(entry.get("translation", ORIGIN)),
            "rotation": values.quaternion(entry.get("rotation", UNTURNED)),
            "scale": values.vector(entry.get("scale", _UNSCALED)),
        }
    from scipy.spatial.transform import Rotation

    matrix = np.reshape(values.numbers(entry["matrix"], 16), (4, 4)).T
    scale = np.linalg.norm(matrix[:3, :3], axis=0) * np.sign(np.linalg.det(matrix[:3, :3]))
    turn = Rotation.from_matrix(matrix[:3, :3] / scale).as_quat() if scale.all() else UNTURNED
    return dict(zip(_PLACEMENT, (matrix[:3, 3], turn, scale), strict=True))
