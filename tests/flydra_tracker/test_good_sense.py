"""What is an animal and what is not, without tuning."""

import cv2
import numpy as np
import pytest

from freemovr.rig.tracking import DetectorSettings
from support.animals import Film, on_floor
from support.following import errors, follow

WALK = [on_floor("mouse", 100 + 2 * n, 120) for n in range(80)]
STILL = on_floor("mouse", 170, 110, 40)


def cable(image, n):
    cv2.line(image, (0, 0), (100 + 2 * n - 8, 120), 30, 2)


def reflection(film, n):
    return film.image(WALK[n], on_floor("mouse", 100 + 2 * n, 190, opacity=0.3))


DISTRACTIONS = {
    "specks": lambda film, n: film.image(WALK[n], marks=[(20 * k, 30, 1, 20) for k in range(9)]),
    "glints": lambda film, n: film.image(WALK[n], marks=[(60 + n % 3, 200, 3, 255)][: n % 7]),
    "droppings": lambda film, n: film.image(WALK[n], marks=[(70, 120, 2, 30)][: n > 20]),
    "a shadow": lambda film, n: film.image(WALK[n], shadow=0.3),
    "a reflection": reflection,
    "a cable": lambda film, n: (image := film.image(WALK[n]), cable(image, n))[0],
    "a stain": lambda film, n: film.image(WALK[n], marks=[(250, 200, 11, 50)][: n > 30]),
}


@pytest.mark.parametrize("distraction", DISTRACTIONS)
def test_only_the_animal_gets_a_track(distraction):
    film = Film()
    frames = [film.image(), *(DISTRACTIONS[distraction](film, n) for n in range(1, 80))]
    rows = follow(frames, "mouse")
    eye, gaze_deg = errors(rows, WALK)
    assert rows.obj_id.nunique() == 1 and len(rows) > 75
    assert len(rows.attrs["said"]) == (distraction == "a reflection")
    assert np.median(eye) < 0.06 and gaze_deg.max() < 90


def test_a_marker_is_still_followed_where_no_body_ever_shows():
    film = Film(floor=20, grey=200)
    frames = [film.image(marks=[(40 + 2 * n, 100, 1, 250)][: bool(n)]) for n in range(40)]
    rows = follow(frames, "mouse")
    assert rows.obj_id.nunique() == 1 and len(rows) > 35 and not rows.doubtful.iloc[-1]


def test_a_speck_is_doubtful_even_while_the_animal_hides():
    film = Film()
    frames = [
        film.image(*[WALK[n]][: 0 < n < 30 or n > 55], marks=[(250, 200, 1, 20)][: n > 10])
        for n in range(80)
    ]
    rows = follow(frames, "mouse", body_length_m=None)
    on_speck = np.stack(rows.position_m)[:, 1] < -0.05
    assert on_speck.sum() > 60 and rows.doubtful[on_speck].all()
    assert not rows.doubtful[~on_speck & rows.frame.isin([25, 75])].any()


@pytest.mark.parametrize("kind", ["fly", "fish", "mouse"])
def test_an_animal_that_stands_from_the_first_image_keeps_one_track(kind):
    film, animals = Film(), [on_floor(kind, 150 + 2 * max(n - 40, 0), 110) for n in range(90)]
    rows = follow([film.image(animal, shadow=0.15) for animal in animals], kind)
    assert rows.obj_id.nunique() == 1 and len(rows) == 88
    assert errors(rows, animals)[0].max() < 0.06


@pytest.mark.parametrize("frames_of_change", [1, 40])
@pytest.mark.parametrize("change", [-0.15, 0.15])
def test_a_resting_animal_keeps_its_track_while_the_light_changes(change, frames_of_change):
    film, gains = Film(), 1 + change * np.clip((np.arange(80) - 20) / frames_of_change, 0, 1)
    rows = follow([film.image(), *(film.image(STILL, gain=gain) for gain in gains[1:])], "mouse")
    assert rows.obj_id.nunique() == 1 and len(rows) == 77 and rows.attrs["said"] == []
    assert errors(rows, [STILL] * 80)[0].max() < 0.05


