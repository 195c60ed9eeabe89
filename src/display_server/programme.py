"""From the worlds that states name to built scenes, with the next ones made ready beforehand."""

from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakSet

from display_server.renderer import Renderer
from display_server.stage import Stage
from display_server.worlds import Built, world_key
from freemovr.layers import read_world
from freemovr.plugins import Plugins
from freemovr.world import World
from freemovr.world_state import WorldSpec, WorldState

STAND_IN_S = 0.25
"""How long a state may stay on show after its time, while the world of the next is built."""


class _Named(NamedTuple):
    key: Hashable
    world: World
    seed: int


class _Awaited(NamedTuple):
    state: WorldState
    due_s: float
    """When it was last the state in effect."""
    named: _Named
    future: Future[Built]


class Programme:
    def __init__(
        self,
        renderer: Renderer,
        plugins: Plugins,
        on_built: Callable[[Stage], None],
        on_failure: Callable[[WorldSpec, BaseException], None],
        on_dropped: Callable[[WorldState], None],
    ) -> None:
        """`on_failure` hears of worlds that will not build, and `on_dropped` of states that were
        due and whose world was then not built in time to be shown at all."""
        self._renderer, self._plugins = renderer, plugins
        self._on_built, self._on_failure, self._on_dropped = on_built, on_failure, on_dropped
        self._seen: WeakSet[Stage] = WeakSet()
        self._announced: list[WorldSpec] = []
        self._building: list[tuple[WorldSpec, Future[Built]]] = []
        self.forget()
        plugins.all(World)  # imports them now, not in the first frame

    def forget(self) -> None:
        self._spec: WorldSpec | None = None
        self._key: Hashable = None
        self._shown: tuple[Stage, World] | Exception | None = None
        self._awaited: list[_Awaited] = []
        self._stand_in: tuple[WorldState, float] | None = None
        self._announced, self._building = [], []

    def show(self, spec: WorldSpec) -> tuple[Stage, World]:
        """Waits for the world to be built. One that fails is not tried again on every frame."""
        if not self._is_shown(spec):
            self._put_on(spec)
        assert self._shown is not None
        if isinstance(self._shown, Exception):
            raise self._shown.with_traceback(None)
        return self._shown

    def newest_built(self, state: WorldState, now_s: float) -> WorldState | None:
        """`state`, or else a recent one, whose world `show` can give at once. It never waits."""
        before = list(self._awaited)
        shown = self._choose(state, now_s)
        for each in before:
            kept = any(other.named.key == each.named.key for other in self._awaited)
            if not kept and not (shown and shown.world and each.named.key == self._key):
                self._on_dropped(each.state)
        return shown

    def is_unannounced(self, state: WorldState) -> bool:
        """Whether its world has yet to be built, and is not among those to build ahead."""
        if state.world is None or self._is_shown(state.world):
            return False
        with suppress(Exception):  # `show` reports it
            key = self._name(state.world).key
            return key not in self._renderer.worlds and all(
                key != self._name(spec).key for spec in state.upcoming
            )
        return False

    def prepare(self, states: Iterable[WorldState], block: bool) -> None:
        """Builds coming worlds on another thread. Unless it blocks, it readies one at most."""
        specs: list[WorldSpec] = []
        for state in states:
            for spec in (state.world, *state.upcoming):
                if spec is not None and spec not in specs:
                    specs.append(spec)
        if specs != self._announced:
            self._announce(specs)
        if block:
            wait([future for _, future in self._building])
        while self._building and self._building[0][1].done():
            spec, future = self._building.pop(0)
            try:
                if not future.cancelled() and future.result().stage not in self._seen:
                    self._renderer.rehearse(future.result())
                    self._introduce(future.result().stage)
                    if not block:
                        return
            except Exception as error:
                self._on_failure(spec, error)

    def _choose(self, state: WorldState, now_s: float) -> WorldState | None:
        if state.world is not None and not self._is_shown(state.world):
            self._await(state, state.world, now_s)
        if state.world is None or self._is_shown(state.world):
            self._awaited, self._stand_in = [], (state, now_s)
            return state
        if self._stand_in is None:
            return None
        earlier, due_s = self._stand_in
        usable = earlier.world is not None and self._is_shown(earlier.world)
        return earlier if usable and now_s - due_s <= STAND_IN_S else None

    def _is_shown(self, spec: WorldSpec) -> bool:
        return self._shown is not None and (spec is self._spec or spec == self._spec)

    def _put_on(self, spec: WorldSpec, finished: _Awaited | None = None) -> None:
        self._spec, self._shown = spec, None
        worlds = self._renderer.worlds
        try:
            named = finished.named if finished else self._name(spec)
            self._key = named.key
            built = worlds.collect(named.key, finished.future) if finished else worlds.get(*named)
            self._introduce(built.stage)
            self._shown = built.stage, built.poser(named.world)
        except Exception as error:
            self._fail(spec, error)

    def _fail(self, spec: WorldSpec, error: Exception) -> None:
        self._spec, self._shown = spec, error
        self._on_failure(spec, error)

    def _await(self, state: WorldState, spec: WorldSpec, now_s: float) -> None:
        """Earlier states stay awaited, or one that changes on every frame would never be shown."""
        awaited = [each for each in self._awaited if not each.future.cancelled()]
        if awaited and awaited[-1].state.world == spec:
            named, future = awaited[-1].named, awaited[-1].future
        else:
            try:
                named = self._name(spec)
            except Exception as error:
                self._fail(spec, error)
                return
            future = self._renderer.worlds.hurry(*named)
        self._awaited = [each for each in awaited if each.future is not future]
        self._awaited.append(_Awaited(state, now_s, named, future))
        for index, each in reversed(list(enumerate(self._awaited))):
            if each.future.done() and not each.future.cancelled():
                assert each.state.world is not None
                del self._awaited[: index + 1]
                self._put_on(each.state.world, each)
                self._stand_in = each.state, each.due_s
                return

    def _announce(self, specs: list[WorldSpec]) -> None:
        self._announced, self._building = specs, []
        named = []
        for spec in specs:
            if spec == self._spec and isinstance(self._shown, Exception):
                continue
            try:
                named.append((spec, self._name(spec)))
            except Exception as error:
                self._on_failure(spec, error)
        worlds = self._renderer.worlds
        worlds.wanted = {entry.key for _, entry in named}
        self._building = [(spec, worlds.start(*entry)) for spec, entry in named]

    def _name(self, spec: WorldSpec) -> _Named:
        world = read_world(spec, self._plugins)
        return _Named(world_key(world, spec.seed), world, spec.seed)

    def _introduce(self, stage: Stage) -> None:
        if stage not in self._seen:
            self._seen.add(stage)
            self._on_built(stage)
