"""Every finding about a backprop: its equations, its crashes, its habits and its update."""

from collections.abc import Hashable, Iterator
from dataclasses import replace

from microbp.support.text import listing
from microbp.testing.backprop import blame
from microbp.testing.backprop.equations import Verdict
from microbp.testing.backprop.runs import COLUMNS, Runs
from microbp.testing.backprop.subject import Answer
from microbp.testing.backprop.update import UpdateCheck
from microbp.testing.findings import Finding


class Review:
    def __init__(self, runs: Runs) -> None:
        self.runs, self.name = runs, runs.subject.name
        self.verdicts = runs.verdicts  # but for those that an equation's fault breaks
        of_equations = list(map(self._with_its_crashes, blame.of_equations(runs)))
        updates = any(finding.slip == "updated-weights" for finding in of_equations)
        habits = [replace(finding, is_habit=True) for finding in _of_habits(runs, updates)]
        self.findings = [*of_equations, *self._of_crashes(), *habits]

        self.update = UpdateCheck(runs.subject, runs.is_as_asked)
        self.findings += filter(None, [self.update.finding])

    def _with_its_crashes(self, finding: Finding) -> Finding:
        """A wrong matrix gives wrong numbers where it fits, and a crash where it does not."""
        misshapen = {m.equation for v in self.runs.verdicts for m in v.wrong if not m.fits}
        if not finding.layer or not (
            finding.slip in ("no-transpose", "wrong-layer")
            or (finding.equation in misshapen and not finding.slip)
        ):
            return finding

        def is_broken(verdict: Verdict) -> bool:
            answer = verdict.answer
            if answer.crash and answer.crash.kind == "IndexError":
                return finding.slip == "wrong-layer"
            clashes = answer.has_clash_of_shapes or not all(wrong.fits for wrong in verdict.wrong)
            return clashes and not answer.case.is_square

        broken = [verdict.answer for verdict in self.verdicts if is_broken(verdict)]
        self.verdicts = [verdict for verdict in self.verdicts if not is_broken(verdict)]
        for answer in broken:
            if answer.crash:
                first, *where = answer.crash.sentences
                note = f"On a {answer.case.name} network it {first.removeprefix('It ')}"
                return replace(finding, notes=(*finding.notes, note, *where))
        return finding

    def _of_crashes(self) -> Iterator[Finding]:
        causes: dict[Hashable, Answer] = {}
        for answer in (verdict.answer for verdict in self.verdicts):
            # One wrong index or shape is met at one line or another, as the sizes have it.
            if answer.has_clash_of_shapes or (answer.crash and answer.crash.kind == "IndexError"):
                causes.setdefault("sizes", answer)
            elif answer.crash or answer.misfit:
                causes.setdefault(answer.crash and answer.crash.cause, answer)
        ran = any(verdict.is_whole for verdict in self.verdicts)
        for answer in list(causes.values())[: None if ran else 1]:
            code = self.runs.code(answer.case)
            where = f"a {answer.case.name} network" if ran else "every network that was tried"
            if answer.crash:
                title = f"{self.name} fails on {where}."
                notes = (COLUMNS,) if answer.has_clash_of_shapes else ()
                yield Finding(title, code, answer.crash.sentences, notes=notes)
            else:
                title = f"No gradients can be read from {self.name} on {where}."
                yield Finding(title, code, (answer.misfit,))


def _of_habits(runs: Runs, updates: bool) -> Iterator[Finding]:
    """Faults that leave the equations whole. `updates` is whether the weights are known to move."""
    answers = [verdict.answer for verdict in runs.verdicts if verdict.is_whole]
    if runs.layout.biases_first != runs.asked.biases_first:
        yield Finding("The two lists come back the wrong way round: return "
                      f"({', '.join(runs.subject.returns)}).")  # fmt: skip
    if runs.layout.backwards:
        yield Finding("The lists start at the output layer. They should be in the order of the "
                      "weights, so that nabla_w[0] goes with weights[0].")  # fmt: skip
    flat = next((verdict.flat for verdict in runs.verdicts if verdict.flat), None)
    if flat and all(m.fits or m.equation != "BP3" for v in runs.verdicts for m in v.wrong):
        title = "A bias's gradient should be a column, like the bias."
        details = (runs.differs(flat), COLUMNS)
        yield Finding(title, runs.code(flat.case), details, equation="BP3", layer=flat.i + 2)
    for answer in answers:
        if changed := [n for n in answer.changed if not updates or n in ("x", "y")]:
            note = "Look for -=, *= or an assignment to an item: they change an array in place."
            yield Finding(f"The call changes {listing(changed)}, which it should only read.",
                          runs.code(answer.case), notes=(note,))  # fmt: skip
            break
    if repeated := next((answer for answer in answers if answer.varies), None):
        title = "A second call, on the same network and sample, gives other gradients."
        finding = Finding(title, runs.code(repeated.case, calls=2))
        if repeated.accumulates:
            adds = "Each call adds its gradients to those of the calls before it."
            finding = replace(finding, details=(adds,), slip="stale-gradient")
        yield finding