def test_a_resting_animal_is_found_again_after_the_light_halves():
    film = Film()
    frames = [film.image(*[STILL][: bool(n)], gain=1 if n < 110 else 0.5) for n in range(130)]
    rows = follow(frames, "mouse")
    assert rows.obj_id.nunique() == 1 and rows.frame.max() == 129
    assert "taken afresh" in rows.attrs["said"][0]


@pytest.mark.parametrize("shift_px", [(3, 0), (-2.5, 4.3), (1, 1)])
def test_a_nudged_arena_is_followed_and_reported(shift_px):
    film = Film()
    frames = [
        film.image(*[WALK[n]][: bool(n)], shift_px=shift_px * np.array(n > 30)) for n in range(80)
    ]
    rows = follow(frames, "mouse", body_length_m=None)
    assert rows[rows.doubtful == 0].obj_id.unique().tolist() == [1] and rows.obj_id.max() <= 2
    (message,) = rows.attrs["said"]
    said_px = float(message.removeprefix("The scene has moved by ").split()[0])
    assert said_px == pytest.approx(np.hypot(*shift_px), abs=0.35)


def test_a_known_count_is_never_exceeded_and_an_animal_that_hides_keeps_its_number():
    film = Film()
    frames = [
        film.image(*[WALK[n]][: 0 < n < 20 or n > 70], marks=[(250, 200, 1, 20)][: n > 5])
        for n in range(80)
    ]
    rows = follow(frames, "mouse", body_length_m=None, animals=1)
    assert rows.obj_id.unique().tolist() == [1] and not rows.frame.duplicated().any()
    assert errors(rows.tail(5), WALK)[0].max() < 0.06


def test_with_a_known_count_the_animal_displaces_a_speck_that_came_first():
    film = Film()
    frames = [
        film.image(*[WALK[n]][: n > 20], marks=[(250, 200, 1, 20)][: bool(n)]) for n in range(50)
    ]
    rows = follow(frames, "mouse", body_length_m=None, animals=1)
    assert not rows.frame.duplicated().any() and rows.doubtful[rows.frame < 20].all()
    assert errors(rows[rows.frame > 26], WALK)[0].max() < 0.06


def test_more_animals_than_the_count_is_a_warning():
    film = Film()
    pairs = [[on_floor("mouse", 90 + n, y) for y in (70, 170)] for n in range(160)]
    rows = follow([film.image(), *(film.image(*pair) for pair in pairs)], "mouse", animals=1)
    (message,) = rows.attrs["said"]
    assert rows.obj_id.nunique() == 1 and "than the 1 of tracker.animals" in message


@pytest.mark.parametrize("animals", [1, None])
def test_far_more_blobs_than_animals_is_a_warning_that_names_the_remedy(animals):
    film, specks = Film(), [(20 * k, 30, 1, 20) for k in range(1, 15)]
    frames = [film.image(), *(film.image(animal, marks=specks) for animal in WALK)]
    said = follow(frames, "mouse", body_length_m=None, animals=animals).attrs["said"]
    assert said[0].startswith("There are 15 blobs") and "`freemovr tune`" in said[0]


def test_without_bodies_every_blob_is_a_point():
    film = Film()
    frames = [film.image(), *(film.image(each, marks=[(9, 9, 1, 20)]) for each in WALK[:9])]
    rows = follow(frames, "mouse", detector=DetectorSettings(bodies=False))
    assert rows.obj_id.nunique() == 2 and not rows.source.any()


@pytest.mark.parametrize("seed", range(12))
def test_any_scribble_gives_finite_heads(seed):
    rng, film = np.random.default_rng(seed), Film(floor=128)
    strokes = rng.uniform(-20, 340, (rng.integers(6, 20), 4))
    strokes[:, 2:] = strokes[:, :2] + rng.normal(0, 35, (len(strokes), 2))
    widths, greys = rng.integers(1, 35, len(strokes)), rng.choice([0, 60, 255], len(strokes))

    def scribble():
        image = film.image()
        strokes[:] += rng.normal(0, 3, strokes.shape)
        for (x0, y0, x1, y1), width, grey in zip(strokes.astype(int), widths, greys, strict=True):
            cv2.line(image, (x0, y0), (x1, y1), int(grey), width)
        return image

    rows = follow(
        [film.image(), *(scribble() for _ in range(40))],
        ["fly", "fish", "mouse"][seed % 3],
        body_length_m=[None, 0.05][seed % 2],
        animals=[None, 1, 3, 9][seed % 4],
    )
    values = np.c_[np.stack(rows.position_m), np.stack(rows.velocity_m_per_s), np.stack(rows.gaze)]
    assert np.isfinite(values).all() and not rows.duplicated(["frame", "obj_id"]).any()
    assert rows.groupby("frame").size().max() <= [999, 1, 3, 9][seed % 4]


