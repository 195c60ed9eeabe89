"""Each format's pixels are worked out here from its own published equations."""

from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml

from freemovr.errors import InputError
from freemovr.formats.cameras import read_cameras
from freemovr_calibration.lenses.files import Lenses

POINTS_M = np.random.default_rng(0).uniform((-0.15, -0.1, 0.6), (0.15, 0.1, 0.9), (20, 3))
K = np.array([[700.0, 0, 325], [0, 705, 236], [0, 0, 1]])
BENDS = [-0.2, 0.05, 0.002, -0.003, 0.01]
FISHEYE = [-0.05, 0.01, 0.002, -0.001]
TURN, SHIFT_M = np.array([0.1, -0.25, 0.3]), np.array([0.2, -0.03, 0.05])
R = cv2.Rodrigues(TURN)[0]
MOVED_M = POINTS_M @ R.T + SHIFT_M


def pinhole_px(points, bends=BENDS, matrix=K):
    k1, k2, p1, p2, k3, k4, k5, k6 = [*bends, 0, 0, 0, 0][:8]
    x, y = points[:, :2].T / points[:, 2]
    r2 = x * x + y * y
    gain = (1 + k1 * r2 + k2 * r2**2 + k3 * r2**3) / (1 + k4 * r2 + k5 * r2**2 + k6 * r2**3)
    u = x * gain + 2 * p1 * x * y + p2 * (r2 + 2 * x * x)
    v = y * gain + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y
    return np.c_[u, v] * matrix.diagonal()[:2] + matrix[:2, 2]


def fisheye_px(points):
    radius = np.hypot(*points[:, :2].T)
    angle = np.arctan2(radius, points[:, 2])
    bent = angle * (1 + sum(k * angle ** (2 * n + 2) for n, k in enumerate(FISHEYE)))
    return points[:, :2] * (bent / radius)[:, None] * K.diagonal()[:2] + K[:2, 2]


def toml(title, **entries):
    lines = (f"{key} = {np.array(value).tolist()!r}" for key, value in entries.items())
    return "\n".join([f"[{title}]", *lines, ""]).replace("True", "true")


def anipose(**changes):
    entries = {"name": "side", "size": [640, 480], "matrix": K, "distortions": BENDS}
    entries |= {"rotation": TURN, "translation": 1000 * SHIFT_M}
    return toml("cam_0", **entries | changes) + toml("metadata", error=0.2)


def kalibr(*changes):
    lens = {"camera_model": "pinhole", "intrinsics": [700, 705, 325, 236], "resolution": [640, 480]}
    lens |= {"distortion_model": "radtan", "distortion_coeffs": BENDS[:4]}
    return yaml.safe_dump({f"cam{n}": lens | change for n, change in enumerate(changes)})


def step(rotation, shift_m):
    return {"T_cn_cnm1": [*np.c_[rotation, shift_m].tolist(), [0, 0, 0, 1]]}


def stored(path, **entries):
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    for key, value in entries.items():
        storage.write(key, value if np.isscalar(value) else np.atleast_2d(value))
    storage.release()
    return path


