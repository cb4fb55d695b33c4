"""The matrices view: Mazur's example, layers built by hand, refusals, and large matrices."""

import numpy as np
import pytest
from helpers.graphs import leaves, mazur
from helpers.reader import MatrixReader

from microbp import MLP, Neuron, Value, log, sigmoid, softmax, sqrt, squared_error, steps, tanh
from microbp.explain.brackets import Matrix
from microbp.explain.formulas import Number
from microbp.nn import SGD, matrix_backprop

# From Matt Mazur's "A Step by Step Backpropagation Example", with rows to a unit.
NEW_HIDDEN = np.array([[0.149780716, 0.19956143], [0.24975114, 0.29950229]])
NEW_OUTPUT = np.array([[0.35891648, 0.408666186], [0.511301270, 0.561370121]])


def read(frames, **given):
    return MatrixReader([frame for frame in frames if frame.title != "The new loss"], given)


def test_mazur_in_nielsens_notation():
    J, net = mazur()
    S = steps(J, "nielsen", weights=net.parameters(biases=False), view="matrices", lr=0.5)
    reader = read(S)
    assert reader.known["δ^3"][0, 0] == pytest.approx(0.138498562, abs=1e-9)
    assert reader.new["w^2"] == pytest.approx(NEW_HIDDEN, abs=1e-8)
    assert reader.new["w^3"] == pytest.approx(NEW_OUTPUT, abs=1e-8)
    assert set(reader.new) == {"w^2", "w^3"}
    assert "C = 0.291 " in str(S) and "leaves b^2 and b^3 alone" in str(S)
    assert (
        "  δ^2 = ((w^3)ᵀ δ^3) ⊙ σ′(z^2)\n"
        "      = ⎡0.03635⎤  ⊙  ⎡0.2413⎤ = ⎡0.008771⎤\n"
        "        ⎣0.04137⎦     ⎣0.2406⎦   ⎣0.009954⎦\n"
    ) in str(S)


def test_mazur_in_the_lectures_notation_has_the_other_sign_and_order():
    S = steps(mazur()[0], view="matrices", lr=0.5)
    reader = read(S)
    assert reader.known["δ_p"][0, 0] == pytest.approx(-0.138498562, abs=1e-9)
    assert reader.new["W_dq"] == pytest.approx(NEW_HIDDEN.T, abs=1e-8)
    assert reader.new["W_qp"] == pytest.approx(NEW_OUTPUT.T, abs=1e-8)
    assert "e_q = W_qp δ_p" in str(S) and "∂J/∂W_dq = −x_d δ_qᵀ" in str(S)


@pytest.mark.parametrize("bias", [lambda b: b, lambda b: b * 1])
@pytest.mark.parametrize("datum", [float, lambda x: Value(x, role="input")])
def test_mazur_by_hand_with_one_bias_for_each_layer(bias, datum):
    w = [
        Value(x, label=f"w{i}") for i, x in enumerate([0.15, 0.2, 0.25, 0.3, 0.4, 0.45, 0.5, 0.55])
    ]
    (b1, b2), i1, i2 = leaves(b1=0.35, b2=0.6), datum(0.05), datum(0.1)
    h1, h2 = sigmoid(w[0] * i1 + w[1] * i2 + bias(b1)), sigmoid(i2 * w[3] + i1 * w[2] + bias(b1))
    o1, o2 = (sigmoid(w[k] * h1 + w[k + 1] * h2 + bias(b2)) for k in (4, 6))
    E = 0.5 * (0.01 - o1) ** 2 + 0.5 * (0.99 - o2) ** 2
    E.backward()
    reader = read(steps(E, "nielsen", view="matrices", lr=0.5))
    assert not reader.unread
    assert reader.new["w^2"] == pytest.approx(NEW_HIDDEN, abs=1e-8)
    assert reader.known["∂C/∂b^2"].item() == pytest.approx(b1.grad)


X, T = [[0, 0], [0, 1], [1, 0], [1, 1]], [[0], [1], [1], [0]]


def mean_loss(net):
    return sum(squared_error(net(x), t) for x, t in zip(X, T)) / 4


def test_a_batchs_delta_is_each_samples_own_and_the_mean_is_in_the_gradients():
    net = MLP([2, 3, 1], seed=1)
    S = steps(mean_loss(net), "nielsen", view="matrices")
    reader, theirs = read(S, N=4, **{"1_N": np.ones((4, 1))}), matrix_backprop(net, X, T)
    assert reader.known["δ^2"] == pytest.approx(theirs.delta[0])
    assert reader.known["∂C/∂w^2"] == pytest.approx(theirs.grads[0][0])
    assert "∂C/∂w^2 = (1/N)·δ^2 (a^1)ᵀ" in str(S)
    assert "∂C/∂w^2 = δ^2 (a^1)ᵀ" in str(steps(mean_loss(net) * 4, "nielsen", view="matrices"))


