"""Why another engine's gradients differ from the right ones: the slip, or else the place.

A slip is named only if running it gives all of the engine's own numbers.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from microbp.backward import topological
from microbp.check.slips import SLIPS, WrongPass, name_slips
from microbp.graph import Graph, Node, Words
from microbp.graph.contrast import Contrast, digits_apart
from microbp.graph.engines import Call, Evidence, Twin
from microbp.graph.engines.unfolded import unfolded
from microbp.graph.rival import TOLERANCE, Rival, within
from microbp.support.text import figure, listing, printable, show_call
from microbp.value import Value, record

# An engine knows nothing of layers, so it cannot make the slips that mix them up.
ENGINE_SLIPS = [s for s in SLIPS if s not in ("updated-weights", "no-transpose", "wrong-layer")]
_OF_THE_LOOP = ("overwrite", "order", "revisit")
TRIALS = 12  # nodes of each op that are tried alone


class Fault(NamedTuple):
    node: Node  # the first of the backward pass whose gradient differs
    slips: list[WrongPass]  # all that give the engine's numbers
    sentences: list[str]  # the slip, and the operation or the part of the pass at fault
    sender: Node | None = None  # that operation, if it is known
    part: Call | None = None  # the one at fault inside it, if the engine builds it from others


class Misstep(NamedTuple):
    """An edge on which the engine seems to use another local derivative."""

    node: Node
    input: Node
    right: float
    theirs: float


def find_fault(graph: Graph, notation: str = "lecture") -> Fault | None:
    """What is wrong with `graph.rival`, if its gradients differ anywhere."""
    contrast = Contrast(graph, notation)
    if (first := contrast.first) is None:
        return None
    slips = _slips(graph, contrast.rival)
    sentences = _slip_sentences(slips)
    if first is graph.output or [p for p in slips if p.slip.id == "stale-gradient"]:
        return Fault(first, slips, sentences)

    part = None
    words, tried = contrast.words, isinstance(contrast.rival, Evidence)
    if misstep := _wrong_alone(graph, contrast.rival, first):
        sentences.append(_tell(words, misstep, "Given only {}, your engine uses") + ".")
        if part := _wrong_part(contrast.rival, misstep.node):
            name = printable(part.name)
            sentences.append(f"Your engine builds it from {name}, which is wrong by itself too.")
    elif not slips and (misstep := _wrong_in_place(graph, contrast.rival, first)):
        text = _tell(words, misstep, "In {}, your engine seems to use")
        sentences.append(
            f"{text}, though by itself that operation is right." if tried else f"{text}."
        )
    elif not slips and tried:
        sentences.append(
            f"Each by itself, the operations that use {words.name(first)} are right. So look at how "
            "the pass orders the nodes, and how it adds up what they send."
        )
    return Fault(first, slips, sentences, misstep.node if misstep else None, part)


def _slips(graph: Graph, rival: Rival) -> list[WrongPass]:
    if not isinstance(rival, Evidence):
        return name_slips(graph, rival.grads, slips=ENGINE_SLIPS)
    theirs = {rival.twins[node]: grad for node, grad in rival.grads.items()}
    # What the leaves held is in their gradients only where it is out of date.
    earlier = {x: grad for x, grad in rival.before.items() if x.call is not None}
    earlier |= {rival.twins[w]: grad for w, grad in never_cleared(graph, rival).items()}
    for shape, nodes, slips in _shapes(graph, rival):
        found = name_slips(
            shape,
            {nodes[x]: grad for x, grad in theirs.items() if x in nodes},
            earlier={nodes[x]: grad for x, grad in earlier.items() if x in nodes},
            slips=slips,
        )
        if found:
            return found
    return []


def _shapes(graph: Graph, engine: Evidence) -> Iterator[tuple[Graph, dict[Twin, Node], list[str]]]:
    """The graph as it is shown, and then as the engine has it, each with the slips to try."""
    yield graph, {twin: node for node, twin in engine.twins.items()}, ENGINE_SLIPS
    for as_searched, slips in ((False, ENGINE_SLIPS), (True, list(_OF_THE_LOOP))):
        shape, nodes = unfolded(engine.twins[graph.output], as_searched)
        right = {node: nodes[x].grad or 0.0 for node, x in engine.twins.items() if x in nodes}
        same = not replace(engine, grads=right).disagreements(graph.nodes)
        if same and len(right) == len(graph.nodes):
            yield shape, nodes, slips


def _slip_sentences(slips: list[WrongPass]) -> list[str]:
    if not slips:
        return ["None of the usual slips gives your numbers."]
    if len(slips) == 1:
        return [f"The slip {slips[0].slip.id} gives exactly your numbers, {_as_if(slips[0])}"]
    names = listing([wrong.slip.id for wrong in slips])
    return [
        f"The slips {names} each give exactly your numbers, so this graph cannot tell them apart.",
        *(f"By {wrong.slip.id}, it is {_as_if(wrong)}" for wrong in slips),
    ]


def _as_if(wrong: WrongPass) -> str:
    """Two variants of one slip may give the same numbers, so none is stated as a fact."""
    return f"as if {wrong.how}. {wrong.slip.advice}"


def _local(node: Node, x: Node) -> float:
    """∂node/∂x. x·x has two edges to one input."""
    return sum(slope or 0.0 for _, source, slope in node.edges() if source is x)


def _wrong_alone(graph: Graph, rival: Rival, first: Node) -> Misstep | None:
    """Makes the engine run each suspect operation by itself, where nothing else can be at fault."""
    if not isinstance(rival, Evidence):
        return None
    tried: Counter[str] = Counter()
    for node, x in _suspects(graph, rival, first):
        tried[str(node.op)] += 1
        call = rival.twins[node].call
        if (
            call is not None
            and tried[str(node.op)] <= TRIALS
            and len(set(node.inputs)) == len(node.inputs)
        ):
            theirs, right = (call.slopes_alone() or {}).get(rival.twins[x]), _local(node, x)
            if theirs is not None and not within(theirs, right, rival.doubt(node, right)):
                return Misstep(node, x, right, theirs)
    return None


def _wrong_part(engine: Rival, node: Node) -> Call | None:
    """The innermost operation that is wrong alone, among those that make up the node's."""
    assert isinstance(engine, Evidence)
    outer, found = engine.twins[node], None
    while outer.inside is not None:
        parts = topological(outer.inside, stop=set(outer.operands).__contains__)
        inner = (x for x in parts if type(x) is Twin and x not in set(outer.operands))
        if (wrong := next(filter(_is_wrong_alone, inner), None)) is None:
            break
        outer, found = wrong, wrong.call
    return found


