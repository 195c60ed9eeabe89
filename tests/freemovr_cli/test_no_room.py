"""On a disk that fills at any point, a command fails with one line and leaves all as it was."""

import errno
import resource
import shutil

import h5py
import numpy as np
import pytest

from freemovr import Recording, load_rig
from freemovr.formats import hdf5_output
from freemovr.formats.cameras import write_cameras
from support.full_disk import attempts
from support.in_process import freemovr_here
from support.rigs import changed_rig

ALIGN = "calibrate align cameras.xml --survey survey.csv --seen seen.csv --out cameras.xml"
SIMULATE = "simulate rig --experiment virtual_post --animal wanderer --seconds 0.6 --out"
QUICK = [ALIGN, "calibrate convert flycave cameras.xml", "export run a.h5", "export run a.nwb"]
SLOW = [
    "calibrate convert flycave folder",
    "calibrate convert rig old.exr",
    "calibrate pattern --out old.pdf",
    "export run a.parquet",
    "export run a.braidz",
    "new experiment mine",
    "new rig mine",
    "render rig --world textured_cylinder --out old.png",
    "replay run --seconds 0.1",
    "subject mouse --new",
    "swarm --seconds 0.2 --video a.webm --no-browser",
    "track run --out again",
    "calibrate show rig --out old.png",
    "calibrate rehearse rig --out room",
    "design rig --seconds 1 --out design.html",
    "doctor --only disk --bundle bug.zip",
    "preview camera1.avi --out old.png",
    "report run",
    "study run --out study",
    "study run --out new-study",
    "tune run/video --rig rig --animals 1",
]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """With earlier results, and the ones before those."""
    lab = tmp_path_factory.mktemp("lab")
    changed_rig(lab / "rig", "walking", keep_displays=1)
    freemovr_here(*SIMULATE.split(), "run", "--video", "all", cwd=lab)
    shutil.copy(min((lab / "run/video").glob("*.avi")), lab / "camera1.avi")
    write_cameras(load_rig("flycave").camera_system, lab / "cameras.xml")
    corners = np.indices((2, 2, 2)).reshape(3, -1).T
    for name, points in (("survey.csv", 0.4 * corners), ("seen.csv", 0.5 * corners)):
        np.savetxt(lab / name, points, delimiter=",", header="x,y,z", comments="")
    for command in (ALIGN, ALIGN, "export run first.h5"):
        freemovr_here(*command.split(), cwd=lab)
    for name in ("old.png", "old.pdf", "old.exr", "old.previous.exr", "run/report.html"):
        (lab / name).write_text(name)
    for folder in (lab / "study", lab / "run/report-figures"):
        folder.mkdir()
        (folder / ".written").write_text("trials.csv")
        (folder / "trials.csv").write_text("earlier")
    return lab


def assert_one_line(attempt):
    assert attempt["status"] == 1, attempt
    [line] = attempt["said"].splitlines()
    assert line.startswith("Error: ") and "No space left on device" in line and ".draft" not in line


def assert_nothing_lost(roomy, *cramped):
    assert roomy["status"] == 0, roomy["said"]
    for attempt in cramped:
        assert_one_line(attempt)
        assert not [name for name in attempt["changed"] if name in attempt["sizes"]], attempt
        assert not attempt["lost"], attempt


@pytest.mark.parametrize(
    "command", [*QUICK, *(pytest.param(c, marks=pytest.mark.slow) for c in SLOW)]
)
def test_a_full_disk_gives_one_line_and_loses_nothing(lab, command):
    assert_nothing_lost(*attempts(lab, command, [0, 0.5, 1]))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.nwb", "a.h5"])
def test_so_does_a_full_folder_for_temporary_files(lab, name):
    assert_nothing_lost(*attempts(lab, f"export run {name}", [0.02, 0.3], with_temporary=True))


@pytest.mark.slow
def test_a_simulation_that_cannot_begin_leaves_nothing_in_the_way(lab):
    roomy, *cramped = attempts(lab, f"{SIMULATE} new", [0, 0.2, 0.4, 1])
    assert roomy["status"] == 0
    for attempt in cramped:
        assert_one_line(attempt)
        assert (
            "new/rig/rig.yaml" in attempt["sizes"]
            or not attempt["sizes"].keys() & attempt["changed"]
        )


def test_a_recording_on_a_full_disk_is_smoothed_elsewhere(lab, tmp_path):
    unsmoothed = shutil.ignore_patterns("smoothed*")
    shutil.copytree(lab / "run", tmp_path / "lab/run", ignore=unsmoothed)
    attempts_made = attempts(tmp_path / "lab", f"export run {tmp_path}/{{attempt}}.h5", [0])
    assert [each["status"] for each in attempts_made] == [0, 0]
    with h5py.File(tmp_path / "1.h5") as file:
        smoothed = Recording(lab / "run")["smoothed_estimates"]
        assert (file["trajectories"]["x"] == smoothed.x.astype("f4")).all()


def test_a_large_hdf5_file_stops_soon_after_a_write_fails(monkeypatch, tmp_path):
    monkeypatch.setattr(hdf5_output, "MOST_HELD_BYTES", 2**20)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        with pytest.raises(OSError) as failure, hdf5_output.hdf5_output(tmp_path / "a.h5") as file:
            for number in range(100):
                file[str(number)] = np.ones(2**15)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert failure.value.errno == errno.EFBIG and number < 12
