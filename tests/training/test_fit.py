"""`fit`: stopping, shuffling, bad input and divergence."""

import math
import random
from collections import Counter

import numpy as np
import pytest
from pytest import approx

from microbp import MLP, SGD, Adam, DivergenceError, Value, fit, squared_error
from microbp.compiler.chance import shuffled
from microbp.data.problems import LR, MOMENTUM, sincos, xor

X, T = xor().X, xor().T


def weights(net):
    return [w.data for w in net.parameters()]


def trained(**options):
    net = MLP([2, 3, 1], seed=0)
    return net, fit(net, X, T, SGD(net.parameters(), LR, MOMENTUM), **options)


@pytest.mark.parametrize(("batch_size", "updates"), [(1, 20), (3, 10), (None, 5), (99, 5)])
def test_history_counts_epochs_and_updates(batch_size, updates):
    history = trained(epochs=5, batch_size=batch_size)[1]
    assert (history.epochs, len(history.loss), history.updates) == (5, 5, updates)
    assert not history.converged


def test_more_epochs_than_one_run_of_the_kernels_holds():
    assert trained(epochs=10_000)[1].loss[:5000] == trained(epochs=5000)[1].loss


@pytest.mark.parametrize("batch_size", [1, None])
def test_the_target_is_met_by_the_final_weights(batch_size):
    problem, net = sincos(), MLP([2, 10, 10, 1], seed=0)
    goal, optimizer = problem.target_loss(0.05), SGD(net.parameters(), LR, MOMENTUM)
    options = {"epochs": 5000, "batch_size": batch_size, "target_loss": goal, "seed": 0}
    history = fit(net, problem.X, problem.T, optimizer, **options)
    x1, x2 = np.array(problem.X).T
    errors = problem.original(net.predict(problem.X)[:, 0]) - np.sin(x1) * np.cos(x2)
    assert history.converged and np.mean(errors**2) <= 0.05
    assert history.loss[-1] == approx(problem.target_loss(np.mean(errors**2)))
    assert min(history.loss[:-1]) > goal


def test_a_seed_fixes_the_order():
    a, b, c = (weights(trained(epochs=9, batch_size=1, seed=seed)[0]) for seed in (0, 0, 1))
    assert a == b != c


@pytest.mark.parametrize("rows", [1, 2, 3, 5, 64, 65, 1000])
def test_a_shuffled_epoch_meets_each_row_once(rows):
    w, targets = Value(0), np.sqrt(np.arange(rows))
    optimizer = SGD([w], 1)
    fit(
        lambda x: w,
        targets,
        targets,
        optimizer,
        loss=lambda z, t: z[0] * t[0],
        epochs=3,
        batch_size=1,
    )
    assert w.data == approx(-3 * targets.sum(), rel=1e-12)


@pytest.mark.parametrize(("n", "bits"), [(4, 2), (5, 3), (24, 5), (625, 10)])
def test_shuffling_is_even(n, bits):
    key = random.Random(0).getrandbits(62)
    epochs, positions = np.divmod(np.arange(400 * n), 2)
    orders = shuffled(positions, n, bits, key, epochs).reshape(-1, 2).tolist()
    for outcomes in ([a for a, _ in orders], [(a - b) % n for a, b in orders]):
        counts = Counter(outcomes)
        expected = len(outcomes) / len(counts)
        assert len(counts) >= n - 1
        assert all(abs(count - expected) < 5 * expected**0.5 for count in counts.values())


def test_on_epoch_sees_the_weights_and_may_steer():
    net, seen = MLP([2, 3, 1], seed=0), []
    optimizer = SGD(net.parameters(), LR, MOMENTUM)

    def watch(history):
        seen.append(weights(net))
        if history.epochs == 2:
            optimizer.lr, optimizer.momentum, net.parameters()[0].data = 1e-12, 0, 7
        return history.epochs == 3

    assert fit(net, X, T, optimizer, epochs=9, on_epoch=watch).epochs == 3
    assert seen[1] == weights(trained(epochs=2)[0])
    assert seen[2] == weights(net) == approx([7, *seen[1][1:]])


