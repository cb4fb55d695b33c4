"""`fit`: the loop of forward pass, backward pass and update, run on the compiled path."""

import math
import random
from collections.abc import Callable
from typing import Any

import numpy as np

from microbp import ops
from microbp.compiler import Array
from microbp.nn.losses import squared_error
from microbp.nn.optimizers import Optimizer
from microbp.support.arguments import real, table, whole
from microbp.training.history import History
from microbp.training.progress import ProgressBar
from microbp.training.run import Loss, Model, Run
from microbp.value import Value

Hook = Callable[[History], object]


def fit(
    model: Model,
    X: Any,
    T: Any,
    optimizer: Optimizer,
    *,
    loss: Loss = squared_error,
    epochs: int,
    batch_size: int | None = None,
    target_loss: float | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    validation: tuple[Any, Any] | None = None,
    patience: int | None = None,
    on_epoch: Hook | None = None,
    schedule: Hook | None = None,
    progress: bool | None = None,
) -> History:
    """Train the optimizer's weights, so that `model` maps each row of X to that row of T.

    A batch's gradient is the mean over its rows: `batch_size=None` is all of them and 1 is pattern
    mode. After each epoch, the loss on the `validation` rows is measured, and then `schedule` and
    `on_epoch` are called. They may read or change anything, and `on_epoch` stops the run by
    returning True. With `patience`, the run stops after that many epochs in which the validation
    loss did not fall, and keeps the best weights. Ctrl-C keeps what was learnt, and the interrupt
    carries `.history`.
    """
    history = run = None
    try:
        history = History()
        if not isinstance(optimizer, Optimizer) or type(optimizer).step is not Optimizer.step:
            raise TypeError(f"fit can compile only SGD's and Adam's own step, not {optimizer!r}")
        hooks = {name: f for name, f in (("on_epoch", on_epoch), ("schedule", schedule)) if f}
        for name, f in {"model": model, "loss": loss, **hooks}.items():
            if not callable(f):
                raise TypeError(f"{name} must be a function, not {f!r}")
        X, T = _rows("", X, T)
        held_out = _held_out(validation, patience, X, T)
        epochs = whole("epochs", epochs, 0)
        batch = len(X) if batch_size is None else min(whole("batch_size", batch_size), len(X))
        target = -math.inf if target_loss is None else real("target_loss", target_loss)
        rng: Any = random if seed is None else random.Random(whole("seed", seed, 0))
        key = rng.getrandbits(62) if shuffle and batch < len(X) else -1

        run = Run(model, loss, optimizer, history)
        run.start(X, T, batch, key, target)
        with ProgressBar(epochs, progress) as bar:
            _epochs(run, epochs, held_out, patience, schedule, on_epoch, bar)
        run.end()
        return history
    except BaseException as error:
        vars(error)["history"] = history or History()
        if run:
            run.end()
        raise


def _epochs(
    run: Run,
    epochs: int,
    held_out: tuple[Array, Array] | None,
    patience: int | None,
    schedule: Hook | None,
    on_epoch: Hook | None,
    bar: ProgressBar,
) -> None:
    trainer, history = run.trainer, run.history
    assert trainer is not None
    best, best_loss, best_epoch, stop = None, math.inf, 0, False
    if held_out:
        run.check_targets("the validation T", *held_out)
    while history.epochs < epochs and not stop:
        last_epoch = history.epochs + 1 if schedule or on_epoch or held_out else epochs
        losses = trainer.advance(last_epoch * trainer.per_epoch - trainer.checkpoint.updates)
        if losses is None:
            run.publish()
            raise run.divergence(trainer.failing_row())
        if losses and losses[-1] <= trainer.target:
            losses[-1] = trainer.mean_loss(run.X, run.T)
            stop = history.converged = losses[-1] <= trainer.target
        history.loss += losses
        bar.show(trainer.checkpoint.updates / trainer.per_epoch, history.loss)
        if losses and held_out:
            history.validation.append(trainer.mean_loss(*held_out))
            if patience and history.validation[-1] < best_loss:
                best = trainer.checkpoint.updates, trainer.weights_and_state()
                best_loss, best_epoch = history.validation[-1], history.epochs
            elif patience and history.epochs - best_epoch >= patience:
                stop = True
        if losses and (schedule or on_epoch):
            run.publish()
            if schedule:
                schedule(history)
            if on_epoch and _says_stop(on_epoch(history)):
                stop = True
            if history.epochs < epochs and not stop:
                run.take_up_changes(trainer)
    run.publish(best)
    trainer.machine.give_back()


def _says_stop(answer: Any) -> bool:
    """Only a truth value counts, so that a hook such as `file.write` does not end the run."""
    if isinstance(answer, Value):
        return answer.op in ops.CONDITIONS and bool(answer.data)
    if isinstance(answer, (np.generic, np.ndarray)):
        return answer.dtype == bool and bool(answer)
    return answer is True


def _rows(which: str, X: Any, T: Any) -> tuple[Array, Array]:
    X, T = table(f"{which}X", X), table(f"{which}T", T)
    if len(X) != len(T):
        raise ValueError(f"{which}X has {len(X)} row(s) but T has {len(T)}")
    return X, T


def _held_out(validation: Any, patience: Any, X: Array, T: Array) -> tuple[Array, Array] | None:
    if patience is not None and whole("patience", patience) and validation is None:
        raise ValueError("patience watches the validation loss, so it needs validation=(X, T)")
    if validation is None:
        return None
    if not isinstance(validation, (tuple, list)) or len(validation) != 2:
        raise TypeError("validation is a pair of held-out rows, (X, T)")
    held_out = _rows("the validation ", *validation)
    for name, rows, trained in zip("XT", held_out, (X, T), strict=True):
        if rows.shape[1] != trained.shape[1]:
            raise ValueError(f"the validation {name} has {rows.shape[1]} column(s), but {name} has "
                             f"{trained.shape[1]}")  # fmt: skip
    return held_out
