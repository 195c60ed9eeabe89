"""The engine's copy of each scene object, brought up to date only when the object changes."""

import operator
from collections.abc import Callable, MutableMapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from display_server.shading import BUFFER_DOT_SOURCES, DOT_SOURCES, shape_sources
from freemovr import Dots, EndlessDots, Instances, SceneObject, Sky, Spot, Texture
from freemovr.errors import InputError
from freemovr.geometry.pose import Pose
from freemovr.scene.materials import Repeat
from freemovr.scene.meshing import Form, Triangles, smooth_normals
from freemovr.scene.objects import ORIGIN, UNTURNED
from freemovr.scene.posable import Posable
from freemovr.scene.shapes import Shape, Solid
from freemovr.scene.sky import Backdrop
from freemovr_engine_cpp import engine
from freemovr_engine_cpp.cuda.backend import Backend, DeviceDots

WRAP_MODES: dict[Repeat, int] = {True: 10497, False: 33071, "mirror": 33648}
"""OpenGL's, which glTF uses too."""


@dataclass(slots=True)
class Watch:
    source: Posable
    update: Callable[[], None]
    revision: int = -1


@dataclass
class Workshop:
    """What mirrors are made with, and what they leave for their stage to do."""

    programs: Callable[[str, str], engine.Program]
    anisotropy: float
    lights: int
    textures: MutableMapping[Texture, "TextureMirror"]
    """The whole stage's, so that objects share them."""
    forms: dict[Form, engine.Node]
    """The same for meshes."""
    cuda: Backend | None = None
    watches: list[Watch] = field(default_factory=list)
    timed: list[Callable[[float], None]] = field(default_factory=list)
    """Called on every frame with the elapsed time."""
    uncompiled: dict[engine.Program, str] = field(default_factory=dict)
    """Each with the first object that uses it."""
    files: list[Path] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def watch(self, source: Posable, update: Callable[[], None]) -> None:
        self.watches.append(Watch(source, update))

    def program(self, owner: object, sources: tuple[str, str]) -> engine.Program:
        program = self.programs(*sources)
        if program not in self.uncompiled:
            self.uncompiled[program] = str(owner)
        return program

    def form(self, form: Form) -> engine.Node:
        if form not in self.forms:
            self.forms[form] = _holding(form.triangles)
            for coarse, max_px in form.stand_ins:
                self.forms[form].add_stand_in(_holding(coarse), max_px)
        return self.forms[form]

    def texture(self, texture: Texture) -> "TextureMirror":
        mirror = self.textures.get(texture) or TextureMirror(texture, self.anisotropy)
        self.textures[texture] = mirror
        self.watch(texture, mirror.update)
        return mirror


def _holding(mesh: Triangles) -> engine.Node:
    node = engine.Node()
    node.set_mesh(mesh.vertices_m, mesh.normals, mesh.uv, mesh.colours, mesh.corners, 0)
    return node


class TextureMirror:
    def __init__(self, source: Texture, anisotropy: float) -> None:
        repeats = source.repeat if isinstance(source.repeat, tuple) else (source.repeat,) * 2
        wraps = [WRAP_MODES[repeat] for repeat in repeats]
        self.texture = engine.Texture(source.smooth, wraps, source.srgb, anisotropy)
        self._source = source
        self._image: np.ndarray | None = None
        self.has_alpha = False
        self.update()

    def update(self) -> None:
        if self._source.image is not self._image:
            self._image = self._source.image
            self.texture.set_image(self._image)
            self.has_alpha = bool(self._image[..., 3].min() < 255)