def test_a_schedule_does_what_on_epoch_would():
    def run(hook):
        net = MLP([2, 3, 1], seed=0)
        optimizer = SGD(net.parameters(), 1)

        def adjust(history):
            optimizer.lr, optimizer.momentum = 1 / history.updates, history.epochs % 3 / 4

        fit(net, X, T, optimizer, epochs=8, batch_size=1, seed=0, **{hook: adjust})
        return weights(net), optimizer.state, optimizer.updates

    assert run("schedule") == run("on_epoch")


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"X": []}, ValueError, "X is empty"),
        ({"X": [[0, 0], [0, 1], [1], [1, 1]]}, ValueError, "row 2 of X"),
        ({"X": [[0, 0], [0, 1], [1, "a"], [1, 1]]}, TypeError, "row 2 of X holds 'a'"),
        ({"X": [[0, 0], [0, None], [1, 0], [1, 1]]}, TypeError, "row 1 of X holds None"),
        ({"X": np.ones((4, 3))}, ValueError, r"2 number\(s\), got 3"),
        ({"X": np.ones((4, 2, 1))}, ValueError, "shape"),
        ({"T": [0, 1, 1, math.nan]}, ValueError, "T has nan in row 3"),
        ({"T": [0, 1, 1]}, ValueError, "4 row.*3"),
        ({"T": np.ones((4, 2))}, ValueError, "1 output.*2 target"),
        ({"epochs": -1}, ValueError, "epochs"),
        ({"epochs": 2.5}, TypeError, "epochs"),
        ({"batch_size": 0}, ValueError, "batch_size"),
        ({"target_loss": math.nan}, ValueError, "target_loss"),
        ({"loss": "mse"}, TypeError, "loss must be a function"),
        ({"loss": lambda z, t: [z[0], t[0]]}, TypeError, "one Value"),
        ({"loss": lambda z, t: z[0] * random.random()}, ValueError, "random"),
        ({"optimizer": SGD([Value(1)], 0.1)}, ValueError, "none of the optimizer's weights"),
        ({"optimizer": "adam"}, TypeError, "Adam"),
    ],
)
def test_bad_input_changes_no_weight(change, error, message):
    net = MLP([2, 2, 1], seed=0)
    arguments = {"X": X, "T": T, "optimizer": SGD(net.parameters(), 0.1), "epochs": 1}
    with pytest.raises(error, match=message):
        fit(net, **arguments | change)
    assert weights(net) == weights(MLP([2, 2, 1], seed=0))


def test_reading_a_weight_is_refused():
    w = Value(1)
    with pytest.raises(TypeError, match="where"):
        fit(lambda x: w * x[0] * (1 if w.data > 0 else 2), [1], [1], SGD([w], 0.1), epochs=1)
    assert w.data == 1


def test_a_node_computed_from_a_weight_beforehand_is_refused():
    w = Value(1)
    double = 2 * w
    with pytest.raises(ValueError, match="inside the function"):
        fit(lambda x: double * x[0], [1], [1], SGD([w], 0.1), epochs=1)


@pytest.mark.parametrize("batch_size", [1, 3, None])
@pytest.mark.parametrize("activation", ["linear", "relu"])
def test_divergence_leaves_the_last_finite_weights(batch_size, activation):
    def attempt(**options):
        net = MLP([2, 8, 1], activation, output="linear", seed=0)
        optimizer = SGD(net.parameters(), 30, 0.5)
        with pytest.raises(DivergenceError, match=r"epoch \d+.*step size below 30") as caught:
            fit(net, X, T, optimizer, epochs=9999, batch_size=batch_size, seed=0, **options)
        return net, caught.value

    net, error = attempt()
    assert np.isfinite(weights(net)).all() and max(map(abs, weights(net))) > 1e20
    assert error.epoch == error.history.epochs + 1 and np.isfinite(error.history.loss).all()
    np.testing.assert_equal(error.graph.data, squared_error(net(X[error.row]), T[error.row]).data)
    assert weights(attempt(on_epoch=lambda history: None)[0]) == weights(net)


@pytest.mark.parametrize("batch_size", [1, 16, None])
@pytest.mark.parametrize(("bad", "message"), [(-1, r"sqrt\(-1\)"), (0, "update is not finite")])
def test_divergence_finds_the_failing_row(batch_size, bad, message):
    w, inputs = Value(1), np.ones(100)
    inputs[37] = bad
    options = {"epochs": 2, "batch_size": batch_size, "seed": 3}
    with pytest.raises(DivergenceError, match=f"row 37.*{message}") as caught:
        fit(lambda x: (w * x[0]).sqrt(), inputs, np.ones(100), Adam([w]), **options)
    assert caught.value.row == 37 and w.data == 1
