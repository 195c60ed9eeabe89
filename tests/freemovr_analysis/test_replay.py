"""A simulated run with a user's plugin and injected faults, replayed and reported."""

import hashlib
import itertools
import json
import os
import shutil
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import typer
from PIL import Image
from typer.testing import CliRunner

from freemovr import InputError, Recording
from freemovr.formats.manifest import read_manifest, write_manifest
from freemovr.rig.displays import SHADER_VARIABLE
from freemovr_analysis import Study, write_report
from freemovr_analysis.replay import Replay, UntrustedError, write_replay
from freemovr_analysis.replay.views import views
from freemovr_cli.commands.replay import command as replay_command
from freemovr_cli.plan_options import make_plan
from freemovr_sim import simulate
from support.cuda_cases import agree_in_level_or_light
from support.cuda_stand_in import has_real_driver, standing_in
from support.rigs import CYLINDER, Beamer, write_rig

PLUGIN = """
import os
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from freemovr import Experiment, ExistingPath, Live, Ramp, Sphere, Texture, World
from freemovr.exhibits import Note, Plot, Video

Path(os.environ["RAN"]).touch()


class Gallery(World):
    picture: ExistingPath
    y_m: Live[Ramp] = Ramp()

    def build(self, scene):
        scene.background = "white"
        scene.add(Sphere(name="ball", diameter_m=0.1, texture=Texture(self.picture)))
        scene.add(Sphere(name="dot", diameter_m=0.06, colour="black"))

    def pose(self, scene, moment):
        scene["ball"].position_m = (0.25, self.y_m.at(moment.time_s), 0.45)
        scene["dot"].position_m = (0.2, *moment.arrays["dot_m"])


class Tour(Experiment):
    conditions = {name: {"lag_s": 0.03 * (name == "b")} for name in "abcde"}
    order = "sequential"
    repeats = 1
    trial_s = 0.4
    rest_s = 0.1
    picture: ExistingPath

    def start(self, trial):
        trial.show(Gallery(picture=self.picture, y_m=Ramp(rate=0.1, reference_s=trial.now_s)))
        trial.lag_s = trial.condition.lag_s

    def step(self, trial, animal):
        trial.stream(dot_m=trial.rng.normal((0, 0.6), 0.001))

    @classmethod
    def report(cls, recording):
        yield Note(f"It had {len(recording['trials'])} trials.")
        yield Plot("A line", Figure().subplots().plot([0, 1])[0].figure)
        yield Video("A fade", (np.full((48, 64, 3), 25 * i, np.uint8) for i in range(10)), fps=5)
        raise KeyError("last")
"""
ADDED, LATE, STALLED = 1, 2, 3


