"""Makes an engine run one operation by itself, where nothing else can be at fault."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from microbp.backward import topological
from microbp.graph import Graph, Node, snapshot
from microbp.graph.engines import Evidence, Twin
from microbp.graph.rival import YOURS, Rival
from microbp.value import Value, record

TRIALS = 12  # nodes of each op that are tried


class Misstep(NamedTuple):
    """An edge on which the engine uses another local derivative."""

    node: Node
    input: Node
    right: float
    theirs: float


def alone(
    twin: Twin, numbers: Sequence[float], doubt: float = 0.0
) -> tuple[Graph, dict[Twin, Node]] | None:
    """The graph of just this operation on these numbers, with the engine's pass as its rival."""
    call = twin.call
    if call is None or twin.rule is None or (theirs := call.slopes_alone(numbers)) is None:
        return None
    leaves = {x: Value(a) for x, a in zip(call.operands, numbers, strict=True) if type(x) is Twin}
    graph = snapshot(record(twin.rule, *map(leaves.get, call.operands, numbers)))
    nodes = {x: graph.find(leaf) for x, leaf in leaves.items() if x in theirs}
    grads = {graph.output: 1.0} | {node: theirs[x] for x, node in nodes.items()}
    return replace(graph, rival=Rival(YOURS, grads, doubts={graph.output: doubt})), nodes


def _missteps(twin: Twin, doubt: float = 0.0) -> dict[Twin, tuple[float, float]] | None:
    """The right slope and the engine's, for each operand where they differ; None if it failed."""
    if twin.call is None or (trial := alone(twin, twin.call.numbers, doubt)) is None:
        return None
    graph, nodes = trial
    assert graph.rival is not None
    wrong, theirs = graph.rival.disagreements(graph.nodes), graph.rival.grads
    return {x: (node.grad or 0.0, theirs[node]) for x, node in nodes.items() if node in wrong}


def try_senders(graph: Graph, engine: Evidence, first: Node) -> tuple[Misstep | None, bool]:
    """The first operation before `first` that is wrong alone; and whether all were seen right."""
    tried: Counter[str] = Counter()
    all_right = True
    for node, x in _suspects(graph, engine, first):
        tried[str(node.op)] += 1
        doubt, in_budget = engine.doubts.get(node, 0.0), tried[str(node.op)] <= TRIALS
        found = _missteps(engine.twins[node], doubt) if in_budget else None
        if found is None:
            all_right = False
        elif (slopes := found.get(engine.twins[x])) is not None:
            return Misstep(node, x, *slopes), False
    return None, all_right


def _suspects(graph: Graph, engine: Evidence, first: Node) -> Iterator[tuple[Node, Node]]:
    """The edges between `first` and the nearest gradients that are known to be right."""
    reached, seen = [first], {first}
    for x in reached:
        for node in graph.consumers(x):
            if node.grad:
                yield node, x
            if node not in engine.grads and node not in seen:
                seen.add(node)
                reached.append(node)


def innermost_wrong(twin: Twin) -> Twin:
    """Where a wrong operator is built from others, the one of those that is wrong alone too."""
    while twin.inside is not None:
        operands = set(twin.operands)
        parts = topological(twin.inside, stop=operands.__contains__)
        wrong = [x for x in parts if type(x) is Twin and x not in operands and _missteps(x)]
        if not wrong:
            break
        twin = wrong[0]
    return twin
