from dataclasses import replace

import numpy as np
import pytest

from freemovr import InputError
from freemovr.formats.cameras import read_cameras, write_cameras
from freemovr.geometry.refraction import Water
from freemovr.rig import load_rig
from freemovr_calibration.water.step import calibrate_water
from support.wand_rigs import MadeRig, wand_path, write_blob_recording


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
    assert np.array([c.centre_m for c in read_cameras(file)]) == pytest.approx(
        np.array([c.centre_m for c in rig.cameras]), abs=1e-9
    )


def test_an_empty_tank_and_a_wrong_ruler_fail():
    dry, wet = submerged(None, 200), submerged(Water(0.012), 200)
    assert "as well without water" in calibrate_water(dry.cameras, dry.sightings())[1].problems[0]
    outcome = calibrate_water(wet.cameras, wet.sightings(), measured_m=-0.012)[1]
    assert "Measure again" in outcome.problems[0]


def test_a_measured_height_needs_no_wand(calibrate, tmp_path):
    write_cameras(submerged(None, 10).cameras, file := tmp_path / "cameras.xml")
    result = calibrate("water", file, "--height", -0.003, "--out", file)
    assert read_cameras(file).water == Water(-0.003) and "Nothing has checked" in str(result)
    for options, message in ((["--height", 90], "z in metres"), ([], "give --height alone")):
        with pytest.raises(InputError, match=message):
            calibrate("water", file, *options, "--out", file)
