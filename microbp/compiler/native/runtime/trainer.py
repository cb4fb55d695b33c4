"""Updates on the compiled path, in short stretches that can be undone.

Kernels never check for NaN. A weight that is not finite stays so, so one check after a stretch is
enough: if it fails, the stretch is undone and halved until the bad update is found.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from microbp.compiler.native.codegen.records import IN_ORDER
from microbp.compiler.native.codegen.shuffle import shuffled
from microbp.compiler.native.runtime.machine import EPOCHS, NOTHING, Array, Machine
from microbp.compiler.native.schedule.planning import Plan, plan
from microbp.compiler.native.schedule.weights import divide_up
from microbp.support import updates
from microbp.support.arguments import all_finite
from microbp.support.operand import Rule

STRETCH = 100_000_000  # cycles, roughly, between two looks at Ctrl-C and the progress bar


class Checkpoint(NamedTuple):
    """The last sound state. It is replaced whole, so that Ctrl-C cannot leave it half changed."""

    updates: int
    loss: float  # of this epoch, so far
    theta: Array  # a row for the weights, and one for each part of their state
    homes: NDArray[Any]  # each weight's column, which another plan may choose differently


class Trainer:
    def __init__(self, plan: Plan, X: Array, T: Array, batch: int, key: int, target: float):
        self.X, self.T = X, T
        self.batch, self.key, self.target = batch, key, target
        self.per_epoch = divide_up(len(X), batch)
        self.bits = max(2, (len(X) - 1).bit_length())
        self._unsettled = False  # whether the machine may disagree with the checkpoint
        self.use(plan)
        self.checkpoint = Checkpoint(0, 0.0, NOTHING, self._homes)

    def use(self, plan: Plan) -> None:
        """Go on with this plan, once `load` and `configure` have been called."""
        self.trace = plan.passes.trace
        self._forward: Plan | None = None  # made when `mean_loss` first needs it
        self.plan, self.machine = plan, Machine.borrow(plan, self.batch, trains=True)
        job = self.machine.job
        job.key, job.bits, job.target = self.key, self.bits, self.target
        self._homes = self.plan.layout.home[: self.trace.trained]
        self._stretch = max(1, STRETCH // (self.batch * self.plan.cycles + self.plan.layout.span))

    def load(self, weights: Array, fixed: Sequence[float], state: Sequence[Any]) -> None:
        self._fixed = fixed
        self.machine.load(weights, fixed)
        self._live = self._first_rows(1 + len(state))
        for row, numbers in enumerate(state, 1):
            self._live[row][self._homes] = numbers
        self._keep(self.checkpoint.updates, self.checkpoint.loss)

    def configure(self, rule: Rule, settings: tuple[float, ...], earlier_updates: int) -> None:
        _, kept = updates.RULES[rule]
        if 1 + kept != len(self._live):  # another rule, which starts its own state
            self._live = self._first_rows(1 + kept)
            self._live[1:] = 0
            self._keep(self.checkpoint.updates, self.checkpoint.loss)
        self._configuration = (rule, settings, earlier_updates)
        job = self.machine.job
        self.machine.set_rule(list(updates.RULES).index(rule))
        job.updates = earlier_updates
        job.settings[: len(settings)] = settings

    def _first_rows(self, count: int) -> Array:
        span = self.plan.layout.span
        return self.machine.theta[: count * span].reshape(count, span)

    def _keep(self, updates: int, loss: float) -> None:
        self.checkpoint = Checkpoint(updates, loss, self._live.copy(), self._homes)

    def weights_and_state(self) -> Array:
        checkpoint = self.checkpoint
        return checkpoint.theta.take(checkpoint.homes, axis=1)

    def advance(self, most: int) -> list[float] | None:
        """Makes up to `most` updates, and returns the loss of each epoch that they complete.
        Returns None if the very next update is not finite."""
        if self._unsettled:  # as after Ctrl-C
            self._resume(self.plan)
        self._unsettled = True
        losses = self._advance(most)
        self._unsettled = False
        return losses

    def _advance(self, most: int) -> list[float] | None:
        done = self.checkpoint.updates
        count = min(most, self._stretch, (EPOCHS - 1) * self.per_epoch)
        while (outcome := self._attempt(done, count, self.X, self.T)) is None:
            if count > 1:
                self._stretch = count = count // 2
            elif self.plan.passes.gated:  # perhaps only a NaN behind a closed gate
                self._resume(plan(self.trace, "weights", dense=False))
            else:
                return None
        last, loss, losses = outcome
        self._keep(last, loss)
        return losses

    def _resume(self, plan: Plan) -> None:
        """From the checkpoint, on another machine."""
        weights, *state = self.weights_and_state()
        self.use(plan)
        self.load(weights, self._fixed, state)
        self.configure(*self._configuration)

    def _attempt(
        self, first: int, count: int, X: Array, T: Array
    ) -> tuple[int, float, list[float]] | None:
        job = self.machine.job
        job.first, job.last, job.loss = first, first + count, self.checkpoint.loss
        job.rows = len(X)
        attached = self.machine.sources
        if not (attached and attached[0] is X and attached[1] is T):
            self.machine.attach((X, T))
        self.machine.run(count * self.batch)
        last, loss, per_epoch = job.last, job.loss, divide_up(len(X), self.batch)
        losses = self.machine.losses[: last // per_epoch - first // per_epoch].tolist()
        if all_finite(self._live) and all(map(math.isfinite, [loss, *losses[-1:]])):
            return last, loss, losses
        self._live[:] = self.checkpoint.theta
        return None

    def failing_row(self) -> int:
        """A row of the next batch on which the update is not finite."""
        n, (epoch, index) = len(self.X), divmod(self.checkpoint.updates, self.per_epoch)
        rows: Sequence[int] = range(index * self.batch, min((index + 1) * self.batch, n))
        if self.key >= 0:
            rows = [shuffled(i, n, self.bits, self.key, epoch) for i in rows]
        self._unsettled = True
        self.machine.job.key = IN_ORDER
        while len(rows) > 1:
            half = list(rows[: len(rows) // 2])
            sound = self._attempt(0, 1, self.X[half], self.T[half]) is not None
            self._live[:] = self.checkpoint.theta
            rows = rows[len(half) :] if sound else half
        return rows[0]

    def mean_loss(self, X: Array, T: Array) -> float:
        """Over these rows, with the weights as they are now."""
        if not len(X) or [X.shape, T.shape] != [(len(X), width) for width in self.trace.widths]:
            shapes = f"X and T have shapes {X.shape} and {T.shape}"
            raise ValueError(f"{shapes}, but the loss takes rows of widths {self.trace.widths}")
        self._forward = self._forward or plan(self.trace, None)
        machine = Machine.borrow(self._forward, len(X), trains=True)
        machine.load(self.weights_and_state()[0], self._fixed)
        machine.attach((X, T))
        machine.run(len(X))
        loss = float(machine.losses[0])
        machine.give_back()
        return loss
