"""The rig file: one description of the hardware, for the real rig and its simulation."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

import freemovr_rigs
from freemovr.errors import InputError, suggestion
from freemovr.geometry.camera import CameraSystem
from freemovr.geometry.refraction import Tank
from freemovr.plumbing.textfiles import read_yaml
from freemovr.rig.arena import Arena, EyeSettings
from freemovr.rig.cameras import LOCK_RANGE, CamerasSettings, rate_in_step_hz
from freemovr.rig.computers import NetworkSettings, SupervisionSettings
from freemovr.rig.displays import DisplaySettings, RenderingSettings
from freemovr.rig.expectation import expecting
from freemovr.rig.inputs import ANY_SOUND, InputScript, InputSettings, require_readable
from freemovr.rig.outputs import OutputSettings, SyncPulseSettings
from freemovr.rig.screen import ScreenSettings
from freemovr.rig.simulation import SimulationSettings
from freemovr.rig.sound import SoundSettings
from freemovr.rig.tank import TankSettings, in_tank
from freemovr.rig.tracking import DetectorSettings, TrackerSettings
from freemovr.rig.video import VideoSettings
from freemovr.rig.wiring import LineSettings, require_apart
from freemovr.settings import Name, Settings, Vector, validate
from freemovr.surfaces import Surface
from freemovr.surfaces.joined import joined

FORMAT_VERSION = 1
RIG_FILE_NAME = "rig.yaml"
_BUILT_IN = Path(freemovr_rigs.__file__).parent


class CalibrationSettings(Settings):
    repair: bool = False
    """Between trials, correct for a camera or a water's surface that has moved."""


