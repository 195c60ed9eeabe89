"""Between the library's data and ROS messages. Readers refuse what would poison the loop."""

import json
import math
from collections.abc import Sequence
from dataclasses import fields, replace
from operator import attrgetter
from typing import Any

import numpy as np
from freemovr_msgs import msg

from freemovr.arrays import Records
from freemovr.errors import InputError
from freemovr.formats.ros_detections import detections_from
from freemovr.geometry.pose import Pose
from freemovr.observations import ESTIMATE, HEAD, OUTLINE_CORNERS, Detections, HeadSource, Tracks
from freemovr.partners import Partner
from freemovr.plumbing.textfiles import parse_json
from freemovr.world_state import FrameRecord, WorldSpec, WorldState

_HEAD_SOURCES = frozenset(HeadSource)
_FRAME_FIELDS = [
    field.name for field in fields(FrameRecord) if field.name not in ("eye", "partners")
]
_STATE_FIELDS = [
    field.name for field in fields(WorldState) if field.name not in ("world", "arrays", "upcoming")
]


def detections_message(found: Detections, detect_s: float) -> msg.Detections:
    stamps = (found.frame, found.exposure_s, found.received_s, found.clock)
    return msg.Detections(found.camera, *stamps, detect_s, _flat(found.points))


def shapes_message(found: Detections, detect_s: float) -> msg.DetectionsWithShapes:
    return msg.DetectionsWithShapes(
        detections_message(found, detect_s), _flat(found.shapes), _flat(found.keypoints)
    )


def read_detections(message: msg.DetectionsWithShapes) -> Detections:
    found = detections_from(message.detections, message.shapes, message.keypoints)
    places_px = found.points["x"].sum(), found.points["y"].sum()
    _require_finite(found.exposure_s, found.received_s, *places_px)
    return found


def picture_message(found: Detections, jpeg: bytes) -> msg.CameraPicture:
    return msg.CameraPicture(shapes_message(found, math.nan), _flat(found.outlines), jpeg)


def read_picture(message: msg.CameraPicture) -> Detections:
    """What was found in it."""
    found = read_detections(message.found)
    if not len(message.outlines):
        return found
    if len(message.outlines) != len(found.points) * OUTLINE_CORNERS * 2:
        raise InputError(f"`outlines` needs {OUTLINE_CORNERS * 2} values for each blob, or none")
    outlines = np.array(message.outlines, np.float32).reshape(-1, OUTLINE_CORNERS, 2)
    return replace(found, outlines=outlines)


def tracks_message(tracks: Tracks) -> msg.Tracks:
    estimates = _messages(msg.Estimate, tracks.estimates)
    return msg.Tracks(tracks.frame, tracks.exposure_s, tracks.clock, estimates)


def heads_message(tracks: Tracks) -> msg.TracksWithHeads:
    return msg.TracksWithHeads(tracks_message(tracks), _messages(msg.Head, tracks.heads))


def read_tracks(message: msg.TracksWithHeads) -> Tracks:
    plain, heads = message.tracks, message.heads
    _require_finite(plain.exposure_s)
    if heads and [head.obj_id for head in heads] != [each.obj_id for each in plain.estimates]:
        raise InputError("`heads` needs one head for each estimate, in the same order, or none")
    if any(head.source not in _HEAD_SOURCES for head in heads):
        raise InputError("a head's `source` is none of TRAVEL, SHAPE and EXTERNAL")
    stamps = (plain.frame, plain.exposure_s, plain.clock)
    return Tracks(*stamps, _poses(plain.estimates, ESTIMATE), heads=_poses(heads, HEAD))


def _flat(values: np.ndarray | None) -> list[float]:
    if values is None:
        return []
    numbers = np.ascontiguousarray(values).view(np.float64) if values.dtype.names else values
    return numbers.ravel().tolist()


def _messages(kind: type, rows: Records) -> list[Any]:
    columns = [rows[name].tolist() for name in rows.dtype.names or ()]
    return [kind(*values) for values in zip(*columns, strict=True)]


def _poses(animals: Sequence[Any], kind: np.dtype) -> Records:
    rows = np.array(list(map(attrgetter(*kind.names or ()), animals)), kind)
    for index, animal in enumerate(animals):
        _require_finite(*animal.position_m, *animal.velocity_m_per_s, *animal.orientation_xyzw)
        if not (norm := math.hypot(*animal.orientation_xyzw)):
            raise InputError("an orientation is all zeros, not a unit quaternion")
        if abs(norm - 1) > 1e-12:
            rows["orientation_xyzw"][index] /= norm
    return rows


def world_state_message(state: WorldState) -> msg.WorldState:
    return msg.WorldState(
        **{name: getattr(state, name) for name in _STATE_FIELDS},
        world=_spec_message(state.world) if state.world else msg.WorldSpec(),
        arrays=[
            msg.Array(name, array.dtype.str, array.shape, array.tobytes())
            for name, array in state.arrays.items()
        ],
        upcoming=[_spec_message(spec) for spec in state.upcoming],
    )


def read_world_state(message: msg.WorldState) -> WorldState:
    _require_finite(message.effective_s, message.started_s, message.added_lag_s, message.arrays_s)
    return WorldState(
        **{name: getattr(message, name) for name in _STATE_FIELDS},
        world=_read_spec(message.world) if message.world.name else None,
        arrays={array.name: _read_array(array) for array in message.arrays},
        upcoming=tuple(map(_read_spec, message.upcoming)),
    )


def frame_message(frame: FrameRecord) -> msg.FrameShown:
    return msg.FrameShown(
        **{name: getattr(frame, name) for name in _FRAME_FIELDS},
        position_m=frame.eye.position_m,
        orientation_xyzw=frame.eye.orientation_xyzw,
    )


def read_frame(message: msg.FrameShown) -> FrameRecord:
    eye = Pose(message.position_m, message.orientation_xyzw)
    return FrameRecord(**{name: getattr(message, name) for name in _FRAME_FIELDS}, eye=eye)


def partners_message(frame: FrameRecord) -> msg.FrameWithPartners:
    partners = [msg.Partner(each.name, each.source, each.numbers) for each in frame.partners]
    return msg.FrameWithPartners(frame_message(frame), partners)


def read_frame_with_partners(message: msg.FrameWithPartners) -> FrameRecord:
    return replace(read_frame(message.frame), partners=tuple(map(read_partner, message.partners)))


def read_partner(message: msg.Partner) -> Partner:
    return Partner.from_numbers(message.name, message.source, message.numbers)


def _spec_message(spec: WorldSpec) -> msg.WorldSpec:
    return msg.WorldSpec(spec.name, json.dumps(dict(spec.parameters)), spec.seed)


def _read_spec(message: msg.WorldSpec) -> WorldSpec:
    parameters = parse_json(message.parameters_json or "{}", "parameters_json")
    if not isinstance(parameters, dict):
        raise InputError("`parameters_json` must hold a JSON object")
    return WorldSpec(message.name, parameters, message.seed)


def _read_array(message: msg.Array) -> np.ndarray:
    try:
        return np.frombuffer(message.data, message.dtype).reshape(message.shape)
    except (TypeError, ValueError) as error:
        raise InputError(f"array {message.name!r} does not fit its type and shape") from error


def _require_finite(*values: float) -> None:
    if not math.isfinite(sum(values)):
        raise InputError("it holds a time, position or velocity that is not a finite number")
