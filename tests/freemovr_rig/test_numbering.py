import pytest

from freemovr.observations import Tracks, blank_estimates, unseen_heads
from freemovr_rig.numbering import Numbering


@pytest.mark.parametrize(
    ("own_ids", "first_frame", "obj_id"),
    [(True, 0, 1010), (True, 800, 1010), (False, 0, 1010), (False, 800, 3)],
)
def test_only_another_trackers_unbroken_count_is_left_alone(own_ids, first_frame, obj_id):
    memory = {"frame": 500, "exposure_s": 10.0, "obj_id": 7}
    numbering, estimates = Numbering(memory, 100, own_ids=own_ids), blank_estimates(1)
    estimates["obj_id"] = 3
    numbering.take(Tracks(numbering.frame(first_frame, 13.0), 13.0, "wall", estimates))
    assert estimates["obj_id"] == [obj_id]
    assert memory == {"frame": 800, "exposure_s": 13.0, "obj_id": max(obj_id, 7)}
    assert numbering.frame(first_frame + 1, 13.01) == 801


def test_a_head_keeps_its_bodys_id_through_a_restart():
    estimates = blank_estimates(1)
    estimates["obj_id"] = 1
    numbering = Numbering({"obj_id": 4}, 100, own_ids=True)
    tracks = Tracks(numbering.frame(0, 1.0), 1.0, "wall", estimates, heads=unseen_heads(estimates))
    numbering.take(tracks, named=True)
    assert tracks.find_head(1) is not None
    numbering.take(tracks)
    assert tracks.heads["obj_id"].tolist() == tracks.estimates["obj_id"].tolist() == [1005]
