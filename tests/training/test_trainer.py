"""`trainer`, and the weights that it holds between two steps."""

import copy
import gc
import pickle
import random
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose
from training.test_any_model import numbers, ragged, sequence_model

from microbp import (
    MLP,
    SGD,
    Adam,
    DivergenceError,
    Value,
    fit,
    predict,
    softmax_cross_entropy,
    total,
    trainer,
)


def counting(kind=Value, **options):
    """Each step adds the step size to three weights."""
    params = [kind(0) for _ in range(3)]
    optimizer = SGD(params, 1, **options)
    step = trainer(lambda x: total(params), optimizer, lambda z, t: -z[0])
    return params, optimizer, lambda: step([0], [0])


def test_it_follows_whatever_changes_between_steps():
    def run(compiled):
        (model, params), rng, scale = sequence_model(), random.Random(0), Value(1)
        optimizer, losses = SGD(params, 0.1), []

        def loss(z, t):
            return softmax_cross_entropy(z, t) * (scale if scale > 0.7 else 0.1)

        def eager_step(X, T):
            optimizer.zero_grad()
            J = total(loss(model(x), t) for x, t in zip(X, T)) / len(X)
            J.backward()
            optimizer.step()
            return J.data

        step = trainer(model, optimizer, loss) if compiled else eager_step
        changes = [
            lambda: setattr(optimizer, "lr", rng.random() / 5),
            lambda: setattr(optimizer, "momentum", rng.choice([0, 0.5])),
            lambda: setattr(optimizer, "clip_norm", rng.choice([None, 0.2])),
            lambda: setattr(rng.choice(optimizer.params), "data", rng.random()),
            lambda: setattr(scale, "data", rng.uniform(0.6, 2)),
            lambda: losses.append(predict(model, [[1, 2]])[0, 0]),
            lambda: losses.append(eager_step([[3]], [0])),
            *[lambda: None] * 5,
        ]
        for _ in range(80):
            X, T = zip(*rng.choices(list(zip(*ragged(30, 4))), k=rng.choice([1, 1, 3, 9])))
            losses.append(step(X, T))
            rng.choice(changes)()
        return [*losses, *numbers(optimizer), optimizer.updates]

    assert_allclose(run(compiled=True), run(compiled=False), 1e-10)


def test_it_traces_each_length_once():
    w, frozen, lengths = Value(0), Value(1), []
    step = trainer(lambda x: lengths.append(len(x)) or w * frozen * total(x), SGD([w], 0.01))
    for n in [2, 2, 1, 2, 3, 1, 3]:
        frozen.data += 0.1
        step([[1] * n], [1])
    assert lengths == [2, 2, 1, 3]  # the first is run twice, to see that it keeps no state


def test_steps_and_fits_share_an_optimizer():
    X, T = np.random.default_rng(0).random((2, 6, 2))
    nets = [MLP([2, 3, 2], seed=0) for _ in range(2)]
    mixed, plain = (Adam(net.parameters(), 0.1) for net in nets)
    step = trainer(nets[0], mixed)
    for _ in range(3):
        step(X, T)
        fit(nets[0], X, T, mixed, epochs=2)
    fit(nets[1], X, T, plain, epochs=9)
    assert numbers(mixed) == numbers(plain) and mixed.state == plain.state


def test_two_optimizers_take_turns_at_one_weight():
    w = Value(0)
    up, down = (trainer(lambda x: w * x[0], SGD([w], lr), lambda z, t: z[0]) for lr in (1, 0.25))
    for _ in range(4):
        up([-1], [0])
        down([1], [0])
    assert w.data == 3


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_between_steps_has_the_weights_and_their_state(duplicate):
    params, optimizer, step = counting(momentum=0.5)
    step()
    assert [(type(w), w.data) for w in duplicate(params)] == [(Value, 1)] * 3
    step()
    twin = duplicate(optimizer)
    assert (numbers(twin), list(twin.state[0]), twin.updates) == ([2.5] * 3, [1.5] * 3, 2)


def test_an_optimizer_stored_without_clip_norm_opens():
    stored = SGD([Value(1)], 1, 0.5).__getstate__()
    del stored["clip_norm"]
    (optimizer := SGD.__new__(SGD)).__setstate__(stored)
    optimizer.params[0].grad = 1.0
    optimizer.step()
    assert numbers(optimizer) == [0]


def test_the_weights_outlive_their_trainer():
    params, optimizer, step = counting()
    step()
    del optimizer, step
    gc.collect()
    assert type(params[0])(5).data == 5
    assert repr(params[0]) == "Value(data=1.0, grad=0.0)" and set(map(type, params)) == {Value}


def test_a_subclass_stays_what_it_is():
    class Weight(Value):
        pass

    params, _, step = counting(Weight)
    assert [step(), step()] == [0, -3]
    assert [(type(w), w.data) for w in params] == [(Weight, 2)] * 3


def test_a_step_that_diverges_changes_nothing():
    w = Value(1)
    step = trainer(lambda x: (w * x[0]).log(), optimizer := SGD([w], 0.1))
    step([1], [1])
    with pytest.raises(DivergenceError, match=r"after 1 update.*row 2") as caught:
        step([1, 2, -1], [0, 0, 0])
    assert caught.value.row == 2 and (w.data, optimizer.updates) == (1.1, 1)
    assert step([1], [0]) > 0


def test_interrupts_leave_whole_weights(interrupt_after):
    (params, optimizer, step), rng = counting(), random.Random(0)
    step()
    start = time.perf_counter()
    step()
    length = min(time.perf_counter() - start, 0.001)
    for _ in range(1000):
        with pytest.raises(KeyboardInterrupt):
            interrupt_after(rng.uniform(1e-5, 5 * length))
            for k in range(10**5):
                step()
                assert k % 2 or params[0].data
        assert set(numbers(optimizer)) == {optimizer.updates}
