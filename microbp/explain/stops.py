"""Where a run through the steps stops: at a zero, huge, NaN or wrong gradient."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from microbp.explain.lesson import Lesson
from microbp.explain.nodes import step_of
from microbp.explain.writing import Writer
from microbp.graph import Node
from microbp.graph.contrast import Contrast
from microbp.support.nan import first_nan
from microbp.support.text import figure

HUGE = 1e6
STOPS = {"zero": "zero", "huge": f"huge (over {HUGE:,.0f})", "nan": "NaN", "wrong": "wrong"}
_TESTS: dict[str, Callable[[float], bool]] = {
    "zero": lambda g: g == 0,
    "huge": lambda g: abs(g) > HUGE,
    "nan": math.isnan,
}


class Stop(NamedTuple):
    step: int  # of the nodes view, counted through all the passes
    input: Node
    reason: str


def _stops(write: Writer, kind: str, start: int) -> Iterator[Stop]:
    graph, words = write.graph, write.words
    if kind == "wrong":
        contrast = graph.rival and Contrast(graph, write.notation.name, write.digits)
        if contrast and (x := contrast.first):
            index = step_of(graph, next(iter(graph.consumers(x)), x))  # which completes x
            if index >= start:
                parting = contrast.parting()
                yield Stop(index, x, parting[0].lower() + parting[1:])
        return
    test = _TESTS[kind]
    for index, node in enumerate(graph.operations[start:], start):
        for flow in write.ledger.flows(index) if node.grad is not None else ():
            x = flow.input
            if kind == "zero" and x in write.data:  # nothing would have used its gradient
                continue
            if test(flow.contribution):
                sent = figure(flow.contribution) if flow.passes else "nothing"
                yield Stop(index, x, f"{words.name(node)} sends {sent} to {words.name(x)}.")
            elif flow.complete and x.grad is not None and test(x.grad):
                yield Stop(index, x, f"{words.gradient(x)} adds up to {figure(x.grad)}.")
    if kind == "nan" and math.isnan(graph.output.value) and graph.operations:
        node = first_nan(graph.nodes)
        if (index := step_of(graph, node)) >= start:
            yield Stop(index, node, f"the forward pass first met NaN in {words.name(node)}.")


def first_stop(lesson: Lesson, kind: str, start: int = 0) -> Stop | None:
    """The first step from `start` on that sends back a gradient of that kind."""
    if kind not in STOPS:
        raise ValueError(f"the pass can run until {', '.join(STOPS)}; not {kind!r}")
    if kind == "wrong" and lesson.graph.rival is None:
        raise ValueError("there is no other pass to compare: give --slip, or your own engine")
    lesson.writer.needs_values()
    before = 0
    for write in lesson.writers:
        if stop := next(_stops(write, kind, max(0, start - before)), None):
            return Stop(before + stop.step, stop.input, f"Stopped: {stop.reason}")
        before += len(write.graph.operations)
    return None
