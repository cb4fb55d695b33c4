"""Tests one file. This runs the student's code, so it is called in a child process."""

import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from microbp.support.text import printable
from microbp.testing import backprop, engines
from microbp.testing.engines.forms import requirements
from microbp.testing.engines.survey import Stage, forms_in
from microbp.testing.findings import Finding, Unfit
from microbp.testing.grading.job import UPDATE, Result
from microbp.testing.grading.loading import load

_GRAPHS, _NETWORKS = 200, 30  # random ones, after the fixed tests
_WANTED = (
    'The file should itself define one of these, outside any `if __name__ == "__main__":` block:\n'
    "  a class whose objects, such as Value(2.0), have .data, .grad and .backward()\n"
    "  a class Network(sizes) with .weights, .biases and backprop(x, y)\n"
    "  a function backprop(weights, biases, x, y)"
)


def judge(path: Path, name: str | None) -> Result:
    try:
        submission = load(path, name)
    except SyntaxError as error:
        where = f" at line {error.lineno}" if error.lineno else ""
        summary = f"Python cannot read the file{where}: {printable(error.msg)}."
        line = printable((error.text or "").strip()[:200])
        return Result("syntax error", summary, [f"    {line}"] if line else [])

    refusals = []
    for code in submission.candidates:
        try:
            result = _of_engine(code) if _is_engine(code) else _of_network(code)
            break
        except Unfit as refusal:
            refusals.append(str(refusal))
    else:
        wanted = f"class or function called {printable(name)}" if name else "engine or backprop"
        summary = f"Found no {wanted} that can be tested."
        result = Result("nothing to test", summary, [*refusals[:1], _WANTED])
    if submission.failures:
        result.advice.append("\n".join(["While the file was loaded:", *submission.failures[:3]]))
    return result


def _is_engine(code: Any) -> bool:
    return inspect.isclass(code) and not callable(getattr(code, "backprop", None))


def _of_engine(cls: Any) -> Result:
    survey, findings = engines.examine(cls, _GRAPHS, seed=0)
    names = dict.fromkeys(form.name for form in survey.forms)
    return Result(
        "checked",
        str(engines.passed(survey)),
        kind="engine",
        name=survey.engine.name,
        findings=_as_text(findings),
        passed={
            name: max(sum(survey.passes(form, stage) for stage in Stage) for form in forms)
            for name, forms in requirements(names)
        },
        mixtures=[[form.name for form in forms_in(trial.expression)] for trial in survey.mixtures],
        habits=[k for k, finding in enumerate(findings) if finding.is_habit],
    )


def _of_network(code: Any) -> Result:
    review = backprop.examine(code, _NETWORKS, seed=0)
    passed = dict.fromkeys(review.runs.right_equations, 1)
    if review.update.exists:
        passed[UPDATE] = int(review.update.finding is None)
    answers = [verdict.answer for verdict in review.verdicts]
    return Result(
        "checked",
        str(backprop.passed(review)),
        kind="class" if review.runs.subject.is_class else "function",
        name=review.name,
        findings=_as_text(review.findings),
        passed=passed,
        networks=(sum(not a.crash and not a.misfit for a in answers), len(answers)),
        habits=[k for k, finding in enumerate(review.findings) if finding.is_habit],
    )


def _as_text(findings: Sequence[Finding]) -> list[dict[str, Any]]:
    fields = ("title", "example", "details", "slip", "notes")
    return [{field: getattr(finding, field) for field in fields} for finding in findings]
