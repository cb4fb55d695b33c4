"""What a run of `fit` reports."""

from array import array
from dataclasses import dataclass, field

from microbp.value import Value


@dataclass
class History:
    """`loss` has each epoch's mean loss, over the rows as the epoch met them. An epoch that meets
    `target_loss` that way is measured again with its final weights, and that figure stands."""

    loss: list[float] = field(default_factory=list)
    updates: int = 0
    converged: bool = False
    validation: list[float] = field(default_factory=list)  # the held-out loss after each epoch
    updates_per_epoch: int = 0
    # Given `each_update`, the mean loss of each update's rows, just before it.
    update_losses: "array[float]" = field(default_factory=lambda: array("d"))

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(vars(History()) | state)  # one from an earlier release has fewer fields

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
