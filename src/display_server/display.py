"""One projector's part of the loop: tracks and world states in, frames and their records out."""

import math
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from display_server.drivers import Driver, RealDriver
from display_server.inbox import MAX_ADDED_LAG_S, Inbox
from display_server.lateness import Lateness
from display_server.notices import Notices
from display_server.pacing import is_late
from display_server.partners import PartnerPlacer
from display_server.photodiode import photodiode_patches
from display_server.presenter import Basis, Presenter
from display_server.probing import Behaviour, probe
from display_server.programme import Programme
from display_server.renderer import Patch, Renderer, Shot
from display_server.stage import Stage
from display_server.views import DebugCamera
from freemovr.arrays import Image
from freemovr.errors import InputError
from freemovr.eye.barriers import Barriers
from freemovr.eye.confinement import EyeConfinement
from freemovr.eye.handover import Handover
from freemovr.eye.prediction import predict_eye
from freemovr.geometry.pose import Pose
from freemovr.observations import NO_ANIMAL, WALL_CLOCK, Tracks
from freemovr.partners import Partner
from freemovr.plugins import Plugins, explain
from freemovr.plumbing.clocks import read_both
from freemovr.projection import ProjectorMap, projector_maps
from freemovr.recording.assets import file_sha256, log_assets
from freemovr.rig import Rig
from freemovr.tables.log import Log
from freemovr.tables.loop_tables import SWAP_BASIS
from freemovr.tables.outages import Outages
from freemovr.world import Moment
from freemovr.world_state import (
    NO_FRAME,
    NO_STATE,
    NO_TRIAL,
    FrameRecord,
    FrameStatus,
    WorldSpec,
    WorldState,
)

_SWITCH_INTERVAL_S = 0.0002


class Beat(NamedTuple):
    """When a recent frame was planned to take its track, on the rig's clock."""

    start_s: float
    period_s: float
    """Between refreshes, as measured."""


class _Choice(NamedTuple):
    status: FrameStatus
    state: WorldState | None
    eye: Pose
    tracks: Tracks | None = None
    partners: tuple[Partner, ...] = ()


def _hash_files(stage: Stage) -> None:
    """On the thread that builds, so that logging the hashes holds up no frame."""
    for path in stage.files:
        file_sha256(path.resolve())


