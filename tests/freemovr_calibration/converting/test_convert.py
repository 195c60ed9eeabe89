import numpy as np
import pytest

from freemovr.errors import InputError
from freemovr.formats.cameras import read_cameras, write_cameras
from support.wand_rigs import made_rig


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
