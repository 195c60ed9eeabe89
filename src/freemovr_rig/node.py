"""What every node shares: parameters, clock, log, memory, guarded subscriptions and health."""

import gc
import json
import logging
import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from diagnostic_msgs.msg import DiagnosticArray
from freemovr_msgs.srv import Now

from freemovr.errors import InputError, SetupError
from freemovr.observations import SIMULATED_CLOCK, WALL_CLOCK
from freemovr.plugins import Plugins
from freemovr.plumbing.rig_clock import RigClock
from freemovr.plumbing.textfiles import parse_json
from freemovr.plumbing.throttle import Throttle
from freemovr.rig import Rig, load_rig
from freemovr.rig.computers import ProcessSettings
from freemovr.settings import validate
from freemovr.tables.log import Level
from freemovr_rig import ros, topics
from freemovr_rig.clock import local_clock
from freemovr_rig.graph import without_hardware
from freemovr_rig.health import HEARTBEAT_S, READY, STARTING, STOPPED, Peers, health_message
from freemovr_rig.keeper import STOP_PATIENCE_S, Pulse
from freemovr_rig.master import NOT_FOR_A_REAL_RIG, SIM_TIME
from freemovr_rig.parameters import MEMORY, Parameters
from freemovr_rig.processes import give_way, hurry, pin
from freemovr_rig.remote_log import RemoteLog, ScreenLog, finish_showing
from freemovr_rig.ros.links import Caller, Links

if TYPE_CHECKING:
    from freemovr.plan import Plan

CLOCK_START_S = 1e-5
"""The first time on /clock: to ROS, the time 0 means that there is no clock yet."""
IDLE_S = 0.1
_USUAL_START_S = 20.0
_STUCK_S = 1.0


class Intake:
    """Messages come on rospy's threads. None may be acted on that a closed log could not take."""

    def __init__(self) -> None:
        self._open, self._busy = True, set[int]()

    def admit(self, take: Callable[[], object]) -> None:
        self._busy.add(thread := threading.get_ident())
        try:
            if self._open:
                take()
        finally:
            self._busy.discard(thread)

    def close(self) -> None:
        """Waits for the messages in hand, unless they are stuck."""
        self._open, deadline_s = False, time.monotonic() + _STUCK_S
        while self._busy and time.monotonic() < deadline_s:
            time.sleep(0.001)


