"""Updates on the compiled path, in short stretches that can be undone.

Kernels never check for NaN. A weight that is not finite stays so, so one check after a stretch is
enough: if it fails, the stretch is undone and halved until the bad update is found.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from microbp.compiler.native.codegen.records import IN_ORDER
from microbp.compiler.native.codegen.shuffle import DRAWS, draw_for, row_salt, shuffled
from microbp.compiler.native.runtime.machine import EPOCHS, Machine, Work, address_of
from microbp.compiler.native.schedule.planning import Plan, plan
from microbp.compiler.native.schedule.weights import divide_up
from microbp.compiler.samples import Array, Samples
from microbp.support import updates
from microbp.support.arguments import all_finite

STRETCH = 100_000_000  # cycles, roughly, between two looks at Ctrl-C and the progress bar
_RULES = list(updates.RULES)


class Theta(NamedTuple):
    """The weights at one moment. It never changes."""

    rows: Array  # one for the weights, and one for each part of the optimizer's state
    homes: NDArray[Any] | None = None  # each weight's column, if not in the optimizer's order

    def numbers(self) -> Array:
        return self.rows if self.homes is None else self.rows.take(self.homes, axis=1)


class Checkpoint(NamedTuple):
    """The last sound state. It is replaced whole, so that Ctrl-C cannot leave it half changed."""

    theta: Theta
    updates: int = 0  # on this course
    loss: float = 0.0  # of this epoch, so far


class Course(NamedTuple):
    """Which rows each update takes."""

    samples: Samples
    batch: int
    key: int = IN_ORDER  # for shuffling
    target: float = -math.inf  # it pauses after an epoch whose mean loss is at most this
    each_update: bool = False  # whether to keep each update's loss

    @property
    def per_epoch(self) -> int:
        return divide_up(self.samples.size, self.batch)

    @property
    def bits(self) -> int:
        return max(2, (self.samples.size - 1).bit_length())

    def rows_of(self, update: int) -> list[int]:
        n, (epoch, index) = self.samples.size, divmod(update, self.per_epoch)
        rows = range(index * self.batch, min((index + 1) * self.batch, n))
        return [i if self.key < 0 else shuffled(i, n, self.bits, self.key, epoch) for i in rows]


class Losses(NamedTuple):
    epochs: list[float]  # the mean of each that was completed
    updates: Array | None


class Trainer:
    """Set its attributes, and `advance`. Any of them may be replaced between two calls."""

    plan: Plan
    course: Course
    checkpoint: Checkpoint
    fixed: Sequence[float]
    settings: updates.Settings
    earlier_updates: int  # made by the optimizer before this course
    seed = 0  # for dropout

    def __init__(self) -> None:
        self._machine: Machine | None = None
        self._loaded: Theta | None = None  # what the machine is known to hold
        self._forward: Plan | None = None  # made when `mean_loss` first needs it

    def advance(self, most: int) -> Losses | None:
        """Makes up to `most` updates. Returns None if the very next one is not finite."""
        course, cycles = self.course, self.plan.cycles
        stretch = max(1, STRETCH // (course.batch * cycles + self.plan.layout.span))
        updates = min(most, stretch, (EPOCHS - 1) * course.per_epoch)
        while (outcome := self._attempt(updates)) is None:
            if updates > 1:
                updates //= 2
            elif self.plan.gated:  # perhaps only a NaN behind a closed gate
                self.plan = plan(self.plan.traces, "weights", dense=False)
            else:
                return None
        self.checkpoint, losses = outcome
        return losses

    def _attempt(
        self, updates: int, only: list[int] | None = None
    ) -> tuple[Checkpoint, Losses] | None:
        """The next updates; or the next one, on `only` some of its rows."""
        course, (theta, done, loss) = self.course, self.checkpoint
        machine, live = self._ready(theta)
        job = machine.job
        rule, numbers, job.clip_norm = self.settings
        machine.set_rule(_RULES.index(rule))
        machine.attach_samples(course.samples, only)
        first = 0 if only else done
        job.settings[: len(numbers)] = numbers
        job.updates, job.first, job.last = (
            self.earlier_updates + done - first,
            first,
            first + updates,
        )
        job.key, job.bits, job.seed = IN_ORDER if only else course.key, course.bits, self.seed
        job.loss, job.target = loss, course.target
        each = np.empty(updates) if course.each_update else None
        job.update_losses = 0 if each is None else address_of(each)
        machine.attached = machine.attached, each

        self._loaded = None
        machine.run(updates * course.batch)
        machine.attached = None
        last, loss, per_epoch = job.last, job.loss, 1 if only else course.per_epoch
        epochs = machine.losses[: last // per_epoch - first // per_epoch].tolist()
        if not (all_finite(live) and all(map(math.isfinite, [loss, *epochs[-1:]]))):
            return None
        self._loaded = theta = Theta(live.copy(), self.plan.layout.homes)
        losses = Losses(epochs, None if each is None else each[: last - first])
        return Checkpoint(theta, last, loss), losses

    def _ready(self, theta: Theta) -> tuple[Machine, Array]:
        """A machine that holds these weights, and its own rows of them."""
        work = Work(self.course.batch, True, self.settings.clip_norm < math.inf)
        machine = self._machine
        if not machine or machine.plan is not self.plan or machine.work != work or machine.job.stop:
            self.release()
            self._machine = machine = Machine.borrow(self.plan, work)
        if machine.fixed is not self.fixed:
            machine.load_fixed(self.fixed)
        return machine, _load(machine, theta, already=theta is self._loaded)

    def release(self) -> None:
        """Lets others have the machine."""
        machine, self._machine, self._loaded = self._machine, None, None
        if machine and machine.attached is None:
            machine.give_back()

    def failing_row(self) -> int:
        """A row of the next batch on which the update is not finite."""
        rows = self.course.rows_of(self.checkpoint.updates)
        while len(rows) > 1:
            half = rows[: len(rows) // 2]
            rows = rows[len(half) :] if self._attempt(1, half) else half
        return rows[0]

    def draws(self, row: int) -> Iterator[float]:
        """What dropout draws for this row in the next update."""
        group, place = self.course.samples.find(row)
        shape = [trace.widths for trace in self.plan.traces].index(group.widths)
        update = self.earlier_updates + self.checkpoint.updates
        salt = row_salt(self.seed, update, shape, place)
        return (draw_for(salt, i) / DRAWS for i in count())

    def mean_loss(self, samples: Samples) -> float:
        """Over these rows, with the weights as they are now and nothing dropped."""
        if self._forward is None or self._forward.traces != self.plan.traces:
            self._forward = plan(self.plan.traces, None)
        machine = Machine.borrow(self._forward, Work(samples.size, trains=True))
        machine.load_fixed(self.fixed)
        _load(machine, self.checkpoint.theta, already=False)
        machine.attach_samples(samples)
        machine.run(samples.size)
        loss, machine.attached = float(machine.losses[0]), None
        machine.give_back()
        return loss


def _load(machine: Machine, theta: Theta, already: bool) -> Array:
    layout, count = machine.plan.layout, len(theta.rows)
    live = machine.theta[: count * layout.span].reshape(count, layout.span)
    if already:
        return live
    if theta.homes is layout.homes:
        live[:] = theta.rows
    else:
        live[:] = 0
        live[:, layout.homes] = theta.numbers()
    return live
