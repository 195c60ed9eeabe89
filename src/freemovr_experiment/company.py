"""The partners of one trial: those that the plugin asks for, or those on a tape."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from freemovr.errors import InputError
from freemovr.experiment.trial import Requests
from freemovr.partners import Cast, Partner, cast_arrays, present
from freemovr.rig.arena import EyeSettings
from freemovr_experiment.views import OnScreen, Tape

NOT_LINKED = (
    "It asks for live partners, but no other rig is linked. Use `run --link` or "
    "`simulate --linked 2`, or choose a --condition that needs none."
)


@dataclass
class LinkedAnimals:
    """The other rigs, by name, and their animals as last seen."""

    names: Sequence[str] = ()
    seen: Mapping[str, Partner] = field(default_factory=dict)


class Company:
    def __init__(
        self,
        requests: Requests,
        linked: LinkedAnimals,
        eye: EyeSettings,
        start_s: float,
        *,
        tape: Tape | None,
        replay: Tape | None,
    ) -> None:
        self._requests, self._linked, self._eye, self._start_s = requests, linked, eye, start_s
        self._tape, self._replay = tape, replay
        self.lacked_one = False
        """Whether a live partner was asked for, and was missing at some time."""
        self._dressed: tuple[OnScreen, Cast, OnScreen] | None = None

    def at(self, now_s: float) -> list[Partner]:
        known = self._known(self._cast(now_s), now_s)
        return [each.predicted(now_s, self._eye.max_prediction_s) for each in known]

    def dress(self, view: OnScreen, now_s: float) -> OnScreen:
        """The view with its cast. It is the same object for as long as neither changes."""
        cast = self._cast(now_s)
        known = self._known(cast, now_s) if cast else []
        self.lacked_one |= len(known) < len(cast)
        if self._tape:
            self._tape.add_partners(now_s - self._start_s, known)
        if not cast:
            return view
        if not self._dressed or self._dressed[:2] != (view, cast):
            self._dressed = view, cast, replace(view, arrays={**view.arrays, **cast_arrays(cast)})
        return self._dressed[2]

    def _known(self, cast: Cast, now_s: float) -> list[Partner]:
        return present(cast, self._linked.seen, now_s - self._eye.lost_after_s)

    def _cast(self, now_s: float) -> Cast:
        if tape := self._replay:
            by_s = self._start_s - tape.start_s
            index = bisect_right(tape.partners, now_s - self._start_s + 1e-6, key=lambda e: e[0])
            taped = tape.partners[index - 1][1] if index else []
            return tuple(replace(p, source="replay", known_s=p.known_s + by_s) for p in taped)
        requests, names = self._requests, self._linked.names
        if requests.live_partners and not names:
            raise InputError(NOT_LINKED)
        return (*(names if requests.live_partners else ()), *requests.partners)
