"""The steps: their totals are the pass's, their arithmetic holds, and they change nothing."""

import math
import random
import re

import pytest
from helpers.graphs import LABELS, arithmetic, baydin, graphs, labelled, leaves, mazur
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from microbp import MLP, Adam, Value, define_op, maximum, snapshot, squared_error, steps


def totals(S, x):
    return [(f.total, f.waiting) for step in S for f in step.flows if f.input is x]


def test_baydins_running_totals():
    J, x1, x2 = baydin()
    S = steps(J)
    assert totals(S, x1) == [(5, 1), (5.5, 0)]
    assert [(round(t, 3), n) for t, n in totals(S, x2)] == [(-0.284, 1), (1.716, 0)]
    text = str(S)
    assert text.startswith("The problem\n  J = ln(x1) + x1·x2 − sin(x2)\n")
    assert "∂J/∂x1 += ∂J/∂v2 × ∂v2/∂x1 = x2 = 5  (so far; more will come from v1)" in text
    assert "∂J/∂x1 = 5 + 0.5 = 5.5  (all its parts are in)" in text
    assert "∂J/∂x2 = -0.2837 + 2 = 1.716  (all its parts are in)" in text
    assert "v2 = x1·x2 = 2 × 5 = 10" in str(S["v2"])


@pytest.mark.parametrize("notation", ["lecture", "nielsen"])
def test_there_is_no_filler(notation):
    text = str(steps(mazur()[0], notation, lr=0.5))
    assert not re.search(r"× \(?[-−]?1\b(?!\.)|= -?1 ×|consumer|upstream", text)
    found = re.findall(r"^ *(∂[JC]/∂\S+) =", text, re.M)
    assert len(found) == len(set(found)) == 12 + 8  # the weights, and each unit's s and y


def test_the_datas_gradients_are_shown_when_asked_for():
    S = steps(mazur()[0])
    assert "∂J/∂x_d1" not in str(S) and "∂J/∂t_p1" not in str(S)
    assert "∂J/∂t_p1 = " in str(S["t_p1"]) and "∂J/∂x_d1 = " in "".join(S.text(every=True))
    x = Value(0, label="x", role="input")
    assert "∂J/∂x = " in str(steps(x**0.5 * Value(2, role="weight")))  # it is infinite


@settings(max_examples=300)
@given(graphs())
def test_totals_equal_backward(graph):
    J, xs = graph
    assume(J.data == J.data)
    S = steps(J)
    completed = [f for step in reversed(S) for f in step.flows if f.complete]
    assert [x.grad for x in xs] == [0] * len(xs)
    assert len(completed) == len({f.input for f in completed}) == len(S.graph.nodes) - 1
    J.backward()
    for f in completed:
        assert f.total == pytest.approx(f.input.grad, rel=0, abs=0, nan_ok=True)
    for step in S:
        assert step.grad == pytest.approx(step.node.grad, rel=0, abs=0, nan_ok=True)


@settings(max_examples=300)
@given(graphs(), st.lists(st.sampled_from([0, 0.25, -1.5]), min_size=3, max_size=3))
def test_printed_arithmetic_holds_even_after_leaves_change(graph, changes):
    J, xs = graph
    for x, change in zip(xs, changes, strict=False):
        x.data += change
    S = steps(J)
    for line, got, shown in arithmetic(str(S)):
        assert got == pytest.approx(shown, rel=3e-3, abs=1e-300), line
    assert "\\end{document}" in S.latex(lr=0.1)


def test_digits_grow_where_rounding_would_mislead():
    text = str(steps(Value(12).sigmoid()))
    assert "0.9999938558·(1 − 0.9999938558) = 6.144e-6" in text
    assert "J·(1 − J) = 4.248e-18" in str(steps(Value(40).sigmoid()))
    assert len(list(arithmetic(text))) == 1


