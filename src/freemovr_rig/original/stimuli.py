"""The original's stimuli. Each keeps a scene that messages change, whether it is shown or not.

A method that raises has changed nothing.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from display_server.stage import Stage
from freemovr import Model, Overlay, SceneObject, SkyBox, World
from freemovr.arrays import Image
from freemovr.errors import InputError, suggestion
from freemovr.formats.original_stimuli import EMPTY_SCENE
from freemovr.geometry.pose import Pose
from freemovr.scene.objects import Item
from freemovr.settings import Vector
from freemovr_rig.original.conventions import SubmodelPose
from freemovr_rig.original.folders import AllowedFolders

NO_FILE = "/dev/null"
UNLOAD_SUFFIX = ".unload"
MAX_MODELS = 1000
Added = TypeVar("Added", bound=Item)


class Stimulus:
    """By itself it is StimulusStandby: black."""

    def __init__(self, stage: Stage) -> None:
        self.stage, self.scene = stage, stage.scene
        self.now_s = 0.0

    def advance(self, now_s: float) -> None:
        """Called for every frame, before its messages."""
        self.now_s = now_s

    def prepare(self) -> None:
        """Called as it is chosen."""

    def posed(self, eye: Pose) -> World | None:
        """Called for every frame that shows it. Gives the World that poses its scene, if any."""
        return None


class Blit(Stimulus):
    """An image in the projector's own pixels, and a sprite over it."""

    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        self._image = self.scene.add(Overlay(self._black_frame()))
        self._sprite = self.scene.add(Overlay(np.zeros((1, 1, 4), np.uint8), visible=False))
        self._sprite_px = 0.0, float(self.scene.display.height_px)

    def show(self, image: Image) -> None:
        """Pixel for pixel, from the bottom left corner."""
        frame = self._black_frame()
        rows, columns = np.minimum(frame.shape[:2], image.shape[:2])
        frame[-rows:, :columns] = image[-rows:, :columns, :3]
        self._image.image = frame

    def set_sprite(self, image: Image) -> None:
        self._sprite.image, self._sprite.visible = image, True
        self.move_sprite((*self._sprite_px, 0.0))

    def move_sprite(self, place: Vector) -> None:
        x_px, y_px, theta = place
        if theta:
            raise InputError("a sprite cannot turn. Send theta = 0.")
        height, width = self._sprite.image.shape[:2]
        # Python rounds halves to even, which would make an odd sprite move in steps of two.
        self._sprite.left_px = np.floor(x_px - width / 2 + 0.5)
        self._sprite.top_px = np.floor(y_px - height / 2 + 0.5)
        self._sprite_px = x_px, y_px

    def _black_frame(self) -> Image:
        return np.zeros((self.scene.display.height_px, self.scene.display.width_px, 3), np.uint8)


@dataclass
class _Loaded:
    model: Model
    started_s: dict[str, float] = field(default_factory=dict)
    """Of the animations that are playing."""
    fade: tuple[float, float] | None = None
    """Its start and its duration."""

    def advance(self, now_s: float) -> None:
        for name, started_s in self.started_s.items():
            self.model.animate(name, now_s - started_s)
        if self.fade:
            started_s, duration_s = self.fade
            self.model.opacity = min(max((now_s - started_s) / duration_s, 0.0), 1.0)
            if self.model.opacity == 1:
                self.fade = None


class _Models(Stimulus):
    def __init__(self, stage: Stage, folders: AllowedFolders, warn: Callable[[str], None]) -> None:
        super().__init__(stage)
        self.scene.background = 0.5
        self._folders, self._warn = folders, warn
        self._loaded: dict[str, _Loaded] = {}
        self._sky: SkyBox | None = None

    def advance(self, now_s: float) -> None:
        super().advance(now_s)
        for loaded in self._loaded.values():
            loaded.advance(now_s)

    def set_background(self, colour: Vector) -> None:
        self.scene.background = colour

    def set_sky_box(self, name: str) -> None:
        if name == "<default>":
            raise InputError("the default sky box is not shipped. Send the folder of a copy.")
        sky = None if name == "<none>" else self._add(SkyBox(self._folders.find(name)))
        if self._sky:
            self.scene.remove(self._sky)
        self._sky = sky

    def _load(self, key: str, name: str) -> Model:
        path = self._folders.find(name)
        # The original left OpenSceneGraph to its habit of taking y as up in an OBJ file.
        model = self._add(Model(path, up="y" if path.suffix.lower() == ".obj" else None))
        self._unload(key)
        self._loaded[key] = _Loaded(model)
        return model

    def _unload(self, key: str) -> None:
        if loaded := self._loaded.pop(key, None):
            self.scene.remove(loaded.model)

    def _add(self, item: Added) -> Added:
        """Reads it now. The files that it names in turn must be allowed too."""
        files, warnings = set(self.stage.files), set(self.stage.warnings)
        self.scene.add(item)
        try:
            self._sync()
            for path in set(self.stage.files) - files:
                self._folders.admit(path)
        except Exception:
            self.scene.remove(item)
            self._sync()
            raise
        for warning in set(self.stage.warnings) - warnings:
            self._warn(warning)
        return item

    def _play(self, loaded: _Loaded, animation: str) -> None:
        with self._checked(loaded.model):
            loaded.model.animate(animation, 0.0)
        loaded.started_s[animation] = self.now_s

    def _stop(self, loaded: _Loaded, animation: str) -> None:
        """It holds the pose that it has reached."""
        loaded.started_s.pop(animation, None)

    @contextmanager
    def _checked(self, model: Model) -> Iterator[None]:
        """Takes back a change that names a node or an animation which the file lacks."""
        before = model.node_changes, model.playbacks
        try:
            yield
            self._sync()
        except Exception:
            model.node_changes, model.playbacks = before
            raise

    def _sync(self) -> None:
        self.stage.sync(Pose(), self.now_s)