@pytest.fixture
def saved(tmp_path):
    def save(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


@pytest.fixture
def converted(calibrate, tmp_path):
    def convert(source, *options, out="out.xml"):
        result = calibrate("convert", source, tmp_path / out, *options)
        notes = [note for note in result["warnings"] if "Braid" not in note]
        return read_cameras(tmp_path / out), " ".join(notes)

    return convert


def test_anipose_needs_its_unit_unless_only_the_lens_is_wanted(saved, converted):
    path = saved("calibration.toml", anipose())
    cameras, notes = converted(path, "--units", "mm")
    assert cameras["side"].project(POINTS_M) == pytest.approx(pinhole_px(MOVED_M)) and not notes
    for use in (converted, read_cameras):
        with pytest.raises(InputError, match=r"208\.3 from 0.*--units.*calibrate convert"):
            use(path)
    lens = converted(path, out="side.yaml")[0]["side"]
    assert lens.project(POINTS_M) == pytest.approx(pinhole_px(POINTS_M))
    assert Lenses([path]).lens("side") == lens.distortion


@pytest.mark.parametrize(
    "text",
    [
        toml("cameras.3", cam_id=3, size=[640, 480], matrix=K, distortions=BENDS, rotation=TURN),
        toml("cam_3", port=3, size=[640, 480], matrix=K, distortions=BENDS, rotation=R),
        toml(
            "cam_3",
            port=3,
            resolution=[640, 480],
            camera_matrix=K.astype(str),
            distortion=np.array([BENDS], str),
            rotation=R.astype(str),
        ),
    ],
    ids=["camera_array", "config", "earliest"],
)
def test_each_of_caliscopes_layouts_is_in_metres(saved, converted, text):
    path = saved("any.name", f"{text}translation = {SHIFT_M.tolist()}\n")
    assert read_cameras(path)["cam_3"].project(POINTS_M) == pytest.approx(pinhole_px(MOVED_M))
    with pytest.raises(InputError, match="always in m"):
        converted(path, "--units", "mm")


def test_cameras_that_caliscope_has_not_finished_are_named(saved, converted):
    lens = {"size": [640, 480], "matrix": K, "distortions": BENDS}
    text = toml("cam_0", port=0, **lens, rotation=TURN, translation=SHIFT_M)
    text += toml("cam_1", port=1, **lens, rotation="null", translation="null")
    text += toml("cam_2", port=2, matrix="null") + toml("cam_3", port=3, **lens, ignore=True)
    path = saved("config.toml", text + toml("stereo_0_1", rotation=R, translation=SHIFT_M))
    cameras, notes = converted(path)
    assert cameras.names == ("cam_0",) and all(f"'cam_{n}' is left out" in notes for n in (1, 2, 3))
    assert Lenses([path]).lens("cam_1").k1 == BENDS[0]
    with pytest.raises(InputError, match=r"left out.*calibrate convert"):
        read_cameras(path)


@pytest.mark.parametrize("suffix", [".yml", ".xml", ".json"])
def test_opencvs_lens_and_stereo_pair(tmp_path, converted, suffix):
    size = {"image_width": 640, "image_height": 480}
    one = stored(tmp_path / f"top{suffix}", camera_matrix=K, distortion_coefficients=BENDS, **size)
    for cameras in (read_cameras(one), converted(one)[0]):
        assert cameras["top"].project(POINTS_M) == pytest.approx(pinhole_px(POINTS_M))
    other = K + np.array([[20, 0, -9], [0, 20, 4], [0, 0, 0]])
    pair = stored(tmp_path / f"in{suffix}", M1=K, D1=BENDS, M2=other, D2=np.zeros(14))
    poses = stored(tmp_path / f"ex{suffix}", R=R, T=100 * SHIFT_M, R1=np.eye(3))
    with pytest.raises(InputError, match="--size"):
        converted(pair)
    assert "no poses" in converted(pair, "--size", "640x480")[1]
    cameras, notes = converted(pair, "--size", "640x480", "--with", poses, "--units", "cm")
    assert cameras["cam1"].project(POINTS_M) == pytest.approx(pinhole_px(POINTS_M)) and not notes
    assert cameras["cam2"].project(POINTS_M) == pytest.approx(pinhole_px(MOVED_M, [0] * 4, other))


def test_kalibrs_transforms_are_chained(saved):
    second, shift_m = cv2.Rodrigues(np.array([-0.2, 0.1, 0.0]))[0], [-0.1, 0.05, 0.02]
    cameras = read_cameras(saved("c.yaml", kalibr({}, step(R, SHIFT_M), step(second, shift_m))))
    for camera, seen in zip(
        cameras, (POINTS_M, MOVED_M, MOVED_M @ second.T + shift_m), strict=True
    ):
        assert camera.project(POINTS_M) == pytest.approx(pinhole_px(seen, BENDS[:4]))


def test_other_lens_models_are_fitted_and_the_error_is_stated(saved, converted, tmp_path):
    rational, size = [0.3, -0.1, 0.002, -0.003, 0.01, 0.55, -0.05, 0.02], ("--size", "640x480")
    chain = kalibr({"distortion_model": "equidistant", "distortion_coeffs": FISHEYE})
    text = anipose(distortions=FISHEYE, fisheye=True)
    four = stored(tmp_path / "four.yml", K=K, D=FISHEYE)
    for source, options, expected_px in (
        (saved("c.yaml", chain), (), fisheye_px(POINTS_M)),
        (saved("a.toml", text), ("--units", "mm"), fisheye_px(MOVED_M)),
        (stored(tmp_path / "f.xml", K=K, D=FISHEYE, fisheye_model=1), size, fisheye_px(POINTS_M)),
        (four, (*size, "--lens-model", "fisheye"), fisheye_px(POINTS_M)),
        (stored(tmp_path / "r.yml", K=K, D=rational), size, pinhole_px(POINTS_M, rational)),
    ):
        (camera,), notes = converted(source, *options)
        inside = camera.contains(expected_px)
        assert camera.project(POINTS_M)[inside] == pytest.approx(expected_px[inside], abs=0.05)
        assert "px RMS" in notes and inside.sum() > 10
    with pytest.raises(InputError, match="--lens-model"):
        converted(four, *size)
    assert "fisheye" in Lenses([tmp_path / "a.toml"]).warnings[0]
    wide = saved("wide.yaml", chain.replace("700", "380").replace("705", "380"))
    with pytest.raises(InputError, match=r"fisheye.* at most.*--allow-px"):
        converted(wide)
    assert "at most" in converted(wide, "--allow-px", "100")[1]


@pytest.mark.parametrize(
    ("program", "first", "upwards"),
    [("dltdv8", 1, False), ("dltdv7", 1, True), ("argus", 0, True), ("opencv", 0, False)],
)
def test_dlt_coefficients_in_each_programs_pixels(tmp_path, converted, program, first, upwards):
    """The DLT is solved, as those programs do, from points marked in their own pixels."""

    def marked(pixels):
        return np.c_[pixels[:, 0] + first, 480 - pixels[:, 1] if upwards else pixels[:, 1] + first]

    lens, columns = np.array([[700.0, 0, 325], [0, 700, 236], [0, 0, 1]]), []
    world_m = POINTS_M - (0, 0, 0.7)
    for seen in (POINTS_M, MOVED_M):
        u, v = marked(pinhole_px(seen, [0] * 4, lens)).T[:, :, None]
        xyz, one, none = 1000 * world_m, np.ones((20, 1)), np.zeros((20, 4))
        rows = np.block([[xyz, one, none, -u * xyz], [none, xyz, one, -v * xyz]])
        columns.append(np.linalg.lstsq(rows, np.r_[u, v].ravel(), rcond=None)[0])
    path, profile = tmp_path / "dltCoefs.csv", tmp_path / "profile.txt"
    np.savetxt(path, np.transpose(columns), delimiter=",", header="Trial 3\n", comments="")
    centre = marked(lens[None, :2, 2])[0]
    np.savetxt(profile, [[n, 700, 640, 480, *centre, 1, *BENDS] for n in (1, 2)])
    theirs = np.array([[700, 0, centre[0]], [0, 700, centre[1]], [0, 0, 1]])
    options = ("--units", "mm", "--pixels", program)
    cameras, notes = converted(path, *options, "--with", profile)
    for camera, seen in zip(cameras, (POINTS_M, MOVED_M), strict=True):
        expected_px = pinhole_px(seen * (1, -1 if upwards else 1, 1), BENDS, theirs)
        assert marked(camera.project(world_m)) == pytest.approx(expected_px, abs=1e-4)
        assert (camera.depth_m(world_m) > 0).all() and not notes
    cameras, notes = converted(path, *options, "--size", "640x480")
    assert cameras["cam2"].project(world_m) == pytest.approx(pinhole_px(MOVED_M, [0] * 4, lens))
    assert "no distortion" in notes
    wrong = ("--units", "mm", "--pixels", "dltdv8" if upwards else "argus", "--size", "640x480")
    assert "upside down" in converted(path, *wrong)[1]
    with pytest.raises(InputError, match=r"--pixels.*calibrate convert"):
        read_cameras(path)
    np.savetxt(profile, np.ones((2, 13)))
    with pytest.raises(InputError, match="omnidirectional"):
        converted(path, *options, "--with", profile)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (anipose() + "oops\n", "not valid TOML"),
        (toml("project", name="x"), "no calibrated camera"),
        (anipose(matrix=K.T), "transposed"),
        (anipose(rotation=2 * R), "not a rotation"),
        (anipose(distortions=[0.1] * 6), "distortions should be"),
        (anipose(fisheye=True), "needs 4 coefficients"),
        (kalibr({"camera_model": "omni"}), "'omni-radtan', which is not read"),
        (kalibr({"distortion_model": "fov"}), "'pinhole-fov', which is not read"),
        ("1,2\n" * 11 + "3,NaN\n", "line 12 should be 2 finite numbers"),
        ("1,2\n" * 12, "have 11 rows"),
        (kalibr({}, {}), "no poses"),
        (kalibr({}, {}).replace("cam1", "cam2"), "cam1 is missing"),
        ("%YAML:1.0\nK: [700, 0, 320, 0, 700, 240, 0, 0, 1]\n", "distortion_coefficients is miss"),
        ("%YAML:1.0\nK: [700, 0\nD: {", "OpenCV cannot read it"),
        ("%YAML:1.0\nT: [1, 2, 3]\n", "--with"),
    ],
    ids=lambda value: value if len(value) < 42 and "\n" not in value else "",
)
def test_a_wrong_file_is_refused_by_name_and_cause(saved, text, message):
    with pytest.raises(InputError, match=rf"mine\.txt.*{message}"):
        read_cameras(saved("mine.txt", text))


def test_an_option_that_would_do_nothing_is_refused(saved, converted):
    with pytest.raises(InputError, match="its own units"):
        converted("flycave", "--units", "mm")
    with pytest.raises(InputError, match="--pixels does not apply"):
        converted(saved("a.toml", anipose()), "--pixels", "argus")


def test_a_rig_with_a_long_list_is_no_table_of_coefficients(saved, converted):
    rig = yaml.safe_load((Path(__file__).parents[3] / "examples/wind_tunnel/rig.yaml").read_text())
    rig["cameras"]["lenses_mm"] = list(range(4, 16))
    assert len(converted(saved("rig.yaml", yaml.safe_dump(rig)))[0]) == 6
