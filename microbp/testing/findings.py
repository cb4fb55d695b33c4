"""What a check reports: each fault that it found, or what it covered."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from microbp.check.slips import SLIPS, Slip
from microbp.support.text import counted
from microbp.testing.graphs import Expression


@dataclass(frozen=True, repr=False)
class Finding:
    """One fault, with one cause."""

    title: str  # a sentence that says where it is
    example: str = ""  # code that shows it
    details: tuple[str, ...] = ()  # what the example should give, and what it gives
    slip: str | None = None  # an id in the table of slips
    notes: tuple[str, ...] = ()
    expression: Expression | None = None  # the example, for an engine
    equation: str | None = None  # "BP1" to "BP4", for a network
    layer: int | None = None  # as Nielsen counts them: the inputs are layer 1
    is_habit: bool = False  # whether it is apart from any op's rule and from any equation

    def __repr__(self) -> str:
        slip = SLIPS.get(self.slip or "")
        named = [f"Slip: {slip.title} ({slip.id}). {slip.advice}"] if slip else []
        example = [textwrap.indent(self.example, "    ")] if self.example else []
        return "\n".join([self.title, *example, *self.details, *named, *self.notes])


class Fault(AssertionError):
    """What a check found wrong. `expression` is the first smallest case, where there is one."""

    def __init__(
        self, message: str, expression: Expression | None = None, findings: Sequence[Finding] = ()
    ) -> None:
        super().__init__(message)
        self.expression, self.findings = expression, list(findings)

    @property
    def slips(self) -> list[str]:
        return slips_in(self.findings)


class Unfit(TypeError):
    """The code has not the form that a check needs, so no test can be run on it."""


@dataclass(frozen=True, repr=False)
class Passed:
    """What a check covered, having found no fault."""

    summary: str
    ops: list[str]
    ok: bool = True

    def __repr__(self) -> str:
        return self.summary


def slips_in(findings: Sequence[Finding]) -> list[str]:
    return list(dict.fromkeys(finding.slip for finding in findings if finding.slip))


def describe(name: str, findings: Sequence[Finding]) -> str:
    items = [
        f"{k}.".ljust(3) + textwrap.indent(str(finding), "   ").lstrip()
        for k, finding in enumerate(findings, 1)
    ]
    return "\n\n".join([f"Found {counted(len(findings), 'fault')} in {name}.", *items])


def raise_any(name: str, findings: Sequence[Finding]) -> None:
    __tracebackhide__ = True  # pytest then shows the user's test, not this function
    if findings:
        expression = next((f.expression for f in findings if f.expression), None)
        raise Fault(describe(name, findings), expression, findings)


def common_factor(theirs: Sequence[float], right: Sequence[float]) -> float | None:
    """The c for which theirs = c × right, if several different numbers agree on one."""
    if len({abs(x) for x in right if x}) < 2:
        return None
    c = max(zip(theirs, right, strict=True), key=lambda pair: abs(pair[1]))
    factor = c[0] / c[1]
    fits = all(math.isclose(a, factor * b, rel_tol=1e-6) for a, b in zip(theirs, right))
    return factor if fits and factor and math.isfinite(factor) else None


def slip_of_factor(factor: float) -> Slip | None:
    """A negative factor other than −1 would be two slips at once, so it has no one name."""
    if math.isclose(factor, -1, rel_tol=1e-6):
        return SLIPS["sign"]
    return SLIPS["factor"] if factor > 0 else None
