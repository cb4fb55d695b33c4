"""`parameters`, `take`, class numbers, ragged rows, `dropout` and `clip_norm`, on both engines."""

import math
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import microbp
from microbp import (
    MLP,
    SGD,
    Adam,
    DivergenceError,
    Value,
    dot,
    dropout,
    fit,
    grad,
    gradcheck,
    parameters,
    predict,
    snapshot,
    softmax,
    softmax_cross_entropy,
    squared_error,
    steps,
    take,
    total,
    trainer,
    where,
)
from microbp.compiler.samples import MAX_SHAPES


def numbers(optimizer):
    return [w.data for w in optimizer.params]


def test_parameters_are_named_weights():
    table = parameters((4, 6), "table", seed=0)
    assert (table[3][5].label, table[3][5].role) == ("table[3][5]", "weight")
    assert parameters(2)[1].label is None and parameters((), "b", std=0).data == 0
    assert table[1][2].data == parameters([4, 6], seed=0)[1][2].data
    for std, expected in ((None, 0.1), (3, 3)):
        drawn = numbers(SGD(parameters((50, 100), std=std, seed=0), 1))
        assert np.std(drawn) == approx(expected, rel=0.05)


def test_an_optimizer_takes_nested_weights_in_order():
    a, b = parameters((2, 2)), parameters(3)
    assert SGD({"a": a, "more": [np.array(b), a]}, 1).params == [*a[0], *a[1], *b]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: parameters(27, 16), r"sizes at once"),
        (lambda: parameters((10**4, 10**4)), "limit"),
        (lambda: parameters((3, 0)), "at least 1"),
        (lambda: SGD({"W": [[Value(1), 2.0]]}, 1), r"params\['W'\]\[0\]\[1\] is a float"),
        (lambda: take([1, 2], 2), "is 2, but take's table has rows 0 to 1"),
        (lambda: take([1, 2], Value(-1)), "is -1"),
        (lambda: take([1, 2], 0.5), "is 0.5"),
        (lambda: take([1, 2], math.nan), "is nan"),
        (lambda: take(1, [1, 2]), "rows first"),
        (lambda: predict(lambda x: [1, 2][x[0]], [0]), r"write take\(rows, v\)"),
        (lambda: predict(lambda x: [1, 2][int(x[0])], [0]), r"write take\(rows, v\)"),
        (lambda: predict(lambda x: take([[1], [1, 2]], x[0]), [0]), "equally long"),
        (lambda: dropout([Value(1)], 1), "below 1"),
        (lambda: dropout(Value(1), 0.5), "flat list"),
        (lambda: microbp.compile(lambda x: dropout(x, 0.5), 1), "dropout draws"),
        (lambda: SGD([Value(1)], 1, clip_norm=0), "clip_norm must be positive"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mistake()


def lookups(kind):
    """A model of two tokens, and its weights."""
    E, v = parameters((5, 3), seed=0), parameters(3, seed=1)
    wide, cube = parameters(25, seed=2), parameters((5, 2, 3), seed=3)
    models = {
        "rows": lambda x: [dot(take(E, x[0]), take(E, x[1])), dot(v, take(E, x[1]))],
        "tied": lambda x: [dot(row, take(E, x[0])) for row in E[:2]],
        "tied to all": lambda x: softmax([dot(row, take(E, x[0])) for row in E])[:2],
        "a computed index": lambda x: [take(wide, 5 * x[0] + x[1]), take(wide, x[0])],
        "nested": lambda x: [dot(v, row) for row in take(cube, x[1])],
        "arrays": lambda x: take(np.array(cube), x[0]) @ take(np.eye(5)[:, :3], x[1]),
        "computed rows": lambda x: take([[(a * a * k).sqrt() + b for a, b in zip(v[:2], row)]
                                         for k, row in enumerate(E, 1)], x[0]),
        "a NaN not taken": lambda x: [take([v[0], (v[1] * 0).sqrt()], x[0] * 0), v[2]],
        "chosen by weights": lambda x: take(E, where(v[0] * x[0] > 1, 1, 3))[:2],
        "partly frozen": lambda x: take([*E[:3], [Value(1), 2.0, 3], E[0]], x[0])[:2],
    }  # fmt: skip
    return models[kind] if kind else models, [E, v, wide, cube]


def assert_trains_as_eager(build, X, T, batch, loss=squared_error, clip_norm=None):
    (ours, mine), (eager, theirs) = build(), build()
    mine, theirs = (SGD(params, 0.05, 0.5, clip_norm=clip_norm) for params in (mine, theirs))
    options = {"batch_size": batch, "epochs": 1, "shuffle": False, "each_update": True}
    history, losses = fit(ours, X, T, mine, loss=loss, **options), []
    for start in range(0, len(X), batch):
        rows = list(zip(X, T))[start : start + batch]
        theirs.zero_grad()
        J = total(loss(eager(list(map(Value, x))), t) for x, t in rows) / len(rows)
        J.backward()
        theirs.step()
        losses.append(J.data)
    got = [*numbers(mine), *history.update_losses]
    assert_allclose(got, numbers(theirs) + losses, rtol=1e-11, atol=1e-13)
    assert_allclose(predict(ours, X)[-1], [y.data for y in eager(list(map(Value, X[-1])))], 1e-10)


@pytest.mark.parametrize("batch", [1, 3, 11])
@pytest.mark.parametrize("kind", lookups(None)[0])
def test_take_compiles(kind, batch):
    rng = np.random.default_rng(0)
    assert_trains_as_eager(
        lambda: lookups(kind), rng.integers(5, size=(14, 2)), rng.random((14, 2)), batch
    )


def test_take_under_grad_and_compile():
    table = parameters(3, seed=0)

    def f(x):
        return take(table, x[0]) * x[1] ** 2 + take(x[1:], x[0] - 1)

    expected = [0, 6 * table[2].data, 1]
    assert [g.data for g in grad(f)([2, 3, 5])] == approx(expected)
    assert microbp.compile(f, 3).value_and_grad([2, 3, 5])[1] == approx(expected)
    assert predict(grad(f), [[2, 3, 5]])[0] == approx(expected)
    with pytest.raises(ValueError, match=r"row 1 of x .* gives the index -1"):
        microbp.compile(f, 3)([[1, 0, 0], [0, 0, 0]])


def test_the_views_and_the_check_work_on_an_eager_pass():
    table, W = parameters((4, 2), "table", seed=0), parameters((3, 2), "W", seed=1)
    random.seed(1)
    h = dropout(take(table, Value(2)), 0.2)
    J = softmax_cross_entropy([dot(w, h) for w in W], 1)
    assert {leaf.label for leaf in snapshot(J).weights} >= {"table[2][0]", "W[2][1]"}
    assert "table[2][1]" in str(steps(J)) and "table[1]" not in str(steps(J))
    assert gradcheck(lambda x: take([x[0] * x[1], x[1]], 0), [2, 3]).verdict == "ok"


@pytest.mark.parametrize("target", [2, 2.0, [2], np.int64(2), np.array([2]), Value(2)])
def test_a_class_number_is_its_one_hot_list(target):
    scores = [0.3, -1.0, 2.0]
    assert (
        softmax_cross_entropy(scores, target).data == softmax_cross_entropy(scores, [0, 0, 1]).data
    )


def test_a_confident_class_keeps_its_gradient():
    f = microbp.compile(lambda x: softmax_cross_entropy(x[:2], x[2]), 3)
    assert_allclose(f.value_and_grad([45, 0, 0])[1], [-math.exp(-45), math.exp(-45), 0], 1e-12)


def sequence_model():
    E, W = parameters((4, 5), seed=0), parameters((5, 5), seed=1)
    V, frozen = parameters((3, 5), seed=2), parameters(9, seed=3)

    def model(tokens):
        h, features = [0.0] * 5, []
        for token, shift in zip(tokens, frozen):
            h = [dot(w, h, e + shift).tanh() for w, e in zip(W, take(E, token))]
            features.append([dot(w, take(E, token)).relu() for w in W[:3]])
        return [dot(v, h) + total(f) / len(tokens) for v, f in zip(V, zip(*features))]

    return model, [E, W, V]


def ragged(n, longest=7):
    rng = random.Random(0)
    X = [rng.choices(range(4), k=rng.randint(1, longest)) for _ in range(n)]
    return X, rng.choices(range(3), k=n)


@pytest.mark.parametrize("clip_norm", [None, 0.3])
@pytest.mark.parametrize(("rows", "batch"), [(12, 1), (12, 5), (70, 33), (700, 650)])
def test_rows_of_different_lengths(rows, batch, clip_norm):
    assert_trains_as_eager(sequence_model, *ragged(rows), batch, softmax_cross_entropy, clip_norm)


def test_ragged_results_do_not_depend_on_the_threads(monkeypatch):
    def run(threads):
        monkeypatch.setenv("MICROBP_THREADS", threads)
        model, params = sequence_model()
        options = {"epochs": 5, "batch_size": 700, "seed": 0, "validation": ragged(9, 9)}
        history = fit(model, *ragged(2000), Adam(params), loss=softmax_cross_entropy, **options)
        return history.loss, history.validation

    assert run("1") == run("3")


def test_predict_gives_nested_and_ragged_outputs():
    def model(x):
        return [[a, 2 * a] for a in x]

    assert predict(model, [[1, 2, 3]]).tolist() == [[[1, 2], [2, 4], [3, 6]]]
    assert [y.tolist() for y in predict(model, [[1, 2], [3]])] == [[[1, 2], [2, 4]], [[3, 6]]]
    assert predict(total, [[1, 2], [4], [5, 6]]).tolist() == [[3], [4], [11]]


@pytest.mark.parametrize("use_fit", [True, False])
@pytest.mark.parametrize(
    ("x", "t", "message"),
    [
        ([0, 4], 0, r"X has 4 in row 5, column 1 .* rows 0 to 3"),
        ([-1], 0, r"X has -1 in row 5"),
        ([1.5, 0, 0], 0, r"X has 1.5 in row 5"),
        ([0, math.nan], 0, r"nan in row 5"),
        ([0, "a"], 0, r"row 5 of X holds 'a'"),
        ([], 0, r"row 5 of X .* is empty"),
        ([0], [], r"row 5 of T .* is empty"),
        ([0], 3, r"T has 3 in row 5, .* classes 0 to 2"),
        ([0], [0, 1], r"row 5 of X has 1 number.*target has 2.*3 output"),
    ],
)
def test_a_bad_row_is_named_before_any_weight_changes(x, t, message, use_fit):
    (model, params), (X, T) = sequence_model(), ragged(8)
    X[5], T[5], optimizer = x, t, SGD(params, 0.1)
    before = numbers(optimizer)
    with pytest.raises((ValueError, TypeError), match=message):
        if use_fit:
            fit(model, X, T, optimizer, loss=softmax_cross_entropy, epochs=1, batch_size=1)
        else:
            trainer(model, optimizer, softmax_cross_entropy)(X, T)
    assert numbers(optimizer) == before and optimizer.updates == 0


def test_a_row_that_the_model_does_not_accept_is_named():
    with pytest.raises(ValueError, match=r"row 1 of X has 3 number.*expected 2"):
        predict(MLP([2, 1]), [[1, 2], [1, 2, 3]])


def test_too_many_lengths_are_refused_before_any_is_traced():
    X, w = [[1] * n for n in range(1, MAX_SHAPES + 2)], Value(1)
    with pytest.raises(ValueError, match=f"more than {MAX_SHAPES} different lengths"):
        fit(lambda x: pytest.fail("traced"), X, [0] * len(X), SGD([w], 1), epochs=1)


def masks(seed, rows, batch, updates, p=0.25):
    """Each update's mean mask for 400 units, read off the weights' changes."""
    w, seen = parameters(400, std=0), []
    optimizer = SGD(w, 1)

    def note(history):
        seen.append(np.array(numbers(optimizer)))

    fit(lambda x: total(dropout(w, p)), [0] * rows, [0] * rows, optimizer, loss=lambda z, t: -z[0],
        epochs=updates, batch_size=batch, seed=seed, on_epoch=note)  # fmt: skip
    return np.diff(seen, axis=0, prepend=0)


def test_dropout_is_fresh_for_each_row_and_update_and_follows_the_seed():
    single = masks(0, rows=1, batch=1, updates=50)
    assert set(single.round(9).flat) == {0, round(4 / 3, 9)}
    assert (single < 0.5).mean() == approx(0.25, abs=0.01)
    for axis in (single, single.T[:50]):  # neither two updates nor two units go together
        others = np.corrcoef(axis)[~np.eye(50, dtype=bool)]
        assert abs(others.mean()) < 0.01 and others.std() < 1.2 / math.sqrt(axis.shape[1])
    assert masks(0, 100, 100, 3).std() == approx(math.sqrt(1 / 3 / 100), rel=0.1)
    assert (masks(0, 1, 1, 50) == single).all() and (masks(1, 1, 1, 50) != single).any()


def test_dropout_is_off_in_predict_and_for_validation():
    w = Value(1)

    def model(x):
        return dropout([w * x[0]], 0.5)

    assert predict(model, [1, 2, 3]).ravel().tolist() == [1, 2, 3]
    X = [1.0] * 50
    history = fit(model, X, X, SGD([w], 1e-300), epochs=1, validation=(X, X))
    assert (history.loss, history.validation) == ([0.5], [0.0])


def test_eager_dropout_follows_the_random_module():
    random.seed(0)
    first = dropout([3.0] * 4000, 0.25)
    random.seed(0)
    assert dropout([3.0] * 4000, 0.25) == first != dropout([3.0] * 4000, 0.25)
    assert set(first) == {0, 4} and np.mean(first) == approx(3, abs=0.1)


@pytest.mark.parametrize("seed", range(5))
def test_a_divergence_repeats_the_masks_of_its_row(seed):
    w = Value(1)

    def model(x):
        return total(dropout([w] * (len(x) + 1), 0.2)).log()

    X = [[0], [0, 0]] * 20
    with pytest.raises(DivergenceError) as caught:
        fit(model, X, [0] * 40, SGD([w], 1e-3), epochs=1000, batch_size=8, seed=seed)
    assert caught.value.graph.data == math.inf


@pytest.mark.parametrize("batch", [1, 6, 900])
@pytest.mark.parametrize("sizes", [[21, 1], [3, 5, 2], [40, 64, 1]])
def test_clipping_counts_each_weight_once(sizes, batch):
    def build():
        return (net := MLP(sizes, seed=0)), net.parameters()

    rng, rows = np.random.default_rng(0), max(batch, 8)
    X, T = rng.random((rows, sizes[0])), rng.random((rows, sizes[-1]))
    assert_trains_as_eager(build, X, T, batch, clip_norm=0.01)


@pytest.mark.parametrize("compiled", [True, False])
def test_clipping_tames_a_gradient_whose_square_overflows(compiled):
    a, b = Value(0), Value(0)
    optimizer = SGD([a, b], 1, clip_norm=5)
    if compiled:
        trainer(lambda x: a * 3e200 + b * 4e200, optimizer, lambda z, t: z[0])([0], [0])
    else:
        (a * 3e200 + b * 4e200).backward()
        optimizer.step()
    assert numbers(optimizer) == approx([-3, -4])