class Rig(Settings):
    format_version: int
    name: Name
    arena: Arena
    screen: ScreenSettings | None = None
    tank: TankSettings | None = None
    eye: EyeSettings = EyeSettings()
    cameras: CamerasSettings
    calibration: CalibrationSettings = CalibrationSettings()
    detector: DetectorSettings = DetectorSettings()
    tracker: TrackerSettings = Field(TrackerSettings(), validate_default=True)
    video: VideoSettings = VideoSettings()
    rendering: RenderingSettings = RenderingSettings()
    displays: tuple[DisplaySettings, ...]
    outputs: dict[Name, OutputSettings] = {}
    inputs: dict[Name, InputSettings] = {}
    sync_pulses: SyncPulseSettings | None = None
    flydra_calibration_topic: Literal["xml", "path"] = "xml"
    """What `flydra_mainbrain/calibration` carries. Flydra's own subscribers expect a path."""
    sound: SoundSettings | None = None
    network: NetworkSettings | None = None
    supervision: SupervisionSettings = SupervisionSettings()
    simulation: SimulationSettings = SimulationSettings()

    @field_validator("tracker")
    @classmethod
    def _follows_sync(cls, tracker: TrackerSettings, info: ValidationInfo) -> TrackerSettings:
        free = "cameras" in info.data and info.data["cameras"].sync.mode == "free"
        return tracker.changed(free_running=True) if free else tracker

    @model_validator(mode="after")
    def _distinct_displays(self) -> Self:
        names = [display.name for display in self.displays]
        if not names or len(set(names)) < len(names):
            raise ValueError("displays: list at least one, and give each its own name")
        return self

    @model_validator(mode="after")
    def _screen_where_needed(self) -> Self:
        for display in self.displays:
            has_own = display.original_config or display.uses_point_map or display.monitor
            if display.monitor:
                display.monitor.require_facing(self.resting_eye_m, f"display {display.name}")
            if not (self.screen or has_own):
                raise ValueError(f"screen: is missing, and display {display.name} needs it. Add it")
        return self

    @model_validator(mode="after")
    def _tank_holds_the_arena(self) -> Self:
        for key, tank in (("tank", self.tank), ("simulation.true_tank", self.simulation.true_tank)):
            if tank:
                tank.require_round(self.arena, key)
        if self.tank:
            if (z_m := self.tracker.plane_z_m) is not None:
                x_m, y_m, _ = self.arena.centre_m
                self.tank.require_wet("tracker.plane_z_m", (x_m, y_m, z_m))
            self.tank.require_wet("eye.rest_m", self.resting_eye_m)
            for display in self.displays:
                if display.monitor:
                    self.tank.require_dry(f"display {display.name}", display.monitor.surface())
        return self

    @model_validator(mode="after")
    def _flydra_can_open_the_calibration(self) -> Self:
        if self.flydra_calibration_topic != "path":
            return self
        if (file := self.cameras.calibrated).is_file() and file.suffix != ".xml":
            raise ValueError(
                f"flydra_calibration_topic: Flydra's programs may not open {file.name}. Make an "
                ".xml of it with `freemovr calibrate convert`"
            )
        return self

    @model_validator(mode="after")
    def _computers_are_listed(self) -> Self:
        listed = self.network.computers if self.network else {}
        placed = {f"cameras.devices.{n}": c.computer for n, c in self.cameras.devices.items()}
        placed |= {f"display {display.name}": display.computer for display in self.displays}
        for what, computer in placed.items():
            if computer is not None and computer not in listed:
                raise ValueError(
                    f"{what} is on computer {computer!r}, which network.computers does not list. "
                    + (suggestion(computer, listed) if listed else "Add it")
                )
        return self

    @model_validator(mode="after")
    def _cameras_can_lock(self) -> Self:
        name, names = self.cameras.sync.lock_to, [display.name for display in self.displays]
        if name is None:
            return self
        if name not in names:
            hint = suggestion(name, names)
            raise ValueError(f"cameras.sync.lock_to: there is no display {name!r}. {hint}")
        rate_hz, refresh_hz = self.cameras.frame_rate_hz, self.display(name).refresh_hz
        if abs(rate_hz / self.steady_frame_rate_hz - 1) > LOCK_RANGE:
            near_hz = {rate_in_step_hz(self.steady_frame_rate_hz * k, refresh_hz) for k in (0.5, 2)}
            rates = ", ".join(f"{hz:g}" for hz in sorted({*near_hz, self.steady_frame_rate_hz}))
            raise ValueError(
                f"cameras.frame_rate_hz is {rate_hz:g}, which cannot lock to display {name} at "
                f"{refresh_hz:g} Hz. Choose a whole multiple or fraction of that, such as {rates}, "
                "or remove cameras.sync.lock_to"
            )
        return self

    @model_validator(mode="after")
    def _lines_go_together(self) -> Self:
        require_apart(self.lines, self.cameras.sync.port)
        require_readable(self.inputs)
        self.require_scriptable(self.simulation.inputs)
        return self

    def require_scriptable(self, scripts: Mapping[str, InputScript | None]) -> None:
        for name, script in scripts.items():
            if name not in self.inputs:
                hint = suggestion(name, self.inputs)
                raise InputError(f"simulation.inputs: there is no input {name!r}. {hint}")
            if script and script.after and script.after not in self.cues:
                raise InputError(
                    f"simulation.inputs.{name}.after: there is no output {script.after!r}. "
                    + suggestion(script.after, self.cues)
                )

    def require_plane_in_arena(self) -> None:
        """No part of loading, so that a recording which was made with this mistake still opens."""
        arena, z_m = self.arena, self.tracked_plane_z_m
        if z_m is not None and arena.beyond_level_m(z_m) > arena.slack_m + self.body_length_m:
            raise InputError(
                f"tracker.plane_z_m is {z_m:g} m, which is {arena.beyond_level_m(z_m):.3g} m "
                f"outside the arena of rig {self.name}. Give the animal's height in the arena's "
                "frame, in metres."
            )

    @property
    def tracked_plane_z_m(self) -> float | None:
        """The height of every track, if our own tracker keeps them on a plane."""
        return None if self.cameras.external_tracker else self.tracker.plane_z_m

    @property
    def nominal_devices(self) -> list[str]:
        """The cameras and projectors whose places are only planned, and any such water."""
        cameras = [] if self.cameras.calibration else list(self.cameras.nominal)
        if not cameras and self.cameras.water_z_m is not None and not self.camera_system.water:
            cameras = ["the water (cameras.water_z_m)"]
        return [*cameras, *(each.name for each in self.displays if each.is_nominal)]

    @property
    def cues(self) -> list[str]:
        """What a simulated animal or a scripted input can answer: each output, and any sound."""
        return [*self.outputs, *([ANY_SOUND] if self.sound else [])]

    @property
    def lines(self) -> dict[str, LineSettings]:
        """Every output and input, and the sync line, by a key such as `outputs.valve`."""
        return {
            **{f"outputs.{name}": line for name, line in self.outputs.items()},
            **{f"inputs.{name}": line for name, line in self.inputs.items()},
            **({"sync_pulses": self.sync_pulses} if self.sync_pulses else {}),
        }

    @property
    def steady_frame_rate_hz(self) -> float:
        """The cameras' rate once they are locked. Without a lock, it is `frame_rate_hz`."""
        rate_hz, name = self.cameras.frame_rate_hz, self.cameras.sync.lock_to
        return rate_in_step_hz(rate_hz, self.display(name).refresh_hz) if name else rate_hz

    @cached_property
    def surface(self) -> Surface:
        """The screen, from its own section or else the first original config; and any monitors."""
        parts: list[Surface] = [d.monitor.surface() for d in self.displays if d.monitor]
        configured = [display for display in self.displays if display.original_config]
        if self.screen:
            parts.insert(0, self.screen.surface())
        elif configured and (path := configured[0].original_config):
            from freemovr.formats.display_config import read_display_config

            parts.insert(0, read_display_config(path, configured[0].node).surface)
        elif len(parts) < len(self.displays):
            raise InputError(f"Rig {self.name} does not give the screen's shape. Add `screen`.")
        return joined(*parts)

    @cached_property
    def camera_system(self) -> CameraSystem:
        """The calibrated cameras, or else the nominal ones, each facing the arena."""
        system = self.cameras.models(self.arena)
        facing = tuple(camera.facing(self.arena.centre_m) for camera in system)
        system = CameraSystem(facing, system.water, system.minimum_eccentricity)
        if isinstance(system.water, Tank) and not self.tank:
            raise InputError(
                f"{self.cameras.calibration} was made for a tank, but rig {self.name} has none, so "
                "its displays would ignore the glass. Copy the `tank` section of the rig that it "
                "was made with."
            )
        return in_tank(system, self.glazing) if self.glazing else system

    @cached_property
    def glazing(self) -> Tank | None:
        """The tank, through whose walls the animal sees the screen."""
        return self.tank.medium() if self.tank else None

    @cached_property
    def detection(self) -> DetectorSettings:
        """The `detector` section, with the species, count and size that each camera can expect."""
        for name in self.detector.cameras.keys() - set(self.camera_system.names):
            known = suggestion(name, self.camera_system.names)
            raise InputError(f"detector.cameras lists {name!r}, which is no camera. {known}")
        return expecting(self.detector, self.tracker, self.camera_system, self.arena)

    @property
    def body_length_m(self) -> float:
        """The tracker's, or its preset's."""
        return self.tracker.resolved(water=False).body_length_m or 0.0

    @property
    def resting_eye_m(self) -> Vector:
        x, y, z = self.eye.rest_m or self.arena.centre_m.tolist()
        return x, y, z

    def display(self, name: str) -> DisplaySettings:
        by_name = {display.name: display for display in self.displays}
        if name not in by_name:
            raise InputError(
                f"Rig {self.name} has no display {name!r}. {suggestion(name, by_name)}"
            )
        return by_name[name]


