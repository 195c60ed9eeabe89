"""Rigs from data sheets, against optics worked out by hand, and against the simulation."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
import yaml

from freemovr import InputError, Recording, Rig, load_rig
from freemovr.formats.cameras import write_cameras
from freemovr.projection import projector_maps
from freemovr.recording.calibration_check import last_check
from freemovr.settings import validate
from freemovr_design import design_rig, judging, place_cameras
from freemovr_design.survey import Sighting
from freemovr_design.viewing import grid
from freemovr_rig.doctor.cameras import check_cameras
from freemovr_rig.doctor.findings import Patient

TUNNEL = Path(__file__).parents[2] / "examples/wind_tunnel/rig.yaml"
SHEET = {"size_px": [1000, 800], "sensor_mm": [5, 4], "focal_length_mm": 10, "f_number": 2}
ABOVE = SHEET | {"position_m": [0, 0, 1], "aim_m": [0, 0, 0]}


def rig_with(**cameras):
    data = yaml.safe_load(TUNNEL.read_text())
    return validate(Rig, data | {"cameras": cameras}, "rig")


def test_a_pair_of_cameras_has_the_textbook_scale_blur_and_error():
    """They look straight down from 0.2 m apart, with f = 2000 px and 1 m to the animal."""
    pair = {
        name: SHEET | {"position_m": [x, 0, 1.15], "aim_m": [x, 0, 0.35], "exposure_s": 0.002}
        for name, x in (("a", -0.1), ("b", 0.1))
    }
    rig = rig_with(nominal=pair, frame_rate_hz=200, devices={})
    assert rig.camera_system["a"].project((0, 0.05, 0.15)) == pytest.approx([699.5, 299.5])
    found = Sighting.of(rig, np.array([(0, 0, 0.15), (0.3, 0, 0.15), (0, 0.16, 0.1)]))
    assert found.counts.tolist() == [2, 1, 0]  # the last is behind the screen
    assert found.views[0].px_per_m[0] == pytest.approx(2000)
    blur_px = 0.01**2 / 2 * (1 - 0.8) / (1 * (0.8 - 0.01)) / 5e-6
    assert found.views[0].defocus_px[0] == pytest.approx(blur_px)
    across_m = math.hypot(0.1 * math.hypot(1, blur_px / 2) / 2000, 0.01 * 0.003)
    depth_m = math.sqrt(2) * across_m * 1 / 0.2
    assert found.errors_m[0] == pytest.approx(math.hypot(depth_m, across_m), rel=0.01)
    assert np.isinf(found.errors_m[1:]).all()
    assert judging.streams(rig)[0][2:] == pytest.approx((160, 100 * 160 / 350, 1 + 0.8 / 0.35))


def test_a_projectors_throw_and_shift_put_its_picture_where_its_sheet_says():
    rig = load_rig(TUNNEL)
    pixel_m = 1.95 / 1.25 / 1280  # its bottom edge is on its axis, and it looks along -y
    points_m = projector_maps(rig)["north"].points_m
    assert points_m[719, 640] == pytest.approx([-pixel_m / 2, 0.15, pixel_m / 2], abs=1e-6)
    assert points_m[619, 140] == pytest.approx([499.5 * pixel_m, 0.15, 100.5 * pixel_m], abs=1e-6)
    assert last_check(TUNNEL, rig)["nominal"] == [*rig.camera_system.names, "north", "south"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"position_m": [300, 0, 1300]}, "not millimetres"),
        ({"sensor_mm": [4, 5]}, "pixels would be 4 by 6.25 µm"),
        ({"pixel_um": 5}, "either `pixel_um` or `sensor_mm`"),
        ({"focal_length_mm": 0.008}, "focal_length_mm"),
        ({"aim_m": [0, 0, 1]}, "its own position"),
    ],
)
def test_a_sheet_that_cannot_be_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        rig_with(nominal={"a": ABOVE | changes})


def test_a_device_that_is_aimed_away_is_not_turned_round():
    rig = rig_with(nominal={"a": ABOVE | {"aim_m": [0, 0, 2]}})
    with pytest.raises(InputError, match="centre is behind it"):
        _ = rig.camera_system
    rig = load_rig(TUNNEL)
    north = rig.displays[0]
    away = north.nominal.changed(aim_m=(0, 3, 0), size_px=(64, 36), lens_shift=(0, 0))
    with pytest.raises(InputError, match="the projector's aim"):
        projector_maps(rig.changed(displays=(north.changed(nominal=away),)))


@pytest.mark.parametrize("height_m", [90, -0.3])
def test_water_lies_between_the_floor_and_the_cameras(height_m):
    with pytest.raises(InputError, match="surface's z in metres"):
        _ = rig_with(nominal={"a": ABOVE}, water_z_m=height_m).camera_system


def test_planned_water_is_nominal_until_the_calibration_has_it(tmp_path):
    for water, nominal in (({}, True), ({"water_z_m": 0.3}, False)):
        write_cameras(rig_with(nominal={"a": ABOVE}, **water).camera_system, tmp_path / "a.xml")
        rig = rig_with(calibration=tmp_path / "a.xml", water_z_m=0.3)
        assert ("water_z_m" in next(check_cameras(Patient(rig))).message) == nominal


def test_a_rig_that_sees_nothing_says_so_and_why():
    rig = rig_with(nominal={"a": ABOVE | {"aim_m": [0, 2, 0], "size_px": [100, 80]}})
    north = rig.displays[0]
    north = north.changed(nominal=north.nominal.changed(size_px=(64, 36)))
    rig = rig.changed(tracker=rig.tracker.changed(plane_z_m=0.1), displays=(north,))
    result = design_rig(rig, seconds=0.2)
    assert result["weakest"] == "untracked_percent" and "did not track" in result["in_short"]
    assert "give the arena no height" in result["notes"][-1]


def test_cameras_cannot_be_mounted_where_they_see_nothing():
    data = yaml.safe_load(TUNNEL.read_text())["cameras"]
    rig = rig_with(**data | {"mounts": [{"lower_m": [0, 0, 0.1], "upper_m": [0.1, 0.1, 0.2]}]})
    with pytest.raises(InputError, match=r"From no place in cameras\.mounts"):
        place_cameras(rig)


def test_placed_cameras_keep_to_their_mounts_and_track_the_tunnel_better(freemovr, tmp_path):
    data = yaml.safe_load(TUNNEL.read_text())
    write_cameras(load_rig(TUNNEL).camera_system, tmp_path / "ring.xml")
    data["cameras"] |= {"calibration": "ring.xml", "nominal": {}, "lenses_mm": [4, 6, 8]}
    for display in data["displays"]:
        display["nominal"]["size_px"] = [160, 90]
    (file := tmp_path / "rig.yaml").write_text(yaml.safe_dump(data))
    options = ["--place", "--out", tmp_path / "new", "--seconds", 1, "--json"]
    result = json.loads(freemovr("design", file, *options).stdout)
    old, new = load_rig(file), load_rig(tmp_path / "new")
    for sheet in new.cameras.nominal.values():
        assert (np.abs(np.subtract(sheet.position_m, (0, 0, 1))) <= (1, 0.3, 0.3001)).all()
        assert sheet.focal_length_mm in (4, 6, 8)
    assert result["tracking_mm_p95"] < 0.75 * result["before_tracking_mm_p95"]
    before, after = (Sighting.of(rig, grid(rig, 5, 300)[0]).errors_m for rig in (old, new))
    assert np.percentile(after, 95) < 0.75 * np.percentile(before, 95)
    assert result["weakest"] == "pixel_deg_p95" and result["untracked_percent"] < 1
    assert "scale each focal length" in " ".join(result["alerts"])
    assert Path(result["page"]).read_text().count("data:image/svg") == 10
    assert "exists already" in freemovr("design", file, *options, fails=True).stderr


@pytest.mark.slow
@pytest.mark.parametrize("rig", ["flycave", "fishvr", "tank", "mousemaze", "walking", TUNNEL])
def test_another_simulation_measures_what_the_design_said(rig, freemovr, tmp_path):
    said = json.loads(freemovr("design", rig, "--json", cwd=tmp_path).stdout)["tracking_mm_p95"]
    options = ["--experiment=virtual_post", "--animal=wanderer", "--seconds=20", "--seed=9"]
    freemovr("simulate", rig, *options, "--out", tmp_path / "run")
    recording = Recording(tmp_path / "run")
    tracks, truth = (
        recording[t].set_index("frame")[[*"xyz"]] for t in ("kalman_estimates", "truth")
    )
    errors_m = np.linalg.norm((tracks - truth).dropna(), axis=1)
    assert said == pytest.approx(1e3 * np.percentile(errors_m, 95), rel=0.25)
