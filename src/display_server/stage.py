"""A Scene as the engine holds it."""

from collections.abc import Callable, MutableMapping
from pathlib import Path
from weakref import WeakValueDictionary

from display_server.mirrors import DotsMirror, Mirror, ShapeMirror, TextureMirror, Workshop
from display_server.model_mirrors import mirror_model
from display_server.shading import shape_sources
from freemovr import (
    Dots,
    EndlessDots,
    Instances,
    Light,
    Model,
    Overlay,
    Scene,
    SceneObject,
    Texture,
)
from freemovr.geometry.pose import Pose
from freemovr.scene import meshing
from freemovr.scene.objects import UNTURNED, Item
from freemovr.scene.shapes import Shape
from freemovr_engine_cpp import engine
from freemovr_engine_cpp.cuda.backend import Backend

_WHITE = (1.0, 1.0, 1.0)


class Stage:
    """Making one needs no OpenGL, so it can be done on another thread."""

    def __init__(
        self,
        scene: Scene,
        programs: Callable[[str, str], engine.Program],
        anisotropy: float,
        cuda: Backend | None = None,
    ) -> None:
        self.scene = scene
        self._programs, self._anisotropy, self._cuda = programs, anisotropy, cuda
        self._made: dict[Item, tuple[engine.Node, Mirror | None, Workshop]] = {}
        self._lights: list[Light] = []
        self._textures: MutableMapping[Texture, TextureMirror] = WeakValueDictionary()
        self._revision = -1
        self._forms: dict[meshing.Form, engine.Node] = {}
        self.uncompiled: dict[engine.Program, str] = {}
        self._arrange()

    @property
    def files(self) -> list[Path]:
        """The scene's, and those that its models name."""
        named = [path for _, _, shop in self._made.values() for path in shop.files]
        return list(dict.fromkeys(self.scene.files + named))

    @property
    def warnings(self) -> list[str]:
        return [text for _, _, shop in self._made.values() for text in shop.warnings]

    def sync(self, eye: Pose, elapsed_s: float) -> None:
        scene = self.scene
        if scene.items is not self._items:
            self._arrange()
        if scene.revision != self._revision:
            self._revision = scene.revision
            for node in self._lit:
                node.set_lighting(len(self._lights), scene.ambient[:3])
        for watch in self._watches:
            revision = watch.source.revision
            if revision != watch.revision:
                watch.update()
                watch.revision = revision
        for mirror in self._top_level:
            if mirror.source.follows_eye:
                mirror.follow(eye)
        for update in self._timed:
            update(elapsed_s)

    def _arrange(self) -> None:
        """Mirrors the scene's items, keeping the mirrors that it has."""
        scene = self.scene
        kept = self._made if scene.lights == self._lights else {}  # lights change every shader
        self._lights = scene.lights
        self._made = {item: kept.get(item) or self._make(item) for item in scene.items}
        self.root = engine.Node()
        self.overlays: engine.Node | None = None
        self.root.set_lighting(0, _WHITE)
        self._lit = [self.root] if self._lights and not scene.layers else []
        for item, (node, _, shop) in self._made.items():
            if scene.layers and shop.lights:  # layers without lights stay unshaded
                self._lit.append(engine.Node())
                self._lit[-1].add(node)
                self.root.add(self._lit[-1])
            elif not isinstance(item, Overlay):
                self.root.add(node)
            elif item.display in (None, scene.display.name):
                self.overlays = self.overlays or engine.Node()
                self.overlays.add(node)
        made = self._made.values()
        self._top_level = [mirror for _, mirror, _ in made if mirror]
        self._watches = [watch for _, _, shop in made for watch in shop.watches]
        self._timed = [update for _, _, shop in made for update in shop.timed]
        self._items, self._revision = scene.items, -1

    def _make(self, item: Item) -> tuple[engine.Node, Mirror | None, Workshop]:
        lights = len(self._lights) if self._lights and self.scene.is_lit(item) else 0
        shop = Workshop(
            self._programs, self._anisotropy, lights, self._textures, self._forms, self._cuda
        )
        shop.uncompiled = self.uncompiled
        if isinstance(item, Light):
            return _mirror_light(item, self._lights.index(item), shop), None, shop
        if isinstance(item, Overlay):
            return _mirror_overlay(item, self.scene, shop), None, shop
        assert isinstance(item, SceneObject)
        mirror = _mirror_object(item, shop)
        return mirror.node, mirror, shop


def _mirror_object(source: SceneObject, shop: Workshop) -> Mirror:
    if isinstance(source, Shape | Instances):
        return ShapeMirror(source, shop)
    if isinstance(source, Dots | EndlessDots):
        return DotsMirror(source, shop)
    if isinstance(source, Model):
        return mirror_model(source, shop)
    mirror = Mirror(source, shop)
    for child in getattr(source, "children", ()):
        mirror.adopt(_mirror_object(child, shop))
    return mirror


def _mirror_light(light: Light, index: int, shop: Workshop) -> engine.Node:
    node = engine.Node()

    def update() -> None:
        place = (*light.position_m, 1) if light.position_m else (*light.towards, 0)
        node.set_light(index, place, light.colour[:3])

    shop.watch(light, update)
    return node


def _mirror_overlay(overlay: Overlay, scene: Scene, shop: Workshop) -> engine.Node:
    node = engine.Node()
    square = meshing.quad((0.5, 0.5, 0), (0.5, 0, 0), (0, -0.5, 0))  # y runs down the frame
    node.set_mesh(square.vertices_m, None, square.uv, None, square.corners, 0)
    node.set_program(shop.program(overlay, shape_sources({"uv": True, "texture": True}, 0, None)))
    node.set_texture("fvr_texture", 0, shop.texture(overlay.texture).texture)
    node.set_uniform("fvr_colour", (1, 1, 1, 1))
    node.set_uniform("fvr_opacity", (1,))
    node.set_uniform("fvr_mapping", (1, 1, 0, 0))
    node.set_layer(engine.Layer.SKY)

    def update() -> None:
        height, width = overlay.image.shape[:2]
        if overlay.stretch:
            _, width, height = scene.display
        node.place((round(overlay.left_px), round(overlay.top_px), 0), UNTURNED, (width, height, 1))
        node.set_visible(overlay.visible)

    shop.watch(overlay, update)
    shop.watch(overlay.texture, update)
    return node
