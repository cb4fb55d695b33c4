"""What a run of `fit` reports."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from microbp.value import Value

if TYPE_CHECKING:
    from microbp.compiler import Array
    from microbp.graph import Graph
    from microbp.training.recording import Recording
    from microbp.training.survey import Survey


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
    update_losses: array[float] = field(default_factory=lambda: array("d"))
    recording: Recording | None = field(default=None, compare=False)

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(vars(History()) | state)  # one from an earlier release has fewer fields

    @property
    def epochs(self) -> int:
        return len(self.loss)

    def weights(self, k: int) -> Array:
        """After k updates, in the optimizer's order."""
        return self.recorded().at(k).weights

    def graph(self, k: int, rows: Sequence[int] | None = None) -> Graph:
        """The pass that follows k updates: the mean loss of the next batch, or of these rows."""
        return self.recorded().at(k).graph(rows)

    def survey(self) -> Survey:
        """What `viz.training` plots."""
        from microbp.training.survey import Survey

        return Survey(self.recorded())

    def recorded(self) -> Recording:
        if self.recording is None:
            raise ValueError("this run was not recorded: train with fit(..., record=True)")
        return self.recording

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
