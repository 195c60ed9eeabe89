"""Whether a rig is still the one that a recording was begun with."""

import json
from hashlib import sha256

import pytest

from freemovr import InputError, load_rig
from freemovr.formats.manifest import read_manifest
from freemovr.plan import Choice, Plan
from freemovr.plumbing.textfiles import read_yaml
from freemovr.recording.calibration_check import calibration_hashes
from freemovr.rig import find_rig
from freemovr_experiment.provenance import start_recording
from freemovr_rig.resuming import SETUP_KEY, require_same_run, setup_digest


@pytest.mark.parametrize(("animals", "same"), [(None, True), (2, False)])
def test_a_key_that_an_earlier_release_lacked_counts_only_if_it_is_used(animals, same):
    rig = load_rig("flycave")
    earlier = rig.model_dump()
    del earlier["tracker"]["animals"]
    # As that release would have hashed it.
    settings = {
        key: earlier[key]
        for key in earlier.keys() - {"network", "supervision", "sync_pulses", "video"}
    }
    hashed = [settings, sorted(calibration_hashes(rig).values())]
    text = json.dumps(hashed, sort_keys=True, default=lambda path: path.name)
    now = rig.changed(tracker=rig.tracker.changed(animals=animals))
    assert (setup_digest(now, [], earlier) == sha256(text.encode()).hexdigest()) == same


def test_a_released_recordings_rig_is_still_the_same(shared):
    folder = shared / "released/067eddf/stored/ros.braid"
    rig, earlier = load_rig(folder / "rig"), read_yaml(folder / "rig/rig.yaml")
    begun_with = read_manifest(folder)[SETUP_KEY]
    assert setup_digest(rig, [], earlier) == begun_with
    counted = rig.changed(tracker=rig.tracker.changed(animals=2))
    assert setup_digest(counted, [], earlier) != begun_with


def test_a_damaged_recording_is_not_resumed(tmp_path):
    plan = Plan(rig=find_rig("flycave"), experiment=Choice(name="virtual_post"))
    rig, options = load_rig("flycave"), {"tracking_params": {}, "experiment": {}}
    start_recording(tmp_path, plan, rig, manifest={SETUP_KEY: ""}, **options).close()
    (tmp_path / "textlog.csv").write_text("")
    with pytest.warns(UserWarning), pytest.raises(InputError, match="has lost its end"):
        require_same_run(tmp_path, plan, rig)


def test_a_plan_of_an_earlier_release_is_the_same_unless_a_value_differs():
    from freemovr_rig.resuming import _same

    then = {"zone": {"margin_m": 0.002, "radius_m": 1}}
    assert _same({"zone": {"margin_m": None, "radius_m": 1}, "response": None}, then)
    assert _same(then, then)
    assert not _same({"zone": {"margin_m": 0.01, "radius_m": 1}}, then)
    assert not _same({**then, "response": {"to": "opto"}}, then)
