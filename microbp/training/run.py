"""One run of training: the model's traces, and the weights' way into the trainer and back.

The trainer works on a copy. `publish` lends it the weights, all at once, so whoever reads them, and
whenever, finds the numbers of one whole update.
"""

import math
import operator
import random
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from microbp.backward import topological
from microbp.compiler import Checkpoint, Course, Samples, Setup, Theta, Trainer, check_rows
from microbp.compiler.functions import one_output
from microbp.nn.losses import LOSSES
from microbp.nn.optimizers import Optimizer
from microbp.nn.sample import as_nodes
from microbp.support.arguments import all_finite, is_sequence, whole
from microbp.support.loans import Loan
from microbp.support.nan import blame
from microbp.support.updates import RULES
from microbp.support.watching import numbers_of
from microbp.training.history import DivergenceError, History
from microbp.training.moment import Moment
from microbp.training.recording import Recording
from microbp.training.trace_cache import cached_trace, is_plain
from microbp.training.traces import Traces, trace_shapes
from microbp.value import Value

Model = Callable[[list[Value]], Any]
Loss = Callable[[list[Value], list[Value]], Any]
_running: dict["Run", int] = {}  # each run, with its thread


def _row_loss(model: Model, loss: Loss, x: list[Value], t: list[Value]) -> list[Any]:
    return [one_output(loss(_as_lists(model(x)), t), "loss")]


def _as_lists(outputs: Any) -> list[Any]:
    """A list of nodes; or of such lists, as for the scores at each position of a sequence."""
    if is_sequence(outputs) and len(outputs) and is_sequence(outputs[0]):
        return list(map(_as_lists, outputs))
    return as_nodes("the model's outputs", outputs, None)


