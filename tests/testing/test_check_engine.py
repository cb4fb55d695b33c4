"""check_engine, on engines in several styles with bugs planted in them."""

import re
import subprocess
import sys

import pytest
from helpers import students

import microbp
from microbp import Value
from microbp.testing import Fault, check_engine


def fault_of(cls, **options):
    with pytest.raises(Fault) as caught:
        check_engine(cls, **{"examples": 40} | options)
    return caught.value


@pytest.mark.parametrize("style", students.ENGINES)
def test_right_engines_pass(style):
    assert check_engine(students.build(style), require="+ - * / ** neg", examples=100).ok


def test_it_says_what_it_covered():
    passed = check_engine(students.build("closures"), examples=10)
    assert " ".join(passed.ops) == "add mul sub div pow neg square exp tanh relu"
    assert "x**3" in str(passed)
    assert "x**y" not in str(passed)
    assert {"sigmoid", "detach"} < set(check_engine(Value, examples=100).ops)


class Bare:
    def __init__(self, data, parents=()):
        self.data, self.grad, self.parents = data, 0, parents

    def __add__(self, other):
        return Bare(self.data + other.data, [(self, 1), (other, 1)])

    def backward(self, flow=1):
        self.grad += flow
        for parent, slope in self.parents:
            parent.backward(flow * slope)


def test_an_engine_with_one_operator_and_no_constants():
    assert check_engine(Bare, examples=20).ops == ["add"]


@pytest.mark.parametrize(("style", "bug"), students.planted(students.ENGINES))
def test_one_bug_is_one_fault_with_its_own_slip_and_an_example_that_shows_it(style, bug):
    cls = students.build(style, bug)
    fault = fault_of(cls)
    [finding] = fault.findings
    slip, _, op = bug.partition(":")
    assert finding.slip == (None if slip.startswith("?") else slip)
    assert op in finding.title or slip in ("order", "revisit")
    assert fault.expression is finding.expression
    assert len(finding.expression.steps) <= 4

    claims = re.findall(r"^ *(\S+) should be (\S+), but it is (\S+)\.$", str(finding), re.M)
    names = {cls.__name__: cls}
    if not claims:
        with pytest.raises(TypeError) as raised:
            exec(finding.example, names)
        assert f"It raises TypeError: {raised.value}" in finding.details
    elif "from run to run" not in str(finding):
        exec(finding.example, names)
        for what, right, theirs in claims:
            assert right != theirs
            got = eval(what, names)
            assert got is None if theirs == "None" else got == pytest.approx(float(theirs), 1e-6)


@pytest.mark.parametrize(
    ("style", "bugs"),
    [
        ("closures", ["no-seed", "sign:tanh"]),
        ("closures", ["no-seed", "overwrite"]),
        ("closures", ["no-seed", "order"]),
        ("closures", ["order", "factor:pow"]),
        ("closures", ["?mul", "?rsub", "?crash", "no-slope:tanh"]),
        ("closures", ["revisit", "no-upstream:exp"]),
        ("closures", ["overwrite", "?cut"]),
        ("slopes", ["sign:sub", "sign:div", "revisit"]),
        ("slopes", ["order", "overwrite"]),
        ("slopes", ["no-upstream", "overwrite"]),
        ("functions", ["no-upstream:mul", "overwrite", "?exp"]),
        ("tape", ["?mul", "no-seed", "sign:sigmoid"]),
    ],
)
def test_independent_bugs_are_all_found(style, bugs):
    found = [finding.slip or "?" for finding in fault_of(students.build(style, *bugs)).findings]
    assert sorted(found) == sorted("?" if bug[0] == "?" else bug.split(":")[0] for bug in bugs)


@pytest.mark.parametrize("bug", ["?starts-at-none", "?starts-at-1"])
def test_a_gradient_that_starts_wrongly_is_pointed_out(bug):
    assert "should start at 0" in str(fault_of(students.build("closures", bug)))


def test_a_crash_has_its_line():
    lines = students.source("closures", "?crash").splitlines()
    [number] = [k for k, line in enumerate(lines, 1) if "math.exp(self)" in line]
    text = str(fault_of(students.build("closures", "?crash")))
    assert f"student.py, line {number}, in exp: out = Value(math.exp(self), (self,))" in text


@pytest.mark.parametrize(
    ("extra", "says"),
    [
        ("del math", "The forward pass of exp and tanh raises"),
        ("Value.relu = lambda self: None", "does the method end with a return?"),
        ("Value.relu = lambda self: max(self.data, 0)", "J should be a node, but it is 2"),
        ("Value.__pow__ = lambda self, k: Value(self.dat**k)", "no attribute 'dat'"),
        ("Value.__radd__ = lambda self, k: k.data", "forward pass of __radd__ raises"),
        ("Value.__neg__ = lambda self: 0 - self", "RecursionError"),
        ("Value.__rsub__ = Value.__sub__", "operands are swapped"),
        ("Value.backward = lambda self: exit(3)", "through every op raises"),
        ("Value.backward = lambda self: setattr(self, 'grad', 1)", "look first at backward()"),
    ],
)
def test_other_beginners_mistakes_are_one_fault_with_no_slip(extra, says):
    fault = fault_of(students.build("closures", extra=extra))
    assert says in str(fault)
    assert (len(fault.findings), fault.slips) == (1, [])


def test_a_fault_that_only_random_graphs_meet_is_shrunk():
    shallow = """
def ancestors(self, found, depth=0):
    if self not in found and depth < 5:
        for parent, _ in self.parents:
            parent.ancestors(found, depth + 1)
        found.append(self)
    return found
Scalar.ancestors = ancestors
"""
    fault = fault_of(students.build("slopes", extra=shallow), examples=100)
    assert (len(fault.findings), fault.slips) == (1, [])
    assert len(fault.expression.steps) == 6


def test_require():
    fault = fault_of(Bare, require=["add", "__mul__", microbp.exp, "tanh|relu", "rsub", "pow"])
    assert [finding.title.removeprefix("An op is missing: ") for finding in fault.findings] == [
        "write __mul__, for x * y.",
        "write exp, for exp(x).",
        "write tanh or relu.",
        "write __rsub__, for 3 - x.",
        "write __pow__, for x**3.",
    ]
    with pytest.raises(ValueError, match=r"no op called 'tahn'.*tanh"):
        check_engine(Bare, require="tahn")


def test_a_report_repeats_though_the_engine_keeps_nodes_in_sets(capsys):
    noisy = "old = Value.__mul__\nValue.__mul__ = lambda a, b: print('mul') or old(a, b)"
    cls = students.build("closures", "revisit", extra=noisy)
    before = dict(vars(cls))
    assert len({str(fault_of(cls)) for _ in range(4)}) == 1
    assert dict(vars(cls)) == before
    assert capsys.readouterr().out == ""


def test_it_needs_neither_hypothesis_nor_numpy():
    code = (
        "import sys; sys.modules['hypothesis'] = sys.modules['numpy'] = None\n"
        + students.source("closures", "revisit")
        + "from microbp.testing import check_engine; check_engine(Value, examples=10)"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True)
    assert b"(revisit)" in run.stderr


@pytest.mark.parametrize(
    ("cls", "message"),
    [(float, "no .data"), (Value(1.0), "class itself"), (lambda: 0, "should make a leaf")],
)
def test_bad_input(cls, message):
    with pytest.raises(TypeError, match=message):
        check_engine(cls)
