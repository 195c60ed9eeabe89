"""Each built-in experiment is simulated on its rig, and judged by the light on the screen."""

from dataclasses import dataclass

import numpy as np
import pytest

from display_server import Display
from freemovr import Recording
from freemovr.arrays import unit, wrap_angle
from freemovr.plan import Choice, Plan
from freemovr.plugins import Plugins
from freemovr.projection import projector_maps
from freemovr.recording import Log
from freemovr.rig import find_rig, load_rig
from freemovr.tables.loop_tables import frame_from_row, world_state_from_row
from freemovr_analysis import Study
from freemovr_sim import simulate


@dataclass
class Shot:
    """The well-lit projector pixels of one moment, as the true animal sees them."""

    time_s: float
    eye_m: np.ndarray
    points_m: np.ndarray
    colours: np.ndarray

    @property
    def light(self):
        return self.colours.mean(1)

    @property
    def directions(self):
        return unit(self.points_m - self.eye_m)

    @property
    def azimuths_rad(self):
        return np.arctan2(self.directions[:, 1], self.directions[:, 0])

    def degrees_from(self, target_m):
        cosines = self.directions @ unit(np.subtract(target_m, self.eye_m))
        return np.degrees(np.arccos(cosines.clip(-1, 1)))

    def on_plane_m(self, z_m):
        return self.eye_m + self.directions * (z_m - self.eye_m[2]) / self.directions[:, 2:]


class Film:
    def __init__(self, folder, rig, experiment, points, size_m, **settings):
        self.points, self.rig = np.array(points), load_rig(rig)
        plan = Plan(
            rig=find_rig(rig),
            experiment=Choice(
                name=experiment,
                settings={"order": "sequential", "repeats": 1, "rest_s": 0, **settings},
            ),
            animal=Choice(name="waypoints", settings={"points": points, "size_m": size_m}),
            seconds=self.points[-1, 0],
        )
        simulate(plan, folder)
        self.recording = Recording(folder)
        trials = self.recording["trials"]
        assert set(trials.reason) <= {"timeout", "visited"}
        self.trials = {row.condition: row for row in trials.itertuples()}
        self.frames, self.states = self.recording["frames"], self.recording["world_states"]
        self.displays = {
            name: Display(self.rig, name, Plugins(), Log(), projector_map=light)
            for name, light in projector_maps(self.rig).items()
        }

    def eye_m(self, time_s):
        heads = self.recording["true_heads"]
        times_s = heads.frame / self.rig.cameras.frame_rate_hz
        return np.array([np.interp(time_s, times_s, heads[axis]) for axis in "xyz"])

    def shot(self, condition, elapsed_s):
        time_s, points, colours = self.trials[condition].start_s + elapsed_s, [], []
        for name, display in self.displays.items():
            frames = self.frames[self.frames.display == name]
            row = frames.iloc[np.abs(frames.display_s - time_s).argmin()]
            [state] = self.states[self.states.number == row.state].itertuples()
            assert (row.status, state.trial) == ("world", self.trials[condition].trial)
            image = display.redraw(
                frame_from_row(row.to_dict(), "simulated"), world_state_from_row(state, "simulated")
            )
            light = display.projector_map
            weight, lit = light.weight[::2, ::2], light.weight[::2, ::2] > 0.2
            points.append(light.points_m[::2, ::2][lit])
            colours.append(light.response.light(image[::2, ::2][lit] / 255) / weight[lit, None])
        return Shot(row.display_s, self.eye_m(row.display_s), np.vstack(points), np.vstack(colours))

    def values(self, condition, name):
        values = self.recording["trial_values"]
        return values[(values.trial == self.trials[condition].trial) & (values.name == name)]


@pytest.fixture
def film(tmp_path):
    films = []

    def make(*arguments, **settings):
        films.append(Film(tmp_path / "run", *arguments, **settings))
        return films[-1]

    yield make
    for display in films[0].displays.values() if films else ():
        display.close()


FLY_M, FISH_M, MOUSE_M = (0.003, 0.0015, 0.0015), (0.01, 0.002, 0.002), (0.07, 0.03, 0.03)


def agreement(shot, expected_white, where=slice(None)):
    return np.mean(((shot.light > 0.5) == expected_white)[where])


