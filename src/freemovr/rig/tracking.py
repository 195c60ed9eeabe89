"""The rig file's `detector` and `tracker` sections."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from freemovr.observations import FLY_LENGTH_M
from freemovr.rig.finder import FinderSettings
from freemovr.settings import ExistingPath, Name, Positive, Settings

Pixel = tuple[Annotated[float, Field(ge=-1e5, le=1e5)], Annotated[float, Field(ge=-1e5, le=1e5)]]
Polarity = Literal["dark", "light", "either"]
Preset = Literal["fly", "fish", "mouse"]


class Region(Settings):
    """Part of an image, in raw pixels: a circle, a polygon, or the non-black part of a picture."""

    centre_px: Pixel | None = None
    radius_px: Annotated[float, Field(gt=0, le=1e5)] | None = None
    polygon_px: Annotated[tuple[Pixel, ...], Field(min_length=3)] | None = None
    image: ExistingPath | None = None

    @model_validator(mode="after")
    def _one_shape(self) -> Self:
        given = {name for name, value in self if value is not None}
        if given not in ({"centre_px", "radius_px"}, {"polygon_px"}, {"image"}):
            raise ValueError("give centre_px with radius_px, or polygon_px, or image")
        return self


class Mask(Settings):
    """Blobs are sought inside any `watch` region (by default, everywhere) and no `ignore` one."""

    watch: tuple[Region, ...] = ()
    ignore: tuple[Region, ...] = ()


Animals = Annotated[int, Field(ge=1, le=256)]


class Appearance(Settings):
    """How one camera sees the arena and its animals. `freemovr tune` writes the first six."""

    background: ExistingPath | None = None
    """A picture of the arena without animals."""
    polarity: Polarity | None = None
    threshold: Annotated[int, Field(ge=1, le=254)] | None = None
    """These two replace the detector's own."""
    length_px: Annotated[Positive, Field(le=1e6)] | None = None
    """An animal's usual length. By default it follows from `tracker.body_length_m`."""
    area_px: Annotated[Positive, Field(le=1e9)] | None = None
    contrast: Annotated[Positive, Field(le=255)] | None = None
    """In grey levels, between an animal's strongest part and the floor."""
    far_share: Annotated[Positive, Field(le=1)] | None = None
    """The share of that length which is left at the arena's far side. From the calibration."""
    species: Preset | None = None
    animals: Animals | None = None
    """These two are the tracker's preset and count, unless they are given."""
    mirrors: bool | None = None
    """Whether it may see an animal more than once. By default, if the rig has a tank."""


class DetectorSettings(Settings):
    polarity: Polarity = "either"
    """Whether animals are darker or lighter than the background."""
    threshold: Annotated[int, Field(ge=1, le=254)] = 12
    """Grey levels by which a pixel must differ from the background."""
    noise_sigmas: Annotated[float, Field(ge=0, le=100)] = 6.0
    """A noisy pixel must also differ by this many of its own standard deviations."""
    adaptation_frames: Annotated[int, Field(ge=64, le=10**9)] = 1000
    """The time constant with which the background follows the light."""
    min_area_px: Annotated[int, Field(ge=1, le=10**9)] = 1
    max_area_px: Annotated[int, Field(ge=1, le=10**9)] = 100_000
    max_points: Annotated[int, Field(ge=1, le=256)] = 128
    """The strongest blobs are kept. Braid's files hold 256 an image at most."""
    masks: dict[Name, Mask] = {}
    """By camera name."""
    bodies: bool = True
    """False if the cameras follow markers or lights. Every blob then counts, and has no shape."""
    cameras: dict[Name, Appearance] = {}
    """By camera name."""
    finder: FinderSettings | None = None
    """A plugin that finds keypoints, in place of the background detector."""

    @model_validator(mode="after")
    def _areas_in_order(self) -> Self:
        if self.min_area_px > self.max_area_px:
            raise ValueError("min_area_px is above max_area_px. Lower it")
        return self


PRESETS: dict[Preset, dict[str, float]] = {
    "fly": {
        "speed_m_per_s": 0.5,
        "acceleration_m_per_s2": 3.0,
        "turn_s": 0.05,
        "body_length_m": FLY_LENGTH_M,
        "max_unseen_s": 0.05,
        "pixel_noise_px": 0.7,
        "tolerance_px": 3.0,
    },
    "fish": {
        "speed_m_per_s": 0.1,
        "acceleration_m_per_s2": 0.6,
        "turn_s": 0.05,
        "body_length_m": FLY_LENGTH_M,
        "max_unseen_s": 0.2,
        "pixel_noise_px": 1.0,
        "tolerance_px": 6.0,
    },
    "mouse": {
        "speed_m_per_s": 0.3,
        "acceleration_m_per_s2": 1.5,
        "turn_s": 0.1,
        "body_length_m": 0.06,
        "max_unseen_s": 0.3,
        "pixel_noise_px": 1.0,
        "tolerance_px": 15.0,
    },
}


class TrackerSettings(Settings):
    """A number that is left out comes from the preset."""

    preset: Preset | None = None
    """By default `fish` if the calibration has water, and otherwise `fly`."""
    plane_z_m: Annotated[float, Field(ge=-100, le=100)] | None = None
    """Tracks on the level plane at this height. One camera is then enough."""
    min_cameras: Annotated[int, Field(ge=1, le=256)] | None = None
    """Cameras that must agree on a new animal. By default 2, or 1 on a plane."""
    free_running: bool = False
    """The cameras do not expose together, so each image's own time is used."""
    speed_m_per_s: Annotated[float, Field(ge=1e-4, le=100)] | None = None
    """A brisk speed. It sets how far a new track looks for its animal."""
    acceleration_m_per_s2: Annotated[float, Field(ge=1e-4, le=1000)] | None = None
    """Typical of a turn. Higher follows faster; lower is smoother."""
    turn_s: Annotated[float, Field(ge=0.001, le=10)] | None = None
    """How long such an acceleration lasts."""
    body_length_m: Annotated[Positive, Field(le=2)] | None = None
    """Without the tail. It gives the size to expect, and no track begins this near a mere blob."""
    animals: Animals | None = None
    """How many there are, if that is known. There are then never more tracks."""
    max_unseen_s: Annotated[Positive, Field(le=10)] | None = None
    """A track whose animal is not found for this long is no longer reported."""
    pixel_noise_px: Annotated[float, Field(ge=0.01, le=100)] | None = None
    """A centroid's standard deviation. With several cameras it is only the starting value."""
    tolerance_px: Annotated[Positive, Field(le=500)] | None = None
    """How far cameras may disagree about one animal."""

    @model_validator(mode="after")
    def _depth_needs_two(self) -> Self:
        if self.min_cameras == 1 and self.plane_z_m is None:
            raise ValueError("min_cameras: one camera gives no depth. Set plane_z_m, or raise it")
        return self

    def resolved(self, *, water: bool) -> Self:
        """These settings with the preset named, and every number filled in."""
        preset = self.preset or ("fish" if water else "fly")
        defaults = {
            "preset": preset,
            "min_cameras": 2 if self.plane_z_m is None else 1,
            **PRESETS[preset],
        }
        return self.model_copy(
            update={key: value for key, value in defaults.items() if getattr(self, key) is None}
        )
