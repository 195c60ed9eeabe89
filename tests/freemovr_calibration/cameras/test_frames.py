"""`align`, `water`, `convert` and `show`."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from freemovr.camera import Camera, CameraSystem
from freemovr.errors import InputError
from freemovr.formats.cameras import read_cameras, write_cameras
from freemovr.refraction import Water
from freemovr.rig import load_rig
from freemovr.rig.arena import Arena
from freemovr_calibration.checking.show import coverage
from freemovr_calibration.placing.align import align_to_points
from freemovr_calibration.placing.arena_fit import align_to_arena
from freemovr_calibration.placing.outlines import Outline, read_flydra_arena
from freemovr_calibration.placing.survey import read_survey
from freemovr_calibration.water.step import calibrate_water
from support.printed_things import light_image
from support.wand_rigs import MadeRig, made_rig, seen_by, wand_path, write_blob_recording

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


def test_braids_real_alignment_points(calibrate, shared, tmp_path):
    folder = shared / "data/strand-braid/alignment-test-data"
    points = ("--survey", folder / "ground_truth.csv", "--seen", folder / "unaligned.csv")
    result = calibrate("align", *folder.glob("*.xml"), *points, "--out", tmp_path / "out.xml")
    assert result["scale"] == pytest.approx(0.4690, abs=5e-5)
    assert result["error_mm"] == pytest.approx(18.5, abs=0.05)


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
def test_level_camera_centres_never_turn_the_world_over(calibrate, tmp_path, mirror):
    true, file = load_rig("flycave").camera_system, tmp_path / "cameras.xml"
    rough = centres(true) + np.random.default_rng(1).normal(0, 0.002, (6, 3))
    rows = [(name, *place) for name, place in zip(true.names, rough, strict=True)]
    write_cameras(lost(true, mirror), file)
    table = write_table(tmp_path / "centres.csv", "camera,x,y,z", rows)
    calibrate("align", file, "--centres", table, "--out", file)
    point = read_cameras(file).triangulate({c.name: c.project((0.1, 0.2, 0.5)) for c in true})
    assert point == pytest.approx((0.1, 0.2, 0.5), abs=0.01)


def test_aligns_to_pixels_and_refuses_too_few_or_muddled_points(calibrate, tmp_path):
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


def submerged(water, frames=600):
    system, random = replace(load_rig("fishvr").camera_system, water=None), np.random.default_rng(4)
    points = wand_path(random, frames, np.array([0.1, 0.1, 0.03])) - (0, 0, 0.045)
    pixels = np.array([camera.project(points, water) for camera in system])
    noisy = pixels + random.normal(0, 0.05, pixels.shape)
    false = random.random(noisy.shape[:2]) < 0.02
    noisy[false] = random.uniform(0, 500, (false.sum(), 2))
    return MadeRig(system, points, pixels, noisy[:, :, None])


def test_finds_the_waters_height(calibrate, tmp_path):
    rig, file = submerged(Water(0.012)), tmp_path / "cameras.xml"
    write_cameras(rig.cameras, file)
    recording = write_blob_recording(tmp_path / "wet", rig.cameras.names, rig.blobs_px)
    result = calibrate("water", file, recording, "--out", file)
    assert read_cameras(file).water.height_m == pytest.approx(0.012, abs=0.0005)
    assert abs(result["height_m"] - 0.012) < 4 * result["height_sd_mm"] / 1000 < 0.002
    assert centres(read_cameras(file)) == pytest.approx(centres(rig.cameras), abs=1e-9)


def test_an_empty_tank_and_a_wrong_ruler_fail():
    dry, wet = submerged(None, 200), submerged(Water(0.012), 200)
    assert "as well without water" in calibrate_water(dry.cameras, dry.sightings())[1].problems[0]
    outcome = calibrate_water(wet.cameras, wet.sightings(), measured_m=-0.012)[1]
    assert "Measure again" in outcome.problems[0]


def test_converts_through_every_format(calibrate, tmp_path):
    rig, source = made_rig(5, frames=30), tmp_path / "a.xml"
    write_cameras(rig.cameras, source)
    for name in ("b.json", "c", "new/d.xml"):
        assert calibrate("convert", source, tmp_path / name)["largest_change_px"] < 1e-6
        source = tmp_path / name
    for camera, pixels in zip(read_cameras(source), rig.true_px, strict=True):
        assert np.nanmax(np.abs(camera.project(rig.points_m) - pixels)) < 1e-6
    with pytest.raises(InputError, match="--camera"):
        calibrate("convert", source, tmp_path / "e.yaml")
    calibrate("convert", source, tmp_path / "e.yaml", "--camera", "cam2")
    assert read_cameras(tmp_path / "e.yaml")["cam2"].distortion == rig.cameras["cam2"].distortion
    with pytest.raises(InputError, match="--no-water"):
        calibrate("convert", "fishvr", tmp_path / "f.json")
    assert len(calibrate("convert", "fishvr", tmp_path / "f.json", "--no-water")["cameras"]) == 4


def test_converts_every_real_calibration(calibrate, shared, tmp_path):
    patterns = ["flydra/sample_calibration", "flydra/sample_calibration.xml", "pymvg/*.json"]
    patterns += ["pymvg/*.xml", "pymvg/mcsc*", "strand-braid/*.xml", "strand-braid/*.short"]
    sources = [path for pattern in patterns for path in (shared / "data").glob(pattern)]
    assert len(sources) > 8
    for number, source in enumerate(sources):
        for suffix in (".xml", ".json", ""):
            result = calibrate("convert", source, tmp_path / f"{number}{suffix}")
            assert result["largest_change_px"] < 1e-4, (source, suffix)


def test_coverage_of_two_cameras_at_right_angles():
    options = {"target_m": (0, 0, 0), "size_px": (640, 480), "focal_px": 1000, "k1": -0.3}
    places = {"a": (1, 0, 0), "b": (0, 1, 0)}
    pair = CameraSystem(
        tuple(Camera.looking_at(n, position_m=p, **options) for n, p in places.items())
    )
    # The last is so far off the axis of b that its lens model folds it back into the image.
    points = np.array([(0.0, 0, 0), (0.6, 0, 0), (2, 0, 0), (-1.83, 0, 0)])
    views, errors_m = coverage(pair, points, on_plane=False)
    assert views.tolist() == [2, 1, 0, 1]
    assert errors_m[0] == pytest.approx(0.001 * np.sqrt(1 + 1 + 0.5), rel=1e-3)


def test_shows_a_rig(calibrate, tmp_path):
    result = calibrate("show", "mousemaze", "--out", tmp_path / "rig.png")
    assert result["tracked_share"] == 1
    assert result["median_mm_per_px"] == pytest.approx(np.sqrt(2) * 1170 / 620, rel=0.05)
    assert cv2.imread(tmp_path / "rig.png").std() > 10
