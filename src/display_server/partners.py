"""Where each partner is in a frame."""

from freemovr.partners import Partner, present, read_cast
from freemovr.rig.arena import EyeSettings
from freemovr.tables.log import Log
from freemovr.world_state import WorldState

STALE_S = 0.1


class PartnerPlacer:
    def __init__(self, eye: EyeSettings, log: Log) -> None:
        self._eye, self._log = eye, log
        self.seen: dict[str, Partner] = {}
        """Each linked rig's animal, as last seen. Any thread may set one."""
        self._missed: tuple[int, list[str]] | None = None

    def place(self, state: WorldState, now_s: float, target_s: float) -> tuple[Partner, ...]:
        """A trial is marked if a live partner is missing from one of its frames, or stale."""
        if not (cast := read_cast(state.arrays)):
            return ()
        known = present(cast, self.seen, now_s - self._eye.lost_after_s)
        live = {
            each.name for each in known if each.source == "live" and now_s - each.known_s <= STALE_S
        }
        missing = [each for each in cast if isinstance(each, str) and each not in live]
        if missing and self._missed != (state.trial, missing):
            self._missed = state.trial, missing
            reason = f"partner {' and '.join(missing)} was missing, or over {STALE_S:g} s old"
            self._log.add_disturbance(max(state.effective_s, state.started_s), now_s, reason)
        return tuple(each.predicted(target_s, self._eye.max_prediction_s) for each in known)

    def steered(self, state: WorldState, target_s: float) -> tuple[Partner, ...]:
        """Those that follow from the state alone."""
        cast, horizon_s = read_cast(state.arrays), self._eye.max_prediction_s
        return tuple(p.predicted(target_s, horizon_s) for p in cast if isinstance(p, Partner))
