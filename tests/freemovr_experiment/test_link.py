"""The rules of linked rigs: real runners and wires, on scripted paths and clocks that differ."""

import json
from collections import deque

import numpy as np
import pytest

from freemovr import CylinderZone, Experiment, InputError, Partner, Pose, load_rig
from freemovr.partners import read_cast
from freemovr.plan import Choice, Link, Plan
from freemovr.recording import MemoryLog
from freemovr.rig import find_rig
from freemovr_experiment import Runner, dry_run
from freemovr_experiment.history import read_history
from freemovr_experiment.link.pact import Pact
from freemovr_experiment.link.wire import Wire
from freemovr_experiment.pretend import pretend_tracks
from freemovr_plugins.experiments import RecordedPartner
from freemovr_plugins.worlds import PartnerFish

STEP_S = 0.02
AHEAD_S = {"a": 0.0, "b": 1000.0, "c": -3.0}
Y_M = {"a": 0.01, "b": 0.02, "c": 0.03}
SPEED = 0.005
RIG = load_rig("fishvr")


class Meeting(Experiment):
    conditions = {"one": {}, "two": {}, "three": {}}
    trial_s = 1
    min_trial_s = 1
    rest_s = 0.1

    def start(self, trial):
        trial.show(PartnerFish())
        trial.set_partners(live=True)

    def step(self, trial, animal):
        for partner in trial.partners:
            trial.log(**{partner.name: partner.position_m})


class Bowl:
    """Its animal swims along x. Datagrams take one step."""

    def __init__(self, room, name, experiment, plan):
        self.room, self.name, self.experiment, self.log = room, name, experiment, MemoryLog()
        self.link = Link(name=name, rigs=dict.fromkeys(room.names))
        plan = {"experiment": Choice.of(experiment), "seed": 5, **plan}
        plan = Plan(rig=find_rig("fishvr"), link=self.link, **plan)
        self.wire, self.seen, self.running = Wire(plan, name, self.log, self.send), True, True
        self.animals = {}
        self.start()

    def start(self, history=None):
        self.pact = Pact(self.link, self.log)
        chosen = {"seed": 5, "clock": "simulated", "pact": self.pact, "history": history}
        self.runner = Runner(self.experiment, RIG, self.log, **chosen)

    def send(self, to, data):
        if self.room.cut not in (True, self.name):
            self.room.post.append((to, self.name, data))

    def step(self, time_s, post):
        now_s = time_s + AHEAD_S[self.name]
        for to, sender, data in post:
            if to == self.name and (heard := self.wire.take(sender, data, now_s)):
                self.pact.hear(heard)
        place = ((SPEED * time_s, Y_M[self.name], -0.03), (SPEED, 0, 0))
        animals = {7: place} | self.animals if self.seen else {}
        tracks = pretend_tracks(round(time_s / STEP_S), now_s, animals)
        if self.running and not self.runner.finished:
            self.runner.step(tracks, now_s)
        if self.running:
            self.wire.set_stance(self.runner.stance(now_s), now_s)
        self.wire.set_tracks(tracks)
        self.wire.send(now_s)

    @property
    def trials(self):
        return [(r.trial, r.condition, r.reason, r.counted) for r in self.runner.results]

    def is_marked(self, trial):
        (result,) = (r for r in self.runner.results if r.trial == trial)
        rows = self.log.rows["disturbances"]
        return any(d["start_s"] <= result.end_s and result.start_s <= d["end_s"] for d in rows)


class Room:
    def __init__(self, names="ab", experiment=None, last_plan=None):
        self.names, self.post, self.cut, self.frame = names, deque(), False, 0
        self.bowls = [
            Bowl(self, name, experiment or Meeting(), (name == names[-1] and last_plan) or {})
            for name in names
        ]

    def run(self, seconds):
        for _ in range(round(seconds / STEP_S)):
            post, self.post = self.post, deque()
            for bowl in self.bowls:
                bowl.step(self.frame * STEP_S, post)
            self.frame += 1
        return self.bowls


