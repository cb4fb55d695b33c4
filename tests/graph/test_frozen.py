"""A `Graph` holds what the forward pass saw, and every view says only that."""

import copy
import gc
import pickle
import re

import pytest
from helpers.graphs import graphs, leaves, mazur
from hypothesis import given, settings
from hypothesis import strategies as st

import microbp
import viz
from microbp import MLP, SGD, Value, diagnose, dot, paths, sigmoid, squared_error, steps, total
from microbp.graph import update


def views(J, leaf):
    S = steps(J)
    return [
        str(S),
        S.latex(lr=0.1),
        str(S.table(lr=0.1)),
        str(paths(J, leaf)),
        str(diagnose(J)),
        viz.draw(J).svg,
        viz.walkthrough(J, lr=0.1).html,
    ]


@settings(max_examples=100)
@given(graphs(), st.lists(st.floats(), min_size=3, max_size=3))
def test_changing_a_leaf_after_the_forward_pass_changes_no_view(graph, numbers):
    J, xs = graph
    before = views(J, xs[0])
    for x, number in zip(xs, numbers, strict=False):
        x.data = number
    assert views(J, xs[0]) == before


def test_nor_does_an_optimizers_step():
    J, net = mazur()
    before = views(J, "w_d1q1"), viz.draw(net, loss=J).svg
    J.backward()
    SGD(net.parameters(), 0.5).step()
    assert (views(J, "w_d1q1"), viz.draw(net, loss=J).svg) == before


def test_two_changes_that_cancel():
    a, b = leaves(a=1, b=2)
    J = (a + b) * 3
    a.data, b.data = 2, 1
    assert "a + b = 1 + 2" in str(steps(J))


def test_a_leaf_that_changes_during_the_forward_pass():
    w, x = leaves(w=3, x=1)
    first = w * x
    x.data = 2
    J = first + w * x
    text = str(steps(J))
    assert "3 × 1 = 3" in text and "3 × 2 = 6" in text and "x changed during" in text
    assert "J = 8.1  (after the update" in str(steps(J).table(0.1))
    w.data = 5
    assert "left out" in str(steps(J + w).table(0.1))


def test_a_graph_is_plain_data():
    J, _ = mazur()
    graph = microbp.snapshot(J)
    for twin in (pickle.loads(pickle.dumps(graph)), copy.deepcopy(graph)):
        assert views(twin, "w_d1q1") == views(J, "w_d1q1")
    held = [graph]
    for item in held:
        assert not isinstance(item, Value)
        if isinstance(item, (tuple, frozenset, dict)) or item is graph:
            held += gc.get_referents(item)
    with pytest.raises(AttributeError):
        graph.output.value = 1
    with pytest.raises(AttributeError):
        graph.nodes = ()


def test_a_deep_graph_pickles():
    y = x = Value(1.0)
    for _ in range(20_000):
        y = y + x
    assert pickle.loads(pickle.dumps(microbp.snapshot(y))).leaves[0].grad == 20_001


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda v: v("x") * v("w") + v("b") - v("y"), "w b"),
        (lambda v: v("data") * v("θ1") + v("bias"), "θ1 bias"),
        (lambda v: v("m") * v("x") + v("b"), "m b"),
        (lambda v: v("a") * v("b"), "a b"),
        (lambda v: v("x") * v("y"), "x y"),
        (lambda v: v("w") * v("x", "weight"), "x"),
        (lambda v: v("w", "input") * v("k"), "k"),
        (lambda v: (v("p") * v("q") + v("r")).tanh(), "p q r"),
        (lambda v: v("width") * v("beta") * v("time"), "width beta time"),
    ],
)
def test_which_leaves_are_weights(build, expected):
    J = build(lambda label, role=None: Value(0.5, label=label, role=role))
    assert [w.label for w in microbp.snapshot(J).weights] == expected.split()


