"""Holds the rig's outputs, inputs, sync line and sound card, out of reach of a plugin."""

import queue
import time
from contextlib import ExitStack, closing, suppress

from freemovr_msgs.msg import LineCommand, LineReport
from pydantic import RootModel

from freemovr.errors import InputError, suggestion
from freemovr.experiment.drive import Drive
from freemovr.experiment.sounds import Sound
from freemovr.plumbing.textfiles import parse_json
from freemovr.rig.inputs import InputSettings
from freemovr.settings import validate
from freemovr.tables.trial_tables import OUTPUTS
from freemovr.world_state import NO_TRIAL
from freemovr_experiment.lines.ports import KeptPort, by_port
from freemovr_experiment.lines.sensors import Reading
from freemovr_experiment.lines.switchboard import Switch
from freemovr_experiment.lines.wired import WiredLines
from freemovr_experiment.speaker import Speaker
from freemovr_rig import ros, topics
from freemovr_rig.node import Node
from freemovr_rig.topic_lines import TopicInput, topic_switch

_TEND_S = 0.05
_PATIENCE_S = 2.0
_AnySound = RootModel[Sound]


def run(node: Node) -> None:
    with ExitStack() as stack:
        _Io(node, stack).run()


class _Io:
    def __init__(self, node: Node, stack: ExitStack) -> None:
        self._node, rig = node, node.rig
        self._inbox = queue.SimpleQueue[LineCommand | list[Reading]]()
        self._ports: list[KeptPort] = []
        self._topics: list[TopicInput] = []
        self._lines: WiredLines | None = None
        self._speaker = None
        if rig.sound:
            self._speaker = stack.enter_context(closing(Speaker(rig.sound, node.log, node.now_s)))
        stack.callback(self._take_last_edges)
        switches: dict[str, Switch] = {}
        for sharing in by_port(rig.lines):
            parts = (sharing, self._inbox.put, node.log, node.now_s)
            port = KeptPort(*parts, may_be_absent=node.restarted, hurry=node.hurry)
            self._ports.append(stack.enter_context(closing(port)))
            switches |= port.switches
        for key, line in rig.lines.items():
            if line.topic and isinstance(line, InputSettings):
                self._topics.append(TopicInput(node, key, line.topic, self._inbox.put))
                stack.callback(self._topics[-1].close)
            elif line.topic:
                switches[key] = topic_switch(node, key, line.topic)
        self._lines = WiredLines(rig, switches, node.log, node.read_plan().seed, node.now_s)
        stack.callback(self._lines.close)
        if node.restarted or node.parameters.resume:  # the last process may have left some on
            node.log.add(OUTPUTS, [(node.now_s(), NO_TRIAL, name, False) for name in rig.outputs])
        self._reports = ros.advertise(topics.LINE_REPORTS, LineReport, queue_size=1000, latch=True)
        self._reported: object = None

    def run(self) -> None:
        node, lines = self._node, self._lines
        assert lines
        self._await_publishers()
        node.subscribe(
            topics.LINE_COMMANDS, LineCommand, self._inbox.put, queue_size=1000, publishers=1
        )
        node.start()
        node.hurry()
        tend_s = 0.0
        while node.running:
            item, failed = None, False
            with suppress(queue.Empty):
                wait_s = lines.tick(all_heard=self._inbox.empty())
                self._report(lines)
                item = self._inbox.get(timeout=min(wait_s, _TEND_S))
            if isinstance(item, list):
                lines.take(item)
            elif item is not None:
                try:
                    failed = not self._obey(lines, item)
                except InputError as error:
                    failed = True
                    node.complain("command", f"A command was not carried out: {error}")
                if failed:
                    self._report(lines, item.trial)
            if time.monotonic() > tend_s:
                tend_s = time.monotonic() + _TEND_S
                self._tend()

    def _await_publishers(self) -> None:
        """After a restart it waits only for them to connect, and `_tend` tells of the rest."""
        node, patience_s = self._node, time.monotonic() + _PATIENCE_S
        while node.running:
            with suppress(*[InputError] * node.restarted):
                if not (absent := [trouble for each in self._topics if (trouble := each.check())]):
                    return
            if time.monotonic() > patience_s:
                if node.restarted:
                    return
                node.complain("start", f"The run cannot start yet. {' '.join(absent)}")
            node.stopping.wait(_TEND_S)

    def _obey(self, lines: WiredLines, command: LineCommand) -> bool:
        """False if an output did not come on."""
        lines.hear_experiment()
        action, outputs, speaker = command.action, self._node.rig.outputs, self._speaker
        if action == LineCommand.SWITCH:
            if (name := command.text) not in outputs:
                raise InputError(f"There is no output {name!r:.80}. {suggestion(name, outputs)}")
            drive = Drive(command.width_s, command.period_s, command.pulses, command.intensity)
            drive.check(name, outputs[name])
            return lines.switch(name, drive, command.time_s, command.trial)
        if action in (LineCommand.END_LEVELS, LineCommand.END_ALL):
            lines.release(pulses_too=action == LineCommand.END_ALL)
        if speaker and action in (LineCommand.END_ALL, LineCommand.STOP_SOUNDS):
            speaker.stop()
        elif speaker and action == LineCommand.PREPARE:
            speaker.prepare(_read_sound(command.text))
        elif speaker and action == LineCommand.PLAY:
            speaker.play(_read_sound(command.text), command.trial, command.time_s)
        return True

    def _report(self, lines: WiredLines, failed_trial: int = NO_TRIAL) -> None:
        readings, levels, on = lines.sensors.take(), lines.sensors.levels, lines.outputs.on
        state = (repr(levels), on, lost := any(port.trouble for port in self._ports))
        if readings or failed_trial != NO_TRIAL or state != self._reported:
            self._reported, names = state, list(levels)
            self._reports.publish(
                levels=list(levels.values()),
                inputs=[names.index(each.name) for each in readings],
                times_s=[each.time_s for each in readings],
                values=[each.value for each in readings],
                outputs_on=on,
                port_lost=lost,
                failed_trial=failed_trial,
            )

    def _tend(self) -> None:
        for port in self._ports:
            if port.failure:
                raise port.failure
        for topic in self._topics:
            topic.tend()
        if self._speaker:
            self._speaker.tend()
        troubles = [each.trouble for each in self._ports] + [each.trouble for each in self._topics]
        self._node.trouble = " ".join(filter(None, troubles)) or None

    def _take_last_edges(self) -> None:
        while self._lines and not self._inbox.empty():
            if isinstance(item := self._inbox.get(), list):
                self._lines.take(item)


def _read_sound(text: str) -> Sound:
    return validate(_AnySound, parse_json(text, "The sound"), "The sound").root
