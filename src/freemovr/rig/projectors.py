"""What a display's entry in the rig file says about its light."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from freemovr.arrays import angle_deg
from freemovr.geometry.camera import CameraSystem
from freemovr.rig.arena import refuse_millimetres
from freemovr.rig.nominal import NominalProjector
from freemovr.rig.screen import RectangleSettings
from freemovr.settings import ExistingPath, Name, Positive, Settings, Vector

Gamma = Annotated[float, Field(ge=0.1, le=10)]
P2G_SUFFIX, POINT_MAP_SUFFIX = ".exr", ".npz"
MAX_BLACK = 0.1
_MOST_SKEW_DEG, _MOST_STRETCH = 3.0, 1.5


def _for_each_channel(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("give a number, such as 2.2")
    return value if isinstance(value, list | tuple) else [value] * 3


class MirrorSettings(Settings):
    point_m: Vector
    normal: Vector

    @model_validator(mode="after")
    def _plausible(self) -> Self:
        refuse_millimetres("point_m", self.point_m)
        if not any(self.normal):
            raise ValueError("normal is zero. Give the direction that the mirror faces")
        return self


class ViewportSettings(Settings):
    """A part of the image that takes its own path to the screen."""

    camera: Name | None = None
    """Its pinhole model in the calibration file. The display's name by default."""
    polygon_px: (
        Annotated[tuple[tuple[float, float], ...], Field(min_length=3, max_length=1000)] | None
    ) = None
    """Corners as column, row. The whole image by default."""
    mirrors: tuple[MirrorSettings, ...] = ()
    """Flat mirrors, in the order that the light meets them, unless the model includes them."""


class MonitorSettings(RectangleSettings):
    """A flat panel, by the outer corners of its picture, as seen from the front."""

    size_px: tuple[Annotated[int, Field(ge=2)], Annotated[int, Field(ge=2)]]
    """Width and height."""

    @property
    def sides_m(self) -> np.ndarray:
        """To the right, and upwards."""
        return np.subtract([self.lower_right_m, self.upper_left_m], self.lower_left_m)

    @model_validator(mode="after")
    def _is_square(self) -> Self:
        if abs((corner_deg := float(angle_deg(*self.sides_m))) - 90) > _MOST_SKEW_DEG:
            raise ValueError(
                f"its sides meet at {corner_deg:.0f}°, and not at 90°. Check which corner is which"
            )
        width_m, height_m = np.linalg.norm(self.sides_m, axis=1)
        stretch = width_m / height_m * self.size_px[1] / self.size_px[0]
        if not 1 / _MOST_STRETCH < stretch < _MOST_STRETCH:
            raise ValueError(
                f"it is {width_m:.3g} m wide and {height_m:.3g} m high, which does not suit "
                f"{self.size_px[0]} × {self.size_px[1]} pixels. Name the corners as the picture "
                "has them, even if the monitor is turned"
            )
        return self

    def require_facing(self, eye_m: Vector, what: str) -> None:
        if np.subtract(eye_m, self.lower_left_m) @ np.cross(*self.sides_m) <= 0:
            raise ValueError(
                f"{what}: its monitor faces away from the arena, so the world would be mirrored. "
                "Give its left and right as the animal sees them"
            )


class ProjectorSettings(Settings):
    name: Name
    calibration: ExistingPath | None = None
    """Pinhole models in any camera format, a p2g `.exr`, or a point map `.npz`."""
    original_config: ExistingPath | None = None
    """Instead: an original FreemoVR display config, with its own screen, gamma and red_max."""
    monitor: MonitorSettings | None = None
    """Instead: a flat panel, which is its own screen."""
    nominal: NominalProjector | None = None
    """As planned. It stands in for the calibration until there is one."""
    node: Name | None = None
    """Which display server, if that config is a `rosparam dump` of several."""
    viewports: tuple[ViewportSettings, ...] = ()
    gamma: Annotated[tuple[Gamma, Gamma, Gamma], BeforeValidator(_for_each_channel)] | None = None
    """2.2 by default, but 1 for a p2g file, as in the original."""
    gamma_table: ExistingPath | None = None
    red_max: bool | None = None
    brightness: Positive | None = None
    """Its white on the screen, in any unit that all displays share."""
    black: Annotated[float, Field(ge=0, le=MAX_BLACK)] | None = None
    """Its own light at level 0, as a share of its white."""
    blend: bool | None = None
    """Whether to work out the weights of overlaps. By default, unless the file holds weights."""
    p2g_blend_gamma: Gamma | None = None
    """The gamma that a p2g file's weights were encoded with, to make them linear."""

    @property
    def is_nominal(self) -> bool:
        return bool(self.nominal) and not (self.calibration or self.original_config or self.monitor)

    def models(self) -> CameraSystem:
        """Of a display that has pinhole models: one for each viewport's `camera`, or its own."""
        from freemovr.formats.cameras import read_cameras

        if self.calibration:
            return read_cameras(self.calibration)
        assert self.nominal
        return CameraSystem((self.nominal.model(self.name),))

    @property
    def uses_p2g(self) -> bool:
        if self.calibration is None:
            return bool(self.original_config)
        return self.calibration.suffix.lower() == P2G_SUFFIX

    @property
    def uses_point_map(self) -> bool:
        return self.calibration is not None and self.calibration.suffix.lower() == POINT_MAP_SUFFIX

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if [self.calibration, self.original_config, self.monitor].count(
            None
        ) != 2 + self.is_nominal:
            raise ValueError(
                "give either `calibration` or `original_config`, or else `monitor` or `nominal`"
            )
        if self.monitor and self.viewports:
            raise ValueError("a monitor has no viewports. Remove them")
        if self.gamma and self.gamma_table:
            raise ValueError("give `gamma` or `gamma_table`, not both")
        if self.viewports and (self.uses_p2g or self.uses_point_map):
            raise ValueError("a per-pixel calibration already holds its viewports. Remove them")
        if self.node and not self.original_config:
            raise ValueError("`node` chooses from an `original_config`. Remove it")
        if self.p2g_blend_gamma and not self.uses_p2g:
            raise ValueError("`p2g_blend_gamma` is only for p2g files. Remove it")
        return self
