"""Rules become data, and a compiled function keeps the ones that it was traced with."""

import functools
import math

import numpy as np
import pytest
from compiler.helpers import values
from pytest import approx

import microbp
from microbp import Value, define_op, ops
from microbp.compiler.trace.op_table import table_tracer
from microbp.compiler.trace.rules import RuleTracer, TracedRule
from microbp.support import stable


def on_floats(f, numbers):
    return f.replay(numbers, on_floats)[0] if isinstance(f, TracedRule) else f(*numbers)


def assert_compiles_as_it_runs(f, point):
    xs = list(map(Value, point))
    y = f(xs)
    y.backward()
    value, gradient = microbp.compile(f, len(point)).value_and_grad(point)
    assert [value, *gradient] == approx([y.data, *(x.grad for x in xs)], rel=1e-13)
    return [value, *gradient]


def test_a_rule_reads_as_its_calls():
    rule = RuleTracer().trace(lambda a, b: [2 * a - b, 1], 2)
    assert rule.text == "{v0, v1: v2 = mul(2.0, v0); v3 = sub(v2, v1); v3, 1.0}"


@pytest.mark.parametrize("op", ops.OPS.values(), ids=str)
def test_replaying_gives_what_the_rules_give(op):
    point = [0.3, 0.7, 0.2, 0.6, 0.9][: len(op.partials) + op.lists]
    rules, y = RuleTracer().rules(op, len(point)), op.value(point)
    slopes = [d for rule in rules.partials for d in rule.replay([*point, y], on_floats)]
    assert on_floats(rules.forward, point) == approx(y, rel=1e-15)
    assert slopes == approx(op.slopes(point, y), rel=1e-15)
    assert [on_floats(gate, point) for gate in rules.gates] == [g(*point) for g in op.gates]


@pytest.mark.parametrize(
    "rule",
    [lambda a: a if a > 0 else 0, math.exp, np.exp, round, lambda a: a % 2, {1: 2}.get],
)
def test_a_rule_that_needs_the_number_is_refused(rule):
    with pytest.raises(TypeError, match=r"in a rule of op 'odd': this function branches.*where"):
        RuleTracer().rules(define_op("odd", lambda a: rule(a), lambda a, y: 1), 1)


def test_a_variable_that_changes_after_tracing_spoils_nothing():
    k = [2.0]
    scaled = define_op("scaled", lambda a: k[0] * a * a, lambda a, y: 2 * k[0] * a)

    def compiled():
        return microbp.compile(lambda x: scaled(x[0]), 1)

    f = compiled()
    assert f([3]) == 18
    k[0] = 5.0
    assert f.value_and_grad([3]) == (18, [12])
    assert compiled().value_and_grad([3]) == (45, [30])
    k[0] = 2.0
    assert compiled().value_and_grad([3]) == (18, [12])


def test_a_partial_may_call_its_own_op():
    grow = define_op("grow", lambda a: microbp.exp(a), lambda a, y: grow(a))
    assert_compiles_as_it_runs(lambda x: grow(x[0]), [0.4])


@pytest.mark.parametrize(
    ("owner", "name", "replacement"),
    [
        (ops.relu, "forward", lambda a: ops.where(a <= 0, 0.1 * a, a)),
        (ops.relu, "gates", ()),
        (ops.tanh, "forward", lambda a: a / (1 + abs(a))),
        (ops.tanh, "partials", ops.sigmoid.partials),
        (ops.add, "partials", ops.subtract.partials),
        (ops.multiply, "partials", ops.multiply.partials[::-1]),
        (ops.weighted_sum, "forward", lambda a, b, c: a[0] * b[0] + c),
        (ops.plain_sum, "partials", (lambda a, y: [2.0] * len(a),)),
        (stable, "sigmoid_slope", lambda a, y: 0.125),
    ],
)
def test_a_replaced_rule_is_followed(monkeypatch, owner, name, replacement):
    w = values(2)

    def f(x):
        by_hand = w[0] * x[0] + w[1] * x[1]
        return ops.total([by_hand.tanh(), microbp.dot(w, x).relu(), x[0] * x[1]])

    before = assert_compiles_as_it_runs(f, [0.5, -2.0])
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, replacement)
        assert assert_compiles_as_it_runs(f, [0.5, -2.0]) != before
    assert assert_compiles_as_it_runs(f, [0.5, -2.0]) == before


def test_a_replaced_primitive_is_refused_inside_another_rule(monkeypatch):
    monkeypatch.setattr(ops.exp, "forward", lambda a: 1 + a)
    assert microbp.compile(lambda x: x[0].exp(), 1)([2]) == 3
    with pytest.raises(TypeError, match="'sigmoid': it uses exp, whose forward rule has been"):
        microbp.compile(lambda x: x[0].sigmoid(), 1)


def test_a_wrapper_does_not_pass_for_the_rule_that_it_wraps(monkeypatch):
    wrapper = functools.wraps(ops.negate.forward)(lambda a: 1 - a)
    monkeypatch.setattr(ops.negate, "forward", wrapper)
    assert microbp.compile(lambda x: -x[0], 1)([3]) == -2


def test_the_table_is_traced_once_while_it_stays_the_same(monkeypatch):
    assert table_tracer() is table_tracer()
    monkeypatch.setattr(ops.relu, "partials", (lambda a, y: 2.0,))
    assert table_tracer() is not table_tracer()
