"""`align`, and the files that it reads."""

from dataclasses import replace
from itertools import product

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from freemovr.errors import InputError
from freemovr.formats.cameras import read_cameras, write_cameras
from freemovr.geometry.camera import CameraSystem
from freemovr.geometry.refraction import Water
from freemovr.rig import load_rig
from freemovr.rig.arena import Arena
from freemovr_calibration.common.outcome import Outcome
from freemovr_calibration.placing.align import align_to_points, judge_error
from freemovr_calibration.placing.arena_fit import align_to_arena
from freemovr_calibration.placing.outlines import Outline, read_flydra_arena
from freemovr_calibration.placing.survey import read_survey
from support.printed_things import light_image
from support.wand_rigs import MadeRig, made_rig, seen_by, wand_path

LOST_FROM_TRUE = np.eye(4)
LOST_FROM_TRUE[:3] = np.c_[2.7 * Rotation.from_rotvec([1, -2, 0.5]).as_matrix(), [3, -1, 2]]


def lost(system, mirror=False):
    """The same cameras in an arbitrary frame."""
    back = np.linalg.inv(np.diag([-1 if mirror else 1, 1, 1, 1]) @ LOST_FROM_TRUE)
    return CameraSystem(tuple(replace(c, matrix=c.matrix @ back) for c in system))


def centres(system):
    return np.array([camera.centre_m for camera in system])


def write_table(path, header, rows):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return path


def test_braids_real_alignment_points(calibrate, undrawn, shared, tmp_path):
    folder = shared / "data/strand-braid/alignment-test-data"
    points = ("--survey", folder / "ground_truth.csv", "--seen", folder / "unaligned.csv")
    result = calibrate("align", *folder.glob("*.xml"), *points, "--out", tmp_path / "out.xml")
    assert result["scale"] == pytest.approx(0.4690, abs=5e-5)
    assert result["error_mm"] == pytest.approx(18.5, abs=0.05)


def test_a_table_of_points_gives_the_scale_and_the_error(calibrate, undrawn, tmp_path):
    """A cube, twisted by 1 mm at each corner in a way that no similarity takes up."""
    signs = np.array(list(product((-1, 1), repeat=3)))
    twist_cm = np.outer(0.1 * signs[:, 0] * signs[:, 1], (0, 0, 1))
    survey = write_table(tmp_path / "survey.csv", "x (cm),y (cm),z (cm)", 20 * signs + twist_cm)
    seen = write_table(tmp_path / "seen.csv", "x,y,z", 0.5 * signs + (0, 0, 1))
    file = tmp_path / "cameras.xml"
    write_cameras(load_rig("flycave").camera_system, file)
    words = ("align", file, "--survey", survey, "--seen", seen, "--out", tmp_path / "out.xml")
    result = calibrate(*words)
    assert (result["scale"], result["error_mm"]) == pytest.approx((0.4, 1))
    assert "the limit is 0.5" in calibrate(*words, "--max-error-mm", 0.5, fails=True)["problems"][0]


def test_a_warning_under_the_limit_says_what_would_be_good():
    outcome = Outcome("align", [], {})
    judge_error(outcome, 0.0004, 0.04, None, "Check the survey.")
    assert not outcome.problems
    assert "0.4 mm (up to 0.2 is good, and the limit is 4)" in outcome.warnings[0]


def test_the_water_goes_with_the_cameras():
    system = replace(load_rig("fishvr").camera_system, water=Water(0.01))
    found = dict(zip("abcdef", 0.1 * np.vstack([np.eye(3), -np.eye(3)]), strict=True))
    surveyed = {name: 2 * point + (0.3, 0, 0.5) for name, point in found.items()}
    assert align_to_points(system, found, surveyed)[0].water.height_m == pytest.approx(0.52)


def test_aligns_to_a_light_held_at_surveyed_points(calibrate, tmp_path):
    true, random = load_rig("flycave").camera_system, np.random.default_rng(0)
    places = random.uniform((-0.3, -0.3, 0), (0.3, 0.3, 0.8), (7, 3))
    for number, place in enumerate(places):
        (tmp_path / f"seen/p{number}").mkdir(parents=True)
        for camera in true.cameras[::2]:
            spots = [seen_by(camera, place[None])[0], (100, 90), random.uniform(0, 500, 2)]
            image = light_image(camera, spots[: 2 + (number == 2)], random)
            cv2.imwrite(tmp_path / f"seen/p{number}/{camera.name}.pgm", image)
    places[5] += (0, 0.05, 0)  # misread
    rows = [(f"p{number}", *place) for number, place in enumerate(places)]
    survey, file = write_table(tmp_path / "survey.csv", "name,x,y,z", rows), tmp_path / "c.xml"
    write_cameras(lost(true, mirror=True), file)
    result = calibrate(
        "align", file, "--survey", survey, "--seen", tmp_path / "seen", "--out", file
    )
    assert centres(read_cameras(file)) == pytest.approx(centres(true), abs=2e-4)
    assert result["mirrored"]
    (warning,) = result["warnings"]
    assert "Left out point p5" in warning


@pytest.mark.parametrize("mirror", [False, True])
def test_level_camera_centres_never_turn_the_world_over(calibrate, undrawn, tmp_path, mirror):
    true, file = load_rig("flycave").camera_system, tmp_path / "cameras.xml"
    rough = centres(true) + np.random.default_rng(1).normal(0, 0.002, (6, 3))
    rows = [(name, *place) for name, place in zip(true.names, rough, strict=True)]
    write_cameras(lost(true, mirror), file)
    table = write_table(tmp_path / "centres.csv", "camera,x,y,z", rows)
    calibrate("align", file, "--centres", table, "--out", file)
    point = read_cameras(file).triangulate({c.name: c.project((0.1, 0.2, 0.5)) for c in true})
    assert point == pytest.approx((0.1, 0.2, 0.5), abs=0.01)


