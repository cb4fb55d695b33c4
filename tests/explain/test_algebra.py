"""The formulas of `symbols` and `matrices`, when worked through, give backward()'s numbers."""

import random

import numpy as np
import pytest
from helpers.graphs import graphs
from helpers.reader import IndexReader, MatrixReader, Reader
from hypothesis import given, settings

from microbp import (
    MLP,
    Value,
    define_op,
    log,
    sigmoid,
    sigmoid_cross_entropy,
    snapshot,
    softmax_cross_entropy,
    squared_error,
    total,
)
from microbp.explain.algebra.layers import behind
from microbp.explain.matrices import matrices
from microbp.explain.symbols import symbols
from microbp.explain.writing import Writer
from microbp.graph import update
from microbp.graph.formula import read_formula

LR = 0.3
swish = define_op("swish", lambda a: a * sigmoid(a), lambda a, y: sigmoid(a) + y * sigmoid(-a))
ACTIVATIONS = [
    "sigmoid", "tanh", "relu", "softplus", "linear", swish,
    lambda s: 1.7159 * (s * 2 / 3).tanh(), lambda s: s / (1 + abs(s)),
]  # fmt: skip


def cross_entropy(z, t):
    return -sum(t_p * log(z_p) + (1 - t_p) * log(1 - z_p) for z_p, t_p in zip(z, t))


def with_leaves(loss):
    return lambda z, t: loss(z, [Value(t_p, role="target") for t_p in t])


# Each loss, with the last activation that it needs.
LOSSES = [
    (squared_error, None),
    (lambda z, t: squared_error(z, t, half=False), None),
    (sigmoid_cross_entropy, "linear"),
    (softmax_cross_entropy, "linear"),
    (cross_entropy, "sigmoid"),
    (with_leaves(cross_entropy), "sigmoid"),
    (lambda z, t: sum((z_p - t_p) ** 2 for z_p, t_p in zip(z, t)) / len(t), None),
    (with_leaves(lambda z, t: total(0.5 * (t_p - z_p) ** 4 for z_p, t_p in zip(z, t))), None),
]


class Problem:
    """A random network and batch, after `backward()`."""

    def __init__(self, seed):
        draw = random.Random(seed)
        self.loss, last = draw.choice(LOSSES)
        sizes = [draw.randint(1, 3) for _ in range(draw.choice([1, 2, 2, 3, 4, 7]))]
        sizes.append(draw.randint(1 + (self.loss is softmax_cross_entropy), 3))
        self.bias, self.N = draw.random() < 0.7, draw.choice([1, 1, 2, 3])
        hidden, last = draw.choice(ACTIVATIONS), last or draw.choice(ACTIVATIONS)
        self.net = net = MLP(sizes, hidden, last, bias=self.bias, seed=seed)
        self.X = np.array([[draw.uniform(-1, 1) for _ in range(sizes[0])] for _ in range(self.N)])
        self.T = np.array([[draw.uniform(0.1, 0.9) for _ in range(sizes[-1])] for _ in self.X])
        if self.loss is softmax_cross_entropy and draw.random() < 0.7:
            self.T = np.eye(sizes[-1])[self.T.argmax(axis=1)]
        J = sum(self.loss(net(x), t) for x, t in zip(self.X.tolist(), self.T.tolist()))
        J = J / self.N if draw.random() < 0.7 else J
        if draw.random() < 0.25:
            J = J + 0.05 * total(w * w for w in net.parameters(biases=False))
        J.backward()
        self.J, self.fixed = J, self.bias and draw.random() < 0.3
        self.graph = snapshot(J, net.parameters(biases=not self.fixed))

    def frames(self, view, notation):
        frames = view(Writer(self.graph, notation, 4), update(self.graph, LR), True)
        return [frame for frame in frames if frame.title != "The new loss"]

    def parameters(self, notation, indexed):
        """The name, value and gradient of each matrix and vector, as the notation lays it out."""
        letters = ["d", *["q", "r", "k", "m", "n", "h6"][: len(self.net.layers) - 1], "p"]
        for l, layer in enumerate(zip(self.net.get_weights(), self.net.get_grads())):
            w, b = zip(*layer)
            b = b if indexed else [x[:, None] for x in b]
            if notation == "lecture":
                yield f"{'w' if indexed else 'W'}_{letters[l]}{letters[l + 1]}", w[0].T, w[1].T
            else:
                yield f"w^{l + 2}{'_jk' * indexed}", *w
            if self.bias:
                yield (
                    f"b_{letters[l + 1]}"
                    if notation == "lecture"
                    else f"b^{l + 2}{'_j' * indexed}",
                    *b,
                )


