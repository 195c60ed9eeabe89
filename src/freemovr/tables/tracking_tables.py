"""Our own tables about the tracks."""

from collections.abc import Iterator
from math import isnan
from typing import Any

from freemovr.observations import SHAPE, Detections, Tracks
from freemovr.tables.braid_tables import FRAME, OBJ_ID, POSITION, TIMESTAMP, VELOCITY
from freemovr.tables.table import Column, Table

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
_BLOB = (
    FRAME,
    Column("camn", int, "", "camera number"),
    Column("frame_pt_idx", int, "", "the blob's number in the image"),
)
SHAPE_FIELDS = tuple(SHAPE.names or ())

SHAPES = Table(
    "shapes.csv.gz",
    "The two ends of each blob in `data2d_distorted` that has a shape.",
    (
        *_BLOB,
        *(Column(f"head_{axis}", float, "px", "tip of the likelier head end") for axis in "xy"),
        Column("head_rad", float, "rad", "where that end points, from the image's +x towards +y"),
        Column("head_weight", float, "", "how well it is seen, from 0 to 1"),
        *(Column(f"tail_{axis}", float, "px", "tip of the other end") for axis in "xy"),
        Column("tail_rad", float, "rad", "where that end points, away from the head"),
        Column("tail_weight", float, "", "how well it is seen, from 0 to 1"),
        Column("eye_share", float, "", "the eyes lie this share of the length behind the tip"),
        Column("certainty", float, "", "log odds that the ends are the right way round"),
    ),
)
KEYPOINTS_2D = Table(
    "keypoints_2d.csv.gz",
    "What a Finder found in the images, for each animal in `data2d_distorted`.",
    (
        *_BLOB,
        Column("keypoint", int, "", "its place in the manifest's `keypoints`, from 0"),
        Column("x", float, "px", "raw column; NaN if unseen"),
        Column("y", float, "px", "raw row; NaN if unseen"),
        Column("score", float, "", "the Finder's confidence"),
    ),
)
KEYPOINTS = Table(
    "keypoints.csv.gz",
    "A Finder's keypoints in 3D, unfiltered. One that could not be placed in a frame has no row.",
    (
        OBJ_ID,
        FRAME,
        Column("keypoint", str, "", "its name"),
        *POSITION,
        Column("views", int, "", "cameras used; with 1, it was put on the tracker's plane"),
        Column("residual_px", float, "px", "its greatest distance from where one of them saw it"),
        Column("score", float, "", "the Finder's confidence, averaged over them"),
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
NO_MATCH = 0
"""In place of a live track that no new one matches. New tracks count from 1."""
CALIBRATIONS = Table(
    "calibrations.csv",
    "Each calibration that took the place of `calibration.xml` during the run.",
    (
        Column("version", int, "", "counts the repairs; 0 is `calibration.xml` itself"),
        Column("frame", int, "", "the first that was tracked with it"),
        Column("time_s", float, "s", "when it was put in place"),
        Column("reason", str, "", "text"),
        Column(
            "changes", str, "", "JSON, against version 0: cameras' `matrices`, the water's `rise_m`"
        ),
    ),
)
TRACK_MATCHES = Table(
    "track_matches.csv",
    "After tracking again: each stretch in which a live track and a new one are the same animal.",
    (
        Column("live_id", int, "", "the live track's number"),
        Column("obj_id", int, "", "the new track's"),
        Column("start_frame", int, "", "its first camera frame"),
        Column("end_frame", int, "", "its last"),
        Column("start_s", float, "s", "the first one's exposure"),
        Column("end_s", float, "s", "the last one's"),
        Column("shared_blobs", int, "", "blobs that both used; 0 if matched by distance"),
        Column("shift_m", float, "m", "mean distance between the two"),
    ),
)


def shape_rows(camn: int, detections: Detections) -> list[tuple[Any, ...]]:
    shapes = [] if detections.shapes is None else detections.shapes.tolist()
    return [
        (detections.frame, camn, index, *shape)
        for index, shape in enumerate(shapes)
        if not all(map(isnan, shape))
    ]


def keypoint_2d_rows(camn: int, detections: Detections) -> list[tuple[Any, ...]]:
    animals = [] if detections.keypoints is None else detections.keypoints.tolist()
    return [
        (detections.frame, camn, index, number, *keypoint)
        for index, keypoints in enumerate(animals)
        if not all(isnan(x) for x, _, _ in keypoints)
        for number, keypoint in enumerate(keypoints)
    ]


def orientation_rows(tracks: Tracks) -> Iterator[tuple[Any, ...]]:
    columns = [tracks.estimates[name].tolist() for name in ("obj_id", *ORIENTATION_FIELDS)]
    for obj_id, heading_rad, orientation, axis, views in zip(*columns, strict=True):
        yield (obj_id, tracks.frame, heading_rad, *orientation, *axis, views)


def head_rows(tracks: Tracks) -> Iterator[tuple[Any, ...]]:
    columns = [tracks.heads[name].tolist() for name in ("obj_id", *HEAD_FIELDS)]
    for obj_id, position, orientation, velocity, *rest in zip(*columns, strict=True):
        yield (obj_id, tracks.frame, *position, *orientation, *velocity, *rest)
