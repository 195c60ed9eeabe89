"""The rig file's `cameras` section."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, ValidationInfo, field_validator, model_validator

from freemovr.errors import InputError, suggestion
from freemovr.geometry.camera import CameraSystem
from freemovr.geometry.refraction import Water
from freemovr.rig.arena import Arena
from freemovr.rig.choices import refuse_others_keys
from freemovr.rig.external_tracker import ExternalTrackerSettings
from freemovr.rig.nominal import STOCK_LENSES_MM, FocalLength, Mount, NominalCamera
from freemovr.settings import ExistingPath, Name, NonNegative, Settings

ANY_CAMERA = ""
"""Stands for the cameras that an option does not name."""
LOCK_RANGE = 0.01
"""How far the frame rate may be from one that locks. Steering takes the rest of the trim."""
USB3_BYTES_PER_S = 350e6
GIGABIT_BYTES_PER_S = 110e6
"""What one controller or link carries in practice."""
_Offset = Annotated[int, Field(ge=0, le=2**16)]
_Extent = Annotated[int, Field(ge=1, le=2**16)]
FeatureValue = bool | int | float | str
_Features = Annotated[
    Annotated[ExistingPath, Tag("file")] | Annotated[list[dict[Name, Any]], Tag("named")],
    Discriminator(lambda given: "file" if isinstance(given, str | Path) else "named"),
]
GENICAM_DRIVERS = ("basler", "genicam")
_GENICAM_KEYS = (
    *("serial", "transport", "exposure_s", "gain_db"),
    *("region_px", "trigger_line", "features"),
)
_DRIVER_KEYS = {
    "ros": ("topic",),
    **dict.fromkeys(GENICAM_DRIVERS, _GENICAM_KEYS),
    "v4l2": ("device", "exposure_s"),
    "movie": ("path", "repeat"),
}
_REQUIRED_KEYS = {"basler": "serial", "genicam": "serial", "v4l2": "device", "movie": "path"}


def rate_in_step_hz(frame_rate_hz: float, refresh_hz: float) -> float:
    """The nearest whole multiple, or whole fraction, of the refresh rate."""
    ratio = frame_rate_hz / refresh_hz
    return refresh_hz * round(ratio) if ratio >= 1 else refresh_hz / round(1 / ratio)


def crop_misfit(
    crop_px: tuple[int, int], offset_px: tuple[int, int], size_px: tuple[int, int]
) -> str:
    """Why an image is neither the calibrated one nor a crop of it, or else nothing."""
    (x, y), (width, height) = offset_px, crop_px
    if crop_px == size_px or (x + width <= size_px[0] and y + height <= size_px[1]):
        return ""
    return (
        f"{width} by {height} pixels at {x}, {y} do not fit in the {size_px[0]} by {size_px[1]} "
        "that it was calibrated at."
    )


class CameraSettings(Settings):
    """Where one camera's images come from."""

    driver: Literal["ros", "basler", "genicam", "v4l2", "movie"] = "ros"
    computer: Name | None = None
    """None is the tracker's computer."""
    delay_s: Annotated[float, Field(ge=0, le=1)] = 0.0
    """From the exposure to the image's arrival; used where no stamp or trigger tells it."""
    region_px: tuple[_Offset, _Offset, _Extent, _Extent] | None = None
    """The part of the sensor to film: its left, top, width and height."""
    offset_px: tuple[_Offset, _Offset] | None = Field(default=None, validate_default=True)
    """If its images are a crop: where their top left pixel lies in the calibrated image."""
    bit_depth: Annotated[int, Field(ge=8, le=16)] | None = None
    """How many bits of a 16-bit pixel it uses."""
    topic: Name | None = None
    serial: Name | None = None
    transport: Literal["usb", "gige", "emulator"] = "usb"
    exposure_s: Annotated[float, Field(gt=0, le=1)] | None = None
    gain_db: NonNegative | None = None
    trigger_line: Name | None = "Line1"
    """None is the lowest that the camera has."""
    features: _Features | None = None
    """Values by GenICam name, in order; or for Basler, a `.pfs` file saved by pylon Viewer."""
    device: Name | None = None
    path: ExistingPath | None = None
    repeat: bool = False
    """The movie starts over when it ends."""

    @model_validator(mode="before")
    @classmethod
    def _vendors_count_lines_differently(cls, data: Any) -> Any:
        general = isinstance(data, dict) and str(data.get("driver")).lower() == "genicam"
        return {"trigger_line": None, **data} if general else data

    @field_validator("serial", mode="before")
    @classmethod
    def _a_serial_is_no_fraction(cls, serial: Any) -> Any:
        if isinstance(serial, float):  # as YAML takes 01E45
            raise ValueError("was read as a number with an exponent. Put it in quotes")
        return serial

    @field_validator("offset_px")
    @classmethod
    def _a_region_is_a_crop(cls, offset_px: Any, info: ValidationInfo) -> Any:
        region_px = info.data.get("region_px")
        return offset_px or (region_px and region_px[:2])

    @field_validator("features", mode="before")
    @classmethod
    def _one_feature_a_step(cls, given: Any) -> Any:
        """A list may repeat a name, as selectors need, and keeps its order in any copy."""
        if given is None or isinstance(given, str | Path):
            return given
        steps = given if isinstance(given, list | tuple) else [given]
        if not all(isinstance(step, dict) for step in steps):
            raise ValueError("should be `Name: value` lines, or a list of them")
        pairs = [pair for step in steps for pair in step.items()]
        for name, value in pairs:
            if not isinstance(value, FeatureValue):
                raise ValueError(f"{name} should be a number, a word, true or false")
        return [{name: value} for name, value in pairs]

    @model_validator(mode="after")
    def _keys_suit_the_driver(self) -> Self:
        refuse_others_keys(self, "driver", _DRIVER_KEYS)
        needed = _REQUIRED_KEYS.get(self.driver)
        if needed and getattr(self, needed) is None:
            raise ValueError(f"driver {self.driver} needs `{needed}`. Add it")
        if self.driver == "genicam" and self.transport == "emulator":
            raise ValueError("the emulator is Basler's. Set transport to usb or gige")
        if self.driver == "genicam" and isinstance(self.features, Path):
            raise ValueError(
                "only driver basler reads a file of features. Give `Name: value` lines"
            )
        return self

    def region_misfit(self, name: str, size_px: tuple[int, int]) -> str:
        if not (self.region_px and self.offset_px):
            return ""
        misfit = crop_misfit(self.region_px[2:], self.offset_px, size_px)
        remedy = "Correct the region, or calibrate the camera again."
        return misfit and f"cameras.devices.{name}.region_px: {misfit} {remedy}"