def blur(image, x, y, sigma_px, contrast=100):
    rows, columns = np.ogrid[:240, :320]
    dip = contrast * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * sigma_px**2))
    return (image - dip).round().clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("length_m", [0.003, None])
@pytest.mark.parametrize("sigma_px", [1.0, 1.6, 2.2, 3.0])
def test_a_blurred_dot_gets_no_head_and_faces_the_way_it_flies(sigma_px, length_m):
    film = Film()
    frames = [film.image(), *(blur(film.image(), 20 + 4 * n, 99, sigma_px) for n in range(60))]
    rows = follow(frames, "fly", body_length_m=length_m)
    assert not rows.source.any() and rows.heading_deg[10:].abs().max() < 10


@pytest.mark.parametrize("animals", [1, None])
@pytest.mark.parametrize(("preset", "length_m"), [("mouse", 0.05), ("fly", 0.003)])
def test_a_passing_hand_takes_nothing_from_a_marker_or_a_small_fly(preset, length_m, animals):
    film = Film()
    hands = [[on_floor("mouse", 3 * n - 40, 200)][: 40 <= n < 55] for n in range(100)]
    frames = [
        film.image(*hand, marks=[(20 + 2 * n, 60, 1, 20)][:n]) for n, hand in enumerate(hands)
    ]
    rows = follow(frames, preset, body_length_m=length_m, animals=animals)
    assert len(rows[rows.obj_id == 1]) > 95


def test_an_object_like_an_animal_gets_no_trial_and_is_named():
    film = Film()
    rows = follow([film.image(STILL)] * 650, "mouse")
    (message,) = rows.attrs["said"]
    assert rows.doubtful.all() and "has not moved" in message and "`freemovr tune`" in message


def test_an_object_that_was_stirred_gives_the_only_number_up_to_the_animal():
    film = Film()
    toy = [on_floor("mouse", 170 + 4 * (n > 10), 200) for n in range(80)]
    frames = [film.image(toy[n], *[WALK[n]][: n > 30]) for n in range(80)]
    rows = follow([film.image(), *frames[1:]], "mouse", animals=1)
    assert not rows.doubtful[rows.frame.between(20, 30)].any()
    assert np.median(errors(rows[rows.frame > 60], WALK)[0]) < 0.06


def test_blotches_on_the_floor_are_not_taken_for_standing_animals():
    film, rng = Film(), np.random.default_rng(0)
    blotches = cv2.GaussianBlur(rng.normal(size=film.floor.shape), (0, 0), 7)
    film.floor = 160 + 30 * blotches / blotches.std()
    rows = follow([film.image(*[WALK[n]][: n > 40]) for n in range(80)], "mouse")
    assert rows.obj_id.nunique() == 1 and rows.frame.min() > 40


def test_the_count_keeps_a_much_paler_animal_and_names_a_missing_one():
    film = Film()
    pairs = [
        (each, on_floor("mouse", 100 + 2 * n, 190, opacity=0.35)) for n, each in enumerate(WALK)
    ]
    frames = [film.image(), *(film.image(*pair) for pair in pairs)]
    assert follow(frames, "mouse", animals=2).groupby("obj_id").size().tolist() == [78, 78]
    assert "taken for a shadow" in follow(frames, "mouse").attrs["said"][0]
    said = follow(frames + frames[-1:] * 250, "mouse", animals=3).attrs["said"]
    assert said[0].startswith("Fewer animals are tracked than the 3")


def test_a_wall_that_bulges_is_no_animal():
    film, frames = Film(), []
    for n, animal in enumerate(WALK):
        cv2.ellipse(film.floor, ((60 + 2 * n, 215), (55, 26 * (n > 10)), 0), 50, -1)
        film.floor[215:] = 50
        frames.append(film.image(*[animal][:n]))
        film.floor = Film().floor
    assert follow(frames, "mouse").obj_id.nunique() == 1
