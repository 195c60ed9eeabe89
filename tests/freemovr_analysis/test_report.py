"""The page in a real browser, and recordings that went wrong."""

import gzip
import json
import shutil
import subprocess
import sys
import time
from datetime import datetime, timedelta

import numpy as np
import pytest

from freemovr import InputError, Recording, load_rig
from freemovr.exhibits import Video
from freemovr.recording import RecordingWriter
from freemovr_analysis import write_report
from freemovr_analysis.export import export
from freemovr_analysis.report import exhibits
from support.made_up_recording import START_S, make_up
from support.old_recordings import as_released

MARKUP = '</td><script>document.title="ran"</script><img src=x onerror=alert(1)>'
ODD = '{{ 7*7 }} $\\frac{a & "右"\x1b'


def odd_texts(log):
    log.add_event(START_S, MARKUP, "error", MARKUP)
    log.add_disturbance(START_S + 0.1, START_S + 0.2, MARKUP)
    log.update_manifest(experiment={"name": MARKUP, "description": ODD})


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report") / "my run é"
    return make_up(folder, 3, conditions=(MARKUP, ODD), subject={ODD: MARKUP}, extra=odd_texts)


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")


def change_manifest(folder, **entries):
    path = folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | entries))


def test_in_a_browser_it_plays_needs_no_network_and_keeps_text_as_text(folder, monkeypatch):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")

    class Filmed:
        def report(recording):
            yield Video(MARKUP, [np.full((48, 64, 3), 20 * i, np.uint8) for i in range(10)], 5)

    monkeypatch.setattr(exhibits.Sources, "find", lambda *_: Filmed)
    write_report(folder)
    with playwright.sync_playwright() as driver:
        page, seen = driver.chromium.launch(executable_path=chromium).new_page(), []
        page.on(
            "request", lambda request: request.url.startswith("data:") or seen.append(request.url)
        )
        page.on("console", lambda message: seen.append(message.text))
        page.goto(address := (folder / "report.html").as_uri())
        assert page.title().startswith(MARKUP) and page.locator("script").count() == 1
        assert page.locator("h1").text_content() == MARKUP
        assert {MARKUP, ODD, f"disturbed: {MARKUP}"} <= set(page.locator("td").all_text_contents())
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        playwright.expect(page.locator("video")).to_have_js_property("duration", 2)

        caption = page.locator("output")
        playwright.expect(caption).to_contain_text("trial 1")
        page.locator("input").fill("0")
        assert caption.text_content().endswith(MARKUP)
        assert page.locator("button").text_content() == "Play"
        page.set_viewport_size({"width": 400, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == 400
        assert seen == [address]


def test_a_simulation_killed_in_mid_trial_is_reported_and_exported(tmp_path):
    folder = tmp_path / "run"
    command = [sys.executable, "-m", "freemovr_cli", "simulate", "mousemaze", "--out", folder]
    options = ["--experiment", "elevated_maze", "--animal", "waypoints", "--seconds", "9999"]
    points = "points=[[0, 0, 5, 0.33], [0.02, -0.4, 0, 0.33], [9999, 0.4, 0, 0.33]]"
    options += ["--animal-set", points, "--animal-set", "size_m=[0.07, 0.03, 0.03]"]
    least = {"trial_starts": 1, "frames": 30, "kalman_estimates": 30}  # saved one after another
    with subprocess.Popen([*command, *options]) as process:
        try:
            deadline = time.monotonic() + 120
            while not (folder / "frames.csv.gz").exists() or any(
                len(Recording(folder)[table]) < rows for table, rows in least.items()
            ):
                assert time.monotonic() < deadline and process.poll() is None
                time.sleep(0.05)
        finally:
            process.kill()
    summary = write_report(folder)
    [trial] = summary["trial_grades"]
    assert (trial["reason"], trial["counted"], summary["complete"]) == ("cut short", False, False)
    assert "cut short" in summary["alerts"][0] and summary["animation_frames"]
    rows = len(Recording(folder)["kalman_estimates"])
    assert export(folder, tmp_path / "run.h5")["rows"] == rows > 20
    assert "smoothed_estimates" not in Recording(folder).tables


@pytest.mark.usefixtures("no_animation")
class TestWhatIsMissing:
    def test_no_tracks(self, tmp_path):
        summary = write_report(make_up(tmp_path / "run", 0))
        assert (summary["tracks"], summary["trials"]) == (0, 0)
        assert "No animal was tracked" in summary["alerts"][0]

    def test_no_trials(self, folder):
        for name in ("trials.csv", "trial_starts.csv", "measures.csv", "disturbances.csv"):
            (folder / name).unlink()
        summary = write_report(as_released(folder))  # which does not say that it had any
        assert (summary["tracks"], summary["trials"]) == (1, 0)
        assert "no trial started" in summary["alerts"][0]

    def test_tracking_alone(self, original, tmp_path):
        cameras = load_rig("flycave").camera_system
        RecordingWriter(
            tmp_path, cameras=cameras, frame_rate_hz=100, clock="wall", tracking_params={}
        ).close()
        assert write_report(tmp_path)["tracks"] == 0
        for name in ("data2d_distorted", "kalman_estimates", "data_association"):
            shutil.copy(original / f"{name}.csv.gz", tmp_path)
        as_released(tmp_path)
        summary = write_report(tmp_path)
        assert summary["tracks"] == 1 and not summary["alerts"]
        # The made-up blobs are 0.1 px off in x and in y.
        medians_px = [camera["median_px"] for camera in summary["camera_residuals"]]
        assert medians_px == pytest.approx([0.1 * np.sqrt(2 * np.log(2))] * 6, rel=0.15)

    def test_lost_rows_a_lost_end_and_a_failed_check_are_announced(self, folder):
        date = datetime.now().astimezone() - timedelta(days=10)
        check = {"verdict": "fail", "date": date.isoformat(), "error_mm": 4, "error_deg": 1}
        change_manifest(folder, lost_rows={"frames": 12}, calibration_check=check)
        (folder / "frames.csv.gz").write_bytes((folder / "frames.csv.gz").read_bytes()[:-900])
        (folder / "smoothed_estimates.csv.gz").unlink(missing_ok=True)
        (folder / "data2d_distorted.csv.gz").write_bytes(b"not gzip")
        with pytest.warns(UserWarning, match="lost its end"):
            summary = write_report(folder)
        alerts = " ".join(summary["alerts"])
        assert "failed its last calibration check" in alerts and "12 of frames" in alerts
        assert "frames.csv.gz has lost its end" in alerts and "could not be smoothed" in alerts
        assert summary["calibration_age_days"] == pytest.approx(10, abs=0.1)

    @pytest.mark.parametrize(
        ("name", "content", "message"),
        [
            ("manifest.json", b"", "manifest.json"),
            ("manifest.json", b'{"format_version": 2}', "Upgrade FreemoVR"),
            ("trials.csv", b"trial,block\n1,2\n", "trials.csv is damaged"),
            ("frames.csv.gz", b"display\n", "frames.csv.gz is damaged"),
            ("frames.csv.gz", gzip.compress(b"\xff\xfe\n", mtime=0), "frames.csv.gz is damaged"),
        ],
    )
    def test_a_damaged_file_is_named_and_the_last_report_kept(self, folder, name, content, message):
        (folder / "report.html").write_text("the last")
        (folder / name).write_bytes(content)
        with pytest.raises(InputError, match=message):
            write_report(folder)
        assert (folder / "report.html").read_text() == "the last"
        assert not list(folder.glob(".draft*"))

    @pytest.mark.parametrize(
        "entries",
        [
            {"created": "yesterday"},
            {"plan": {"subject": 3}},
            {"plan": {"animal": {"settings": {}}}},
            {"experiment": {"settings": []}},
            {"calibration_check": {"verdict": "pass"}},
            {"tables": [{"file": "../x.csv", "meaning": "", "columns": []}]},
        ],
    )
    def test_a_manifest_edited_by_hand_is_checked(self, folder, entries):
        change_manifest(folder, **entries)
        with pytest.raises(InputError, match=r"manifest\.json"):
            write_report(folder)
