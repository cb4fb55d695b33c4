"""The weights always read as those of one whole update, and misuse changes none of them."""

import random
import sys
import threading
import time

import numpy as np
import pytest
from pytest import approx

import microbp
from microbp import (
    MLP,
    SGD,
    Layer,
    Neuron,
    Value,
    fit,
    sigmoid_cross_entropy,
    softmax_cross_entropy,
    total,
)

X, T = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]


def weights(net):
    return [w.data for w in net.parameters()]


def counter(n):
    """A model whose every weight goes up by exactly 1 in each update."""
    params = [Value(0) for _ in range(n)]
    options = {"loss": lambda z, t: -z[0], "batch_size": 1, "progress": False}
    return params, lambda x: total(params), options


def test_two_thousand_interrupts(interrupt_after):
    sys.addaudithook(lambda *event: None)  # which lets Ctrl-C in wherever a class is changed
    (params, model, options), rng = counter(60), random.Random(0)
    optimizer, slot = SGD(params, 1), vars(Value)["data"]

    def run(**more):
        fit(model, [1, 1], [0, 0], optimizer, epochs=3, **options, **more)

    run()
    start = time.perf_counter()
    run(on_epoch=lambda history: None)
    length, interrupted, with_history = time.perf_counter() - start, 0, 0
    while interrupted < 2000:
        before = optimizer.updates
        try:
            interrupt_after(rng.uniform(1e-6, length))
            run(on_epoch=(lambda history: None) if interrupted % 2 else None)
            interrupt_after(0)
        except KeyboardInterrupt as interrupt:
            interrupted += 1
            if hasattr(interrupt, "history"):  # it has none if it came before or after the call
                with_history += 1
                assert interrupt.history.updates == optimizer.updates - before
        assert {w.data for w in params} == {optimizer.updates}
    run()
    assert with_history > 1800 and vars(Value)["data"] is slot


def test_another_thread_reads_whole_weights_and_cannot_fit_them():
    net, done, seen = MLP([30, 30], seed=0), threading.Event(), set()
    net.set_weights([(np.zeros((30, 30)), 0)])
    options = {"loss": lambda z, t: -total(net.parameters()), "progress": False}
    row = [[0] * 30]

    def train():
        fit(net, row, [0], SGD(net.parameters(), 1), epochs=10**9,
            on_epoch=lambda history: done.is_set(), **options)  # fmt: skip

    thread = threading.Thread(target=train)
    thread.start()
    try:
        while len(seen) < 20 and thread.is_alive():
            ((W, b),) = net.get_weights()
            (number,) = {*W.flat, *b}
            assert type(net(row[0])[0].data) is float
            seen.add(number)
        with pytest.raises(ValueError, match="another thread"):
            fit(net, row, [0], SGD(net.parameters(), 1), epochs=1, **options)
    finally:
        done.set()
        thread.join()
    assert len(seen) == 20


@pytest.mark.parametrize("hook", ["schedule", "on_epoch"])
def test_a_hook_reads_the_current_weights_and_the_loss_follows_it(hook):
    w, decay, plain, seen = Value(0), Value(1), [10.0], []

    def change(history):
        seen.append(w.data)
        decay.data, plain[0] = 2.0, 100.0

    fit(lambda x: w, [1], [1], SGD([w], 1), loss=lambda z, t: -z[0] * (decay + plain[0]),
        epochs=3, **{hook: change})  # fmt: skip
    assert seen == [11, 113, 215]


def test_a_hook_that_swaps_the_params_is_refused_and_loses_nothing():
    net = MLP([2, 2, 1], seed=0)
    optimizer = SGD(net.parameters(), 1)
    with pytest.raises(ValueError, match="params changed") as caught:
        fit(
            net, X, T, optimizer, epochs=5, on_epoch=lambda history: optimizer.params.pop() and None
        )
    twin = MLP([2, 2, 1], seed=0)
    assert caught.value.history == fit(twin, X, T, SGD(twin.parameters(), 1), epochs=1)
    assert weights(net) == weights(twin)


@pytest.mark.parametrize(
    ("answer", "epochs"),
    [
        (Value(0) < 1, 1),
        (np.True_, 1),
        (np.array([True]), 1),
        (Value(2) < 1, 4),
        (7, 4),
        (Value(1), 4),
    ],
)
def test_any_truth_value_stops_the_run(answer, epochs):
    net = MLP([2, 1], seed=0)
    assert (
        fit(net, X, T, SGD(net.parameters(), 1), epochs=4, on_epoch=lambda h: answer).epochs
        == epochs
    )


