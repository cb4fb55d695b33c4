"""microbp.testing: check_engine, check_op and the printed form of a graph."""

import math

import pytest
from helpers import students
from hypothesis import find

import microbp
from microbp import Value, define_op, grad
from microbp.testing import Fault, check_engine, check_op, expressions


def test_correct_engines_pass_on_the_ops_they_have():
    passed = check_engine(students.Scalar)
    assert passed.ok
    assert " ".join(passed.ops) == "add mul sub div pow neg square exp tanh relu"
    assert "x**3" in str(passed)
    assert "x**y" not in str(passed)
    assert {"sigmoid", "detach"} < set(check_engine(Value).ops)


def test_an_engine_with_two_operators_and_no_constants():
    class Bare:
        def __init__(self, data, parents=()):
            self.data, self.grad, self.parents = data, 0, parents

        def __add__(self, other):
            return Bare(self.data + other.data, [(self, 1), (other, 1)])

        def backward(self, flow=1):
            self.grad += flow
            for parent, slope in self.parents:
                parent.backward(flow * slope)

    assert check_engine(Bare).ops == ["add"]


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    ("cls", "formula", "slip"),
    [
        (students.Overwrites, "J = x + x", "`+=`"),
        (students.Recurses, "h1 = -x; J = h1 + h1", "topological order"),
        (students.BreadthFirst, None, "topological order"),
        (students.FlippedRsub, "J = 1 - x", "__rsub__"),
        (students.WrongTanh, "J = tanh(x)", "local derivative of tanh"),
        (students.NoChainRule, None, ""),
        (students.Crashes, "J = exp(x)", "raises TypeError"),
    ],
)
def test_classic_slips_are_found_and_shrunk(cls, formula, slip, seed):
    with pytest.raises(Fault) as caught:
        check_engine(cls, seed=seed)
    e = caught.value.expression
    assert e.formula == formula if formula else len(e.steps) <= 3
    assert set(e.point) <= {1, 2}
    assert slip in str(caught.value)
    assert f'microbp step "{e.formula}" x=' in str(caught.value)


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
        (lambda: check_engine(float), "no .data"),
        (lambda: check_engine(Value(1.0)), "class itself"),
        (lambda: check_op(math.sin), "define_op"),
        (lambda: expressions(["sin"]), "list of ops"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(TypeError, match=message):
        call()
