"""`microbp check`, and the commands that microbp.testing prints."""

import random
import shlex
import subprocess
import sys

import pytest

from microbp import grad
from microbp.cli.main import main
from microbp.ops import tanh
from microbp.testing import random_expression


def run(capsys, *args):
    with pytest.raises(SystemExit) as stopped:
        main(list(args))
    return stopped.value.code, capsys.readouterr().out


@pytest.mark.parametrize(
    ("args", "phrases"),
    [
        (["s = w*x + b; J = (t - sigmoid(s))^2 / 2", "w=0.5", "x=2", "b=0", "t=1"],
         ["Gradient check: ok", "healthy"]),
        (["relu(x)", "x=0"], ["Gradient check: corner", "dead ReLU"]),
        (["1e12 + x", "x=1"], ["Gradient check: ok"]),
        (["x * detach(x)", "x=3"], ["Gradient check: ok"]),
        (["sigmoid(x)", "x=40"], ["Gradient check: ok", "saturated"]),
        (["sqrt(x*x)", "x=0"], ["corner", "∂J/∂x is NaN"]),
        (["xor"], ["Gradient check: ok", "healthy"]),
        (["2-10-10-1"], ["Gradient check: ok", "healthy"]),
    ],
)  # fmt: skip
def test_it_prints_both_reports(capsys, args, phrases):
    status, out = run(capsys, "check", *args)
    assert status == 0
    for phrase in phrases:
        assert phrase in out


def test_a_point_outside_the_domain_is_an_error_that_names_the_op(capsys):
    status, _ = run(capsys, "check", "tanh(log(x - 5) * 2)", "x=1")
    assert "outside the domain" in status
    assert "log(-4)" in status


def test_a_wrong_rule_fails_the_command(capsys, monkeypatch):
    monkeypatch.setattr(tanh, "partials", (lambda a, y: y * y - 1,))
    status, out = run(capsys, "check", "tanh(x)", "x=0.5")
    assert status == 1
    assert "The rule of tanh" in out


@pytest.mark.parametrize(("slope", "status", "phrase"), [(3, 0, ": ok"), (2, 1, "rule of cube")])
def test_a_script_with_its_own_op(tmp_path, slope, status, phrase):
    script = tmp_path / "mine.py"
    script.write_text(
        "from microbp import Value, define_op\n"
        f"cube = define_op('cube', lambda a: a**3, lambda a, y: {slope} * a * a)\n"
        "w = Value(1.5)\n"
        "loss = cube(w).sin() * w.detach()\n"
        "loss.backward()\n"
    )
    command = [sys.executable, "-m", "microbp", "check", str(script)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    assert (done.returncode, done.stderr) == (status, "")
    assert phrase in done.stdout
    assert "Only the recorded graph" in done.stdout


def test_a_printed_expression_is_the_same_graph_on_the_command_line(capsys, monkeypatch):
    seen = []
    monkeypatch.setattr("microbp.check.diagnosis.diagnose", lambda graph, _: seen.append(graph))
    rng = random.Random(0)
    for _ in range(150):
        e = random_expression(rng)
        program, command, *args = shlex.split(e.command)
        assert (program, command) == ("microbp", "step")
        assert run(capsys, "check", *args)[0] == 0, e
        graph = seen.pop()
        slopes = {x.label: x.grad or 0.0 for x in graph.leaves}
        assert graph.output.value == pytest.approx(e(e.point), rel=1e-12), e
        assert [slopes.get(name, 0.0) for name in e.names] == pytest.approx(grad(e)(e.point)), e
