"""Tracks and states in; the eye drawn, the pixels and the log out."""

import hashlib
import math
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from freemovr import InputError
from freemovr.observations import HeadSource, unseen_heads
from support.small_display import (
    BEAMER,
    DELAY_S,
    PERIOD_S,
    SAFE,
    ball_column,
    middle,
    state,
    tracks,
)


def test_the_newest_track_is_predicted_to_display_time_and_all_of_it_is_logged(make):
    display = make()
    display.set_world_state(state(number=4, focal_id=7))
    for arrival in tracks(0.98), tracks(0.99, 0.1, 5), tracks(0.985):  # the last was overtaken
        display.set_tracks(arrival)
    display.draw(1.0, 1.002)
    (row,) = make.log.rows["frames"]
    y_m = 0.1 + 5 * (1.002 + DELAY_S - 0.99)
    expected = {"status": "world", "state": 4, "focal_id": 7, "track_frame": 99, "late": False}
    expected |= {"exposure_s": 0.99, "swap_s": 1.002, "display_s": 1.01, "y": y_m, "z": 0.5}
    assert {key: row[key] for key in expected} == pytest.approx(expected)
    assert row["draw_s"] > 0
    on_wall_m = (0.5, y_m * 2 / 3, 0.5)  # a third of the way to the ball
    assert ball_column(display) == pytest.approx(BEAMER.pixel(on_wall_m)[0], abs=0.3)


def test_prediction_stops_at_its_horizon_and_the_eye_is_offset_in_the_bodys_frame(make):
    display = make({"max_prediction_s": 0.03, "offset_m": [0.01, 0, 0.002]})
    display.set_world_state(state(focal_id=7))
    display.set_tracks(tracks(1.0, speed=1, turn=(0, 0, 0.5**0.5, 0.5**0.5)))
    assert display.draw(1.2).eye.position_m == pytest.approx((0, 0.03 + 0.01, 0.502))


LEFT = (0, 0, 0.5**0.5, 0.5**0.5)


def with_head(body, source):
    """It is 4 cm to the body's +y, faces +y, and swings that way at 2 m/s."""
    heads = unseen_heads(body.estimates)
    heads[1] = (7, (0, 0.04, 0.5), (0, 2, 0), LEFT, 2, source, 0)
    return replace(body, heads=heads)


AHEAD_S = 0.002 + DELAY_S
OFFSET = {"offset_m": [0, 0, 0.01]}


@pytest.mark.parametrize(
    ("eye", "source", "y_m", "z_m", "turn"),
    [
        ({}, HeadSource.SHAPE, 0.04 + 2 * AHEAD_S, 0.5, LEFT),
        ({"offset_m": [0, 0, 0]}, HeadSource.EXTERNAL, 0.04 + 2 * AHEAD_S, 0.5, LEFT),
        ({}, HeadSource.TRAVEL, AHEAD_S, 0.5, (0, 0, 0, 1)),
        ({"from_head": False}, HeadSource.SHAPE, AHEAD_S, 0.5, (0, 0, 0, 1)),
        (OFFSET, HeadSource.SHAPE, AHEAD_S, 0.51, (0, 0, 0, 1)),
        (OFFSET | {"from_head": True}, HeadSource.SHAPE, 0.04 + 2 * AHEAD_S, 0.5, LEFT),
        (OFFSET | {"from_head": True}, HeadSource.TRAVEL, AHEAD_S, 0.51, (0, 0, 0, 1)),
    ],
)
def test_the_world_is_drawn_from_a_head_that_is_seen(make, eye, source, y_m, z_m, turn):
    display = make(eye)
    display.set_world_state(state(focal_id=7))
    display.set_tracks(with_head(tracks(1.0, speed=1), source))
    drawn = display.draw(1.002).eye
    assert (*drawn.position_m, *drawn.orientation_xyzw) == pytest.approx((0, y_m, z_m, *turn))
    on_wall_m = (0.5, y_m * 2 / 3, 0.5 + (z_m - 0.5) * 2 / 3)
    assert ball_column(display) == pytest.approx(BEAMER.pixel(on_wall_m)[0], abs=0.3)


def test_added_lag_takes_the_head_of_that_time(make):
    display = make({"max_prediction_s": 0})
    display.set_world_state(state(focal_id=7, added_lag_s=0.1))
    drawn_m = []
    for frame in range(40):
        source = HeadSource.SHAPE if 10 <= frame < 20 else HeadSource.TRAVEL
        display.set_tracks(with_head(tracks(frame / 100), source))
        drawn_m.append(display.draw(frame / 100, pixels=False).eye.position_m[1])
    assert drawn_m == [0] * 20 + [0.04] * 10 + [0] * 10


def test_added_lag_shows_the_eye_where_it_was_and_leaves_the_world_on_time(make):
    display = make()
    display.set_world_state(state("ball", {"y_m": {"rate": 0.1}}, focal_id=7, added_lag_s=0.205))
    for time_s in np.arange(101) / 100:  # it speeds up, so a newer track would predict wrongly
        display.set_tracks(tracks(time_s, 0.2 * time_s**2, 0.4 * time_s))
    record = display.draw(1.002)
    assert record.added_lag_s == 0.205
    y_m = 0.2 * (1.01 - 0.205) ** 2
    assert record.eye.position_m[1] == pytest.approx(y_m, abs=1e-4)
    on_wall_m = (0.5, (2 * y_m + 0.101) / 3, 0.5)
    assert ball_column(display) == pytest.approx(BEAMER.pixel(on_wall_m)[0], abs=0.3)