def test_three_rigs_with_three_clocks_share_a_schedule_to_its_end():
    a, b, c = Room("abc", Meeting(repeats=1)).run(6)
    assert a.trials == b.trials == c.trials and all(bowl.runner.finished for bowl in (a, b, c))
    assert sorted(t[1:] for t in a.trials) == [
        (n, "timeout", True) for n in ("one", "three", "two")
    ]
    for bowl in (a, b, c):
        starts_s = [r.start_s - AHEAD_S[bowl.name] for r in bowl.runner.results]
        assert starts_s == pytest.approx([r.start_s for r in a.runner.results])
        assert not bowl.log.rows["disturbances"]
    for row in b.log.rows["link_timing"]:
        assert row["offset_s"] == pytest.approx(1000 - AHEAD_S[row["partner"]])
        assert row["delay_s"] == pytest.approx(STEP_S)
    # Predicted over the link's delay, and across clocks that are 1003 s apart.
    values = [row for row in b.log.rows["trial_values"] if row["name"] == "c.x"]
    assert len(values) >= 150
    assert [v["value"] for v in values] == pytest.approx(
        [SPEED * (v["time_s"] - 1000) for v in values]
    )


def break_link(room, broken):
    room.cut = broken


def mute_the_leader(room, broken):
    room.cut = broken and "a"


def lose_animal(room, broken):
    room.bowls[1].seen = not broken


def crash(index):
    def harm(room, broken):
        bowl = room.bowls[index]
        bowl.running = not broken
        if not broken:
            bowl.start(read_history(None, bowl.runner.checkpoint()))

    return harm


@pytest.mark.parametrize(
    ("harm", "reasons"),
    [
        (break_link, ["link_lost", "link_lost"]),
        (mute_the_leader, ["link_lost", "link_lost"]),
        (lose_animal, ["partner_lost", "lost"]),
        (crash(0), ["interrupted", "partner_absent"]),
        (crash(1), ["partner_absent", "interrupted"]),
    ],
)
def test_a_trial_without_its_partner_is_marked_and_run_again(harm, reasons):
    room = Room()
    room.run(0.8)
    harm(room, True)
    room.run(2)
    harm(room, False)
    a, b = room.run(3)
    condition = a.trials[0][1]
    for bowl, reason in zip((a, b), reasons, strict=True):
        assert bowl.trials[:2] == [(0, condition, reason, False), (1, condition, "timeout", True)]
        assert bowl.is_marked(0) or reason in ("lost", "interrupted")
        assert not bowl.is_marked(1)
        assert bowl.runner.results[1].start_s - AHEAD_S[bowl.name] > 2.8


@pytest.mark.parametrize("cut", [True, "a", "b"])
@pytest.mark.parametrize(("at_s", "for_s"), [(0.8, 0.3), (1.2, 1)])
def test_a_cut_too_short_or_late_to_end_a_trial_still_keeps_it_from_counting(at_s, for_s, cut):
    room = Room()
    room.run(at_s)
    room.cut = cut
    room.run(for_s)
    room.cut = False
    for bowl in room.run(1):
        assert bowl.trials[0][2:] == ("timeout", False) and bowl.is_marked(0)


def test_a_call_that_is_lost_gives_no_good_trial_and_the_numbers_agree_afterwards():
    room = Room()
    while not room.bowls[0].runner.stance(0).call:
        room.run(STEP_S)
    room.post.clear()
    room.cut = True
    room.run(1)
    room.cut = False
    a, b = room.run(2)
    assert a.trials[0][2:] == ("link_lost", False) and a.is_marked(0)
    assert a.trials[1:] == b.trials and b.trials[0][0] == 1


def test_a_pause_on_one_rig_holds_all_and_only_the_leader_moves_on():
    room = Room()
    a, b = room.run(0.8)
    b.runner.pause(1000.8)
    room.run(2)
    assert [t[2:] for t in a.trials + b.trials] == [("partner_paused", False), ("paused", False)]
    with pytest.raises(InputError, match="Rig a keeps the schedule"):
        b.runner.next_condition(1002.8)


def test_the_eye_stays_with_the_animal_whose_trial_is_called():
    room = Room(experiment=Meeting(start_zone=CylinderZone(radius_m=0.03)))
    a, _ = room.bowls
    while not a.runner.stance(0).call and room.frame < 100:
        room.run(STEP_S)
    a.animals = {7: ((0.08, 0, -0.03), (SPEED, 0, 0)), 8: ((-0.01, 0, -0.03), (SPEED, 0, 0))}
    focal_ids = {room.run(STEP_S)[0].runner.state.focal_id for _ in range(15)}
    assert focal_ids == {7} and a.runner.status()["phase"] == "trial"


