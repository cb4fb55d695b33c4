"""Properties of random graphs with shared nodes."""

import random
from collections import Counter

import numpy as np
import pytest
from helpers.agreement import ENGINES, assert_engines_agree, backward, bulk
from hypothesis import given, settings
from hypothesis import strategies as st

from microbp import Value, grad, gradcheck, hessian, jvp, where
from microbp.ops import OPS, detach, multiply
from microbp.testing import Expression, expressions, random_expression
from microbp.testing.graphs import Assignment, smooth, tame

# With detach, the "gradient" is the gradient of no one function, so its Hessian is not symmetric.
ATTACHED = [op for op in OPS.values() if op is not detach]


@given(expressions())
def test_reverse_forward_compiled_and_mpmath_agree(e):
    assert_engines_agree(e)


def test_they_agree_on_larger_graphs_that_use_every_op():
    rng = random.Random(0)
    drawn = [random_expression(rng, max_inputs=4, max_steps=25) for _ in range(150)]
    for e in drawn:
        assert_engines_agree(e)
    assert {step.op for e in drawn for step in e.steps} == set(OPS.values())
    assert sum(max(e.uses.values()) > 1 for e in drawn) > 100


def test_the_agreement_test_can_fail(monkeypatch):
    e = Expression((2.0, 3.0), (Assignment(multiply, (0, 1)),))
    monkeypatch.setattr(multiply, "partials", (lambda a, b, y: b * (1 + 1e-9), lambda a, b, y: a))
    with pytest.raises(AssertionError, match="backward is off"):
        assert_engines_agree(e, [backward])


@given(expressions(corners=True))
def test_the_engines_treat_corners_alike(e):
    for engine in ENGINES[1:3]:
        assert engine(e) == pytest.approx(backward(e), abs=1e-13 * bulk(e))


@given(expressions(), expressions(), st.floats(-9, 9), st.floats(-9, 9))
def test_the_gradient_is_linear(f, g, a, b):
    n = len(f.point)
    both = grad(lambda x: a * f(x[:n]) + b * g(x[n:]) + b * f(x[:n]))([*f.point, *g.point])
    apart = [*((a + b) * np.array(grad(f)(f.point))), *(b * np.array(grad(g)(g.point)))]
    assert both == pytest.approx(apart, abs=1e-12 * (bulk(f) + bulk(g)))


@given(expressions(), st.data())
def test_a_tangent_is_the_gradient_along_it(e, data):
    v = [data.draw(st.floats(-9, 9)) for _ in e.point]
    assert jvp(e, e.point, v)[1] == pytest.approx(np.dot(grad(e)(e.point), v), abs=1e-12 * bulk(e))


@settings(max_examples=60)
@given(expressions(ATTACHED, max_inputs=4))
def test_hessians_are_symmetric_and_match_differences_of_the_gradient(e):
    H = np.array(hessian(e)(e.point))
    assert abs(H - H.T).max() <= 1e-11 * max(bulk(e), abs(H).max())
    assert gradcheck(lambda x: grad(e)(x)[0], e.point).verdict != "wrong"


def test_gradcheck_passes_correct_graphs():
    rng = random.Random(1)
    drawn = (random_expression(rng, accept=tame) for _ in range(1500))
    verdicts = Counter(gradcheck(e, e.point).verdict for e in drawn)
    assert verdicts["wrong"] == 0
    assert verdicts["ok"] >= 0.95 * verdicts.total()


def test_a_graph_is_not_drawn_where_a_moving_condition_switches_sides():
    x = Value(0.0)
    assert not smooth(where(x, 1.0, x.exp()))  # both sides are 1, but their slopes differ
    assert smooth(where(x > 1, 1.0, x.exp()))
    assert smooth(where(x + 1, 1.0, x.exp()))
