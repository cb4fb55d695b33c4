"""A graph as fully connected layers, or the reason why it is not."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, NoReturn

from microbp import ops
from microbp.explain.writing import Writer
from microbp.graph import Node, Unit

Operand = Any  # a node, or a float for a constant


class Layer(NamedTuple):
    weights: list[Sequence[Node]]  # [to][from]
    biases: list[Operand]  # 0.0 for a unit that has none
    inputs: list[Sequence[Operand]]  # [sample][from]
    units: list[list[Unit]]  # [sample][to]

    @property
    def firings(self) -> list[Unit]:
        return [unit for sample in self.units for unit in sample]

    @property
    def nodes(self) -> list[Node]:
        """Each firing's sum and output."""
        return list(dict.fromkeys(x for unit in self.firings for x in (unit.s, unit.y)))

    @property
    def all_weights(self) -> list[Node]:
        return [w for row in self.weights for w in row]

    @property
    def bias_nodes(self) -> list[Node]:
        return list(dict.fromkeys(b for b in self.biases if isinstance(b, Node)))

    @property
    def has_bias(self) -> bool:
        return any(b != 0 for b in self.biases)

    @property
    def shares_bias(self) -> bool:
        """Whether one leaf is the bias of several units, as in Mazur's example."""
        return (
            len(self.biases) > 1
            and all(b is self.biases[0] for b in self.biases)
            and bool(self.bias_nodes)
        )

    @property
    def is_linear(self) -> bool:
        return all(unit.y is unit.s for unit in self.firings)


class NotLayers(ValueError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"the matrix form needs fully connected layers, but {reason}")
        self.reason = reason


class _Sum(NamedTuple):
    weights: Sequence[Node]
    inputs: Sequence[Operand]
    bias: Operand


def value_of(x: Operand) -> float:
    return x.value if isinstance(x, Node) else x


def behind(nodes: Iterable[Operand], stop: set[Node]) -> list[Node]:
    """These nodes and all that they were computed from, short of `stop`, in forward order."""
    found = [x for x in dict.fromkeys(nodes) if isinstance(x, Node) and x not in stop]
    seen = set(found) | stop
    for node in found:  # the list grows as we walk it
        new = [x for x in dict.fromkeys(node.inputs) if x not in seen]
        seen.update(new)
        found += new
    return sorted(found, key=lambda node: node.order)


def find_layers(write: Writer) -> list[Layer]:
    return _Finder(write).layers()