def close(ours, theirs):
    return np.shape(ours) == np.shape(theirs) and np.allclose(ours, theirs, rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize("notation", ["lecture", "nielsen"])
@pytest.mark.parametrize("seed", range(100))
def test_the_matrices_give_backwards_numbers(seed, notation):
    p, J = Problem(seed), "J" if notation == "lecture" else "C"
    given = {"η": LR, "N": p.N, "1_N": np.ones((p.N, 1))}
    reader = MatrixReader(p.frames(matrices, notation), given)
    assert not reader.unread
    assert close(reader.known["x_d" if J == "J" else "a^1"], p.X.T)
    assert np.squeeze(reader.known[J]) == pytest.approx(p.J.data)
    for name, value, gradient in p.parameters(notation, indexed=False):
        assert close(reader.known[name], value)
        assert close(reader.known[f"∂{J}/∂{name}"], gradient)
        if p.fixed and name[0] == "b":
            assert name not in reader.new
        else:
            assert close(reader.new[name], value - LR * gradient)


@pytest.mark.parametrize("notation", ["lecture", "nielsen"])
@pytest.mark.parametrize("seed", range(100))
def test_the_symbols_give_backwards_numbers(seed, notation):
    p, lecture = Problem(seed), notation == "lecture"
    J, parameters = "J" if lecture else "C", list(p.parameters(notation, indexed=True))
    given = {
        "η": LR,
        "N": p.N,
        "x_d" if lecture else "a^1_j": p.X,
        "t_p" if lecture else "y_j": p.T,
    }
    given |= {name: value[None] for name, value, _ in parameters}
    reader = IndexReader(p.frames(symbols, notation), given)
    # The Σ of the chain rule is read only as what it comes to, and a penalty only by its slope.
    assert all("×" in str(side) or "R" in str(side) or str(side) == J for side in reader.unread)
    for name, value, gradient in parameters:
        assert close(reader.known[f"∂{J}/∂{name}"][0], gradient)
        if p.fixed and name[0] == "b":
            assert name not in reader.new and f"Δ{name}" not in reader.known
        elif lecture:
            assert close(reader.known[f"Δ{name}"][0], -LR * gradient)
        else:
            assert np.allclose(np.squeeze(reader.new[name]), np.squeeze(value - LR * gradient))


@pytest.mark.parametrize("view", [matrices, symbols])
def test_a_step_is_the_same_step_in_both_notations(view):
    for p in map(Problem, range(40)):
        lecture, nielsen = (p.frames(view, notation) for notation in ("lecture", "nielsen"))
        assert [frame.phase for frame in lecture] == [frame.phase for frame in nielsen]


def read_one_by_one(frames, graph, notation="lecture"):
    leaves = {graph.name(x, notation): np.float64(x.value) for x in graph.leaves}
    detached = [x for x in graph.operations if not any(y.op is None for y in behind([x], set()))]
    constants = {graph.name(x, notation): np.float64(x.value) for x in detached}
    reader = Reader(frames, leaves | constants | {"η": LR})
    assert not reader.unread
    output = graph.name(graph.output, notation)
    assert reader.known[output] == pytest.approx(graph.output.value, rel=1e-8, abs=1e-10)
    return [reader.known[f"∂{output}/∂{name}"] for name in leaves]


def random_formula(draw, names, depth):
    if depth == 0 or draw.random() < 0.1:
        return draw.choice(names) if draw.random() < 0.8 else draw.choice(["2", "0.5", "1", "3"])
    shape = draw.choice([
        "({} + {})", "({} - {})", "({} * {})", "({} * {})", "({} / (1 + {}^2))", "({} / {})",
        "(-{})", "({})^2", "({})^3", "(1 + {}^2)^-1.5", "2^tanh({})", "(1.5 + sin({}))^cos({})",
        "sigmoid({})", "tanh({})", "relu({})", "softplus({})", "abs({})", "exp(-({})^2)",
        "log(1 + ({})^2)", "sqrt(2 + cos({}))", "max({}, {})", "min({}, 0.3)",
        "({} if {} > 0.1 else {})", "dot([{}, {}], [{}, {}])", "logsumexp([sin({}), cos({})])",
    ])  # fmt: skip
    return shape.format(*(random_formula(draw, names, depth - 1) for _ in range(shape.count("{}"))))


def is_smooth(graph):
    """Formulas hold away from corners, and a reader's plain floats away from extremes."""
    numbers = [x for node in graph.nodes for x in (node.value, *node.slopes) if x]
    return all(1e-4 < abs(x) < 1e4 for x in numbers) and not any(x.at_corner for x in graph.nodes)


def test_a_formula_without_values_gives_backwards_numbers_at_any():
    checked = 0
    for seed in range(300):
        draw, names = random.Random(seed), ["w", "b", "x"]
        text = f"h = w*x + {random_formula(draw, names, 2)}; "
        text += f"J = b*h + {random_formula(draw, [*names, 'h'], 3)}"
        frames = symbols(Writer(snapshot(read_formula(text, {}, True)), "lecture", 4), None, True)
        for _ in range(2):  # so that gates are found both open and closed
            graph = snapshot(read_formula(text, {name: draw.uniform(-2, 2) for name in names}))
            if is_smooth(graph):
                expected = [x.grad or 0.0 for x in graph.leaves]
                assert close(read_one_by_one(frames, graph), expected), text
                checked += 1
    assert checked > 300


@settings(max_examples=300)
@given(graphs())
def test_every_op_of_the_table_has_its_symbols(example):
    graph = snapshot(example[0])
    frames = symbols(Writer(graph, "nielsen", 4), None, True)
    numbers = [x for node in graph.nodes for x in (node.value, *node.numbers, node.grad or 1)]
    plain = all(
        x.op is None or x.op.domain == "" or min(map(abs, x.numbers)) > 0 for x in graph.nodes
    )
    if is_smooth(graph) and plain and all(abs(x) < 30 for x in numbers):
        assert close(
            read_one_by_one(frames, graph, "nielsen"), [x.grad or 0.0 for x in graph.leaves]
        )
