"""Reaching a gradient check's verdict.

We ask three questions. Does each node's rule match its own op? Does the graph hold everything
that moves with the inputs? And does the whole gradient match differences of the whole function?
"""

from __future__ import annotations

import math
import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from microbp.backward import CLOSED, gradients, topological
from microbp.calculus import need_defined
from microbp.check.cuts import Cut, Move, Subject
from microbp.check.rules import (
    Finding,
    check_node,
    numbers,
    show_call,
    show_corner,
    size_of,
)
from microbp.check.slopes import NEGLIGIBLE, ROUNDING, TOLERANCE, Line, Outcome, Slope
from microbp.ops import OPS
from microbp.value import Value

ONE_BY_ONE = 20  # with more inputs than this, the whole is measured along random directions
DIRECTIONS = 3
SAMPLE = 200  # nodes of each built-in op that are checked while the whole agrees
RANDOM = (
    "No rule was found wrong. But the function gives different results at one point, so "
    "differences mean nothing. If it draws random numbers, fix the seed inside it."
)


@dataclass(frozen=True, repr=False)
class Check:
    """What `gradcheck` found. It prints as sentences, and is true only if the verdict is "ok"."""

    verdict: str  # "ok", "wrong", "corner" or "inconclusive"
    sentences: list[str]
    gradient: list[float]  # as the backward pass gives it
    wrong_ops: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return self.verdict == "ok"

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return "\n".join([f"Gradient check: {self.verdict}.", *self.sentences])