def test_the_caller_can_say_which():
    w, x, b = leaves(w=1, x=2, b=3)
    J = w * x + b
    for weights in ([x], ["x"], "x", x, iter([x, Value(1)])):
        assert "J = 4.5  (after the update" in str(steps(J, weights=weights).table(0.5))
    assert [w.label for w in microbp.snapshot(microbp.snapshot(J), [b]).weights] == ["b"]
    assert "<b>x</b>  weight" in viz.draw(J, weights=[x]).source
    for weights, message in [([J], "computed"), ([Value(1)], "none of"), ([2.0], "not float")]:
        with pytest.raises((TypeError, ValueError), match=message):
            microbp.snapshot(J, weights)


def test_a_branch_that_the_update_could_flip():
    w, b = leaves(w=0.1, b=0)
    assert "J = 0.75  (after" in str(steps(max(0, 1 - (w * 2 + b))).table(lr=0.01))
    w, b = leaves(w=0.1, b=0)
    assert "left out" in str(steps(min(w + b, w * w + 1)).table(lr=0.01))
    w, b = leaves(w=0.1, b=0)
    assert "left out" in str(steps(max(0, 1 - (w * 2 + b))).table(lr=0.5))
    w, b = leaves(w=0.1, b=0)
    J = microbp.maximum(0, 1 - (w * 2 + b))
    assert J < 5  # this branch would go the same way again
    assert " = 0  (after the update" in str(steps(J).table(lr=0.5))
    w.data = 0.2  # and a test of other numbers had no part in a later pass
    b.data = 0.1
    assert "(after the update" in str(steps(w * 2 + b).table(lr=0.5))


def test_a_branch_on_an_input_or_a_shift_that_cancels_is_harmless():
    w, x = leaves(w=0.5, x=2)
    J = -microbp.softmax([w * max(x, 0), x])[0].log()
    moved = 0.5 - 0.5 * microbp.snapshot(J).find(w).grad
    expected = -microbp.log(microbp.softmax([moved * 2, 2])[0])
    assert f"J = {expected:.4g}  (after the update" in str(steps(J).table(lr=0.5))


@pytest.mark.parametrize("g", [lambda s: s * sigmoid(s), lambda s: s + s.tanh(), sigmoid])
def test_every_delta_is_the_error_times_the_slope(g):
    w, x, b = leaves(w=0.5, x=2, b=0.3)
    for J in ((g(w * x + b) - 2) ** 2, squared_error(MLP([1, 2, 1], g, seed=0)([2]), [2])):
        table = steps(J).table(digits=12)
        for row in table.rows if str(table.header[0]) == "unit" else ():
            if row[0] is not None:
                e, slope, delta = (float(str(cell)) for cell in row[3:6])
                assert e * slope == pytest.approx(delta)


@pytest.mark.parametrize("lr", [0.1, 0.9, 1e-3, 1 / 3])
def test_a_step_size_is_shown_as_typed(lr):
    S = steps(mazur()[0])
    assert f"{lr!r} × " in str(
        S.writer.update(S.graph.weights[0], update(S.graph, lr))
    ) and f"η = {lr!r}" in str(S.table(lr))


def test_a_fold_counts_its_closed_gates():
    w, b = leaves(w=1, b=0)
    J = total(((w * x + b).relu() - 3) ** 2 for x in (-1, -2, -3, 1))
    assert "3 of 4 closed" in viz.draw(J, fold="sample").svg


def test_time_steps_are_not_called_samples():
    net, h, losses = MLP([3, 3], seed=0), [0.1, 0.2, 0.3], []
    for _ in range(5):
        h = net(h)
        losses.append(squared_error(h, [0, 0, 1]))
    for J in (total(losses), losses[-1]):
        for diagram in (viz.draw(J), viz.draw(net, loss=J)):
            assert not re.search(r"\d samples", " ".join(diagram.figure.notes))


def test_a_step_into_a_dot_shows_each_number_given():
    w, x = leaves(w=2, x=3)
    J = dot([w, w], [x, 4], 1)
    w.data = x.data = 0
    assert "2 × 3 + 2 × 4 + 1 = 15" in str(steps(J))
