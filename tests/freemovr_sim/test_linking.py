"""Linked bowls in one process, through cameras and projectors."""

import json
from pathlib import Path

import numpy as np
import pytest

from freemovr import InputError, Moment, Partner, Pose, Recording, Scene
from freemovr.subjects import SubjectRecord
from freemovr_analysis.replay import Replay
from freemovr_analysis.report.link import link
from freemovr_analysis.study import Study
from freemovr_cli.plan_options import make_plan
from freemovr_plugins.worlds import PartnerFish
from freemovr_sim import simulate
from freemovr_sim.linking import simulate_linked
from support.simulations import positions_m

EXAMPLE = Path(__file__).parents[2] / "examples/linked_bowls.py"
DELAY_S = 0.012
TAIL_LAG_S = 0.05


def plan(seconds, seed=0, condition=None, **settings):
    changes = [f"{key}={value}" for key, value in settings.items()]
    chosen = {"seconds": seconds, "seed": seed, "condition": condition, "settings": changes}
    return make_plan("fishvr", str(EXAMPLE), animal="fish", **chosen)


def bowls(plan, out, **link):
    return [Recording(each) for each in simulate_linked(plan, out, **link)["recordings"]]


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    brief = plan(2, trial_s=0.25, rest_s=0, order="sequential")
    folder = tmp_path_factory.mktemp("linked")
    facts = SubjectRecord.start(folder / "fish", {}, simulated=True).facts({})
    return bowls(brief.changed(subject=facts), folder / "out", delay_s=DELAY_S)


def test_the_example_is_short_and_runs_each_condition_on_both_at_once(pair):
    assert len(EXAMPLE.read_text().splitlines()) < 60
    a, b = (each["trials"][["trial", "condition", "start_s", "end_s"]] for each in pair)
    assert a.equals(b) and list(a.condition) == ["live", "replayed", "model", "alone"]
    for recording in pair:
        assert recording["trials"].counted.all() and recording["disturbances"].empty
        assert list(recording["partners_shown"].source.unique()) == ["live", "replay", "model"]
    assert np.linalg.norm(positions_m(pair[0])[0] - positions_m(pair[1])[0]) > 0.005


def test_each_is_shown_where_the_other_truly_is_when_the_frame_is_seen(pair):
    for own, other in (pair, pair[::-1]):
        shown, truth = own["partners_shown"].query("source == 'live'"), other["truth"]
        true_m = [np.interp(shown.target_s, truth.frame / 100, truth[axis]) for axis in "xyz"]
        errors_m = np.linalg.norm(shown[["x", "y", "z"]] - np.transpose(true_m), axis=1)
        assert len(shown) >= 29 and np.median(errors_m) < 0.002
        assert (shown.target_s - shown.known_s).min() > DELAY_S


def test_the_report_gives_the_delay_and_the_other_recording(pair):
    with Study(pair[0].folder) as study:
        figures = link(study).summary["link"]["b"]
    assert figures["recordings"] == [str(pair[1].folder)]
    assert figures["delay_ms"] == pytest.approx(1e3 * DELAY_S)
    assert figures["offset_ms"] == pytest.approx(0, abs=1e-6)


def test_a_replay_draws_the_partner_where_it_was_recorded(pair):
    row = pair[0]["partners_shown"].query("source == 'live'").iloc[10]
    with Replay(pair[0].folder) as replay:
        (shown,) = replay.on_screen([row.target_s + 1e-4])
        record = shown["projector1"]
        assert record.partners[0].position_m == (row.x, row.y, row.z)
        drawn = replay.draw(record).copy()
        assert replay.displays["projector1"].shot.moment.partners == record.partners
        record.partners = ()
        assert not np.array_equal(drawn, replay.draw(record))


def test_only_the_first_bowl_adds_to_the_subjects_record(pair):
    days = SubjectRecord(pair[0].folder.parents[1] / "fish").days()
    assert [day["recording"] for day in days] == [str(pair[0].folder)]


def test_the_tail_beats_in_the_partners_bursts_and_is_still_in_its_glides(tmp_path):
    own, other = bowls(plan(2, condition="live"), tmp_path / "out")
    speeds = np.linalg.norm(np.gradient(positions_m(other), axis=0), axis=1)
    shown, world, efforts = own["partners_shown"], PartnerFish(most=1), []
    world.build(scene := Scene())
    for _, _, name, source, *numbers in shown.itertuples(index=False):
        partner = Partner.from_numbers(name, source, numbers)
        world.pose(scene, Moment(0, 0, Pose(), partners=(partner,)))
        efforts.append(scene["fish0"].shader["effort"])
    gains = np.interp(shown.target_s - TAIL_LAG_S, other["truth"].frame / 100, np.gradient(speeds))
    beating = np.ravel(efforts) > 0.5
    assert beating[gains > 0].mean() > 0.7 and beating[gains < 0].mean() < 0.2


def test_mistakes_leave_no_folder(tmp_path):
    with pytest.raises(InputError, match=r"'live' cannot run.*--linked 2"):
        simulate(plan(1), tmp_path / "out")
    for wrong in ({"rigs": 1}, {"delay_s": -1}, {"cuts_s": [(5, 3)]}):
        with pytest.raises(InputError):
            simulate_linked(plan(1), tmp_path / "out", **wrong)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_one_seed_gives_one_recording_with_three_bowls_and_a_cut(freemovr, tmp_path):
    options = f"--experiment {EXAMPLE} --animal fish --condition live --seconds 2.5 --linked 3"
    for out in "12":
        command = ["simulate", "fishvr", *options.split(), "--link-cut", "0.6:1.5", "--json"]
        assert (
            len(json.loads(freemovr(*command, "--out", tmp_path / out).stdout)["recordings"]) == 3
        )
    first, second = (Recording(tmp_path / out / "c") for out in "12")
    assert list(first["trials"].reason) == ["link_lost", "stopped"]
    assert set(first["partners_shown"].name) == {"a", "b"}
    for table in ("truth", "partners_shown", "link_timing", "trials"):
        assert first[table].equals(second[table])


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1, 2])
def test_linked_fish_keep_closer_together_than_with_the_link_off(tmp_path, seed):
    def distance_m(condition):
        a, b = bowls(plan(20, seed, condition), tmp_path / condition)
        return np.linalg.norm(positions_m(a) - positions_m(b), axis=1)[500:].mean()

    linked_m, apart_m = distance_m("live"), distance_m("alone")
    print(f"seed {seed}: {1e3 * linked_m:.0f} mm linked, {1e3 * apart_m:.0f} mm with it off")
    assert linked_m < 0.6 * apart_m


OWN_AVATAR = """
from freemovr import Experiment, Sphere, World

class Ball(World):
    virtual_animals = ("ball",)

    def build(self, scene):
        scene.add(Sphere(name="ball", diameter_m=0.003)).visible = False

    def pose(self, scene, moment):
        for partner in moment.partners:
            scene["ball"].position_m, scene["ball"].visible = partner.position_m, True

class Own(Experiment):
    def start(self, trial):
        trial.show(Ball())
        trial.set_partners(live=True)
"""


def test_an_avatar_of_ones_own_is_recorded_where_its_partner_is(tmp_path):
    (tmp_path / "own.py").write_text(OWN_AVATAR)
    own = make_plan("fishvr", str(tmp_path / "own.py"), animal="fish", seconds=0.8, seed=0)
    a, b = bowls(own, tmp_path / "out")
    rows = a["virtual_animals"]
    off_m = np.linalg.norm(rows[["x", "y", "z"]] - positions_m(b)[rows.frame], axis=1)
    assert len(rows) > 30 and off_m.max() < 0.007
