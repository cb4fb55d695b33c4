"""The `neurons` view: what goes on the board. Two lines for each unit, and one for each weight."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import groupby
from typing import Any

from microbp.explain.formulas import DOTS, Form, Formula, Line, note
from microbp.explain.frames import PHASES, Frame, Lazy, Phase
from microbp.explain.units import MAX_WEIGHTS, Neuron, UnitFrames, split
from microbp.explain.updating import SEE_ALL, batch_rule, new_loss, reminders, settings
from microbp.explain.writing import Writer
from microbp.graph import Node, Unit, Update
from microbp.graph.neurons import addends, operations_of
from microbp.graph.roles import Rule
from microbp.support.text import counted

# With more than these, the first two and the last are shown.
MAX_UNITS = 6  # of a layer
MAX_SAMPLES = 4
MAX_STAGES = 24  # layers, or their uses in time, and named results between them

Maker = Callable[[], Frame]
Stage = list[Any]  # the units of a layer, or one named result


def _nodes_in(items: Sequence[Any]) -> list[Node]:
    """The nodes of units, named results and neurons, however they are nested in lists."""
    found: list[Node] = []
    for item in items:
        match item:
            case Unit():
                found += dict.fromkeys([item.s, item.y])
            case Node():
                found.append(item)
            case Neuron():
                found += item.weights
            case _:
                found += _nodes_in(item)
    return found


class _Board:
    """Which frames there are, and the problem that they start from."""

    def __init__(self, write: Writer, update: Update | None, every: bool) -> None:
        self.write, self.graph, self.update, self.every = write, write.graph, update, every
        self.units = UnitFrames(write, update, every)

    @cached_property
    def within(self) -> set[Node]:
        """The operations that are part of a unit."""
        return {node for unit in self.graph.neurons for node in operations_of(unit)}

    def strays(self) -> int:
        """How many operations stand between a weight and a unit, and are part of no unit."""
        weighted, feeding = set(self.graph.weights), set(self.within)
        for node in reversed(self.graph.operations):
            if not weighted.isdisjoint(node.operands):
                weighted.add(node)
        for node in self.graph.operations:
            if node in feeding:
                feeding.update(node.inputs)
        return sum(node.op is not None for node in weighted & feeding - self.within)

    def results(self) -> set[Node]:
        """The operations outside the units that need a line: those named, and those referred to."""
        graph, write = self.graph, self.write
        needed = {graph.output, *(x for node in self.within for x in node.inputs)}

        def refer(x: Any, number: float) -> Formula:
            needed.add(x)
            return DOTS

        found = set()
        for node in graph.operations:
            if node not in self.within and (node in needed or write.names.is_meaningful(node)):
                found.add(node)
                write.inlined(node, refer)
        return found

    @cached_property
    def stages(self) -> list[list[Stage]]:
        """For each sample, and last for what joins the samples, the stages in forward order."""
        graph, results = self.graph, self.results()
        items: list[list[Any]] = [[] for _ in range(graph.samples + 1)]
        for node in reversed(graph.operations):
            unit = graph.neuron_of.get(node)
            if node in results or (unit and node is unit.y):
                items[graph.sample_of.get(node, -1)].append(unit or node)

        def stage(x: Any) -> Any:
            return (x.layer, x.firing) if isinstance(x, Unit) else x.order

        return [[list(group) for _, group in groupby(xs, stage)] for xs in items]

    @cached_property
    def layers(self) -> list[list[Neuron]]:
        """Each neuron with the weights that the update moves, layer by layer."""
        left = set(self.graph.weights)
        layers: dict[int, list[Neuron]] = {}
        for unit in sorted(self.graph.neurons, key=lambda unit: (unit.layer, unit.index)):
            if not unit.firing:
                used = dict.fromkeys(x for _, factors in addends(unit) for x in factors)
                layers.setdefault(unit.layer, []).append(
                    Neuron(unit, [w for w in used if w in left])
                )
                left.difference_update(used)
        others = [w for w in self.graph.weights if w in left]
        return [*layers.values(), *([[Neuron(None, others)]] if others else [])]

    def _elided(
        self,
        phase: Phase,
        items: Sequence[Any],
        most: int,
        noun: str,
        makers: Callable[[Any], Iterator[Maker]],
    ) -> Iterator[Maker]:
        """The frames of the first and last items, and one that stands for those between."""
        first, gap, last = split(items, most, self.every)

        def left_out() -> Frame:
            title = counted(len(gap), f"more {noun}")
            line = note(f"⋯ and {title}, in the same way {SEE_ALL}.")
            return Frame(phase, title, [line], _nodes_in(gap), runs_on=True)

        for item in first:
            yield from makers(item)
        if gap:
            yield left_out
        for item in last:
            yield from makers(item)

    def _through(
        self, phase: Phase, stages: Sequence[Stage], frame: Callable[[Any], Frame]
    ) -> Iterator[Maker]:
        def units(stage: Stage) -> Iterator[Maker]:
            return self._elided(
                phase, stage, MAX_UNITS, "unit", lambda x: iter([partial(frame, x)])
            )

        noun = "stage" if any(isinstance(stage[0], Node) for stage in stages) else "layer"
        return self._elided(phase, stages, MAX_STAGES, noun, units)

    def makers(self) -> Iterator[Maker]:
        units, (*samples, joining) = self.units, self.stages

        def value(x: Unit | Node) -> Frame:
            return units.forward(x) if isinstance(x, Unit) else units.result(x)

        def forward(stages: list[Stage]) -> Iterator[Maker]:
            return self._through("forward", stages, value)

        def backward(stages: list[Stage]) -> Iterator[Maker]:
            layers = [stage for stage in reversed(stages) if isinstance(stage[0], Unit)]
            return self._through("backward", layers, units.backward)

        yield self.problem
        yield from self._elided("forward", samples, MAX_SAMPLES, "sample", forward)
        yield from forward(joining)
        yield from backward(joining)
        yield from self._elided("backward", samples, MAX_SAMPLES, "sample", backward)
        moved = ([neuron for neuron in layer if neuron.weights] for layer in reversed(self.layers))
        layers = list(filter(None, moved))

        def gradients(neuron: Neuron) -> Frame:
            frame = units.gradients(neuron)
            opens = self.graph.samples > 1 and neuron is layers[0][0]
            return frame._replace(
                lines=[note(f"{batch_rule(self.write)}:")] * opens + [*frame.lines]
            )

        if self.update is None or self.graph.samples > 1:
            yield from self._through("backward", layers, gradients)
        if self.update is not None:
            yield from self._through("update", layers, units.moves)
            yield partial(new_loss, self.write, self.update)

    def _values(self, leaves: Sequence[Node]) -> list[Formula]:
        first, gap, last = split(leaves, MAX_WEIGHTS, self.every)
        return [
            *map(self.write.forward, first),
            *[DOTS] * bool(gap),
            *map(self.write.forward, last),
        ]

    def _listed(
        self, items: Sequence[Any], most: int, lines_of: Callable[[Any], Any]
    ) -> list[Line]:
        first, gap, last = split(items, most, self.every)
        before, after = ([line for x in part for line in lines_of(x)] for part in (first, last))
        return [*before, *[note("⋯")] * bool(gap), *after]

    def problem(self) -> Frame:
        """A line for each sample, a line for each unit's weights, and then the definitions."""
        graph, write = self.graph, self.write
        weights = {x for unit in graph.neurons if not unit.firing for x in unit.parameters}
        weights.update(graph.weights)
        samples: dict[int, tuple[list[Node], list[Node]]] = {}
        for x in graph.leaves:
            if x not in weights:
                inputs, targets = samples.setdefault(
                    graph.sample_of.get(graph.consumers(x)[0], graph.samples), ([], [])
                )
                (targets if graph.role(x) == "target" else inputs).append(x)

        def of_sample(k: int) -> list[Line]:
            return _in_rows([f for xs in samples[k] for f in self._values(xs)])

        def of_neuron(neuron: Neuron) -> list[Line]:
            own = neuron.unit.parameters if neuron.unit else []
            return _in_rows(self._values(list(dict.fromkeys([*own, *neuron.weights]))))

        lines = self._listed(sorted(samples), MAX_SAMPLES, of_sample)
        lines += self._listed(
            self.layers, MAX_STAGES, partial(self._listed, most=MAX_UNITS, lines_of=of_neuron)
        )
        own = write.batch.divisor > 1
        delta = write.delta_rule(write.sample_loss(0) if own else write.name(graph.output))
        lines += _in_rows([*write.losses(), delta, *settings(self.update)])
        if own:
            lines.append(note("Each sample has its own δ, as if it were alone."))
        if self.update and graph.weights_rule not in (Rule.DECLARED, Rule.CHOSEN):
            lines.append(note(write.words.weights()))
        return Frame(
            "problem", PHASES["problem"], lines + reminders(write, self.update), runs_on=True
        )


def _in_rows(formulas: list[Formula], width: int = 78) -> list[Line]:
    """As many to a line as a terminal has room for."""
    rows: list[list[Formula]] = []
    for f in formulas:
        if rows and len(str(Form(",", *rows[-1], f))) <= width:
            rows[-1].append(f)
        else:
            rows.append([f])
    return [Line("forward", Form(",", *row)) for row in rows]


def neurons(write: Writer, update: Update | None, every: bool) -> Sequence[Frame]:
    if not write.graph.neurons:
        raise ValueError(
            "the neurons view needs a network, and this graph has no neuron: no sum of weights "
            "times inputs feeds an activation or a loss. The nodes view suits any graph"
        )
    board = _Board(write, update, every)
    if (strays := board.strays()) > 2 * len(write.graph.neurons):
        raise ValueError(
            f"the neurons view needs a network of neurons, and {strays:,} operations between the "
            "weights and the neurons of this graph are part of none. Try the nodes or the code view"
        )
    return Lazy(lambda make: make(), list(board.makers()))
