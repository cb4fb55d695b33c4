import pytest
from helpers import by_hand

from microbp import MLP, Value, snapshot, squared_error, tanh
from microbp.check.slips import SLIPS, name_slips, wrong_answers, wrong_pass, wrong_passes
from microbp.graph import replay

SIZES = [[2, 2, 2], [3, 3, 3], [1, 2, 2, 2]]
BY_HAND = ["sign", "factor", "no-slope", "slope-of-output", "updated-weights", "no-transpose",
           "wrong-layer", "overwrite", "no-upstream", "no-seed", "sum-for-mean"]  # fmt: skip


def passes(sizes, samples=1, **how):
    """A network's graph, and its weights' gradients as they are worked by hand."""
    net = MLP(sizes, seed=1)
    X = [[0.4 + 0.3 * i - 0.9 * k for i in range(sizes[0])] for k in range(samples)]
    T = [[0.1 + 0.3 * j + 0.1 * k for j in range(sizes[-1])] for k in range(samples)]
    losses = [squared_error(net(x), t) for x, t in zip(X, T)]
    graph = snapshot(sum(losses) / samples if samples > 1 else losses[0])
    rows = [[*(x for row in X + T for x in row), 0.5]]
    rows += [[w.data for w in n.parameters()] for layer in net.layers for n in layer.neurons]
    weights = [graph.find(w) for layer in net.layers[::-1] for w in layer.parameters()]
    answers = by_hand.network(rows, sizes, ["sigmoid"] * 3, samples=samples, **how)
    return graph, dict(zip(weights, answers[-2 * len(weights) :]))


def named(graph, theirs, **known):
    return [wrong.slip.id for wrong in name_slips(graph, theirs, **known)]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
@pytest.mark.parametrize("slip", BY_HAND)
def test_a_planted_slip_is_named_first(sizes, slip):
    graph, theirs = passes(sizes, 3 if slip == "sum-for-mean" else 1, slips=[slip])
    assert named(graph, theirs, lr=0.5)[0] == slip


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_gradients_that_were_never_cleared_need_the_earlier_pass(sizes):
    graph, right = passes(sizes)
    earlier = {w: 0.01 * w.order for w in right}
    theirs = {w: right[w] + earlier[w] for w in right}
    assert named(graph, theirs) == []
    assert named(graph, theirs, earlier=earlier) == ["stale-gradient"]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_right_gradients_and_unknown_errors_get_no_slip(sizes):
    graph, right = passes(sizes)
    assert named(graph, right, lr=0.5) == []
    for w in right:
        assert named(graph, {**right, w: 1.3 * right[w]}, lr=0.5) == []


def test_mazurs_published_loss_comes_from_updating_too_soon():
    net = MLP([2, 2, 2])
    net.set_weights([([[0.15, 0.2], [0.25, 0.3]], 0.35), ([[0.4, 0.45], [0.5, 0.55]], 0.6)])
    graph = snapshot(squared_error(net([0.05, 0.1]), [0.01, 0.99]), net.parameters(biases=False))
    grads = wrong_pass(graph, "updated-weights", lr=0.5).grads
    after = replay(graph, {w: w.value - 0.5 * grads[w] for w in graph.weights})
    assert round(after[graph.output], 9) == 0.291027924


def test_a_sigmoid_made_of_several_operations_has_one_slope():
    w, x = Value(0.5, label="w"), Value(2.0, label="x")
    graph = snapshot(1 / (1 + (-(w * x + 0.2)).exp()))
    y = graph.output.value
    again = by_hand.sigmoid(y, by_hand.exact)
    assert wrong_pass(graph, "no-slope").grads[graph.find(w)] == pytest.approx(2)
    grad = wrong_pass(graph, "slope-of-output").grads[graph.find(w)]
    assert grad == pytest.approx(2 * again * (1 - again))


@pytest.mark.parametrize("slip", ["overwrite", "revisit", "no-transpose", "sum-for-mean"])
def test_a_slip_that_cannot_show_says_what_it_needs(slip):
    with pytest.raises(ValueError, match=SLIPS[slip].needs):
        wrong_pass(snapshot(tanh(Value(0.5) * 3)), slip)


def test_exponentially_many_paths_are_not_followed():
    y = Value(0.5)
    for _ in range(200):
        y = tanh(y) + y
    assert list(wrong_passes(snapshot(y), ["revisit"])) == []


def test_the_wrong_answers_to_one_question():
    x = Value(3.0)
    graph = snapshot(x * x)
    found = wrong_answers(wrong_passes(graph), lambda grads: grads[graph.find(x)], 6.0)
    pairs = {(number, wrong.slip.id) for number, wrong in found}
    assert {(-6, "sign"), (12, "factor"), (3, "overwrite"), (0, "no-seed")} <= pairs
    assert 6 not in dict(pairs)
