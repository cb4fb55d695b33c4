"""Checking one node's local derivatives against its own op, and guessing the slip behind one."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

from microbp.backward import gradients, topological
from microbp.graph import Node
from microbp.ops import Op
from microbp.support.slopes import ROUNDING, Outcome, Slice, Slope
from microbp.support.text import figure, printable, show_call
from microbp.value import Value

FEW = 3  # up to this many inputs are measured one by one
PATIENCE = 16  # after this many findings, a node has told us enough


@dataclass(frozen=True)
class Finding:
    """A partial that did not plainly agree with its op, at one point."""

    op: Op
    point: tuple[float, ...]
    position: int
    claim: float
    slope: Slope

    def __str__(self) -> str:
        call, which = show_call(self.op, self.point), input_name(self.op, self.point, self.position)
        if self.slope.outcome is Outcome.DIFFERS:
            slips = list(_slips(self))
            return (
                f"The rule of {printable(self.op)} for {which} is wrong: at {call} it gives "
                f"{figure(self.claim, 7)}, but the slope is {figure(self.slope.value, 7)}."
                + (f" Likely slip: {'; or '.join(slips)}." if slips else "")
            )
        if self.slope.outcome is Outcome.EDGE:
            needs = f": it needs {self.op.domain}" if self.op.domain else ""
            return f"{call} has no derivative by {which}, at the edge of its domain{needs}."
        if self.slope.outcome is Outcome.CORNER:
            return f"{call} has {show_corner(self.slope)}; its rule gives {figure(self.claim, 7)}."
        return f"No step can measure the slope of {call} by {which}: round-off hides it."


def show_corner(slope: Slope) -> str:
    left, right = (round(side, 6) + 0.0 if abs(side) > 1e-3 else side for side in slope.sides)
    if math.isnan(left):
        return "a jump"
    return f"a corner, with slope {figure(left)} on the left and {figure(right)} on the right"


def input_name(op: Op, point: Sequence[float], position: int) -> str:
    if len(point) == 1:
        return "its input"
    for i, part in enumerate(op.split(range(len(point)))):
        if i < op.lists and position in part:
            return f"item {position - part[0] + 1} of input {i + 1}"
        if part == position:
            break
    return f"input {i + 1}"


def size_of(op: Op, point: Sequence[float], y: float) -> float:
    """The size of what the op adds up, which sets its round-off."""
    if not op.lists:
        return abs(y)
    terms = (abs(a) * max(1.0, abs(d)) for a, d in zip(point, op.slopes(point, y), strict=True))
    return abs(y) + sum(term for term in terms if term < math.inf)


def check_node(node: Node, moving: set[Node]) -> list[Finding]:
    """Each recorded partial by an input in `moving`, held against differences of the op."""
    op, point = node.op, node.numbers
    assert op is not None
    y = op.value(point)
    if y != node.value:
        return []  # a NaN; or someone wrote to .data, which is no fault of the rule
    claims = {i: local or 0.0 for i, x, local in node.edges() if x in moving}
    size, found = size_of(op, point, y), list[Finding]()
    groups = [list(claims)]
    while groups and len(found) < PATIENCE:
        group = groups.pop()
        if len(group) > FEW:  # a wide node is measured along one direction, and halved if it fails
            slope = _measure_together(op, point, y, size, {i: claims[i] for i in group})
            if slope.outcome is Outcome.UNCLEAR:
                found.append(Finding(op, point, group[0], claims[group[0]], slope))
            elif slope.outcome is not Outcome.AGREES:
                groups += group[len(group) // 2 :], group[: len(group) // 2]
            continue
        for i in group:
            # A closed gate claims that nothing changes at all, so it gets no round-off to hide in.
            line = _slice(op, point, i, y, size)
            line.exact = node.slopes[i] is None
            slope = line.measure(claims[i])
            if slope.outcome in (Outcome.DIFFERS, Outcome.UNCLEAR) and _derivable(node, i):
                continue
            if slope.outcome is Outcome.DIFFERS and _excused(op, point, claims[i] - slope.value):
                slope = slope._replace(outcome=Outcome.UNCLEAR)
            if slope.outcome is not Outcome.AGREES:
                found.append(Finding(op, point, i, claims[i], slope))
    return found


def _excused(op: Op, point: Sequence[float], gap: float) -> bool:
    """Whether the floats themselves explain a gap between a rule and a measured slope."""
    if math.isnan(gap):  # so far out, every float is whole, and (−2)ᵇ only seems to have a slope
        return not all(abs(a) < 2**52 for a in point)
    return bool(op.lists) and abs(gap) < ROUNDING * sum(abs(a) for a in point if math.isfinite(a))


def _value(op: Op, point: Sequence[float]) -> float:
    try:
        return op.value(point)
    except (ArithmeticError, ValueError):  # a user's op may raise outside its domain
        return math.nan


def _slice(op: Op, point: Sequence[float], i: int, y: float, size: float) -> Slice:
    return Slice(
        lambda h: _value(op, [*point[:i], point[i] + h, *point[i + 1 :]]), y, size, point[i]
    )


def _measure_together(
    op: Op, point: Sequence[float], y: float, size: float, claims: dict[int, float]
) -> Slope:
    rng, direction = random.Random(len(claims)), [0.0] * len(point)
    for i, claim in claims.items():  # uphill on each, so that the shares add up and none cancels
        direction[i] = math.copysign(0.5 + rng.random() / 2, claim)
    line = Slice(
        lambda h: _value(op, [a + h * v for a, v in zip(point, direction, strict=True)]), y, size
    )
    return line.measure(sum(claim * direction[i] for i, claim in claims.items()))


def _derivable(node: Node, i: int) -> bool:
    """Whether a user's partial is what the engine itself derives from the op's forward rule.

    Differences cannot see round-off inside a rule, as in log(1 + exp(a)) at −30. This can.
    """
    op = node.op
    if op is None or op.built_in:
        return False
    leaves = [Value(a) for a in node.numbers]
    try:
        y = op.value(leaves)
    except Exception:  # the rule is written for plain floats
        return False
    if not isinstance(y, Value) or leaves[i] not in (nodes := topological(y)):
        return False
    return math.isclose(gradients(nodes).get(leaves[i], 0.0), node.slopes[i] or 0.0, rel_tol=1e-9)


def _slips(finding: Finding) -> Iterator[str]:
    """The usual slips that explain the claim, both at this point and at points near it."""
    op, i, start = finding.op, finding.position, finding.point

    def rule(point: Sequence[float], y: float | None = None) -> float:
        try:
            return op.slopes(point, op.value(point) if y is None else y)[i]
        except (ArithmeticError, ValueError):
            return math.nan

    def truth(point: Sequence[float], j: int = i) -> float:
        y = _value(op, point)
        slope = _slice(op, point, j, y, size_of(op, point, y)).measure(math.nan)
        return slope.value if slope.outcome is Outcome.DIFFERS else math.nan

    def shifted(d: float) -> tuple[float, ...]:
        return tuple(a * (1 + d / (j + 1)) + d * (j == i) for j, a in enumerate(start))

    nearby = [shifted(0.07), shifted(0.19)]
    known = [(start, finding.claim, finding.slope.value)]
    known += [(p, rule(p), t) for p in nearby if math.isfinite(_value(op, p) + (t := truth(p)))]
    loose = 1e-5 + 10 * finding.slope.error / (abs(finding.slope.value) or math.inf)

    def always(test: Callable[[Sequence[float], float, float], tuple[float, float]]) -> bool:
        return all(math.isclose(*test(*case), rel_tol=loose) for case in known)

    if not math.isfinite(finding.claim):
        yield "the rule overflows or divides by zero here, so it needs a stable form"
        return
    swapped = 1 < len(start) <= FEW and any(
        always(lambda p, claim, _, j=j: (claim, truth(p, j)))  # type: ignore[misc]
        for j in range(len(start))
        if j != i
    )
    if len(start) == 2 and not swapped:
        swapped = always(lambda p, _, slope: (rule(p[::-1], _value(op, p)), slope))
    factor = finding.claim / finding.slope.value if finding.slope.value else math.nan
    constant = len(known) > 1 and always(lambda _, claim, slope: (claim, factor * slope))
    if math.isclose(factor, -1, rel_tol=loose) and (constant or len(known) == 1):
        yield "a flipped sign"
    elif constant and factor == 0:
        yield "the partial is left at 0"
    elif constant:
        yield f"a constant factor, since the rule gives {_factor(factor)} times the slope"
    if swapped:
        yield "swapped inputs"
    if len(start) == 1 and always(lambda p, _, slope: (rule([_value(op, p)], p[0]), slope)):
        yield "the input where the output belongs, or the reverse (a partial takes the input first)"
    offset = finding.claim - finding.slope.value
    if len(known) > 1 and not constant and always(lambda _, claim, slope: (claim - slope, offset)):
        yield f"a constant term, since the rule is off by {offset:+.5g} everywhere"


def _factor(x: float) -> str:
    simple = Fraction(x).limit_denominator(12)
    return str(simple) if math.isclose(simple, x, rel_tol=1e-5) else figure(x, 5)
