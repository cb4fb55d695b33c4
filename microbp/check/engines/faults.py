"""Why another engine's gradients differ from the right ones: the slip, or else the place.

A slip is named only if running it gives all of the engine's own numbers. With round numbers that
can happen by chance, so trials of its operations must agree too.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from microbp.check.engines.trials import Misstep, alone, innermost_wrong, try_senders
from microbp.check.slips import SLIPS, WrongPass, name_slips, wrong_passes
from microbp.graph import Contrast, Graph, Node, Words
from microbp.graph.contrast import digits_apart
from microbp.graph.engines import Call, Evidence, Twin
from microbp.graph.engines.unfolded import unfolded
from microbp.support.text import figure, listing, printable, show_call

# An engine knows nothing of layers, so it cannot make the slips that mix them up.
ENGINE_SLIPS = [s for s in SLIPS if s not in ("updated-weights", "no-transpose", "wrong-layer")]
_OF_A_RULE = ("sum-for-mean", "sign", "factor", "no-slope", "slope-of-output")
_OF_THE_ORDER = ("overwrite", "order", "revisit")  # their numbers depend on it
_FROM_UNUSED = ("overwrite", "no-upstream")  # with these, a node with no gradient does harm


class Fault(NamedTuple):
    node: Node  # the first of the backward pass whose gradient differs
    slips: list[WrongPass]  # all that give the engine's numbers
    sentences: list[str]  # the slip, and the operation or the part of the pass at fault
    sender: Node | None = None  # that operation, if it is known
    part: Call | None = None  # the one at fault inside it, if the engine builds it from others


def find_fault(graph: Graph, notation: str = "lecture") -> Fault | None:
    """What is wrong with the engine that a script ran on, if its gradients differ anywhere."""
    contrast = Contrast(graph, notation)
    rival, words, first = contrast.rival, contrast.words, contrast.first
    assert isinstance(rival, Evidence)
    if first is None:
        return None
    if first is graph.output:
        return _by_numbers(words, rival, first, _slips(graph, rival, ENGINE_SLIPS))

    misstep, all_right = try_senders(graph, rival, first)
    if misstep is not None:
        return _in_an_operation(words, rival, first, misstep)
    possible = [s for s in ENGINE_SLIPS if not (all_right and s in _OF_A_RULE)]
    fault = _by_numbers(words, rival, first, _slips(graph, rival, possible))
    used = {x for node in graph.consumers(first) for x in node.inputs}
    if not fault.slips and (changed := [x for x in rival.changed if x in used]):
        fault.sentences.append(
            f"The .data of {words.names(changed)} was changed between the forward pass and "
            "backward(), and an engine that reads it going back gets the new number. Update only "
            "after backward()."
        )
    elif not fault.slips and first in rival.preset:
        fault.sentences.append(
            f"The .grad of {words.name(first)} was {figure(rival.preset[first])} before any pass "
            "had reached it. It must start at 0."
        )
    elif all_right and not fault.slips:
        fault.sentences.append(
            f"Each by itself, the operations that use {words.name(first)} are right. So look at "
            "how the pass orders the nodes, and how it multiplies and adds what they send."
        )
        return fault._replace(sender=None)
    return fault


def _by_numbers(words: Words, rival: Evidence, first: Node, slips: list[WrongPass]) -> Fault:
    """If just one node sends to `first`, its local derivative follows from the two gradients."""
    sentences, senders = _slip_sentences(slips), words.graph.consumers(first)
    if slips or len(senders) != 1 or not rival.grads.get(node := senders[0]):
        return Fault(first, slips, sentences)
    right = sum(slope or 0.0 for _, x, slope in node.edges() if x is first)
    misstep = Misstep(node, first, right, rival.grads[first] / rival.grads[node])
    sentences.append(_tell(words, misstep, "In", "seems to use"))
    return Fault(first, slips, sentences, node)


def _in_an_operation(words: Words, engine: Evidence, first: Node, misstep: Misstep) -> Fault:
    outer = engine.twins[misstep.node]
    part, possible = innermost_wrong(outer), ENGINE_SLIPS
    assert part.call is not None
    # With one node and one edge to each input, the pass's loop has no room to go wrong.
    if part.inside is None and len(set(map(id, part.operands))) == len(part.operands):
        possible = list(_OF_A_RULE)
    elsewhere = _slips_elsewhere(part)
    possible = [s for s in possible if s not in _OF_A_RULE or s in elsewhere]
    slips = _slips(words.graph, engine, possible)
    sentences = _slip_sentences(slips)
    if slips and not any(wrong.slip.id in _OF_A_RULE for wrong in slips):
        return Fault(first, slips, sentences)
    sentences.append(_tell(words, misstep, "Given only", "uses"))
    if part is outer:
        return Fault(first, slips, sentences, misstep.node)
    sentences.append(f"It builds that from {printable(part.call.name)}, which is wrong by itself.")
    return Fault(first, slips, sentences, misstep.node, part.call)


def _slips_elsewhere(twin: Twin) -> list[str]:
    """The slips of a rule that fit this operation at two more points, one on each side of 0."""
    assert twin.call is not None
    left = list(_OF_A_RULE)
    for side in (1, -1):
        numbers = [
            side * (0.613 + 0.271 * (i % 5)) if type(x) is Twin else x
            for i, x in enumerate(twin.call.operands)
        ]
        trial = alone(twin, numbers)
        if trial is None or not math.isfinite((graph := trial[0]).output.value):
            continue
        assert graph.rival is not None
        if graph.rival.disagreements(graph.nodes):
            fitting = name_slips(graph, graph.rival.grads, slips=left, layers=False)
            left = [wrong.slip.id for wrong in fitting]
        else:  # the engine is right here, so only a slip that does not show here can be its own
            passes = wrong_passes(graph, left)
            showing = {p.slip.id for p in passes if _moves_a_leaf(p, graph)}
            left = [name for name in left if name not in showing]
    return left


def _moves_a_leaf(wrong: WrongPass, graph: Graph) -> bool:
    return any(wrong.grads[leaf] != (leaf.grad or 0.0) for leaf in graph.leaves)


def _slips(graph: Graph, engine: Evidence, possible: list[str]) -> list[WrongPass]:
    theirs = {engine.twins[node]: grad for node, grad in engine.grads.items()}
    # What the leaves held is in their gradients only where it is out of date.
    earlier = {x: grad for x, grad in engine.before.items() if x.call is not None}
    earlier |= {engine.twins[w]: grad for w, grad in never_cleared(graph, engine).items()}
    for shape, nodes, slips in _shapes(graph, engine, possible):
        found = name_slips(
            shape,
            {nodes[x]: grad for x, grad in theirs.items() if x in nodes},
            earlier={nodes[x]: grad for x, grad in earlier.items() if x in nodes},
            slips=slips,
            layers=False,
        )
        if found:
            return found
    return []


def _shapes(
    graph: Graph, engine: Evidence, slips: list[str]
) -> Iterator[tuple[Graph, dict[Twin, Node], list[str]]]:
    """The graph as it is shown, and then as the engine has it, each with the slips to try."""
    yield graph, {twin: node for node, twin in engine.twins.items()}, slips
    output, in_order = engine.twins[graph.output], [s for s in slips if s in _OF_THE_ORDER]
    for unused, as_searched, some in (
        ((), False, slips),
        ((), True, in_order),
        # A tape also sends gradients back from nodes that the output does not depend on.
        (engine.unused, False, [s for s in slips if engine.unused and s in _FROM_UNUSED]),
    ):
        if some:
            shape, nodes = unfolded(output, unused, as_searched)
            right = {node: nodes[x].grad or 0.0 for node, x in engine.twins.items() if x in nodes}
            same = not replace(engine, grads=right).disagreements(graph.nodes)
            if same and len(right) == len(graph.nodes):
                yield shape, nodes, some


def never_cleared(graph: Graph, engine: Evidence) -> dict[Node, float]:
    """What the weights' `.grad` still held. A sum of passes over unchanged weights may be meant."""
    outdated = [w for w in graph.weights if w in engine.outdated and w in engine.grads]
    return {w: engine.before[engine.twins[w]] for w in outdated}


def _slip_sentences(slips: list[WrongPass]) -> list[str]:
    """Two variants of one slip may give the same numbers, so none is stated as a fact."""
    as_if = {wrong.slip.id: f"as if {wrong.how}. {wrong.slip.advice}" for wrong in slips}
    if len(slips) < 2:
        named = [f"The slip {s} gives exactly your numbers, {text}" for s, text in as_if.items()]
        return named or ["None of the usual slips explains it."]
    return [
        f"The slips {listing(list(as_if))} each give exactly your numbers, so this graph cannot "
        "tell them apart.",
        *(f"By {s}, it is {text}" for s, text in as_if.items()),
    ]


def _tell(words: Words, misstep: Misstep, opening: str, verb: str) -> str:
    node, x, right, theirs = misstep
    name, digits = words.name(node), digits_apart(theirs, right, 4)
    return (
        f"{opening} {name} = {show_call(node.op, node.numbers, 4)}, your engine {verb} the local "
        f"derivative ∂{name}/∂{words.name(x)} = {figure(theirs, digits)} in place of "
        f"{figure(right, digits)}."
    )