def _is_wrong_alone(twin: Twin) -> bool:
    if (call := twin.call) is None or call.meaning is None:
        return False
    right: dict[Any, float] = defaultdict(float)
    slopes = record(call.meaning.op, *map(Value, call.numbers)).partials
    for x, slope in zip(call.operands, slopes, strict=True):
        right[x] += slope
    theirs = call.slopes_alone() or {}
    return not all(within(theirs[x], right[x], TOLERANCE * (1 + abs(right[x]))) for x in theirs)


def _suspects(graph: Graph, rival: Rival, first: Node) -> Iterator[tuple[Node, Node]]:
    """The edges between `first` and the nearest gradients that are known to be right."""
    reached, seen = [first], {first}
    for x in reached:
        for node in graph.consumers(x):
            if node.grad:
                yield node, x
            if node not in rival.grads and node not in seen:
                seen.add(node)
                reached.append(node)


def _wrong_in_place(graph: Graph, rival: Rival, first: Node) -> Misstep | None:
    """If just one node sends to `first`, its local derivative follows from the two gradients."""
    node, *others = graph.consumers(first)
    if others or not rival.grads.get(node):
        return None
    return Misstep(node, first, _local(node, first), rival.grads[first] / rival.grads[node])


def _tell(words: Words, misstep: Misstep, opening: str) -> str:
    node, x, right, theirs = misstep
    digits = digits_apart(theirs, right, 4)
    slope = f"∂{words.name(node)}/∂{words.name(x)}"
    call = f"{words.name(node)} = {show_call(node.op, node.numbers, 4)}"
    return (
        f"{opening.format(call)} the local derivative {slope} = {figure(theirs, digits)} in place "
        f"of {figure(right, digits)}"
    )


def never_cleared(graph: Graph, engine: Evidence) -> dict[Node, float]:
    """What the weights' `.grad` still held. A sum of passes over unchanged weights may be meant."""
    outdated = [w for w in graph.weights if w in engine.outdated and w in engine.grads]
    return {w: engine.before[engine.twins[w]] for w in outdated}
