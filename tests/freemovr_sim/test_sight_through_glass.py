"""What an eye in the rig `tank` sees, and what the record says of it."""

import numpy as np
import pandas as pd
import pytest

from freemovr import Pose, Recording, Spot, load_rig
from freemovr.plan import Choice, Plan
from freemovr_analysis import Study
from freemovr_analysis.fidelity import Parallax
from freemovr_analysis.replay.player import Replay
from freemovr_analysis.replay.views import views
from freemovr_analysis.true_error import TrueError
from freemovr_experiment.coverage import Coverage
from freemovr_plugins.animals.vision import Panorama, dark_figures
from freemovr_sim import simulate
from support.drawing import scene_of, towards
from support.rigs import changed_rig, normalised
from support.tanks import BOX, TANK, seen_through

BALL_M = (0.7, 0.25, -0.03)
PLUGIN = f"""
from freemovr import Experiment, Sphere, World

class Ball(World):
    def build(self, scene):
        scene.background = "white"
        scene.add(Sphere({BALL_M}, diameter_m=0.06, colour="black"))

class ShowBall(Experiment):
    def start(self, trial):
        trial.show(Ball())
"""
FILM = (0.006, 1.52)


def swim(folder, **sections):
    """The recording, each body and picture that the fish had, and some frames as drawn."""
    (folder / "ball.py").write_text(PLUGIN)
    looks, drawn, see = [], {}, Panorama.see

    def noted(eye, habitat, body):
        looks.append((body, see(eye, habitat, body)))
        return looks[-1][1]

    def keep(display, record):
        if record.count == 30:
            drawn[record.display] = record, display.renderer.read_pixels()

    sections["simulation"] = {"eye_source": "truth", **sections.get("simulation", {})}
    plan = Plan(
        rig=changed_rig(folder, "tank", **sections),
        experiment=Choice(name="show_ball"),
        animal=Choice(name="fish"),
        plugins=(folder / "ball.py",),
        seconds=0.5,
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Panorama, "see", noted)
        simulate(plan, folder / "run", on_frame=keep)
    return folder / "run", looks, drawn


@pytest.fixture(scope="module")
def corrected(tmp_path_factory):
    return swim(tmp_path_factory.mktemp("corrected"))


@pytest.fixture(scope="module")
def ignored(tmp_path_factory):
    return swim(tmp_path_factory.mktemp("ignored"), tank=None, simulation={"true_tank": BOX})


def seen_and_true_deg(run):
    """The ball's azimuth in the rig, as the fish last saw it, and along a straight line."""
    body, picture = run[1][-1]
    (figure,) = dark_figures(picture)
    x, y, _ = body.rotation @ towards(np.degrees(figure.azimuth_rad), 0)
    ahead_m = np.subtract(BALL_M, body.position_m)
    return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(ahead_m[1], ahead_m[0]))


def true_errors_deg(run):
    with Study(run[0]) as study:
        return pd.concat(study.fidelity()).groupby("display").true_error_deg


def test_a_fish_sees_a_ball_where_it_is(corrected):
    seen_deg, true_deg = seen_and_true_deg(corrected)
    assert seen_deg == pytest.approx(true_deg, abs=0.4)  # its receptors are a degree apart
    assert true_errors_deg(corrected).median().max() < 0.3  # from the lag


def test_a_rig_that_ignores_its_glass_is_degrees_off(ignored):
    seen_deg, true_deg = seen_and_true_deg(ignored)
    assert true_deg - seen_deg > 1.5
    least_deg = true_errors_deg(ignored).min()
    assert least_deg["side"] > 10 and 0.5 < least_deg["floor"] < 1.5  # no air before the film


