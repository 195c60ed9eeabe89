import pytest

from flydra_tracker.sync import FrameNumberer
from flydra_tracker.sync.clocks import Timing
from flydra_tracker.sync.counting import Resumption
from freemovr.observations import Tracks, blank_estimates
from freemovr_rig.numbering import claim_ids, last_frame, remember


@pytest.mark.parametrize(
    ("last", "first", "went_on"), [(500, 0, False), (500, 800, True), (20, 0, False)]
)
def test_only_an_unbroken_count_is_left_alone(last, first, went_on):
    frames = Resumption((last, 10.0), 100)
    gap = 300 if last == 500 else 50
    assert frames.number(first, 10 + gap / 100) == last + gap and frames.went_on == went_on
    assert frames.number(first + 1, 99.0) == last + gap + 1


def test_a_successor_counts_frames_and_ids_on_from_the_memory():
    memory, estimates = {}, blank_estimates(1)
    assert (last_frame(memory), claim_ids(memory)) == (None, 0)
    estimates["obj_id"] = 7
    remember(memory, Tracks(500, 10.0, "wall", estimates))
    numberer = FrameNumberer({"a": 0}, 100, after=last_frame(memory))
    assert [numberer.number("a", Timing(t, t))[0] for t in (13.0, 13.01)] == [800, 801]
    assert [claim_ids(memory), claim_ids(memory)] == [1007, 2007]
