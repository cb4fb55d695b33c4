"""Neurons read as the two texts write them, whether a network made them or the user did."""

import math

import pytest
from helpers.graphs import arithmetic, leaves, mazur

import microbp as m
from microbp import MLP, Layer, Value, squared_error, steps
from microbp.explain.textbook import Textbook


def mazurs_slopes():
    """∂J/∂s of his two hidden and two output units, worked out without microbp."""
    y = [1 / (1 + math.exp(-s)) for s in (0.3775, 0.3925)]
    W = [[0.40, 0.45], [0.50, 0.55]]
    z = [1 / (1 + math.exp(-(w[0] * y[0] + w[1] * y[1] + 0.6))) for w in W]
    out = [(z_p - t_p) * z_p * (1 - z_p) for z_p, t_p in zip(z, (0.01, 0.99), strict=True)]
    hidden = [(out[0] * W[0][q] + out[1] * W[1][q]) * y[q] * (1 - y[q]) for q in (0, 1)]
    published = [0.000438568, 0.082167041]  # ∂J/∂w₁ and ∂J/∂w₅
    assert [hidden[0] * 0.05, out[0] * y[0]] == pytest.approx(published, abs=1e-9)
    return hidden + out


@pytest.mark.parametrize(("notation", "sign"), [("lecture", -1), ("nielsen", 1)])
def test_mazurs_deltas(notation, sign):
    table = steps(mazur()[0], notation).table(digits=9)
    deltas = [float(str(row[5])) for row in table.rows if row[0]]
    assert deltas == pytest.approx([sign * slope for slope in mazurs_slopes()], abs=1e-9)


def test_mazur_in_the_lectures_words():
    text = "\n".join(steps(mazur()[0], view="neurons").text(every=True)) + str(steps(mazur()[0]))
    for line in [
        "J = ½·((t_p1 − z_p1)² + (t_p2 − z_p2)²)",
        "e_p1 = t_p1 − z_p1 = 0.01 − 0.7514 = -0.7414",
        "g′_p1 = z_p1·(1 − z_p1) = 0.7514·(1 − 0.7514) = 0.1868",
        "δ_p1 = e_p1·g′_p1 = -0.7414 × 0.1868 = -0.1385",
        "∂J/∂w_q1p1 = −δ_p1·y_q1 = 0.1385 × 0.5933 = 0.08217",
        "e_q2 = δ_p1·w_q2p1 + δ_p2·w_q2p2 = -0.1385 × 0.45 + 0.0381 × 0.55 = -0.04137",
        "∂J/∂w_d1q1 = −δ_q1·x_d1 = 0.008771 × 0.05 = 0.0004386",
        "0.7414 × 0.1868 = 0.1385  (= −δ_p1)",
    ]:
        assert line in text


def test_mazur_in_nielsens_words():
    board, nodes = (str(steps(mazur()[0], "nielsen", view=v)) for v in ("neurons", "nodes"))
    for line in [
        "δ^3_1 = (a^3_1 − y_1)·σ′(z^3_1) = (0.7514 − 0.01) × 0.1868 = 0.1385  (BP1)",
        "δ^2_2 = (w^3_12·δ^3_1 + w^3_22·δ^3_2)·σ′(z^2_2) = (0.45 × 0.1385 + ",
        "× 0.2406 = 0.009954  (BP2)",
        "∂C/∂b^3_1 = δ^3_1 = 0.1385  (BP3)",
        "∂C/∂w^3_12 = a^2_2·δ^3_1 = 0.5969 × 0.1385 = 0.08267  (BP4)",
    ]:
        assert line in board
    for ending in [
        "0.1385  (= δ^3_1, BP1)",
        "0.009954  (= δ^2_2, BP2)",
        "0.1385  (BP3",
        "0.08267  (BP4",
    ]:
        assert ending in nodes


def test_the_table_has_mazurs_new_weights_and_changes_none():
    J, net = mazur()
    new = {str(row[6]): float(str(row[9])) for row in steps(J).table(0.5, digits=9).rows}
    assert (new["w_d1q1"], new["w_q1p1"], new["w_q2p2"]) == (0.149780716, 0.35891648, 0.561370121)
    assert net.layers[0].neurons[0].w[0].data == 0.15


def test_the_mean_over_samples():
    net = MLP([2, 2, 1], seed=1)
    S = steps(m.total(squared_error(net([x, 1]), [x]) for x in range(4)) / 4)
    assert "e_p#3 = t_p#3 − z_p#3" in str(steps(S.graph, view="neurons")["z_p#3"].lines[0])
    assert "more will come from s_p#3, s_p#2 and s_p#1" in str(S["s_p#4"])
    assert str(S.table()).count("w_d1q1") == 1 and len(S.graph.neurons) == 12


