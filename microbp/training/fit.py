"""`fit`: the loop of forward pass, backward pass and update, run on the compiled path."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from microbp import ops
from microbp.compiler import Course, Samples, samples_of
from microbp.compiler.chance import IN_ORDER
from microbp.nn.losses import squared_error
from microbp.nn.optimizers import Optimizer
from microbp.support.arguments import real, whole
from microbp.training.history import History
from microbp.training.progress import ProgressBar, explain_interrupt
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
    each_update: bool = False,
    record: bool = False,
) -> History:
    """Train the optimizer's weights, so that `model` maps each row of X to that row of T.

    A batch's gradient is the mean over its rows: `batch_size=None` is all of them and 1 is pattern
    mode. After each epoch, the loss on the `validation` rows is measured, and then `schedule` and
    `on_epoch` are called. They may read or change anything, and `on_epoch` stops the run by
    returning True. With `patience`, the run stops after that many epochs in which the validation
    loss did not fall, and keeps the best weights. Ctrl-C keeps what was learnt, and the interrupt
    carries `.history`. With `each_update`, the history also keeps the loss of every update.
    With `record`, it can go back to any.
    """
    history = run = None
    try:
        history = History()
        run = Run(model, loss, optimizer, seed)
        for name, hook in (("on_epoch", on_epoch), ("schedule", schedule)):
            if hook and not callable(hook):
                raise TypeError(f"{name} must be a function, not {hook!r}")
        samples = samples_of(("X", "T"), (X, T))
        held_out, n = _held_out(validation, patience, samples), samples.size
        epochs = whole("epochs", epochs, 0)
        batch = n if batch_size is None else min(whole("batch_size", batch_size), n)
        target = -math.inf if target_loss is None else real("target_loss", target_loss)
        key = run.random_key() if shuffle and batch < n else IN_ORDER
        course = Course(samples, batch, key, target, each_update)

        run.start(course, history, held_out, record)
        with ProgressBar(epochs, progress) as bar:
            _epochs(run, history, epochs, held_out, patience, schedule, on_epoch, bar)
        run.end()
        return history
    except BaseException as error:
        vars(error)["history"] = history or History()
        if run:
            run.end()
        explain_interrupt(error, vars(error)["history"])
        raise


def _epochs(
    run: Run,
    history: History,
    epochs: int,
    held_out: Samples | None,
    patience: int | None,
    schedule: Hook | None,
    on_epoch: Hook | None,
    bar: ProgressBar,
) -> None:
    trainer, course = run.trainer, run.trainer.setup.course
    best, best_loss, best_epoch, stop = None, math.inf, 0, False
    while history.epochs < epochs and not stop:
        last_epoch = history.epochs + 1 if schedule or on_epoch or held_out else epochs
        losses = run.advance(last_epoch * course.per_epoch - trainer.checkpoint.updates)
        if losses is None:
            raise run.divergence(history.epochs + 1)
        if losses and losses[-1] <= course.target:
            losses[-1] = trainer.mean_loss(course.samples)
            stop = history.converged = losses[-1] <= course.target
        history.loss += losses
        bar.show(trainer.checkpoint.updates / course.per_epoch, history.loss)
        if losses and held_out:
            history.validation.append(trainer.mean_loss(held_out))
            if patience and history.validation[-1] < best_loss:
                best = trainer.checkpoint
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
                run.take_up_changes()
    run.publish(best)
    trainer.runner.release()


def _says_stop(answer: Any) -> bool:
    """Only a truth value counts, so that a hook such as `file.write` does not end the run."""
    if isinstance(answer, Value):
        return answer.op in ops.CONDITIONS and bool(answer.data)
    if isinstance(answer, (np.generic, np.ndarray)):
        return answer.dtype == bool and bool(answer)
    return answer is True


def _held_out(validation: Any, patience: Any, samples: Samples) -> Samples | None:
    if patience is not None and whole("patience", patience) and validation is None:
        raise ValueError("patience watches the validation loss, so it needs validation=(X, T)")
    if validation is None:
        return None
    if not isinstance(validation, (tuple, list)) or len(validation) != 2:
        raise TypeError("validation is a pair of held-out rows, (X, T)")
    held_out = samples_of(("the validation X", "the validation T"), validation)
    if samples.places is None and held_out.places is None:  # then another width is a mistake
        for name, got, wanted in zip("XT", held_out.groups[0].widths, samples.groups[0].widths):
            if got != wanted:
                raise ValueError(
                    f"the validation {name} has {got} column(s), but {name} has {wanted}"
                )
    return held_out
