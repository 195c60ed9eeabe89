"""Whether a rig is still the one that a recording was begun with."""

from freemovr import load_rig
from freemovr.formats.manifest import read_manifest
from freemovr.textfiles import read_yaml
from freemovr_rig.resuming import SETUP_KEY, setup_digest


def test_keys_that_came_after_a_recording_count_only_if_they_are_used(shared):
    folder = shared / "released/067eddf/stored/ros.braid"
    rig, earlier = load_rig(folder / "rig"), read_yaml(folder / "rig/rig.yaml")
    begun_with = read_manifest(folder)[SETUP_KEY]
    assert setup_digest(rig, [], earlier) == begun_with
    counted = rig.changed(tracker=rig.tracker.changed(animals=2))
    assert setup_digest(counted, [], earlier) != begun_with