class Mirror:
    """Position, visibility and opacity. By itself, it mirrors a Group."""

    def __init__(self, source: SceneObject, shop: Workshop) -> None:
        self.source: Any = source
        self.node = engine.Node()
        self.children: list[Mirror] = []
        self._parent: Mirror | None = None
        self._opacity = 1.0
        self._sent: dict[str, Any] = {}
        shop.watch(source, self.update)

    def adopt(self, child: "Mirror", under: engine.Node | None = None) -> None:
        (under or self.node).add(child.node)
        self.children.append(child)
        child._parent = self

    @property
    def opacity(self) -> float:
        return self.source.opacity * (self._parent.opacity if self._parent else 1.0)

    def update(self) -> None:
        source, opacity = self.source, self.opacity
        if source.follows_eye and self._parent:
            raise InputError(f"{source}: set follows_eye on its group, not on a member.")
        placement = source.position_m, source.orientation_xyzw, source.scale
        shown = source.visible and opacity > 0 and all(source.scale)
        if self._differs("placement", (placement, shown, source.follows_eye)):
            self.node.place(*placement)
            self.node.set_visible(shown)
        self.update_look(opacity)
        if opacity != self._opacity:
            self._opacity = opacity
            for child in self.children:
                child.update()

    def update_look(self, opacity: float) -> None:
        pass

    def _differs(self, key: str, values: tuple[Any, ...]) -> bool:
        """From the last time. A World sets the same values again on most frames."""
        before, self._sent[key] = self._sent.get(key), values
        return values != before

    def _is_new(self, key: str, values: tuple[Any, ...]) -> bool:
        """Compares by identity, which is enough since a scene's values cannot be edited."""
        return key not in self._sent or any(map(operator.is_not, self._sent[key], values))

    def follow(self, eye: Pose) -> None:
        position_m, orientation_xyzw = self.source.placement(eye)
        self.node.place(position_m, orientation_xyzw, self.source.scale)


