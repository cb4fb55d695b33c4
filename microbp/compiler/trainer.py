"""Updates on the compiled path, in short stretches that can be undone.

A back end never checks for NaN. A weight that is not finite stays so, so one check after a stretch
is enough: if it fails, the stretch is undone and halved until the bad update is found.
"""

import math

from microbp.compiler.back_end import Runner, plan
from microbp.compiler.course import EPOCHS, Checkpoint, Integers, Losses, Setup, Theta
from microbp.compiler.samples import Array, Samples
from microbp.support.arguments import all_finite
from microbp.support.updates import Settings, momentum

STRETCH = 100_000_000  # cycles, roughly, between two looks at Ctrl-C and the progress bar


class Trainer:
    """`setup` and `checkpoint` may be replaced between two calls.

    The checkpoint is the last sound state. It is replaced whole, so Ctrl-C cannot leave it half
    changed.
    """

    def __init__(self, setup: Setup, checkpoint: Checkpoint) -> None:
        self.setup, self.checkpoint, self.runner = setup, checkpoint, Runner()
        self._forward = setup.plan  # replaced when `mean_loss` first needs one

    def advance(self, most: int) -> Losses | None:
        """Makes up to `most` updates. Returns None if the very next one is not finite."""
        course, current = self.setup.course, self.setup.plan
        stretch = STRETCH // (course.batch * current.cycles + current.traces[0].trained)
        updates = min(most, max(stretch, 1), (EPOCHS - 1) * course.per_epoch)
        while (outcome := self._attempt(updates)) is None:
            if updates > 1:
                updates //= 2
            elif self.setup.plan.gated:  # perhaps only a NaN behind a closed gate
                self.setup = self.setup._replace(plan=plan(current.traces, "weights", dense=False))
            else:
                return None
        self.checkpoint, losses = outcome
        return losses

    def _attempt(
        self, updates: int, only: Integers | None = None
    ) -> tuple[Checkpoint, Losses] | None:
        """The next updates; or the next one, on `only` these rows."""
        after, losses = self.runner.run(self.setup, self.checkpoint, updates, only)
        totals = [after.loss, *losses.epochs[-1:]]
        sound = all_finite(after.theta.rows) and all(map(math.isfinite, totals))
        return (after, losses) if sound else None

    def failing_row(self) -> int:
        """A row of the next batch on which the update is not finite."""
        rows = self.setup.course.rows_of(self.checkpoint.updates)
        while len(rows) > 1:
            half = rows[: len(rows) // 2]
            rows = rows[len(half) :] if self._attempt(1, half) else half
        return int(rows[0])

    def gradient(self, rows: Integers) -> Array:
        """The mean over these rows. It is what momentum keeps of a step of −1 from rest."""
        course = self.setup.course._replace(batch=len(rows))
        setup = self.setup._replace(
            course=course, settings=Settings(momentum, (-1, 0, 0), math.inf)
        )
        at_rest = Theta(self.checkpoint.theta.numbers()[:1] * [[1], [0]])
        after, _ = self.runner.run(setup, self.checkpoint._replace(theta=at_rest), 1, rows)
        self.runner.release()
        return after.theta.numbers()[1]

    def mean_loss(self, samples: Samples) -> float:
        """Over these rows, with the weights as they are now and nothing dropped."""
        traces = self.setup.plan.traces
        if self._forward.respect or self._forward.traces != traces:
            self._forward = plan(traces, None)
        return self.runner.mean_loss(
            self._forward, self.checkpoint.theta, self.setup.fixed, samples
        )
