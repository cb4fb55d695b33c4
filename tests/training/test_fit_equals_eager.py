"""`fit` against the loop that a student writes by hand."""

import copy
import random

import numpy as np
import pytest

from microbp import (
    MLP,
    SGD,
    Adam,
    Layer,
    Neuron,
    Value,
    define_op,
    dot,
    fit,
    maximum,
    sigmoid,
    sigmoid_cross_entropy,
    softmax,
    softmax_cross_entropy,
    squared_error,
    total,
    where,
)

OPTIMIZERS = {
    "plain": lambda params: SGD(params, 0.3),
    "momentum": lambda params: SGD(params, 0.3, momentum=0.6, weight_decay=0.01),
    "adam": lambda params: Adam(params, 0.02, weight_decay=0.01),
}


def data(rows, inputs, outputs, seed=0):
    rng = np.random.default_rng(seed)
    return rng.uniform(-1, 1, (rows, inputs)), rng.uniform(0, 1, (rows, outputs))


def by_hand(model, X, T, optimizer, *, loss=squared_error, epochs, batch_size=None):
    size, history = batch_size or len(X), []
    for _ in range(epochs):
        seen = []
        for start in range(0, len(X), size):
            batch = zip(X[start : start + size], T[start : start + size], strict=True)
            losses = [loss(model(list(map(Value, x))), list(map(Value, t))) for x, t in batch]
            optimizer.zero_grad()
            (total(losses) / len(losses)).backward()
            optimizer.step()
            seen += [J.data for J in losses]
        history.append(np.mean(seen))
    return history


def assert_same_training(build, X, T, optimizer, tolerance, **options):
    (compiled, ours), (eager, theirs) = build(), build()
    before = [w.data for w in ours]
    history = fit(compiled, X, T, OPTIMIZERS[optimizer](ours), shuffle=False, **options)
    losses = by_hand(eager, X, T, OPTIMIZERS[optimizer](theirs), **options)
    close = {"rtol": tolerance, "atol": tolerance}
    np.testing.assert_allclose([w.data for w in ours], [w.data for w in theirs], **close)
    np.testing.assert_allclose(history.loss, losses, **close)
    assert [w.data for w in ours] != before


def network(*sizes, **options):
    def build():
        net = MLP(sizes, seed=1, **options)
        return net, net.parameters()

    return build


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize(("batch_size", "epochs"), [(1, 10), (3, 25), (None, 100)])
def test_100_updates_of_a_sigmoid_network(optimizer, batch_size, epochs):
    X, T = data(10, 2, 2)
    options = {"epochs": epochs, "batch_size": batch_size}
    assert_same_training(network(2, 5, 3, 2), X, T, optimizer, 1e-9, **options)


def skip_connection():
    a, b = Layer(3, 3, "tanh", seed=0), Layer(6, 2, seed=1)
    return lambda x: b([h + x_i for h, x_i in zip(a(x), x, strict=True)] + x), (
        a.parameters() + b.parameters()
    )


def lone_units():
    hidden, a, b = Layer(3, 10, seed=0), Neuron(9, seed=1), Neuron(10, seed=2)

    def model(x):
        h = hidden(x)
        return [a(h[1:]) + a(h[:-1]), b(h)]

    return model, [*hidden.parameters(), *a.parameters(), *b.w[::2]]


def own_bias():
    w = Value(0.5)
    return lambda x: [dot([w], x[:1], w), x[1]], [w]


def recurrent():
    cell = Layer(3, 2, "tanh", seed=0)

    def model(x):
        h = [0.0, 0.0]
        for x_t in x:
            h = cell([*h, x_t])
        return h

    return model, cell.parameters()


def tied_transpose():
    layer = Layer(3, 2, seed=0)
    columns = [[unit.w[k] for unit in layer.neurons] for k in range(2)]

    def model(x):
        h = layer(x)
        return [dot(column, h) for column in columns]

    return model, layer.parameters()


def shared_within_a_layer():
    net = MLP([3, 4, 2], seed=0)
    net.layers[0].neurons[1].w[2] = net.layers[0].neurons[0].w[0]
    return net, net.parameters()


def frozen(keep):
    def build():
        net = MLP([3, 4, 2], seed=0)
        return net, keep(net)

    return build


def hand_built():
    rng = random.Random(0)
    W = np.array([[Value(rng.uniform(-1, 1)) for _ in range(3)] for _ in range(5)])
    b, v = [Value(0.1) for _ in range(5)], [Value(rng.uniform(-1, 1)) for _ in range(5)]

    def model(x):
        h = np.tanh(W @ x + b)
        return [sum((w * y for w, y in zip(v, h, strict=True)), b[0]), h[0] * x[1] / (2 + v[0])]

    return model, [*W.flat, *b, *v]


def attention():
    query, key = Layer(3, 4, "linear", seed=0), Layer(3, 4, "linear", seed=1)

    def model(x):
        q, k = query(x), key(x)
        p = softmax([dot(q, k), q[0], maximum(k[1], k[2])])
        return [dot(p, x), p[0]]

    return model, query.parameters() + key.parameters()


