"""Freezes a pass together with what was seen of the code that made it."""

from dataclasses import replace
from types import FrameType

from microbp.backward import topological
from microbp.graph.graph import Graph
from microbp.graph.script.lines import LineTracer
from microbp.graph.script.variables import held_nodes
from microbp.graph.values import freeze
from microbp.support.collector import collector_paused
from microbp.value import Value


def freeze_watched(output: Value, tracer: LineTracer, frames: list[FrameType] | None) -> Graph:
    """A label wins, then the variable assigned, then a network's own name, then ws[2]."""
    tracer.flush()
    values = topological(output)
    held = held_nodes(frames or [], tracer.value_of)
    networks = {x for v in values if v.place is not None for x in (v, *v.operands)}
    assigned = tracer.assigned(values)
    names = {v: name for v, name in held.items() if v not in networks} | assigned
    labels = {v: name for v, name in names.items() if v.label is None}
    with collector_paused():
        graph = freeze(values, labels, tracer.origin)
    if frames is None:
        return graph

    leaves = [v for v in values if v.op is None]
    # A variable that has let one leaf go, such as a loop's row, holds its last one by chance.
    reused = {(assigned[v], tracer.origin(v)) for v in leaves if v in assigned and v not in held}
    dropped = [v for v in leaves if v not in held or (held[v], tracer.origin(v)) in reused]
    return replace(
        graph,
        from_script=True,
        dropped=frozenset(map(graph.find, dropped)),
        stale=frozenset(graph.find(v) for v in leaves if v.grad),
    )
