"""Every op in the table, against mpmath and against its own differences. None is named here."""

import math
import random
from functools import partial

import numpy as np
import pytest
from helpers import reference
from helpers.accuracy import BOUND, cases, compiled, eager, misses
from helpers.reference import mp

import microbp
from microbp import Value, grad, gradcheck
from microbp.ops import OPS, detach
from microbp.testing import check_op
from microbp.testing.graphs import arity, smooth, tame

every_op = pytest.mark.parametrize("op", OPS.values(), ids=list(OPS))
COUNT = 300


def plain_points(op, count, seed=0, accept=smooth):
    """Points of moderate size, inside the op's domain and off its corners."""
    rng, found = random.Random(seed), []
    while len(found) < count:
        point = [rng.choice((0.0, 1.0, *(rng.uniform(-3, 3) for _ in range(4))))
                 for _ in range(arity(op, 2))]  # fmt: skip
        if accept(op(*map(Value, point))) and not (op.corner and op.corner(*point) == 0):
            found.append(point)
    return found


@every_op
@pytest.mark.parametrize("engine", [eager, compiled])
def test_value_and_partials_match_mpmath_over_the_whole_range(op, engine):
    found, judged = misses(op, engine, cases(op, COUNT))
    assert not found
    assert judged > COUNT / 2


@pytest.mark.parametrize("op", [op for op in OPS.values() if arity(op, 2) == 2], ids=str)
@pytest.mark.parametrize("side", [0, 1])
def test_a_constant_operand_is_as_accurate(op, side):
    """The compiler may simplify around a constant, as in x**3 or x / 2."""
    for constant in (0.0, 1.0, -1.0, 2.0, 3.0, 0.5, 1e-310):

        def f(x, c=constant):
            return op(c, x[0]) if side else op(x[0], c)

        known = [case for case in cases(op, COUNT) if case[0][1 - side] == constant]
        if not known:
            continue
        fast = microbp.compile(f, 1).value_and_grad(np.array([[p[side]] for p, _ in known]))
        for (point, exact), value, (slope,) in zip(known, *fast, strict=True):
            y = f([Value(point[side])])
            pairs = [(exact[0], value), (exact[0], y.data)]
            if exact[0][0] == exact[0][0] and not (op.corner and op.corner(*point) == 0):
                pairs += [(exact[1 + side], slope), (exact[1 + side], y.local_grads[0])]
            for (right, size), got in pairs:
                if 2.3e-308 < abs(right) <= size < 1.79e308:
                    assert abs(got - right) <= BOUND * size, point


@every_op
def test_the_printed_partials_are_derivatives_of_the_printed_value(op):
    """This ties the reference's partials to nothing but the op's definition."""
    for point in plain_points(op, 8):
        with mp.workprec(300):
            slopes = reference.differences(partial(reference.value, op), point)
        printed = [float(exact) for exact, _ in reference.value_and_partials(op, point)[1:]]
        expected = [0.0] if op is detach else [float(d) for d in slopes]
        assert printed == pytest.approx(expected, rel=1e-15, abs=1e-25)


@every_op
def test_derivatives_up_to_the_fourth_match_mpmath(op):
    for k, point in enumerate(plain_points(op, 6, seed=1)):
        v = [random.Random(k + i).uniform(0.5, 1.5) * (-1) ** i for i in range(len(point))]

        def f(t, op=op, point=point, v=v):
            return op(*(a + t * d for a, d in zip(point, v, strict=True)))

        with mp.workprec(100):
            exact = list(mp.diffs(partial(f, op=lambda *x: reference.value(op, x)), 0, 4))
        for order in range(1, 5):
            f = grad(f)
            expected = 0.0 if op is detach else float(exact[order])
            assert f(0.0) == pytest.approx(expected, rel=1e-11, abs=1e-12), (point, order)


@every_op
def test_a_nan_is_never_hidden_in_a_number(op):
    """Only a test, or a choice of the other side, may turn a NaN into a number."""
    point = [math.nan] * arity(op, 2)
    for engine in (eager, compiled):
        ((y, *_),) = engine(op, [point])
        assert math.isnan(y) or set(op.partial_formulas) == {"0"}


@pytest.mark.parametrize("op", [op for op in OPS.values() if op.corner], ids=str)
def test_at_a_corner_the_slope_lies_between_the_two_sides(op):
    point = [0.0] * arity(op, 1)
    (at_corner,), (fast,) = eager(op, [point]), compiled(op, [point])
    assert at_corner == fast
    for i in range(len(point)):
        sides = [[*point[:i], h, *point[i + 1 :]] for h in (-1e-9, 1e-9)]
        low, high = sorted(result[1 + i] for result in eager(op, sides))
        assert low <= at_corner[1 + i] <= high


@every_op
def test_check_op_passes(op):
    assert check_op(op).ok


def scaled(rule, factor):
    def wrong(*inputs):
        slope = rule(*inputs)
        return [factor * d for d in slope] if isinstance(slope, (list, tuple)) else factor * slope

    return wrong


# A partial that is 0 everywhere has no sign to flip and no size to change.
RULES = [(op, i) for op in OPS.values() for i, f in enumerate(op.partial_formulas) if f != "0"]


@pytest.mark.parametrize(("op", "i"), RULES, ids=str)
@pytest.mark.parametrize(("factor", "slip"), [(-1, "flipped sign"), (1.001, "1.001 times")])
def test_a_planted_fault_is_caught_and_named(op, i, factor, slip, monkeypatch):
    points, rules = plain_points(op, 20, accept=tame), list(op.partials)
    rules[i] = scaled(rules[i], factor)
    monkeypatch.setattr(op, "partials", tuple(rules))

    assert misses(op, eager, cases(op, COUNT))[0]
    with pytest.raises(AssertionError, match=f"The rule of {op.name} "):
        check_op(op)

    def buried(x):
        return microbp.sin(0.3 * op(*x)) + microbp.tanh(x[0])

    position = 2 * i if op.lists else i
    checks = [gradcheck(buried, p) for p in points if op(*map(Value, p)).local_grads[position]]
    assert checks
    for check in checks:
        assert check.verdict == "wrong"
        assert check.wrong_ops == [op.name]
    assert any(slip in str(check) for check in checks)
