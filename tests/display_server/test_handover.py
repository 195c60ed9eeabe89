"""The eye of a display that is part of a run."""

from dataclasses import replace

import numpy as np
import pytest

from support.small_display import SAFE, middle, state, tracks


def film(display, start_s, seconds, y_m=None, obj_id=7):
    records = []
    for time_s in np.arange(start_s, start_s + seconds - 1e-9, 0.01):
        display.set_tracks(tracks(time_s, y_m or 0, obj_id=obj_id if y_m is not None else 98))
        records.append(display.draw(time_s, pixels=False))
    return records


def ys_m(records):
    return np.array([record.eye.position_m[1] for record in records])


@pytest.mark.parametrize("trial", [-1, 3])
def test_it_glides_to_another_animal_at_the_rigs_speed(make, trial):
    display = make({"handover_m_per_s": 0.5}, smooth=True)
    display.set_world_state(state(focal_id=7))
    first = film(display, 1.0, 0.1, 0.1)
    assert ys_m(first) == pytest.approx(0.1)  # at once, since it is the first
    display.set_world_state(state(number=1, effective_s=1.1, focal_id=8, trial=trial))
    second = film(display, 1.1, 1.0, -0.2, obj_id=8)
    steps_m = -np.diff(ys_m([first[-1], *second]))
    assert steps_m.min() >= 0 and steps_m.max() == pytest.approx(0.005, rel=0.01)
    assert ys_m(second)[89:] == pytest.approx(-0.2) and ys_m(second)[80] > -0.2
    # Only a trial's frames are held to the animal's eye while it is on its way.
    assert (second[10].track_frame >= 0) == (trial >= 0) and second[-1].track_frame >= 0


@pytest.mark.parametrize(("trial", "status"), [(-1, "world"), (3, "lost")])
def test_it_waits_where_an_animal_was_lost_and_only_a_trial_goes_blank(make, trial, status):
    display = make(smooth=True)
    display.set_world_state(state(focal_id=7, trial=trial))
    film(display, 1.0, 0.1, 0.1)
    lost = film(display, 1.1, 0.1)
    assert {record.status for record in lost} == {status} and ys_m(lost) == pytest.approx(0.1)
    assert (middle(display) == SAFE) == bool(make.log.rows["events"]) == (trial >= 0)
    assert 0.09 < ys_m(film(display, 1.2, 0.01, -0.2))[0] < 0.1


@pytest.mark.parametrize("focal_id", [-1, 8])
def test_a_world_that_follows_the_safe_background_begins_with_no_glide(make, focal_id):
    display = make(smooth=True)
    display.set_world_state(replace(state(focal_id=7), world=None))
    assert ys_m(film(display, 1.0, 0.1, 0.2)) == pytest.approx(0.2)
    display.set_world_state(state(number=1, effective_s=1.1, trial=0, focal_id=focal_id))
    wanted_m = -0.2 if focal_id == 8 else display.rig.resting_eye_m[1]
    assert ys_m(film(display, 1.1, 0.1, -0.2, obj_id=8)) == pytest.approx(wanted_m)


def test_it_glides_to_a_fixed_eye_while_a_world_is_on_show(make):
    display = make(smooth=True)
    display.set_world_state(state(focal_id=7))
    assert ys_m(film(display, 1.0, 0.1, 0.2)) == pytest.approx(0.2)
    display.set_world_state(state(number=1, effective_s=1.1, trial=0))
    fixed_m = ys_m(film(display, 1.1, 1))
    assert fixed_m[0] > 0.19 and fixed_m[-1] == display.rig.resting_eye_m[1]
