"""Follows a student's own numbers through the pass, with the doubt that rounding leaves in each.

Every box is worked out from the boxes before it. So an error costs only its own box, and rounding
that is carried forward costs nothing.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from microbp import ops
from microbp.check.slips.rules import IN_TERMS_OF_Y
from microbp.graph import Graph, Node
from microbp.homework.answers import Written
from microbp.homework.problem import Box, Homework
from microbp.nn.losses import HALF_SQUARED, SIGMOID_ENTROPY, SOFTMAX_ENTROPY, SQUARED

# By hand these pass through a number such as 1 + exp(−s), which has a digit before the point.
_THROUGH_EXP = (ops.sigmoid, ops.tanh, ops.softplus, ops.log1p, ops.log_sum_exp, SIGMOID_ENTROPY,
                SOFTMAX_ENTROPY)  # fmt: skip
_COPIED_SLOPES = (ops.add, ops.subtract, ops.negate, ops.multiply, ops.weighted_sum, ops.plain_sum,
                  ops.relu)  # fmt: skip


class Rough(NamedTuple):
    """A number, give or take."""

    value: float
    doubt: float = 0.0


def _unit(x: float, digits: int) -> float:
    """One in the last place of x, written to so many significant digits."""
    return (
        10.0 ** (math.floor(math.log10(abs(x))) + 1 - digits) if 1e-300 < abs(x) < math.inf else 0.0
    )


class Precision(NamedTuple):
    """How finely a student works, going by what they wrote."""

    decimals: int
    digits: int

    def rounding(self, x: float) -> float:
        return max(10.0**-self.decimals, _unit(x, self.digits)) / 2


def _precisions(written: Mapping[Box, Written]) -> tuple[Precision, Precision]:
    """Forward and backward. A calculator's ten digits may come from working with four."""
    phases = [
        [x for box, x in written.items() if box.kind in kinds]
        for kinds in (("value",), ("delta", "gradient"))
    ]
    digits = max(3, min(4, *(max((x.digits for x in phase), default=3) for phase in phases)))
    forward, backward = (max([3, *(x.decimals for x in phase)]) for phase in phases)
    return Precision(forward, digits), Precision(backward, digits)


def fits(written: Written, origin: float, expected: Rough) -> bool:
    """Whether the number, less its origin, is the expected one rounded or cut short.

    It must keep two significant digits or three decimals, and what is not 0 may not become 0.
    """
    x, size = written.value - origin, abs(expected.value)
    if not math.isfinite(size + expected.doubt) or (abs(x) < 1e-15) != (size < 1e-15):
        return size < 1e-12 > abs(x)
    unit = min(10.0 ** -max(written.decimals, -300), max(_unit(size, 2), 0.001))
    own = max(unit / 2, min(unit, 0.02 * size))
    return abs(x - expected.value) <= (own + expected.doubt) * (1 + 1e-9) + 1e-15


Verdict = Literal["right", "follows", "wrong"]


class Checked(NamedTuple):
    verdict: Verdict
    expected: Rough  # from the student's earlier boxes


