"""Bugs planted in engines and scripts: each slip is named, and no other bug gets a name."""

import re

import pytest
from helpers import students
from helpers.own_engines import MICROGRAD, NOTEBOOK, RECURSION, RIGHT, checked, followed, student

from microbp.check.engines import ENGINE_SLIPS, find_fault

# It uses every op of the students' engines, and several nodes more than once.
SCRIPT = """
w, b, x, t = V(0.7), V(-0.3), V(1.3), V(0.4)
s = w * x + b
h = squash(s)
e = h.exp() if hasattr(V, "exp") else h * h
r = (h - x).relu() if hasattr(V, "relu") else h - x
q = (e + h) / (e * w + x) + r * b
loss = (q - t) ** 2 + (b * h) ** 3 + e
loss.backward()
"""
LOOP = """
w, b, x = V(0.5), V(0.1), V(2.0)
for epoch in range(3):
    loss = (squash(w * x + b) - V(0.2)) ** 2
    loss.backward()
    {}
"""
UPDATE = "for p in (w, b): p.data -= 0.1 * p.grad"
MEAN = """
def mean(vs):
    return {}

w, b = V(0.5), V(0.1)
loss = mean([(squash(w * V(x) + b) - V(t)) ** 2 for x, t in [(1, 0), (2, 1), (-1, 0.5)]])
loss.backward()
"""
# What a mean that forgets its 1/n going back looks like in three engines.
SUMMING = {
    "slopes": "V(sum(v.data for v in vs) / len(vs), *[(v, 1) for v in vs])",
    "tape": "record(sum(v.data for v in vs) / len(vs), *[(v, 1.0) for v in vs])",
    "recursion": "V(sum(v.data for v in vs) / len(vs), [(v, 1) for v in vs])",
}
# An engine's own stale gradients need two passes, and are planted in scripts below.
PLANTED = [
    (style, bug)
    for style, bug in students.planted(students.ENGINES)
    if not bug.startswith(("?", "stale"))
]
STALE = ["notebook", "recursion", "contexts", "closures", "slopes", "tape"]


def slips_in(graph):
    return [wrong.slip.id for wrong in find_fault(graph).slips]


@pytest.mark.parametrize(("style", "bug"), PLANTED)
def test_a_planted_slip_is_named(tmp_path, style, bug):
    graph = followed(tmp_path, student(style, bug) + SCRIPT)
    assert not graph.rival.ok and slips_in(graph) == [bug.partition(":")[0]]


def test_each_slip_is_planted_in_three_engines():
    styles = {"stale-gradient": set(STALE), "sum-for-mean": set(SUMMING)}
    for style, bug in PLANTED:
        styles.setdefault(bug.partition(":")[0], set()).add(style)
    assert all(len(styles[slip]) >= 3 for slip in ENGINE_SLIPS)


@pytest.mark.parametrize("style", STALE)
def test_gradients_that_were_never_cleared(tmp_path, style):
    assert slips_in(followed(tmp_path, RIGHT[style] + LOOP.format(UPDATE), 3)) == ["stale-gradient"]
    # The input's .grad is never cleared either, and that does no harm.
    assert followed(tmp_path, RIGHT[style] + LOOP.format(UPDATE + "; p.grad = 0"), 3).rival.ok


def test_adding_up_passes_on_purpose_and_an_engine_that_clears_by_itself(tmp_path):
    adding = followed(tmp_path, RIGHT["closures"] + LOOP.format("pass"), 3)
    clearing = followed(tmp_path, RIGHT["indices"] + LOOP.format(UPDATE), 3)
    assert adding.rival.ok and adding.stale
    assert clearing.rival.ok and not clearing.stale


def test_backward_twice_on_one_graph(tmp_path):
    script = "w = V(0.3)\nloss = (w * w - w) * w\nloss.backward()\nloss.backward()"
    assert slips_in(followed(tmp_path, MICROGRAD + script, 2)) == ["stale-gradient"]


@pytest.mark.parametrize("style", SUMMING)
def test_a_mean_that_sends_back_a_sum(tmp_path, style):
    assert "sum-for-mean" in slips_in(
        followed(tmp_path, RIGHT[style] + MEAN.format(SUMMING[style]))
    )


@pytest.mark.parametrize("bug", ["overwrite", "revisit", "no-upstream"])
def test_a_slip_is_named_whatever_order_the_engines_sets_have(tmp_path, bug):
    script = (
        "import random; random.seed(0)\n"
        "xs = [V(0.5), V(-0.8)]\n"
        "for width in (3, 3, 2):\n"
        "    xs = [(sum(V(random.uniform(-1, 1)) * x for x in xs) - 0.1).tanh()\n"
        "          for _ in range(width)]\n"
        "loss = (xs[0] - xs[1] / 3) ** 2\n"
        "loss.backward()\n"
    )
    assert slips_in(followed(tmp_path, student("closures", bug) + script)) == [bug]


