"""The numbers of a pass through layers, gathered into named matrices with a sample to a column."""

from collections.abc import Callable
from typing import NamedTuple

from microbp.explain.algebra.arrays import Arrays
from microbp.explain.algebra.layers import Operand, value_of
from microbp.explain.algebra.network import SAMPLES, Network
from microbp.explain.formulas import Formula, Quantity, Word
from microbp.graph import Name, Node, Unit


class Parameters(NamedTuple):
    """A layer's weights or its biases, as they stand in a matrix."""

    name: Word
    shape: tuple[int, int]
    at: Callable[[int, int], Operand]
    nodes: list[Node]


class PassMatrices(Arrays):
    """`s`, `y`, `delta`, `w` and `b` have an entry for each layer, and `y[-1]` is the input."""

    def __init__(self, net: Network, every: bool) -> None:
        super().__init__(net.write.digits, every)
        self.net, layers, inputs = net, range(len(net.layers)), net.layers[0].inputs
        self.scalar(SAMPLES, net.samples)
        self.s = [self._of_units(net.sum(l), l, "value", lambda u: u.s.value) for l in layers]
        self.y = {
            l: self._of_units(net.output(l), l, "output", lambda u: u.y.value) for l in layers
        }
        self.y[-1] = self.matrix(
            net.output(-1), (len(inputs[0]), net.samples), lambda k, i: value_of(inputs[i][k])
        )
        self.delta = [
            self._of_units(net.word("δ", l), l, "delta", lambda u: self._own(u.s)) for l in layers
        ]
        self.t, targets, width = net.target(), net.loss.targets, len(net.layers[-1].weights)
        if targets:
            self.matrix(self.t, (width, net.samples), lambda j, i: value_of(targets[i * width + j]))
        self.w, self.b = list(map(self._weights, layers)), list(map(self._biases, layers))
        for p in self.w + self.b:
            self.of_parameters(p.name, p, value_of)

    def _own(self, node: Node) -> float:
        """The node's gradient for its sample's own loss, with the notation's sign."""
        return self.net.write.notation.sign * self.net.loss.scale * (node.grad or 0.0)

    def _of_units(
        self, name: Formula, l: int, kind: str, number: Callable[[Unit], float]
    ) -> Formula:
        units = self.net.layers[l].units

        def about(j: int, i: int) -> Quantity | None:
            if kind == "output":
                return Quantity("value", units[i][j].y)
            scaled = kind in ("error", "delta") and self.net.loss.mean  # N times the graph's own
            return None if scaled else Quantity(kind, units[i][j].s)

        return self.matrix(
            name, (len(units[0]), len(units)), lambda j, i: number(units[i][j]), about
        )

    def error(self, name: Formula, l: int) -> Formula:
        return self._of_units(name, l, "error", lambda unit: self._own(unit.y))

    def slope(self, l: int) -> Formula:
        return self._of_units(self.net.slope(l), l, "slope", self.net.graph.activation_slope)

    def _weights(self, l: int) -> Parameters:
        """The lecture's indices are from, to. Nielsen's are to, from."""
        net, layer = self.net, self.net.layers[l]
        w, shape = layer.weights, (len(layer.weights), len(layer.weights[0]))
        if net.lecture:
            name = net.weight(l, letter="W")
            return Parameters(name, shape[::-1], lambda k, j: w[j][k], layer.all_weights)
        return Parameters(net.weight(l), shape, lambda j, k: w[j][k], layer.all_weights)

    def _biases(self, l: int) -> Parameters:
        layer = self.net.layers[l]
        shape = 1 if layer.shares_bias else len(layer.biases), 1
        return Parameters(self.net.bias(l), shape, lambda j, _: layer.biases[j], layer.bias_nodes)

    def of_parameters(
        self, name: Formula, p: Parameters, number: Callable[[Operand], float], kind: str = ""
    ) -> Formula:
        def about(i: int, j: int) -> Quantity | None:
            return Quantity(kind, p.at(i, j)) if kind and isinstance(p.at(i, j), Node) else None

        return self.matrix(name, p.shape, lambda i, j: number(p.at(i, j)), about)

    def ones(self, index: str, n: int) -> Formula:
        return self.matrix(Word(Name("1", index)), (n, 1), lambda *_: 1.0)