class Node:
    def __init__(self, kind: str, pulse: Pulse) -> None:
        # A run's clock is its nodes' own affair: /use_sim_time would outlast it on a lab's master.
        ros.choose_clock(simulated=False)
        if kind == "dashboard":
            give_way()  # or, woken by the tracks, it would interrupt the sending of them
        self.stopping = ros.join(kind)
        # rospy warns of every peer that goes away while it connects, as all do at the end of a run.
        logging.getLogger("rosout").addFilter(lambda record: "Inbound TCP" not in str(record.msg))
        self.name, self._pulse = ros.get_name().rsplit("/", 1)[-1], pulse
        self.parameters = validate(Parameters, ros.get_param("~", {}), ros.get_name())
        self.memory: dict[str, Any] = json.loads(pulse.memory or self.parameters.memory or "{}")
        """What the process before this one left. Keep in it what the next would need."""
        self.restarted = pulse.has_run or "alive_s" in self.memory
        if self.restarted:
            pulse.note_has_run()
        told, on_clock = self.parameters.simulated, bool(ros.get_param(SIM_TIME, False))
        self.simulated = on_clock if told is None else told
        if on_clock and not (self.simulated or self.restarted):
            raise SetupError(NOT_FOR_A_REAL_RIG)
        ros.choose_clock(simulated=self.simulated)
        self.clock = SIMULATED_CLOCK if self.simulated else WALL_CLOCK
        self.rig_clock = RigClock(ros.get_time if self.simulated else local_clock())
        self.remote = bool(self.parameters.computer and self.parameters.run)
        self.now_s = self.rig_clock.now_s if self.remote else self.rig_clock.local_s
        self.trouble: str | None = None
        """What is wrong now, with the remedy."""
        self.figures: Callable[[], Mapping[str, object]] = dict
        """For /diagnostics. Another thread calls it."""
        self._needed: list[tuple[Sequence[ros.Subscriber], int]] = []
        self._throttle, self._intake = Throttle(), Intake()
        self._set_up, self._hurried = False, threading.local()
        self.links = Links(MEMORY, self._memory_text)
        recorded_run = self.parameters.run if kind != "recorder" else ""
        self.log = RemoteLog(recorded_run, self.name, self.links) if recorded_run else ScreenLog()
        self._health = ros.advertise(topics.DIAGNOSTICS, DiagnosticArray, queue_size=5)
        threading.Thread(target=self._report_health, name="health", daemon=True).start()
        if self.remote:
            threading.Thread(target=self._follow_clock, name="clock", daemon=True).start()

    @cached_property
    def rig(self) -> Rig:
        """On /clock no hardware is opened: every camera is an image topic."""
        rig = load_rig(self.parameters.rig)
        if self.parameters.video:
            rig = rig.changed(video=parse_json(self.parameters.video, "~video"))
        return without_hardware(rig) if self.simulated else rig

    @cached_property
    def plugins(self) -> Plugins:
        return Plugins(self.parameters.plugins)

    def read_plan(self) -> "Plan":
        from freemovr.plan import Plan

        return validate(Plan, parse_json(self.parameters.plan, "~plan"), "~plan")

    def subscribe(
        self,
        topic: str,
        kind: type,
        take: Callable[[Any], object],
        *,
        queue_size: int,
        read: Callable[[Any], Any] = lambda message: message,
        publishers: int = 0,
    ) -> ros.Subscriber:
        """Hands each readable message to `take`. The node is ready once it has its `publishers`."""

        def receive(message: Any) -> None:
            try:
                self._intake.admit(lambda: take(read(message)))
            except InputError as error:
                sender = message._connection_header.get("callerid")
                self.complain(topic, f"A message from {sender} on {topic} was ignored: {error}")

        subscriber = ros.subscribe(topic, kind, receive, queue_size=queue_size)
        self.need([subscriber], publishers)
        return subscriber

    def need(self, subscribers: Sequence[ros.Subscriber], publishers: int) -> None:
        """The node is ready only once they have that many publishers between them."""
        if publishers:
            self._needed.append((subscribers, publishers))

    def say(self, level: Level, message: str) -> None:
        self.log.add_event(self.now_s(), self.name, level, message)

    def complain(self, subject: str, message: str) -> None:
        """Logs a warning, but on one subject only every few seconds."""
        if self._throttle.allows(subject, time.monotonic()):
            self.say("warning", message)

    def wait_for(self, peers: Peers) -> None:
        began_s = time.monotonic()
        while self.running and (late := peers.unready()):
            if time.monotonic() - began_s > _USUAL_START_S:
                states = "; ".join(f"{name} is {state}" for name, state in late.items())
                self.complain("start", f"The run cannot start yet: {states}.")
            self.stopping.wait(0.02)

    def start(self, *, slow_when_simulated: bool = False) -> None:
        """Ends set-up. From now on, a main loop that does not read `running` counts as hung."""
        supervision = self.rig.supervision
        if not self.simulated and (refusal := pin(self._process.cpus)):
            self.complain("cpus", refusal)
        gc.freeze()  # or a full collection would stall the loop for tens of milliseconds
        while self.remote and self.running and not self.rig_clock.measured.wait(HEARTBEAT_S):
            pass
        if self.restarted:
            self._announce_restart()
        self._set_up = True
        self.links.save_soon()
        self._pulse.note_has_run()
        self._pulse.allow(supervision.hang_s * (20 if slow_when_simulated * self.simulated else 1))

    def blame_set_up(self) -> None:
        """The failure that follows ends the run, unless this node has worked before."""
        self._pulse.note_has_run(self.restarted)

    def idle(self, until: Callable[[], bool] = bool) -> None:
        """Starts a node whose work is all done on other threads."""
        self.start()
        while self.running and not until():
            self.stopping.wait(IDLE_S)

    def hurry(self) -> None:
        """Gives the node's priority to this thread, which stands between an image and a frame."""
        if not (self.simulated or vars(self._hurried)):
            self._hurried.done = True
            if refusal := hurry(self._process.priority):
                self.complain("priority", refusal)

    @property
    def _process(self) -> ProcessSettings:
        return self.rig.supervision.nodes.get(self.name) or ProcessSettings()

    @property
    def running(self) -> bool:
        """For the main thread, whose heartbeat it is."""
        self._pulse.beat()
        if self.told_to_stop:
            self._pulse.allow(STOP_PATIENCE_S)
            return False
        return True

    @property
    def told_to_stop(self) -> bool:
        return self.stopping.is_set() or ros.is_shutdown()

    @property
    def would_be_restarted(self) -> bool:
        return not self._pulse.is_last

    def wait_for_clock(self, time_s: float) -> bool:
        """Waits until /clock has reached that time. False if the node is stopping instead."""
        ticked = ros.get_rostime_cond()
        with ticked:
            while self.running and self.now_s() < time_s - 1e-6:
                ticked.wait(HEARTBEAT_S)
        return self.running

    def close(self, *, for_good: bool) -> None:
        self._pulse.allow(STOP_PATIENCE_S)
        if for_good:
            self._publish_health(STOPPED)
        self.stopping.set()
        self._intake.close()
        self.links.close()
        if isinstance(self.log, RemoteLog):
            self.log.close()
        finish_showing()
        if for_good and self.links.master_answers:
            ros.leave()

    def _announce_restart(self) -> None:
        if self.simulated:
            deadline_s = time.monotonic() + 1  # for the latched clock, unless its node is this one
            while not self.now_s() and time.monotonic() < deadline_s:
                time.sleep(0.01)
        now_s = self.now_s() or self.memory.get("alive_s", 0.0)
        self.memory["restarts"] = self.memory.get("restarts", 0) + 1
        reason = f"{self.name} {self._pulse.last_end or 'was killed'}, and was restarted"
        self.log.add_event(now_s, self.name, "warning", f"Node {reason}.")
        if self.name != "dashboard":
            self.log.add_disturbance(min(self.memory.get("alive_s", now_s), now_s), now_s, reason)

    def _memory_text(self) -> str | None:
        """Kept twice, since either the keeper or the master may die with the node."""
        if not self._set_up:
            return None
        self._pulse.memory = text = json.dumps({**self.memory, "alive_s": self.now_s()})
        return text

    def _follow_clock(self) -> None:
        ask = Caller(topics.CLOCK_SERVICE, Now, self.links)
        while not self.stopping.wait(0.2 if self.rig_clock.measured.is_set() else 0.005):
            with suppress(ConnectionError):
                self.rig_clock.measure(lambda: ask().time_s)

    def _state(self) -> str:
        if not self._set_up:
            return STARTING
        if isinstance(self.log, RemoteLog) and not self.log.connected:
            return "waiting for the recorder"
        silent = [
            subscribers[0].name
            for subscribers, publishers in self._needed
            if sum(map(self.links.publishers_heard, subscribers)) < publishers
        ]
        return f"waiting for {', '.join(silent)}" if silent else READY

    def _report_health(self) -> None:
        while not self.stopping.wait(HEARTBEAT_S):
            if self.parameters.simulated is None and not self.now_s():
                self.complain("clock", f"Waiting for a bag's /clock. {NOT_FOR_A_REAL_RIG}")
            self._publish_health(self._state())

    def _publish_health(self, state: str) -> None:
        values: dict[str, object] = {"pid": os.getpid(), "restarts": self.memory.get("restarts", 0)}
        if self.rig_clock.measured.is_set():
            values["clock_ahead_ms"] = round(self.rig_clock.ahead_s * 1e3, 3)
            values["clock_uncertainty_ms"] = round(self.rig_clock.uncertainty_s * 1e3, 3)
        values |= self.figures()
        computer = self.parameters.computer
        self._health.publish(health_message(state, self.trouble, computer, values, self.now_s()))