@pytest.mark.parametrize(("notation", "name"), [("lecture", "W_dq"), ("nielsen", "w^2")])
def test_momentum_is_sgds(notation, name):
    net = MLP([2, 3, 1], seed=1)
    S = steps(mean_loss(net), notation, view="matrices", lr=0.9, momentum=0.6, updates=2)
    optimizer, history = SGD(net.parameters(), lr=0.9, momentum=0.6), []
    for _ in range(3):
        w = net.get_weights()[0][0]
        history.append(w.T if notation == "lecture" else w)
        optimizer.zero_grad()
        mean_loss(net).backward()
        optimizer.step()
    given, suffix = {"N": 4, "1_N": np.ones((4, 1))}, ",last" if notation == "lecture" else "_last"
    first = read(S.frames().parts[0], **given)
    changes = {f"Δ{w}{suffix}": new - first.known[w] for w, new in first.new.items()}
    second = read(S.frames().parts[1], **given, **changes)
    assert first.new[name] == pytest.approx(history[1])
    assert second.new[name] == pytest.approx(history[2]) and not second.unread


def test_an_update_of_some_entries_has_a_mask():
    J, net = mazur()
    reader = read(steps(J, "nielsen", weights=net.parameters()[1], view="matrices", lr=0.5))
    assert reader.new["w^2"] == pytest.approx(np.array([[0.15, NEW_HIDDEN[0, 1]], [0.25, 0.3]]))


def odd_layer(net):
    net.layers[0].neurons[0].activation, net.layers[0].neurons[1].b = "relu", None
    return mean_loss(net)


@pytest.mark.parametrize(
    "build",
    [
        odd_layer,
        lambda net: sqrt(mean_loss(net)),
        lambda net: sum(-log(softmax(net(x) + net(x[::-1]))[0]) for x in X[:2]),
        lambda net: sum((k + 1) * squared_error(net(x), 1) for k, x in enumerate(X)),
        lambda net: mean_loss(net) + sqrt(sum(w * w for w in net.parameters())) + 2,
    ],
)
def test_what_has_no_common_formula_is_still_right(build):
    net = MLP([2, 2, 1], seed=3)
    (J := build(net)).backward()
    S = steps(J, "nielsen", view="matrices")
    reader = read(S, N=4, **{"1_N": np.ones((4, 1))})  # which checks each line in numbers
    assert reader.known["∂C/∂w^2"] == pytest.approx(net.get_grads()[0][0])
    assert "Δw_dq = " in str(steps(J, view="symbols"))


def refused():
    x, w, v, u, b = leaves(x=0.3, w=0.5, w2=0.7, w3=0.9, b=0.1)
    yield (w * x) ** 2, "no neuron"
    yield tanh(v * tanh(w * x) + u * x), "takes x, which is no input of its layer"
    yield tanh(w * x - b), "subtracts"
    yield tanh(w * x + b + 1), "more than weighted inputs and one bias"
    yield tanh(Value(1) * Value(2)), "nothing tells the weights"
    yield tanh(w * x + v * Value(1, role="input")) + tanh(u * x), "does not take"
    yield tanh(w * tanh(w * x)), "fed back|is shared"
    yield tanh(v * (h := tanh(w * x))) + h, "the loss uses"
    yield tanh(w * x) ** v, "w2 belongs to no layer"
    yield tanh(w * x) ** w, "other than in a penalty"
    unit, other = Neuron(1, seed=0), Neuron(1, seed=1)
    yield unit([x]) + unit([1.0]) + other([x]), "once a sample"


@pytest.mark.parametrize(("J", "reason"), list(refused()))
def test_other_graphs_are_refused_with_the_reason_and_still_have_symbols(J, reason):
    with pytest.raises(ValueError, match=f"needs fully connected layers, but .*({reason})"):
        str(steps(J, view="matrices"))
    assert "∂" in str(steps(J, view="symbols"))


def test_a_large_network_shows_the_ends_of_its_matrices(monkeypatch):
    net, X = MLP([784, 30, 10], seed=0), np.random.default_rng(0).random((6, 784))
    J = sum(squared_error(net(x), np.eye(10)[k]) for k, x in enumerate(X)) / 6
    made, make = [], Number.__init__
    monkeypatch.setattr(Number, "__init__", lambda *a, **k: made.append(make(*a, **k)))
    S = steps(J, "nielsen", view="matrices", lr=3)
    text = str(S)
    assert len(made) < 1000 and "(30 by 784, and 30 by 1)" in text
    assert max(map(len, text.splitlines())) <= 80
    line = next(x for frame in S for x in frame.lines if str(x).startswith("∂C/∂w^2"))
    shown = [x.value for x in line.formula.parts[-1].parts]
    gradient = matrix_backprop(net, X, np.eye(10)[:6]).grads[0][0]
    assert shown == pytest.approx(gradient[np.ix_([0, 1, -1], [0, 1, -1])].ravel())
    assert len(S) == len(steps(J, view="matrices", lr=3))  # so a page can switch notations


def test_a_result_says_which_quantities_it_holds():
    S = steps(mazur()[0], "nielsen", view="matrices")
    results = [x.formula.parts[-1] for frame in S for x in frame.lines if x.formula]
    asked = [x for m in results if isinstance(m, Matrix) for x in m.parts if x.asked]
    assert {x.about.kind for x in asked} == {"value", "error", "slope", "delta", "gradient"}
    assert all(x.value == x.about.node.grad for x in asked if x.about.kind in ("delta", "gradient"))
