"""Shapes, keypoints and heads, through ROS's own serialisation."""

import io
from dataclasses import replace

import numpy as np
import pytest

from freemovr import Detections, InputError, Tracks
from freemovr.formats.bags import Bag
from freemovr.observations import SHAPE, blank_estimates, blank_points, unseen_heads
from support.bags import write_bag


@pytest.fixture
def messages():
    from freemovr_rig import messages

    return messages


def sent(message):
    message.serialize(wire := io.BytesIO())
    return type(message)().deserialize(wire.getvalue())


def two_blobs(camera="a"):
    points = blank_points(2)
    points["x"] = points["y"] = 1, 2
    shapes, keypoints = np.arange(20.0).view(SHAPE), np.arange(18, dtype="f4").reshape(2, 3, 3)
    return Detections(camera, 5, 1.0, 1.1, "wall", points, shapes=shapes, keypoints=keypoints)


def one_animal():
    estimates = blank_estimates(1)
    heads = unseen_heads(estimates)
    heads[0] = (0, (1, 2, 3), (4, 5, 6), (0, 0, 3, 4), 2, 1, 1)
    return Tracks(5, 1.0, "wall", estimates, heads=heads)


def test_outlines_travel_with_a_picture(messages):
    outlines = np.arange(128, dtype="f4").reshape(2, 32, 2)
    outlines[1] = np.nan
    message = sent(messages.picture_message(replace(two_blobs(), outlines=outlines), b"jpeg"))
    np.testing.assert_array_equal(messages.read_picture(message).outlines, outlines)
    message.outlines = message.outlines[:64]
    with pytest.raises(InputError, match="64 values for each blob"):
        messages.read_picture(message)


def test_shapes_and_keypoints_travel_with_their_blobs(messages):
    message = sent(messages.shapes_message(two_blobs(), 0.0))
    assert (message.shapes, message.keypoints) == (tuple(range(20)), tuple(range(18)))
    found = messages.read_detections(message)
    assert found.shapes["tail_x"].tolist() == [4, 14] and found.keypoints[1, 2, 0] == 15
    message.shapes = message.shapes[:10]
    with pytest.raises(InputError, match="10 values for each blob"):
        messages.read_detections(message)


def test_a_bag_with_both_topics_gives_each_image_once(messages, tmp_path):
    full = messages.shapes_message(two_blobs(), 0.0)
    entries = [
        (1, "/detections", full.detections),
        (2, "/detections_with_shapes", full),
        (3, "/detections", messages.detections_message(two_blobs("another program's"), 0.0)),
    ]
    ours, theirs = Bag(write_bag(tmp_path / "a.bag", entries)).detections()
    assert ours.shapes["head_y"].tolist() == [1, 11] and ours.keypoints.shape == (2, 3, 3)
    assert (theirs.camera, theirs.shapes, theirs.keypoints) == ("another program's", None, None)


def test_a_head_travels_with_its_track_and_its_quaternion_is_normalised(messages):
    [head] = messages.read_tracks(sent(messages.heads_message(one_animal()))).heads
    assert np.hstack(head.tolist()).tolist() == [0, 1, 2, 3, 4, 5, 6, 0, 0, 0.6, 0.8, 2, 1, 1]


@pytest.mark.parametrize(
    ("field", "value", "told"),
    [
        ("obj_id", 9, "one head for each estimate"),
        ("source", 3, "none of TRAVEL"),
        ("position_m", np.nan, "not a finite number"),
        ("orientation_xyzw", 0, "all zeros"),
    ],
)
def test_a_head_that_would_poison_the_loop_is_refused(messages, field, value, told):
    tracks = one_animal()
    tracks.heads[field] = value
    with pytest.raises(InputError, match=told):
        messages.read_tracks(sent(messages.heads_message(tracks)))