class OneModel(_Models):
    """StimulusOSGFile: a model that is scaled, then turned, then moved."""

    _pose, _scale = Pose(), (1.0, 1.0, 1.0)

    def load(self, name: str) -> None:
        if name == NO_FILE or (name == EMPTY_SCENE and not self._folders.holds(name)):
            self._unload("")
        else:
            self._load("", name)
            self._place()

    def set_pose(self, pose: Pose) -> None:
        self._pose = pose
        self._place()

    def set_scale(self, scale: Vector) -> None:
        self._scale = scale
        self._place()

    def _place(self) -> None:
        for loaded in self._loaded.values():
            put(loaded.model, self._pose, self._scale)


class Osg(OneModel):
    """StimulusOSG. Its rotation comes last, and so turns the offset and the sky box too."""

    def set_pose(self, pose: Pose) -> None:
        super().set_pose(Pose(pose.rotation @ pose.position_m, pose.orientation_xyzw))

    def set_sky_box(self, name: str) -> None:
        super().set_sky_box(name)
        self._place()

    def _place(self) -> None:
        super()._place()
        if self._sky:
            self._sky.orientation_xyzw = self._pose.orientation_xyzw

    def move_node(self, named: tuple[str, SubmodelPose]) -> None:
        name, (pose, scale, visible) = named
        model = self._only.model
        with self._checked(model):
            model.move_node(name, pose.position_m, pose.orientation_xyzw, scale, visible)

    def start_animation(self, name: str) -> None:
        self._play(self._only, name)

    def stop_animation(self, name: str) -> None:
        self._stop(self._only, name)

    @property
    def _only(self) -> _Loaded:
        if not self._loaded:
            raise InputError("no model is loaded. Send osg_filename first.")
        return self._loaded[""]


class Osg2(_Models):
    """StimulusOSG2: several models, each known by the name that loaded it."""

    _fade_s = 5.0

    def load(self, name: str) -> None:
        if name == NO_FILE:
            for key in list(self._loaded):
                self._unload(key)
        elif name.endswith(UNLOAD_SUFFIX):
            self._unload(name.removesuffix(UNLOAD_SUFFIX))
        elif len(self._loaded) >= MAX_MODELS and name not in self._loaded:
            raise InputError(f"{MAX_MODELS} models are loaded. Unload some.")
        else:
            self._load(name, name)

    def move(self, named: tuple[str, SubmodelPose]) -> None:
        name, (pose, scale, visible) = named
        model = self._named(name).model
        put(model, pose, scale)
        model.visible = visible

    def set_fade_time(self, duration_s: float) -> None:
        if not 0 <= duration_s < np.inf:
            raise InputError(f"a fade cannot take {duration_s} s. Send 0 or more.")
        self._fade_s = duration_s

    def fade_in(self, name: str) -> None:
        loaded = self._named(name)
        loaded.fade = (self.now_s, self._fade_s) if self._fade_s else None
        loaded.model.visible, loaded.model.opacity = True, 0.0 if loaded.fade else 1.0

    def start_animation(self, text: str) -> None:
        self._play(*self._animation(text))

    def stop_animation(self, text: str) -> None:
        self._stop(*self._animation(text))

    def _animation(self, text: str) -> tuple[_Loaded, str]:
        name, bar, animation = text.partition("|")  # Blender puts bars in animations' names
        if not bar:
            raise InputError(f"{text!r:.80} names no animation. Send FILE|ANIMATION.")
        return self._named(name), animation

    def _named(self, name: str) -> _Loaded:
        if name not in self._loaded:
            raise InputError(f"no model {name!r:.200} is loaded. {suggestion(name, self._loaded)}")
        return self._loaded[name]


def put(model: SceneObject, pose: Pose, scale: float | Vector) -> None:
    model.position_m, model.orientation_xyzw = pose.position_m, pose.orientation_xyzw
    model.scale = scale
