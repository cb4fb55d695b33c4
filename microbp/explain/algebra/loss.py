"""The loss above a network's layers: one sample's, how the samples add up, and any penalty."""

import ast
import math
from collections import defaultdict
from collections.abc import Sequence

from microbp import ops
from microbp.explain.algebra.expressions import derivatives, written
from microbp.explain.algebra.layers import Layer, NotLayers, Operand, behind, value_of
from microbp.explain.algebra.rules import INDEX, OUTPUT, TARGET, WEIGHT, Pattern, Rule, Unlike
from microbp.explain.algebra.simplify import ZERO, constant, simplified
from microbp.explain.formulas import HALF, Form, Formula, Word, joined
from microbp.explain.templates import filled
from microbp.explain.writing import Writer
from microbp.graph import Node, is_loss
from microbp.graph.samples import is_mean
from microbp.support.syntax import parse

_SUMS = (ops.add, ops.subtract, ops.negate, ops.plain_sum)
_SEVERAL = object()

Term = tuple[float, Node]  # a node, and the constant by which the loss multiplies it


class Loss:
    """J = (1/N)·Σ each sample's loss + R, or the same without the 1/N.

    Where J is no sum over the samples, as a root of one is not, it counts as their one loss.
    """

    def __init__(self, write: Writer, layers: list[Layer]) -> None:
        self.write, self.last = write, layers[-1]
        self.outputs = [unit.y for unit in self.last.firings]
        self.samples = len(self.last.units)
        self.targets: list[Operand] | None = None  # one for each of the outputs
        self.remark = ""  # a fact of the data that the slope's formula relies on

        parameters = {w for layer in layers for w in (*layer.all_weights, *layer.bias_nodes)}
        self.above = behind([write.graph.output], set(self.outputs))
        self.penalised = parameters.intersection(self.above)
        self._output_of = self._traced({y: y for y in self.outputs})
        self._source_of = self._traced({x: x for x in (*self.outputs, *self.penalised)})
        self._added = 0.0  # the plain numbers among the terms
        terms = self._terms()
        self._terms_of: dict[object, list[Term]] = defaultdict(list)
        for term in terms:
            self._terms_of[self._source_of.get(term[1])].append(term)

        of_outputs = {x for _, x in terms if x in self._output_of}
        if self.penalised.intersection(behind(of_outputs, set(self.outputs))):
            raise NotLayers("the loss uses weights other than in a penalty that it adds")
        self._of_samples = [term for term in terms if term[1] in of_outputs]
        rest = [(factor, x) for factor, x in terms if x not in of_outputs]
        self.rest = sum(factor * x.value for factor, x in rest) + self._added
        # A sum may start from a leaf that holds 0.
        self.has_rest = bool(self._added) or any(
            x.op or x.value or x in parameters for _, x in rest
        )
        sample_of = self._traced({u.y: i for i, units in enumerate(self.last.units) for u in units})
        self.separate = all(sample_of[x] is not _SEVERAL for x in of_outputs)
        share = self._of_samples[0][0]
        self.mean = self.samples > 1 and self.separate and is_mean(share, self.samples)
        self.scale = self.samples if self.mean else 1  # from J's gradients to a sample's own
        try:
            self.rule: Rule | None = self._built_in() or self._by_hand()
        except Unlike:
            self.rule, self.targets = None, None

    def _traced(self, sources: dict[Node, object]) -> dict[Node, object]:
        """For each node that depends on any of the sources, which one; or _SEVERAL."""
        for node in self.above:
            if found := {sources[x] for x in node.inputs if x in sources}:
                sources[node] = found.pop() if len(found) == 1 else _SEVERAL
        return sources

    def _terms(self) -> list[Term]:
        """What J adds up. A constant factor is taken out where it scales several sources."""
        factors = defaultdict(float, {self.write.graph.output: 1.0})
        for node in reversed(self.above):
            if node in factors and (node.op in _SUMS or self._only_scales(node)):
                factor = factors.pop(node)
                for _, x, slope in node.edges():
                    factors[x] += factor * (slope or 0.0)
                if node.op in _SUMS:
                    constants = [x if isinstance(x, float) else 0.0 for x in node.operands]
                    self._added += factor * node.op.value(constants)
        return sorted(((factor, x) for x, factor in factors.items()), key=lambda t: t[1].order)

    def _only_scales(self, node: Node) -> bool:
        if node.op not in (ops.multiply, ops.divide) or len(node.inputs) > 1:
            return False
        (x,) = node.inputs
        of_several = self._source_of.get(x) is _SEVERAL or is_loss(x)
        return of_several and (node.op is ops.multiply or x is node.operands[0])

    def _built_in(self) -> Rule | None:
        """If each sample has a loss of the op table, that op's own formulas."""
        (factor, first), losses = self._of_samples[0], [x for _, x in self._of_samples]
        op = first.op
        if (
            op is None
            or not is_loss(first)
            or any((c, x.op) != (factor, op) for c, x in self._of_samples)
        ):
            return None
        outputs, targets = zip(*(op.split(x.operands) for x in losses), strict=True)
        if list(map(list, outputs)) != [[unit.y for unit in units] for units in self.last.units]:
            return None
        self.targets = [t for sample in targets for t in sample]
        if any(t in self._source_of for t in self.targets):
            raise Unlike
        sums_to_1 = all(math.isclose(sum(map(value_of, t)), 1, rel_tol=1e-15) for t in targets)

        def known(part: ast.expr) -> Formula | None:
            match part:
                case ast.Name(letter):
                    return OUTPUT if letter == "a" else TARGET
                case ast.BinOp(ast.Call(ast.Name("sum"), [ast.Name("b")]), ast.Mult(), right) if (
                    sums_to_1
                ):
                    self.remark = "the targets add up to 1"
                    return filled(right, known)
                case ast.Call(ast.Name("sum"), [body]):
                    return Form("Σ", INDEX, filled(body, known))
            return None

        value, slope = (filled(parse(f), known) for f in (op.formula, op.partial_formulas[0]))
        factor *= self.scale
        return Rule(_scaled(factor, value), simplified(_scaled(factor, slope)))

    def _by_hand(self) -> Rule:
        if sum(len(self._terms_of[y]) for y in self.outputs) != len(self._of_samples):
            raise Unlike  # some term joins several outputs
        return self._summed(OUTPUT, self.outputs, self.scale)

    def penalty(self, parameters: Sequence[Node]) -> Rule | None:
        """R's terms in each WEIGHT of these, if they are alike and nothing else in R uses them."""
        joint = [x for _, x in self._terms_of[_SEVERAL]]
        if not set(parameters).isdisjoint(behind(joint, set(self.outputs))):
            return None
        try:
            return self._summed(WEIGHT, parameters, 1)
        except Unlike:
            return None

    def _summed(self, variable: Word, copies: Sequence[Node], scale: int) -> Rule:
        """Σ f(variable), where each of the copies has the same terms in J."""
        terms = [self._terms_of[x] for x in copies]
        factors = [factor * scale for factor, _ in terms[0]]
        if not factors or any([c for c, _ in each] != [c for c, _ in terms[0]] for each in terms):
            raise Unlike
        pattern = Pattern(self.write, variable, copies)
        found = [pattern.of([x for _, x in alike]) for alike in zip(*terms, strict=True)]
        self.targets = pattern.targets or self.targets
        common = factors[0] or 1.0
        body = [_scaled(c / common, written(e)) for c, e in zip(factors, found, strict=True)]
        slopes = [
            Form("*", constant(c), derivatives(e).get(variable, ZERO))
            for c, e in zip(factors, found, strict=True)
        ]
        value = _scaled(common, Form("Σ", INDEX, joined("+", body)))
        return Rule(value, simplified(joined("+", slopes)), list(pattern.constants))

    def direct(self, parameter: Node) -> float:
        """∂R/∂parameter: what reaches it other than through its unit."""
        graph = self.write.graph
        return sum(
            (node.grad or 0.0) * (slope or 0.0)
            for node in graph.consumers(parameter)
            if node not in graph.neuron_of
            for _, x, slope in node.edges()
            if x is parameter
        )


def _scaled(factor: float, f: Formula) -> Formula:
    if math.isclose(abs(factor), 1, rel_tol=1e-15):
        return f if factor > 0 else Form("neg", f)
    return Form("*", HALF if factor == 0.5 else constant(factor), f)