def test_slips_that_give_the_same_numbers_are_all_named(tmp_path):
    script = "w = V(0.5)\nloss = squash(w) * 3\nloss.backward()"
    text = checked(tmp_path, student("closures", "sign:tanh").replace("t**2 - 1", "1") + script)
    assert "The slip no-slope gives" in text
    script = "w = V(0.5)\nloss = w + w\nloss.backward()"
    text = checked(tmp_path, student("closures", "overwrite") + script)
    assert "factor and overwrite each give exactly your numbers" in text


@pytest.mark.parametrize(
    ("engine", "node", "slope", "line"),
    [
        (student("closures", "?tanh"), "s", "∂h/∂s = 0.4559 in place of 0.7039", "(1 - t) * out"),
        (student("closures", "?cut"), "v5", "∂v6/∂v5 = 0 in place of -0.361", "def __truediv__"),
        (student("closures", "?mul"), "v5", "builds that from __mul__", "def __mul__"),
        (student("tape", "?mul"), "t", "builds that from mul", "def mul"),
        (RECURSION.replace("1 - y * y", "1 - y"), "b", "∂h/∂s = 0.4559 in place", "def tanh"),
    ],
    ids=range(5),
)
def test_an_unknown_bug_is_located_and_gets_no_name(tmp_path, engine, node, slope, line):
    text = checked(tmp_path, engine + SCRIPT)
    assert f"The two passes part at {node}:" in text and slope in text and line in text
    assert "None of the usual slips" in text and "The slip" not in text


def test_a_bug_in_the_pass_is_not_blamed_on_an_operation(tmp_path):
    script = "w = V(2.0)\na, b = (w + 4) * 0.5, w * w * 0.75\nloss = a * b + w\nloss.backward()"
    text = checked(tmp_path, student("slopes", "?same-value") + script)
    assert "None of the usual slips" in text and "look at how the pass orders" in text
    assert "def backward" in text


@pytest.mark.parametrize(
    ("engine", "formula", "phrase"),
    [
        (student("closures", "?rsub"), "1 - w", "__rsub__ gives -0.7, but sub(1, 0.3) is 0.7"),
        (NOTEBOOK + "V.__rsub__ = V.__sub__\n", "(w - 1) * (1 - w)", "your __rsub__ gives -0.7"),
        (student("functions", "?exp"), "w.exp()", "exp gives 1.231, but exp(0.3) is 1.35"),
        (NOTEBOOK + "def sigmoid(v): return (1 + v.exp()) ** -1\n", "sigmoid(w)", "your sigmoid"),
    ],
    ids=range(4),
)
def test_a_wrong_forward_value_is_reported_as_such(tmp_path, engine, formula, phrase):
    text = checked(tmp_path, f"{engine}w = V(0.3)\nloss = {formula}\nloss.backward()")
    assert text.startswith("Engine check: wrong.")
    assert text.count("The forward pass is wrong") == 1 and phrase in text


def test_an_update_between_the_forward_and_the_backward_pass(tmp_path):
    text = checked(tmp_path, MICROGRAD + "w = V(3.0)\nloss = w * w\nw.data = 5\nloss.backward()")
    assert "The .data of w was changed between" in text and "The slip" not in text


def test_round_numbers_do_not_lend_an_unknown_bug_a_name(tmp_path):
    # With each factor's own number for its slope, w·x at w = −x looks like a reversed sign.
    script = "w, x = V(2.0), V(-2.0)\nloss = w * x\nloss.backward()"
    assert "None of the usual slips" in checked(tmp_path, student("tape", "?mul") + script)


def test_a_rule_that_is_wrong_on_one_side_only_gets_no_name(tmp_path):
    script = "w = V(-2.0)\nloss = w**2\nloss.backward()"
    assert "None of the usual slips" in checked(tmp_path, student("slopes", "?pow") + script)


def test_gradients_that_start_at_1_are_not_stale(tmp_path):
    script = "w = V(2.0)\nloss = w * 3\nloss.backward()"
    text = checked(tmp_path, student("closures", "?starts-at-1") + script)
    assert "It must start at 0" in text and "The slip" not in text


@pytest.mark.parametrize("bug", ["overwrite", "no-upstream"])
def test_a_tape_with_nodes_that_the_loss_does_not_use(tmp_path, bug):
    script = SCRIPT.replace("h = squash(s)", "aside = w * b\nh = squash(s)")
    assert slips_in(followed(tmp_path, student("tape", bug) + script)) == [bug]


def test_a_backward_that_raises(tmp_path):
    graph = followed(tmp_path, student("slopes", "?crash") + SCRIPT)
    assert not graph.rival.ok and not graph.rival.grads and graph.find("w").grad
    assert re.search(r"raised TypeError: .* \[a.py:\d+: for parent, _ in", graph.rival.notes[0])


@pytest.mark.parametrize(("depth", "ok"), [(990, True), (1500, False)])
def test_a_backward_gets_as_much_stack_as_it_would_by_itself(tmp_path, depth, ok):
    script = (
        f"import sys\nw = loss = V(0.3)\nfor _ in range({depth}): loss = loss + w\nloss.backward()"
    )
    graph = followed(tmp_path, MICROGRAD + script)
    assert graph.find("w").grad == depth + 1 and graph.rival.ok == ok
    assert ok or "1,500 operations deep" in graph.rival.notes[0]
