"""Sums written term by term become one node."""

from compiler.helpers import listed, values

from microbp import dot, ops
from microbp.compiler.lower.sums import Sum, gather_sums


def gathered(f, width, weights=()):
    trace, _ = listed(f, width, weights)
    return list(gather_sums(trace).values()), trace


def test_a_neuron_by_hand_is_the_same_as_dot():
    w = values(3)
    for f in (lambda x: w[0] * x[0] + x[1] * w[1] + w[2], lambda x: dot(w[:2], x, w[2])):
        nodes, trace = gathered(f, 2, w)
        w0, w1, b = trace.weights
        assert nodes == [Sum((w0, w1), (0, 1), (b,))]


def test_the_order_of_addition_is_kept():
    assert gathered(lambda x: x[2] + x[0] + x[1], 3)[0] == [Sum((), (), (2, 0, 1))]
    assert gathered(lambda x: x[2] + (x[0] + x[1]), 3)[0] == [Sum((), (), (0, 1, 2))]
    nodes, trace = gathered(lambda x: (x[0] + x[1]) + (x[2] + x[3]), 4)
    assert nodes == [Sum((), (), (2, 3)), Sum((), (), (0, 1, trace.results[1]))]


def test_a_sum_that_is_used_twice_stays():
    def f(x):
        s = x[0] + x[1]
        return s + s.exp()

    assert [type(node) is Sum for node in gathered(f, 2)[0]] == [True, False, True]


def test_products_with_constants_are_no_dot():
    *products, last = gathered(lambda x: 2 * x[0] + 3 * x[1], 2)[0]
    assert [node.op for node in products] == [ops.multiply] * 2 and not last.left
