"""A live rig with the I/O board's firmware in simavr, a serial lamp and a topic."""

import os
import threading
import time
from contextlib import contextmanager, suppress

from support.live_rig import HERE, LiveRig, wait_until
from support.ros import own_network
from support.simavr import Bench

MAX_ON_S = 2.0


class Lamp:
    def __init__(self):
        self._device, end = os.openpty()
        self.port, self.on, self.lit_s = os.ttyname(end), False, []
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self):
        with suppress(OSError):
            while True:
                on = os.read(self._device, 1) == b"1"
                if on and not self.on:
                    since_s = time.time()
                elif self.on and not on:
                    self.lit_s.append((since_s, time.time()))
                self.on = on


def wiring(port, lamp):
    return {
        "outputs": {
            "laser": {"port": port, "pin": 9},
            "lamp": {"port": lamp.port, "on": "1", "off": "0", "max_on_s": MAX_ON_S},
        },
        "inputs": {"lick": {"port": port, "pin": 2, "invert": True}, "door": {"topic": "door"}},
        "sync_pulses": {"port": port, "pin": 12},
        "supervision": {"hang_s": 60},
    }


def publish_door(rig, kind="Bool"):
    (rig.folder / "door").write_text("0")
    request = ("publish_file", "door", kind, rig.folder / "door")
    return rig.ros(HERE / "live_client.py", rig.folder / "unused.json", *request)


@contextmanager
def wired_night(folder, **board_options):
    """Yields once its one long trial has begun."""
    lamp = Lamp()
    with (
        own_network(),
        Bench(folder, **board_options) as board,
        LiveRig(folder, **wiring(board.port, lamp)) as rig,
    ):
        board.set_pin("2", 1)
        rig.board, rig.lamp = board, lamp
        (folder / "hold").touch()
        rig.run("--dashboard", "off", "--experiment", "lit")
        rig.film("a", "b", "c")
        rig.door = publish_door(rig)
        wait_until(lambda: len(rig.table("trial_starts")))
        yield rig


def light_up(rig):
    def lit():
        (rig.folder / "light").unlink(missing_ok=True)
        time.sleep(0.2)  # for the plugin to ask for off, which ends a trip at max_on_s
        if rig.lamp.on:
            return False
        (rig.folder / "light").touch()
        time.sleep(0.2)
        return rig.lamp.on and rig.board.level("9")

    wait_until(lit, every_s=0)
