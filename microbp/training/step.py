"""`trainer`: one compiled update at a time, for a loop of the user's own."""

from collections.abc import Callable
from typing import Any

from microbp.compiler import Course, samples_of
from microbp.nn.losses import squared_error
from microbp.nn.optimizers import Optimizer
from microbp.training.history import History
from microbp.training.run import Loss, Model, Run


def trainer(
    model: Model, optimizer: Optimizer, loss: Loss = squared_error, *, seed: int | None = None
) -> Callable[[Any, Any], float]:
    """The function `step(X, T)`: one update on those rows, which returns their loss before it.

    The model is traced once for each length of row, so plain numbers that it reads are fixed then.
    The weights, other `Value`s and the optimizer's settings may change between steps. `seed` is for
    dropout.
    """
    run = Run(model, loss, optimizer, seed)

    def step(X: Any, T: Any) -> float:
        samples = samples_of(("X", "T"), (X, T))
        try:
            run.start(Course(samples, samples.size), History())
            if (losses := run.advance(1)) is None:
                raise run.divergence(epoch=None)
            run.end()
        except BaseException:  # unlike `finally`, this also mends a Ctrl-C during the line above
            run.end()
            raise
        return losses[0]

    return step
