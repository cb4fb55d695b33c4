"""A network's layers as its picture draws them, from an `MLP` or from a graph's neurons alone."""

from typing import Any

from microbp import MLP
from microbp.graph import Graph, Node, Unit

Place = tuple[int, int]  # a layer, of which the input is 0, and a unit in it


class Layers:
    """Each neuron stands for its first firing."""

    def __init__(self, graph: Graph, net: MLP | None) -> None:
        self.net = net
        self.units = _of_graph(graph) if net is None else _of_net(graph, net)
        places = {unit.y: (unit.layer + 1, unit.index) for unit in graph.neurons}
        inputs: dict[Any, Place] = {}
        self.weights: dict[tuple[Place, Place], Node] = {}
        self.skipped = 0  # weights whose input is not in the layer before
        for (l, j), unit in self.units.items():
            for k, (w, x) in enumerate(zip(unit.weights, unit.inputs, strict=True)):
                if net is not None:
                    source = l - 1, k
                elif l == 1:  # two constants are one input only if they stand in one position
                    source = inputs.setdefault(x if type(x) is Node else (k, x), (0, len(inputs)))
                else:
                    source = places.get(x, (l, j))
                if source[0] == l - 1 and type(w) is Node and (source, (l, j)) not in self.weights:
                    self.weights[source, (l, j)] = w
                else:
                    self.skipped += 1
        # An input is a node, or a float where the user's code had a constant.
        self.inputs: list[Any] = [x if type(x) is Node else x[1] for x in inputs]
        if net is not None:
            self.sizes = list(net.sizes)
            self.inputs = next((list(u.inputs) for (l, _), u in self.units.items() if l == 1), [])
            return
        self.sizes = [len(self.inputs)] + [0] * max(l for l, _ in self.units)
        for l, j in self.units:
            self.sizes[l] = max(self.sizes[l], j + 1)

    def output(self, l: int, j: int) -> Any:
        """None for a unit that the loss does not use."""
        if l:
            return unit.y if (unit := self.units.get((l, j))) else None
        return self.inputs[j] if self.inputs else None

    def activation(self, l: int) -> str:
        if self.net is not None:
            g = self.net.layers[l - 1].neurons[0].activation
            return str(getattr(g, "__name__", g))
        names = {
            "linear" if u.y is u.s else str(u.y.op) if u.y.inputs == [u.s] else ""
            for (layer, _), u in self.units.items()
            if layer == l
        }
        return (len(names) == 1 and names.pop()) or ("unit" if self.sizes[l] == 1 else "units")


def _of_graph(graph: Graph) -> dict[Place, Unit]:
    return {(unit.layer + 1, unit.index): unit for unit in graph.neurons if not unit.firing}


def _of_net(graph: Graph, net: MLP) -> dict[Place, Unit]:
    firsts = {unit.weights[0]: unit for unit in reversed(graph.neurons) if unit.s.place}
    units = {
        (l, j): unit
        for l, layer in enumerate(net.layers, 1)
        for j, neuron in enumerate(layer.neurons)
        if neuron.w[0] in graph and (unit := firsts.get(graph.find(neuron.w[0])))
    }
    if not units:
        raise ValueError("this loss was not computed from this network: pass the loss of "
                         "net(x), or draw the loss alone")  # fmt: skip
    return units
