"""Large graphs fold to pictures that can be read, and say what was folded."""

import random

import pytest
from helpers.pictures import assert_tidy, cards, chain, network
from hypothesis import given, settings
from hypothesis import strategies as st

import viz
from microbp import MLP, Value, dot, squared_error, total


def folded(output, **options):
    figure = viz.draw(output, **options).figure
    assert_tidy(figure)
    return [card.caption for card in figure.cards], " ".join(figure.notes)


def test_a_small_network_is_not_folded():
    captions, notes = folded(network([2, 2, 1])[1])
    assert len(captions) == 19 and "Folded" not in notes


def test_a_larger_one_folds_by_neuron_with_units_in_order():
    diagram = viz.draw(network([2, 10, 10, 1])[1])
    assert len(diagram.figure.cards) == 25 and "by neuron" in diagram.figure.notes[-1]
    for layer in "qr":
        heights = [cards(diagram)[f"y_{layer}{j}"].y for j in range(1, 11)]
        assert heights == sorted(heights)


def test_a_wide_one_folds_by_layer():
    captions, notes = folded(network([784, 30, 10])[1])
    assert {"784 inputs", "23,520 weights", "30 biases", "30 sigmoid", "10 targets"} <= set(
        captions
    )
    assert len(captions) == 9 and "by layer" in notes


def test_a_hundred_samples_fold_by_sample():
    net, J = network([2, 16, 16, 1], samples=100)
    diagram = viz.draw(J, digits=2)
    captions, notes = folded(J)
    assert captions.count("16 sigmoid × 100") == 2 and len(captions) < 16
    assert "100 samples" in notes and "by layer" in notes
    J.backward()
    grads = net.get_grads()[1][0]
    (weights,) = [card for card in diagram.figure.cards if card.caption == "256 weights"]
    shown = [float(x) for x in weights.rows["grad"].replace("−", "-").split(" … ")]
    assert shown == pytest.approx([grads.min(), grads.max()], rel=0.05)


def test_a_weight_penalty_leaves_each_layers_weights_apart():
    net, J = network([2, 16, 16, 1], samples=5)
    captions, _ = folded(J + 0.01 * sum(w * w for w in net.parameters()))
    assert {"32 weights", "256 weights", "16 biases", "337 mul"} <= set(captions)


def test_neurons_built_by_hand_fold_too():
    xs = [Value(0.1 * i, role="input") for i in range(3)]
    for width in (5, 5, 1):
        xs = [sum((Value(0.3) * x for x in xs), Value(0.1)).tanh() for _ in range(width)]
    captions, notes = folded((xs[0] - 1) ** 2)
    assert captions.count("tanh") == 11 and "mul" not in captions and "by neuron" in notes


def test_the_terms_of_any_sum_are_overlaid():
    w = Value(1, label="w")
    captions, notes = folded(sum((w * Value(i) - 1) ** 2 for i in range(500)) / 500)
    assert "500 square" in captions and "500 terms" in notes


def test_a_chain_folds_its_middle_but_not_the_active_step():
    captions, notes = folded(chain(100))
    assert "94 nodes" in captions and "94 of 102 nodes" in notes
    figure = viz.draw(chain(100), step=50).figure
    assert [card.rows["value"] for card in figure.cards if card.mood == "lit"] == ["51"]


def test_unfolded_a_far_leaf_is_drawn_again_so_that_no_link_is_long():
    figure = viz.draw(chain(100), fold="none").figure
    assert sum(card.caption == "again" for card in figure.cards) == 99
    assert max(link.target.x - link.source.x for link in figure.links) < 250


def test_a_deep_chain_does_not_recurse():
    assert "49,994 nodes" in folded(chain(50_000))[0]


def test_many_leaves_share_a_stack_and_a_nan_among_them_shows():
    leaves = [Value(i) for i in range(999)] + [Value(float("nan"))]
    stack, _ = viz.draw(total(leaves)).figure.cards
    assert (stack.caption, stack.rows["value"]) == ("1,000 inputs", "0 … 998, NaN")


def test_a_highlighted_weight_keeps_its_own_card():
    net, J = network([20, 20, 2])
    lit = viz.draw(J, highlight=net.layers[0].neurons[3].w[7])
    assert cards(lit)["w_d8q4"].mood == "lit"
    assert "399 weights" in [card.caption for card in lit.figure.cards]


@pytest.mark.parametrize(("fold", "count"), [("none", 19), ("neuron", 7), ("layer", 9)])
def test_a_fold_can_be_chosen(fold, count):
    assert len(folded(network([2, 2, 1])[1], fold=fold)[0]) == count


def test_a_recurrent_network_is_not_tied_in_a_loop():
    net, h, losses = MLP([3, 3], seed=0), [0.1, 0.2, 0.3], []
    for _ in range(40):
        h = net(h)
        losses.append(squared_error(h, [0, 0, 1]))
    captions, notes = folded(sum(losses))
    assert len(captions) < 40 and "feeds itself" in notes


@pytest.mark.parametrize("fold", ["none", "neuron"])
def test_too_many_edges_are_refused_with_advice(fold):
    with pytest.raises(ValueError, match=r"limit is 1,500.*fold='auto'"):
        viz.draw(network([2, 50, 50, 1])[1], fold=fold)


@settings(max_examples=40, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from([3, 12, 40, 300]), st.sampled_from(["LR", "TB"]))
def test_any_graph_draws_tidily_and_forwards(seed, size, direction):
    rng = random.Random(seed)
    nodes = [Value(rng.uniform(-1, 1)) for _ in range(1 + size // 4)]
    for _ in range(size):
        a, b, c = nodes[-rng.randint(1, min(3, len(nodes)))], *rng.choices(nodes, k=2)
        nodes.append(rng.choice([a + b, a * b, a.tanh(), a.relu(), a / 2, dot([a, b], [c, a], b)]))
    output = total(nodes[-1 - size // 3 :]) if seed % 2 else nodes[-1]
    figure = viz.draw(output, direction=direction, step=seed % 2).figure
    assert_tidy(figure)
    assert len(figure.cards) < 200
    for link in figure.links:
        a, b = link.source, link.target
        assert a.x < b.x if direction == "LR" else a.y < b.y
