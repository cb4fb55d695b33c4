"""`check_engine`: somebody's own micrograd-style class, held against microbp."""

from collections.abc import Iterable
from typing import Any

from microbp.ops import Op
from microbp.support.arguments import whole
from microbp.testing.crashes import quietly
from microbp.testing.engines import blame
from microbp.testing.engines.engine import Engine
from microbp.testing.engines.forms import requirements
from microbp.testing.engines.survey import Survey
from microbp.testing.findings import Finding, Passed, raise_any


def check_engine(
    cls: Any, *, require: Iterable[str | Op] | str = (), examples: int = 500, seed: int = 0
) -> Passed:
    """Test a class with `.data`, `.grad` and `.backward()`, on the ops that it has.

    `require` names the ops that it must have, as in ["add", "mul", "tanh|relu"]. If there are
    faults, raise `AssertionError` with each of them, and a tiny example that shows it.
    """
    __tracebackhide__ = True
    required = requirements(require)
    survey, findings = examine(cls, whole("examples", examples), whole("seed", seed, 0))
    lacking = [each for each in required if not set(each.forms) & set(survey.forms)]
    raise_any(survey.engine.name, [*findings, *map(blame.missing, lacking)])
    return passed(survey)


def examine(cls: Any, examples: int, seed: int) -> tuple[Survey, list[Finding]]:
    with quietly():
        survey = Survey(Engine(cls), examples, seed)
        return survey, blame.findings(survey)


def passed(survey: Survey) -> Passed:
    engine, tested = survey.engine, ", ".join(map(str, survey.forms))
    summary = f"{engine.name} agrees with microbp on {engine.trials:,} graphs made of: {tested}."
    return Passed(summary, list(dict.fromkeys(form.op.name for form in survey.forms)))
