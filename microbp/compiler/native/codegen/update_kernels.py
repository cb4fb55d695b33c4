"""Kernels that move the weights, by the optimizers' own rules."""

from collections.abc import Callable, Iterator
from typing import Any

from microbp.compiler.native.codegen.interpreter import Frame, kernel
from microbp.compiler.native.codegen.simd import WIDTH, Int, Pointer, Variable, Vector, loop, when
from microbp.compiler.trace.rules import RuleTracer, TracedRule
from microbp.ops import where
from microbp.support import updates
from microbp.support.operand import Rule
from microbp.support.stable import TINY


def traced_update_rules() -> list[TracedRule]:
    """What `each_rule` would write now."""
    tracer = RuleTracer(own_primitives=True)

    def traced(rule: Rule, settings: int, kept: int) -> TracedRule:
        def whole(t: Any, w: Any, g: Any, *rest: Any) -> Any:
            return rule(*rest[:settings], t=t)(w, g, *rest[settings:])

        return tracer.trace(whole, 3 + settings + kept)

    return [traced(rule, *counts) for rule, counts in updates.RULES.items()]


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


@kernel
def update(frame: Frame, w: Int, gradient: Int, size: Int) -> None:
    """This part's share of `size` weights moves by the mean gradient, summed in a fixed order."""
    share = (size // (2 * WIDTH * frame.number("parts")) + 1) * (2 * WIDTH)
    alone, stride = frame.number("parts").equals(1), frame.number("stride")
    part, active = alone.choose(0, frame.tile["part"]), alone.choose(1, frame.tile["active"])
    start, weights, first = share * part, frame.theta + w, frame.work + (gradient - part * stride)
    scale = frame.tile["scale"]
    with when(start < size):
        for apply in each_rule(frame):
            for i in loop((start + share).at_most(size), WIDTH, start):
                total = Variable(first[i])
                with when(active >= 2):
                    for other in loop(active, start=1):
                        total.set(total.get() + first[i + other * stride])
                apply(weights + i, total.get() * scale)
