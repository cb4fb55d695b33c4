"""The symbols view reads as the texts and a person write it, and holds no value."""

import math
import re
from pathlib import Path

import numpy as np
import pytest
from helpers.graphs import mazur
from helpers.reader import IndexReader

from microbp import (
    MLP,
    Value,
    define_op,
    log,
    sigmoid_cross_entropy,
    softmax,
    softmax_cross_entropy,
    squared_error,
    steps,
    total,
    where,
)
from microbp.graph.formula import read_formula


def derived(J, notation="lecture", **options):
    """Each line on one row."""
    frames = steps(J, notation, view="symbols", **options)
    return "\n".join(str(line) for frame in frames for line in frame.lines) + "\n"


def of_formula(text, **values):
    return derived(read_formula(text, values, symbolic=True))


def of_network(hidden="sigmoid", last=None, loss=squared_error, **options):
    return derived(loss(MLP([2, 3, 2], hidden, last, seed=0, **options)([0.1, 0.2]), [1.0, 0.0]))


def test_the_lectures_derivation():
    text = derived(mazur()[0], lr=0.5)
    for line in [
        "w_dq → s_q → y_q → s_p → z_p → J",
        "J = ½·Σ_p (t_p − z_p)²",
        "e_p = −∂J/∂z_p = t_p − z_p",
        "δ_p = −∂J/∂s_p = e_p·g′_p = (t_p − z_p)·z_p·(1 − z_p)",
        "∂J/∂y_q = Σ_p ∂J/∂s_p × ∂s_p/∂y_q = −Σ_p δ_p·w_qp",
        "Δw_qp = −η·∂J/∂w_qp = η·δ_p·y_q",
        "Δw_dq = −η·∂J/∂w_dq = η·δ_q·x_d",
    ]:
        assert f"{line}\n" in text
    assert not re.search(r"\d\.\d", text)


def test_nielsens_derivation():
    text = derived(mazur()[0], "nielsen")
    assert "= (a^3_j − y_j)·a^3_j·(1 − a^3_j)  (BP1)" in text
    assert "= (Σ_k w^3_kj·δ^3_k)·σ′(z^2_j)  (BP2)" in text
    assert "∂C/∂b^2_j = δ^2_j  (BP3)" in text and "∂C/∂w^2_jk = a^1_k·δ^2_j  (BP4)" in text


@pytest.mark.parametrize(
    ("notation", "names", "sign"),
    [
        ("lecture", "x_d t_p w_dq b_q w_qp b_p δ_p ∂J/∂w_dq", -1),
        ("nielsen", "a^1_j y_j w^2_jk b^2_j w^3_jk b^3_j δ^3_j ∂C/∂w^2_jk", 1),
    ],
)
def test_mazurs_numbers_follow_from_the_symbols(notation, names, sign):
    (J, net), (*names, delta, gradient) = mazur(), names.split()
    weights = [x.T if sign < 0 else x for layer in net.get_weights() for x in layer]
    given = {name: np.array([x]) for name, x in zip(names, [[0.05, 0.1], [0.01, 0.99], *weights])}
    known = IndexReader(steps(J, notation, view="symbols"), given | {"η": 0.5}).known
    assert known[delta][0, 0] == pytest.approx(sign * 0.138498562, abs=1e-9)
    assert known[gradient][0, 0, 0] == pytest.approx(0.000438568, abs=1e-9)


@pytest.mark.parametrize(
    ("activation", "slope"),
    [
        ("tanh", "g′_q = 1 − y_q²"),
        ("relu", "g′_q = [s_q > 0]"),
        ("linear", "∂y_q/∂s_q = 1"),
        (lambda s: s * s, "g′_q = 2·s_q"),
        (define_op("cube", lambda a: a**3, lambda a, y: 3 * a * a), "g′_q = 3·s_q²"),
        (
            define_op("leaky", lambda a: a, lambda a, y: where(a > 0, 1, 0.1)),
            "where([s_q > 0], 1, 0.1)",
        ),
        (define_op("erf", math.erf, lambda a, y: math.exp(-a * a)), "g′_q = erf′(s_q)"),
        (define_op("step", lambda a: a, lambda a, y: 1.0 if a > 0 else 0.0), "g′_q = step′(s_q)"),
    ],
)
def test_it_follows_the_activation(activation, slope):
    assert f"{slope}\n" in of_network(activation)


def by_hand(z, t):
    return -sum(t_p * log(z_p) + (1 - t_p) * log(1 - z_p) for z_p, t_p in zip(z, t))


