"""All that decides an update, and what an update leaves behind. None of it ever changes."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from microbp.compiler.chance import DRAWS, IN_ORDER, draw_for, row_salt, shuffled
from microbp.compiler.samples import Array, Samples
from microbp.support.updates import Settings

EPOCHS = 4096  # the most that a back end is asked to complete at a time
Integers = NDArray[np.int64]


class Theta(NamedTuple):
    """The weights at one moment."""

    rows: Array  # one for the weights, and one for each part of the optimizer's state
    homes: NDArray[Any] | None = None  # each weight's column, if not in the optimizer's order

    def numbers(self) -> Array:
        return self.rows if self.homes is None else self.rows.take(self.homes, axis=1)


class Checkpoint(NamedTuple):
    theta: Theta
    updates: int = 0  # on this course
    loss: float = 0.0  # the sum so far in this epoch


class Losses(NamedTuple):
    epochs: list[float]  # the mean of each that was completed
    updates: Array | None  # and of each update, if the course asks for them


class Course(NamedTuple):
    """Which rows each update takes."""

    samples: Samples
    batch: int
    key: int = IN_ORDER  # for shuffling
    target: float = -math.inf  # it pauses after an epoch whose mean loss is at most this
    each_update: bool = False

    @property
    def per_epoch(self) -> int:
        return -(-self.samples.size // self.batch)

    @property
    def bits(self) -> int:
        """Enough to number the rows."""
        return max(2, (self.samples.size - 1).bit_length())

    def rows_before(self, update: Any) -> Any:
        """How many rows the earlier updates have taken, in all."""
        epoch, index = divmod(update, self.per_epoch)
        return epoch * self.samples.size + index * self.batch

    def rows_of(self, update: int, count: int = 1) -> Integers:
        """The rows of so many updates, from this one on."""
        n, (start, stop) = self.samples.size, map(self.rows_before, (update, update + count))
        epochs, rows = np.divmod(np.arange(start, stop, dtype=np.int64), n)
        return rows if self.key == IN_ORDER else shuffled(rows, n, self.bits, self.key, epochs)


class Setup(NamedTuple):
    plan: Any  # the back end's
    course: Course
    fixed: Sequence[float]  # the frozen weights and the constants
    settings: Settings
    earlier_updates: int = 0  # made by the optimizer before this course
    seed: int = 0  # for dropout

    def places(self, rows: Integers) -> Integers:
        """For each row, which of the plan's traces it takes and its place among those rows."""
        samples = self.course.samples
        widths = [trace.widths for trace in self.plan.traces]
        shapes = np.array([widths.index(group.widths) for group in samples.groups], np.int64)
        if samples.places is None:
            return np.stack([shapes.repeat(len(rows)), rows], axis=1)
        groups, places = samples.places[rows].T
        return np.stack([shapes[groups], places], axis=1)

    def draws(self, rows: Integers, updates: Any) -> Array:
        """What dropout draws for each row, in that row's update."""
        count = max(len(trace.drops) for trace in self.plan.traces)
        salts = row_salt(self.seed, self.earlier_updates + updates, *self.places(rows).T)
        return draw_for(salts[:, None], np.arange(count, dtype=np.int64)) / DRAWS