def nan_behind_a_gate():
    net, w = MLP([2, 3, 1], seed=0), Value(0.5)

    def model(x):
        return [where(x[0] > 0, net([(w * x[0]).sqrt(), x[1]])[0], w * x[2]), w * x[1]]

    return model, [*net.parameters(), w]


def unused_weights_decay():
    net = MLP([3, 2], seed=0)
    return lambda x: [net(x)[0], net(x)[1].detach()], [*net.parameters(), Value(1.0)]


swish = define_op("swish", lambda a: a * sigmoid(a), lambda a, y: y + sigmoid(a) * (1 - y))
MODELS = {
    "tanh": network(3, 7, 2, activation="tanh"),
    "relu": network(3, 9, 5, 2, activation="relu", output="linear"),
    "softplus, no bias": network(3, 4, 2, activation="softplus", bias=False),
    "one hidden unit": network(3, 1, 2),
    "a user's op": network(3, 5, 2, activation=swish),
    "lone units": lone_units,
    "one weight as its own bias": own_bias,
    "skip connection": skip_connection,
    "recurrent": recurrent,
    "tied transpose": tied_transpose,
    "shared within a layer": shared_within_a_layer,
    "frozen biases": frozen(lambda net: net.parameters(biases=False)),
    "frozen layer": frozen(lambda net: net.layers[0].parameters()),
    "only biases": frozen(lambda net: [unit.b for unit in net.layers[0].neurons]),
    "every other weight": frozen(lambda net: net.parameters()[::2]),
    "hand built": hand_built,
    "attention": attention,
    "NaN behind a gate": nan_behind_a_gate,
    "unused weights": unused_weights_decay,
}


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("batch_size", [1, 2, 5, None])
@pytest.mark.parametrize("model", MODELS)
def test_any_model(model, batch_size, optimizer):
    X, T = data(7, 3, 2)
    assert_same_training(MODELS[model], X, T, optimizer, 1e-13, epochs=1, batch_size=batch_size)


def huber(z, t):
    errors = [abs(z_p - t_p) for z_p, t_p in zip(z, t, strict=True)]
    return sum(where(e < 0.5, e**2, e - 0.25) for e in errors)


@pytest.mark.parametrize("batch_size", [1, 4, None])
@pytest.mark.parametrize(
    "loss",
    [sigmoid_cross_entropy, softmax_cross_entropy, huber, lambda z, t: squared_error(z, t, False)],
)
def test_any_loss(loss, batch_size):
    X, T = data(9, 3, 5)
    options = {"loss": loss, "epochs": 1, "batch_size": batch_size}
    assert_same_training(network(3, 4, 5, output="linear"), X, T, "momentum", 1e-13, **options)


@pytest.mark.parametrize("batch_size", [1, 4, None])
def test_a_loss_that_reads_the_weights(batch_size):
    X, T = data(9, 3, 2)
    nets = [MLP([3, 4, 2], seed=0) for _ in range(2)]
    for train, net in zip((fit, by_hand), nets, strict=True):
        ws = net.parameters()
        options = {"epochs": 1, "batch_size": batch_size} | (
            {"shuffle": False} if train is fit else {}
        )
        train(
            net, X, T, SGD(ws, 0.1), loss=lambda z, t, ws=ws: huber(z, t) + dot(ws, ws), **options
        )
    np.testing.assert_allclose(*([w.data for w in net.parameters()] for net in nets), atol=1e-13)


@pytest.mark.parametrize(
    ("sizes", "rows", "batch_size"),
    [
        ([17, 13, 3], 11, 1),
        ([17, 13, 3], 11, 6),
        ([230, 37, 1], 14, 9),  # several products for one block, and updates in chunks
        ([230, 37, 1], 3, 1),
        ([5, 210, 33, 2], 6, None),
        ([2, 6, 1], 3001, None),  # several parts, of several tiles
        ([2, 6, 1], 3001, 2990),  # a last batch with rows for one part only
        ([40, 5, 2], 700, None),
        ([35, 1], 9, 1),  # a lone unit, reading the data
        ([35, 1], 300, 290),
        ([3, 11, 1], 300, 290),
        ([33, 64, 64, 1], 7, 1),  # padded rows
        ([33, 64, 64, 1], 7, 5),
    ],
)
def test_sizes_that_cross_each_boundary(sizes, rows, batch_size):
    X, T = data(rows, sizes[0], sizes[-1])
    assert_same_training(network(*sizes), X, T, "momentum", 1e-13, epochs=2, batch_size=batch_size)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_state_carries_over_between_step_and_fit(optimizer):
    X, T = data(6, 2, 1)
    mixed = MLP([2, 3, 1], seed=0)
    plain = copy.deepcopy(mixed)
    ours, theirs = (OPTIMIZERS[optimizer](net.parameters()) for net in (mixed, plain))
    by_hand(mixed, X, T, ours, epochs=2)
    fit(mixed, X, T, ours, epochs=3)
    by_hand(mixed, X, T, ours, epochs=2)
    by_hand(plain, X, T, theirs, epochs=7)
    assert ours.updates == 7
    np.testing.assert_allclose(*([w.data for w in o.params] for o in (ours, theirs)), atol=1e-13)
