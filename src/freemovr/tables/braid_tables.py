"""The tables that a recording shares with Braid. Their names and columns are Braid's."""

from collections.abc import Iterator
from math import nan
from typing import Any

from freemovr.observations import Detections, Tracks
from freemovr.tables.table import Column, Table

FRAME = Column("frame", int, "", "camera frame number")
OBJ_ID = Column("obj_id", int, "", "track number")
_CAMN = Column("camn", int, "", "camera number")
TIMESTAMP = Column("timestamp", float, "s", "time of the exposure")
POSITION = tuple(Column(axis, float, "m", "position") for axis in "xyz")
VELOCITY = tuple(Column(f"{axis}vel", float, "m/s", "velocity") for axis in "xyz")
ESTIMATE_FIELDS = ("position_m", "velocity_m_per_s", "covariance")

CAM_INFO = Table(
    "cam_info.csv.gz", "The cameras.", (_CAMN, Column("cam_id", str, "", "camera name"))
)
DETECTIONS = Table(
    "data2d_distorted.csv.gz",
    "Blobs. An image without any has one row of NaN.",
    (
        _CAMN,
        FRAME,
        TIMESTAMP,
        Column("cam_received_timestamp", float, "s", "time that the image reached memory"),
        Column("x", float, "px", "raw column"),
        Column("y", float, "px", "raw row"),
        Column("area", float, "px²", "size of the blob"),
        Column("slope", float, "", "dy/dx of its long axis"),
        Column("eccentricity", float, "", "ratio of its second moments"),
        Column("frame_pt_idx", int, "", "its number in the image"),
        Column("cur_val", int, "level", "image at its peak"),
        Column("mean_val", float, "level", "background there"),
        Column("sumsqf_val", float, "level²", "mean square of the background there"),
    ),
)
ESTIMATES = Table(
    "kalman_estimates.csv.gz",
    "The live, causal tracks.",
    (
        OBJ_ID,
        FRAME,
        TIMESTAMP,
        *POSITION,
        *VELOCITY,
        *(
            Column(f"P{ij}", float, "m²", "covariance of position")
            for ij in ("00", "01", "02", "11", "12", "22")
        ),
        *(Column(f"P{i}{i}", float, "m²/s²", "variance of velocity") for i in "345"),
    ),
)
ASSOCIATIONS = Table(
    "data_association.csv.gz",
    "Which blobs each estimate used.",
    (
        OBJ_ID,
        FRAME,
        Column("cam_num", int, "", "camera number"),
        Column("pt_idx", int, "", "the blob's `frame_pt_idx`"),
        Column("residual_px", float, "px", "its distance from the estimate (not in Braid's files)"),
    ),
)
TEXTLOG = Table(
    "textlog.csv",
    "The frame rate and tracking parameters, as Braid's reader expects them.",
    (
        Column("mainbrain_timestamp", float, "s", "time"),
        Column("cam_id", str, "", "source"),
        Column("host_timestamp", float, "s", "time"),
        Column("message", str, "", "text"),
    ),
)


def detection_rows(camn: int, detections: Detections) -> Iterator[tuple[Any, ...]]:
    image = (camn, detections.frame, detections.exposure_s, detections.received_s)
    points = detections.points.tolist() or [(nan,) * 8]
    for index, (*blob, level, mean, mean_square) in enumerate(points):
        yield (*image, *blob, index, level if level == level else 0, mean, mean_square)


def estimate_rows(tracks: Tracks) -> Iterator[tuple[Any, ...]]:
    columns = [tracks.estimates[name].tolist() for name in ("obj_id", *ESTIMATE_FIELDS)]
    for obj_id, position, velocity, covariance in zip(*columns, strict=True):
        yield (obj_id, tracks.frame, tracks.exposure_s, *position, *velocity, *covariance)


def association_rows(tracks: Tracks) -> Iterator[tuple[Any, ...]]:
    for obj_id, camera, point, residual_px in tracks.associations.tolist():
        yield obj_id, tracks.frame, camera, point, residual_px
