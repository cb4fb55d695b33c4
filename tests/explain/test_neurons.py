"""The `neurons` view: short enough for a board, and true line by line."""

import random
import re

import pytest
from helpers.graphs import arithmetic, baydin, leaves, mazur
from helpers.reader import Reader

import microbp as m
from microbp import MLP, Value, snapshot, squared_error, steps
from microbp.explain import Number, Writer

NOTATIONS = ["lecture", "nielsen"]


def results(frames):
    """Each asked number that says which quantity it is."""
    parts = (x for f in frames for line in f.lines if line.formula for x in line.formula.walk())
    return {x.about: x.value for x in parts if isinstance(x, Number) and x.about}


@pytest.mark.parametrize("notation", NOTATIONS)
def test_a_small_pass_fits_a_board(command, notation):
    text = command(f"step 2-2-1 --view neurons --lr 0.5 --notation {notation}")
    assert len(text.splitlines()) <= 35 and text.count("Δ") == 9


@pytest.mark.parametrize("notation", NOTATIONS)
@pytest.mark.parametrize("view", ["nodes", "neurons"])
def test_mazurs_update(notation, view):
    J, net = mazur()
    S = steps(J, notation, 9, net.parameters(biases=False), view, lr=0.5)
    found = results(S.frames())
    new = [found["new", S.graph.find(w)] for w in net.parameters(biases=False)]
    assert [round(w, 8) for w in new[:4]] == [0.14978072, 0.19956143, 0.24975114, 0.29950229]
    assert [round(w, 9) for w in new[4:]] == [0.35891648, 0.408666186, 0.51130127, 0.561370121]
    assert "0.298371109" in str(S) and "= 0.291027774  (with the new weights: down" in str(S)


def test_there_is_a_frame_for_each_unit_in_each_phase():
    S = steps(mazur()[0], view="neurons", lr=0.5)
    lit = [(f.phase, " ".join(map(S.graph.name, f.nodes))) for f in S]
    assert lit[1:7] == [
        ("forward", "s_q1 y_q1"), ("forward", "s_q2 y_q2"), ("forward", "s_p1 z_p1"),
        ("forward", "s_p2 z_p2"), ("forward", "J"), ("backward", "s_p1 z_p1"),
    ]  # fmt: skip
    assert lit[10] == ("update", "w_q1p1 w_q2p1 b_p1") and len(lit) == 15


def random_loss(rng):
    """A network that is built by hand in a style of its own, or is an MLP; over some samples."""
    sizes = [rng.randint(1, 3) for _ in range(rng.randint(2, 4))]
    g = rng.choice([m.sigmoid, m.tanh, m.softplus, m.relu, lambda s: 1 / (1 + m.exp(-s))])
    net = MLP(sizes, g, "linear", seed=rng.randrange(99), bias=rng.random() < 0.8)
    by_hand, threshold = rng.random() < 0.5, rng.random() < 0.5

    def model(xs):
        for layer in net.layers:
            sums = [sum(w * x for w, x in zip(unit.w, xs)) for unit in layer.neurons]
            for j, unit in enumerate(layer.neurons):
                if unit.b is not None:
                    sums[j] = sums[j] - unit.b if threshold else unit.b + sums[j]
            xs = list(map(g, sums))
        return xs

    loss = squared_error if by_hand else rng.choice([squared_error, m.sigmoid_cross_entropy])
    losses = [
        loss(
            (model if by_hand else net)(
                [Value(rng.uniform(-2, 2), role="input") for _ in range(sizes[0])]
            ),
            [rng.random() for _ in range(sizes[-1])],
        )
        for _ in range(rng.choice([1, 1, 2, 3]))
    ]
    J = losses[0] if len(losses) == 1 else m.total(losses) / rng.choice([1, len(losses)])
    return J + 0.1 * net.parameters()[0] ** 2 if rng.random() < 0.2 else J, net