class _Finder:
    def __init__(self, write: Writer) -> None:
        self.graph, self.name = write.graph, write.name

    def layers(self) -> list[Layer]:
        if not self.graph.neurons:
            raise NotLayers("this graph has no neuron: no weighted sum that feeds an activation")
        grouped: dict[int, dict[int, list[Unit]]] = defaultdict(lambda: defaultdict(list))
        for unit in self.graph.neurons:
            grouped[unit.layer][unit.firing].append(unit)
        layers: list[Layer] = []
        for _, firings in sorted(grouped.items()):
            samples = [sorted(units, key=lambda unit: unit.index) for units in firings.values()]
            layers.append(self.layer(samples, layers[-1] if layers else None))
        self.check_the_rest(layers)
        return layers

    def layer(self, samples: list[list[Unit]], below: Layer | None) -> Layer:
        if len(set(map(len, samples))) > 1 or (below and len(samples) != len(below.units)):
            self.refuse_uneven(samples[0][0])
        layer = Layer([], [], [], samples)
        for i, units in enumerate(samples):
            inputs = [unit.y for unit in below.units[i]] if below else self.inputs(units)
            layer.inputs.append(inputs)
            for j, unit in enumerate(units):
                weights, _, bias = self.in_order(unit, inputs)
                if i == 0:
                    layer.weights.append(weights)
                    layer.biases.append(bias)
                elif list(weights) != list(layer.weights[j]) or bias != layer.biases[j]:
                    self.refuse_uneven(unit)
        return layer

    def inputs(self, units: list[Unit]) -> Sequence[Operand]:
        """The first layer's. A constant 1 is none, if its weight is a bias that the units share."""
        first, last = self.sum(units[0]), self.sum(units[-1])
        shared = set(last.weights) if len(units) > 1 else set()
        return [x for w, x in zip(*first[:2], strict=True) if not (x == 1 and w in shared)]

    def refuse_uneven(self, unit: Unit) -> NoReturn:
        raise NotLayers(f"the units of {self.name(unit.s)}'s layer do not each fire once a sample")

    def sum(self, unit: Unit) -> _Sum:
        """The unit's sum, which must be products of a weight and an input, and at most a bias."""
        if unit.s.op is ops.weighted_sum and unit.s.place is not None:
            return _Sum(unit.weights, unit.inputs, unit.s.operands[-1])
        name, parts, products = self.name(unit.s), {unit.s, *unit.parts}, 0
        added: list[Operand] = []
        for part in parts:
            if part.op is ops.subtract:
                raise NotLayers(f"{name} subtracts a term, where a layer adds them all")
            if part.op is ops.multiply:
                products += 1
            elif part.op is ops.weighted_sum:
                products += len(part.operands) // 2
                added.append(part.operands[-1])
            else:
                added += part.operands
        added = [x for x in added if x not in parts and x != 0]
        if products != len(unit.weights):
            raise NotLayers(f"nothing tells the weights of {name} from its inputs: "
                            "name them, with weights= or --train")  # fmt: skip
        if len(added) > 1 or any(isinstance(x, Node) and x.op for x in added):
            raise NotLayers(f"{name} adds up more than weighted inputs and one bias")
        return _Sum(unit.weights, unit.inputs, added[0] if added else 0.0)

    def in_order(self, unit: Unit, inputs: Sequence[Operand]) -> _Sum:
        """The unit's sum, with a weight for each of the layer's inputs."""
        found = self.sum(unit)
        if list(found.inputs) == list(inputs):
            return found
        pairs, bias = list(zip(found.inputs, found.weights, strict=True)), found.bias
        ones = [i for i, (x, _) in enumerate(pairs) if x == 1]
        if len(pairs) == len(inputs) + 1 and bias == 0 and ones:  # a bias, written as b·1
            bias = pairs.pop(ones[-1])[1]
        if [x for x, _ in pairs] == list(inputs):
            return _Sum([w for _, w in pairs], inputs, bias)
        weight_on = dict(pairs)
        if len(pairs) == len(weight_on) == len(inputs) and weight_on.keys() == set(inputs):
            return _Sum([weight_on[x] for x in inputs], inputs, bias)
        name, theirs = self.name(unit.s), set(inputs)
        if extra := [x for x in found.inputs if isinstance(x, Node) and x not in theirs]:
            raise NotLayers(f"{name} takes {self.name(extra[0])}, which is no input of its layer")
        if missing := [x for x in inputs if isinstance(x, Node) and x not in weight_on]:
            raise NotLayers(f"{name} does not take {self.name(missing[0])}")
        raise NotLayers(f"{name} does not take the same inputs as the rest of its layer")

    def check_the_rest(self, layers: list[Layer]) -> None:
        """Each parameter has one place, and the loss sees only the layers' last output."""
        graph, parameters = self.graph, set[Node]()
        for layer in layers:
            biases = layer.bias_nodes if layer.shares_bias else layer.biases
            for w in [*layer.all_weights, *(b for b in biases if isinstance(b, Node))]:
                if not isinstance(w, Node) or w.op is not None:
                    raise NotLayers(
                        f"a weight of {self.name(layer.units[0][0].s)}'s layer is computed"
                    )
                if w in parameters:
                    raise NotLayers(f"{self.name(w)} is shared: it stands in more than one place")
                parameters.add(w)
        for x in behind((x for inputs in layers[0].inputs for x in inputs), set()):
            if x in parameters or x in graph.neuron_of:
                raise NotLayers(f"{self.name(x)} is fed back into the first layer")
        outputs = {unit.y for unit in layers[-1].firings}
        for x in reversed(behind([graph.output], outputs)):
            if x in graph.neuron_of:
                raise NotLayers(
                    f"the loss uses {self.name(x)}, which is no output of the last layer"
                )
        stray = next((w for w in graph.weights if w not in parameters), None)
        if stray is not None and graph.weights_rule.is_known:
            raise NotLayers(f"the weight {self.name(stray)} belongs to no layer")
