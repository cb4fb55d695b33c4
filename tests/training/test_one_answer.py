"""A function gives one answer on plain numbers, on `Value`s and compiled, or it is refused."""

import math
import random
import types

import numpy as np
import pytest
from pytest import approx

import microbp
from microbp import MLP, SGD, Value, fit, grad, jacobian, predict, squared_error, total, where


def test_equality_between_nodes_is_of_their_numbers():
    def f(x):
        return where(x[0] == x[1], 5 * x[0], x[0]) + where(x[0] != x[1], 100, 0)

    assert (
        f([2.0, 2.0]) == microbp.value_and_grad(f)([2, 2])[0] == microbp.compile(f, 2)([2, 2]) == 10
    )
    assert microbp.compile(f, 2)([2, 3]) == 102


def test_under_if_it_is_refused_where_identity_would_answer_otherwise():
    def f(x):
        return 5 * x[0] if x[0] == x[1] else x[0]

    assert grad(f)([2, 3]) == [1, 0]
    with pytest.raises(TypeError, match="ambiguous"):
        grad(f)([2, 2])
    with pytest.raises(TypeError, match="where"):
        microbp.compile(f, 2)


def test_lists_and_dicts_find_a_node_by_identity():
    a, b = params = [Value(0), Value(0)]
    scale = {a: 2, b: 3}

    def model(x):
        memo = {x[0]: 10}
        return total(scale[p] * p * memo[x[0]] * x[0] for p in params if p in [b])

    assert params.index(b) == 1 and model([Value(1)]).inputs[0].data == 0
    fit(model, [1], [1], SGD(params, 0.1), epochs=1)
    assert (a.data, b.data) == (0, approx(3))


@pytest.mark.parametrize(
    "f", [lambda x: {1: 10}.get(x[0], 1) * x[0], lambda x: (10 if x[0] in {1, 2} else 1) * x[0]]
)
def test_a_lookup_by_number(f):
    assert (grad(f)([1]), grad(f)([3])) == ([10], [1])
    w = Value(1)
    with pytest.raises(TypeError, match="dict or a set"):
        microbp.compile(f, 1)
    with pytest.raises(TypeError, match="dict or a set"):
        fit(lambda x: w * x[0], [1], [3], SGD([w], 1), loss=lambda z, t: z[0] * f(t), epochs=1)


class Dropout:
    def __init__(self, rng):
        self.settings = {"rng": rng}

    def __call__(self):
        return self.settings["rng"].random()


settings = types.ModuleType("settings")
settings.rng = np.random.default_rng(0)


@pytest.mark.parametrize(
    "draw",
    [
        random.random,
        np.random.rand,
        random.Random(0).random,
        random.SystemRandom().random,
        np.random.RandomState(0).rand,
        np.random.default_rng(0).random,
        Dropout(np.random.default_rng(0)),
        lambda: settings.rng.random(),
    ],
)
def test_a_draw_is_refused_however_rarely_it_matters(draw):
    net = MLP([1, 8], seed=0)

    def model(x):
        return total(y * (draw() > 1e-9) for y in net(x))

    with pytest.raises(ValueError, match="random"):
        fit(model, [1], [1], SGD(net.parameters(), 0.1), epochs=1)


def test_a_generator_that_is_at_hand_or_seeded_afresh_does_no_harm():
    idle = np.random.default_rng(0)

    def f(x):
        return x[0] * random.Random(1).random() * (idle is not None)

    assert microbp.compile(f, 1)([1]) == random.Random(1).random()


@pytest.mark.parametrize(
    "read",
    [
        lambda v: v.data,
        lambda v: v.numbers[0],
        lambda v: v.relu().local_grads[0],
        lambda v: float(f"{v:g}"),
    ],
)
def test_no_number_gets_out_of_a_trace(read):
    def f(x):
        try:
            return x[0] * read(x[0] * 2)
        except TypeError:
            return x[0]

    with pytest.raises((TypeError, ValueError), match="cannot be compiled"):
        microbp.compile(f, 1)


def test_what_a_traced_function_keeps_holds_real_numbers():
    net, kept = MLP([1, 1], seed=0), []
    predict(lambda x: kept.extend(net(x)) or kept[-1], [0.5])
    assert kept[0].data == net([0.5])[0].data


@pytest.mark.parametrize(
    "use",
    [lambda w: w.detach(), lambda w: 1 if w > 0 else -1, lambda w: w.data, lambda w: (w * 2).data],
)
def test_a_closed_over_value_is_followed_however_it_is_used(use):
    w = Value(2)
    f = microbp.compile(lambda x: x[0] * use(w), 1)
    for w.data in (2.0, -3.0):
        assert f([1]) == (Value(1) * use(w)).data


def test_a_derivative_that_depends_on_an_outside_value_is_a_value():
    w = Value(2)
    (grad(lambda x: w * x * x)(3.0) + w).backward()
    assert w.grad == 7
    w.data = Value(2)
    with pytest.raises(TypeError, match=r"\.data must hold a plain number"):
        w * 10 + 1


def test_a_constant_branch_nested_jacobians_and_two_arguments():
    assert grad(lambda x: max(0, 1 - x))(3.0) == 0
    with pytest.raises(TypeError, match=r"\.data leaves the graph"):
        grad(lambda x: x.data**2)(3.0)
    second = jacobian(jacobian(lambda x: [x[0] ** 2 * x[1], x[1] ** 3]))
    assert second([3, 2]) == [[[4, 6], [6, 0]], [[0, 0], [0, 12]]]
    assert second(np.array([3.0, 2])).shape == (2, 2, 2)
    with pytest.raises(TypeError, match="one list"):
        grad(lambda a, b: a * b)(2.0, 3.0)