def test_a_schedule_may_reach_zero():
    net = MLP([2, 1], seed=0)
    optimizer = SGD(net.parameters(), 1)

    def schedule(history):
        optimizer.lr = 1 - history.epochs / 4

    assert fit(net, X, T, optimizer, epochs=4, schedule=schedule).epochs == 4 and optimizer.lr == 0


def test_patience_keeps_the_best_weights():
    w = Value(0)
    optimizer = SGD([w], 0.1)
    history = fit(
        lambda x: w * x[0], [1], [1], optimizer, epochs=99, validation=([1], [0.4]), patience=3
    )
    path = [1 - 0.9**k for k in range(1, 9)]
    assert history.validation == approx([(y - 0.4) ** 2 / 2 for y in path])
    assert (w.data, optimizer.updates, history.updates) == (approx(path[4]), 5, 8)


@pytest.mark.parametrize(
    ("sizes", "output", "targets", "loss", "message"),
    [
        ([2, 1], "linear", T, softmax_cross_entropy, "one score"),
        ([2, 1], "linear", [0, 1, 2, 0], sigmoid_cross_entropy, "from 0 to 1"),
        ([2, 2], "linear", [[1, 0], [0, 1], [-1, 1], [1, 0]], softmax_cross_entropy, "from 0 to 1"),
        ([2, 1], None, T, sigmoid_cross_entropy, 'output="linear"'),
        ([2, 2], None, [[1, 0]] * 4, softmax_cross_entropy, 'output="linear"'),
    ],
)
def test_a_misused_cross_entropy(sizes, output, targets, loss, message):
    net = MLP(sizes, output=output, seed=0)
    before = weights(net)
    for call in (
        lambda: loss(net(X[2]), targets[2]),
        lambda: fit(net, X, targets, SGD(net.parameters(), 1), loss=loss, epochs=1),
        lambda: fit(
            net, X, targets, SGD(net.parameters(), 1), loss=lambda z, t: 2 * loss(z, t), epochs=1
        ),
        lambda: microbp.nn.matrix_backprop(net, X, targets, loss),
        lambda: microbp.compile(lambda x: loss(net(x[:2]), x[2:]), sum(sizes))(np.c_[X, targets]),
    ):
        with pytest.raises(ValueError, match=message):
            call()
    assert weights(net) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"X": np.ma.masked_equal(X, 1)}, "masked number in row 1"),
        ({"T": np.ma.masked_equal(T, 1)}, "masked number in row 1"),
        ({"patience": 2}, "needs validation"),
        ({"validation": ([1], [1])}, "validation X has 1 column"),
        ({"validation": (X, T[:2])}, "validation X has 4 row"),
        ({"validation": X}, "a pair"),
    ],
)
def test_other_misuse(options, message):
    net = MLP([2, 1], seed=0)
    with pytest.raises((TypeError, ValueError), match=message):
        fit(net, **{"X": X, "T": T} | options, optimizer=SGD(net.parameters(), 1), epochs=1)
    assert weights(net) == weights(MLP([2, 1], seed=0))


def test_a_masked_point_is_refused():
    point = np.ma.masked_equal([1.0, 2.0], 1)
    for call in (microbp.compile(total, 2), MLP([2, 1]), grad_of_total, MLP([2, 1]).predict):
        with pytest.raises((TypeError, ValueError), match=r"(?i)masked|None"):
            call(point)


grad_of_total = microbp.grad(total)


def test_limits_are_refused_as_soon_as_they_are_passed(monkeypatch):
    monkeypatch.setattr("microbp.compiler.trace.watch.MAX_OPERATIONS", 1000)

    def endless(x):
        while True:
            x[0] = x[0] + 1

    for call in (
        lambda: microbp.compile(endless, 1),
        lambda: Layer(10**5, 10**5),
        lambda: Neuron(10**9),
    ):
        with pytest.raises(ValueError, match="limit"):
            call()


def test_a_read_only_file_is_not_replaced(tmp_path):
    (path := tmp_path / "model.json").write_text("mine")
    path.chmod(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        MLP([2, 1]).save(path)
    assert path.read_text() == "mine"
