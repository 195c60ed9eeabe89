"""Simulated animals that respond to an output."""

import math

import numpy as np
import pynwb
import pytest

from freemovr import Habitat, InputError, Log, Recording, load_rig
from freemovr_analysis import Study
from freemovr_analysis.export import export
from freemovr_analysis.report.triggers import triggers
from freemovr_plugins.animals import Fish, Fly, Mouse, Wanderer
from support.rigs import changed_rig
from support.ros import own_network

ANIMALS = [(Fly, "flycave"), (Wanderer, "flycave"), (Fish, "fishvr"), (Mouse, "mousemaze")]


def path(kind, rig, response, level=lambda time_s: 1 <= time_s < 2, seconds=3, seed=1):
    blind = {} if kind is Wanderer else {"eyes_covered": True}
    habitat = Habitat(load_rig(rig).arena, 0.01, np.random.default_rng(seed), Log(), None)
    life, poses = kind(response=response, **blind).live(habitat), []
    for frame in range(round(100 * seconds)):
        habitat.time_s, habitat.levels = frame / 100, {"led": float(level(frame / 100))}
        poses += next(life)
    places_m = np.array([pose.position_m for pose in poses])
    assert (habitat.arena.clearance_m(places_m) > 0).all()
    return places_m[:, :2], np.unwrap([pose.heading_rad for pose in poses])


@pytest.mark.parametrize(("kind", "rig"), ANIMALS)
def test_it_freezes_or_turns_after_its_latency_and_is_unchanged_before(kind, rig):
    plain_m, plain_rad = path(kind, rig, None)
    frozen_m, _ = path(kind, rig, {"to": "led", "speed_factor": 0, "latency_s": 0.2})
    assert (frozen_m[:120] == plain_m[:120]).all()
    assert math.dist(frozen_m[160], frozen_m[219]) < 1e-5 < math.dist(frozen_m[230], frozen_m[-1])
    _, turned_rad = path(kind, rig, {"to": "led", "turn_deg": 60, "latency_s": 0})
    anyway_rad = plain_rad[100 if kind is Wanderer else 112]  # only it stops steering meanwhile
    assert math.degrees(turned_rad[112] - anyway_rad) == pytest.approx(60, abs=0.1)
    path(kind, rig, {"to": "led", "turn_deg": 90, "speed_factor": 10}, lambda t: t % 1 < 0.7, 10)


def test_the_effect_follows_its_probability_and_the_intensity():
    response = {"to": "led", "speed_factor": 0, "probability": 0.7, "lasts_s": 0.4, "latency_s": 0}
    places_m, _ = path(Fly, "flycave", response, lambda t: 0.5 * (round(t * 100) % 80 == 1), 80)
    shares = np.linalg.norm(np.diff(places_m, axis=0), axis=1)[39::80] / 0.0025
    slowed = np.isclose(shares, 0.5, atol=0.01)
    assert 0.55 < slowed.mean() < 0.85 and np.median(shares[~slowed]) == pytest.approx(1, abs=0.01)
    with pytest.raises(InputError, match=r"no output 'lde'.*led"):
        path(Fly, "flycave", {"to": "lde"})


@pytest.mark.ros
def test_an_analysis_of_the_recording_finds_it_in_one_process_and_over_ros(freemovr, tmp_path):
    sections = {"outputs": {"opto": {"topic": "opto"}}, "simulation": {"eye_source": "truth"}}
    rig = changed_rig(tmp_path / "rig", keep_displays=1, **sections)
    trigger = "trigger={after_s: 0.2, repeat: true, refractory_s: 0.5, treatments: [light]}"
    chosen = (rig, "--experiment", "triggered", "--set", trigger, "--set", "loom_s=0.1")
    animal = ("--animal", "wanderer", "--animal-set", "response={to: opto, speed_factor: 0}")
    options = (*chosen, *animal, "--seconds", 2.1, "--seed", 3)
    freemovr("simulate", *options, "--out", tmp_path / "direct")
    with own_network():
        freemovr("run", *options, "--dashboard", "off", "--out", tmp_path / "ros")
    direct = Recording(tmp_path / "direct")
    assert Recording(tmp_path / "ros")["truth"].equals(direct["truth"])
    tracks = direct["kalman_estimates"].set_index("frame")
    events = direct["trial_events"]
    speeds = np.linalg.norm(tracks.loc[events.frame + 30, ["xvel", "yvel"]], axis=1)
    assert len(events) == 4 and ((speeds < 0.01) == (events.treatment == "light")).all()
    with Study(direct.folder) as study:
        [grid] = triggers(study).blocks
    assert [row[2:4] for row in grid.rows] == [("light", 2), ("sham", 2)]
    export(direct.folder, tmp_path / "run.nwb")
    with pynwb.NWBHDF5IO(tmp_path / "run.nwb") as file:
        exported = file.read().acquisition["trial_events"].to_dataframe()
    delays_s = (events.last_display_s - events.time_s).tolist()
    assert (exported.last_display_s - exported.time_s).tolist() == pytest.approx(delays_s)
