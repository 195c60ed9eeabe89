"""Worlds as parameters: of an experiment, and of the World that shows several at once."""

import inspect
from collections.abc import Hashable, Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Self, TypeAlias

from pydantic import (
    BaseModel,
    ConfigDict,
    PlainSerializer,
    PlainValidator,
    SerializationInfo,
    ValidationInfo,
    model_validator,
)

from freemovr.errors import InputError
from freemovr.plugins import USER_PREFIX, Plugins, is_built_in, plugin_name
from freemovr.settings import validate
from freemovr.world import Moment, World, for_building, for_posing
from freemovr.world_state import WorldSpec

if TYPE_CHECKING:
    from freemovr.scene.scene import Scene

_KIND = "world"
"""The key that names a world's plugin, beside its parameters."""


@cache
def _installed() -> Plugins:
    return Plugins()


def _name(kind: type[World]) -> str:
    ours = _installed().all(World).get(name := plugin_name(kind))
    return USER_PREFIX + name if ours and is_built_in(ours) and not is_built_in(kind) else name


def _descendants(kind: type[World]) -> Iterator[type[World]]:
    for child in kind.__subclasses__():
        yield child
        yield from _descendants(child)


def _find(name: str, plugins: Plugins | None) -> type[World]:
    """Without `plugins`, as for a settings file, among the Worlds that have been imported."""
    if plugins is None and name not in _installed().all(World):
        for kind in reversed(list(_descendants(World))):
            if _name(kind) == name:
                return kind
    return (plugins or _installed()).find(World, name)


def _read(data: Any, info: ValidationInfo) -> World:
    data = {_KIND: data} if isinstance(data, str) else data
    if not isinstance(data, World):
        if not (isinstance(data, Mapping) and isinstance(data.get(_KIND), str)):
            raise ValueError("should be a world, as in `{world: grating, period_deg: 30}`")
        kind = _find(data[_KIND], (info.context or {}).get("plugins"))
        parameters = {key: value for key, value in data.items() if key != _KIND}
        data = kind.model_validate(parameters, context=info.context)
    if _KIND in type(data).model_fields:
        raise ValueError(f"{type(data).__name__} has a parameter named {_KIND!r}. Rename it")
    return data


def _written(world: World, info: SerializationInfo) -> dict[str, Any]:
    return {_KIND: _name(type(world)), **world.model_dump(mode=info.mode)}


AnyWorld: TypeAlias = Annotated[World, PlainValidator(_read), PlainSerializer(_written)]
"""The type of a setting that holds a World. In a file, that is `{world: NAME, parameters...}`."""


class Layers(World):
    """Several worlds at once, each under a name of your choice.

    The first gives the background. Nearer objects hide farther ones, whatever their layer.
    """

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, AnyWorld]

    if TYPE_CHECKING:

        def __init__(self, **layers: World) -> None: ...

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, data: Any) -> Any:
        for name in data if isinstance(data, dict) else ():
            if not str(name).isidentifier() or name[0] == "_" or name in (_KIND, *dir(cls)):
                raise ValueError(f"a layer cannot be named {name!r}. Choose another word")
        if not data:
            raise ValueError("it has no layer. Write Layers(back=Grating(), front=Post())")
        return data

    def changed(self, **changes: Any) -> Self:
        """Takes a layer's new World, or a dictionary of those of its parameters that change."""
        layers = dict(self)
        for name, change in changes.items():
            if name not in layers:
                raise InputError(
                    f"There is no layer {name!r}, only {', '.join(layers)}. Name the layer, as "
                    f"in `{list(layers)[-1]}={{{name!r}: ...}}`."
                )
            is_part = isinstance(change, Mapping) and _KIND not in change
            layers[name] = layers[name].changed(**change) if is_part else change
        return validate(type(self), layers, type(self).__name__)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Layers) and list(self) == list(other)  # their order counts

    def __hash__(self) -> int:
        return hash(tuple(self))

    def build(self, scene: "Scene") -> None:
        for name, world in self:
            scene.data[name] = builder = for_building(world)
            scene.add_layer(name, builder.build)

    def pose(self, scene: "Scene", moment: Moment) -> None:
        for name, world in self:
            for_posing(world, scene.data[name]).pose(scene.layers[name], moment)
        scene.take_light_from_layers()


_last_read: list[tuple[WorldSpec, Plugins | None, World]] = []
"""A steered world changes with every frame, and each display of a simulation reads it."""


def read_world(spec: WorldSpec, plugins: Plugins | None) -> World:
    for earlier, its_plugins, world in _last_read:
        if earlier is spec and its_plugins is plugins:
            return world
    kind = _find(spec.name, plugins)
    world = validate(kind, dict(spec.parameters), f"World {spec.name}", plugins=plugins)
    if not _has_private(world):  # or one display's `build` could fill another's lists
        _last_read[:] = [(spec, plugins, world)]
    return world


def _has_private(value: object) -> bool:
    if isinstance(value, BaseModel):
        return value.__pydantic_private__ is not None or any(_has_private(v) for _, v in value)
    if isinstance(value, dict):
        return any(map(_has_private, value.values()))
    return isinstance(value, tuple | list) and any(map(_has_private, value))


def names_in(name: str, parameters: Mapping[str, Any]) -> Iterator[str]:
    """Of the plugins that it takes to draw a world, from its JSON values."""
    yield name
    for layer in parameters.values() if name == plugin_name(Layers) else ():
        if isinstance(layer, Mapping):
            yield from names_in(layer[_KIND], layer)


def require_findable(world: World, plugins: Plugins) -> str:
    """Its name, by which a display will find this very world. So it will each of its layers."""
    for layer in dict(world).values() if isinstance(world, Layers) else ():
        require_findable(layer, plugins)
    if (name := plugins.name_of(World, kind := type(world))) is None:
        raise InputError(
            f"The displays could not find the world {kind.__name__}, of {inspect.getfile(kind)}. "
            "Define it at the top level of a plugin file, with a name of its own that does not "
            "start with an underscore, and pass that file with --plugins."
        )
    return name


def scene_key(world: World) -> Hashable:
    """Equal for worlds that differ only in `Live` parameters."""
    if isinstance(world, Layers):
        return tuple((name, scene_key(layer)) for name, layer in world)
    return type(world), world.model_dump_json(exclude=world.live_parameters(), fallback=repr)
