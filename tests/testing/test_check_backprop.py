"""check_backprop, on NumPy networks in several styles with bugs planted in them."""

import ast
import re

import numpy as np
import pytest
from helpers import students

from microbp.check.slips import SLIPS
from microbp.testing import Fault, check_backprop


def fault_of(code):
    with pytest.raises(Fault) as caught:
        check_backprop(code, examples=3)
    return caught.value


def edited(style, old, new):
    assert old in students.source(style)
    return students.build(style, extra=students.source(style).replace(old, new))


@pytest.mark.parametrize("style", students.NETWORKS)
def test_right_networks_pass(style):
    assert "follows BP1 to BP4 on 78 networks" in str(check_backprop(students.build(style), seed=1))


def test_every_slip_is_planted_in_three_styles():
    styles = {slip: set() for slip in SLIPS}
    for style, bug in students.planted(students.STYLES):
        styles.get(bug.split(":")[0], set()).add(style)
    assert [slip for slip in styles if len(styles[slip]) < 3] == []


@pytest.mark.parametrize(("style", "bug"), students.planted(students.NETWORKS))
def test_one_bug_is_one_fault_with_its_own_slip_and_an_example_that_shows_it(style, bug):
    code = students.build(style, bug)
    [finding] = fault_of(code).findings
    slip, _, where = bug.partition(":")
    assert finding.slip == (None if slip.startswith("?") else slip)
    if equation := re.search(r"BP\d", bug):
        assert finding.equation == equation[0]
    assert where != "update" or finding.title.startswith("update_mini_batch")

    names = {code.__name__: code, "np": np}
    if finding.details and finding.details[0].startswith("It raises"):
        with pytest.raises((ValueError, NameError)):
            exec(finding.example, names)
    else:
        exec(finding.example, names)
    for what, theirs in re.findall(r"^(nabla_.\[\d\]).* but it is (.*)\.$", str(finding), re.M):
        np.testing.assert_allclose(eval(what, names), ast.literal_eval(theirs), rtol=1e-3)


@pytest.mark.parametrize(
    ("style", "bugs"),
    [
        ("class", ["sign:BP1", "no-transpose:BP2", "wrong-layer:BP4"]),
        ("class", ["no-slope:BP1", "?BP3"]),
        ("class", ["no-transpose:BP2", "?BP3"]),
        ("class", ["no-slope:BP2", "sum-for-mean:update"]),
        ("function", ["factor:BP1", "updated-weights:BP2"]),
        ("function", ["no-transpose:BP4", "no-slope:BP2", "?reversed"]),
        ("function", ["?flat", "?mutates", "wrong-layer:BP2"]),
        ("function", ["?BP1", "?clipped"]),
        ("vectors", ["slope-of-output:BP1", "?BP4"]),
        ("loops", ["stale-gradient", "sign:BP1", "overwrite:BP2"]),
    ],
)
def test_independent_bugs_are_all_found(style, bugs):
    found = [finding.slip or "?" for finding in fault_of(students.build(style, *bugs)).findings]
    assert sorted(found) == sorted("?" if bug[0] == "?" else bug.split(":")[0] for bug in bugs)


def test_the_layer_is_the_one_that_is_wrong():
    code = edited("function", "* slope[i]", "* slope[i] * (1 + a[i] * (i == 2))")
    [finding] = fault_of(code).findings
    assert (finding.equation, finding.layer, finding.slip) == ("BP2", 3, None)
    assert finding.title == "BP2 is wrong in layer 3, a hidden layer of a 2-2-2-2 network."


def test_a_slip_that_crashes_where_layers_differ_has_its_line_and_shapes():
    text = str(fault_of(students.build("function", "no-transpose:BP2")))
    assert "line 16, in backprop: delta = (weights[i] @ delta) * slope[i]" in text
    assert "weights[i] has shape (1, 2), delta has shape (1, 1)" in text


def test_weights_that_are_updated_in_place_are_that_slip_alone():
    update = "weights[i] -= 0.5 * weight_grads[0]\n        if i > 0:"
    fault = fault_of(edited("function", "if i > 0:", update))
    assert [finding.slip for finding in fault.findings] == ["updated-weights"]
    assert "η = 0.5" in str(fault)


@pytest.mark.parametrize(
    ("style", "old", "new", "says"),
    [
        ("function", "return weight_grads, bias_grads", "pass", "but it returns None"),
        ("function", "insert(0, delta)", "insert(0, None)", "nabla_b[0] should be an array"),
        ("function", "insert(0, delta)", "insert(0, delta.sum())", "BP3 is wrong in layer 2"),
        ("function", "v * (1 - v)", "v * (1 + v)", "look first at σ′"),
        ("function", "(W @ a[-1] + b)", "(W @ a[-1] - b)", "look first at the forward pass"),
        ("function", "delta @ a[i].T", "delta.T @ a[i]", "should have shape (2, 2)"),
        ("function", "weights[i].T @ delta", "weights[i].T * delta", "delta has shape (2, 2)"),
        ("function", "(a[-1] - y)", "(a[-1] - y) * np.nan", "but it is [[NaN]]"),
        ("function", "    a = [x]", "    a = [x]\n    W1, W2 = weights", "fails on a 1-1 network"),
        ("class", "randn(m, 1)", "randn(m)", "should make biases of shapes [(1, 1)]"),
        ("class", "self.weights = [", "self.w = [", "net.weights should be a list"),
        ("class", "eta / len(mini_batch)", "eta / len(batch)", "update_mini_batch raises"),
        ("loops", "- 1, -1, -1)", "- 1, max(len(self.weights) - 3, -1), -1)", "It is all 0"),
    ],
)
def test_other_beginners_mistakes_are_one_fault_with_no_slip(style, old, new, says):
    fault = fault_of(edited(style, old, new))
    assert says in str(fault)
    assert (len(fault.findings), fault.slips) == (1, [])


def test_a_report_repeats():
    assert len({str(fault_of(students.build("class", "?BP2"))) for _ in range(2)}) == 1


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (dict, "no method backprop"),
        (students.build("class")([1, 1]), "a class itself"),
        (students.build("class")([1, 1]).backprop, r"should take \(weights, biases, x, y\)"),
    ],
)
def test_bad_input(code, message):
    with pytest.raises(TypeError, match=message):
        check_backprop(code)
