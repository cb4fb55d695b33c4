"""`fit`: the loop of forward pass, backward pass and update, run on the compiled path."""

import math
import random
from array import array
from collections.abc import Callable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

import numpy as np

from microbp.backward import topological
from microbp.compiler import Plan, Trainer, plan
from microbp.compiler.functions import numbers_of, one_output
from microbp.compiler.trace.tracer import trace
from microbp.nn.losses import LOSSES, squared_error
from microbp.nn.optimizers import Optimizer
from microbp.nn.sample import as_nodes
from microbp.support.arguments import all_finite, real, table, whole
from microbp.support.nan import blame
from microbp.training.progress import ProgressBar
from microbp.training.trace_cache import cached_trace
from microbp.value import Value


@dataclass
class History:
    """`loss` has each epoch's mean loss, over the rows as the epoch met them. An epoch that meets
    `target_loss` that way is measured again with its final weights, and that figure stands."""

    loss: list[float] = field(default_factory=list)
    updates: int = 0
    converged: bool = False
    validation: list[float] = field(default_factory=list)

    @property
    def epochs(self) -> int:
        return len(self.loss)

    def __repr__(self) -> str:
        last = f", last loss={self.loss[-1]:.6g}" if self.loss else ""
        counts = f"epochs={self.epochs}, updates={self.updates}"
        return f"History({counts}{last}, converged={self.converged})"


class DivergenceError(FloatingPointError):
    """Training left the finite numbers. `graph` is the loss of `row`, ready for `steps`."""

    history: History
    epoch: int  # counted from 1
    row: int
    graph: Value


