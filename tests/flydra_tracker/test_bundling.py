"""The loop on a simulated clock, with the default wait."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flydra_tracker.loop import FrameLoop
from flydra_tracker.sync import FrameNumberer
from freemovr.observations import Detections, blank_points
from freemovr.recording import MemoryLog
from freemovr.rig.cameras import SyncSettings

WAIT_S = SyncSettings().max_wait_s


def image(camera, frame, late_s=0.0, number=None, stamp_s=None):
    stamp_s = frame / 100 if stamp_s is None else stamp_s
    number = frame if number is None else number
    return Detections(camera, number, stamp_s, frame / 100 + late_s, "wall", blank_points(0))


def run(images, names="abc", mode="given", patient=False):
    """Gives {frame: (cameras, delay)}, messages and counts."""
    log, outcomes, now_s = MemoryLog(), [], 0.0
    numberer = FrameNumberer(dict.fromkeys(names, 0.0), 100, mode, log=log)
    loop = FrameLoop(
        numberer, {}, "wall", log, max_wait_s=WAIT_S, patient=patient, now=lambda: now_s
    )
    for each in sorted(images, key=lambda each: each.received_s):
        now_s = each.received_s
        loop.put_found(each, 0.0)
        outcomes += loop.take()
        loop.warn_of_losses(now_s)
    loop.advance(now_s + 1)
    outcomes += loop.take()
    closed = [each for each in outcomes if each.framed]
    frames = [each.bundle.frame for each in closed]
    assert frames == sorted(set(frames))
    assert len(outcomes) - len(closed) == sum(each["late"] for each in loop.counts.values())
    found = {
        frame: ("".join(d.camera for d in images), round(each.closed_s - exposure_s, 6))
        for each in closed
        for frame, exposure_s, images in [each.bundle]
    }
    return found, [row["message"] for row in log.rows["events"]], loop.counts


def test_a_frame_closes_the_moment_that_its_last_image_arrives():
    images = [image(n, k, late_s) for k in range(9) for n, late_s in (("c", 0), ("a", 0.014))]
    found, said, _ = run(images + [image("b", k, 0.004) for k in range(9)])
    assert found == dict.fromkeys(range(9), ("abc", 0.014)) and said == []


@pytest.mark.parametrize("lost", "abc")
def test_a_lost_image_delays_its_frame_by_the_cameras_spread_and_the_next_not_at_all(lost):
    rng, usual_s = np.random.default_rng(0), {"a": 0.003, "b": 0.0035, "c": 0.004}
    images = [
        image(n, k, usual_s[n] + rng.uniform(0, 2e-4))
        for k in range(300)
        for n in "abc"
        if (n, k) != (lost, 200)
    ]
    found, said, _ = run(images)
    assert [k for k in range(300) if found[k][0] != "abc"] == [200] and said == []
    assert found[200][1] < 0.005 and found[201][1] <= 0.0042


def test_until_the_spread_is_known_a_frame_waits_for_the_cameras_next_image():
    found, _, _ = run([image(n, k) for k in range(9) for n in "abc" if (n, k) != ("c", 3)])
    assert found[3] == ("ab", 0.01) and found[4] == ("abc", 0)


def test_a_camera_that_slows_down_is_waited_for_again_and_is_not_called_silent():
    images = [image(n, k, 0.015 * (n == "c" and k >= 300)) for k in range(400) for n in "abc"]
    found, said, counts = run(images)
    assert {found[k] for k in range(310, 400)} == {("abc", 0.015)} and said == []
    assert 0 < counts["c"]["late"] < 10


def test_jitter_makes_only_a_few_images_late():
    rng = np.random.default_rng(1)
    _, said, counts = run([image(n, k, rng.exponential(0.001)) for k in range(2000) for n in "abc"])
    assert max(each["late"] for each in counts.values()) < 30 and said == []


def test_in_a_replay_late_repeated_missing_and_overtaken_images_cost_at_most_the_wait():
    images = [image(n, k) for k in range(40) for n in "abc" if n != "c" or k not in (5, 15, 25)]
    images += [image("c", 15, 0.1), image("c", 25, 0.012), image("a", 30), image("a", 31, 0.05)]
    found, said, counts = run(images, patient=True)
    assert [k for k in range(40) if found[k][0] != "abc"] == [5, 15] and said == []
    assert max(delay_s for _, delay_s in found.values()) <= WAIT_S
    assert (counts["c"]["used"], counts["c"]["missing"], counts["c"]["late"]) == (38, 2, 1)
    assert (counts["a"]["used"], counts["a"]["repeated"]) == (40, 2)


def test_a_camera_that_keeps_dropping_out_is_named_ever_more_rarely_and_last_for_good():
    images = [image(n, k) for k in range(4250) for n in "ab"]
    images += [image("c", k, 0.001) for k in range(4000) if k % 20 < 12]
    said = [each for each in run(images)[1] if " Hz." not in each]
    assert [("silent" in each) for each in said] == [True, False] * 3 + [True]
    assert "ever since frame 3994" in said[-1]


@pytest.mark.parametrize("restarts", [False, True])
def test_a_camera_that_leaves_is_not_waited_for_and_rejoins_in_step(restarts):
    images = [image(n, k, 0.001) for k in range(400) for n in "ab"]
    images += [image("c", k, 0.003) for k in range(100)]
    images += [image("c", k, 0.003, number=k - 300 * restarts) for k in range(300, 400)]
    found, said, _ = run(images)
    assert {found[k] for k in range(105, 300)} == {("ab", 0.001)}
    assert {found[k] for k in range(301, 400)} == {("abc", 0.003)} and len(found) == 400
    assert "'c' is silent" in said[0] and "'c' is back" in said[-1]


def test_a_camera_that_is_always_too_late_is_named_once_and_holds_nothing_up():
    found, said, counts = run([image(n, k, 0.08 * (n == "b")) for k in range(99) for n in "abc"])
    assert {found[k] for k in range(6, 99)} == {("ac", 0)} and counts["b"]["late"] == 99
    assert len(said) == 1 and "'b' is silent, or over 20 ms late" in said[0]


def test_frames_keep_rising_when_every_counter_starts_over():
    images = [image(n, k, number=k % 100) for k in range(200) for n in "abc"]
    assert run(images)[0] == dict.fromkeys(range(200), ("abc", 0))
    looped = [image(n, k, number=k % 100, stamp_s=k % 100 / 100) for k in range(200) for n in "abc"]
    assert {k: names for k, (names, _) in run(looped)[0].items()} == dict.fromkeys(
        range(200), "abc"
    )


@pytest.mark.parametrize("names", ["ab", "abc"])
@pytest.mark.parametrize("stamp_too", [False, True])
def test_one_absurd_frame_number_does_not_make_everything_after_it_late(names, stamp_too):
    images = [image(n, k) for k in range(200) for n in names]
    images.append(image("b", 50, 0.001, number=10**9, stamp_s=1e7 if stamp_too else 0.5))
    found, _, _ = run(images, names)
    assert sum(cameras == names for cameras, _ in found.values()) >= 195


def test_a_camera_that_is_a_frame_off_is_named():
    _, said, _ = run(
        [image(n, k, stamp_s=(k + (n == "b")) / 100) for k in range(50) for n in "abc"]
    )
    assert len(said) == 1 and "'b' is +1.0 frames off from the others" in said[0]


def test_free_cameras_are_waited_for_though_they_expose_most_of_a_period_apart():
    phases = {"a": 0, "b": 0.003, "c": -0.004}
    images = [
        image(n, k, 0.005 + s, stamp_s=k / 100 + s) for k in range(1, 99) for n, s in phases.items()
    ]
    found, said, _ = run(images, mode="free")
    assert {names for names, _ in list(found.values())[2:-2]} == {"abc"} and said == []


@given(st.integers(0, 2**32), st.integers(1, 6), st.floats(0, 0.5), st.floats(0, 0.03))
def test_every_image_is_accounted_for_and_no_frame_waits_long(seed, cameras, loss, jitter_s):
    rng, names = np.random.default_rng(seed), "abcdef"[:cameras]
    images = [
        image(name, frame, rng.exponential(jitter_s))
        for frame in range(60)
        for name in names
        for _ in range(rng.choice(3, p=(loss, 0.95 - loss, 0.05)))
    ]
    found, _, counts = run(images, names)
    for name in names:
        sent = sum(each.camera == name for each in images)
        assert sum(counts[name][kind] for kind in ("used", "late", "repeated")) == sent
        assert counts[name]["used"] + counts[name]["missing"] == len(found)
    last_s = max(each.received_s - each.exposure_s for each in images)
    assert max(delay_s for _, delay_s in found.values()) <= last_s + WAIT_S + 0.0201
