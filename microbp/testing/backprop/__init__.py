"""`check_backprop`: backpropagation in NumPy, in Nielsen's style, held against BP1 to BP4."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from microbp.support.arguments import whole
from microbp.testing.crashes import quietly
from microbp.testing.findings import Passed, raise_any

if TYPE_CHECKING:
    from microbp.testing.backprop.review import Review


def check_backprop(f: Any, *, examples: int = 30, seed: int = 0) -> Passed:
    """Test backpropagation for a sigmoid network with the cost ½‖y − a‖².

    `f(weights, biases, x, y)` returns `(weight_grads, bias_grads)`, and every vector is a column.
    Or `f` is a class like Nielsen's `Network(sizes)`, whose `backprop(x, y)` returns
    `(nabla_b, nabla_w)`. If there are faults, raise `AssertionError` with each of them.
    """
    __tracebackhide__ = True
    review = examine(f, whole("examples", examples), whole("seed", seed, 0))
    raise_any(review.name, review.findings)
    return passed(review)


def examine(f: Any, examples: int, seed: int) -> Review:
    # These load NumPy, which check_engine can do without.
    from microbp.testing.backprop.cases import cases
    from microbp.testing.backprop.review import Review
    from microbp.testing.backprop.runs import Runs
    from microbp.testing.backprop.subject import Subject

    with quietly():
        return Review(Runs(Subject(f), cases(examples, seed)))


def passed(review: Review) -> Passed:
    summary = f"{review.name} follows BP1 to BP4 on {len(review.verdicts):,} networks."
    if review.update.ran:
        summary += " Its update_mini_batch is right too."
    return Passed(summary, ["sigmoid"])
