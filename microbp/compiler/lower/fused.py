"""The rules that stay whole in the scalar program, because one step is faster than their several.

They are known by their traced text and not by their op. Any other rule, including one that replaces
these later on, is spelt out call by call.
"""

from contextlib import suppress

from microbp import ops
from microbp.compiler.trace.rules import Callee, RuleTracer, TracedRule

_VALUE_ONLY = (ops.relu, ops.maximum, ops.minimum)
_WITH_SLOPE = (
    *(ops.square, ops.absolute, ops.sqrt, ops.log, ops.log1p, ops.sin, ops.cos),
    *(ops.sigmoid, ops.tanh, ops.softplus),
)


def _trace_fused() -> tuple[dict[TracedRule, int], dict[Callee, TracedRule]]:
    tracer, arities, slopes = RuleTracer(), {}, {}
    for op in (*_VALUE_ONLY, *_WITH_SLOPE):
        with suppress(Exception):  # a broken replacement is reported only where its op is used
            rules = tracer.rules(op, len(op.partials))
            if isinstance(rules.forward, TracedRule):
                arities[rules.forward] = rules.arity
            if op in _WITH_SLOPE:
                (slopes[rules.forward],) = rules.partials
    return arities, slopes


# Forward rules with their arities; and for a function of one input, the partial that one step
# gives together with the value.
FUSED, FUSED_SLOPES = _trace_fused()
