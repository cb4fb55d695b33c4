"""`diagnose`: why a gradient is NaN, zero, tiny or huge, in plain sentences.

A weak gradient is traced along its strongest path, and blamed on the weakest edge there. A network
is judged layer by layer, since a few units that are off, or inputs that are 0, do no harm.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple

from microbp import ops
from microbp.backward import CLOSED
from microbp.check.finite import Describer, non_finite, stopped_nan
from microbp.explain.formulas import figure
from microbp.graph.graph import Record
from microbp.graph.names import notation_named
from microbp.graph.neurons import Unit, customary_role, is_loss
from microbp.support.text import printable
from microbp.value import Value

TINY, HUGE = 1e-8, 1e6  # a gradient outside these is worth an alarm
FADED = 1e-5  # and so is a layer whose gradients are this small beside another layer's
FLAT = 1e-3  # an activation is saturated where |slope × input| is below this
CANCELLED = 1e-9  # flows cancel if their sum is this small beside them
BLOCKED = -1e9  # stands for the logarithm of a factor of zero
MOST = 5  # sentences about weak gradients


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """What `diagnose` found. It prints as sentences, and is true only if there is no alarm."""

    alarms: list[str]
    notes: list[str]  # things that explain a zero, but are normal

    @property
    def ok(self) -> bool:
        return not self.alarms

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        heading = ["The gradients look healthy."] * self.ok
        return "\n".join([*heading, *self.alarms, *(f"Note: {note}" for note in self.notes)])


def diagnose(output: Value | Record, notation: str = "lecture") -> Diagnosis:
    """Examine the backward pass from `output`. It changes no `.grad`, and a NaN is no error."""
    notation_named(notation)
    say = Describer(Record.of(output), notation)
    if alarms := non_finite(say):
        return Diagnosis(alarms, [])
    doctor = _Doctor(say)
    doctor.examine_units()
    doctor.examine_weak_gradients()
    doctor.examine_huge_gradients()
    return Diagnosis(doctor.alarms, doctor.notes[:MOST] + stopped_nan(say))


class Link(NamedTuple):
    """An edge x → node; or, where node is x, the sum at x in which the flows cancel."""

    strength: float  # ln |local|
    x: Value
    node: Value
    local: float


class _Doctor:
    def __init__(self, say: Describer) -> None:
        self.say, self.record, self.grads = say, say.record, say.record.grads
        self.alarms: list[str] = []
        self.notes: list[str] = []
        self.layers: dict[int, dict[Any, list[Unit]]] = defaultdict(lambda: defaultdict(list))
        for unit in self.record.neurons:
            self.layers[unit.layer][unit.key].append(unit)
        self.batch = any(unit.sample for unit in self.record.neurons)
        # Where a network's outputs are right already, there should be next to no gradient.
        errors = [self.size(unit.y) for unit in self.record.neurons if unit.is_output]
        self.fitted = abs(self.record.output.data) < 1e-3 and 0 <= max(errors, default=-1) < 0.05
        self.onward, self.weakest = self._strongest_paths()
        self.watched = dict.fromkeys(w for w in _learners(self.record) if w in self.weakest)

    def size(self, node: Value) -> float:
        return abs(self.grads.get(node, 0.0))

    def _strongest_paths(self) -> tuple[dict[Value, Link], dict[Value, Link]]:
        """For each node, the first and the weakest link of its strongest path to the output."""
        strength, bulk = {self.record.output: 0.0}, defaultdict[Value, float](float)
        onward: dict[Value, Link] = {}
        weakest: dict[Value, Link] = {}
        for node in reversed(self.record.nodes):
            size, worst = self.size(node), weakest.get(node)
            if size < CANCELLED * bulk.get(node, 0.0):
                worst = weakest[node] = Link(_ln(size / bulk[node]), node, node, bulk[node])
                strength[node] += worst.strength
            for _, x, local in node.edges():
                factor = _ln(local)
                if size and local:
                    bulk[x] = max(bulk[x], size * abs(local))
                if x not in strength or strength[node] + factor > strength[x]:
                    strength[x] = strength[node] + factor
                    onward[x] = link = Link(factor, x, node, local)
                    weakest[x] = link if worst is None or factor < worst.strength else worst
        return onward, weakest

    def path(self, node: Value) -> Iterator[Link]:
        while link := self.onward.get(node):
            yield link
            node = link.node

    def examine_units(self) -> None:
        """A unit is stuck if it is off or saturated on every sample. A layer must not be."""
        for index, units in sorted(self.layers.items()):
            stuck = [firings for firings in units.values() if all(map(self._stuck, firings))]
            if not stuck:
                continue
            unit, samples = stuck[0][0], len(stuck[0])
            assert unit.y.op is not None
            if unit.s.place is None and not any(map(self._weak, unit.weights)):
                continue  # it only looks like a neuron: its weights have other ways out
            names, one = self.say.names([firings[0].y for firings in stuck]), len(stuck) == 1
            off, kind = bool(unit.y.op.gates), _activation_name(unit.y)
            place = "the output layer" if unit.is_output else f"hidden layer {index + 1}"
            when = f" on all {samples:,} samples" * (samples > 1)
            nearly_all = samples >= 8 and len(stuck) >= 0.9 * len(units)
            whole = len(stuck) == len(units) or nearly_all
            if self.fitted or not whole:
                self.notes.append(
                    f"{len(stuck):,} of {len(units):,} {kind} units in {place} "
                    f"{'is' if one else 'are'} {'off' if off else 'flat'}{when} ({names}), "
                    f"{'but the outputs are right already' if whole else 'which is normal'}."
                )
                continue
            s = f"{self.say.name(unit.s)} = {figure(unit.s.data)}"
            edge = self.say.edge(unit.s, unit.y)
            what = f"{names} is a" if one else f"{names} are"
            self.alarms.append(
                f"{what} {'dead' if off else 'saturated'} {kind} unit{'s' * (not one)}{when}"
                + (f" ({len(stuck):,} of {len(units):,} in {place})" * (not one))
                + (
                    f": {s} closes {edge}, so no gradient reaches the weights behind it."
                    if off
                    else f": at {s}, {edge} multiplies the gradient by "
                    f"{figure(self.record.slope(unit))}."
                )
            )

    def _stuck(self, unit: Unit) -> bool:
        s, y = unit.s, unit.y
        if y is s or y.op is None:
            return False
        slope = y.local_grads[0] if y.inputs == (s,) else self.record.slope(unit)
        return slope == 0 if y.op.gates else abs(s.data) > 1 and abs(slope * s.data) < FLAT

    def examine_weak_gradients(self) -> None:
        watched = self.watched
        groups = [  # each layer's weights stand or fall together
            [w for firings in units.values() for w in firings[0].parameters if w in watched]
            for _, units in sorted(self.layers.items())
        ]
        grouped = {w for group in groups for w in group}
        strongest = max(map(self.size, grouped), default=0.0)
        everything = all(map(self._weak, watched))

        causes: dict[tuple[Link, bool], list[Value]] = defaultdict(list)
        for group in [] if self.alarms or self.fitted else filter(None, groups):
            best = max(group, key=lambda w: (self.size(w), self.weakest[w].strength))
            if self.size(best) < max(TINY, FADED * strongest):
                causes[self.weakest[best], True] += [best, *(w for w in group if w is not best)]
            elif idle := [w for w in group if not self.size(w) and self._fed_a_zero(w)]:
                causes[self.weakest[idle[0]], False] += idle
        for w in watched:
            if w not in grouped and self._weak(w):
                causes[self.weakest[w], not self.fitted].append(w)

        alarms, faded = list[str](), False
        for (link, serious), leaves in causes.items():
            kind = self._kind(link)
            normal = {"level": True, "choice": not everything, "cancel": self.batch}.get(kind)
            sentences = alarms if serious and not normal else self.notes
            if len(sentences) <= MOST and not (faded and kind == "fading"):
                sentences.append(self._explain(link, kind, leaves))
            faded = faded or kind == "fading"  # its first layer speaks for the rest
        more = ["More gradients than these are zero or tiny."] * (len(alarms) > MOST)
        self.alarms += alarms[:MOST] + more

    def _fed_a_zero(self, w: Value) -> bool:
        link = self.weakest[w]
        return self._kind(link) == "factor" and getattr(_factor(link), "op", None) is None

    def _weak(self, w: Value) -> bool:
        size = self.size(w)
        if size * max(1.0, abs(w.data)) < TINY:
            return True
        return size < FLAT and self._kind(self.weakest[w]) == "saturated"

    def _kind(self, link: Link) -> str:
        op = link.node.op
        if link.x is link.node or op is None:
            return "cancel"
        if link.local is CLOSED:
            return "dead" if len(op.partials) == 1 else "choice"
        if abs(link.local) >= FLAT:
            return "fading"
        if len(link.node.operands) > 1:
            if is_loss(link.node) or (op is ops.power and link.x is link.node.operands[0]):
                return "level"
            return "saturated" if op is ops.soft_maximum else "factor"
        a = self.record.value(link.x)
        if abs(a) > 1 and abs(link.local * a) >= FLAT:
            return "factor"
        try:  # a saturated op stays flat further out, and a minimum does not
            further = op.slopes([1.3 * a], op.value([1.3 * a]))[0]
        except (ArithmeticError, ValueError):
            return "level"
        return "saturated" if abs(a) > 1 and abs(further) < FLAT else "level"

    def _explain(self, link: Link, kind: str, leaves: list[Value]) -> str:
        say, grad = self.say, self.grads.get(leaves[0], 0.0)
        start = f"{say.gradient(leaves[0])} is {f'only {figure(grad)}' if grad else 0}"
        if leaves[1:]:
            start += f" (likewise for {say.names(leaves[1:])})"
        edge, call, local = say.edge(link.x, link.node), say.call(link.node), figure(link.local)
        if kind == "cancel":
            return (
                f"{start}: the paths that meet at {say.name(link.x)} cancel. The largest brings "
                f"±{local}, and they add up to {figure(self.grads[link.x])}."
            )
        if kind == "dead":
            return f"{start}: {call} is a dead {_activation_name(link.node)}, which closes {edge}."
        if kind == "choice":
            return f"{start}: {call} passes nothing back along {edge}."
        if kind == "saturated":
            return f"{start}: {call} is saturated, so {edge} multiplies the gradient by {local}."
        if kind == "level":
            return f"{start}: {call} is level there, with a slope of {local} on {edge}."
        if kind == "fading":
            count = sum(abs(step.local) < 1 for step in self.path(leaves[0]))
            return (
                f"{start}: the gradient vanishes on the way, as {count:,} edges of its best path "
                f"each shrink it. The weakest is {edge}, a factor of {local}."
            )
        by = _factor(link)
        named = f", which is the value of {say.name(by)}" if isinstance(by, Value) else ""
        factor = local if link.local else "zero"
        return f"{start}: in {call}, {edge} has a factor of {factor}{named}."

    def examine_huge_gradients(self) -> None:
        worst = max(self.watched, key=self.size, default=None)
        if worst is None or self.size(worst) <= HUGE:
            return
        say, path = self.say, list(self.path(worst))
        first = next(link.x for link in reversed(path) if self.size(link.x) > HUGE)
        steepest = max(path, key=lambda link: link.strength)
        sentence = f"Gradients explode: {say.gradient(worst)} is {figure(self.grads[worst])}."
        if first is not worst:
            sentence += f" On the way back they first pass a million at {say.name(first)}."
        if steepest.strength > 0:
            count = sum(link.strength > 0 for link in path)
            lead = f"{count:,} edges enlarge it; the steepest" if count > 1 else "The cause"
            sentence += (
                f" {lead} is {say.edge(steepest.x, steepest.node)}, where "
                f"{say.call(steepest.node)} multiplies it by {figure(steepest.local)}."
            )
        else:
            sentence += " No edge on its path enlarges it: a great many paths add up."
        self.alarms.append(sentence)


def _learners(record: Record) -> list[Value]:
    """The leaves that need a gradient: a model's weights, or all that are not known to be data."""
    if any(leaf.role == "weight" for leaf in record.leaves):
        return record.weights
    data = {x for unit in record.neurons for x in unit.inputs}
    guess = customary_role if record.neurons else attrgetter("role")
    rest = [x for x in record.leaves if x not in data and guess(x) not in ("input", "target")]
    return rest or record.leaves


def _ln(x: float) -> float:
    return math.log(abs(x)) if 0 < abs(x) < math.inf else BLOCKED


def _factor(link: Link) -> Any:
    """The operand that is this edge's local derivative, as in a product; if there is one."""
    op, operands = link.node.op, link.node.operands
    if op not in (ops.multiply, ops.weighted_sum):
        return None
    i, n = next(i for i, x in enumerate(operands) if x is link.x), len(operands) // 2
    return operands[(i + n) % (2 * n)]


def _activation_name(y: Value) -> str:
    assert y.op is not None
    if y.op in (ops.relu, ops.maximum):
        return "ReLU"
    return "sigmoid" if y.op in (ops.divide, ops.power) else printable(y.op)
