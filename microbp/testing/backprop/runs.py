"""Runs a backprop on every case, and finds out how to read what it returns."""

from collections.abc import Sequence
from itertools import product

from microbp.testing.backprop import examples
from microbp.testing.backprop.cases import Case, agree
from microbp.testing.backprop.equations import Layout, Mismatch, judge, right_equations
from microbp.testing.backprop.subject import Answer, Subject

COLUMNS = "Keep every a, z and δ a column: shapes (n,) and (n, 1) together broadcast to (n, n)."


class Runs:
    def __init__(self, subject: Subject, cases: Sequence[Case]) -> None:
        self.subject, self.asked = subject, Layout(biases_first=subject.is_class)
        answers = [subject.answer(case) for case in cases]
        self.untransposed = _supply_transposes(subject, answers)
        self.layout = _layout(answers, self.asked)
        self.verdicts = [judge(answer, self.layout) for answer in answers]
        if any(verdict.wrong for verdict in self.verdicts):
            other = self.layout._replace(delta_in_weights=True)
            verdicts = [judge(answer, other) for answer in answers]
            if len(right_equations(verdicts)) > len(right_equations(self.verdicts)):
                self.layout, self.verdicts = other, verdicts

    @property
    def is_as_asked(self) -> bool:
        """Whether the answers could be used as they come."""
        return self.layout[:2] == self.asked[:2] and not self.untransposed

    @property
    def right_equations(self) -> list[str]:
        return sorted(right_equations(self.verdicts) - ({"BP4"} if self.untransposed else set()))

    def code(self, case: Case, calls: int = 1) -> str:
        """The results are unpacked as they come, so that the names mean what they say."""
        swapped = self.layout.biases_first != self.asked.biases_first
        return examples.code(self.subject, case, calls, swapped)

    def differs(self, wrong: Mismatch) -> str:
        index = len(wrong.case.weights) - 1 - wrong.i if self.layout.backwards else wrong.i
        what = f"nabla_{'w' if wrong.equation == 'BP4' else 'b'}[{index}]"
        if wrong.equation in ("BP1", "BP2"):
            implied = f"The δ that goes into nabla_w[{index}]"
            what = implied if self.layout.delta_in_weights else f"{what}, which is δ,"
        return examples.differs(what, wrong.right, wrong.theirs)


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
    crashed = [k for k, answer in enumerate(answers) if answer.has_clash_of_shapes]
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