def fit(
    model: Callable[[list[Value]], Any],
    X: Any,
    T: Any,
    optimizer: Optimizer,
    *,
    loss: Callable[[list[Value], list[Value]], Any] = squared_error,
    epochs: int,
    batch_size: int | None = None,
    target_loss: float | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    on_epoch: Callable[[History], object] | None = None,
    schedule: Callable[[History], object] | None = None,
    progress: bool | None = None,
    validation: tuple[Any, Any] | None = None,
    patience: int | None = None,
) -> History:
    """Train the optimizer's weights, so that `model` maps each row of X to that row of T.

    A batch's gradient is the mean over its rows: `batch_size=None` is all of them and 1 is pattern
    mode. `on_epoch(history)` may read or change the weights and the optimizer's settings, and stops
    the run by returning True. `schedule(history)` is for the settings alone, and spares copying the
    weights out and back. Ctrl-C keeps what was learnt; the interrupt carries `.history`.
    """
    if not isinstance(optimizer, Optimizer) or type(optimizer).step is not Optimizer.step:
        raise TypeError(f"fit can compile only SGD's and Adam's own step, not {optimizer!r}")
    hooks = {name: f for name, f in (("on_epoch", on_epoch), ("schedule", schedule)) if f}
    for name, f in {"model": model, "loss": loss, **hooks}.items():
        if not callable(f):
            raise TypeError(f"{name} must be a function, not {f!r}")
    X, T = table("X", X), table("T", T)
    if len(X) != len(T):
        raise ValueError(f"X has {len(X)} row(s) but T has {len(T)}")
    epochs = whole("epochs", epochs, 0)
    batch = len(X) if batch_size is None else min(whole("batch_size", batch_size), len(X))
    target = -math.inf if target_loss is None else real("target_loss", target_loss)
    rng: Any = random if seed is None else random.Random(whole("seed", seed, 0))
    key = rng.getrandbits(62) if shuffle and batch < len(X) else -1

    def row_loss(x: list[Value], t: list[Value]) -> list[Any]:
        return [one_output(loss(as_nodes("the model's outputs", model(x), None), t), "loss")]

    def build() -> tuple[Plan, list[Any]]:
        graph, fixed = trace(row_loss, widths, optimizer.params)
        if not graph.uses_weights():
            raise ValueError("the loss uses none of the optimizer's weights: check its params")
        return plan(graph, "weights"), fixed

    widths = (X.shape[1], T.shape[1])
    given = (loss, widths, list(optimizer.params))
    built_in = loss in LOSSES.values()  # these read nothing but their arguments
    program, fixed = cached_trace(model, "fit", given, build) if built_in else build()
    trainer = Trainer(program, X, T, batch, key, target)
    history, earlier = History(), optimizer.updates
    bar = ProgressBar(epochs, progress)

    def hand_over() -> None:
        rule, settings = optimizer.prepare()
        weights = np.fromiter(map(attrgetter("data"), optimizer.params), float)
        if not all_finite(weights):
            i = np.isfinite(weights).argmin()
            raise ValueError(f"the optimizer's params[{i}] is {weights[i]}: weights must be finite")
        trainer.load(weights, numbers_of(fixed), optimizer.state)
        trainer.configure(rule, settings, earlier)

    def take_back() -> None:
        weights, *state = trainer.weights_and_state()
        for w, data in zip(optimizer.params, weights.tolist(), strict=True):
            w.data = data
        optimizer.state = [array("d", column.tobytes()) for column in state]
        history.updates = trainer.checkpoint.updates
        optimizer.updates = earlier + history.updates

    hand_over()
    try:
        while history.epochs < epochs and not history.converged:
            goal = (history.epochs + 1 if hooks or validation else epochs) * trainer.per_epoch
            if (losses := trainer.advance(goal - trainer.checkpoint.updates)) is None:
                take_back()
                row = trainer.failing_row()
                x, t = as_nodes("X", X[row], "input"), as_nodes("T", T[row], "target")
                raise _divergence(history, row, row_loss(x, t)[0], optimizer)
            if losses and losses[-1] <= target:
                losses[-1] = trainer.mean_loss(X, T)
                history.converged = losses[-1] <= target
            history.loss += losses
            history.updates = trainer.checkpoint.updates
            bar.show(trainer.checkpoint.updates / trainer.per_epoch, history.loss)
            if validation and losses:
                history.validation.append(trainer.mean_loss(*map(table, "XT", validation)))
                if history.validation[-1] <= min(history.validation):
                    best, best_epoch = trainer.weights_and_state()[0], history.epochs
                elif patience and history.epochs - best_epoch >= patience:
                    break
            if schedule and losses:
                schedule(history)
                trainer.configure(*optimizer.prepare(), earlier)
            if on_epoch and losses:
                take_back()
                if (answer := on_epoch(history)) is True or answer is np.True_:
                    break
                hand_over()
    except KeyboardInterrupt as interrupt:
        interrupt.history = history  # type: ignore[attr-defined]
        raise
    finally:
        if optimizer.updates != earlier + trainer.checkpoint.updates:
            take_back()
        bar.close()
    if patience and history.validation:
        for w, data in zip(optimizer.params, best.tolist(), strict=True):
            w.data = data
    trainer.machine.give_back()
    return history


def _divergence(history: History, row: int, J: Value, optimizer: Optimizer) -> DivergenceError:
    if math.isnan(J.data):
        what = f"the loss is NaN ({blame(topological(J))})"
    elif math.isinf(J.data):
        what = "the loss is infinite"
    else:
        what = f"the loss is {J.data:.3g} and the update is not finite"
    advice = f"a step size below {optimizer.lr:g}, or scaling the inputs and targets"
    if not history.updates:
        advice = "checking this row and the loss, since no weight has moved yet"
    error = DivergenceError(
        f"training diverged in epoch {history.epochs + 1}, after {history.updates:,} update(s): at "
        f"row {row}, {what}. The weights are the last finite ones. Try {advice}"
    )
    error.add_note("To see why, catch this error and print steps(error.graph).")
    error.history, error.epoch, error.row, error.graph = history, history.epochs + 1, row, J
    return error