class Run:
    def __init__(self, model: Model, loss: Loss, optimizer: Optimizer, seed: int | None) -> None:
        if not isinstance(optimizer, Optimizer) or type(optimizer).step is not Optimizer.step:
            raise TypeError(f"only SGD's and Adam's own step can be compiled, not {optimizer!r}")
        for name, f in (("model", model), ("loss", loss)):
            if not callable(f):
                raise TypeError(f"{name} must be a function, not {f!r}")
        self.model, self.loss, self.optimizer = model, loss, optimizer
        if not (optimizer.loan and operator.eq(optimizer.loan.weights, optimizer.params)):
            optimizer.loan = Loan(list(optimizer.params), optimizer.keep_state)
        self._loan, self.params = optimizer.loan, optimizer.loan.weights
        self._row_loss = partial(_row_loss, model, loss)
        self._random: Any = random if seed is None else random.Random(whole("seed", seed, 0))
        self._trainer: Trainer | None = None
        self._traces: Traces | None = None
        self.history: History | None = None  # while a course is under way

    @property
    def trainer(self) -> Trainer:
        assert self._trainer is not None
        return self._trainer

    def random_key(self) -> int:
        return self._random.getrandbits(62)

    def start(
        self,
        course: Course,
        history: History,
        held_out: Samples | None = None,
        record: bool = False,
    ) -> None:
        _running[self] = thread = threading.get_ident()
        for other, its_thread in _running.copy().items():
            if its_thread != thread and not set(self.params).isdisjoint(other.params):
                raise ValueError("another thread is training these weights: wait for it to end")
        self._data = [course.samples, held_out] if held_out else [course.samples]
        traces = self._traces
        if traces is None or traces.is_stale():
            traces = self._trace()
        elif any(group.widths not in traces.by_shape for group in course.samples.groups):
            traces = trace_shapes(self._row_loss, self.params, self._data, traces)
        self._check_rows(traces)
        self._take_up(traces, course, updates=0, loss=0.0)
        history.updates_per_epoch, self.history = course.per_epoch, history
        if record:
            history.recording = Recording(self.params)
            self._note()

    def _trace(self) -> Traces:
        build = partial(trace_shapes, self._row_loss, self.params, self._data)
        if self.loss not in LOSSES.values():  # those read nothing but their arguments
            return build()
        shapes = [group.widths for samples in self._data for group in samples.groups]
        return cached_trace(self.model, "fit", (self.loss, shapes, self.params), build)

    def _check_rows(self, traces: Traces) -> None:
        for samples in self._data:
            for group in samples.groups:
                check_rows(traces.by_shape[group.widths], samples.names, group)

    def _take_up(self, traces: Traces, course: Course, updates: int, loss: float) -> None:
        """Give the trainer the weights, the settings and the fixed numbers as they are now."""
        optimizer, trainer = self.optimizer, self._trainer
        if not operator.eq(optimizer.params, self.params):  # which goes by identity
            raise ValueError("the optimizer's params changed during training: to train other "
                             "weights, start again with a new optimizer")  # fmt: skip
        plan, seed = (trainer.setup.plan, trainer.setup.seed) if trainer else (None, 0)
        if self._traces is None or traces.plan is not self._traces.plan:
            plan = traces.plan
            if not seed and any(trace.drops for trace in plan.traces):
                seed = self.random_key()
        settings = optimizer.settings()
        setup = Setup(plan, course, traces.fixed(), settings, optimizer.updates - updates, seed)
        checkpoint = Checkpoint(self._theta(rows=1 + RULES[settings.rule][1]), updates, loss)
        self._trainer, self._traces = trainer or Trainer(setup, checkpoint), traces
        self._trainer.setup, self._trainer.checkpoint = setup, checkpoint

    def _theta(self, rows: int) -> Theta:
        if isinstance(lent := self._loan.latest, Theta) and len(lent.rows) == rows:
            return lent
        numbers = np.array([numbers_of(self.params), *self.optimizer.state], float)
        if not all_finite(weights := numbers[0]):
            i = np.isfinite(weights).argmin()
            raise ValueError(f"the optimizer's params[{i}] is {weights[i]}: weights must be finite")
        return Theta(numbers)

    def advance(self, most: int) -> list[float] | None:
        """Up to `most` updates. Gives each completed epoch's loss, or None on divergence."""
        if (losses := self.trainer.advance(most)) is None:
            return None
        self._note()
        if losses.updates is not None and self.history:
            self.history.update_losses.frombytes(losses.updates.tobytes())
        return losses.epochs

    def _note(self) -> None:
        if self.history and self.history.recording and self._traces:
            traced = list(self._traces.by_shape.values())
            self.history.recording.note(self.trainer.setup, self.trainer.checkpoint, traced)

    def take_up_changes(self) -> None:
        """After the user's hook, which may have changed anything that the loss reads."""
        before, (_, updates, loss) = self._traces, self.trainer.checkpoint
        assert before is not None
        if self.loss in LOSSES.values() and is_plain(self.model):
            traces = self._trace()
        else:
            traces = before.again(self._row_loss, self.params) or self._trace()
        if traces.plan is not before.plan:
            self._check_rows(traces)
        self._take_up(traces, self.trainer.setup.course, updates, loss)
        self._note()

    def publish(self, kept: Checkpoint | None = None) -> None:
        """Give the weights the trainer's latest update, or one kept from earlier."""
        if (history := self.history) is None:
            return
        if (trainer := self.trainer).checkpoint.updates == history.updates and not kept:
            return
        theta, updates, _ = kept or trainer.checkpoint
        counts = trainer.setup.earlier_updates + updates, trainer.checkpoint.updates
        self._loan.renew(theta, map(setattr, (self.optimizer, history), ["updates"] * 2, counts))

    def end(self) -> None:
        self.publish()
        history = self.history
        if history and history.recording and history.recording.updates < history.updates:
            self._note()  # which Ctrl-C has forestalled
        self.history = None
        _running.pop(self, None)

    def _loss_of(self, row: int) -> Value:
        """A row's loss as the next update finds it, made by the eager engine."""
        group, place = self.trainer.setup.course.samples.find(row)
        traces, (x, t) = self._traces, group.row(place)
        try:
            if traces and traces.by_shape[group.widths].trace.drops:  # the same must be dropped
                moment = Moment(self.trainer, list(traces.by_shape.values()), self.params)
                return moment.nodes(row, self.params + traces.last.as_listed())[1]
            return self._row_loss(as_nodes("X", x, "input"), as_nodes("T", t, "target"))[0]
        except ValueError as error:  # an index that the weights have moved out of range
            raise ValueError(f"in row {row} (counting from 0), {error}") from error

    def divergence(self, epoch: int | None) -> DivergenceError:
        """Why the next update is not finite. `fit` gives its epoch."""
        self.publish()
        row = self.trainer.failing_row()
        J = self._loss_of(row)
        if math.isnan(J.data):
            what = f"the loss is NaN ({blame(topological(J))})"
        elif math.isinf(J.data):
            what = "the loss is infinite"
        else:
            what = f"the loss is {J.data:.3g} and the update is not finite"
        updates = self.trainer.checkpoint.updates if epoch else self.optimizer.updates
        advice = f"a step size below {self.optimizer.lr:g}, or scaling the inputs and targets"
        if not updates:
            advice = "checking this row and the loss, since no weight has moved yet"
        error = DivergenceError(
            f"training diverged {f'in epoch {epoch}, ' if epoch else ''}after {updates:,} "
            f"update(s): at row {row}, {what}. The weights are the last finite ones. Try {advice}"
        )
        error.add_note("To see why, catch this error and print steps(error.graph).")
        error.epoch, error.row, error.graph = epoch or 1, row, J
        return error
