"""Successive updates of a frozen graph are those that `SGD` makes."""

import pytest
from helpers.graphs import leaves, mazur

import microbp as m
from microbp import MLP, SGD, Value, snapshot, squared_error
from microbp.graph import descend

ROWS = [([0.05, 0.95], [0.95]), ([0.95, 0.95], [0.05]), ([0.05, 0.05], [0.05])]


def check(params, losses, momentum, updates):
    """`losses` are functions that take turns. The numbers must agree to the last bit."""
    passes = descend([snapshot(loss()) for loss in losses], 0.9, momentum, updates)
    optimizer = SGD(params, 0.9, momentum)
    for k, (graph, update) in enumerate(passes):
        optimizer.zero_grad()
        (J := losses[k % len(losses)]()).backward()
        optimizer.step()
        assert graph.output.value == J.data and update.number == k + 1
        used = [w for w in params if w in graph]
        assert [update.weights[graph.find(w)] for w in used] == [w.data for w in used]
    assert len(passes) == updates


@pytest.mark.parametrize("momentum", [0, 0.6])
@pytest.mark.parametrize("g", ["sigmoid", "relu"])
@pytest.mark.parametrize("pattern", [False, True])
def test_the_updates_are_sgds(momentum, g, pattern):
    net = MLP([2, 3, 1], g, "linear", seed=2)
    each = [lambda x=x, t=t: squared_error(net(x), t) for x, t in ROWS]
    losses = each if pattern else [lambda: m.total(loss() for loss in each) / 3]
    check(net.parameters(), losses, momentum, 12)


def test_momentum_moves_a_weight_that_a_row_does_not_use():
    a, b = Value(1.0, role="weight"), Value(2.0, role="weight")
    check([a, b], [lambda: a * a * 0.1, lambda: (b - 1) ** 2 * 0.1], 0.5, 5)


def test_mazur_after_many_updates():
    J, net = mazur()
    passes = descend(snapshot(J, net.parameters(biases=False)), 0.5, updates=10_000)
    losses = [update.values[graph.output] for graph, update in (passes[0], passes[-1])]
    assert losses == pytest.approx([0.291027773693599, 3.51018778e-5], rel=1e-8)


def test_a_pass_that_the_graph_does_not_determine_is_refused():
    (w,) = leaves(w=0.1)
    graph = snapshot(w * 3 if w > 0 else w * w)
    assert descend(graph, 1.0)[0].update.values is None
    with pytest.raises(ValueError, match="after update 1: the code branched"):
        descend(graph, 1.0, updates=2)


def test_divergence_is_refused_as_sgd_refuses_it():
    (w,) = leaves(w=30)
    with pytest.raises(ValueError, match="update 2 leaves a weight that is not finite"):
        descend(snapshot(w.exp() + (-w).exp()), 1.0, updates=5)