@pytest.mark.parametrize(
    ("rig", "points", "place_m", "radius_m"),
    [
        ("flycave", [(0, -0.1, 0.1, 0.5), (0.6, 0.0, 0.2, 0.55)], (0.25, 0), 0.025),
        ("walking", [(0, -0.01, 0.01, 0.001), (0.6, 0, 0.02, 0.001)], (0.02, 0), 0.002),
    ],
)
def test_virtual_post(film, rig, points, place_m, radius_m):
    run = film(rig, "virtual_post", points, FLY_M, trial_s=0.2)
    shot = run.shot("post", 0.15)
    dx, dy = place_m - shot.eye_m[:2]
    off_rad = wrap_angle(shot.azimuths_rad[shot.light < 0.5] - np.arctan2(dy, dx))
    half_rad = np.arcsin(radius_m / np.hypot(dx, dy))
    assert [off_rad.min(), off_rad.max()] == pytest.approx([-half_rad, half_rad], abs=0.02)
    assert run.shot("none", 0.15).light.min() > 0.95


def wall_is_white(shot, eye_m):
    """Casts rays from that eye, through the screen, to checks of 16 by 8 at a radius of 0.2 m."""
    rays = shot.points_m - eye_m
    a, b = (rays[:, :2] ** 2).sum(1), rays[:, :2] @ eye_m[:2]
    reach = (-b + np.sqrt(b * b - a * (eye_m[:2] @ eye_m[:2] - 0.2**2))) / a
    x, y, z = (eye_m + reach[:, None] * rays).T
    return (np.floor(np.arctan2(y, x) / (np.pi / 8)) + np.floor(z * 8)) % 2 == 0


def test_confinement_draws_the_walls_from_where_the_fly_was(film):
    run = film(
        "flycave", "confinement", [(0, -0.08, 0.03, 0.2), (1.5, 0.08, 0, 0.8)], FLY_M, trial_s=0.3
    )
    lags_s = np.array([-0.02, 0, 0.01, 0.02, 0.04, 0.1, 0.18, 0.2, 0.22])
    for condition, lag_s in {"lag_0": 0, "lag_20": 0.02, "lag_200": 0.2}.items():
        shot = run.shot(condition, 0.28)
        scores = [agreement(shot, wall_is_white(shot, run.eye_m(shot.time_s - s))) for s in lags_s]
        assert (lags_s[np.argmax(scores)], max(scores)) == (lag_s, pytest.approx(1, abs=0.03))
    assert run.shot("no_walls", 0.2).light == pytest.approx(0.5, abs=0.02)


def turned_rad(first, second):
    """From the phase of the 8 stripe pairs round the eye, in the two rows of checks beside it."""

    def phase(shot):
        rise_m = 0.5 * shot.directions[:, 2] / np.hypot(*shot.directions[:, :2].T)
        z_m = shot.eye_m[2] + rise_m - 0.5
        weight = np.sign(z_m) * (np.abs(np.abs(z_m) - 0.15) < 0.08)
        return np.sum(weight * (shot.light - 0.5) * np.exp(8j * shot.azimuths_rad))

    return np.angle(phase(second) / phase(first)) / 8


@pytest.mark.parametrize("side", [1, -1])
def test_figure_eight_turns_the_scenery_towards_the_path(film, side):
    # The fly heads along +x, 0.2 m to one side of a path, whose nearest point is its start.
    path = {"points_m": [(0.1, 0.2 * side), (0.4, 0.2 * side)]}
    points = [(0, -0.2, 0, 0.5), (1, 0.0, 0, 0.5)]
    run = film("flycave", "figure_eight", points, FLY_M, trial_s=0.25, path=path)
    first, second = run.shot("texture", 0.14), run.shot("texture", 0.22)
    bearing_rad = np.arctan2(0.2 * side, 0.1 - first.eye_m[0])
    expected_rad = 4 * bearing_rad * (second.time_s - first.time_s)
    assert turned_rad(first, second) == pytest.approx(expected_rad, rel=0.15)
    still = run.shot("zero_gain", 0.14), run.shot("zero_gain", 0.22)
    assert still[0].light.std() > 0.4
    assert turned_rad(*still) == pytest.approx(0, abs=0.01)
    assert run.shot("grey", 0.2).light == pytest.approx(0.5, abs=0.02)


def test_elevated_maze_has_depth_only_with_parallax(film):
    # The camera sees the empty maze first, as on a rig. From x = y = 0 the two floors look alike.
    points = [
        (0, 0, 5, 0.33),
        (0.091, 0, 5, 0.33),
        (0.099, -0.1, 0.02, 0.33),
        (1.1, 0, -0.03, 0.33),
    ]
    run = film("mousemaze", "elevated_maze", points, MOUSE_M, trial_s=0.18)

    def floor_is_white(shot, depth_m):
        checks = np.floor(shot.on_plane_m(0.33 - depth_m)[:, :2] / (depth_m / 4))
        return checks.sum(1) % 2 == 0

    for condition, sign in {"shallow_left": -1, "shallow_right": 1}.items():
        shot = run.shot(condition, 0.15)
        shallow = sign * shot.on_plane_m(0.13)[:, 0] > 0
        for where, depth_m, other_m in ((shallow, 0.2, 0.4), (~shallow, 0.4, 0.2)):
            assert agreement(shot, floor_is_white(shot, depth_m), where) > 0.93
            assert agreement(shot, floor_is_white(shot, other_m), where) < 0.75
    flat = [run.shot(f"no_parallax_{side}", s) for side in ("left", "right") for s in (0.06, 0.17)]
    assert flat[0].light.std() > 0.4
    with Study(run.recording.folder) as study:
        assert study.graded_trials().grade.tolist()[2:] == ["good", "good"]
    assert all(agreement(shot, flat[0].light > 0.5) > 0.99 for shot in flat)