@pytest.mark.parametrize(
    ("last", "loss", "delta"),
    [
        ("linear", squared_error, "t_p − s_p"),
        ("linear", sigmoid_cross_entropy, "t_p − σ(s_p)"),
        ("linear", softmax_cross_entropy, "t_p − softmax(s)_p"),
        ("sigmoid", by_hand, "e_p·g′_p = t_p − z_p"),  # the slope cancels
    ],
)
def test_it_follows_the_loss(last, loss, delta):
    assert f"δ_p = −∂J/∂s_p = {delta}\n" in of_network(last=last, loss=loss)


def test_it_follows_the_biases_and_momentum():
    assert "b_" not in of_network(bias=False)
    text = derived(mazur()[0], lr=0.5, momentum=0.6)
    assert "Δw_qp = −η·∂J/∂w_qp + α·Δw_qp,last = η·δ_p·y_q + α·Δw_qp,last" in text


def test_a_loss_that_joins_the_outputs_is_derived_step_by_step():
    text = of_network(last="linear", loss=lambda z, t: -log(softmax(z)[0]))
    assert "∂J/∂s_p2 = " in text and "e_q = −∂J/∂y_q = Σ_p δ_p·w_qp" in text
    assert "Detached" in text and not re.search(r"\d\.\d", text)


@pytest.mark.parametrize(
    ("formula", "line"),
    [
        ("J = (t - sigmoid(w*x+b))^2/2", "∂J/∂s_p × ∂s_p/∂w = (z_p − t)·z_p·(1 − z_p)·x = "),
        ("y = sigmoid(w*x); J = -t*log(y) - (1-t)*log(1-y)", "∂J/∂y × ∂y/∂s_p = y − t\n"),
        ("x^2*sin(x)", "∂J/∂x = 2·x·sin(x) + x²·cos(x)\n"),
        ("x*x*x - 3*x", "∂J/∂x = 3·x² − 3\n"),
        ("exp(-x^2/2)", "∂J/∂x = −x·exp(−x²/2)\n"),
        ("(a+b)/(a-b)", "∂J/∂a = −2·b/(a − b)²\n"),
        ("pi*r^2/3", "∂J/∂r = 2·π·r/3\n"),
        ("x^2 if x > 0 else -x", "∂J/∂x = 2·x·[x > 0] − [x ≤ 0]\n"),
        ("x - x", "∂J/∂x = 0  ("),
        ("x", "∂x/∂x = 1\n"),
    ],
)
def test_derivatives_are_tidy(formula, line):
    assert line in of_formula(formula)


@pytest.mark.parametrize(
    "formula",
    [
        "relu(a*b) + max(a, b) + abs(a)",
        "detach(a)*b + (a if b > 0 else 0)",
        "softmax_cross_entropy([a, 2*a], [b, 1 - b])",
        "softmax_cross_entropy([dot([w1], [1]), dot([w2], [1])], [a, b])",
        "(1 - sigmoid(w1*a + w2*a))^2 + (0 - sigmoid(w3*a + w4*a))^2 + b",
    ],
)
def test_no_value_shows_or_closes_a_gate(formula):
    names = re.findall(r"\b(?:a|b|w\d)\b", formula)
    text = of_formula(formula)
    assert "NaN" not in text
    for x in (0.0, 0.5, -2.0):
        assert of_formula(formula, **dict.fromkeys(names, x)) == text


def test_only_symbols_can_do_without_values(command):
    assert "∂J/∂b" in command('step "J = (t - sigmoid(w*x+b))^2/2" --view symbols')
    assert "no value for" in command('step "J = (t - sigmoid(w*x+b))^2/2" --view matrices')


def test_a_branch_in_python_is_declared():
    x = Value(2.0, label="x")
    assert "branches it took" in derived(x * x if x > 0 else -x)


def logistic_map(n):
    x, r = Value(0.3, label="x"), Value(3.5, label="r")
    for _ in range(n):
        x = r * x * (1 - x)
    return x


def wide(n):
    xs = [Value(0.1, label=f"a{i}") for i in range(n)]
    return softmax_cross_entropy(xs, [Value(1 / n, label=f"p{i}") for i in range(n)]) + total(xs)


@pytest.mark.parametrize("build", [logistic_map, wide])
def test_size_is_linear(build):
    small, large = (sum(map(len, steps(build(n), view="symbols").text(True))) for n in (50, 200))
    assert large < 5 * small


def test_a_huge_graph_is_refused():
    with pytest.raises(ValueError, match="up to 20,000 operands"):
        str(steps(logistic_map(4000), view="symbols"))


def test_the_manual_quotes_what_its_examples_print(command, capsys):
    page = (Path(__file__).parents[2] / "docs" / "mathematics.md").read_text("utf-8")
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", page, re.S | re.M)[1:]  # after the chain rule
    names, printed = {}, None
    for language, block in blocks:
        if language == "python":
            exec(block, names)
            printed = capsys.readouterr().out
        elif language == "sh":
            printed = command(block.removeprefix("microbp "))
        else:
            assert [line for line in block.splitlines() if line not in printed] == []
