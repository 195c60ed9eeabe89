"""Writes the recording from the rows that the other nodes send. It also tells them the time."""

import json
import math
import threading
import time
from collections import deque
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from freemovr_msgs.srv import Append, AppendRequest, AppendResponse, Now, NowResponse
from std_msgs.msg import String

from flydra_tracker import Tracker
from freemovr import disk
from freemovr.errors import InputError
from freemovr.plumbing.throttle import Throttle
from freemovr.recording import RecordingWriter
from freemovr.recording.catalogue import table_for
from freemovr.rig import load_rig
from freemovr.tables.log import Rows
from freemovr.tables.loop_tables import EVENTS
from freemovr.tables.table import Table
from freemovr.tables.trial_tables import CLIPS
from freemovr.video import drops
from freemovr.video.needs import filmed_throughout
from freemovr_experiment import describe_experiment
from freemovr_experiment.provenance import resume_recording, start_recording
from freemovr_rig import ros, topics
from freemovr_rig.earlier_events import earlier_events
from freemovr_rig.graph import device_nodes
from freemovr_rig.node import Node
from freemovr_rig.remote_log import CLOSING_PATIENCE_S, ScreenLog, show_event
from freemovr_rig.resuming import SETUP_KEY, setup_digest
from freemovr_rig.watch import SilenceWatch

_RECENT_EVENTS = 100
_LOW_DISK_S = 1800.0


def run(node: Node) -> None:
    out = node.parameters.out
    if out is None:
        raise InputError("The recorder has no folder. Set its parameter ~out.")
    with _open(node, out) as recording, ExitStack() as stack:
        begun = node.restarted or node.parameters.resume
        node.log = log = _AnnouncingLog(recording, earlier_events(out) if begun else [])
        stack.callback(log.announce)
        stack.callback(setattr, node, "log", ScreenLog())
        if node.parameters.bag:
            from freemovr_rig.bag import recording_bag

            stack.enter_context(recording_bag(node, out))
        inbox = stack.enter_context(closing(_Inbox(node, recording, log)))
        ros.Service(topics.APPEND_SERVICE, Append, inbox.append)
        ros.Service(topics.CLOCK_SERVICE, Now, lambda _: NowResponse(node.now_s()))
        watch, gauge = (
            stack.enter_context(closing(SilenceWatch(node))),
            _DiskGauge(node, recording),
        )
        node.figures = lambda: gauge.figures
        node.start()
        while node.running:
            node.stopping.wait(0.1)
            watch.look()
            gauge.look()
            log.announce()


def _open(node: Node, out: Path) -> RecordingWriter:
    if node.restarted or node.parameters.resume:
        return resume_recording(out)
    plan, rig = node.read_plan(), node.rig
    experiment = plan.make_experiment(node.plugins)
    tracker = Tracker(rig.camera_system, rig.tracker, rig.cameras.frame_rate_hz)
    digest = setup_digest(load_rig(plan.rig), plan.plugins)
    return start_recording(
        out,
        plan,
        rig,
        tracking_params=tracker.braid_parameters(),
        experiment=describe_experiment(experiment),
        plugin_sources=node.plugins.sources(experiment),
        manifest={"wiring": "ros", SETUP_KEY: digest},
        live=True,
    )


class _AnnouncingLog(ScreenLog):
    """Also publishes the latest events, which a full disk would keep from everyone."""

    def __init__(self, recording: RecordingWriter, earlier: list[dict[str, object]]) -> None:
        self._recording, self._fresh = recording, bool(earlier)
        self._recent = deque(earlier, _RECENT_EVENTS)
        self._publisher = ros.advertise(topics.EVENTS, String, queue_size=1, latch=True)

    def add(self, table: Table, rows: Rows) -> None:
        if table is EVENTS:
            rows = list(rows)
            self._recent += [dict(zip(table.column_names, row, strict=True)) for row in rows]
            self._fresh = True
        self._recording.add(table, rows)

    def announce(self) -> None:
        if self._fresh:
            self._fresh = False
            self._publisher.publish(json.dumps(list(self._recent)))


