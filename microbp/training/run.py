"""One run of training: the model's trace, and the weights' way into the trainer and back.

The trainer works on a copy. The weights' own `Value`s are written only by `publish`, all at once,
so whoever reads them, and whenever, finds the numbers of one whole update.
"""

import math
import operator
import threading
from array import array
from collections.abc import Callable
from functools import partial
from itertools import starmap
from typing import Any

import numpy as np

from microbp.backward import topological
from microbp.compiler import Array, Plan, Trainer, plan
from microbp.compiler.functions import one_output
from microbp.compiler.trace.tracer import Traced, trace, trace_once
from microbp.nn.losses import LOSSES
from microbp.nn.optimizers import Optimizer
from microbp.nn.sample import as_nodes
from microbp.support.arguments import all_finite, probabilities
from microbp.support.nan import blame
from microbp.support.watching import DATA, all_at_once, numbers_of
from microbp.training.history import DivergenceError, History
from microbp.training.trace_cache import cached_trace, is_plain
from microbp.value import Value

Model = Callable[[list[Value]], Any]
Loss = Callable[[list[Value], list[Value]], Any]
_running: dict["Run", int] = {}  # each run, with its thread


def _row_loss(model: Model, loss: Loss, x: list[Value], t: list[Value]) -> list[Any]:
    return [one_output(loss(as_nodes("the model's outputs", model(x), None), t), "loss")]


class Run:
    def __init__(self, model: Model, loss: Loss, optimizer: Optimizer, history: History) -> None:
        self.model, self.loss, self.optimizer, self.history = model, loss, optimizer, history
        self.params, self._earlier_updates = list(optimizer.params), optimizer.updates
        self.trainer: Trainer | None = None
        self._row_loss = partial(_row_loss, model, loss)

    def start(self, X: Array, T: Array, batch: int, key: int, target: float) -> None:
        _running[self] = thread = threading.get_ident()
        for other, its_thread in _running.copy().items():
            if its_thread != thread and not set(self.params).isdisjoint(other.params):
                raise ValueError("another thread is training these weights: wait for it to end")
        self.X, self.T = X, T
        self.traced, program = self._current()
        self.check_targets("T", X, T)
        trainer = Trainer(program, X, T, batch, key, target)
        self._load(trainer)
        self.trainer = trainer

    def _row(self, i: int) -> list[list[float]]:
        return [self.X[i].tolist(), self.T[i].tolist()]

    def _current(self) -> tuple[Traced, Plan]:
        if self.loss not in LOSSES.values():  # those read nothing but their arguments
            return self._trace()
        given = (self.loss, self.X.shape[1], self.T.shape[1], self.params)
        return cached_trace(self.model, "fit", given, self._trace)

    def _trace(self) -> tuple[Traced, Plan]:
        traced = trace(self._row_loss, self._row(0), self._row(-1), self.params)
        if not traced.trace.uses_weights():
            raise ValueError("the loss uses none of the optimizer's weights: check its params")
        return traced, plan(traced.trace, "weights")

    def check_targets(self, name: str, X: Array, T: Array) -> None:
        for source, column in self.traced.probabilities:
            probabilities(name if source else "X", T if source else X, column)

    def _load(self, trainer: Trainer) -> None:
        rule, settings = self.optimizer.prepare()
        weights = np.array(numbers_of(self.params), float)
        if not all_finite(weights):
            i = np.isfinite(weights).argmin()
            raise ValueError(f"the optimizer's params[{i}] is {weights[i]}: weights must be finite")
        trainer.load(weights, self.traced.numbers(), self.optimizer.state)
        trainer.configure(rule, settings, self._earlier_updates)

    def take_up_changes(self, trainer: Trainer) -> None:
        """After the user's hook, which may have changed anything that the loss reads."""
        if not operator.eq(self.optimizer.params, self.params):  # which goes by identity
            raise ValueError("the optimizer's params changed during fit: to train other weights, "
                             "stop this run and call fit again with a new optimizer")  # fmt: skip
        self._earlier_updates = self.optimizer.updates - self.history.updates
        before = self.traced.trace
        if self.loss in LOSSES.values() and is_plain(self.model):
            self.traced = self._current()[0]
        else:  # one run tells whether anything has changed
            self.traced = trace_once(self._row_loss, self._row(0), self.params)
        if self.traced.trace is not before and self.traced.trace != before:
            self.traced, program = self._current()
            self.check_targets("T", self.X, self.T)
            trainer.use(program)
        self._load(trainer)

    def publish(self, kept: tuple[int, Array] | None = None) -> None:
        """Write the trainer's latest update, or one kept from earlier, to the weights."""
        trainer, optimizer = self.trainer, self.optimizer
        if trainer is None or (trainer.checkpoint.updates == self.history.updates and not kept):
            return
        done = trainer.checkpoint.updates
        updates, (weights, *state) = kept or (done, trainer.weights_and_state())
        columns = [array("d", column.tobytes()) for column in state]
        counts = [
            (optimizer, "state", columns),
            (optimizer, "updates", self._earlier_updates + updates),
            (self.history, "updates", done),
        ]
        all_at_once(map(DATA.__set__, self.params, weights.tolist()), starmap(setattr, counts))

    def end(self) -> None:
        self.publish()
        _running.pop(self, None)

    def divergence(self, row: int) -> DivergenceError:
        x, t = self._row(row)
        (J,) = self._row_loss(as_nodes("X", x, "input"), as_nodes("T", t, "target"))
        history = self.history
        if math.isnan(J.data):
            what = f"the loss is NaN ({blame(topological(J))})"
        elif math.isinf(J.data):
            what = "the loss is infinite"
        else:
            what = f"the loss is {J.data:.3g} and the update is not finite"
        advice = f"a step size below {self.optimizer.lr:g}, or scaling the inputs and targets"
        if not history.updates:
            advice = "checking this row and the loss, since no weight has moved yet"
        error = DivergenceError(
            f"training diverged in epoch {history.epochs + 1}, after {history.updates:,} "
            f"update(s): at row {row}, {what}. The weights are the last finite ones. Try {advice}"
        )
        error.add_note("To see why, catch this error and print steps(error.graph).")
        error.epoch, error.row, error.graph = history.epochs + 1, row, J
        return error