def test_aligns_to_pixels_and_refuses_too_few_or_muddled_points(calibrate, undrawn, tmp_path):
    rig, file = made_rig(2, frames=72), tmp_path / "cameras.xml"
    points, pixels = rig.points_m[::12], rig.true_px[:, ::12]
    rows = [
        (n, c, *p)
        for c, own in zip(rig.cameras.names, pixels, strict=True)
        for n, p in enumerate(own)
        if np.isfinite(p[0])
    ]
    seen = write_table(tmp_path / "pixels.csv", "point,camera,u,v", rows)
    survey = write_table(
        tmp_path / "survey.csv", "id,x,y,z", [(n, *p) for n, p in enumerate(points)]
    )
    write_cameras(lost(rig.cameras), file)
    calibrate("align", file, "--survey", survey, "--seen", seen, "--out", file)
    assert centres(read_cameras(file)) == pytest.approx(centres(rig.cameras), abs=1e-6)

    named = dict(zip("abcdef", points, strict=True))
    assert not align_to_points(rig.cameras, named, dict(zip("bcafed", points, strict=True)))[
        1
    ].passed
    with pytest.raises(InputError, match="Only 2 points"):
        align_to_points(rig.cameras, named, dict(zip("abwxyz", points, strict=True)))
    with pytest.raises(InputError, match="on one line"):
        align_to_points(rig.cameras, named, {n: np.full(3, ord(n) / 100) for n in named})


@pytest.mark.parametrize(
    ("shape", "lower_m", "upper_m"),
    [
        ("box", (-0.4, -0.15, -0.15), (0.4, 0.15, 0.15)),
        ("cylinder", (-0.3, -0.3, -0.25), (0.3, 0.3, 0.25)),
        ("bowl", (-0.3, -0.3, -0.1), (0.3, 0.3, 0)),
    ],
)
def test_aligns_to_traced_edges(shape, lower_m, upper_m):
    arena, random = Arena(shape=shape, lower_m=lower_m, upper_m=upper_m), np.random.default_rng(3)
    true, edges = made_rig(3, frames=12).cameras, Outline(arena).lines_m(90).reshape(-1, 3)
    strays = wand_path(random, len(edges) // 6, np.full(3, 0.3))
    points = np.vstack([edges + random.normal(0, 0.001, edges.shape), strays])
    pixels = np.array([seen_by(camera, points) for camera in true])
    sightings = MadeRig(true, points, pixels, pixels[:, :, None]).sightings()
    rough = {camera.name: camera.centre_m for camera in true}
    system, outcome = align_to_arena(lost(true), sightings, arena, rough)
    assert outcome.passed, outcome.problems
    assert centres(system) == pytest.approx(centres(true), abs=0.004)


def test_a_flydra_arena_stands_where_its_file_says(tmp_path):
    def corners_m(tag, text):
        (tmp_path / "arena.xml").write_text(f"<stimxml><{tag}>{text}</{tag}></stimxml>")
        arena = read_flydra_arena(tmp_path / "arena.xml")
        return [*arena.lower_m, *arena.upper_m]

    text = "<origin>0.1 0.2 0.3</origin><axis>0 0 1</axis><diameter>1</diameter><height>2</height>"
    assert corners_m("cylindrical_arena", text) == pytest.approx([-0.4, -0.3, 0.3, 0.6, 0.7, 2.3])
    text = "".join(f"<vert>{x}, {y}, {z}</vert>" for x, y, z in product((1, 0), (-1, 2), (3, 0.5)))
    assert corners_m("cubic_arena", f"<verts4x4>{text}</verts4x4>") == [0, -1, 0.5, 1, 2, 3]


def test_reads_flydras_arenas(shared):
    box = read_flydra_arena(shared / "data/flydra/sample_stim_cubic_arena.xml")
    assert (box.lower_m, box.upper_m) == ((-0.5, -0.15, 0), (0.5, 0.15, 0.3))
    cylinder = read_flydra_arena(shared / "data/flydra/sample_one_meter_cylinder_arena.xml")
    assert (cylinder.lower_m, cylinder.upper_m) == ((-0.5, -0.5, 0), (0.5, 0.5, 1))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,x,y,z\n7,0,0,0\n007,1,1,1\n", "listed twice"),
        ("name,x,y,z\na,0,inf,0\n", "not a number"),
        ("name,x (ell),y (ell),z (ell)\na,0,0,0\n", "ell"),
        ("name,x (mm),y,z\na,0,0,0\n", "all three"),
        ("name,x,y\na,0,0\n", "no header"),
    ],
)
def test_a_faulty_survey_is_refused(tmp_path, text, message):
    (tmp_path / "survey.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_survey(tmp_path / "survey.csv")


def test_a_unit_in_wide_brackets_is_read(tmp_path):
    titles = ",".join(f"{axis}\uff08mm\uff09" for axis in "xyz")
    (tmp_path / "survey.csv").write_text(f"{titles}\n1,20,300\n", encoding="utf-8")
    assert read_survey(tmp_path / "survey.csv")["1"] == pytest.approx((0.001, 0.02, 0.3))
