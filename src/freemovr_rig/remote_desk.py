"""The experiment's end of the `io` node, which goes on working while a plugin hangs."""

import threading
import time
from collections import deque

from freemovr_msgs.msg import LineCommand, LineReport

from freemovr.errors import InputError
from freemovr.experiment.drive import OFF, Drive
from freemovr.experiment.sounds import Sound
from freemovr.recording import Log
from freemovr.world_state import NO_TRIAL
from freemovr_experiment.lines.desk import Desk
from freemovr_rig import ros, topics
from freemovr_rig.node import Node

BEAT_S = 0.04
_CONNECTING_S = 2.0


class RemoteDesk(Desk):
    def __init__(self, node: Node) -> None:
        super().__init__(node.rig, Log())  # the other end does the logging
        self._node, self._names, self._on = node, list(node.rig.inputs), list[str]()
        self._reports, self._heard = deque[LineReport](maxlen=100_000), threading.Event()
        self._sounds: list[Sound] = []
        self._trial = self._failed_trial = NO_TRIAL
        self._port_lost = self._holding = False
        self._commands = ros.advertise(topics.LINE_COMMANDS, LineCommand, queue_size=1000)
        node.subscribe(topics.LINE_REPORTS, LineReport, self._hear, queue_size=10_000)

    def connect(self) -> None:
        """After a restart it waits only briefly, and ends whatever the last process left on."""
        node, deadline_s = self._node, time.monotonic() + _CONNECTING_S
        while node.running and not (self._heard.is_set() and self._commands.get_num_connections()):
            if node.restarted and time.monotonic() > deadline_s:
                break
            time.sleep(0.01)
        self._send(LineCommand.END_ALL)
        for sound in self._sounds:
            self._send(LineCommand.PREPARE, sound.model_dump_json())
        if node.rig.outputs:
            threading.Thread(target=self._beat, name="beat", daemon=True).start()

    @property
    def outputs_on(self) -> list[str]:
        return self._on

    def take_failure(self) -> bool:
        """Whether an output of the running trial has not come on."""
        failed, self._failed_trial = self._failed_trial, NO_TRIAL
        self._holding |= failed != NO_TRIAL
        return failed == self._trial != NO_TRIAL

    @property
    def ready(self) -> bool:
        """After such a failure no trial starts until the cause has gone, or each would fail."""
        self._holding &= self._port_lost or not self._commands.get_num_connections()
        return not self._holding

    def tick(self, now_s: float) -> None:
        while self._reports:
            report = self._reports.popleft()
            for time_s, index, value in zip(
                report.times_s, report.inputs, report.values, strict=True
            ):
                self.sensors.note(time_s, self._names[index], value)
            self.sensors.assume(dict(zip(self._names, report.levels, strict=True)))
            self._on, self._port_lost = report.outputs_on, report.port_lost
            self._failed_trial = max(self._failed_trial, report.failed_trial)

    def switch(self, name: str, drive: Drive, now_s: float, trial: int) -> None:
        self._trial = trial
        if drive.width_s and not self._commands.get_num_connections():
            self._failed_trial = trial
            self._node.complain("io", f"Output {name} did not switch on: node io is away.")
        self._send(LineCommand.SWITCH, name, trial, drive)

    def prepare(self, sound: Sound) -> None:
        self._sounds.append(sound)

    def play(self, sound: Sound | None, now_s: float, trial: int) -> None:
        if sound:
            self._send(LineCommand.PLAY, sound.model_dump_json(), trial)
        else:
            self._send(LineCommand.STOP_SOUNDS)

    def release(self, now_s: float, *, pulses_too: bool) -> None:
        self._trial = NO_TRIAL
        self._send(LineCommand.END_ALL if pulses_too else LineCommand.END_LEVELS)

    def _send(self, action: int, text: str = "", trial: int = NO_TRIAL, drive: Drive = OFF) -> None:
        self._commands.publish(action, self._node.now_s(), trial, text, *drive)

    def _beat(self) -> None:
        self._node.hurry()
        while not self._node.stopping.wait(BEAT_S):
            self._send(LineCommand.BEAT)

    def _hear(self, report: LineReport) -> None:
        self._reports.append(report)
        self._heard.set()


def remote_desk(node: Node) -> RemoteDesk | None:
    """None where nothing is really connected."""
    rig = node.rig
    if "io" in node.parameters.peers:
        return RemoteDesk(node)
    if (rig.outputs or rig.inputs or rig.sound) and not (node.simulated or node.parameters.load_s):
        raise InputError(
            f"Rig {rig.name} has outputs, inputs or sound, but this run has no node `io` for "
            "them. Write the launch file again, with `freemovr run --launch-file`."
        )
    return None
