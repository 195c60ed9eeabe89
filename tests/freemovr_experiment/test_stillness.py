"""Motion capture sends every rigid body, of which the arena's own frame may be one."""

from dataclasses import replace

import pytest

from freemovr import Experiment, load_rig
from freemovr.observations import HeadSource, unseen_heads
from freemovr_experiment.pretend import pretend_tracks
from support.experiments import MIDDLE, Bench, Dial

FIXED, MOUSE = 1, 2


class Show(Experiment):
    rest_s = 0.1

    def start(self, trial):
        trial.show(Dial())


def run(bodies, /, trial_s=0.3, **source):
    """For 3 s. `bodies` gives the `obj_id`s that are present at a time."""
    rig = load_rig("flycave")
    cameras = rig.cameras.changed(external_tracker={"kind": "udp_json", **source})
    bench = Bench(Show(trial_s=trial_s), rig=rig.changed(cameras=cameras))
    for frame in range(300):
        time_s = frame / 100
        places = {FIXED: MIDDLE, MOUSE: (0.1, rig.body_length_m * 5 * time_s, 0.5)}
        present = {obj_id: (places[obj_id], (0, 0, 0)) for obj_id in bodies(time_s)}
        heads = unseen_heads((tracks := pretend_tracks(frame, time_s, present)).estimates)
        heads["source"] = HeadSource.EXTERNAL
        bench.runner.step(replace(tracks, heads=heads), time_s)
    bench.runner.finish(3)
    return bench


@pytest.mark.parametrize(
    ("bodies", "source"),
    [
        (lambda t: [FIXED, MOUSE], {}),
        (lambda t: [FIXED, MOUSE], {"kind": "tracks"}),
        (lambda t: [FIXED, MOUSE] if t > 0.1 else [FIXED], {}),
        (lambda t: [FIXED] if 0.5 < t < 2 else [FIXED, MOUSE], {}),
        (lambda t: [FIXED, MOUSE] if t > 1 else [FIXED], {"bodies": ["a", "b"]}),
    ],
    ids=["together", "tracks", "first", "hidden", "listed"],
)
def test_a_fixed_body_gets_no_trial(bodies, source):
    bench = run(bodies, **source)
    assert {trial.obj_id for trial in bench.trials} == {MOUSE}
    assert not bench.log.rows["disturbances"]


@pytest.mark.parametrize(("source", "start_s"), [({}, 0.5), ({"bodies": ["a"]}, 0)])
def test_an_animal_that_rests_alone_gets_one(source, start_s):
    assert run(lambda t: [FIXED], **source).trials[0].start_s == start_s


@pytest.mark.parametrize("trial_s", [0.3, None])
def test_trials_from_before_the_animal_was_put_in_are_disowned(trial_s):
    bench = run(lambda t: [FIXED, MOUSE] if t > 0.95 else [FIXED], trial_s)
    false = [trial for trial in bench.trials if trial.obj_id == FIXED]
    assert (false[-1].reason, false[-1].counted) == ("aborted", False)
    marks = [(row["start_s"], row["end_s"]) for row in bench.log.rows["disturbances"]]
    assert marks == [(trial.start_s, trial.end_s) for trial in false]
    assert bench.trials[-1].obj_id == MOUSE and "never moved" in bench.events("warning")[0]
