"""The scalar program: sharing, simplifying and grouping."""

import math

import pytest

from microbp import ops
from microbp.compiler.lower.scalars import COLUMN, SUM, ScalarProgram
from microbp.compiler.trace.rules import RuleTracer


@pytest.fixture
def program():
    return ScalarProgram()


@pytest.fixture
def x(program):
    return [program.new(COLUMN, (), 0) for _ in range(4)]


def test_each_computation_exists_once(program, x):
    assert x[0] * x[1] is x[0] * x[1]
    assert program.scalar(math.nan) is program.scalar(math.nan)
    assert program.scalar(0.0) is not program.scalar(-0.0)


def test_like_steps_share_a_group_that_follows_their_operands(x):
    a, b = x[0] * x[1], x[2] * x[3]
    assert a.group == b.group < (a * b).group
    assert len({a.group, (x[0] - x[1]).group, (x[0] * 2.0).group}) == 3


def test_only_exact_simplifications_are_made(program, x):
    assert 1.0 * x[0] is x[0]
    assert program.apply(ops.select, [0.0, x[0], x[1]]) is x[1]
    assert program.apply(ops.exp, [0.0]) == 1.0
    assert (x[0] * 0.0).kind is ops.multiply  # x may be infinite
    assert (x[0] + 0.0).kind is ops.add  # x may be −0.0


def test_small_whole_powers_are_products(x):
    assert (x[0] ** 3.0).args[0] is x[0] ** 2.0
    assert [(x[0] ** n).kind for n in (-1.0, 2.5, 9.0)] == [ops.divide, ops.power, ops.power]


def test_a_long_sum_is_one_step(program, x):
    assert [program.total(terms).kind for terms in (x[:3], x)] == [ops.add, SUM]


def test_only_fused_rules_stay_whole(program, x):
    sigmoid = RuleTracer().forward(ops.sigmoid, 1)
    other = RuleTracer().trace(lambda a: a * a - a, 1)
    assert program.apply(sigmoid, x[:1]).kind == sigmoid
    assert program.apply(other, x[:1]).kind is ops.subtract