def digest(pixels):
    return hashlib.sha256(pixels.tobytes()).hexdigest()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Its rig, plugin and texture are deleted afterwards, and the recording is moved."""
    folder = tmp_path_factory.mktemp("replay")
    lab = folder / "my lab é"
    lab.mkdir()
    write_rig(
        lab,
        CYLINDER,
        [Beamer("front", (-0.3, 0, 0.5), (0.5, 0, 0.5), 110, (160, 120))],
        rendering={"cube_px": 256},
        simulation={
            "stalls": [{"at_s": 1.75, "duration_s": 0.05}],
            "lags": [{"at_s": 1.0, "duration_s": 0.42, "delay_s": 0.03}],
        },
    )
    (lab / "tour.py").write_text(PLUGIN)
    noise = np.random.default_rng(0).integers(0, 255, (8, 8, 3), np.uint8)
    Image.fromarray(noise).save(lab / "noise.png")
    drawn = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAN", str(folder / "ran"))
        plan = make_plan(
            str(lab / "rig.yaml"),
            str(lab / "tour.py"),
            animal="waypoints",
            seconds=2.7,
            seed=3,
            settings=[f"picture={lab / 'noise.png'}"],
            animal_settings=["points=[[0, -0.1, -0.4, 0.5], [2.7, 0, 0.4, 0.55]]"],
        )
        simulate(
            plan,
            folder / "first",
            draw_all=True,
            on_frame=lambda display, r: drawn.update({r.count: digest(display.read_pixels())}),
        )
        shutil.rmtree(lab)
        yield SimpleNamespace(
            folder=(folder / "first").rename(folder / "moved"), drawn=drawn, ran=folder / "ran"
        )


def test_replayed_frames_are_the_first_ones_bit_for_bit(run):
    with Replay(run.folder, trust_plugins=True) as replay:
        again = {record.count: digest(pixels) for record, pixels in replay.frames()}
        assert not replay.notes
    assert again == run.drawn
    assert len(set(again.values())) > 200


def test_a_replay_warps_as_its_run_did_and_an_older_one_by_the_shader(tmp_path, monkeypatch):
    beamer = Beamer("front", (-0.3, 0, 0.5), (0.5, 0, 0.5), 110, (160, 120))
    write_rig(tmp_path, CYLINDER, [beamer])
    rig = str(tmp_path / "rig.yaml")
    plan = make_plan(rig, "figure_eight", animal="wanderer", seconds=0.6, seed=0)
    plan, drawn = plan.changed(condition="texture"), {"0": [], "1": []}

    def replayed(folder):
        with Replay(folder) as replay:
            return [digest(pixels) for _, pixels in replay.frames()]

    def keep(display, record):
        drawn[os.environ[SHADER_VARIABLE]].append(digest(display.read_pixels()))

    for shader, other in "01", "10":
        monkeypatch.setenv(SHADER_VARIABLE, shader)
        simulate(plan, tmp_path / shader, on_frame=keep)
        monkeypatch.setenv(SHADER_VARIABLE, other)
        assert replayed(tmp_path / shader) == drawn[shader]
    assert len(set(drawn["1"])) > 10
    older = read_manifest(tmp_path / "0")
    del older["soft_warp"]
    write_manifest(tmp_path / "0", older)
    assert replayed(tmp_path / "0") == drawn["1"]


@pytest.mark.skipif(has_real_driver(), reason="the stand-in cannot load beside NVIDIA's driver")
def test_a_replay_through_the_cuda_kernels_on_the_host_shows_the_same(run):
    def first_frames(backend):
        with Replay(run.folder, backend=backend, trust_plugins=True) as replay:
            return np.array([pixels for _, pixels in itertools.islice(replay.frames(), 12)], int)

    with standing_in() as stand_in:
        expected = first_frames(None)
        assert np.ptp(expected) > 50 and not stand_in.launches
        assert agree_in_level_or_light(first_frames("cuda"), expected, gamma=2.2)
        assert stand_in.launches[-12:] == ["Warp"] * 12


def test_the_report_recovers_lag_and_stall_and_marks_only_their_trials(run):
    summary = write_report(run.folder, trust_plugins=True)
    trials = summary["trial_grades"]
    assert summary["marked_trials"] == [LATE, STALLED] and len(trials) == 5
    for key, affected, expected_ms, within_ms in (
        ("measured_lag_ms", ADDED, 30, 3),
        ("added_lag_ms", ADDED, 30, 1e-6),
        ("extra_latency_ms", LATE, 30, 3),
        ("longest_stall_ms", STALLED, 50, 1e-6),
    ):
        expected = [expected_ms * (trial == affected) for trial in range(5)]
        found = [trial[key] for trial in trials]
        if key == "measured_lag_ms":
            expected[LATE] = 3  # its tracks are 53 ms old, and prediction stops at 50
        assert found == pytest.approx(expected, abs=within_ms), key
    assert "latency" in trials[LATE]["marks"] and trials[STALLED]["marks"] == "stall of 50 ms"
    assert summary["late_frames"] == 1 and summary["tracking_rms_mm"] < 1

    page = (run.folder / "report.html").read_text()
    assert summary["animation_frames"] >= 5
    assert "It had 5 trials." in page and "A line" in page and "data:video/webm" in page
    [note] = summary["notes"]
    assert "tour.py, line" in note and "KeyError: 'last'" in note


def test_no_code_from_a_recording_runs_unless_it_is_trusted(run, tmp_path):
    folder = shutil.copytree(run.folder, tmp_path / "stranger")
    run.ran.unlink(missing_ok=True)
    command = typer.Typer()
    command.command()(replay_command)
    refusal = CliRunner().invoke(command, [str(folder)]).exception
    assert isinstance(refusal, UntrustedError) and "--trust-plugins" in str(refusal)
    assert "give its file as --plugins" in str(refusal)
    summary = write_report(folder)
    assert not run.ran.exists() and not (folder / "replay").exists()
    assert summary["trials"] == 5 and all("--trust-plugins" in note for note in summary["notes"])
    assert len(summary["notes"]) == 2
    with pytest.raises(UntrustedError), Replay(folder) as replay:
        next(replay.frames())

    [copy] = folder.rglob("tour.py")
    copy.write_text(PLUGIN.replace('"black"', '"red"'))
    with pytest.raises(InputError, match="has changed since it was recorded"):
        write_replay(folder, trust_plugins=True)
    result = write_replay(folder, plugins=[copy], trial=0, start_s=0.1, seconds=0.05)
    assert "is not the source that was recorded" in result["notes"][0]


def test_the_delivered_view_is_the_intended_one_except_in_a_stall(run):
    def apart_deg(view):
        """Between the azimuths of the black dot, the only thing above the eye."""
        rows = slice(135, 178)
        dark = [picture[rows, 270:450].max(2) < 25 for picture in (view.intended, view.delivered)]
        return abs(np.diff([np.nonzero(mask)[1].mean() for mask in dark])[0]) / 2

    with Study(run.folder) as study, Replay(run.folder, trust_plugins=True) as replay:
        calm, stalled = views(study, replay, [1.70, 1.805], 720)
        assert calm.caption == "1.70 s: trial 3, d"
    assert apart_deg(calm) < 0.5 and apart_deg(stalled) > 1.5


def test_the_command_writes_a_video_and_the_frames(run, freemovr, tmp_path):
    options = ["--trial", 4, "--seconds", 0.2, "--every-frame", "--trust-plugins", "--json"]
    result = json.loads(freemovr("replay", run.folder, "--out", tmp_path / "out", *options).stdout)
    saved = sorted((tmp_path / "out/frames/front").iterdir())
    assert len(saved) == result["frames"] == 24
    for path in saved:
        assert digest(np.asarray(Image.open(path))) == run.drawn[int(path.name.split("_")[0])]
    video = cv2.VideoCapture(result["video"])
    reads = [video.read() for _ in range(5)]
    assert [found for found, _ in reads] == [True] * 4 + [False] and reads[3][1].std() > 30


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trial": 9}, "no trial 9. Choose from 0 to 4"),
        ({"start_s": 99}, "--start-s must lie between"),
        ({"seconds": float("nan")}, "--seconds is nan"),
        ({"fps": 0}, "--fps is 0"),
    ],
)
def test_a_wrong_span_is_refused(run, options, message):
    with pytest.raises(InputError, match=message):
        write_replay(run.folder, trust_plugins=True, **options)
    assert not (run.folder / "replay").exists()


def test_the_recording_holds_what_it_takes_to_redo_it(run):
    recording = Recording(run.folder)
    [asset] = set(recording["assets"].itertuples(index=False))
    [copy] = run.folder.rglob("noise.png")
    assert asset.sha256 == hashlib.sha256(copy.read_bytes()).hexdigest()
    assert recording.manifest["plan"]["seed"] == 3 and "numpy" in recording.manifest["versions"]
    assert hashlib.sha256(PLUGIN.encode()).hexdigest() in recording.manifest["plugins"].values()
    assert recording.rig.displays[0].name == "front"
