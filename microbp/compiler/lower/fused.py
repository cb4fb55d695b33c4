"""The rules that stay whole in the scalar program, because one step is faster than their several.

They are known by their traced text and not by their op. Any other rule, including one that replaces
these later on, is spelt out call by call.
"""

from collections.abc import Iterator

from microbp import ops
from microbp.compiler.trace.op_table import table_tracer
from microbp.compiler.trace.rules import Rules, RuleTracer, TracedRule
from microbp.support import stable
from microbp.support.operand import Op


def _traced(fused_ops: tuple[Op, ...]) -> Iterator[Rules]:
    tracer = table_tracer()
    for op in fused_ops:
        try:
            yield tracer.rules(op, len(op.partials))
        except Exception:
            continue  # a broken replacement is reported only where its op is used


_VALUE_ONLY = list(_traced((ops.relu, ops.maximum, ops.minimum)))
_FUNCTIONS = (ops.square, ops.absolute, ops.sqrt, ops.log, ops.log1p, ops.sin, ops.cos)
_WITH_SLOPE = list(_traced((*_FUNCTIONS, ops.sigmoid, ops.tanh, ops.softplus)))

# The forward rules, as an ordered set.
FUSED = dict.fromkeys(
    rules.forward for rules in _VALUE_ONLY + _WITH_SLOPE if isinstance(rules.forward, TracedRule)
)
MAXIMUM = RuleTracer(own_primitives=True).trace(stable.maximum, 2)
# For a function of one input, the partial that one step gives together with the value.
FUSED_SLOPES = {rules.forward: rules.partials[0] for rules in _WITH_SLOPE}
# Higher derivatives make these slopes on their own. Each comes free with its function's value.
SLOPE_OF = {
    slope.forward: rules.forward
    for op in (ops.sigmoid, ops.tanh)
    for rules, slope in zip(_traced((op,)), _traced((ops.OPS[f"{op}_slope"],)))
    if op.partials == (slope.op.forward,)
}