class ShapeMirror(Mirror):
    """A shape, or Instances of one."""

    def __init__(self, source: Shape | Instances, shop: Workshop) -> None:
        super().__init__(source, shop)
        self._copies = source if isinstance(source, Instances) else None
        self._shape: Any = source.shape if isinstance(source, Instances) else source
        self._drawn = engine.Node()
        self.node.add(self._drawn)
        shape: Any = self._shape
        # A user's shader and the rows of Instances count in the shape's own metres.
        self._shares = isinstance(source, Solid) and source.is_plain() and not source.shader
        geometry = shape.form.triangles if self._shares else shape.geometry
        backdrop = isinstance(shape, Backdrop)
        lights = shop.lights if shape.lit and not backdrop else 0
        self._shaded = bool(lights or (shape.shader and "normal" in shape.shader.fragment))
        self._vertex_alpha = geometry.colours is not None and geometry.colours[:, 3].min() < 1
        self._texture = shop.texture(shape.texture) if shape.texture else None
        if self._texture and geometry.uv is None:
            raise InputError(f"{shape}: a texture needs uv. Give a row for each vertex.")

        reach_m = np.inf if backdrop else 0.0
        if shape.shader and shape.shader.vertex:  # above 0, to tell the engine that vertices move
            reach_m = max(reach_m, shape.shader.reach_m, 1e-9)
        if self._shares:
            self._drawn.share_mesh(shop.form(shape.form))
            self._drawn.place(ORIGIN, UNTURNED, shape.stretch_m)
        else:
            self._drawn.set_mesh(
                *self._vertices(), geometry.uv, geometry.colours, geometry.corners, reach_m
            )
        features = {
            "uv": geometry.uv is not None,
            "colours": geometry.colours is not None,
            "texture": self._texture is not None,
            "instances": self._copies is not None,
            "backdrop": backdrop,
            "panorama": isinstance(shape, Sky),
            "holes": self._has_holes(),
        }
        self._drawn.set_program(shop.program(shape, shape_sources(features, lights, shape.shader)))
        if self._texture:
            self._drawn.set_texture("fvr_texture", 0, self._texture.texture)
            shop.watch(shape.texture, self.update)
        if shape.shader:
            for unit, (name, texture) in enumerate(shape.shader.textures.items(), start=1):
                self._drawn.set_texture(name, unit, shop.texture(texture).texture)
            shop.watch(shape.shader, self._update_uniforms)
        if self._copies:
            shop.watch(shape, self.update)
        self._sent["vertices"] = self._vertex_sources()

    def update_look(self, opacity: float) -> None:
        shape, drawn, copies = self._shape, self._drawn, self._copies
        if copies:
            opacity *= shape.opacity
            drawn.set_visible(shape.visible and len(copies.poses) > 0)
            arrays = copies.poses, copies.scales, copies.colours, copies.values
            if self._is_new("rows", arrays):
                drawn.set_instances(copies.rows())
                self._sent["rows"] = arrays
        elif isinstance(shape, Spot):
            pose, radius_m = shape.disc()
            drawn.place(pose.position_m, pose.orientation_xyzw, (radius_m,) * 3)
            drawn.set_visible(radius_m > 0)
        if self._is_new("vertices", sources := self._vertex_sources()):
            drawn.set_vertices(*self._vertices())
            self._sent["vertices"] = sources
        mapping, holes = shape.texture_repeat + shape.texture_offset, self._has_holes()
        if self._differs("look", (shape.colour, opacity, mapping, holes)) or copies:
            drawn.set_uniform("fvr_colour", shape.colour)
            drawn.set_uniform("fvr_opacity", (opacity,))
            drawn.set_uniform("fvr_mapping", mapping)
            if self._differs("layer", (layer := self._layer(opacity),)):
                drawn.set_layer(layer)

    def _layer(self, opacity: float) -> engine.Layer:
        if isinstance(self._shape, Backdrop):
            return engine.Layer.SKY
        colours = self._copies.colours if self._copies else None
        alpha = opacity * self._shape.colour[3]
        if colours is not None:
            alpha *= colours[:, 3].min(initial=1)
        return engine.Layer.BLENDED if alpha < 1 or self._has_holes() else engine.Layer.SOLID

    def _has_holes(self) -> bool:
        shader, texture = self._shape.shader, self._texture
        return bool(
            self._vertex_alpha or (texture and texture.has_alpha) or (shader and shader.blend)
        )

    def _update_uniforms(self) -> None:
        for name, value in self._shape.shader.uniforms.items():
            self._drawn.set_uniform(name, value)

    def _vertex_sources(self) -> tuple[Any, ...]:
        if self._shares:
            return ()
        shape = self._shape
        vertices_m = getattr(shape, "vertices_m", shape.geometry.vertices_m)
        if self._copies:
            return vertices_m, shape.position_m, shape.orientation_xyzw, shape.scale
        return (vertices_m,)

    def _vertices(self) -> tuple[np.ndarray, np.ndarray | None]:
        shape, geometry = self._shape, self._shape.geometry
        vertices_m, *placement = self._vertex_sources()
        if len(vertices_m) != len(geometry.vertices_m):
            raise InputError(f"{shape}: vertices_m must keep its {len(geometry.vertices_m)} rows.")
        normals = geometry.normals if self._shaded else None
        if self._shaded and (normals is None or vertices_m is not geometry.vertices_m):
            normals = smooth_normals(vertices_m, geometry.corners)
        if placement and placement != [ORIGIN, UNTURNED, (1, 1, 1)]:
            pose = Pose(shape.position_m, shape.orientation_xyzw)
            vertices_m = pose.apply(vertices_m * shape.scale)
            if normals is not None:
                normals = normals / np.where(shape.scale, shape.scale, 1) @ pose.rotation.T
        return vertices_m, normals


class DotsMirror(Mirror):
    def __init__(self, source: Dots | EndlessDots, shop: Workshop) -> None:
        super().__init__(source, shop)
        self._on_card = DeviceDots(shop.cuda) if shop.cuda else None
        if self._on_card:
            self.node.add(self._on_card.node)
        sources = BUFFER_DOT_SOURCES if self._on_card else DOT_SOURCES
        self.node.set_program(shop.program(source, sources))
        self.node.set_layer(engine.Layer.DOTS)

    def update_look(self, opacity: float) -> None:
        dots = self.source
        if self._is_new("rows", sources := dots.sources()):
            if self._on_card:
                self._on_card.show(dots)
            else:
                self.node.set_dots(dots.rows(), dots.angular)
            self._sent["rows"] = sources
        self.node.set_uniform("fvr_colour", (*dots.colour[:3], dots.colour[3] * opacity))
