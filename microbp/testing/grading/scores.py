"""The scoring, and the feedback that explains it.

Only the teacher knows what the task asked for. Unless they say, a file is judged on what it has.
"""

from collections.abc import Sequence
from typing import NamedTuple

from microbp.support.text import counted
from microbp.testing.engines.blame import missing
from microbp.testing.engines.forms import all_forms, requirements
from microbp.testing.engines.survey import Stage
from microbp.testing.findings import Finding, describe, slips_in
from microbp.testing.grading.job import UPDATE, Result

_ALWAYS = ["add", "mul"]  # the tests of every other op lean on these
_KEPT = 4 / 5  # of the score, after each fault that belongs to no one op or equation


class Grade(NamedTuple):
    score: int | None  # from 0 to 100; None where the fault may be the grader's own
    slips: list[str]
    headline: str  # for the marks file
    report: list[str]  # paragraphs, for the student


def parts_named(text: str) -> list[str]:
    """The ops of `--require`, by their usual names, and `update_mini_batch` if it is there."""
    words = text.replace(",", " ").split()
    ops = requirements(word for word in words if word != UPDATE)
    return [op.name for op in ops] + [UPDATE] * (UPDATE in words)


def marked_parts(result: Result, required: Sequence[str]) -> list[str]:
    """What carries marks in this file, besides a network's four equations."""
    if result.kind != "engine":
        is_marked = UPDATE in (required or result.passed)
        return [UPDATE] if is_marked and result.kind == "class" else []
    if ops := [name for name in required if name != UPDATE]:
        return ops
    names = dict.fromkeys(form.name for form in all_forms() if form.name != "square")  # a power
    return [name for name in names if name in _ALWAYS or name in result.passed]


def grade(result: Result, parts: Sequence[str]) -> Grade:
    if result.status != "checked":
        score = None if result.status == "not judged" else 0
        return Grade(score, [], result.summary, [result.summary, *result.advice])
    findings = [Finding(**fields) for fields in result.findings]
    deductions = [f"fault {k + 1}" for k in result.habits]
    if result.kind == "engine":
        points, working = _of_engine(result, parts)
        lacking = [op for op in requirements(parts) if _tests_passed(result, op.name) is None]
        findings += map(missing, lacking)
    else:
        points, working = _of_network(result)
        if UPDATE in parts and not result.passed.get(UPDATE):
            deductions.append(UPDATE)
            findings += [Finding(f"The method {UPDATE} is missing.")] * (
                UPDATE not in result.passed
            )
    score = int(round(points * _KEPT ** len(deductions), 6))
    working += "".join(f"\nA fifth is then taken off for {what}." for what in deductions if points)

    faults = describe(result.name, findings) if findings else result.summary
    headline = findings[0].title if findings else "No fault was found."
    if findings[1:]:
        headline += f" It has {counted(len(findings) - 1, 'more fault')}."
    if score < 100:
        return Grade(score, slips_in(findings), headline, [working, faults, *result.advice])
    if findings:
        free = "What follows is in a part that carries no marks, but it is worth fixing."
        return Grade(score, slips_in(findings), f"At no cost in marks: {headline}", [free, faults])
    return Grade(score, [], headline, [faults])


def _tests_passed(result: Result, choice: str, mixed: Sequence[str] = ()) -> int | None:
    """By the best of the ops in "a|b"; None if it has none. A mixed op fails the last test."""
    counts = {name: result.passed[name] for name in choice.split("|") if name in result.passed}
    return max((min(n, len(Stage) - (name in mixed)) for name, n in counts.items()), default=None)


def _of_engine(result: Result, ops: Sequence[str]) -> tuple[float, str]:
    marked = {name for choice in ops for name in choice.split("|")}
    mixtures = [{"pow" if name == "square" else name for name in each} for each in result.mixtures]
    mixed = [name for names in mixtures if names <= marked for name in names]
    counts = {choice: _tests_passed(result, choice, mixed) or 0 for choice in ops}
    each = ", ".join(f"{choice.replace('|', ' or ')} {n}" for choice, n in counts.items())
    working = (
        f"Each op that carries marks has {len(Stage)} tests: its value, its derivative, the chain "
        f"rule, an input used twice, and a result used twice.\nTests passed: {each}."
    )
    return 100 * sum(counts.values()) / (len(Stage) * len(counts)), working


def _of_network(result: Result) -> tuple[float, str]:
    right, (ran, tried) = [name for name in result.passed if name != UPDATE], result.networks
    working = f"Equations that were seen to hold, at 25 points each: {', '.join(right) or 'none'}."
    if right and ran < tried:
        working += f"\nThe code gives gradients on {ran} of {tried} networks, and earns that share."
    return 25 * len(right) * ran / max(tried, 1), working
