"""Video on a running rig."""

import signal
import subprocess
import time

import numpy as np
import pytest
from playwright.sync_api import expect

from freemovr import Recording
from freemovr.video.reader import SavedVideo
from support.browser import chromium, visit
from support.dashboard import dashboard_url
from support.live_cameras import RATE_HZ, SIZE_PX, image
from support.live_rig import LiveRig, wait_until
from support.rigs import changed_rig
from support.ros import own_network, stop
from support.saved_video import files_of, frames_by_file, played

pytestmark = pytest.mark.ros


def saved_since(rig, time_s):
    """How many images of camera a, by the whole rows of its tables."""
    rows = [path.read_text().split("\n")[1:-1] for path in rig.out.glob("video/a_*.csv")]
    return sum(float(row.split(",")[1]) > time_s for own in rows for row in own)


def test_the_button_saves_a_clip_that_outlives_a_kill_of_everything(tmp_path):
    video = {"buffer_s": 0.5, "button_after_s": 600}
    with own_network(), chromium() as browser, LiveRig(tmp_path, video=video) as rig:
        rig.run("--video", "clips")
        rig.film("a", "b", "c")
        wait_until(lambda: len(rig.table("tracker_timing")) > RATE_HZ)
        assert "buffer takes" in rig.screen.read_text() and not list(rig.out.glob("video/*"))
        with visit(browser, dashboard_url(rig)) as page:
            expect(page.locator("#clip")).to_be_enabled(timeout=60_000)
            page.click("#clip")
            (clip,) = wait_until(lambda: list(rig.table("clips").itertuples()))
        listed = wait_until(lambda: (count := saved_since(rig, clip.time_s)) > 20 and count)
        rig.kill_everything()

    pictures, index = played(*files_of(rig.out / "video", "a"), SIZE_PX[::-1])
    blobs = Recording(rig.out)["data2d_distorted"].query("camn == 0").set_index("frame")
    assert index.frame[0] == blobs.index[blobs.timestamp >= clip.time_s - 0.5].min()
    assert (index.exposure_s[: len(pictures)] > clip.time_s).sum() >= listed - 1
    for picture, exposure_s in zip(pictures, index.exposure_s, strict=False):
        filmed = image("a", round(exposure_s * RATE_HZ) / RATE_HZ)
        assert np.array_equal(picture, filmed)
    read = [each.frame for each in SavedVideo(Recording(rig.out)).images("a")]
    assert read == index.frame.tolist()[: len(pictures)]


def test_a_simulated_rig_saves_every_image_of_its_trials(freemovr, tmp_path):
    video = {"save": "trials", "crop_px": 32}
    rig = changed_rig(tmp_path / "rig", "walking", rendering={"cube_px": 32}, video=video)
    out, chosen = tmp_path / "run.braid", ["--experiment", "virtual_post", "--animal", "wanderer"]
    with own_network():
        freemovr("run", rig, *chosen, "--seconds", 0.4, "--dashboard", "off", "--out", out)
    assert frames_by_file(out / "video", "camera1") == [list(range(40))]


@pytest.mark.slow
def test_a_restart_and_a_resumed_run_overwrite_nothing(tmp_path):
    with own_network(), LiveRig(tmp_path, video={"save": "all"}) as rig:
        for options in ([], ["--resume"]):
            rig.run("--dashboard", "off", *options)
            camera, began_s = rig.film("a", "b", "c"), time.time()
            wait_until(lambda began_s=began_s: saved_since(rig, began_s) > RATE_HZ)
            if not options:
                subprocess.run(["kill", "-9", str(rig.node("tracker"))], check=True)
                wait_until(lambda: len(files_of(rig.out / "video", "a")) == 2)
            rig.wait_for_trial()
            rig.process.send_signal(signal.SIGINT)
            assert rig.process.wait(30) == 0
            stop(camera)
    reels = [played(file, SIZE_PX[::-1]) for file in files_of(rig.out / "video", "a")]
    assert [len(pictures) - len(index) for pictures, index in reels] == [0, 0, 0]
    assert (np.diff(np.concatenate([index.frame for _, index in reels])) > 0).all()


@pytest.mark.slow
def test_a_disk_that_fills_stops_the_video_and_not_the_tables(tmp_path):
    with own_network(), LiveRig(tmp_path, video={"save": "all"}) as rig:
        rig.record_to_a_disk_of(128)
        rig.run("--dashboard", "off", "--seconds", 120)
        rig.film("a", "b", "c")
        rig.wait_for_trial()
        (filler := rig.out.with_name("filler")).write_bytes(bytes(124 * 2**20))
        wait_until(lambda: "the disk was nearly full" in rig.screen.read_text())
        rig.wait_for_trial()
        filler.unlink()
        freed_s = time.time()
        wait_until(lambda: saved_since(rig, freed_s))
        rig.process.send_signal(signal.SIGINT)
        assert rig.process.wait(30) == 0

        recording = Recording(rig.out)
        assert "writing fails" not in rig.screen.read_text() and recording.manifest["complete"]
        dropped = recording["video_drops"].query("camera == 'a'").images.sum()
        filmed = recording["data2d_distorted"].query("camn == 0").frame.nunique()
        assert dropped and dropped + len(list(SavedVideo(recording).images("a"))) >= filmed
