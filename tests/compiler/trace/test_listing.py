"""A graph as a `Trace`."""

import math

from compiler.helpers import listed, values

from microbp import Value, dot, ops


def test_every_reference_lies_in_its_own_range():
    w, frozen = values(2)
    trace, fixed = listed(lambda x: (w * x[1] + frozen) / 3, 2, [w])
    assert [*trace.inputs, *trace.results, *trace.shared] == list(range(8))
    assert trace.operations == ((ops.multiply, (5, 1)), (ops.add, (2, 6)), (ops.divide, (3, 7)))
    assert (list(trace.weights), trace.constants(), trace.outputs) == ([5], {7: 3.0}, (4,))
    assert fixed[0] is frozen and fixed[1] == 3


def test_traces_compare_by_value_whatever_the_weights_hold():
    def traced(number, constant):
        w = Value(number)
        return listed(lambda x: (w * x[0]).sigmoid() + constant, 1, [w])[0]

    assert len({traced(1, math.nan), traced(2, math.nan)}) == 1
    assert len({traced(1, 0.0), traced(1, -0.0), traced(1, 1.0)}) == 3


def test_a_constant_is_listed_once():
    assert listed(lambda x: x[0] * 2 + Value(2) + 2.0, 1)[1] == [2.0]


def test_uses_weights():
    w, frozen = values(2)
    assert listed(lambda x: w, 1, [w])[0].uses_weights()
    assert listed(lambda x: x[0] - w, 1, [w])[0].uses_weights()
    assert not listed(lambda x: x[0] - frozen, 1, [w])[0].uses_weights()


def test_rules_are_listed_for_each_op_and_length_but_not_for_sums():
    def f(x):
        return ops.total([ops.logsumexp(x), ops.logsumexp(x[:2]), ops.logsumexp(x[1:]), dot(x, x)])

    rules = listed(f, 3)[0].rules
    assert [(r.op, r.arity) for r in rules] == [(ops.log_sum_exp, 3), (ops.log_sum_exp, 2)]