def test_portals_change_the_world_unless_they_are_shams(film):
    # The fish swims in and out of the portal at x = 0.06, once in each trial.
    points = [(0.4 * i, 0.046 if i % 2 else 0.016, 0.005, -0.03) for i in range(9)]
    run = film("fishvr", "portals", points, FISH_M, visit_s=0.1, rest_s=0.2)

    def green(shot):
        return shot.colours[:, 1] > 2 * shot.colours[:, 0] + 0.1

    def before_and_after(condition):
        entered_s = run.values(condition, "choice_s").value.item()
        return run.shot(condition, 0.05), run.shot(condition, entered_s + 0.07)

    for condition, side in {"plants_left": -1, "plants_right": 1}.items():
        lobby, _ = before_and_after(condition)
        assert (side * lobby.directions[green(lobby), 0]).min() > 0
        assert run.values(condition, "chose_plants").value.item() == (side > 0)
    checks, plants = before_and_after("plants_left")[1], before_and_after("plants_right")[1]
    assert not green(checks).any() and checks.light.std() > 0.4
    assert 0.03 < green(plants).mean() < 0.5
    assert len(np.unique(np.floor(plants.azimuths_rad[green(plants)] / (np.pi / 4)))) >= 6
    # In a sham, the fish is now inside the portal's own wall.
    assert green(before_and_after("sham_right")[1]).mean() > 0.9


def test_the_leader_turns_back_for_its_follower_as_omega_grows(film):
    points = [(0, 0.08, 0, -0.015), (3.6, 0.075, 0.002, -0.015)]
    run = film("fishvr", "leader", points, FISH_M, trial_s=0.8, z_m=-0.04, head_start_m=0.015)
    apart_m = {}
    for condition in ("omega_0", "omega_1", "omega_2"):
        shot = run.shot(condition, 0.78)
        leader_m = shot.on_plane_m(-0.04)[shot.light < 0.5].mean(0)
        apart_m[condition] = np.hypot(*(leader_m - shot.eye_m)[:2])
        if condition == "omega_0":
            assert np.hypot(*leader_m[:2]) == pytest.approx(0.08, abs=0.004)
    assert apart_m["omega_0"] == pytest.approx(0.015 + 0.04 * 0.78, abs=0.004)
    assert apart_m["omega_0"] > apart_m["omega_1"] + 0.002 > apart_m["omega_2"] + 0.004
    assert run.shot("invisible", 0.5).light.min() > 0.95


def test_looming_starts_in_its_zone_and_grows_as_an_approach_would(film):
    disc = {"half_size_over_speed_s": 0.02}
    conditions = {
        "looming": {"start_deg": 8, "end_deg": 60, **disc},
        "receding": {"start_deg": 60, "end_deg": 8, **disc},
        "none": {"colour": "white"},
    }
    points = [(0, -0.16, 0, 0.5), (1.2, 0.08, 0, 0.5)]
    run = film("flycave", "looming", points, FLY_M, trial_s=0.25, conditions=conditions)
    assert run.trials["looming"].start_s == pytest.approx(0.2, abs=0.025)
    for condition, start_deg, sign in (("looming", 8, -1), ("receding", 60, 1)):
        side = 1 if run.values(condition, "from_left").value.item() else -1
        for elapsed_s in (0.05, 0.22):
            shot = run.shot(condition, elapsed_s)
            moved_s = sign * (shot.time_s - run.trials[condition].start_s)
            radius_deg = np.degrees(
                np.arctan(0.02 / (0.02 / np.tan(np.radians(start_deg / 2)) + moved_s))
            )
            dark = shot.light < 0.5
            centre = unit(shot.directions[dark].mean(0))
            assert centre @ (0, side, 0) > 0.98
            angles_deg = shot.degrees_from(shot.eye_m + centre)
            assert angles_deg[dark].max() == pytest.approx(radius_deg, abs=1)
    assert run.shot("none", 0.2).light.min() > 0.95
