"""The physical side of a simulated rig: the animal, and the cameras that film it."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from freemovr.animal import Animal, Habitat
from freemovr.arrays import Floats, Image
from freemovr.errors import FreemoVRError, InputError
from freemovr.geometry.pose import Pose
from freemovr.observations import SIMULATED_CLOCK, HeadSource, Tracks, blank_estimates, unseen_heads
from freemovr.plugins import explain, plugin_name
from freemovr.recording import Log
from freemovr.rig import Rig
from freemovr.rig.rig_file import as_built
from freemovr.settings import Vector
from freemovr.tables.loop_tables import TRUTH
from freemovr.tables.truth_tables import TRUE_HEADS
from freemovr_sim.bodies import Body, Build, Troupe
from freemovr_sim.cameras import VirtualCamera
from freemovr_sim.floor import ArenaFloor
from freemovr_sim.sight import Screen, Sight
from freemovr_sim.sketches import Sketch, Sketcher
from freemovr_sim.timeline import Expose

_MISFIT = 2.0


@dataclass(slots=True)
class Exposure:
    frame: int
    time_s: float
    images: dict[str, Image]
    """By camera, less those that dropped this frame."""
    true_tracks: Tracks | None
    """In place of images, where the rig's `eye_source` is "truth"."""
    sketch: Sketch | None = None
    """In place of images, in a quick rehearsal."""