class Working:
    """`checked` judges each box that holds a number. `graph` is the pass as the student has it.

    Where their y is not g of their s, g′ may come from either: `slopes_from_y` says which.
    """

    def __init__(
        self, homework: Homework, right: Graph, written: Mapping[Box, Written], slopes_from_y: bool
    ) -> None:
        self.homework, self.right, self.written = homework, right, written
        self.checked: dict[Box, Checked] = {}
        self._slopes_from_y, self._erred = slopes_from_y, False
        self._forward_precision, self._backward_precision = _precisions(written)
        self._boxes = {("gradient" if b.kind == "delta" else b.kind, b.node): b for b in written}

        values = self._forward()
        slopes = [self._slopes(node, values) for node in right.nodes]
        self.arrived, self.carried = self._backward(slopes)
        for box in written:
            if box.kind == "new":
                self._check(box, self.carried[box.node], self._backward_precision)
        self._values, self._all_slopes = values, slopes

    def _check(self, box: Box, found: Rough, precision: Precision) -> Rough:
        """Judge a box, given its node's value or gradient. Returns that as the student has it."""
        written, scale = self.written[box], box.scale
        origin, right = (f(box, self.right) for f in (self.homework.origin, self.homework.judged))
        doubt = abs(scale) * found.doubt
        if box.kind == "new":  # η·∂J/∂w may be rounded before it is subtracted
            doubt += precision.rounding(scale * found.value)
        expected = Rough(scale * found.value, doubt)
        theirs = written.value - origin

        verdict: Verdict = "wrong"
        if fits(written, origin, Rough(right, min(doubt, 0.01 * abs(right)))) or (
            fits(written, origin, expected) and not self._erred
        ):
            verdict = "right"
        elif fits(written, origin, expected) and abs(theirs) > 1e-12:  # a 0 leaves no work to do
            verdict = "follows"
        self._erred |= verdict == "wrong"
        self.checked[box] = Checked(verdict, expected)

        # They went on from this number, or from the longer one in their calculator.
        hidden = 10.0 ** -max(written.decimals, -300)
        if verdict == "wrong":
            hidden = min(hidden, 2 * precision.rounding(theirs))
        elif not fits(written, origin, expected):
            hidden = min(hidden, abs(theirs - right) + precision.rounding(theirs))
        else:
            hidden = min(hidden, abs(theirs - expected.value) + doubt)
        return Rough(theirs / scale, hidden / abs(scale))

    def _forward(self) -> list[Rough]:
        values: list[Rough] = []
        for node in self.right.nodes:
            found = Rough(node.value) if node.op is None else self._apply(node, values)
            if box := self._boxes.get(("value", node.order)):
                found = self._check(box, found, self._forward_precision)
            values.append(found)
        return values

    def _apply(self, node: Node, values: Sequence[Rough]) -> Rough:
        assert node.op is not None
        rounding = self._forward_precision.rounding
        numbers, doubts = _operands(node, values)
        y = node.op.value(numbers)
        slopes = node.op.slopes(numbers, y)
        doubt = sum(abs(slope) * d for slope, d in zip(slopes, doubts) if d)
        if node.op is ops.weighted_sum:
            ws, xs, _ = node.op.split(numbers)
            doubt += sum(rounding(w * x) for w, x in zip(ws, xs))
        elif node.op in (HALF_SQUARED, SQUARED):
            errors = [t - z for z, t in zip(*node.op.split(numbers))]
            doubt += sum(2 * abs(e) * rounding(e) + rounding(e * e) for e in errors)
        elif node.op in (SIGMOID_ENTROPY, SOFTMAX_ENTROPY):  # the logarithm of a rounded chance
            chance = max(math.exp(-abs(y)), 0.01)
            doubt += len(numbers) * max(rounding(1.0), rounding(chance) / chance)
        elif node.op in _THROUGH_EXP:
            doubt += rounding(1.0) * (len(numbers) if node.op.lists else min(1.0, 2 * abs(y)))
        return Rough(y, doubt + (0.0 if ("value", node.order) in self._boxes else rounding(y)))

    def _slopes(self, node: Node, values: Sequence[Rough]) -> list[Rough | None]:
        """Each local derivative. Its doubt is found by moving each number by its own."""
        if (op := node.op) is None:
            return []
        numbers, doubts = _operands(node, values)
        y = values[node.order]

        def at(numbers: Sequence[float], y: float) -> Sequence[float]:
            if op in IN_TERMS_OF_Y:
                return [IN_TERMS_OF_Y[op](y if self._slopes_from_y else op.value(numbers))]
            return op.slopes(numbers, y if self._slopes_from_y else op.value(numbers))

        slopes = at(numbers, y.value)
        moved = [at(numbers, y.value + y.doubt)] if not op.lists else []
        for i, d in enumerate(doubts):
            if d:
                moved.append(at([*numbers[:i], numbers[i] + d, *numbers[i + 1 :]], y.value))
        result: list[Rough | None] = []
        for k, (slope, closed) in enumerate(zip(slopes, op.closed(numbers))):
            doubt = sum(abs(other[k] - slope) for other in moved)
            if op not in _COPIED_SLOPES:
                coarse = max(self._forward_precision.rounding(slope),
                             self._backward_precision.rounding(slope))  # fmt: skip
                doubt += 2 * coarse
            if op in _THROUGH_EXP and op not in IN_TERMS_OF_Y:
                doubt += self._forward_precision.rounding(1.0)
            is_edge = type(node.operands[k]) is not float and not closed
            result.append(Rough(slope, doubt) if is_edge else None)
        return result

    def _backward(
        self, slopes: Sequence[Sequence[Rough | None]]
    ) -> tuple[list[Rough], list[Rough]]:
        """What reaches each node, and what the student passes on from it."""
        precision, nodes = self._backward_precision, self.right.nodes
        arrived = [Rough(0.0)] * (len(nodes) - 1) + [Rough(1.0)]
        carried = list(arrived)
        for node in reversed(nodes):
            upstream = arrived[node.order]
            if box := self._boxes.get(("gradient", node.order)):
                upstream = self._check(box, upstream, precision)
            carried[node.order] = upstream
            for x, local in zip(node.operands, slopes[node.order]):
                if local is not None:
                    sent = upstream.value * local.value
                    doubt = abs(upstream.value) * local.doubt + abs(local.value) * upstream.doubt
                    has_box = ("gradient", x.order) in self._boxes
                    alone = has_box and len(self.right.consumers(x)) == 1
                    doubt += 0.0 if alone else 2 * precision.rounding(sent)  # and the running sum
                    before = arrived[x.order]
                    arrived[x.order] = Rough(before.value + sent, before.doubt + doubt)
        return arrived, carried

    @property
    def graph(self) -> Graph:
        nodes: list[Any] = []
        for node, slopes in zip(self.right.nodes, self._all_slopes, strict=True):
            nodes.append(
                node._replace(
                    value=self._values[node.order].value,
                    operands=tuple(
                        [x if type(x) is float else nodes[x.order] for x in node.operands]
                    ),
                    numbers=tuple(_operands(node, self._values)[0]),
                    slopes=tuple([None if slope is None else slope.value for slope in slopes]),
                    grad=self.arrived[node.order].value,
                )
            )
        return Graph(tuple(nodes), frozenset(nodes[w.order] for w in self.right.weights))


def _operands(node: Node, values: Sequence[Rough]) -> tuple[list[float], list[float]]:
    operands = [Rough(x) if type(x) is float else values[x.order] for x in node.operands]
    return [x.value for x in operands], [x.doubt for x in operands]
