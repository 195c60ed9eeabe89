"""Our own tables about the tracks."""

from collections.abc import Iterator
from typing import Any

from freemovr.observations import Tracks
from freemovr.recording.braid_tables import FRAME, OBJ_ID, POSITION, TIMESTAMP, VELOCITY
from freemovr.recording.table import Column, Table

ORIENTATION_FIELDS = ("heading_rad", "orientation_xyzw", "body_axis", "views")

ORIENTATIONS = Table(
    "orientations.csv.gz",
    "Which way each animal points, for each row of `kalman_estimates`.",
    (
        OBJ_ID,
        FRAME,
        Column("heading_rad", float, "rad", "anticlockwise from +x; NaN until known"),
        *(Column(f"q{axis}", float, "", "arena_from_body") for axis in "xyzw"),
        *(Column(f"axis_{axis}", float, "", "body axis; NaN if not seen") for axis in "xyz"),
        Column("views", int, "", "cameras used; 0 while coasting"),
    ),
)
HEAD_FIELDS = ("position_m", "orientation_xyzw", "velocity_m_per_s", "views", "source", "doubtful")

HEADS = Table(
    "heads.csv.gz",
    "Where each animal's head is and where it points, for each row of `kalman_estimates`.",
    (
        OBJ_ID,
        FRAME,
        *(Column(axis, float, "m", "midway between the eyes") for axis in "xyz"),
        *(Column(f"q{axis}", float, "", "arena_from_head; x is ahead") for axis in "xyzw"),
        *VELOCITY,
        Column("views", int, "", "cameras that saw the head"),
        Column("source", int, "", "0 the tracked point, for want of a head; 1 images; 2 external"),
        Column("doubtful", int, "", "1 while it may be a speck or a glint, which gets no trial"),
    ),
)
SMOOTHED = Table(
    "smoothed_estimates.csv.gz",
    "The tracks smoothed afterwards, using later frames too. The animal was never shown these.",
    (
        OBJ_ID,
        FRAME,
        TIMESTAMP,
        *POSITION,
        *VELOCITY,
        *(Column(f"P{i}{i}", float, "m²", "variance of position") for i in "012"),
    ),
)


def orientation_rows(tracks: Tracks) -> Iterator[tuple[Any, ...]]:
    columns = [tracks.estimates[name].tolist() for name in ("obj_id", *ORIENTATION_FIELDS)]
    for obj_id, heading_rad, orientation, axis, views in zip(*columns, strict=True):
        yield (obj_id, tracks.frame, heading_rad, *orientation, *axis, views)


def head_rows(tracks: Tracks) -> Iterator[tuple[Any, ...]]:
    columns = [tracks.heads[name].tolist() for name in ("obj_id", *HEAD_FIELDS)]
    for obj_id, position, orientation, velocity, *rest in zip(*columns, strict=True):
        yield (obj_id, tracks.frame, *position, *orientation, *velocity, *rest)