def test_a_modelled_partner_is_given_its_gain_in_speed():
    class Slowing(Experiment):
        def step(self, trial, animal):
            velocity = (0, 0.02 * trial.elapsed_s - 0.05, 0)
            trial.show(PartnerFish())
            trial.set_partners(Partner("model", Pose((0, 0, -0.02)), velocity))

    run = dry_run(Slowing(), RIG, lambda t: (0.01 * t, 0, -0.03), 1)
    (partner,) = read_cast(run.shown(run.trials[0])[50].arrays)
    assert partner.speed_gain_m_per_s2 == pytest.approx(-0.02)


def test_a_replay_shows_the_partner_of_the_earlier_trial_and_not_the_live_one():
    class Yoked(Meeting):
        conditions = {"live": {}, "yoked": {"replay_of": "live"}}
        order = "sequential"

    a, _ = Room(experiment=Yoked()).run(3.2)
    rows = [row for row in a.log.rows["trial_values"] if row["name"] == "b.x"]
    live, yoked = ([r["value"] for r in rows if r["trial"] == trial][:49] for trial in (0, 1))
    assert yoked == pytest.approx(live) and np.ptp(live) > 0.9 * SPEED


@pytest.mark.parametrize(
    ("plan", "said"),
    [
        ({"seed": 6}, "seed (6 there, 5 here). Give all the same --seed"),
        ({"condition": "one"}, "settings. Give all the same --set"),
        ({"experiment": Choice.of(Meeting(trial_s=2))}, "settings"),
        ({"experiment": Choice(name="other")}, "experiment (other there, meeting here)"),
    ],
)
def test_a_rig_that_runs_something_else_is_refused(plan, said):
    a, b = Room(last_plan=plan).run(1)
    assert a.runner.status()["phase"] == b.runner.status()["phase"] == "waiting"
    assert [said in event["message"] for event in a.log.rows["events"]] == [True]


def test_damaged_datagrams_and_other_versions_are_refused():
    room = Room()
    a, _ = room.run(0.8)
    sent = json.loads(room.post[-1][2])
    older = {**sent, "terms": {**sent["terms"], "version": "0.0"}, "unknown": 1}
    for index, data in enumerate([older, [], {**sent, "animal": [1]}, {**sent, "sent_s": "x"}]):
        assert a.wire.take("b", json.dumps(data).encode(), 100.0 * (index + 1)) is None
    assert a.wire.take("b", b"\xff", 1000.0) is None
    said = [event["message"] for event in a.log.rows["events"]]
    assert len(said) == 5 and "Install the same version" in said[0]


@pytest.mark.parametrize("address", ["0.0.0.0:7400", "127.0.0.1", "host:1", "127.0.0.1:7400"])
def test_each_rig_needs_an_address_of_its_own(address):
    with pytest.raises(ValueError, match="address"):
        Link(name="a", rigs={"a": "127.0.0.1:7400", "b": address})


def test_a_partner_from_a_file_follows_it_and_its_end_ends_the_trial(tmp_path):
    class FromFile(Experiment):
        track: RecordedPartner

        def step(self, trial, animal):
            trial.show(PartnerFish())
            trial.set_partners(self.track.at(trial), Partner("still", Pose((0, 0, -0.02))))

    (file := tmp_path / "track.csv").write_text("time,x,y,z\n10,0,0,-0.03\n11,0,0.04,-0.03\n")
    run = dry_run(FromFile(track={"file": file}), RIG, lambda t: (0.01 * t, 0, -0.03), 1.3)
    trial = run.trials[0]
    assert (trial.reason, trial.end_s - trial.start_s) == ("replay_ended", pytest.approx(1))
    recorded, still = read_cast(run.shown(trial)[50].arrays)
    assert recorded.position_m == pytest.approx((0, 0.02, -0.03)) and still.source == "model"
    assert recorded.velocity_m_per_s == pytest.approx((0, 0.04, 0))
    assert recorded.pose.heading_rad == pytest.approx(np.pi / 2)
