"""Keeps the drums of one computer's servers in step, so that the pattern meets at their seams.

Each hears of a new rate in its own frame, so left to themselves they would drift apart.
"""

import hashlib
import math
import socket

from std_msgs.msg import Float64MultiArray

from freemovr import Ramp
from freemovr_rig import ros
from freemovr_rig.original.server import Server

_RAMPS = ("rotation_rad", "v_offset")


class SharedPhase:
    def __init__(self, server: Server, started_s: float, slave: bool) -> None:
        """`started_s` is the ROS time from which the server counts its own."""
        self._drums, self._started_s = (server.drum, server.drum_and_model), started_s
        self._heard: list[Float64MultiArray] = []
        topic = f"cylinder_phase_{hashlib.sha256(socket.gethostname().encode()).hexdigest()[:8]}"
        self._out = None if slave else ros.advertise(topic, Float64MultiArray, queue_size=1)
        if slave:
            ros.subscribe(topic, Float64MultiArray, self._heard.append, queue_size=1)

    def exchange(self) -> None:
        """Call it in every frame, after the other messages."""
        if self._out:
            ramps = [getattr(self._drums[0].world, name) for name in _RAMPS]
            numbers = [n for r in ramps for n in (r.value, r.rate, r.reference_s + self._started_s)]
            self._out.publish(data=numbers)
        elif self._heard:
            numbers = self._heard.pop().data
            self._heard.clear()
            if len(numbers) == 6 and math.isfinite(sum(numbers)):
                turn, offset = (
                    Ramp(value=value, rate=rate, reference_s=reference_s - self._started_s)
                    for value, rate, reference_s in (numbers[:3], numbers[3:])
                )
                for drum in self._drums:
                    drum.set_phase((turn, offset))
