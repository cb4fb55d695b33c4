"""Paths: all of them, largest first, and the largest at once."""

import math

import pytest
from helpers.graphs import graphs, leaves, mazur
from hypothesis import assume, given, settings

from microbp import Value, paths


def every_product(node, leaf):
    if node is leaf:
        return [1.0]
    pairs = zip(node.inputs, node.local_grads, strict=True)
    return [p * d for x, d in pairs for p in every_product(x, leaf)]


@settings(max_examples=200)
@given(graphs(size=6))
def test_products_come_in_order_and_sum_to_the_gradient(graph):
    J, (x, *_) = graph
    expected = every_product(J, x)
    assume(J.data == J.data and all(p == 0 or 1e-100 < abs(p) < 1e100 for p in expected))
    found = list(paths(J, x))
    J.backward()
    assert paths(J, x).count == len(found)
    sizes = [abs(path.product) for path in found]
    assert sizes == pytest.approx(sorted(map(abs, expected), reverse=True), rel=1e-9, abs=1e-100)
    assert sum(path.product for path in found) == pytest.approx(x.grad, abs=1e-12 * sum(sizes))
    assert all(path.nodes[0] is x and path.nodes[-1] is J for path in found)


def test_mazurs_first_weight():
    J, _ = mazur()
    found = paths(J, "w_d1q1")
    assert str(found[0]).startswith("w_d1q1 → s_q1 → y_q1 → s_p1 → z_p1 → J: 0.05 × 0.2413 × 0.4")
    assert sum(path.product for path in found) == pytest.approx(0.000438568, abs=1e-9)


def test_two_to_the_hundred():
    y = x = Value(1.0)
    for _ in range(100):
        y = 0.5 * y + 0.25 * y
    found = paths(y, x)
    assert found.count == 2**100
    assert [path.product for path in found[:3]] == [0.5**100, 0.5**101, 0.5**101]
    assert len(str(found).splitlines()) == 12


def test_ties_go_depth_first():
    y = x = Value(1.0)
    for _ in range(100):
        y = y + y
    found = paths(y, x)
    assert [next(found).positions[:2] for _ in range(4)] == [(0, 0), (1, 0), (0, 1), (1, 1)]


def test_order_survives_underflow():
    (x,) = leaves(x=1)
    small, smaller = x * 1e-200 * 1e-200, x * 1e-200 * 1e-250
    assert paths(smaller + small, x)[0].nodes[-2] is small


def test_closed_gates_and_missing_paths():
    x, other = leaves(x=0, other=1)
    J = (x**0.5 - 1).relu() + x
    first, second = paths(J, x)
    assert (first.product, second.product, second.closed) == (1, 0, True)
    assert math.inf in second.factors and "closed" in str(second)
    assert list(paths(J, other)) == [] and "does not depend" in str(paths(J, other))
    assert [path.product for path in paths(x, x)] == [1]
    with pytest.raises(TypeError, match="Value"):
        paths(J, 3.0)
