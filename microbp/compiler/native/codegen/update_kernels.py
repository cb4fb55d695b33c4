"""Kernels that move the weights, by the optimizers' own rules."""

from collections.abc import Callable, Iterator
from math import inf
from typing import Any

from microbp.compiler.native.codegen.interpreter import Frame, kernel
from microbp.compiler.native.codegen.simd import (
    WIDTH,
    Int,
    Pointer,
    Variable,
    Vector,
    code,
    fma,
    forever,
    loop,
    stretches,
    when,
)
from microbp.compiler.trace.rules import RuleTracer, TracedRule
from microbp.ops import sqrt, where
from microbp.support import updates
from microbp.support.operand import Rule
from microbp.support.stable import TINY


def traced_update_rules() -> list[TracedRule]:
    """What `each_rule` and `clip` would write now."""
    tracer = RuleTracer(own_primitives=True)

    def traced(rule: Rule, settings: int, kept: int) -> TracedRule:
        def whole(t: Any, w: Any, g: Any, *rest: Any) -> Any:
            return rule(*rest[:settings], t=t)(w, g, *rest[settings:])

        return tracer.trace(whole, 3 + settings + kept)

    rules = [traced(rule, *counts) for rule, counts in updates.RULES.items()]
    return [*rules, tracer.trace(updates.clipping, 2)]


def each_rule(frame: Frame) -> Iterator[Callable[[Pointer, Vector], None]]:
    """For each update rule, a branch, with a function that applies it to a vector of weights."""
    span, settings = frame.number("span"), frame.job.address("settings")
    for index, (rule, (count, kept)) in enumerate(updates.RULES.items()):
        with when(frame.number("rule").equals(index)):
            step = rule(*map(settings.one, range(count)), t=frame.tile["t"])

            def apply(w: Pointer, g: Vector, step: Rule = step, kept: int = kept) -> None:
                w[0], *state = step(w[0], g, *[w[span * (k + 1)] for k in range(kept)])
                for k, x in enumerate(state):  # state decays into subnormals, which are slow
                    w[span * (k + 1)] = where(abs(x) < TINY, 0.0, x)

            yield apply


def _part(frame: Frame) -> Int:
    return frame.number("parts").equals(1).choose(0, frame.tile["part"])


def _summed(frame: Frame, gradient: Int) -> Callable[[Int], Vector]:
    """Reads the gradients from this offset on, each summed over the parts in a fixed order."""
    stride = frame.number("stride")
    active = frame.number("parts").equals(1).choose(1, frame.tile["active"])
    first = frame.work + (gradient - _part(frame) * stride)

    def read(i: Int) -> Vector:
        total = Variable(first[i])
        with when(active >= 2):
            for other in loop(active, start=1):
                total.set(total.get() + first[i + other * stride])
        return total.get()

    return read


@kernel
def update(frame: Frame, w: Int, gradient: Int, size: Int) -> None:
    """This part's share of `size` weights moves by the mean gradient."""
    share = (size // (2 * WIDTH * frame.number("parts")) + 1) * (2 * WIDTH)
    start, weights, read = share * _part(frame), frame.theta + w, _summed(frame, gradient)
    stop = (start + share).at_most(size)
    with when(start < size):
        for first, last in stretches(stop, start):
            scale = frame.tile["scale"]
            for apply in each_rule(frame):
                for i in loop(last, code.width, first):
                    apply(weights + i, read(i) * scale)


@kernel
def clip(frame: Frame, gradient: Int, n: Int, table: Pointer) -> None:
    """Lowers the gradient's scale to suit `clip_norm`. The table has n stretches (start, size)."""
    read, scale = _summed(frame, gradient), frame.tile["scale"]
    unit, norm = Variable(Vector(1.0)), Variable(Vector(0.0))
    with forever() as leave_if:
        squares = Variable(Vector(0.0))
        for k in loop(2 * n, 2):
            start, size = table.integer(k), table.integer(k + 1)
            for i in loop(size, WIDTH):
                g = (read(start + i) * unit.get()).keep(size - i)
                squares.set(fma(g, g, squares.get()))
        norm.set(sqrt(squares.get().sum()) * scale / unit.get())
        leave_if(((norm.get() < inf) | (unit.get() < 1)).holds().any())
        unit.set(Vector(2.0**-600))  # the squares overflowed, so they are summed again, smaller
    frame.tile["scale"] = scale * updates.clipping(norm.get(), frame.job["clip_norm"])
