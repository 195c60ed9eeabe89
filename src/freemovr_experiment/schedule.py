"""Which condition comes next. The order is a function of the seed and the block's number."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from freemovr import Experiment, TrialResult
from freemovr.experiment.base import Order
from freemovr_experiment.link.datagram import Call

OUTSIDE_SCHEDULE = -1
INTERRUPTED = "interrupted"
_ORDER_STREAM = 0


def cycle_order(count: int, order: Order, seed: int, cycle: int) -> list[int]:
    """The order of the conditions in one pass through them all.

    "balanced" takes the rows of a Williams square, so that within passes each condition takes each
    place, and follows each other one, equally often.
    """
    if order == "sequential":
        return list(range(count))
    if order == "shuffled":
        return np.random.default_rng([seed, _ORDER_STREAM, cycle]).permutation(count).tolist()
    # Williams' square: over its rows, each condition takes each place, and follows each other
    # one, equally often. An odd count needs every row reversed too.
    rows = count * (1 + count % 2)
    rng = np.random.default_rng([seed, _ORDER_STREAM, cycle // rows])
    labels, row = rng.permutation(count), rng.permutation(rows)[cycle % rows]
    zigzag = [(place + 1) // 2 if place % 2 else -(place // 2) for place in range(count)]
    sequence = [int(labels[(offset + row) % count]) for offset in zigzag]
    return sequence if row < count else sequence[::-1]


@dataclass
class Block:
    number: int
    condition: str
    start_s: float | None = None
    counted: int = 0
    owed: bool = False
    """A crash cut its last trial off, so it runs another whatever the time and the count."""


class Schedule:
    def __init__(self, experiment: Experiment, names: Sequence[str], seed: int) -> None:
        self._experiment, self._names, self._seed = experiment, names, seed
        self._planned = self._block(0)
        self._detour: Block | None = None

    @property
    def block(self) -> Block:
        return self._detour or self._planned

    @property
    def finished(self) -> bool:
        return self._is_past_the_end(self.block)

    def advance(self) -> None:
        if self._detour:
            self._detour = None
        else:
            self._planned = self._block(self._planned.number + 1)

    def first_block_without(self, condition: str) -> Block | None:
        """From the planned one on. None if the schedule ends before there is one."""
        block = self._planned
        for _ in range(2 * len(self._names)):  # which hold a whole cycle
            if block.condition != condition:
                return None if self._is_past_the_end(block) else block
            block = self._block(block.number + 1)
        return None

    def move_to(self, block: Block) -> None:
        """After one that is outside the schedule, it returns to the plan."""
        if block.number == OUTSIDE_SCHEDULE:
            self._detour = block
        else:
            self._planned, self._detour = block, None

    def count(self, result: TrialResult) -> None:
        block = self.block
        if (result.block, result.condition) == (block.number, block.condition):
            block.start_s = result.start_s if block.start_s is None else block.start_s
            block.counted += result.counted
            block.owed = result.reason == INTERRUPTED

    def advance_if_due(self, now_s: float) -> None:
        """Call it only between trials."""
        block, experiment = self.block, self._experiment
        if block.start_s is None or block.owed or block.counted < experiment.block_trials:
            return
        if now_s - block.start_s >= experiment.block_s:
            self.advance()

    def position(self) -> tuple[Block, Block | None]:
        """The planned block and any detour, for `return_to`."""
        return self._planned, self._detour

    def return_to(self, planned: Block, detour: Block | None) -> bool:
        """False if that is no place in this schedule."""
        self._planned, self._detour = replace(planned), detour and replace(detour)
        known = not detour or detour.condition in self._experiment.conditions
        return known and planned.condition == self._block(planned.number).condition

    def follow(self, result: TrialResult | Call) -> bool:
        """Moves to a recorded or called trial's block. False if it did not follow this schedule."""
        if result.block == OUTSIDE_SCHEDULE:
            return True
        if result.block != self._planned.number:
            self._planned, self._detour = self._block(result.block), None
        return result.condition == self._planned.condition

    def _is_past_the_end(self, block: Block) -> bool:
        repeats = self._experiment.repeats
        return repeats is not None and block.number >= repeats * len(self._names)

    def _block(self, number: int) -> Block:
        cycle, place = divmod(number, len(self._names))
        order = cycle_order(len(self._names), self._experiment.order, self._seed, cycle)
        return Block(number, self._names[order[place]])
