"""What is loaded from a student's file, and how it is scored. The command has tests of its own."""

import sys

import pytest
from helpers import students
from helpers.students.untidy import DEMOS, with_demo

from microbp.testing.grading import scores
from microbp.testing.grading.job import UPDATE, Result
from microbp.testing.grading.judging import judge
from microbp.testing.grading.loading import load

CLOSURES = students.source("closures")


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "_submission", None)
    monkeypatch.setattr("microbp.testing.grading.judging._GRAPHS", 10)
    monkeypatch.setattr("microbp.testing.grading.judging._NETWORKS", 2)

    def save(text, encoding="utf-8"):
        (path := tmp_path / "s001.py").write_bytes(text.encode(encoding))
        return path

    return save


def graded(path, require=""):
    result = judge(path, None)
    return scores.grade(result, scores.marked_parts(result, scores.parts_named(require)))


@pytest.mark.parametrize("style", students.STYLES)
def test_right_solutions_score_100(saved, style):
    grade = graded(saved(students.source(style)))
    assert grade[:3] == (100, [], "No fault was found.")


@pytest.mark.parametrize("demo", DEMOS)
@pytest.mark.parametrize("style", ["functions", "tape", "class"])
def test_a_demonstration_is_not_run(saved, tmp_path, capsys, style, demo):
    submission = load(saved(with_demo(students.source(style), demo)), None)
    assert submission.candidates[0].__name__ in ("Var", "Node", "Network")
    assert (submission.failures, capsys.readouterr().out) == ([], "")
    assert [path.name for path in tmp_path.iterdir()] == ["s001.py"]


@pytest.mark.parametrize(
    "extra",
    [
        "def f(self):\n    return Value(7.0)\nValue.extra = f",
        "setattr(Value, 'extra', lambda self: Value(7.0))",
        "def install(cls):\n    cls.extra = lambda self: cls(7.0)\ninstall(Value)",
        "def install():\n    Value.extra = lambda self: Value(7.0)\ninstall()",
        "def add(f):\n    Value.extra = f\n@add\ndef f(self):\n    return Value(7.0)",
        "T = {}\nT['k'] = 3.0\nT.update(j=4.0)\nValue.extra = lambda self: Value(T['k'] + T['j'])",
        "def start():\n    global K\n    K = 7.0\nstart()\nValue.extra = lambda self: Value(K)",
        "try:\n    import nothing as m\nexcept ImportError:\n    import math as m\n"
        "Value.extra = lambda self: Value(m.sqrt(49))",
        "from math import *\nValue.extra = lambda self: Value(sqrt(49))",
        "class Value(Value):\n    def extra(self):\n        return Value(7.0)",
    ],
)
def test_whatever_adds_to_the_work_is_run(saved, extra):
    assert load(saved(CLOSURES + extra), None).candidates[0](1.0).extra().data == 7


@pytest.mark.parametrize(
    ("encoding", "newline"),
    [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\n"), ("utf-8", "\r")],
)
def test_a_file_may_be_saved_in_any_editor(saved, encoding, newline):
    text = ("# dérivée\n" + students.source("closures", "?crash")).replace("\n", newline)
    grade = graded(saved(text, encoding), "exp")
    assert "s001.py, line 55, in exp: out = Value(math.exp(self)" in grade.report[1]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("x = 1\ndef backprop(:\n", "cannot read the file at line 2"),
        ("x\0", "cannot read the file"),
        ("", "Found no engine"),
        ("from microbp import Value\nValue.backward = Value.backward", "Found no engine"),
        ("def backprop(x, y):\n    pass", "should take (weights, biases, x, y)"),
        (CLOSURES.replace("self.grad = 0.0", "self.gradient = 0"), "Value(2.0) has no .grad"),
        ("import lib\nclass Value(lib.Base):\n    def backward(self): ...", "line 1 raises Module"),
        ("def backprop(weights, biases, x, y):\n    pass", "returns None"),
        (
            "def backprop(weights, biases, x, y):\n"
            "    return [0 * w for w in weights], [0 * b for b in biases]",
            "It is all 0",
        ),
    ],
)
def test_a_file_with_no_work_scores_0_and_is_told_why(saved, text, says):
    grade = graded(saved(text))
    assert grade.score == 0
    assert says in "\n".join(grade.report)


@pytest.mark.parametrize(
    ("style", "bugs", "require", "score"),
    [
        ("slopes", ["sign:sub"], "add sub", 60),  # (5 + 1) of 10 tests
        ("slopes", ["overwrite"], "", 60),
        ("slopes", ["revisit"], "", 80),
        ("slopes", ["no-seed", "revisit"], "", 64),
        ("slopes", [], "add sin", 50),
        ("slopes", ["sign:sub"], "add", 100),
        ("class", ["no-transpose:BP2"], "", 75),
        ("class", ["sign:BP1", "wrong-layer:BP4"], "", 50),
        ("class", ["sum-for-mean:update"], UPDATE, 80),
        ("function", ["no-transpose:BP4", "?mutates"], "", 60),
    ],
)
def test_scores_are_as_stated(saved, style, bugs, require, score):
    assert graded(saved(students.source(style, *bugs)), require).score == score


@pytest.mark.parametrize(
    ("style", "bug"),
    [("closures", "?mul"), ("closures", "overwrite:exp"), ("slopes", "order"), ("tape", "no-seed")],
)
def test_deleting_an_op_never_raises_a_score(saved, style, bug):
    text, cls = students.source(style, bug), students.build(style)
    require = "add sub mul div pow neg exp tanh|sigmoid"
    before = graded(saved(text), require).score
    for method in ("__add__", "__mul__", "__pow__", "__neg__", "exp", "tanh", "sigmoid"):
        if hasattr(cls, method):
            deleted = f"{text}\n{cls.__name__}.{method} = None"
            assert graded(saved(deleted), require).score < before < 100


def engine(ops):
    return Result("checked", "", kind="engine", passed=dict.fromkeys(ops.split(), 5))


def test_a_file_is_judged_on_what_it_has_unless_the_teacher_says():
    assert scores.marked_parts(engine("add tanh"), []) == ["add", "mul", "tanh"]
    assert scores.marked_parts(engine("add mul tanh"), ["sin"]) == ["sin"]
