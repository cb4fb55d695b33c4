"""`check_op`: an op's partials, held against its own values at many points."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from math import isfinite
from typing import Any

from microbp.calculus import entries, jvp
from microbp.check.gradcheck import gradcheck
from microbp.ops import Op
from microbp.support.text import printable, show_call
from microbp.testing.findings import Fault, Passed
from microbp.testing.graphs import arity, try_op
from microbp.value import Value


def check_op(op: Op, points: Iterable[Any] | None = None) -> Passed:
    """Check an op's first and second derivatives, and raise `AssertionError` on a wrong one.

    The points run from plain to extreme, unless you give your own.
    """
    if not isinstance(op, Op):
        raise TypeError(f"check_op takes what define_op returns, not {op!r:.60}; "
                        "for a function, use gradcheck")  # fmt: skip
    name, verdicts = printable(op), Counter[str]()
    good: list[list[float]] = []
    for point in _points(op) if points is None else (entries("a point", p) for p in points):
        if not op.lists and len(point) != len(op.partials):
            raise ValueError(f"{name} takes {len(op.partials)} input(s), not {len(point)}")
        if try_op(op, [Value(x) for x in point], lambda node: isfinite(node.data)) is None:
            continue
        check = gradcheck(op, point)
        if check.verdict == "wrong":
            raise Fault("\n".join(check.sentences))
        verdicts[check.verdict] += 1
        if check.ok:
            good.append(point)
    if not good:
        why = "differences confirm it at none" if verdicts else "its domain holds none"
        raise Fault(f"{name} could not be checked: {why} of the points tried. Pass points=[...].")

    summary = f"{name}: the partials agree with finite differences at {len(good)} point(s)."
    if corners := verdicts["corner"]:
        summary += f" At {corners} more, it has a corner or its domain ends."
    if unclear := verdicts["inconclusive"]:
        summary += f" At {unclear} more, round-off hides the slope."
    return Passed(f"{summary} {_second_order(op, good[:: 1 + len(good) // 12])}", [op.name])


def _second_order(op: Op, points: Sequence[list[float]]) -> str:
    """Check the partials as graphs: one that holds as a number may still hide a cut."""
    for point in points:
        along = [1 + 0.37 * i for i in range(len(point))]
        try:
            check = gradcheck(lambda x, v=along: jvp(lambda x: op(*x), x, v)[1], point)
        except (TypeError, AttributeError):
            return (
                "Its partials run on plain floats only, so it has no higher derivatives: for "
                "those, write them with microbp's functions."
            )
        except (ArithmeticError, ValueError):
            continue
        if check.verdict == "wrong":
            heading = f"The second derivative at {show_call(op, point)} is wrong."
            raise Fault("\n".join([heading, *check.sentences]))
    return "No second derivative was found wrong."


def _points(op: Op) -> Iterator[list[float]]:
    rng, n = random.Random(0), arity(op, 3)
    for plain in ([2.0, 3.0, 0.5], [0.5, 0.25, 2.0], [-2.0, 3.0, -0.5], [0.0], [1.0], [-1.0]):
        yield [plain[i % len(plain)] + i // 3 for i in range(n)]
    for limit in (1, 3, 10, 40):
        for _ in range(10):
            yield [rng.uniform(-limit, limit) for _ in range(n)]
    for decades in (3, 12):
        for _ in range(12):
            yield [rng.choice((-1, 1)) * 10 ** rng.uniform(-decades, decades) for _ in range(n)]
