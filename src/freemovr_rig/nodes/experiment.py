"""Runs the experiment, publishes the world state, and takes the operator's commands."""

import json
import math
import queue
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from dataclasses import replace
from importlib import import_module
from typing import Any

from freemovr_msgs import msg
from freemovr_msgs.srv import Control, ControlRequest, ControlResponse
from std_msgs.msg import String

from freemovr.errors import InputError, suggestion
from freemovr.formats.manifest import MANIFEST_FILE
from freemovr.observations import Tracks
from freemovr.recording import Recording
from freemovr.subjects import RECORD_KEY
from freemovr.world_state import FrameRecord, WorldState
from freemovr_experiment import Runner
from freemovr_experiment.history import History, read_history
from freemovr_experiment.subject_state import planned_subject
from freemovr_rig import messages, ros, topics
from freemovr_rig.foreign_tracks import subscribe_to_tracks
from freemovr_rig.health import Peers
from freemovr_rig.link_desk import LinkDesk
from freemovr_rig.node import Node
from freemovr_rig.remote_desk import remote_desk
from freemovr_rig.track_senders import TrackSenders
from freemovr_rig.twin_topics import Header

MAX_NOTE_LENGTH = 10_000
_IDLE_STEP_S = 0.005
_STATUS_EVERY_S = 0.25
_STALE_S = 1.0
_CLOCK_STEP_S = 0.05

# A restart needs these to read its history. Imported now, they are in the keeper's memory.
for _module in ("pandas", "pyarrow.csv", "freemovr_plugins.experiments"):
    import_module(_module)

Command = tuple[ControlRequest, Future[ControlResponse]]


def run(node: Node) -> None:
    plan, rig = node.read_plan(), node.rig
    link = LinkDesk(node, plan.link) if plan.link else None
    loop = _Loop(node, link)

    def remember(checkpoint: dict[str, Any]) -> None:
        node.memory["checkpoint"] = checkpoint
        node.links.save_soon()

    runner = Runner(
        plan.make_experiment(node.plugins),
        rig,
        node.log,
        seed=plan.seed,
        clock=node.clock,
        condition=plan.condition,
        plugins=node.plugins,
        history=_history(node),
        on_checkpoint=remember,
        on_clip=ros.advertise(topics.CLIPS, msg.Clip, queue_size=100).publish,
        desk=loop.desk,
        displays=len(rig.displays),
        pact=link.pact if link else None,
        **planned_subject(plan, node.parameters.out, new_day=not node.restarted),
    )
    loop.follow_frames(runner)
    # In a simulation it is the first frame that waits. After a restart nothing does.
    if not (node.simulated or node.restarted):
        with closing(Peers(node.parameters.peers)) as peers:
            node.wait_for(peers)
    if loop.desk:
        loop.desk.connect()
    loop.listen()
    node.start()
    node.hurry()
    if plan.seconds and not plan.animal:  # a simulator ends its own run
        node.memory.setdefault("end_s", node.now_s() + plan.seconds)
    if node.parameters.paused and not node.restarted:
        runner.pause(node.now_s())
    loop.run(runner)
    runner.close(lambda: node.running)  # which is its heartbeat


def _history(node: Node) -> History | None:
    out = node.parameters.out
    if not (node.restarted or node.parameters.resume):
        return None
    recording = Recording(out) if out and (out / MANIFEST_FILE).exists() else None
    history = read_history(recording, node.memory.get("checkpoint"))
    # A record may have moved on since this recording stopped.
    by_record = RECORD_KEY in node.read_plan().subject and not node.restarted
    return replace(history, subject_state=None) if by_record else history


