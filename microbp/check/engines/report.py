"""All that there is to say of the engine that a script ran on."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from microbp.check.engines.faults import Fault, find_fault, never_cleared
from microbp.graph import Graph, Node, Words
from microbp.graph.contrast import Contrast, digits_apart
from microbp.graph.engines import Evidence
from microbp.support.text import figure, listing, printable, show_call


def examined(graph: Graph, notation: str) -> Graph:
    """The graph with the findings in its rival. Call it once the weights are chosen."""
    engine = graph.rival
    assert isinstance(engine, Evidence)
    held = never_cleared(graph, engine)
    engine = replace(engine, grads={x: g + held.get(x, 0.0) for x, g in engine.grads.items()})
    graph = replace(graph, rival=engine, stale=graph.stale.difference(held))
    words, fault = Words(graph, notation), find_fault(graph, notation)
    wrongs = [*(fault.sentences if fault else []), *_wrong_values(words, engine)]
    wrongs += [engine.failure] if engine.failure else []
    notes, sources = [*wrongs, *_remarks(words, engine)], list(_sources(words, engine, fault))
    return replace(graph, rival=replace(engine, notes=notes, ok=not wrongs, sources=sources))


def report(graph: Graph, notation: str) -> str:
    """What `microbp check` prints for an examined graph."""
    engine = graph.rival
    assert isinstance(engine, Evidence)
    lines = [f"Engine check: {'ok' if engine.ok else 'wrong'}."]
    lines += Contrast(graph, notation).sentences()
    if engine.ok and engine.number == 1 and graph.updated:
        lines.append("This is the first pass. Gradients that are never cleared show from --call 2.")
    if engine.sources:
        width = max(len(what) for what, _ in engine.sources)
        lines += ["", *(f"  {what:{width}}  {line}" for what, line in engine.sources)]
    return "\n".join(lines)


def _sources(words: Words, engine: Evidence, fault: Fault | None) -> Iterator[tuple[str, str]]:
    """The lines to look at, in the script and in the engine, each with what it does."""
    wrong = list(_first_wrong_values(engine))
    named = [fault.node, *filter(None, [fault.sender])] if fault else []
    for node in dict.fromkeys([*named, *wrong]):
        if node.origin:
            yield f"{words.name(node)} is made at", node.origin
    calls = [engine.twins[node].call for node in dict.fromkeys([*named[1:], *wrong])]
    for call in filter(None, [*calls, fault and fault.part]):
        yield f"{printable(call.name)} is defined at", str(call.place)
    if fault:
        for i, place in enumerate(engine.writes[fault.node]):
            yield "and at" if i else f"{words.name(fault.node)}.grad is set at", str(place)
        if fault.sender is None:
            yield "the pass starts at", str(engine.backward)


def _first_wrong_values(engine: Evidence) -> Iterator[Node]:
    """One for each function."""
    first: dict[str, Node] = {}
    for node in engine.wrong_values:
        if first.setdefault(str(node.op), node) is node:
            yield node


def _wrong_values(words: Words, engine: Evidence) -> Iterator[str]:
    """A sentence for each function whose name promises another result."""
    for node in _first_wrong_values(engine):
        call, right = engine.twins[node].call, engine.wrong_values[node]
        assert call is not None and call.meaning is not None
        digits = digits_apart(call.result, right, 4)
        yield (
            f"The forward pass is wrong at {words.name(node)}: your {printable(call.name)} gives "
            f"{figure(call.result, digits)}, but {show_call(call.meaning.op, call.numbers, 4)} is "
            f"{figure(right, digits)}. The gradients here are those of what it does compute."
        )


def _remarks(words: Words, engine: Evidence) -> Iterator[str]:
    """What the comparison rests on, where that is more than the op table."""
    graph = words.graph
    unknown = [x for x in graph.operations if x.op and not x.op.built_in]
    if names := sorted({printable(x.op) for x in unknown if x not in engine.wrong_values}):
        yield f"microbp does not know {listing(names)}, so the right slopes are from differences."
    if corners := [node for node in graph.operations if node.at_corner and node in engine.doubts]:
        yield f"At the corner of {words.names(corners)}, any slope between its two sides counts."
    for leaf, call in islice(engine.cut.items(), 1):
        yield (
            f"{printable(call.name)} made {words.name(leaf)} from another node's number, and no "
            "gradient goes back through it, so it counts as a leaf."
        )
