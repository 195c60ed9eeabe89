"""A rig that records to a small disk of its own, which then fills."""

import signal
import time
from contextlib import suppress

import numpy as np
import pytest

from freemovr import Recording, disk, load_rig
from freemovr.errors import SetupError
from support.live_rig import LiveRig, wait_until
from support.ros import own_network


@pytest.mark.ros
def test_a_full_disk_is_announced_and_stalls_nothing(tmp_path):
    with own_network(), LiveRig(tmp_path) as rig:
        rig.record_to_a_disk_of(8)
        rig.run("--dashboard", "off")
        rig.film("a", "b", "c")
        rig.wait_for_trial()
        assert "Free space before a long run" in rig.screen.read_text()

        filler, full_s = rig.out.with_name("filler"), time.time()
        with suppress(OSError):
            filler.write_bytes(bytes(2**23))
        wait_until(lambda: "No space left on device" in rig.screen.read_text())
        health = rig.ask("health")["/recorder"]
        assert health["level"] == 2 and "Free space" in health["message"]
        filler.unlink()
        rig.wait_for_trial()
        rig.process.send_signal(signal.SIGINT)
        assert rig.process.wait(30) == 0

        assert "Saving again. 0 rows were lost" in rig.events(full_s)
        assert all(
            np.diff([full_s, *times_s]).max() < 0.7 for times_s in rig.times_s(full_s).values()
        )
        assert Recording(rig.out).manifest["complete"]


def test_a_run_that_cannot_fit_is_refused_before_it_starts(tmp_path):
    with pytest.raises(SetupError, match="give fewer --seconds"):
        disk.check_space(tmp_path / "new/run.braid", load_rig("flycave"), seconds=1e12)