@pytest.mark.parametrize("g", ["sigmoid", "relu", "tanh"])
def test_every_old_weight_of_a_batch_is_kept(g):
    net, rng = MLP([60, 12, 8, 3], g, seed=0), random.Random(0)
    X = [[rng.choice([0, rng.random()]) for _ in range(60)] for _ in range(3)]
    J = sum(squared_error(net(x), [1, 0, 0]) for x in X) / 3
    old = [w.data for w in net.parameters()]
    J.backward()
    Adam(net.parameters(), 0.01).step()
    graph = snapshot(J)
    assert [graph.find(w).value for w in net.parameters()] == old


def test_a_gradient_that_never_arrived_is_not_shown_as_zero():
    x, u = leaves(x=0, u=3)
    S = steps((x**0.5 - u).named("s").relu() + x)
    assert not S["s"].reached and "No gradient reaches s" in str(S["s"])
    assert "∂J/∂u" not in str(S) and "u gets no gradient" in str(S)
    assert [str(row[2]) for row in S.table().rows] == ["1", "none"]


def test_a_tie_and_a_square():
    (x,) = leaves(x=1)
    assert "∂J/∂x = 0.5  (a corner: a tie splits evenly)" in str(steps(maximum(x, 1)))
    assert [f.complete for f in steps(x * x)[0].flows] == [False, True]


def test_a_nan_graph_is_shown_and_blamed():
    text = str(steps(((Value(1) - 5).log() * 2).tanh()))
    assert "log(-4)" in text.partition("Forward")[0] and "Step 4 of 4" in text


def test_a_users_op():
    cube = define_op("cube", lambda a: a * a * a, lambda a, y: 3 * a * a)
    text = str(steps(cube(*leaves(x=2))))
    assert "J = cube(x) = 8" in text and "∂J/∂x = 12" in text


def test_indexing():
    J, _ = mazur()
    S = steps(J)
    assert len(S) == 9 and S[0].node is J and S[-1].name == "s_q1"
    assert S["y_q2"].index == S["yq2"].index == 5
    assert S["w_q1p2"].name == "s_p2"
    assert [step.index for step in S[2:4]] == [2, 3]
    with pytest.raises(LookupError, match="did you mean y_q1"):
        S["y_q"]
    with pytest.raises(IndexError, match="9 steps"):
        S[9]


def test_names_are_unique_and_stable():
    def build():
        a, b, c = leaves(h=1, v1=2, J=3)
        return ((a * b).named("h") + (b * c).named("h#1")) * Value(4)

    names = [[str(r.names()[x]) for x in r.nodes] for r in (snapshot(build()), snapshot(build()))]
    assert names[0] == names[1] == ["h#2", "v1", "J", "h#3", "h#1", "vv1", "u1", "vv2"]
    graph = snapshot(build())
    assert [graph.find(name) for name in names[0]] == list(graph.nodes)


def test_labels_are_shown_as_typed():
    S = steps(labelled())
    for label in LABELS:
        assert f"∂J/∂{label} = " in str(S[label]) and f"\n{label} " in str(S.table())
    assert "\x1b" not in str(steps(Value(1, label="\x1b[2J") * 2))


def test_a_deep_graph():
    y = x = Value(1.0)
    for _ in range(20_000):
        y = y + x
    S = steps(y)
    assert S[-1].flows[-1].total == 20_001 and "and 19,996 more" in str(S[0])
    assert len(repr(S)) < 3000
    with pytest.raises(ValueError, match=r"steps\(J\)\[:100\]"):
        S.markdown()
    assert "Step 100 of" in S[:100].markdown()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda J: steps([J]), "one item"),
        (lambda J: steps(J, "bishop"), "'lecture' or 'nielsen'"),
        (lambda J: steps(J).table(lr=-1), "positive"),
        (lambda J: steps(J).table(lr=math.nan), "positive"),
        (lambda J: steps(J).table(digits=0), "digits"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(baydin()[0])