class Display:
    """The methods that set tracks, partners and states are for any thread. The rest are for one."""

    def __init__(
        self,
        rig: Rig,
        name: str,
        plugins: Plugins,
        log: Log,
        *,
        window: bool = False,
        projector_map: ProjectorMap | None = None,
        driver: Driver | None = None,
        smooth: bool = False,
        soft_warp: bool | None = None,
    ) -> None:
        """A modelled `driver` takes the place of the window's, and of the monotonic clock.

        If `smooth`, as in every run, the eye glides between animals and waits where one was lost.
        """
        self.rig, self.name, self.settings = rig, name, rig.display(name)
        self.closed = False
        """True once the user has shut the window."""
        self._log, self._window = log, window
        self.renderer = Renderer(
            projector_map or projector_maps(rig)[name],
            rig.rendering,
            self.settings.window if window else None,
            name,
            rig.glazing,
            soft_warp=soft_warp,
        )
        self.renderer.worlds.on_built = _hash_files
        self._inbox = Inbox()
        self._partners = PartnerPlacer(rig.eye, log)
        self._notices = Notices(log, name)
        self._say = self._notices.say
        self._lateness = Lateness(self._notices, log, self.settings.refresh_hz)
        self._programme = Programme(
            self.renderer, plugins, self._on_built, self._report, self._lateness.dropped
        )
        self._resting_eye = Pose(rig.resting_eye_m)
        self._handover = Handover(rig) if smooth and rig.eye.between_trials == "follow" else None
        self._confinement = EyeConfinement(Barriers.of(rig), rig)
        self._count, self._trial = 0, NO_TRIAL
        self._last_swap_s: float | None = None
        self._lost_id = NO_ANIMAL
        self._hung: tuple[str, int] | None = None
        self.swap_basis: Basis | None = None
        """What the last live frame's time rests on."""
        self.state: WorldState | None = None
        """The one that the last frame's record names."""
        self._beat: Beat | None = None
        self.renderer.shoot(
            Shot(None, Moment(0, 0, self._resting_eye), None, self._patches(0)), window
        )
        self._real = RealDriver(self.renderer, window)
        self._driver: Driver = driver or self._real
        behaviour = Behaviour("headless")
        if window or driver:
            behaviour = probe(self._driver, self.settings.window.vsync)
        self._outages = Outages(log, f"display {name} was dark")
        self._presenter = Presenter(
            self._driver,
            behaviour,
            self.settings.refresh_hz,
            self._say,
            window=self.renderer if window else None,
        )

    def set_tracks(self, tracks: Tracks) -> None:
        self._inbox.add_tracks(tracks)

    def set_partner(self, partner: Partner) -> None:
        """A linked rig's animal, as just seen there."""
        self._partners.seen[partner.name] = partner

    def set_world_state(self, state: WorldState) -> None:
        self._inbox.add_state(state)

    @property
    def beat(self) -> Beat | None:
        """The rhythm of `draw_live`, or None before its first frame. Any thread may read it."""
        return self._beat

    @property
    def projector_map(self) -> ProjectorMap:
        return self.renderer.projector_map

    def set_projector_map(self, projector_map: ProjectorMap) -> None:
        self.renderer.set_projector_map(projector_map)
        self._programme.forget()

    def prepare(self) -> None:
        """Builds every world announced so far, and waits. `draw_live` does so as it goes."""
        self._programme.prepare(self._inbox.states(), block=True)

    def draw(
        self,
        now_s: float,
        swap_s: float | None = None,
        *,
        planned_swap_s: float | None = None,
        pixels: bool = True,
    ) -> FrameRecord:
        """One frame on a simulated clock: begun at `now_s`, and swapped at `swap_s`.

        Without `pixels`, it is drawn only if its pixels are asked for, and `draw_s` is NaN.
        """
        swap_s = now_s if swap_s is None else swap_s
        planned_s = swap_s if planned_swap_s is None else planned_swap_s

        def swap() -> float:
            self._real.swap()
            return swap_s

        return self._frame(now_s, planned_s, swap, pixels=pixels)

    def draw_live(
        self, clock: Callable[[], float] = time.time, sleep: Callable[[float], None] = time.sleep
    ) -> FrameRecord:
        """One frame on a rig. It waits as long as it safely can before it takes the newest track.

        `clock` gives only the stamps, and waits are timed by the monotonic clock. With no window
        or no vsync, it keeps to `refresh_hz` by sleeping, and a `sleep` of your own is then timed
        by `clock`.
        """
        presenter = self._presenter
        self._real.sleep = sleep
        own_time = sleep is not time.sleep and presenter.behaviour.kind in ("headless", "vsync_off")
        self._real.now_s = clock if own_time else time.monotonic
        self._notices.now_s = clock()
        if self._beat is None:
            # Else a thread that builds a world holds this one up for 5 ms at a time.
            sys.setswitchinterval(min(sys.getswitchinterval(), _SWITCH_INTERVAL_S))
            self.renderer.worlds.start_threads()
            self._check_window()
        states = self._inbox.states()
        self._programme.prepare(states, block=False)
        planned_s = presenter.begin(idle=not any(state.world for state in states))
        now_s, monotonic_s = read_both(clock, self._driver.now_s)
        # One offset serves the whole frame, so its stamps agree even if the rig's clock is set.
        offset_s = now_s - monotonic_s
        self._beat = Beat(presenter.plan.start_s + offset_s, presenter.period_s)

        def swap() -> float:
            swap_s, basis = presenter.show()
            if self._outages.out and not presenter.dark:
                self._check_window()
            self._outages.note(presenter.dark, swap_s + offset_s + self.settings.delay_s)
            if basis != self.swap_basis:
                self.swap_basis = basis
                self._log.add(SWAP_BASIS, [(self.name, self._count, swap_s + offset_s, basis)])
            return swap_s

        return self._frame(now_s, planned_s, swap, offset_s=offset_s, live=True)

    @property
    def shot(self) -> Shot:
        """What the last frame shows. Keep it, to sample that frame after later ones."""
        return self.renderer.shot

    def shot_of(self, record: FrameRecord, state: WorldState | None) -> Shot:
        """What a logged frame showed. `state` is the one that it names."""
        if record.status == "dark":
            _, *size_px = self.renderer.display
            unlit = self._shot(None, record.eye, record.target_s, record.count)
            return unlit._replace(patches=[(0, 0, size_px[0], size_px[1], 0.0)])
        if record.status != "world":
            state = None
        elif state is None or state.number != record.state:
            raise InputError(f"Frame {record.count} needs world state {record.state}. Pass that.")
        partners = record.partners or (
            self._partners.steered(state, record.target_s) if state else ()
        )
        return self._shot(state, record.eye, record.target_s, record.count, partners)

    def redraw(self, record: FrameRecord, state: WorldState | None) -> Image:
        """A logged frame again, bit for bit on the same driver."""
        self.renderer.shoot(self.shot_of(record, state))
        return self.read_pixels()

    def read_pixels(self) -> Image:
        return self.renderer.read_pixels()

    def sample_pixels(
        self,
        rows: ArrayLike,
        columns: ArrayLike,
        cube_px: int | None = None,
        shot: Shot | None = None,
    ) -> Image:
        return self.renderer.sample_pixels(rows, columns, cube_px, shot)

    def panorama(self, width_px: int = 720, eye: Pose | None = None) -> Image:
        return self.renderer.panorama(width_px, eye)

    def cube_map(self, width_px: int = 1024) -> Image:
        return self.renderer.read_view("cube_map", width_px)

    def overview(self, width_px: int = 1024, camera: DebugCamera | None = None) -> Image:
        self.renderer.camera = camera or self.renderer.camera
        return self.renderer.read_view("overview", width_px)

    def close(self) -> None:
        self._outages.mark()
        self._programme.forget()
        self.renderer.close()
        self.closed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _frame(
        self,
        now_s: float,
        planned_s: float,
        swap: Callable[[], float],
        *,
        offset_s: float = 0.0,
        pixels: bool = True,
        live: bool = False,
    ) -> FrameRecord:
        """Draws, swaps and records. `offset_s` brings the swap's times to the rig's clock."""
        self._notices.now_s, began_s = now_s, time.perf_counter()
        target_s = planned_s + offset_s + self.settings.delay_s
        choice = self._render(target_s, pixels, live)
        draw_s = time.perf_counter() - began_s if pixels else math.nan
        swap_s = swap()
        if self._outages.out:
            choice = choice._replace(status="dark", tracks=None, partners=())
        self.closed |= self._real.closed
        late = is_late(swap_s, planned_s, self._last_swap_s, self._presenter.period_s)
        self._last_swap_s = swap_s
        return self._record(choice, now_s, target_s, swap_s + offset_s, late, draw_s)

    def _render(self, target_s: float, pixels: bool, live: bool) -> _Choice:
        """A simulated clock stands still while a world is built. A live frame cannot wait."""
        state = due = self._inbox.state_at(target_s)
        if due and live:
            now_s = self._driver.now_s()
            state = self._programme.newest_built(due, now_s)
            self._lateness.note(due, state, now_s)
        elif due:
            if due.trial != NO_TRIAL and self._programme.is_unannounced(due):
                self._lateness.foresee(due, mid_trial=due.trial == self._trial)
            self._trial = due.trial
        eye = self._handover.eye if self._handover else self._resting_eye
        choice = _Choice("building" if due and not state else "idle", due, eye)
        if state is not None and state.world is None and self._handover:
            with suppress(InputError):  # unseen, so that the eye is in place when a world comes
                choice = choice._replace(eye=self._choose_eye(state, target_s).eye)
            self._handover.blank()
        if state is not None and state.world is not None:
            choice = _Choice("error", state, eye)
            try:
                if self._hung != (state.world.name, state.trial):
                    self._hung = None
                    self._programme.show(state.world)
                    choice = self._choose_eye(state, target_s)
                if choice.status == "world":
                    partners = self._partners.place(state, self._notices.now_s, target_s)
                    shot = self._shot(state, choice.eye, target_s, self._count, partners)
                    self.renderer.shoot(shot, pixels)
                    return choice._replace(partners=partners) if partners else choice
            except Exception as error:
                if isinstance(error, TimeoutError):  # how a supervisor ends a hang
                    self._hung = state.world.name, state.trial
                self._report(state.world, error)
                choice = choice._replace(status="error")
        self.renderer.shoot(self._shot(None, choice.eye, target_s, self._count), pixels)
        return choice

    def _choose_eye(self, state: WorldState, target_s: float) -> _Choice:
        if not (handover := self._handover):
            return self._find_eye(state, target_s)
        in_trial = state.trial != NO_TRIAL
        found = self._find_eye(state, target_s, quietly=not (in_trial and state.world))
        if found.tracks is None and not (in_trial and state.focal_id == NO_ANIMAL):
            return _Choice(found.status if in_trial else "world", state, handover.hold(target_s))
        eye = handover.follow(state.focal_id, found.eye, target_s)
        # On its way between trials it is nobody's eye. In a trial, its error counts.
        return _Choice(
            "world", state, eye, found.tracks if in_trial or not handover.gliding else None
        )

    def _find_eye(self, state: WorldState, target_s: float, *, quietly: bool = False) -> _Choice:
        if state.focal_id == NO_ANIMAL:
            return _Choice("world", state, self._resting_eye)
        if not 0 <= state.added_lag_s <= MAX_ADDED_LAG_S:
            raise InputError(
                f"added_lag_s is from 0 to {MAX_ADDED_LAG_S:g} s, not {state.added_lag_s}."
            )
        newest, limit_s = self._inbox.newest_tracks(), self.rig.eye.lost_after_s
        sighting = self._inbox.sighting(state.focal_id, state.added_lag_s)
        if newest is None:
            reason = "no tracks have arrived"
        elif newest.clock != state.clock:
            reason = f"its tracks are on the {newest.clock} clock, not the {state.clock} clock"
        elif not abs(age_s := self._notices.now_s - newest.exposure_s) <= limit_s:
            reason = f"the newest tracks are {age_s:.3f} s old. Check the tracker and the clocks"
        elif sighting is None:
            reason = "the tracker has lost it"
        else:
            tracks, estimate = sighting
            ahead_s = target_s - state.added_lag_s - tracks.exposure_s
            eye = self._predict(tracks, estimate, state.focal_id, ahead_s)
            if self._lost_id == state.focal_id:
                self._say("info", f"Animal {state.focal_id} is tracked again.")
            self._lost_id = NO_ANIMAL
            return _Choice("world", state, eye, tracks)
        if self._lost_id != state.focal_id and not quietly:
            self._lost_id = state.focal_id
            self._say(
                "warning", f"Showing the safe background to animal {state.focal_id}: {reason}."
            )
        return _Choice("lost", state, self._resting_eye)

    def _predict(self, tracks: Tracks, estimate: np.void, obj_id: int, ahead_s: float) -> Pose:
        confinement = self._confinement
        confinement.attend(obj_id, tracks.exposure_s, measured=estimate["views"].item() > 0)
        head = tracks.find_head(obj_id)
        eye = predict_eye(estimate, ahead_s, self.rig.eye, head, confinement.limit)
        if (news := confinement.news) and self._notices.is_due(("beyond", news[0])):
            self._say(*news)
        return eye

    def _shot(
        self,
        state: WorldState | None,
        eye: Pose,
        target_s: float,
        count: int,
        partners: tuple[Partner, ...] = (),
    ) -> Shot:
        if state is None or state.world is None:
            return Shot(None, Moment(target_s, 0.0, eye), None, self._patches(count))
        stage, world = self._programme.show(state.world)
        elapsed_s = target_s - state.started_s
        moment = Moment(
            target_s, elapsed_s, eye, state.world.seed, state.arrays, state.arrays_s, partners
        )
        return Shot(stage, moment, world, self._patches(count))

    def _patches(self, count: int) -> list[Patch]:
        photodiode = self.settings.photodiode
        return photodiode_patches(photodiode, self.renderer.display, count) if photodiode else []

    def _record(
        self,
        choice: _Choice,
        now_s: float,
        target_s: float,
        swap_s: float,
        late: bool,
        draw_s: float,
    ) -> FrameRecord:
        state, tracks, delay_s = choice.state, choice.tracks, self.settings.delay_s
        stamped = state or self._inbox.newest_tracks()
        record = FrameRecord(
            display=self.name,
            count=self._count,
            status=choice.status,
            state=state.number if state else NO_STATE,
            focal_id=state.focal_id if state else NO_ANIMAL,
            track_frame=tracks.frame if tracks else NO_FRAME,
            exposure_s=tracks.exposure_s if tracks else math.nan,
            started_s=now_s,
            target_s=target_s,
            swap_s=swap_s,
            display_s=swap_s + delay_s,
            clock=stamped.clock if stamped else WALL_CLOCK,
            late=late,
            eye=choice.eye,
            added_lag_s=state.added_lag_s if state else 0.0,
            draw_s=draw_s,
            partners=choice.partners,
        )
        self._count, self.state = self._count + 1, state
        self._log.add_frame(record)
        return record

    def _check_window(self) -> None:
        _, *size_px = self.renderer.display
        if self._window and list(self.renderer.window_size_px) != size_px:
            self._say(
                "warning",
                "The window is {} x {} pixels but its calibration is {} x {}, so the image is "
                "stretched. Set the projector to the calibrated size.".format(
                    *self.renderer.window_size_px, *size_px
                ),
            )

    def _on_built(self, stage: Stage) -> None:
        log_assets(self._log, stage.files)
        for warning in stage.warnings:
            self._say("warning", warning)

    def _report(self, spec: WorldSpec, error: BaseException) -> None:
        if self._notices.is_due((spec.name, type(error).__name__)):
            message = f"World {spec.name} failed, and shows as the safe background"
            self._say("error", f"{message}: {explain(error)}")


def open_displays(
    stack: ExitStack, rig: Rig, plugins: Plugins, log: Log, *, soft_warp: bool | None = None
) -> dict[str, Display]:
    """All of the rig's, with no windows. They close with the `stack`."""
    return {
        name: stack.enter_context(
            Display(rig, name, plugins, log, projector_map=light, smooth=True, soft_warp=soft_warp)
        )
        for name, light in projector_maps(rig).items()
    }
