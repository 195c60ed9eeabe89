"""The original FreemoVR's calibration image: projector pixel to texture coordinate and weight."""

import io
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from freemovr.errors import InputError
from freemovr.maps.projector_map import ProjectorMap, check_size
from freemovr.maps.response import Response
from freemovr.plumbing.drafts import write_file
from freemovr.surfaces import Surface

_MAGIC = b"\x76\x2f\x31\x01"
_MAX_BYTES = 256 * 2**20
_MAX_GAP_M = 0.01
"""A point farther from the surface than this has no texture coordinate worth writing."""


class P2G(NamedTuple):
    uv: NDArray[np.float32]
    """(height, width, 2), row 0 on top. NaN where the file marks a pixel invalid."""
    weight: NDArray[np.float32]
    """As stored. The original's blending tool stores it gamma-encoded."""

    def projector_map(self, surface: Surface, response: Response | None = None) -> ProjectorMap:
        """The file does not name its surface, so it must be the one that it was made for."""
        # The original's texture lookup wraps round, but the far edge is not the near one.
        uv = np.where((self.uv < 0) | (self.uv > 1), self.uv % 1, self.uv)
        points_m = np.full((*self.weight.shape, 3), np.nan, np.float32)
        valid = np.isfinite(uv[..., 0])
        points_m[valid] = surface.points_m(uv[valid])
        return ProjectorMap(points_m, self.weight, response or Response())


def read_p2g(file: Path | bytes) -> P2G:
    """From a path, or from the bytes that a ROS parameter holds."""
    source = "the p2g parameter" if isinstance(file, bytes) else str(file)
    data = file if isinstance(file, bytes) else _read_bytes(file)
    if not data.startswith(_MAGIC):
        raise InputError(f"{source}: not an OpenEXR image. Give the projector's p2g.exr.")
    header = _open(data, source, header_only=True).header()
    (left, top), (right, bottom) = (corner.tolist() for corner in header["dataWindow"])
    check_size(right - left + 1, bottom - top + 1, source)
    names = sorted(channel.name for channel in header["channels"])
    if names != ["B", "G", "R"]:
        raise InputError(
            f"{source}: a p2g file has just the channels R, G and B, but this has "
            f"{', '.join(names)}. Is it a picture, or was it saved again by an image editor?"
        )
    channels = _open(data, source, separate_channels=True).channels()
    u, v, weight = (channels[name].pixels for name in "RGB")
    if any(each.dtype.kind != "f" or each.shape != u.shape for each in (u, v, weight)):
        raise InputError(f"{source}: a p2g file needs HALF or FLOAT channels of one size.")
    valid = np.isfinite(u) & np.isfinite(v) & np.isfinite(weight) & ((u > -0.5) | (v > -0.5))
    if not valid.any():
        raise InputError(f"{source}: it marks every pixel invalid. Calibrate the projector again.")
    uv = np.where(valid[..., None], np.stack([u, v], -1), np.nan).astype(np.float32)
    return P2G(uv, np.where(valid, weight, 0).clip(0).astype(np.float32))


def write_p2g(
    path: Path, projector: ProjectorMap, surface: Surface, *, blend_gamma: float = 1.0
) -> None:
    """Writes FLOAT channels. The weight is linear, for a config that gives the projector's `gamma`.

    For a config with `gamma: 1`, as the original's own tools assume, pass it as `blend_gamma`.
    """
    import OpenEXR

    points_m = projector.points_m[projector.on_screen].astype(float)
    nearest_m = surface.nearest_m(points_m)
    gap_m = np.linalg.norm(nearest_m - points_m, axis=-1).max(initial=0)
    if gap_m > _MAX_GAP_M:
        raise InputError(
            f"{path}: the projector's points lie up to {gap_m * 1000:.0f} mm from the screen, but "
            "a p2g file can only hold points on it. Give the screen that it was calibrated on."
        )
    uv = np.full((*projector.weight.shape, 2), -1, np.float32)
    uv[projector.on_screen] = surface.uv(nearest_m).clip(0, 1)
    planes = {"R": uv[..., 0], "G": uv[..., 1], "B": projector.weight ** (1 / blend_gamma)}
    header = {
        "type": OpenEXR.scanlineimage,
        "compression": OpenEXR.ZIP_COMPRESSION,
        "comments": f"p2g, with weights encoded by a gamma of {blend_gamma:g}",
    }
    channels = {name: np.array(plane, np.float32, order="C") for name, plane in planes.items()}
    content = io.BytesIO()  # the library passes over a write that fails as it closes a file
    OpenEXR.File(header, channels).write(content)
    write_file(path, content.getvalue())


def _read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path}: over {_MAX_BYTES >> 20} MiB. Is it the right file?")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot read it ({error.strerror}). Check the path.") from None


def _open(data: bytes, source: str, **options: bool) -> Any:
    import OpenEXR

    try:
        image = OpenEXR.File(io.BytesIO(data), **options)
    except (RuntimeError, ValueError):
        image = None
    # A part that fails to decode is dropped, with no exception.
    if image is None or not image.parts:
        raise InputError(f"{source}: the image is damaged or cut short. Copy it again.")
    return image
