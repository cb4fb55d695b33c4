"""A homework: one pattern of operations, the boxes to fill in, and each student's numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from microbp.graph import Graph, Node, is_loss, snapshot
from microbp.nn.network import Place
from microbp.ops import OPS
from microbp.support.text import printable
from microbp.value import Value

MAX_BOXES = 200
MAX_NODES = 400


class Slot(NamedTuple):
    """A node without its number."""

    op: str | None
    operands: Sequence[int | float]  # the index of an earlier slot, or a float for a constant
    label: str | None
    role: str | None
    place: Place | None


class Pattern(NamedTuple):
    """What all the problems share."""

    slots: Sequence[Slot]
    weights: Sequence[int]

    def graph(self, numbers: Iterable[float]) -> Graph:
        """The pass, given a number for each leaf."""
        rest, values = iter(numbers), list[Value]()
        for slot in self.slots:
            if slot.op is None:
                value = Value(next(rest), role=slot.role)
            else:
                value = OPS[slot.op](*[values[x] if type(x) is int else x for x in slot.operands])
            value.label, value.place = slot.label, slot.place
            values.append(value)
        graph = snapshot(values[-1])
        return replace(graph, chosen=frozenset([graph.nodes[i] for i in self.weights]))


def pattern_of(graph: Graph) -> Pattern:
    if len(graph.nodes) > MAX_NODES:
        raise ValueError(f"this has {len(graph.nodes):,} nodes, and the limit for work by hand is "
                         f"{MAX_NODES}")  # fmt: skip
    if not graph.operations:
        raise ValueError("there is nothing to work out: the formula has no operation")
    if graph.steering or graph.output_test:
        raise ValueError("the code branches on a value, so other numbers might give another graph: "
                         "write maximum or where instead")  # fmt: skip
    if foreign := [node.op for node in graph.operations if node.op and not node.op.built_in]:
        raise ValueError(f"{printable(foreign[0])} is not one of microbp's own operations, so a "
                         "sheet could not define it, nor `mark` compute it")  # fmt: skip

    def slot(node: Node) -> Slot:
        operands = [x if type(x) is float else x.order for x in node.operands]
        label = None if node.label is None else printable(node.label)
        return Slot(node.op.name if node.op else None, operands, label, node.role, node.place)

    return Pattern(list(map(slot, graph.nodes)), [w.order for w in graph.weights])


Kind = Literal["value", "delta", "gradient", "new"]


class Box(NamedTuple):
    """One number that a student is asked for."""

    column: str  # its name on the sheet and in answers.csv
    kind: Kind
    node: int  # for a δ, the neuron's sum
    scale: float  # turns the node's gradient into δ, or into Δw


def boxes_of(graph: Graph, by_neuron: bool, notation: str, lr: float | None) -> list[Box]:
    """In the order of the work: forward, backward, and the update."""
    names = graph.names(notation)
    asked: list[tuple[Kind, Node]]
    if by_neuron:
        values = [x for x in graph.nodes if x in graph.neuron_of or is_loss(x) or x is graph.output]
        back = sorted(graph.neurons, key=lambda unit: (unit.firing, -unit.layer, unit.index))
        listed = [w for unit in back for w in unit.parameters if w in graph.weights]
        weights = list(dict.fromkeys([*listed, *graph.weights]))
        asked = [("value", node) for node in values] + [("delta", unit.s) for unit in back]
    else:
        weights, fed = list(graph.weights), set(graph.weights)
        for node in graph.nodes:
            if not fed.isdisjoint(node.inputs):
                fed.add(node)
        asked = [("value", node) for node in reversed(graph.operations)]
        asked += [("gradient", node) for node in graph.operations[1:] if node in fed]
    asked += [("gradient", w) for w in weights]
    asked += [("new", w) for w in weights if lr is not None]
    if len(asked) > MAX_BOXES:
        raise ValueError(f"each sheet would ask for {len(asked):,} numbers, and the limit for work "
                         f"by hand is {MAX_BOXES}: take a smaller problem")  # fmt: skip

    def column(kind: Kind, node: Node) -> str:
        """In ASCII where the names are, since a spreadsheet may not keep anything else."""
        name = names[node]
        if kind == "delta":
            return str(names.of_unit("delta", graph.neuron_of[node]))
        prefix = {"value": "", "gradient": f"d{names[graph.output]}/d", "new": "new_"}[kind]
        return f"{prefix}{name}"

    # In a batch, each sample's δ comes from its own loss, and not from the mean.
    scales = {"delta": float(names.notation.sign * graph.samples), "new": -(lr or 0.0)}
    boxes, taken = [], {"student"}
    for kind, node in asked:
        name = column(kind, node)
        while name in taken:  # a formula may have a node called new_w
            name += "_"
        taken.add(name)
        boxes.append(Box(name, kind, node.order, scales.get(kind, 1.0)))
    return boxes


class Student(NamedTuple):
    id: str
    name: str = ""


@dataclass(frozen=True)
class Homework:
    pattern: Pattern
    boxes: Sequence[Box]
    notation: str
    lr: float | None
    numbers: dict[Student, list[float]]  # of the leaves

    def graph(self, student: Student) -> Graph:
        return self.pattern.graph(self.numbers[student])

    def judged(self, box: Box, graph: Graph) -> float:
        """The right number for a box. A new weight is judged on its change."""
        node = graph.nodes[box.node]
        return node.value if box.kind == "value" else box.scale * (node.grad or 0.0)

    def origin(self, box: Box, graph: Graph) -> float:
        """What the number in the box holds beside the judged part: a weight's old value."""
        return graph.nodes[box.node].value if box.kind == "new" else 0.0
