"""`fit(record=True)`: any update comes back exactly."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from training.test_any_model import numbers, ragged, sequence_model

import viz
from microbp import (
    MLP,
    SGD,
    Adam,
    DivergenceError,
    Value,
    diagnose,
    dot,
    dropout,
    fit,
    parameters,
    snapshot,
    softmax_cross_entropy,
    squared_error,
    steps,
    take,
    tanh,
    total,
    watch,
    where,
)
from microbp.compiler import trainer
from microbp.data.problems import xor
from microbp.training import recording
from microbp.training.survey import Survey

XOR = xor()


def on_xor(epochs, **options):
    net = MLP([2, 2, 1], seed=0)
    optimizer = SGD(net.parameters(), 0.9, 0.6)
    history = fit(net, XOR.X, XOR.T, optimizer, epochs=epochs, batch_size=1, seed=0, **options)
    return history, numbers(optimizer)


def test_recording_changes_nothing_and_any_epoch_comes_back():
    history, last = on_xor(20_000, record=True)
    assert (history.loss, last) == (on_xor(20_000)[0].loss, history.weights(80_000).tolist())
    for epochs in (0, 1, 4094, 4096, 12_345):
        assert history.weights(4 * epochs).tolist() == on_xor(epochs)[1]


def test_ten_million_updates_keep_a_bounded_number_of_checkpoints(monkeypatch):
    monkeypatch.setattr(recording, "MOST_CHECKPOINTS", 16)
    history, last = on_xor(2_500_000, record=True, progress=False)
    kept = [0, *(checkpoint.updates for checkpoint in history.recording._kept), 10**7]
    assert len(kept) <= 18 and max(np.diff(kept)) < 10**7 / 4
    assert history.weights(10**7).tolist() == last
    assert history.weights(4 * 777_777).tolist() == on_xor(777_777)[1]


@pytest.mark.parametrize("batch", [1, 4])
def test_each_graph_is_the_pass_that_made_the_next_update(batch):
    (model, params), (X, T) = sequence_model(), ragged(10)
    optimizer = SGD(params, 0.1)
    options = {"loss": softmax_cross_entropy, "each_update": True, "record": True, "seed": 1}
    history = fit(lambda x: dropout(model(x), 0.3), X, T, optimizer, epochs=3, batch_size=batch,
                  **options)  # fmt: skip
    for k in range(history.updates):
        graph, before = history.graph(k), history.weights(k).tolist()
        moves = dict.fromkeys(before, 0.0) | {w.value: -0.1 * (w.grad or 0) for w in graph.weights}
        assert_allclose(history.weights(k + 1) - before, list(moves.values()), atol=1e-14)
        assert_allclose(graph.output.value, history.update_losses[k], 1e-13)


@pytest.mark.parametrize("view", ["nodes", "neurons", "matrices", "symbols"])
def test_a_view_of_a_replayed_pass_is_that_of_the_live_one(view):
    def train(epochs):
        net = MLP([2, 3, 2], "tanh", "linear", seed=0)
        options = {"loss": softmax_cross_entropy, "batch_size": 1, "shuffle": False, "record": True}
        return net, fit(net, XOR.X, [0, 1, 1, 0], Adam(net.parameters()), epochs=epochs, **options)

    live = softmax_cross_entropy(train(5)[0](XOR.X[0]), 0)
    net, history = train(9)
    weights = [w.data for w in net.parameters()]
    assert str(steps(history.graph(20), view=view)) == str(steps(live, view=view))
    assert str(diagnose(history.graph(20))) == str(diagnose(live))
    assert [w.data for w in net.parameters()] == weights


def test_it_follows_whatever_hooks_change(monkeypatch):
    monkeypatch.setattr(recording, "MOST_CHECKPOINTS", 2)
    net, frozen, plain, X = MLP([2, 3, 1], seed=0), Value(1), [0.0], np.array(XOR.X)
    optimizer, seen = SGD(net.parameters(), 0.5), {}

    def loss(z, t):
        return frozen * squared_error(z, t) + plain[0] * z[0]

    def hook(history):
        k = history.epochs
        optimizer.lr *= 0.99
        optimizer.momentum = 0.5 * (k > 20)
        frozen.data += k % 5 == 0
        plain[0] += 0.01 * (k % 11 == 0)
        X[0] += 0.1 * (k % 13 == 0)
        net.parameters()[0].data += k % 17 == 0
        seen[history.updates] = numbers(optimizer)

    history = fit(net, X, XOR.T, optimizer, loss=loss, epochs=60, batch_size=3, on_epoch=hook,
                  record=True)  # fmt: skip
    X[:], frozen.data, plain[0] = 0, 0.0, 9.0
    assert {k: history.weights(k).tolist() for k in seen} == seen


def test_a_record_that_hooks_have_filled_says_where_it_ends(monkeypatch):
    monkeypatch.setattr(recording, "MOST_BYTES", 4000)
    w = Value(0)
    history = fit(lambda x: w, [0], [1], SGD([w], 0.5), epochs=50, record=True,
                  on_epoch=lambda history: setattr(w, "data", 0.0))  # fmt: skip
    assert history.updates == 50 and history.weights(2) == [0]
    with pytest.raises(ValueError, match=r"ends after \d+ update.*hooks"):
        history.weights(50)


def test_a_switch_away_from_dense_blocks_is_replayed(monkeypatch):
    monkeypatch.setattr(trainer, "STRETCH", 2000)
    net = MLP([2, 2, 1], "relu", "linear", seed=3)

    def gate(x):
        return where(x[1] > 0.5, net([x[0], (x[1] - 0.5).sqrt()])[0], x[0])

    X = [[0.3, 0.9]] * 50 + [[0.2, 0.1]]
    optimizer = SGD(net.parameters(), 0.1)
    history = fit(gate, X, [1] * 51, optimizer, epochs=3, batch_size=1, shuffle=False, record=True)
    assert [era.dense for era in history.recording._eras] == [True, False]
    history.recording._kept.clear()
    history.recording._latest = history.recording._latest._replace(updates=10**6)
    assert history.weights(153).tolist() == numbers(optimizer)


def test_a_diverged_run_ends_at_the_update_at_fault():
    w = Value(1)
    with pytest.raises(DivergenceError) as caught:
        fit(lambda x: w.log(), [0], [-9], SGD([w], 0.01), epochs=1000, record=True)
    history = caught.value.history
    assert history.weights(history.updates) == [w.data] and w.data < 0
    assert np.isnan(history.graph(history.updates).output.value)


def test_a_history_can_be_stored():
    (model, params), (X, T) = sequence_model(), ragged(6)
    history = fit(model, X, T, Adam(params), loss=softmax_cross_entropy, epochs=9, record=True)
    stored = pickle.loads(pickle.dumps(history))
    assert_array_equal(stored.weights(5), history.weights(5))
    assert stored.graph(5).output.value == history.graph(5).output.value


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda history: history.weights(9), "ends after 8 update"),
        (lambda history: history.weights(-1), "at least 0"),
        (lambda history: history.graph(1.5), "whole number"),
        (lambda history: history.graph(0, rows=[4]), "0 to 3"),
        (lambda history: on_xor(1)[0].weights(0), r"record=True"),
    ],
)
def test_mistakes_are_named(ask, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ask(on_xor(2, record=True)[0])


def test_a_survey_measures_each_layer():
    net = MLP([2, 4, 3, 1], "relu", "sigmoid", seed=0)
    first, _, last = net.layers
    first.neurons[0].b.data, last.neurons[0].b.data = -9.0, 12.0
    optimizer = SGD(net.parameters(), 1e-9)
    survey = Survey(fit(net, XOR.X, XOR.T, optimizer, epochs=1, record=True).recording)
    moment = survey.recording.at(1)

    J = total(squared_error(net(x), t) for x, t in zip(XOR.X, XOR.T)) / 4
    J.backward()
    sizes = [np.sqrt(np.mean(np.append(*pair) ** 2)) for pair in net.get_grads()]
    dead = np.mean([all(unit(x).data == 0 for x in XOR.X) for unit in first.neurons])
    loss, shares = survey.loss_and_flat_shares(moment)
    assert [part.name for part in survey.parts] == ["layer 1", "layer 2", "layer 3"]
    assert_allclose([loss, *survey.gradient_sizes(moment)], [J.data, *sizes], 1e-9)
    assert (shares[0], shares[2]) == (dead, 1) and 0 < dead < 1


def test_a_replayed_graph_knows_the_live_weights_by_their_old_numbers():
    net = MLP([2, 2, 1], seed=0)
    before = [w.data for w in net.parameters()]
    history = fit(net, [[0, 1]], [1], SGD(net.parameters(), 1), epochs=9, record=True)
    graph = history.graph(0)
    assert [graph.find(w).value for w in net.parameters()] == before
    assert f"w {before[0]:.4g}" in viz.draw(net, loss=graph).svg


def test_a_run_under_watch_is_replayed_with_its_lines():
    table, W = parameters((3, 2), seed=0), parameters((2, 2), seed=1)

    def model(tokens):
        h = [0.5, -0.5]
        for token in tokens:
            s = [dot(w, h, e) for w, e in zip(W, take(table, token), strict=True)]
            h = [tanh(a) for a in s]
        return h

    X, T = [[0, 1, 2], [2, 1]], [[1, 0], [0, 1]]
    with watch():
        history = fit(model, X, T, SGD([table, W], 0.1), epochs=4, record=True)
        now = squared_error(model(X[0]), T[0])

    def sizes(graph):
        outline = graph.outline
        parts = [part for part in outline.parts if part.title[:3] in ("s =", "h =")]
        return {part.title: outline.size(part) for part in parts}

    replayed = sizes(history.graph(4, rows=[0]))
    assert len(replayed) == 2 and replayed == pytest.approx(sizes(snapshot(now)))
    assert "to W (4 weights)" in str(steps(history.graph(2), view="code"))