@pytest.mark.parametrize(
    "build",
    [
        lambda w, x, b: (w * x + b).sigmoid(),
        lambda w, x, b: (b + x * w).sigmoid(),
        lambda w, x, b: m.sigmoid(sum([w * x, b])),
        lambda w, x, b: m.sigmoid(m.dot([w], [x], b)),
        lambda w, x, b: 1 / (1 + (-(w * x + b)).exp()),
        lambda w, x, b: (1 + m.exp((w * x + b) * -1)) ** -1,
    ],
)
def test_a_neuron_built_by_hand(build):
    w, x, b, t = leaves(w=0.5, x=2, b=0, t=1)
    S = steps((t - build(w, x, b)) ** 2 / 2)
    board = str(steps(S.graph, view="neurons"))
    assert "e_p = t − z_p = 1 − 0.7311 = 0.2689" in board
    assert "∂J/∂w = −δ_p·x = -0.05288 × 2 = -0.1058" in board
    assert "−δ_p·x = -0.05288 × 2 = -0.1058" in str(S)
    assert list(map(str, S.table().rows[0][:6])) == [
        "p",
        "1",
        "0.7311",
        "0.2689",
        "0.1966",
        "0.05288",
    ]
    assert S.graph.weights == (S.graph.find(w), S.graph.find(b))


def test_a_hand_built_network_reads_as_the_built_in_one():
    net = MLP([2, 3, 1], "tanh", "linear", seed=2)
    x = [0.3, -0.7]
    for layer, g in zip(net.layers, [m.tanh, lambda s: s], strict=True):
        sums = [sum((Value(w.data) * a for w, a in zip(u.w, x, strict=True)), Value(u.b.data))
                for u in layer.neurons]  # fmt: skip
        x = list(map(g, sums))
    built_in = squared_error(net([0.3, -0.7]), [1], half=False)
    by_hand, expected = (steps(J).table(0.1) for J in ((x[0] - 1) ** 2, built_in))
    assert str(by_hand.rows) == str(expected.rows)
    assert str(by_hand.notes[-1]) == str(expected.notes[-1])


def test_a_threshold_and_a_plain_function():
    w, x, theta = leaves(w=0.5, x=2, theta=1)
    for view in ("nodes", "neurons"):
        assert "∂z_p/∂theta = δ_p = -0.25" in str(steps((w * x - theta).sigmoid(), view=view))
    assert not m.snapshot((w + x).tanh() * w).neurons
    t = Value(3, label="t")
    assert [x.label for x in m.snapshot((w * x + theta - t) ** 2).weights] == ["w", "theta"]


@pytest.mark.parametrize("notation", ["lecture", "nielsen"])
@pytest.mark.parametrize("g", ["sigmoid", "tanh", "relu", lambda s: m.maximum(s, 0.1 * s)])
@pytest.mark.parametrize("loss", [squared_error, m.sigmoid_cross_entropy, m.softmax_cross_entropy])
def test_every_network_has_its_deltas(notation, g, loss):
    net = MLP([2, 3, 2, 2, 2, 2, 2, 2, 2], g, "linear", seed=3)
    S = steps(loss(net([0.5, -1]), [0, 1]), notation)
    graph = S.graph
    assert len(graph.neurons) == 17
    assert len({graph.name(x, notation) for x in graph.nodes}) == len(
        graph.nodes
    ) and "#" not in str(S)
    for unit in graph.neurons:
        if (delta := graph.delta(unit, notation)) is not None:
            error = Textbook(S.writer).error(unit)
            assert error * graph.activation_slope(unit) == pytest.approx(delta)
    for line, got, shown in arithmetic(f"{S}\n{steps(graph, notation, view='neurons', lr=0.1)}"):
        assert got == pytest.approx(shown, rel=3e-3), line


def test_cross_entropy_has_the_textbooks_error():
    def board(J):
        return str(steps(J, view="neurons"))

    net = MLP([1, 1], output="linear", seed=0)
    assert "δ_p = t_p − σ(s_p)" in board(m.sigmoid_cross_entropy(net([1]), [1]))
    scores = MLP([1, 2], output="linear", seed=0)([1])
    assert "δ_p1 = t_p1 − softmax(s_p1)" in board(m.softmax_cross_entropy(scores, [0, 1]))
    assert "(t_p1 + t_p2)·softmax(s_p1)" in board(m.softmax_cross_entropy(scores, [1, 1]))


def test_layers_stacked_by_hand_are_numbered():
    J = squared_error(Layer(2, 1, seed=0)(Layer(2, 2, seed=1)([1, 2])), [1])
    assert [step.name for step in steps(J)] == ["J", "z_p", "s_p", "y_q2", "s_q2", "y_q1", "s_q1"]


def test_a_wide_neuron_prints_its_largest_inputs():
    S = steps(squared_error(MLP([784, 3, 1], seed=0)([i / 784 for i in range(784)]), [1]))
    step = S["s_q1"]
    assert len(str(step).splitlines()) < 24 and "777 more inputs" in str(step)
    assert "∂J/∂w_d784q1 = " in str(step) and len(step.flows) == 1569
    assert len(step.lines(every=True)) > 1569
    assert len(S.table().rows) < 30 < 2355 < len(S.table(every=True).rows)