class SyncSettings(Settings):
    """How images are matched into frames."""

    mode: Literal["stamps", "triggerbox", "ptp", "free"] = "stamps"
    port: Name | None = None
    """The trigger box's serial port, on the tracker's computer."""
    max_wait_s: Annotated[float, Field(gt=0, le=10)] = 0.02
    """How long a frame waits for a slow camera."""
    lock_to: Name | None = None
    """A display. The trigger is steered so that each pose arrives just before it draws."""

    @model_validator(mode="after")
    def _port_goes_with_the_box(self) -> Self:
        if (self.mode == "triggerbox") != (self.port is not None):
            raise ValueError("`mode: triggerbox` and `port` go together. Give both or neither")
        return self

    @model_validator(mode="after")
    def _lock_has_a_trigger(self) -> Self:
        if self.lock_to and self.mode in ("ptp", "free"):
            raise ValueError(
                f"lock_to steers a trigger, but in mode {self.mode} the cameras fire themselves. "
                "Set mode to triggerbox, or remove lock_to"
            )
        return self


class CamerasSettings(Settings):
    calibration: ExistingPath | None = None
    nominal: Annotated[dict[Name, NominalCamera], Field(max_length=256)] = {}
    """By name, as planned. They stand in for the calibration until there is one."""
    water_z_m: float | None = None
    """The height of a water surface that nominal cameras look through."""
    mounts: Annotated[tuple[Mount, ...], Field(max_length=100)] = ()
    lenses_mm: Annotated[tuple[FocalLength, ...], Field(min_length=1, max_length=30)] = (
        STOCK_LENSES_MM
    )
    """Where `design --place` may put cameras, and what it may fit to them."""
    frame_rate_hz: Annotated[float, Field(gt=0, le=10_000)] = 100.0
    devices: dict[Name, CameraSettings] = {}
    """By calibrated name. A camera that is not listed is a ROS image topic."""
    sync: SyncSettings = Field(default=SyncSettings(), validate_default=True)
    external_tracker: ExternalTrackerSettings | None = None

    @field_validator("sync")
    @classmethod
    def _genicam_runs_free_unless_told(
        cls, sync: SyncSettings, info: ValidationInfo
    ) -> SyncSettings:
        drivers = {device.driver for device in info.data.get("devices", {}).values()}
        unsaid = "mode" not in sync.model_fields_set and not sync.lock_to
        return sync.changed(mode="free") if unsaid and "genicam" in drivers else sync

    @model_validator(mode="after")
    def _devices_can_work(self) -> Self:
        if not (self.calibration or self.nominal):
            raise ValueError("give a `calibration`, or describe each camera under `nominal`")
        if self.external_tracker and self.devices:
            raise ValueError("an external_tracker opens its own cameras. Remove it or `devices`")
        if self.external_tracker and self.sync.lock_to:
            raise ValueError("an external_tracker fires its own cameras. Remove it or sync.lock_to")
        owners: dict[tuple[object, ...], str] = {}
        for name, device in self.devices.items():
            where = f"devices.{name}"
            if device.exposure_s and device.exposure_s >= 1 / self.frame_rate_hz:
                raise ValueError(
                    f"{where}.exposure_s is {device.exposure_s:g} s, too long for "
                    f"{self.frame_rate_hz:g} frames a second. Shorten it"
                )
            if device.driver in (*GENICAM_DRIVERS, "v4l2") and self.sync.mode == "stamps":
                raise ValueError(
                    f"{where}: say what fires this camera. Set sync.mode to triggerbox, ptp or free"
                )
            if device.driver == "v4l2" and self.sync.mode == "ptp":
                raise ValueError(f"{where}: V4L2 has no PTP. Set sync.mode to free or triggerbox")
            if (device.driver, device.transport, self.sync.mode) == ("genicam", "usb", "ptp"):
                raise ValueError(f"{where}: USB has no PTP. Set sync.mode to free or triggerbox")
            source = device.serial or device.topic or device.device
            key = (device.serial or device.driver, source, device.device and device.computer)
            if source and owners.setdefault(key, name) != name:
                raise ValueError(f"{where} and {owners[key]} are both {source}. Correct one")
        return self

    @property
    def calibrated(self) -> Path:
        """The calibration, for what cannot do without one."""
        if self.calibration is None:
            raise InputError(
                "The rig's cameras are only nominal. Calibrate them first, with `freemovr "
                "calibrate wand`, and name the result as cameras.calibration."
            )
        return self.calibration

    def models(self, arena: Arena) -> CameraSystem:
        from freemovr.formats.camera_values import require_metres
        from freemovr.formats.cameras import read_cameras

        if self.calibration is None:
            return self._nominal_models(arena)
        system = read_cameras(self.calibration)
        require_metres(system, str(self.calibration))
        return system

    def _nominal_models(self, arena: Arena) -> CameraSystem:
        cameras = tuple(sheet.model(name) for name, sheet in self.nominal.items())
        for camera in cameras:
            # A calibration does not say which way a camera faces, so all are turned to the arena.
            if camera.depth_m(arena.centre_m) <= 0:
                raise InputError(
                    f"cameras.nominal.{camera.name}: the arena's centre is behind it. Give `aim_m` "
                    "as a point in the arena, and not as a direction."
                )
        if self.water_z_m is None:
            return CameraSystem(cameras)
        highest_m = max(camera.centre_m[2] for camera in cameras)
        if not arena.lower_m[2] <= self.water_z_m < highest_m:
            raise InputError(
                f"cameras.water_z_m is {self.water_z_m:g}. Give the surface's z in metres, between "
                f"the arena's floor at {arena.lower_m[2]:g} and the cameras at {highest_m:.3g}."
            )
        return CameraSystem(cameras, Water(self.water_z_m))

    def require_regions(self, calibrated: CameraSystem) -> None:
        for name, device in self.resolve(calibrated.names).items():
            if misfit := device.region_misfit(name, calibrated[name].size_px):
                raise InputError(misfit)

    def resolve(self, calibrated: Sequence[str]) -> dict[str, CameraSettings]:
        """The settings of every calibrated camera, in that order, with ROS topics filled in."""
        from freemovr.formats.detections import ros_safe

        for name in self.devices:
            if name not in calibrated:
                raise InputError(
                    f"cameras.devices lists {name!r}, but {self.calibration or 'nominal'} does "
                    "not. " + suggestion(name, calibrated)
                )
        devices = {name: self.devices.get(name, CameraSettings()) for name in calibrated}
        owners: dict[str, str] = {}
        for name, device in devices.items():
            if device.driver == "ros":
                topic = device.topic or f"cameras/{ros_safe(name)}/image_raw"
                if owners.setdefault(topic, name) != name:
                    raise InputError(
                        f"Cameras {owners[topic]!r} and {name!r} would both read {topic}. "
                        "Give one another topic under cameras.devices."
                    )
                devices[name] = device.changed(topic=topic)
        return devices
