"""Runs a backprop on every case, and puts what went wrong down to its causes."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, product

from microbp.support.text import listing
from microbp.testing.backprop import examples
from microbp.testing.backprop.cases import MILD, Case, agree, with_equal_inputs
from microbp.testing.backprop.equations import EQUATIONS, Layout, Mismatch, Verdict, judge
from microbp.testing.backprop.naming import Named, name
from microbp.testing.backprop.subject import Answer, Subject
from microbp.testing.backprop.update import UpdateCheck
from microbp.testing.findings import Finding

_MISFITTING = ("no-transpose", "wrong-layer")  # slips that put a matrix where it may not fit
_MOST_PLACES = 8  # for each equation, the layers in which a slip is looked for
_FORWARD = (
    "BP4 too is wrong, except where its input is x itself. So look first at the forward pass: "
    "z = w a + b, and a = σ(z)."
)
_COLUMNS = "Keep every a, z and δ a column: shapes (n,) and (n, 1) together broadcast to (n, n)."


class Review:
    def __init__(self, subject: Subject, cases: Sequence[Case]) -> None:
        self.subject = subject
        answers = [subject.answer(case) for case in cases]
        self.untransposed = _supply_transposes(subject, answers)
        self.layout = _layout(answers, self.asked)
        self.verdicts = [judge(answer, self.layout) for answer in answers]
        self.update = UpdateCheck(subject, self.layout == self.asked and not self.untransposed)

        self.explained: set[Case] = set()  # cases that break, for a fault in some equation
        self.of_equations = self._with_breakdowns(list(self._of_equations()))
        self.of_breakdowns = list(self._of_breakdowns())
        self.of_habits = [replace(finding, is_habit=True) for finding in self._of_habits()]

    @property
    def asked(self) -> Layout:
        return Layout(biases_first=self.subject.is_class)

    @property
    def findings(self) -> list[Finding]:
        update = [self.update.finding] if self.update.finding else []
        return [*self.of_equations, *self.of_breakdowns, *self.of_habits, *update]

    @property
    def right_equations(self) -> list[str]:
        """Those that were seen to hold, and never to fail."""
        wrong = {mismatch.equation for verdict in self.verdicts for mismatch in verdict.wrong}
        shown = {equation for verdict in self.verdicts for equation in verdict.shown}
        return sorted(shown - wrong - ({"BP4"} if self.untransposed else set()))

    def _code(self, case: Case, calls: int = 1) -> str:
        """The results are unpacked as they come, so that the names mean what they say."""
        swapped = self.layout.biases_first != self.asked.biases_first
        return examples.code(self.subject, case, calls, swapped)

    # The equations

    def _of_equations(self) -> Iterator[Finding]:
        wrong = {
            equation: [m for v in self.verdicts for m in v.wrong if m.equation == equation]
            for equation in EQUATIONS
        }
        causes = {equation: self._causes(wrong[equation]) for equation in EQUATIONS}
        unnamed = [equation for equation in EQUATIONS if None in causes[equation]]
        notes: dict[str, list[str]] = defaultdict(list)
        if "BP1" in unnamed and _forward_is_suspect(wrong["BP4"]):
            notes["BP1"].append(_FORWARD)
            causes |= {equation: {} for equation in unnamed[1:]}
        elif {"BP1", "BP2"} <= set(unnamed) and self._slopes_are_wrong_alike():
            notes["BP1"].append(
                "At the same z, BP2 is off by the same factor, so look first at σ′."
            )
            causes["BP2"] = {}
        elif "BP1" in unnamed and wrong["BP1"][0].fits:
            notes["BP1"].append("The cause is in that equation, or in the forward pass before it.")
        if "no-slope" in causes["BP1"] and "no-slope" not in causes["BP2"]:
            notes["BP1"].append("δ = a − y is for the cross-entropy. The cost here is ½‖y − a‖².")

        findings: dict[Hashable, Finding] = {}
        for equation in EQUATIONS:
            for slip, (mismatch, how) in causes[equation].items():
                # One σ′ serves both equations, so a slip in it is one fault.
                key = slip if slip in ("no-slope", "slope-of-output") else (equation, slip)
                if earlier := findings.get(key):
                    more = f"{equation} has the same slip."
                    findings[key] = replace(earlier, notes=(*earlier.notes, more))
                else:
                    findings[key] = self._finding(mismatch, Named(slip, how), notes[equation])
        yield from findings.values()
        if (answer := self.untransposed) and answer.crash:
            mended = "With the second factor of that product transposed, it gives ∂C/∂w."
            title = f"BP4 raises an error on a {answer.case.name} network."
            details = (*answer.crash.sentences, mended, f"BP4 is {EQUATIONS['BP4']}.")
            yield Finding(title, self._code(answer.case), details, "no-transpose", equation="BP4")

    def _causes(self, wrong: Sequence[Mismatch]) -> dict[str | None, tuple[Mismatch, str]]:
        """Each slip in one equation, with its plainest case; or else the plainest case of all."""
        places = defaultdict(list)
        for mismatch in wrong:
            if mismatch.fits and mismatch.case.scale == MILD:
                places[mismatch.case.sizes, mismatch.i].append(mismatch)
        # A slip shows in every draw of its place, and two numbers could fit one by chance.
        telling = (ms for ms in places.values() if len(ms) > 1 and ms[0].theirs.size > 1)
        causes: dict[str | None, tuple[Mismatch, str]] = {}
        for mismatches in islice(telling, _MOST_PLACES):
            if (named := name(mismatches)).slip and named.slip not in causes:
                smallest = next(iter(places.values()))
                plainest = smallest if name(smallest) == named else mismatches
                causes[named.slip] = plainest[0], named.how
        return {None: (wrong[0], "")} if wrong and not causes else causes

    def _slopes_are_wrong_alike(self) -> bool:
        for z in (0.5, -1.2):
            verdict = judge(self.subject.answer(with_equal_inputs(z)), self.layout)
            ratios = [m.theirs / m.right for m in verdict.wrong if m.equation < "BP3" and m.fits]
            if len(ratios) != 2 or not agree(*ratios):
                return False
        return True

    def _finding(self, wrong: Mismatch, named: Named, notes: Sequence[str]) -> Finding:
        case, equation, layer = wrong.case, wrong.equation, wrong.i + 2
        kind = "the output layer" if layer == len(case.sizes) else "a hidden layer"
        title = f"{equation} is wrong in layer {layer}, {kind} of a {case.name} network."
        details = [self._differs(wrong)]
        if wrong.follows and wrong.fits:
            details.append(
                "That is what follows from your own δ, whose error is not counted again."
            )
        if not wrong.fits and equation != "BP4":
            details.append(_COLUMNS)
        elif not wrong.theirs.any():
            details.append("It is all 0: is it ever computed for this layer?")
        details += filter(None, [named.how, f"{equation} is {EQUATIONS[equation]}."])
        return Finding(title, self._code(case), tuple(details), named.slip, tuple(notes),
                       equation=equation, layer=layer)  # fmt: skip

    def _differs(self, wrong: Mismatch) -> str:
        index = len(wrong.case.weights) - 1 - wrong.i if self.layout.backwards else wrong.i
        what = f"nabla_{'w' if wrong.equation == 'BP4' else 'b'}[{index}]"
        aside = ", which is δ," if wrong.equation < "BP3" else ""
        return examples.differs(what + aside, wrong.right, wrong.theirs)

    # Cases that give no gradients

    def _with_breakdowns(self, findings: list[Finding]) -> list[Finding]:
        """A wrong matrix gives wrong numbers where it fits, and a crash where it does not."""
        misshapen = {m.equation for v in self.verdicts for m in v.wrong if not m.fits}
        for k, finding in enumerate(findings):
            is_misshapen = finding.equation in misshapen and not finding.slip
            if is_misshapen or (finding.slip in _MISFITTING and finding.layer):
                broken = [
                    v for v in self.verdicts if _has_wrong_shapes(v) and not v.answer.case.is_square
                ]
                self.explained |= {verdict.answer.case for verdict in broken}
                if crashed := next((v.answer for v in broken if v.answer.crash), None):
                    first, *where = crashed.crash.sentences if crashed.crash else ()
                    note = f"On a {crashed.case.name} network the shapes do not fit. {first}"
                    findings[k] = replace(finding, notes=(*finding.notes, note, *where))
                break
        return findings

    def _of_breakdowns(self) -> Iterator[Finding]:
        causes: dict[Hashable, Answer] = {}
        for answer in (verdict.answer for verdict in self.verdicts):
            if (answer.crash or answer.misfit) and answer.case not in self.explained:
                # One wrong shape is met at one line or another, as the sizes have it.
                cause = (
                    "shapes" if _is_about_shapes(answer) else answer.crash and answer.crash.cause
                )
                causes.setdefault(cause, answer)
        ran = any(verdict.is_whole for verdict in self.verdicts)
        for answer in causes.values():
            crash, code = answer.crash, self._code(answer.case)
            where = f"a {answer.case.name} network" if ran else "every network that was tried"
            if crash:
                notes = (_COLUMNS,) if _is_about_shapes(answer) else ()
                yield Finding(
                    f"{self.subject.name} fails on {where}.", code, crash.sentences, notes=notes
                )
            else:
                yield Finding(
                    f"No gradients can be read from {self.subject.name} on {where}.",
                    code,
                    (answer.misfit,),
                )

    # Faults that leave the equations whole

    def _of_habits(self) -> Iterator[Finding]:
        answers = [verdict.answer for verdict in self.verdicts if verdict.is_whole]
        if self.layout.biases_first != self.asked.biases_first:
            yield Finding("The two lists come back the wrong way round: return "
                          f"({', '.join(self.subject.returns)}).")  # fmt: skip
        if self.layout.backwards:
            yield Finding("The lists start at the output layer. They should be in the order of the "
                          "weights, so that nabla_w[0] goes with weights[0].")  # fmt: skip
        if flat := next((verdict.flat for verdict in self.verdicts if verdict.flat), None):
            title = "A bias's gradient should be a column, like the bias."
            details = (self._differs(flat), _COLUMNS)
            yield Finding(title, self._code(flat.case), details, equation="BP3", layer=flat.i + 2)
        updates = any(finding.slip == "updated-weights" for finding in self.of_equations)
        for answer in answers:
            if changed := [n for n in answer.changed if not updates or n in ("x", "y")]:
                note = "Look for -=, *= or an assignment to an item: they change an array in place."
                yield Finding(f"The call changes {listing(changed)}, which it should only read.",
                              self._code(answer.case), notes=(note,))  # fmt: skip
                break
        if repeated := next((answer for answer in answers if answer.repeated), None):
            title = "A second call, on the same network and sample, gives other gradients."
            adds = ("Each call adds its gradients to those of the calls before it.",)
            details, slip = (adds, "stale-gradient") if repeated.accumulates else ((), None)
            yield Finding(title, self._code(repeated.case, calls=2), details, slip)


def _layout(answers: Sequence[Answer], asked: Layout) -> Layout:
    """The arrangement that was asked for, unless another is borne out by shapes and by numbers."""
    telling = [answer for answer in answers if answer.case.sizes in ((2, 2, 2), (2, 3, 4))]

    def merit(layout: Layout) -> tuple[int, int]:
        verdicts = [judge(answer, layout) for answer in telling]
        deltas = sum(len(v.shown & {"BP1", "BP2"}) for v in verdicts)  # which never hold by chance
        return sum(v.is_whole for v in verdicts), deltas

    return max([asked, *(Layout(*each) for each in product((False, True), repeat=2))], key=merit)


def _supply_transposes(subject: Subject, answers: list[Answer]) -> Answer | None:
    """If a transpose in BP4 ends a crash, go on with it there. Gives the first such crash."""
    crashed = [k for k, answer in enumerate(answers) if _is_about_shapes(answer)]
    if not crashed or not (first := answers[crashed[0]]).case.is_square:
        return None  # with one output, other wrong products would pass as well
    mended = subject.answer(first.case, transposing=True)
    if not mended.products or not _all_returned(mended):
        return None
    for k in crashed:
        answers[k] = subject.answer(answers[k].case, transposing=True)
    return first


def _all_returned(answer: Answer) -> bool:
    """Whether each product that needed a transpose is a gradient, and so belongs to BP4."""
    returned = [*answer.pair[0], *answer.pair[1]]
    return all(any(p.shape == g.shape and agree(p, g) for g in returned) for p in answer.products)


def _forward_is_suspect(bp4: Sequence[Mismatch]) -> bool:
    """BP4 holds where its input is x itself, and nowhere else."""
    return bool(bp4) and all(wrong.i > 0 and wrong.fits for wrong in bp4)


def _is_about_shapes(answer: Answer) -> bool:
    crash = answer.crash
    return bool(
        crash and crash.kind == "ValueError" and re.search("shape|dimension", crash.message)
    )


def _has_wrong_shapes(verdict: Verdict) -> bool:
    return _is_about_shapes(verdict.answer) or not all(wrong.fits for wrong in verdict.wrong)