@pytest.mark.parametrize(
    "f",
    [
        np.var,
        np.std,
        np.linalg.norm,
        lambda x: np.log1p(x * x).sum(),
        lambda x: microbp.tanh(microbp.maximum(x, 0)).sum(),
        lambda x: microbp.tanh(np.maximum(x, 0)).sum(),
    ],
)
def test_numpy_on_arrays_of_nodes(f):
    x, h = np.array([0.5, -1.0, 2.0]), 1e-6 * np.eye(3)
    assert grad(f)(x) == approx([(f(x + d) - f(x - d)) / 2e-6 for d in h], abs=1e-8)


def random_function(rng):
    """The source of f(x), over branches, lookups, comparisons and closures."""

    def expression(depth):
        if not depth:
            return rng.choice(["x[0]", "x[1]", "x[0]", "x[1]", "w", "k[0]", "2"])
        a, b, c = (expression(rng.randrange(depth)) for _ in range(3))
        test = f"{a} {rng.choice(['<', '>=', '==', '!='])} {rng.choice([b, '1'])}"
        return rng.choice([
            f"({a} + {b})", f"({a} * {b})", f"({a} - {b})", f"tanh({a})", f"maximum({a}, {b})",
            f"where({test}, {b}, {c})", f"where({test}, {b}, {c})", f"({b} if {test} else {c})",
            f"max({a}, {b})", f"{{1: 10, 2: 20}}.get(x[{rng.randrange(2)}], {c})",
            f"({b} if x[0] in {{1, 3}} else {c})", f"({b} if x[1] in [0, 2] else {c})",
            f"({b} if w > 0 else {c})", f"(lambda v: v * {a})({b})",
        ])  # fmt: skip

    return f"lambda x: w * x[0] + {expression(3)}"


def attempt(call):
    try:
        return call()
    except (TypeError, ValueError) as error:
        assert "cannot be compiled" in str(error) or "ambiguous" in str(error)
        return None


def test_random_functions_agree_or_are_refused():
    rng, answered = random.Random(0), {"eager": 0, "compiled": 0, "fit": 0}
    for _ in range(400):
        source, k, w = random_function(rng), [1.0], Value(0.5)
        f = eval(source, vars(microbp) | {"k": k, "w": w} | {"max": max})
        X = [[float(rng.randrange(4)) for _ in range(2)] for _ in range(4)]

        def plain(x, source=source, k=k, w=w):
            names = {"tanh": math.tanh, "maximum": max, "where": lambda c, a, b: a if c else b}
            return eval(source, names | {"k": k, "w": w.data})(x)

        compiled = attempt(lambda f=f: microbp.compile(f, 2))
        for w.data in (0.5, -1.0):
            for x in X:
                eager = attempt(lambda f=f, x=x: microbp.value_and_grad(f)(x))
                fast = compiled and attempt(lambda c=compiled, x=x: c.value_and_grad(x))
                if eager:
                    assert eager[0].data == approx(plain(x)), source
                if fast:
                    assert fast[0] == approx(plain(x)), source
                if eager and fast:
                    assert fast[1] == approx([slope.data for slope in eager[1]]), source
                answered["eager"] += bool(eager)
                answered["compiled"] += bool(fast)

        # A hook changes the closure and w; each epoch's loss is then that of the new function.
        expected, unused = [], Value(0)

        def hook(history, k=k, w=w, X=X, expected=expected, plain=plain):
            expected.append(np.mean([plain(x) for x in X]))
            k[0], w.data = k[0] + 1, -w.data

        history = attempt(
            lambda f=f, X=X, hook=hook, u=unused: fit(
                f, X, [0] * 4, SGD([u], 1), loss=lambda z, t: z[0] + 0 * u, epochs=3, on_epoch=hook
            )
        )
        if history:
            assert history.loss == approx(expected), source
            answered["fit"] += 1
    assert answered["eager"] > 2500 and answered["compiled"] > 800 and answered["fit"] > 100


def test_predict_takes_any_model():
    w = Value(3)
    assert predict(lambda x: [w * x[0], x[0] + x[1]], [[1, 2], [3, 4]]).tolist() == [[3, 3], [9, 7]]
    assert predict(lambda x: x[0] ** 2, [1, 2, 3]).tolist() == [[1], [4], [9]]


def true_loss(net, X, T):
    return np.mean([squared_error(net(x), t).data for x, t in zip(X, T, strict=True)])


def test_a_network_that_has_changed_is_traced_again(monkeypatch):
    net, X, T = MLP([1, 2, 1], seed=0), [[0.0], [1.0]], [1, 0]
    optimizer, unit, call = SGD(net.parameters(), 2), net.layers[0].neurons[0], MLP.__call__
    for change in (
        lambda: None,
        lambda: setattr(unit, "w", [w.data for w in unit.w]),
        lambda: monkeypatch.setattr(MLP, "__call__", lambda self, x: [call(self, x)[0] / 2]),
    ):
        change()
        fit(net, X, T, optimizer, epochs=50)
        expected = true_loss(net, X, T)
        assert fit(net, X, T, optimizer, epochs=1).loss == approx([expected])
        assert net.predict(X)[1] == approx(net(X[1])[0].data)
