"""Built worlds, kept so that showing one again, or one that was announced, costs nothing."""

from collections import OrderedDict
from collections.abc import Callable, Collection, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Event
from typing import NamedTuple

from display_server.stage import Stage
from freemovr.layers import scene_key
from freemovr.world import World, for_building, for_posing

SPARE_WORLDS = 4
MAX_HURRIED = 4


class Built(NamedTuple):
    stage: Stage
    builder: World

    def poser(self, world: World) -> World:
        return for_posing(world, self.builder)


def world_key(world: World, seed: int) -> Hashable:
    """Equal for worlds that build the same scene."""
    return scene_key(world), seed


class Worlds:
    def __init__(self, build: Callable[[World, int], Stage]) -> None:
        self._build_stage = build
        self._built: OrderedDict[Hashable, Future[Built]] = OrderedDict()
        self._builder = ThreadPoolExecutor(1, "world builder")
        self._hurried = ThreadPoolExecutor(MAX_HURRIED, "hurried world builder")
        self.wanted: Collection[Hashable] = ()
        """Never dropped, however many there are."""
        self.on_built: Callable[[Stage], None] = lambda stage: None
        """Called on the thread that built it."""

    def __contains__(self, key: Hashable) -> bool:
        return key in self._built

    def get(self, key: Hashable, world: World, seed: int) -> Built:
        """Raises what its `build` raised. The next call then tries again."""
        if key not in self._built:
            done: Future[Built] = Future()
            done.set_result(self._build(world, seed))
            self._keep(key, done)
        return self.collect(key, self._built[key])

    def collect(self, key: Hashable, future: Future[Built]) -> Built:
        """As `get`, but it builds nothing, even if the world has been dropped meanwhile."""
        if self._built.get(key) is future:
            self._built.move_to_end(key)
            if future.exception():
                del self._built[key]
        return future.result()

    def hurry(self, key: Hashable, world: World, seed: int) -> Future[Built]:
        """Builds on another thread, without waiting for its turn among the announced worlds."""
        if key not in self._built or self._built[key].cancel():
            self._keep(key, self._hurried.submit(self._build, world, seed))
        return self._built[key]

    def start(self, key: Hashable, world: World, seed: int) -> Future[Built]:
        """Builds on another thread."""
        if key not in self._built:
            self._keep(key, self._builder.submit(self._build, world, seed))
        return self._built[key]

    def start_threads(self) -> None:
        """Now, since whoever starts a thread has to wait until it runs."""
        all_started = Event()
        for pool in (self._builder, *[self._hurried] * MAX_HURRIED):
            pool.submit(all_started.wait)
        all_started.set()

    def clear(self) -> None:
        for future in self._built.values():
            future.cancel()
        self._built.clear()

    def close(self) -> None:
        self.clear()
        self._builder.shutdown()
        self._hurried.shutdown()

    def _keep(self, key: Hashable, future: Future[Built]) -> None:
        spare = [other for other in self._built if other not in self.wanted]
        for other in spare[: max(0, len(spare) - SPARE_WORLDS)]:
            self._built.pop(other).cancel()
        self._built[key] = future

    def _build(self, world: World, seed: int) -> Built:
        builder = for_building(world)
        stage = self._build_stage(builder, seed)
        self.on_built(stage)
        return Built(stage, builder)
