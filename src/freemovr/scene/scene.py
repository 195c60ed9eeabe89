"""The scene that a World builds and poses."""

from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from freemovr.errors import InputError, suggestion
from freemovr.scene import values
from freemovr.scene.objects import Item, Light
from freemovr.scene.posable import Posable, Posed, is_posing

MAX_LIGHTS = 4
Added = TypeVar("Added", bound=Item)


class DisplayInfo(NamedTuple):
    """The projector that a scene is built for. Only overlays should depend on it."""

    name: str = "display"
    width_px: int = 1024
    height_px: int = 768


class Scene(Posable):
    background = Posed(values.rgba)
    ambient = Posed(values.rgba)
    """The light that reaches every side of a shape, once the scene has a Light."""
    items = Posed(tuple[Item, ...])
    seed: int
    data: dict[str, Any]
    """For whatever `build` prepares and `pose` reads."""
    xp: Any
    """CuPy where the display draws with CUDA, and else NumPy: for the arrays of `Dots`."""
    layers: dict[str, "Scene"]
    """Those that `Layers` built. Their items are this scene's too, but their names are not."""
    _display: DisplayInfo
    _held: dict[Item, None]
    _named: dict[str, Item]
    _files: list[Path]
    _lights: list[Any]

    def __init__(self, seed: int = 0, display: DisplayInfo | None = None, xp: Any = np) -> None:
        self.background, self.ambient, self.items = "black", 0.3, ()
        self.seed, self._display, self.data = seed, display or DisplayInfo(), {}
        self.xp, self.layers = xp, {}
        self._held, self._named, self._files, self._lights = {}, {}, [], [(), []]

    @cached_property
    def display(self) -> DisplayInfo:
        return self._display

    def knows_display(self) -> bool:
        """Whether `display` has been read, so that other projectors may have another scene."""
        return "display" in vars(self) or any(map(Scene.knows_display, self.layers.values()))

    def add(self, item: Added) -> Added:
        self._require_building()
        if not isinstance(item, Item):
            raise InputError(f"A scene holds objects such as Sphere(...), not {item!r:.80}.")
        if isinstance(item, Light) and len(self.lights) >= MAX_LIGHTS:
            raise InputError(f"A scene has at most {MAX_LIGHTS} lights. Remove one.")
        for member in _with_members(item):
            if member in self._held:
                raise InputError(f"{member} is in the scene already. Make another, or Instances.")
            if member.name in self._named:
                raise InputError(f"Two objects are named {member.name!r}. Rename one.")
            self._held[member] = None
            if member.name is not None:
                self._named[member.name] = member
        self.items += (item,)
        return item

    def add_layer(self, name: str, build: Callable[["Scene"], None]) -> None:
        self._require_building()
        display = vars(self).get("display", self._display)  # which is not to read it
        layer = self.layers[name] = Scene(self.seed, display, self.xp)
        build(layer)
        if len(self.lights) + len(layer.lights) > MAX_LIGHTS:
            raise InputError(f"Layers have at most {MAX_LIGHTS} lights between them. Remove one.")
        self.items = (*self.items, *layer.items)
        self._files.extend(layer.files)
        self.take_light_from_layers()

    def take_light_from_layers(self) -> None:
        """The first one's background, and the ambient light of the first that has lights."""
        layers = list(self.layers.values())
        self.background = layers[0].background
        self.ambient = next((layer for layer in layers if layer.lights), layers[0]).ambient

    def is_lit(self, item: Item) -> bool:
        """Whether the layer that it came from has lights. If not, no other's may shade it."""
        owner = next((layer for layer in self.layers.values() if layer._holds(item)), None)
        return bool(self.lights) if owner is None else owner.is_lit(item)

    def lineage(self, item: Item) -> list[Any]:
        """The groups that hold it, from the outermost, and then itself."""
        holder = next((other for other in self._held if item in other.members()), None)
        return [item] if holder is None else [*self.lineage(holder), item]

    def remove(self, item: Item) -> None:
        """For a scene that you draw yourself. A World sets `visible` instead."""
        self._require_building()
        if item not in self.items:
            raise InputError(f"{item} was not added to this scene.")
        for member in _with_members(item):
            del self._held[member]
            self._named.pop(member.name or "", None)
        self.items = tuple(other for other in self.items if other is not item)

    def __getitem__(self, name: str) -> Any:
        if name not in self._named:
            raise InputError(f"No object is named {name!r}. {suggestion(str(name), self._named)}")
        return self._named[name]

    def __contains__(self, name: str) -> bool:
        return name in self._named

    def rng(self) -> np.random.Generator:
        """A fresh generator from the world's seed, so every display draws the same numbers."""
        return np.random.default_rng(self.seed)

    @property
    def lights(self) -> list[Light]:
        """Asked for once for each item, so they are looked for only when the items change."""
        if self._lights[0] is not self.items:
            self._lights[:] = self.items, [item for item in self.items if isinstance(item, Light)]
        return list(self._lights[1])

    def add_file(self, path: str | Path) -> None:
        """Notes a file that the World reads by itself, so that a recording keeps its hash."""
        self._files.append(values.existing_file(path))

    @property
    def files(self) -> list[Path]:
        """All that the scene is made from."""
        read = [path for item in self._held for path in item.files()]
        return list(dict.fromkeys(read + self._files))

    def _holds(self, item: Item) -> bool:
        return item in self._held or any(layer._holds(item) for layer in self.layers.values())

    @staticmethod
    def _require_building() -> None:
        if is_posing():
            raise InputError("Add objects in build(). In pose(), set their `visible` instead.")


def _with_members(item: Item) -> Iterator[Item]:
    yield item
    for member in item.members():
        yield from _with_members(member)
