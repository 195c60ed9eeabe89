"""One rig's end of the link. It knows no socket and no clock: bytes and time are arguments."""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field

from freemovr.errors import InputError
from freemovr.observations import Tracks
from freemovr.partners import Partner
from freemovr.plan import Plan
from freemovr.plumbing.rig_clock import RigClock
from freemovr.plumbing.throttle import Throttle
from freemovr.recording import Log
from freemovr.tables.link_tables import LINK_TIMING, LINKED_RECORDINGS
from freemovr_experiment.link.datagram import (
    SILENCE_S,
    Datagram,
    Heard,
    Stance,
    read_datagram,
    terms_of,
)

SOURCE = "link"
_ROW_EVERY_S = 0.5
_FIRST_PATIENCE_S = 20.0


@dataclass
class _Peer:
    clock: RigClock = field(default_factory=lambda: RigClock(float))
    sent_s: float = -math.inf
    heard_s: float | None = None
    recording: str = ""
    silent: bool = False
    delays_s: list[float] = field(default_factory=list)
    row_s: float = -math.inf


class Wire:
    """For one thread at a time."""

    def __init__(
        self, plan: Plan, recording: str, log: Log, send: Callable[[str, bytes], object]
    ) -> None:
        assert plan.link
        self._own = Datagram(terms=terms_of(plan), seed=plan.seed, recording=recording)
        self._log, self._send, self._throttle = log, send, Throttle()
        self._peers = {name: _Peer() for name in plan.link.others}
        self._stance: Stance | None = None
        self._stance_s = -math.inf
        self._began_s: float | None = None
        self._animal: Partner | None = None

    def set_stance(self, stance: Stance, now_s: float) -> None:
        """Renew it often. Otherwise the others are told that the experiment is away."""
        self._stance, self._stance_s = stance, now_s

    def set_tracks(self, tracks: Tracks) -> None:
        earlier, self._animal = self._animal, None
        if self._stance and (estimate := tracks.find(self._stance.obj_id)) is not None:
            parts = ("position_m", "orientation_xyzw", "velocity_m_per_s")
            numbers = (tracks.exposure_s, *(x for part in parts for x in estimate[part].tolist()))
            if math.isfinite(sum(numbers)):
                self._animal = Partner.from_numbers("", "live", (*numbers, 0.0)).after(earlier)

    def send(self, now_s: float) -> None:
        stance = self._stance if abs(now_s - self._stance_s) <= SILENCE_S else None
        animal = self._animal.numbers if self._animal else None
        for name, peer in self._peers.items():
            self._note_silence(name, peer, now_s)
            news = {"sent_s": now_s, "stance": stance, "animal": animal}
            if peer.heard_s is not None and 0 <= now_s - peer.heard_s <= SILENCE_S:
                news |= {"echo_s": peer.sent_s, "held_s": now_s - peer.heard_s}
            self._send(name, self._own.model_copy(update=news).model_dump_json().encode())

    def take(self, name: str, data: bytes, now_s: float) -> Heard | None:
        """None if it is refused or overtaken, or while the clocks are yet to be compared."""
        peer = self._peers[name]
        try:
            got = read_datagram(data, name, self._own.terms, self._own.seed)
            animal = got.animal and Partner.from_numbers(name, "live", got.animal).numbers
        except InputError as error:
            if self._throttle.allows(name, now_s):
                self._log.add_event(now_s, SOURCE, "error", str(error))
            return None
        if not got.recording or 0 < peer.sent_s - got.sent_s < SILENCE_S:
            return None  # it has not started yet, or this was overtaken
        peer.sent_s, peer.heard_s = got.sent_s, now_s
        if got.recording != peer.recording:
            peer.recording = got.recording
            self._log.add(LINKED_RECORDINGS, [(now_s, name, got.recording)])
        if peer.silent:
            peer.silent = False
            self._log.add_event(now_s, SOURCE, "info", f"Rig {name} is heard again.")
        if got.echo_s is None:
            return None  # it does not hear this rig, and a link counts only if it works both ways
        peer.clock.note(got.echo_s + got.held_s, got.sent_s, now_s)
        if not peer.clock.measured.is_set():
            return None
        offset_s, stance = peer.clock.ahead_s, got.stance
        self._note_delay(name, peer, now_s - (got.sent_s + offset_s), now_s)
        if stance and stance.call:
            call = stance.call.model_copy(update={"start_s": stance.call.start_s + offset_s})
            stance = stance.model_copy(update={"call": call})
        animal = (animal[0] + offset_s, *animal[1:]) if animal else None
        return Heard(name=name, time_s=now_s - got.held_s, stance=stance, animal=animal)

    def _note_delay(self, name: str, peer: _Peer, delay_s: float, now_s: float) -> None:
        peer.delays_s.append(delay_s)
        if abs(now_s - peer.row_s) >= _ROW_EVERY_S:
            delays_s, peer.delays_s, peer.row_s = peer.delays_s, [], now_s
            spread = (len(delays_s), statistics.median(delays_s), max(delays_s))
            clock = (peer.clock.ahead_s, peer.clock.uncertainty_s)
            self._log.add(LINK_TIMING, [(now_s, name, *spread, *clock)])

    def _note_silence(self, name: str, peer: _Peer, now_s: float) -> None:
        self._began_s = now_s if self._began_s is None else self._began_s
        never = peer.heard_s is None
        due_s = self._began_s + _FIRST_PATIENCE_S if never else (peer.heard_s or 0.0) + SILENCE_S
        if now_s > due_s and not peer.silent:
            peer.silent = True
            message = (
                f"Rig {name} is silent, and no trial starts until it is heard. Check that it is "
                "running, and the network between the two."
            )
            self._log.add_event(now_s, SOURCE, "warning", message)