@pytest.mark.parametrize(
    "arrival, reason",
    [
        (None, "no tracks"),
        (tracks(0.7), "0.300 s old"),
        (tracks(1.0, obj_id=8), "lost it"),
        (tracks(1.0, clock="simulated"), "simulated clock"),
    ],
)
def test_a_lost_animal_gets_the_safe_background_and_the_log_says_why_once(make, arrival, reason):
    display = make()
    display.set_world_state(state(focal_id=7))
    if arrival:
        display.set_tracks(arrival)
    assert [display.draw(1.0).status for _ in range(3)] == ["lost"] * 3
    assert middle(display) == SAFE
    display.set_tracks(tracks(1.1))
    assert display.draw(1.1).status == "world"
    assert middle(display) == (255, 255, 255)
    lost, found = make.said()
    assert reason in lost
    assert "tracked again" in found


def test_a_state_takes_effect_by_when_the_frame_is_seen(make):
    display = make()
    assert (display.draw(0.0).status, middle(display)) == ("idle", SAFE)
    display.set_world_state(state(number=1))
    display.set_world_state(state(number=2, effective_s=1.0))
    assert [display.draw(time_s).state for time_s in (0.991, 0.993)] == [1, 2]


def test_a_world_that_raises_gives_way_to_the_safe_background_while_it_does(make):
    display = make()
    display.set_world_state(state("fragile"))
    seen = [(display.draw(time_s).status, middle(display)) for time_s in (0.5, 1.1, 1.2, 2.1)]
    assert seen == [("world", (255,) * 3), ("error", SAFE), ("error", SAFE), ("world", (255,) * 3)]
    (message,) = make.said()
    assert "worlds.py, line 18: KeyError" in message


def test_a_world_that_hung_is_left_alone_until_the_next_trial(make):
    display, poses = make(), make.world("fragile").poses
    display.set_world_state(state("fragile", {"hangs": True}))
    display.draw(1.1)
    display.set_world_state(state("fragile", {"hangs": True, "level": 0.5}, 1, 2.0))
    assert display.draw(2.1).status == "error"
    assert len(poses) == 1
    display.set_world_state(state("fragile", {"hangs": True}, 2, 3.0, trial=1))
    assert display.draw(3.0).status == "world"


@pytest.mark.parametrize(
    "bad, message",
    [
        (state("bal"), "Did you mean 'ball'"),
        (state("ball", {"y": 1}), "unknown key 'y'"),
        (state("papered", {"file": "absent.png"}), "no such file"),
        (state(focal_id=7, added_lag_s=-1.0), "added_lag_s"),
    ],
)
def test_a_bad_state_is_reported_and_shows_the_safe_background(make, bad, message):
    display = make()
    display.set_world_state(bad)
    assert [display.draw(0.1).status for _ in range(2)] == ["error"] * 2
    assert middle(display) == SAFE
    (said,) = make.said()
    assert message in said


def test_the_photodiode_patch_counts_frames_at_full_contrast(make):
    display = make(photodiode={"corner": "bottom_right", "size_px": 8, "bits": 3})
    for count in range(10):
        assert display.draw(count * PERIOD_S).count == count
        squares = display.read_pixels()[-8:, -24:].reshape(8, 3, 8, 3)
        assert (
            255 * np.array([count >> 2 & 1, count >> 1 & 1, count & 1])[:, None] == squares.T
        ).all()
    with pytest.raises(InputError, match="does not fit"):
        make(photodiode={"size_px": 50, "bits": 3})


def test_a_frame_without_pixels_has_no_draw_time_and_can_be_drawn_later(make):
    display, moving = make(photodiode={"size_px": 4}), state("ball", {"y_m": {"rate": 1}})
    display.set_world_state(moving)
    display.draw(0.0)
    record = display.draw(0.1, pixels=False)
    assert math.isnan(record.draw_s)
    shot, frame = display.shot, display.read_pixels()
    display.draw(0.4)
    assert not np.array_equal(display.read_pixels(), frame)
    rows, columns = np.indices((96, 128))
    for earlier in shot, display.shot_of(record, moving):
        samples = display.sample_pixels(rows, columns, shot=earlier)
        assert np.abs(samples - 1.0 * frame.reshape(-1, 3)).max() <= 1
    assert np.array_equal(make(photodiode={"size_px": 4}).redraw(record, moving), frame)


def test_a_frame_is_late_if_it_misses_its_refresh_or_follows_a_gap(make):
    display = make()
    times_s = (0.01, 0.01), (0.02, 0.021), (0.03, 0.04), (0.05, 0.05), (0.08, 0.08)
    late = [display.draw(plan - 0.003, swap, planned_swap_s=plan).late for plan, swap in times_s]
    assert late == [False, False, True, False, True]


def test_the_hashes_of_a_worlds_files_are_logged_once(make, tmp_path):
    Image.new("RGB", (4, 4), "red").save(paper := tmp_path / "paper.png")
    display = make()
    for number in range(3):
        display.set_world_state(state("papered", {"file": str(paper)}, number, number))
        display.draw(number)
    (row,) = make.log.rows["assets"]
    assert row["path"] == str(paper)
    assert row["sha256"] == hashlib.sha256(paper.read_bytes()).hexdigest()
