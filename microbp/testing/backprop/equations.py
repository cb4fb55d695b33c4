"""BP1 to BP4, judged one at a time.

By BP3 the biases' gradients are the learner's own δ. Each equation is held against what follows
from that δ, so an error in one is not counted again in all that come after it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from microbp.testing.backprop.cases import Array, Case, agree
from microbp.testing.backprop.subject import Answer

EQUATIONS = {
    "BP1": "δ = (a − y) ⊙ σ′(z)",
    "BP2": "δˡ = ((wˡ⁺¹)ᵀ δˡ⁺¹) ⊙ σ′(zˡ)",
    "BP3": "∂C/∂b = δ",
    "BP4": "∂C/∂wˡ = δˡ (aˡ⁻¹)ᵀ",
}


class Layout(NamedTuple):
    """How the gradients are arranged in what is returned."""

    biases_first: bool
    backwards: bool = False  # the output layer first
    delta_in_weights: bool = False  # BP3 is wrong, so their δ is read from ∂C/∂w instead


class Mismatch(NamedTuple):
    equation: str
    case: Case
    i: int  # as in weights[i]
    theirs: Array
    right: Array  # given `source`
    source: Array | None  # their δ that the equation starts from; None for BP1
    follows: bool  # whether that δ is itself wrong, so that `right` is not the true gradient

    @property
    def fits(self) -> bool:
        return self.theirs.shape == self.right.shape


@dataclass
class Verdict:
    answer: Answer
    wrong: list[Mismatch] = field(default_factory=list)
    shown: set[str] = field(default_factory=set)  # the equations that held, on numbers other than 0
    flat: Mismatch | None = None  # a bias gradient that is no column

    @property
    def is_whole(self) -> bool:
        """Whether it gave gradients, and all of usable shapes."""
        answer = self.answer
        return not answer.crash and not answer.misfit and all(wrong.fits for wrong in self.wrong)


def judge(answer: Answer, layout: Layout) -> Verdict:
    verdict, case = Verdict(answer), answer.case
    if answer.crash or answer.misfit:
        return verdict
    lists = [arrays[::-1] if layout.backwards else arrays for arrays in answer.pair]
    nabla_w, nabla_b = lists[::-1] if layout.biases_first else lists

    def check(equation: str, theirs: Array, right: Array, source: Array | None) -> None:
        mismatch = Mismatch(equation, case, i, theirs, right, source, follows)
        if not mismatch.fits or not agree(theirs, right):
            verdict.wrong.append(mismatch)
        elif right.any():
            verdict.shown.add(equation)

    following, follows = None, False
    for i in reversed(range(len(case.weights))):
        equation = "BP1" if following is None else "BP2"
        expected, delta, row = case.delta(i, following), nabla_b[i], case.a[i].T
        if delta.shape != expected.shape and delta.size == expected.size:
            verdict.flat = Mismatch("BP3", case, i, delta, expected, None, follows)
            delta = delta.reshape(expected.shape)
        held = delta
        if layout.delta_in_weights and nabla_w[i].shape == case.weights[i].shape:
            delta = nabla_w[i] @ row.T / (row @ row.T)
        # BP3 can be judged only where something else shows that this is their δ.
        fits_weights = delta.shape == expected.shape and _holds(nabla_w[i], delta @ row)
        if fits_weights or _holds(delta, expected):
            check("BP3", held, delta, delta)
        check(equation, delta, expected, following)
        if delta.shape != expected.shape or not abs(delta).max() < float("inf"):
            break  # nothing follows from such a δ
        follows |= not agree(delta, expected)
        check("BP4", nabla_w[i], delta @ row, delta)
        following = delta
    return verdict


def _holds(theirs: Array, right: Array) -> bool:
    return theirs.shape == right.shape and agree(theirs, right)


def right_equations(verdicts: Sequence[Verdict]) -> set[str]:
    """Those that were seen to hold, and never to fail."""
    wrong = {mismatch.equation for verdict in verdicts for mismatch in verdict.wrong}
    return {equation for verdict in verdicts for equation in verdict.shown} - wrong