@pytest.mark.parametrize("notation", NOTATIONS)
@pytest.mark.parametrize("seed", range(60))
def test_random_networks_give_backwards_numbers(seed, notation):
    J, net = random_loss(random.Random(seed))
    graph = snapshot(J)
    J.backward()
    for every in (False, True):
        frames = steps(graph, notation, view="neurons").frames(every)
        found = results(frames)
        assert [found["gradient", graph.find(w)] for w in net.parameters()] == [
            w.grad for w in net.parameters()
        ]
        # The reader takes no Σ and no note of a closed gate, so it is given what those say.
        write, lines = Writer(graph, notation, 4), [line for f in frames for line in f.lines]
        given = {str(write.of_unit("δ", u)): 0.0 for u in graph.neurons if u.s.grad is None}
        given |= {graph.name(u.s, notation): u.s.value for u in graph.neurons if u.s.place}
        reader = Reader([frames[0]._replace(lines=[x for x in lines if "Σ" not in str(x)])], given)
        assert [side for side in reader.unread if "∂" not in str(side) and str(side) != "δ"] == []
    S = steps(graph, notation, view="neurons", lr=0.3, momentum=0.5, updates=2)
    for line, got, shown in arithmetic(f"{S}\n{steps(graph, notation)}"):
        assert got == pytest.approx(shown, rel=3e-3), line


@pytest.mark.parametrize("view", ["nodes", "neurons"])
def test_a_batchs_gradient_is_the_mean_of_its_samples(view):
    net, rows = MLP([2, 2, 1], seed=1), [([0, 1], [1]), ([1, 1], [0])]
    own = [snapshot(squared_error(net(x), t)).find("w_q1p").grad for x, t in rows]
    J = m.total(squared_error(net(x), t) for x, t in rows) / 2
    assert f"= ({own[0]:.4g} + {own[1]:.4g})/2 = {sum(own) / 2:.4g}" in str(steps(J, view=view))


def test_a_large_network_is_elided():
    net = MLP([100, 30, 10], seed=0)
    J = m.total(squared_error(net([k / 9] * 100), [1] * 10) for k in range(9)) / 9
    S = steps(J, view="neurons", lr=0.1)
    text = str(S)
    assert len(text.splitlines()) < 220 and "27 more units" in text and "6 more samples" in text
    lit = {node for frame in S if frame.phase == "update" for node in frame.nodes}
    assert lit == {*S.graph.weights, S.graph.output}
    one = steps(squared_error(net([0.5] * 100), [1] * 10), view="neurons", lr=0.1)
    assert "".join(one.text(every=True)).count("Δ") == len(net.parameters())


def test_a_weight_used_at_each_time_step():
    w, u, h = leaves(w=0.5, w_u=0.3, x0=0.1)
    for x in (1, 2):
        h = (w * h + u * x).tanh()
    text = str(steps((h - 1) ** 2 / 2, view="neurons", lr=0.1))
    assert "Δw = η·(δ_q#1·x0 + δ_q#2·y_q#1)" in text


def test_what_is_no_network_is_refused():
    with pytest.raises(ValueError, match="no neuron"):
        steps(baydin()[0], view="neurons")
    w, x = leaves(w=0.5, x=1)
    with pytest.raises(ValueError, match="3 operations between"):
        steps((w * (w * x).sin().exp()).tanh(), view="neurons")


def test_every_name_on_the_board_is_defined():
    net = MLP([2, 5], output="linear", seed=0)
    es = [s.exp() for s in net([x / 255 for x in leaves(x1=51, x2=102)])]
    J = -(es[0] / sum(es)).log() - (es[1] / sum(es)).log()
    text = str(steps(J, view="neurons"))
    assert "v1 = x1/255 = 51/255 = 0.2" in text
    assert set(re.findall(r"\bv\d+", text)) == set(re.findall(r"^  (v\d+) =", text, re.M))


@pytest.mark.parametrize("divisor", [2, 6])
def test_a_sample_has_its_own_delta_in_nielsens_cost_as_in_the_sum(divisor):
    net, rows = MLP([2, 2, 2], seed=1), [([0, 1], [1, 0]), ([1, 0.5], [0, 1]), ([0.3, 0.2], [1, 1])]
    C = sum((y - a) ** 2 for x, ys in rows for a, y in zip(net(x), ys, strict=True)) / divisor
    a = net([0, 1])[0].data
    for view in ("neurons", "matrices"):
        assert f"{(a - 1) * a * (1 - a):.4g}" in str(steps(C, "nielsen", view=view))