class _DiskGauge:
    def __init__(self, node: Node, recording: RecordingWriter) -> None:
        self._node, self._recording = node, recording
        self._lost = self._lost_before = sum(recording.lost_rows.values())
        self.figures: dict[str, object] = {}
        # On its own thread, since asking a stalled disk would stall the asker.
        threading.Thread(target=self._measure, name="disk", daemon=True).start()

    def look(self) -> None:
        node, trouble = self._node, self._recording.trouble
        lost = sum(self._recording.lost_rows.values())
        if lost > self._lost:
            node.complain("lost", f"{lost} rows have been lost so far. {trouble or ''}".strip())
        if trouble and not node.trouble:
            node.say("error", trouble)
        elif node.trouble and not trouble:
            message = f"Saving again. {lost - self._lost_before} rows were lost meanwhile."
            node.say("warning", message)
            self._lost_before = lost
        node.trouble, self._lost = trouble, lost

    def _measure(self) -> None:
        node, folder, warned = self._node, self._recording.folder, False
        lasts_s = partial(disk.lasts_s, folder, node.rig, bag=node.parameters.bag)
        filmed, seconds = filmed_throughout(node.rig), node.parameters.seconds or None
        end_s = node.now_s() + (seconds or math.inf)
        while True:
            low_s = min(_LOW_DISK_S, end_s - node.now_s())
            # Once the video has stopped, the tables go on.
            room_s = lasts_s(filmed=filmed, seconds=seconds) or lasts_s()
            free = {"free_bytes": disk.free_bytes(folder), "room_s": round(room_s)}
            self.figures = {**free, "lost_rows": self._lost}
            if room_s < low_s and not warned:
                message = f"{folder}: the disk has room for {room_s / 60:.0f} minutes. Free space."
                node.say("warning", message)
            warned = room_s < low_s * (2 if warned else 1)
            if node.stopping.wait(1.0):
                return


class _Inbox:
    """Writes each request once, and on closing waits for every sender's last."""

    def __init__(self, node: Node, recording: RecordingWriter, log: _AnnouncingLog) -> None:
        self._run_id, self._recording, self._log = node.parameters.run, recording, log
        self._video, self._misfits = node.rig.video, Throttle(longest_s=600.0)
        devices = device_nodes(node.rig, {}, headless=True)
        self._computers = {each.name: each.computer for each in devices if each.computer}
        self._written: dict[str, tuple[str, int]] = {}
        self._unfinished: set[str] = set()
        self._changed = threading.Condition()
        self._open = True

    def append(self, request: AppendRequest) -> AppendResponse | None:
        if request.run != self._run_id:
            return AppendResponse()  # a node of an earlier run, which will be replaced
        try:
            batches = [
                (table_for(key), json.loads(text))
                for key, text in zip(request.tables, request.rows_json, strict=True)
            ]
            lost = list(zip(request.lost_tables, request.lost_rows, strict=True))
            if any(len(row) != len(table.columns) for table, rows in batches for row in rows):
                raise InputError("A row has other columns. Run one version of FreemoVR on all.")
        except (ValueError, TypeError) as error:
            batches, lost = [], [("unreadable", 1)]
            self._log.add_event(ros.get_time(), request.node, "error", f"Rows were lost. {error}")
        with self._changed:
            if not self._open:
                return None
            process, sequence = self._written.get(request.node, ("", 0))
            if request.process != process or request.sequence > sequence:
                self._written[request.node] = request.process, request.sequence
                for table, rows in batches:
                    self._log.add(table, rows)
                    if table is CLIPS:
                        self._check_clips(rows)
                    # Another computer's own terminal may have nobody in front of it.
                    if table is EVENTS and (computer := self._computers.get(request.node)):
                        for _, source, level, message in rows:
                            show_event(f"{source} on {computer}", level, message)
                for name, count in lost:
                    self._recording.count_lost(name, count)
            (self._unfinished.discard if request.last else self._unfinished.add)(request.node)
            self._changed.notify()
        return AppendResponse()

    def _check_clips(self, rows: Rows) -> None:
        """Here, since with video off no camera's node listens."""
        for time_s, _, start_s, _ in rows:
            misfit = self._video.clip_misfit(time_s - start_s)
            if misfit and self._misfits.allows(CLIPS, time.monotonic()):
                self._log.add_event(time_s, drops.SOURCE, "warning", misfit)

    def close(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._unfinished, CLOSING_PATIENCE_S)
            self._open = False
        time.sleep(0.05)  # lets the last answers out
