"""Cameras and projectors as their data sheets give them, for a rig that is not yet calibrated."""

import math
from dataclasses import replace
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from freemovr.geometry.camera import Camera
from freemovr.rig.arena import refuse_millimetres
from freemovr.settings import Positive, Settings, Vector

STOCK_LENSES_MM = (4.0, 6.0, 8.0, 12.0, 16.0, 25.0, 35.0, 50.0)
_SQUARE_WITHIN = 0.03

FocalLength = Annotated[float, Field(ge=0.5, le=1000)]
_Pixels = Annotated[int, Field(ge=16, le=2**15)]
_Shift = Annotated[float, Field(ge=-2, le=2)]


class _Placed(Settings):
    position_m: Vector
    """Of its lens."""
    aim_m: Vector
    """Any point on the lens's axis."""
    up: Vector | None = None
    """Roughly, the top of its image. By default +z, or +y if it is aimed straight up or down."""
    size_px: tuple[_Pixels, _Pixels]

    @model_validator(mode="after")
    def _plausible(self) -> Self:
        refuse_millimetres("position_m", self.position_m)
        refuse_millimetres("aim_m", self.aim_m)
        if self.position_m == self.aim_m:
            raise ValueError("aim_m is its own position. Give a point that it looks at")
        if self.up and not np.cross(self.up, np.subtract(self.aim_m, self.position_m)).any():
            raise ValueError("`up` lies along its axis. Give a direction across it")
        return self

    def _model(self, name: str, focal_px: float) -> Camera:
        x_m, y_m, z_m = np.subtract(self.aim_m, self.position_m)
        up = self.up or ((0, 1, 0) if math.hypot(x_m, y_m) < 1e-6 * abs(z_m) else (0, 0, 1))
        return Camera.looking_at(
            name,
            position_m=self.position_m,
            target_m=self.aim_m,
            size_px=self.size_px,
            focal_px=focal_px,
            up=up,
        )


class NominalCamera(_Placed):
    focal_length_mm: FocalLength
    pixel_um: Annotated[float, Field(ge=0.5, le=100)] | None = None
    sensor_mm: tuple[FocalLength, FocalLength] | None = None
    """Instead of `pixel_um`: the width and height that `size_px` covers."""
    f_number: Annotated[float, Field(ge=0.7, le=64)] | None = None
    focus_m: Positive | None = None
    """By default, the distance to `aim_m`."""
    exposure_s: Annotated[float, Field(gt=0, le=1)] | None = None

    @model_validator(mode="after")
    def _has_a_sensor(self) -> Self:
        if (self.pixel_um is None) == (self.sensor_mm is None):
            raise ValueError("give either `pixel_um` or `sensor_mm`")
        if self.sensor_mm:
            across_um, down_um = 1e3 * np.divide(self.sensor_mm, self.size_px)
            if abs(across_um / down_um - 1) > _SQUARE_WITHIN:
                raise ValueError(
                    f"its pixels would be {across_um:.3g} by {down_um:.3g} µm. Give the width and "
                    "then the height in both `sensor_mm` and `size_px`, or give `pixel_um`"
                )
        return self

    @property
    def pixel_m(self) -> float:
        if self.sensor_mm:
            return 1e-3 * self.sensor_mm[0] / self.size_px[0]
        return 1e-6 * (self.pixel_um or math.nan)

    def model(self, name: str) -> Camera:
        return self._model(name, 1e-3 * self.focal_length_mm / self.pixel_m)


class NominalProjector(_Placed):
    throw_ratio: Annotated[float, Field(ge=0.1, le=20)]
    """Its distance from a wall, over the picture's width there."""
    lens_shift: tuple[_Shift, _Shift] = (0.0, 0.0)
    """From the axis to the picture's centre: to the right in widths, and upwards in heights."""

    def model(self, name: str) -> Camera:
        centred = self._model(name, self.throw_ratio * self.size_px[0])
        shift = np.eye(3)
        shift[:2, 2] = np.multiply(self.lens_shift, self.size_px) * (-1, 1)
        return replace(centred, matrix=shift @ centred.matrix, distortion=None)


class Mount(Settings):
    """A box in which cameras can be put. A flat one is a panel, and a thin one a rail."""

    lower_m: Vector
    upper_m: Vector

    @model_validator(mode="after")
    def _plausible(self) -> Self:
        refuse_millimetres("it", (self.lower_m, self.upper_m))
        if np.less(self.upper_m, self.lower_m).any():
            raise ValueError("upper_m must not be below lower_m in x, y or z")
        return self
