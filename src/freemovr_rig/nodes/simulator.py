"""Stands in for the animal and the cameras, and drives /clock.

The clock moves on only when the other nodes have answered, so a slow computer loses no frame.
"""

import threading
from collections import deque
from collections.abc import Mapping
from contextlib import ExitStack
from functools import lru_cache, partial

from freemovr_msgs import msg
from rosgraph_msgs.msg import Clock

from display_server.display import Display, open_displays
from display_server.renderer import Shot
from freemovr.errors import FreemoVRError
from freemovr.recording import Log
from freemovr.world_state import FrameRecord, WorldState
from freemovr_rig import messages, ros, topics
from freemovr_rig.images import ImagePublishers
from freemovr_rig.lockstep import PATIENCE_S, Lockstep
from freemovr_rig.node import CLOCK_START_S, Node
from freemovr_rig.twin_topics import TRACKS, TwinPublisher
from freemovr_sim.refreshes import Draw
from freemovr_sim.sight import Screen
from freemovr_sim.stage import Exposure, PhysicalRig
from freemovr_sim.timeline import Expose, Publish, nanoseconds, timeline

_KEPT_STATES = 4096


def run(node: Node) -> None:
    with ExitStack() as stack:
        displays = open_displays(stack, node.rig, node.plugins, Log())
        _simulate(node, _ShownFrames(node, displays))


def _simulate(node: Node, shown: "_ShownFrames") -> None:
    plan, rig = node.read_plan(), node.rig
    staged = partial(
        PhysicalRig, rig, plan.make_animal(node.plugins), plan.seed, node.log, shown.screen
    )
    stage = staged()
    clock = ros.advertise("/clock", Clock, queue_size=10, latch=True)
    if rig.simulation.eye_source == "truth":
        true_tracks = TwinPublisher(node, TRACKS)
    else:
        cameras = ImagePublishers(rig)
    answers = Lockstep(node)
    if start_s := answers.begin():
        stage = staged(start_s)

    @lru_cache(1)  # several displays start at one time, and each tick wakes every node
    def set_clock(time_s: float) -> None:
        clock.publish(ros.Time(nsecs=nanoseconds(max(time_s, CLOCK_START_S))))

    exposures: dict[int, Exposure] = {}
    unseen_s: dict[str, float] = {}
    for event in timeline(rig, plan.seconds, start_s, node.log):
        if not node.running:
            break
        match event:
            case Expose():
                if any(display_s <= event.time_s + 1e-9 for display_s in unseen_s.values()):
                    answers.wait_for_displays()
                shown.catch_up()
                if (exposure := stage.expose(event, answers.sensed)) is None:
                    break
                exposures[event.frame] = exposure
            case Publish():
                # The images go out only now, or a display could get their tracks too early.
                answers.wait_for_displays()
                set_clock(event.time_s)
                exposure = exposures.pop(event.frame)
                if exposure.true_tracks:
                    node.log.add_tracks(exposure.true_tracks)
                    true_tracks.publish(messages.heads_message(exposure.true_tracks))
                else:
                    cameras.publish(exposure.time_s, exposure.images)
                # Without all its images, the tracker closes a frame only when the next comes.
                if exposure.true_tracks or len(exposure.images) == len(rig.camera_system):
                    answers.wait_for_experiment(event.frame)
            case Draw():
                answers.expect(event)
                unseen_s[event.display] = event.swap_s + rig.display(event.display).delay_s
                set_clock(event.time_s)
    answers.wait_for_displays()


class _ShownFrames:
    """The frames that the display nodes report, for the animal's eyes.

    A frame is a function of its record and its world state, so the few pixels that an eye samples
    are drawn again here. Make this before the Lockstep, so that it hears of each frame first.
    """

    def __init__(self, node: Node, displays: Mapping[str, Display]) -> None:
        self.screen = Screen(node.rig, displays, node.log)
        self._displays = displays
        self._frames: deque[FrameRecord] = deque()
        self._states: dict[int, WorldState] = {}
        self._changed = threading.Condition()
        node.subscribe(topics.FRAMES, msg.FrameShown, self._keep_frame, queue_size=100)
        node.subscribe(
            topics.WORLD_STATE, msg.WorldState, self._keep_state, queue_size=100, publishers=1
        )

    def catch_up(self) -> None:
        while self._frames:
            frame = self._frames.popleft()
            if frame.display in self._displays:
                self.screen.show(frame.display, frame.display_s, partial(self._shot, frame))

    def _keep_frame(self, message: msg.FrameShown) -> None:
        self._frames.append(messages.read_frame(message))

    def _keep_state(self, message: msg.WorldState) -> None:
        state = messages.read_world_state(message)
        with self._changed:
            self._states[state.number] = state
            if len(self._states) > _KEPT_STATES:
                del self._states[next(iter(self._states))]
            self._changed.notify()

    def _shot(self, frame: FrameRecord) -> Shot:
        with self._changed:
            if frame.status == "world" and not self._changed.wait_for(
                lambda: frame.state in self._states, PATIENCE_S
            ):
                raise FreemoVRError(
                    f"{frame.display} shows world state {frame.state}, which never reached the "
                    "simulator. Check that one experiment alone is running."
                )
            state = self._states.get(frame.state)
        return self._displays[frame.display].shot_of(frame, state)
