"""The stimuli of strawlab_freeflight_experiments. Messages change the World that each shows.

A method that raises has changed nothing.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from display_server.stage import Stage
from freemovr import Cylinder, Group, Live, Moment, Positive, Ramp, Scene, Shader, World
from freemovr.errors import InputError
from freemovr.formats import original_stimuli as theirs
from freemovr.geometry.pose import Pose
from freemovr.layers import scene_key
from freemovr.scene.objects import ORIGIN, Item
from freemovr.settings import Vector, validate
from freemovr.world import for_building
from freemovr_plugins.worlds import (
    Blank,
    FloorGrating,
    Flow,
    Grating,
    StarField,
    TexturedCylinder,
)
from freemovr_rig.original.conventions import GratingInfo
from freemovr_rig.original.folders import AllowedFolders
from freemovr_rig.original.stimuli import OneModel, Stimulus, put

POST = "post.osg"


class _Shown(OneModel):
    """A World, and the model that may stand in it."""

    world: Any = None
    _items: tuple[Item, ...] = ()

    def posed(self, eye: Pose) -> World:
        return self.world

    def _show(self, world: World) -> None:
        if self.world is None or scene_key(world) != scene_key(self.world):
            built = Scene(0, self.scene.display)
            for_building(world).build(built)
            for item in self._items:
                self.scene.remove(item)
            self._items = tuple(map(self.scene.add, built.items))
            self.scene.background = built.background
            self.scene.data.update(built.data)
        self.world = world


class _ResizableDrum(TexturedCylinder):
    """Built at these sizes and then scaled, since a script may send others in every frame."""

    diameter_m: Live[Positive] = 1.0
    height_m: Live[Positive] = 1.0

    def pose(self, scene: Scene, moment: Moment) -> None:
        super().pose(scene, moment)
        scene["wall"].scale = (self.diameter_m, self.diameter_m, self.height_m)


class Drum(_Shown):
    """StimulusCylinder and StimulusCylinderAndModel."""

    world: TexturedCylinder
    _centre_m: Vector = ORIGIN

    def __init__(self, stage: Stage, folders: AllowedFolders, warn: Callable[[str], None]) -> None:
        super().__init__(stage, folders, warn)
        self._locked = [False] * 3
        pattern = theirs.STAND_INS[theirs.CHECKERBOARD]
        self._show(_ResizableDrum(sharp=True, see_through=True, background="black", **pattern))

    def posed(self, eye: Pose) -> World:
        places = zip(self._locked, eye.position_m, self._centre_m, strict=True)
        x_m, y_m, z_m = (float(eye_m) if locked else own_m for locked, eye_m, own_m in places)
        self._centre_m = x_m, y_m, z_m  # so it stays there once the lock is taken off
        return self.world.model_copy(update={"centre_m": (x_m, y_m, z_m + theirs.DRUM_LIFT_M)})

    def set_image(self, name: str) -> None:
        if name in theirs.STAND_INS and not self._folders.holds(name):
            self._change(image=None, **theirs.STAND_INS[name])
        else:
            self._change(image=self._folders.find(name), contrast=1.0)

    def set_radius(self, radius_m: float) -> None:
        self._change(diameter_m=2 * abs(radius_m))

    def set_height(self, height_m: float) -> None:
        self._change(height_m=height_m)

    def set_centre(self, centre_m: Vector) -> None:
        self._centre_m = centre_m

    def lock(self, locked: int, axis: int) -> None:
        self._locked[axis] = bool(locked)

    def set_value(self, value: float, ramp: str) -> None:
        self._change(**{ramp: value})

    def set_rate(self, rate: float, ramp: str) -> None:
        value = getattr(self.world, ramp).at(self.now_s)
        self._change(**{ramp: {"value": value, "rate": rate, "reference_s": self.now_s}})

    def set_phase(self, phase: tuple[Ramp, Ramp]) -> None:
        self._change(rotation_rad=phase[0], v_offset=phase[1])

    def _change(self, **changes: Any) -> None:
        self._show(self.world.changed(**changes))


class Stripes(_Shown):
    """StimulusCylinderGrating. Its light goes by sin(2 pi q / wavelength + phase).

    Geometry 0 is a drum, where q mixes the azimuth and the angle from +z by the orientation.
    Geometry 1 is a floor, where it mixes x and y. A positive velocity drifts towards lower q.
    """

    _info = GratingInfo(False, 0.0, math.tau, math.radians(20), 1.0, 0.0)
    _phase_rad = Ramp(rate=math.tau)
    _on_floor = _locked = False

    def __init__(self, stage: Stage, folders: AllowedFolders, warn: Callable[[str], None]) -> None:
        super().__init__(stage, folders, warn)
        self.set_info(self._info)

    def set_info(self, info: GratingInfo) -> None:
        if not info.wavelength:
            raise InputError("its wavelength is 0. Send radians, or metres for the floor.")
        value = info.phase_rad if info.resets_phase else self._phase_rad.at(self.now_s)
        self._draw(info, Ramp(value=value, rate=info.rad_per_s, reference_s=self.now_s))

    def set_geometry(self, kind: int) -> None:
        if kind not in (0, 1):
            raise InputError(f"there is no geometry {kind}. Send 0 for a drum, or 1 for a floor.")
        self._on_floor = bool(kind)
        self._draw(self._info, self._phase_rad)

    def lock_z(self, locked: bool) -> None:
        self._locked = bool(locked)
        self._draw(self._info, self._phase_rad)

    def _draw(self, info: GratingInfo, phase_rad: Ramp) -> None:
        period = abs(info.wavelength) if self._on_floor else math.degrees(abs(info.wavelength))
        angle_deg = math.degrees(info.orientation_rad) + 180 * (info.wavelength < 0)
        shift = Ramp(
            value=-period * (phase_rad.value / math.tau + (info.contrast < 0) / 2),
            rate=-period * phase_rad.rate / math.tau,
            reference_s=phase_rad.reference_s,
        )
        light: dict[str, Any] = {
            "contrast": min(abs(info.contrast), 1),
            "steepness": max(abs(info.contrast), 1),
            "follows_depth": self._locked,
            "background": "black",
        }
        self._show(
            FloorGrating(
                period_m=period, direction_deg=angle_deg, shift_m=shift, z_m=-0.016, **light
            )
            if self._on_floor
            else Grating(
                period_deg=period, tilt_deg=angle_deg, shift_deg=shift, drum_m=(2, 3), **light
            )
        )
        self._info, self._phase_rad = info, phase_rad


class StarOptions(NamedTuple):
    size_px: float = theirs.PLAIN_STAR_PX
    colour: Vector = (1.0, 1.0, 1.0)
    background: Vector = (0.0, 0.0, 0.0)
    cuda: bool = False
    number: int = theirs.CUDA_STARS
    half_side_m: float = theirs.CUDA_HALF_SIDE_M
    angular: bool = False


class Stars(_Shown):
    """StimulusStarField and StimulusCUDAStarFieldAndModel."""

    _flow, _velocity_m_per_s, _turn_rad_per_s = Flow(), ORIGIN, 0.0

    def __init__(
        self,
        stage: Stage,
        folders: AllowedFolders,
        warn: Callable[[str], None],
        cube_px: int,
        options: StarOptions,
    ) -> None:
        super().__init__(stage, folders, warn)
        self._cube_px, self._options = cube_px, options
        self.set_option(options.size_px, "size_px")

    def posed(self, eye: Pose) -> World:
        self._flow = self._flow.steered(
            self._velocity_m_per_s, self._turn_rad_per_s, eye.position_m, self.now_s
        )
        return self.world.model_copy(update={"flow": self._flow})

    def set_velocity(self, velocity_m_per_s: Vector) -> None:
        self._velocity_m_per_s = velocity_m_per_s

    def set_turn(self, turn_rad_per_s: float) -> None:
        self._turn_rad_per_s = turn_rad_per_s

    def set_option(self, value: Any, name: str) -> None:
        new = self._options._replace(**{name: value})
        field = theirs.plain_stars(new.size_px, self._cube_px)
        if new.cuda:
            field = theirs.cuda_stars(
                new.size_px, new.number, new.half_side_m, new.angular, self._cube_px
            )
        field |= {"colour": new.colour, "background": new.background}
        seen = new.size_px and new.number
        self._show(validate(StarField, field, "stars") if seen else Blank(colour=new.background))
        self._options = new


class StarsAndPost(Stars):
    """StimulusStarFieldAndModel."""

    def prepare(self) -> None:
        if self._folders.holds(POST) and not self._loaded:
            self.load(POST)
        elif not self._loaded and "post" not in self.scene:
            self._warn(f"{POST} is in no allowed folder, so a black post 2 cm wide stands in.")
            base_m = 0, 0, -math.pi / 2
            post = Cylinder(base_m, diameter_m=0.02, height_m=math.pi, colour="black")
            self.scene.add(Group(post, name="post"))
            self._place()

    def _place(self) -> None:
        super()._place()
        if "post" in self.scene:
            put(self.scene["post"], self._pose, 1.0)


class Edge(Stimulus):
    """StimulusAltitudeEdge."""

    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        self._shader = Shader(
            "vec4 shade(vec4 colour) { return vec4(vec3(step(edge_m, point_m.z)), 1.0); }",
            uniforms={"edge_m": 0.5},
        )
        self.scene.add(Cylinder(diameter_m=1, height_m=1, capped=False, shader=self._shader))

    def set_height(self, height_m: float) -> None:
        self._shader["edge_m"] = height_m