def built_in_rigs() -> dict[str, Path]:
    return {
        path.parent.name: path.resolve() for path in sorted(_BUILT_IN.glob(f"*/{RIG_FILE_NAME}"))
    }


def find_rig(name_or_path: str | Path) -> Path:
    """The rig file meant by a path, its folder, or the name of a built-in rig."""
    path = Path(name_or_path).expanduser()
    for candidate in (path, path / RIG_FILE_NAME):
        if candidate.is_file():
            return candidate.absolute()
    built_in = built_in_rigs()
    if str(name_or_path) in built_in:
        return built_in[str(name_or_path)]
    raise InputError(
        f"{name_or_path} is neither a rig file nor a built-in rig. "
        + suggestion(str(name_or_path), built_in)
    )


def load_rig(name_or_path: str | Path, *, tuned: bool = True) -> Rig:
    """Without `tuned` the stored backgrounds are left out, so that a lost one can be replaced."""
    path = find_rig(name_or_path)
    data = read_yaml(path)
    version = data.get("format_version") if isinstance(data, dict) else None
    if version not in (None, FORMAT_VERSION, str(FORMAT_VERSION)):
        raise InputError(
            f"{path}: format_version is {version!s:.40}, but this FreemoVR reads {FORMAT_VERSION}. "
            "Upgrade FreemoVR, or correct the number."
        )
    with suppress(AttributeError, LookupError, TypeError):  # validation names a misshapen section
        for seen in () if tuned else data["detector"]["cameras"].values():
            seen.pop("background", None)
    return validate(Rig, data, str(path), path.parent)


def as_built(rig: Rig) -> Rig:
    """The rig with its true geometry in place of its calibration. The same one, if they agree."""
    model = rig.simulation
    if not (model.true_cameras or model.true_screen or model.true_tank or model.true_displays):
        return rig
    displays = {display.name: display for display in rig.displays}
    for true in model.true_displays:
        if true.name not in displays:
            raise InputError(
                f"Rig {rig.name}: simulation.true_displays names {true.name!r}, which is not "
                f"among its displays. {suggestion(true.name, displays)}"
            )
        displays[true.name] = displays[true.name].changed(**dict(true))
    built = rig.changed(
        cameras=rig.cameras.changed(calibration=model.true_cameras or rig.cameras.calibration),
        screen=model.true_screen or rig.screen,
        tank=model.true_tank or rig.tank,
        displays=tuple(displays.values()),
        rendering=rig.rendering.changed(level_black=False),  # that is the calibration's part
        simulation=model.changed(
            true_cameras=None, true_screen=None, true_tank=None, true_displays=()
        ),
    )
    true_sizes, sizes = (
        {camera.name: (camera.width, camera.height) for camera in each.camera_system}
        for each in (built, rig)
    )
    if true_sizes != sizes:
        raise InputError(
            f"{model.true_cameras}: simulation.true_cameras holds {true_sizes}, but the "
            f"calibration holds {sizes}. Give the same cameras, with the same image sizes."
        )
    return built