class PhysicalRig:
    def __init__(
        self,
        rig: Rig,
        animal: Animal,
        seed: int,
        log: Log,
        screen: Screen | None = None,
        start_s: float = 0.0,
        quick: bool = False,
    ) -> None:
        """Without a `screen`, the animal sees nothing."""
        self._animal, self._model, self._log, self._screen = animal, rig.simulation, log, screen
        true = as_built(rig).camera_system
        # Streams of their own, so that changing the cameras does not change the animal's luck.
        streams = np.random.default_rng(seed).spawn(4 + len(true))
        animal_rng, self._drops, posture_rng, floor_rng, *camera_rngs = streams
        build, step_s = Build.of(animal, rig), 1 / rig.steady_frame_rate_hz
        self._troupe = Troupe(build, animal.eyes_from_pose_m, rig.arena, step_s, posture_rng)
        self._steered = rig.cameras.sync.lock_to is not None
        self._floor = ArenaFloor(rig.arena, build, rig.simulation, floor_rng)
        # A rig that draws from an offset says by it where this animal's eye is.
        declared = any(rig.eye.offset_m) and not rig.eye.uses_head
        self._declared_eye = Pose(rig.eye.offset_m) if declared else None
        self._bends = build.anatomy.spine is not None
        self._heads_m: Floats = np.zeros((0, 3))
        self._sight = Sight(rig, screen, build.size_m)
        self._sight.eyes_m = [self._eye_on_pose_m(Body(build, Pose()))]
        self._all_off = dict.fromkeys(rig.cues, 0.0)
        self._habitat = Habitat(
            rig.arena, step_s, animal_rng, log, self._sight, start_s, self._all_off
        )
        self._cameras = [
            VirtualCamera(true[name], true.water, rig.simulation, rng, rig.arena, rig.detector)
            for name, rng in zip(rig.camera_system.names, camera_rngs, strict=True)
            if rig.simulation.eye_source == "tracker"
        ]
        self._new_sketcher = partial(Sketcher, rig, self._cameras, build, floor_rng)
        self._sketcher = self._new_sketcher() if quick else None
        self._mishaps = deque(rig.simulation.mishaps(true))
        expected_m = rig.tracker.body_length_m if self._cameras else None
        self.warnings = self._misfits(build.length_m, expected_m)
        for warning in self.warnings if not start_s else ():
            log.add_event(start_s, "simulator", "warning", warning)
        self._life = self._poses()
        # The first pose now, so that an animal that cannot start fails before a recording does.
        self._first = next(self._life, None)
        if self._first is None:
            raise InputError(f"{self._title} ended before its first pose. Make `live` yield one.")

    def expose(self, event: Expose, sensed: Mapping[str, float] | None = None) -> Exposure | None:
        """Moves the animal on by one frame. None once it has no more to do."""
        step_s = self._habitat.step_s
        if self._steered and self._first is None:
            step_s = event.time_s - self._habitat.time_s
        self._habitat.time_s, self._habitat.levels = (
            event.time_s,
            {**self._all_off, **(sensed or {})},
        )
        if self._screen:
            self._screen.advance(event.time_s)
        poses = next(self._life, None) if self._first is None else self._first
        self._first = None
        if poses is None:
            return None
        bodies = self._troupe.step(poses, step_s)
        heads = [body.centre @ (self._declared_eye or body.centre_from_head) for body in bodies]
        self._log.add(TRUTH, _rows(event.frame, poses))
        self._log.add(TRUE_HEADS, _rows(event.frame, heads))
        if bodies and self._bends:
            self._sight.eyes_m = [self._eye_on_pose_m(body) for body in bodies]
        if not self._cameras:
            tracks = self._true_tracks(event, step_s, bodies, heads)
            return Exposure(event.frame, event.time_s, {}, tracks)
        while self._mishaps and self._mishaps[0][0] <= event.time_s:
            true = self._mishaps.popleft()[1]
            for virtual in self._cameras:
                virtual.place(true[virtual.camera.name], true.water)
            self._sketcher = self._sketcher and self._new_sketcher()
        lost = self._model.dropped_frames
        exposed = [not lost or self._drops.random() >= lost for _ in self._cameras]
        if self._sketcher:
            sketch = self._sketcher.sketch(bodies, exposed)
            return Exposure(event.frame, event.time_s, {}, None, sketch)
        shadows = self._floor.shadows(bodies)
        droppings = self._floor.droppings(bodies, step_s)
        images = {}
        for virtual, is_exposed in zip(self._cameras, exposed, strict=True):
            virtual.soil(droppings)
            if is_exposed:
                images[virtual.camera.name] = virtual.expose(bodies, shadows, event.time_s)
        return Exposure(event.frame, event.time_s, images, None)

    def _eye_on_pose_m(self, body: Body) -> Vector:
        eye, shift = self._declared_eye or body.centre_from_head, self._troupe.pose_from_centre
        return (shift @ eye if shift else eye).position_m

    def _true_tracks(
        self, event: Expose, step_s: float, bodies: list[Body], heads: list[Pose]
    ) -> Tracks:
        estimates = blank_estimates(len(bodies))
        for index, (estimate, body) in enumerate(zip(estimates, bodies, strict=True)):
            estimate["obj_id"], estimate["views"] = index + 1, 1
            estimate["position_m"] = body.centre.position_m
            estimate["velocity_m_per_s"] = body.velocity_m_per_s
            estimate["heading_rad"] = body.centre.heading_rad
            estimate["orientation_xyzw"] = body.centre.orientation_xyzw
        rows = unseen_heads(estimates)
        rows["views"], rows["source"] = 1, HeadSource.EXTERNAL
        for row, head in zip(rows, heads, strict=True):
            row["position_m"], row["orientation_xyzw"] = head.position_m, head.orientation_xyzw
        before_m, self._heads_m = self._heads_m, rows["position_m"].copy()
        if len(before_m) == len(rows):
            rows["velocity_m_per_s"] = (self._heads_m - before_m) / step_s
        return Tracks(event.frame, event.time_s, SIMULATED_CLOCK, estimates, heads=rows)

    def _misfits(self, length_m: float, expected_m: float | None) -> list[str]:
        if not expected_m or 1 / _MISFIT <= length_m / expected_m <= _MISFIT:
            return []
        return [
            f"{self._title} is {1e3 * length_m:g} mm long, but the rig's tracker.body_length_m "
            f"expects {1e3 * expected_m:g} mm, so it may not be tracked. Change that, or the "
            "animal's size_m."
        ]

    @property
    def _title(self) -> str:
        return f"Animal {plugin_name(type(self._animal))!r}"

    def _poses(self) -> Iterator[list[Pose]]:
        try:
            for step in self._animal.live(self._habitat):
                bodies = list(step) if isinstance(step, Sequence) else [step]
                if not all(isinstance(body, Pose) for body in bodies):
                    raise InputError(f"It yielded {step!r:.80}. Yield a Pose, or a list of them.")
                self._sight.bodies = bodies
                yield bodies
        except FreemoVRError as error:
            raise type(error)(f"{self._title}: {error}") from None
        except Exception as error:
            when = f"at {self._habitat.time_s:g} s"
            raise InputError(f"{self._title} failed {when}: {explain(error)}") from error


def _rows(frame: int, poses: Sequence[Pose]) -> list[tuple[float, ...]]:
    return [(i, frame, *pose.position_m, *pose.orientation_xyzw) for i, pose in enumerate(poses)]