class _Loop:
    def __init__(self, node: Node, link: LinkDesk | None = None) -> None:
        self._link = link
        self._node, self._stopped, self._now_s = node, False, 0.0
        self._inbox: queue.SimpleQueue[Tracks | Command] = queue.SimpleQueue()
        self._states = ros.advertise(topics.WORLD_STATE, msg.WorldState, queue_size=20, latch=True)
        self._status = ros.advertise(topics.STATUS, String, queue_size=1, latch=True)
        self._progress = ros.advertise(topics.PROGRESS, msg.Progress, queue_size=10)
        self._status_due_s = 0.0
        self._levels = None
        if node.simulated and node.rig.cues:
            self._levels = ros.advertise(topics.OUTPUT_LEVELS, msg.OutputLevels, queue_size=10)
        self.desk = remote_desk(node)
        self._frames: deque[FrameRecord] | None = None

    def follow_frames(self, runner: Runner) -> None:
        """Only for an experiment with triggers, since sending them costs the displays time."""

        def take(message: msg.FrameShown) -> None:
            if runner.awaits_frames:
                frames.append(messages.read_frame(message))

        if self._frames is None and runner.uses_frames:
            frames = self._frames = deque[FrameRecord]()
            displays = len(self._node.rig.displays) * self._node.simulated
            self._node.subscribe(
                topics.FRAMES, msg.FrameShown, take, queue_size=100, publishers=displays
            )
        while self._frames:
            runner.note_frame(self._frames.popleft())

    def listen(self) -> None:
        senders = TrackSenders(self._node)

        def take(message: msg.TracksWithHeads, header: Header) -> None:
            self._node.hurry()
            self._inbox.put(tracks := messages.read_tracks(message))
            senders.note(tracks, header)

        subscribe_to_tracks(self._node, take, queue_size=100)
        ros.Service(topics.CONTROL_SERVICE, Control, self._pass_on)

    def run(self, runner: Runner) -> None:
        """After a failure the trial stays open, for the next process to record as interrupted."""
        node, end_s = self._node, self._node.memory.get("end_s", math.inf)
        self._now_s = node.now_s()
        if node.running and not (node.simulated and node.parameters.resume):
            self._announce(runner.step(None, self._now_s))
        while node.running and not (self._stopped or runner.finished) and self._now_s < end_s:
            try:
                item = self._inbox.get(timeout=_IDLE_STEP_S)
            except queue.Empty:
                item = None
            self.follow_frames(runner)
            if self._link:
                self._link.listen()
            if isinstance(item, tuple):
                self._obey(runner, *item)
                self._announce(runner.step(None, self._now_s))
            elif item or not node.simulated:
                self._step(runner, item)
            if self._link:
                self._link.tell(runner, self._now_s)
            if time.monotonic() > self._status_due_s:
                self._status_due_s = time.monotonic() + _STATUS_EVERY_S
                self._status.publish(json.dumps(runner.status()))
        self._announce(runner.finish(self._now_s))
        if self._link:
            self._link.tell(runner, self._now_s)
        # A node that a signal stops may be started again, and then the run goes on.
        self._status.publish(json.dumps(runner.status() | {"final": not node.told_to_stop}))

    def _step(self, runner: Runner, tracks: Tracks | None) -> None:
        node = self._node
        if node.simulated and tracks:
            # Modelled, so that it does not depend on when /clock arrives.
            model = node.rig.simulation
            arrival_s = tracks.exposure_s + (model.camera_delay_s + model.tracker_delay_s)
        else:
            arrival_s = node.now_s()
            if arrival_s < self._now_s - _CLOCK_STEP_S:
                self._follow_clock_back(runner, arrival_s)
            if tracks and not self._inbox.empty() and arrival_s - tracks.exposure_s > _STALE_S:
                node.complain("behind", "The experiment is over 1 s behind, and skips frames.")
                return
        self._now_s = max(self._now_s, arrival_s)
        if self.desk and self.desk.take_failure():
            runner.abort_trial(self._now_s, "error")
        self._announce(runner.step(tracks, self._now_s))
        if tracks and node.simulated and runner.state:
            if self._levels:
                sensed = runner.sensed
                self._levels.publish(tracks.frame, list(sensed), list(sensed.values()))
            self._progress.publish("", tracks.frame, runner.state.number)

    def _follow_clock_back(self, runner: Runner, now_s: float) -> None:
        """Or every timer, a pulse's too, would stand still until the clock had caught up."""
        log, reason = self._node.log, f"the clock was set back by {self._now_s - now_s:.2f} s"
        runner.abort_trial(self._now_s)
        log.add_disturbance(now_s, self._now_s, reason)
        remedy = "Let the time service slew it, and not step it, during a run."
        log.add_event(now_s, self._node.name, "warning", f"{reason.capitalize()}. {remedy}")
        self._now_s = now_s

    def _announce(self, state: WorldState | None) -> None:
        if state:
            self._states.publish(messages.world_state_message(state))

    def _pass_on(self, request: ControlRequest) -> ControlResponse:
        answer: Future[ControlResponse] = Future()
        self._inbox.put((request, answer))
        return answer.result()

    def _stop(self) -> None:
        self._stopped = True
        self._node.log.add_event(
            self._now_s, self._node.name, "info", "The operator stopped the run."
        )

    def _obey(
        self, runner: Runner, request: ControlRequest, answer: Future[ControlResponse]
    ) -> None:
        now_s, text = self._now_s, request.text.strip()
        actions: dict[str, Callable[[], object]] = {
            "start": lambda: runner.resume(now_s),
            "pause": lambda: runner.pause(now_s),
            "stop": self._stop,
            "next": lambda: runner.next_condition(now_s, text or None),
            "note": lambda: runner.note(now_s, text),
            "clip": lambda: runner.save_clip(now_s, *self._node.rig.video.button_clip_s()),
        }
        try:
            if request.action not in actions:
                hint = suggestion(request.action, actions)
                raise InputError(f"There is no action {request.action!r:.80}. {hint}")
            if request.action == "note" and not 0 < len(text) <= MAX_NOTE_LENGTH:
                raise InputError(
                    f"The note has {len(text)} characters, and was not saved. Write a note of 1 to "
                    f"{MAX_NOTE_LENGTH} characters."
                )
            actions[request.action]()
        except InputError as error:
            answer.set_result(ControlResponse(False, str(error)))
        else:
            answer.set_result(ControlResponse(True, ""))
        self._status_due_s = 0.0
