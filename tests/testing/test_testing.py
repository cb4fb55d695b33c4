"""microbp.testing: check_op, and the printed form of a graph."""

import math

import pytest
from hypothesis import find

import microbp
from microbp import define_op, grad
from microbp.testing import Fault, check_op, expressions


def test_check_op():
    cube = define_op("cube", lambda a: a * a * a, lambda a, y: 3 * a * a)
    assert "No second derivative was found wrong" in str(check_op(cube))
    arcsine = define_op("arcsine", math.asin, lambda a, y: 1 / math.sqrt(1 - a * a))
    assert "plain floats only" in str(check_op(arcsine))
    far = define_op("far", lambda a: microbp.sqrt(1 - (a - 777) ** 2), lambda a, y: (777 - a) / y)
    with pytest.raises(Fault, match="points="):
        check_op(far)
    assert check_op(far, points=[776.5, 777.2]).ok


@pytest.mark.parametrize(
    ("forward", "partial", "message"),
    [
        (lambda a: a * abs(a), lambda a, y: 2 * a, "flipped sign"),
        (lambda a: microbp.minimum(a, 6), lambda a, y: 1.0, "slope is 0"),
        (lambda a: a * a, lambda a, y: 2 * getattr(a, "data", a), "second derivative"),
    ],
)
def test_check_op_finds_faults_that_one_easy_point_would_miss(forward, partial, message):
    with pytest.raises(AssertionError, match=message):
        check_op(define_op("mine", forward, partial))


def test_hypothesis_shrinks_expressions():
    e = find(expressions([microbp.sin, microbp.exp]), lambda e: grad(e)(e.point)[0] < 0)
    assert e.formula == "J = sin(x)"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: check_op(math.sin), "define_op"),
        (lambda: expressions(["sin"]), "list of ops"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(TypeError, match=message):
        call()