def test_replay_is_exact_and_delivers_what_was_intended(corrected):
    folder, _, drawn = corrected
    with Study(folder) as study, Replay(folder, trust_plugins=True) as replay:
        for record, pixels in drawn.values():
            again = replay.on_screen([record.display_s + 1e-4])[0][record.display]
            assert np.array_equal(replay.draw(again), pixels)
        (pair,) = views(study, replay, [record.display_s + 1e-4], 720)
    intended, delivered = (np.argwhere(view.max(-1) < 20) for view in pair[1:3])
    assert len(intended) > 50
    assert delivered.mean(0) == pytest.approx(intended.mean(0), abs=0.2)


def test_past_the_critical_angle_only_a_stuck_screen_is_seen():
    rig, eye_m = load_rig("tank"), np.array((0.165, -0.1, -0.08))
    azimuths_deg = np.array((30, 48, 49.5, 60))
    ways = np.array([*towards(azimuths_deg, 0), towards(180, -20), towards(180, 20)])
    hits_m = TANK.first_hits(rig.surface.reach, eye_m, ways)
    assert np.isnan(hits_m[:, 0]).tolist() == [False, False, True, True, False, True]
    side = seen_through((1, 0, 0), [(0.005, 1.333), FILM, (0.01, 1)], eye_m, hits_m[:2])
    floor = seen_through((0, 0, -1), [(0.01, 1.333), FILM], eye_m, hits_m[4])
    assert np.array([*side, floor]) == pytest.approx(ways[[0, 1, 4]], abs=1e-8)
    assert [*hits_m[:2, 0], hits_m[4, 2]] == pytest.approx([0.186, 0.186, -0.096])


def test_a_monitor_is_drawn_for_its_own_wall_right_up_to_the_surface():
    """These rays end above the water's level, where the eye also sees through the surface."""
    eye_m, ways = (0.15, 0.0, -0.01), towards(10, np.linspace(18, 26, 9))
    hits_m = TANK.first_hits(load_rig("tank").surface.reach, eye_m, ways)
    assert (hits_m[:, 2] > 0).all() and TANK.sight(eye_m, hits_m) == pytest.approx(ways)


@pytest.mark.parametrize(("azimuth_deg", "on_screen"), [(44, True), (60, False)])
def test_a_stimulus_past_the_critical_angle_has_no_screen(azimuth_deg, on_screen):
    """Along straight lines, the monitor reaches to 80 degrees."""
    scene = scene_of(Spot(azimuth_deg, 0, diameter_deg=2, name="spot"))
    found = Coverage(load_rig("tank")).on_screen(scene, Pose((0.16, 0, -0.045)))
    assert found == {"spot": on_screen}


def test_the_records_angles_bound_those_of_bent_rays():
    rng, eye_m = np.random.default_rng(0), np.array((-0.05, 0.0, -0.08))
    points_m = np.column_stack([rng.normal((-0.05, 0), 0.02, (4000, 2)), np.full(4000, -0.096)])
    moves_m = 1e-6 * normalised(rng.normal(size=(4000, 3)))
    sight = seen_through((0, 0, -1), [(0.01, 1.333), FILM], eye_m, points_m)
    moved = seen_through(
        (0, 0, -1), [(0.01 + moves_m[:, 2:], 1.333), FILM], eye_m + moves_m, points_m
    )
    gains = Parallax(load_rig("tank").surface, TANK).gains(eye_m[None], [0.1, 1e6])[0]
    for distance_m, gain in zip((0.1, 1e6), gains, strict=True):
        meant = normalised(distance_m * sight - moves_m)
        assert 0.98 * gain < np.linalg.norm(moved - meant, axis=1).max() / 1e-6 < 1.001 * gain


def test_a_pixels_second_image_does_not_count_as_an_error(corrected):
    """Between two eyes 0.5 mm apart, the better wall for some pixel changes."""
    drawn_m = np.random.default_rng(0).uniform((0, -0.1, -0.07), (0.12, 0.1, -0.02), (300, 3))
    truth = TrueError(Recording(corrected[0]), [np.inf])
    assert truth.degrees(pd.Series(["side"] * 300), drawn_m, drawn_m + 0.0003).max() < 1