class Inquiry:
    """The check of one function, given a way to build it and a name for each of its leaves."""

    def __init__(self, make: Callable[[], Any], names: dict[Value, str]) -> None:
        for leaf, name in names.items():
            if not math.isfinite(leaf.data):
                raise ValueError(f"{name} is {leaf.data}: a slope needs a finite point")
        self.names, self.leaves = names, list(names)
        self.subject = subject = Subject(make, self.leaves)
        self.output = subject.output
        need_defined(self.output)
        if math.isinf(self.output.data):
            first = next(node for node in subject.nodes if math.isinf(node.data))
            place = show_call(first.op, numbers(first)) if first.op else "a leaf"
            raise ValueError(f"the point is outside the function's domain, or it overflows there: "
                             f"{place} is {first.data}")  # fmt: skip
        self.grads = gradients(self.output, subject.nodes)

        self.moving = set(self.leaves)  # the nodes that change when the leaves do
        self.suspects: list[Value] = []  # the nodes whose rules the gradient rests on
        self.on_corners: list[Value] = []
        self.size = abs(self.output.data)  # each node's rounding, as the output feels it
        for node in subject.nodes:
            fed = [local for _, x, local in node.edges() if x in self.moving]
            if node.op is None or not fed:
                continue
            if any(local is not CLOSED for local in fed):
                self.moving.add(node)
            if node.op.corner and node.op.corner(*numbers(node)) == 0:
                self.on_corners.append(node)
            if node in self.grads:
                self.suspects.append(node)
                felt = abs(self.grads[node]) * size_of(node.op, numbers(node), node.data)
                self.size += felt if felt < math.inf else 0.0

        if any(node.op and node in self.moving for node in topological(subject.build({}))):
            raise ValueError("the function reuses nodes that were built before it was called: "
                             "build everything from the parameters inside it")  # fmt: skip

    def check(self) -> Check:
        sample = _sample(self.suspects)
        findings = self._check_rules(sample)
        if (wrong := self._wrong_rules(findings)) is not None:
            return wrong

        sealed = True
        if cut := self._find_cut(self.leaves):
            if self._is_random():
                return self._report("inconclusive", RANDOM)
            for probe in self._probes():
                lost = self._measure(probe, lost=True).outcome
                if lost is Outcome.DIFFERS and (sentences := self._explain_cut(probe, cut)):
                    return self._report("wrong", *sentences)
                sealed = sealed and lost is Outcome.AGREES

        doubts = []
        for probe in self._probes():
            if (slope := self._measure(probe)).outcome is not Outcome.AGREES:
                doubts.append((probe, slope))
                if len(probe) > 1:
                    break
        if not doubts:
            return self._report("ok", self._agreement())
        if len(sample) < len(self.suspects):
            findings = self._check_rules(self.suspects)
        wrong = self._wrong_rules(findings)
        return self._weigh(doubts, findings, sealed) if wrong is None else wrong

    def _weigh(self, doubts: list[tuple[Move, Slope]], found: list[Finding], sealed: bool) -> Check:
        """The verdict where no rule is wrong and nothing is lost, yet the whole is in doubt."""
        if self._is_random():
            return self._report("inconclusive", RANDOM)
        rough = (Outcome.CORNER, Outcome.EDGE)
        corners = [str(f) for f in found if f.slope.outcome in rough]
        corners = corners or [
            f"{show_call(node.op, numbers(node))} is exactly at its corner."
            for node in self.on_corners
            if node.op
        ]
        seen = [(probe, slope) for probe, slope in doubts if slope.outcome is Outcome.CORNER]
        probe, slope = seen[0] if seen else doubts[0]
        name, claim = self._name(probe), self._claim(probe)
        if seen and not corners:
            corners = [f"Along {name} the function has {show_corner(slope)}."]
        if not corners and slope.outcome is Outcome.EDGE:
            corners = [f"Along {name}, the function ends at this point, on one side at least."]
        if corners:
            advice = "Differences cannot judge a gradient here: check at a point nearby."
            return self._report("corner", *list(dict.fromkeys(corners))[:3], advice)

        if not math.isfinite(claim):
            return self._report(
                "inconclusive", f"The gradient along {name} is {claim}: diagnose() says why."
            )
        unclear = all(slope.outcome is Outcome.UNCLEAR for _, slope in doubts)
        if unclear and sealed and not found and self._adds_up():
            return self._report(
                "ok",
                f"Round-off hides the slope of the whole function along {name}. But every rule "
                "holds and the graph is not cut, so the chain rule gives the gradient.",
            )
        return self._report(
            "inconclusive",
            f"Along {name} the backward pass gives {claim:.7g}, and differences give about "
            f"{slope.value:.4g}.",
            *map(str, found[:1]),
            "No rule was found wrong. Round-off is too large here to say more: check at a point "
            "where the numbers are closer to 1.",
        )

    def _check_rules(self, nodes: list[Value]) -> list[Finding]:
        return [finding for node in nodes for finding in check_node(node, self.moving)]

    def _wrong_rules(self, findings: list[Finding]) -> Check | None:
        wrong: dict[tuple[str, int], Finding] = {}  # the clearest case for each rule
        differing = (f for f in findings if f.slope.outcome is Outcome.DIFFERS)
        for f in sorted(differing, key=lambda f: f.slope.error / (abs(f.slope.value) or 1e-300)):
            wrong.setdefault((f.op.name, 0 if f.op.lists else f.position), f)
        if not wrong:
            return None
        sentences = [str(wrong[key]) for key in sorted(wrong)]
        return self._report("wrong", *sentences, ops=sorted({name for name, _ in wrong}))

    def _probes(self) -> list[Move]:
        """The directions in which to measure the whole."""
        if len(self.leaves) <= ONE_BY_ONE:
            return [{leaf: 1.0} for leaf in self.leaves]
        return [_direction(self.leaves, seed) for seed in range(DIRECTIONS)]

    def _claim(self, probe: Move) -> float:
        return sum(self.grads.get(leaf, 0.0) * v for leaf, v in probe.items())

    def _measure(self, probe: Move, lost: bool = False) -> Slope:
        """The function's slope along a direction, or only the part of it that the graph lacks."""
        f = self.subject.lost if lost else self.subject.value
        origin, size = 1.0, self.size
        if len(probe) == 1:
            origin = next(iter(probe)).data
        else:  # the moved point is rounded too
            size += sum(abs(self.grads.get(leaf, 0.0) * leaf.data) for leaf in probe)
        middle = f({}) if lost or self.subject.detached else self.output.data
        line = Line(lambda h: f(_moved(probe, h)), middle, size, origin)
        return line.measure(0.0 if lost else self._claim(probe))

    def _find_cut(self, leaves: Sequence[Value]) -> Cut | None:
        rng = random.Random(0)
        near = {w: w.data * (1 + rng.uniform(1e-6, 2e-6)) for w in leaves}
        far = {w: w.data + rng.uniform(1e-6, 2e-6) for w in leaves}  # for leaves at or near 0
        return self.subject.find_cut(near) or self.subject.find_cut(far)

    def _explain_cut(self, probe: Move, cut: Cut) -> list[str]:
        leaves = list(probe)
        while len(leaves) > 1:  # halve the direction until one leaf is left
            halves = leaves[: len(leaves) // 2], leaves[len(leaves) // 2 :]
            first = self._measure(_direction(halves[0], 0), lost=True).outcome is Outcome.DIFFERS
            leaves = halves[0] if first else halves[1]
        if self._measure({leaves[0]: 1.0}, lost=True).outcome is Outcome.DIFFERS:
            probe = {leaves[0]: 1.0}
        if (slope := self._measure(probe)).outcome is Outcome.AGREES:
            return []  # the cut does no harm
        measured = f"is {slope.value:.7g}" if slope.outcome is Outcome.DIFFERS else "differs"
        return [
            f"Every rule holds, but along {self._name(probe)} the backward pass gives "
            f"{self._claim(probe):.7g} and the slope {measured}: the graph is cut.",
            str(self._find_cut(list(probe)) or cut),
            "A number read through .data carries no gradient. Compute with the Value itself, or "
            "write .detach() if the cut is meant.",
        ]

    def _is_random(self) -> bool:
        return any(self.subject.build({}).data != self.output.data for _ in range(8))

    def _adds_up(self) -> bool:
        """Whether the backward pass kept its own digits: large flows may cancel to a small sum."""
        bulk: dict[Value, float] = defaultdict(float, {self.output: 1.0})
        for node in reversed(self.suspects):
            for _, x, local in node.edges():
                bulk[x] += 0.0 if local is CLOSED else bulk[node] * abs(local)
        return all(
            ROUNDING * bulk[w] <= TOLERANCE * abs(self.grads.get(w, 0.0)) + NEGLIGIBLE < math.inf
            for w in self.leaves
        )

    def _name(self, probe: Move) -> str:
        return self.names[next(iter(probe))] if len(probe) == 1 else "a random direction"

    def _agreement(self) -> str:
        n = len(self.leaves)
        if self.moving.isdisjoint(self.subject.nodes):
            return "The function uses none of the given inputs, so its gradient is 0."
        where = self.names[self.leaves[0]] if n == 1 else f"each of the {n} inputs"
        if n > ONE_BY_ONE:
            where = f"{DIRECTIONS} random directions through all {n:,} inputs"
        held = ", with detached values held still" * bool(self.subject.detached)
        return f"The backward pass agrees with finite differences along {where}{held}."

    def _report(self, verdict: str, *sentences: str, ops: Sequence[str] = ()) -> Check:
        gradient = [self.grads.get(leaf, 0.0) for leaf in self.leaves]
        return Check(verdict, list(sentences), gradient, list(ops))


def _direction(leaves: Sequence[Value], seed: int) -> Move:
    """A random direction that moves each leaf in proportion to its size."""
    if len(leaves) == 1:
        return {leaves[0]: 1.0}
    rng = random.Random(seed)
    return {w: rng.choice((-1, 1)) * rng.uniform(0.5, 1) * (abs(w.data) or 1.0) for w in leaves}


def _moved(direction: Move, h: float) -> Move:
    return {leaf: leaf.data + h * v for leaf, v in direction.items()}


def _sample(nodes: list[Value]) -> list[Value]:
    """Every node of a user's op, and an even spread of each built-in op's."""
    by_op: dict[Any, list[Value]] = defaultdict(list)
    for node in nodes:
        by_op[node.op].append(node)
    rng = random.Random(0)
    return [
        node
        for op, some in by_op.items()
        for node in (rng.sample(some, SAMPLE) if OPS.get(op.name) is op and some[SAMPLE:] else some)
    ]
