"""Freezes a pass together with what was seen of the code that made it."""

from dataclasses import replace
from types import FrameType

from microbp.backward import topological
from microbp.graph.graph import Graph
from microbp.graph.script.lines import LineTracer
from microbp.graph.script.variables import held_nodes
from microbp.graph.values import freeze_with_code
from microbp.support.collector import collector_paused
from microbp.value import Value


@collector_paused()
def freeze_watched(output: Value, tracer: LineTracer, frames: list[FrameType] | None) -> Graph:
    """The pass as a script has it when it calls `backward()` from the innermost of `frames`."""
    tracer.flush()
    values = topological(output)
    graph = freeze_with_code(values, held_nodes(frames or [], tracer.value_of))
    if frames is None:
        return replace(graph, dropped=frozenset())
    stale = frozenset(graph.find(v) for v in values if v.op is None and v.grad)
    return replace(graph, from_script=True, stale=stale)
