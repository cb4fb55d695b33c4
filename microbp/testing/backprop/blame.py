"""From the numbers that are wrong to their causes: one finding for each equation and slip."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from microbp.testing.backprop.cases import MILD, agree, with_equal_inputs
from microbp.testing.backprop.equations import EQUATIONS, Mismatch, judge
from microbp.testing.backprop.naming import Named, name
from microbp.testing.backprop.runs import COLUMNS, Runs
from microbp.testing.findings import Finding

_MOST_PLACES = 8  # for each equation, the layers in which a slip is looked for
_FORWARD = (
    "BP4 too is wrong, except where its input is x itself. So look first at the forward pass: "
    "z = w a + b, and a = σ(z)."
)


def of_equations(runs: Runs) -> Iterator[Finding]:
    wrong = {
        equation: [m for v in runs.verdicts for m in v.wrong if m.equation == equation]
        for equation in EQUATIONS
    }
    causes = {equation: _causes(wrong[equation]) for equation in EQUATIONS}
    unnamed = [equation for equation in EQUATIONS if None in causes[equation]]
    notes: dict[str, list[str]] = defaultdict(list)
    if "BP1" in unnamed and _forward_is_suspect(wrong["BP4"]):
        notes["BP1"].append(_FORWARD)
        causes |= {equation: {} for equation in unnamed[1:]}
    elif {"BP1", "BP2"} <= set(unnamed) and _slopes_are_wrong_alike(runs):
        notes["BP1"].append("At the same z, BP2 is off by the same factor, so look first at σ′.")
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
                findings[key] = _finding(runs, mismatch, Named(slip, how), notes[equation])
    yield from findings.values()
    if (answer := runs.untransposed) and answer.crash:
        mended = "With the second factor of that product transposed, it gives ∂C/∂w."
        title = f"BP4 raises an error on a {answer.case.name} network."
        details = (*answer.crash.sentences, mended, f"BP4 is {EQUATIONS['BP4']}.")
        yield Finding(title, runs.code(answer.case), details, "no-transpose", equation="BP4")


def _causes(wrong: Sequence[Mismatch]) -> dict[str | None, tuple[Mismatch, str]]:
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


def _slopes_are_wrong_alike(runs: Runs) -> bool:
    for z in (0.5, -1.2):
        verdict = judge(runs.subject.answer(with_equal_inputs(z)), runs.layout)
        ratios = [m.theirs / m.right for m in verdict.wrong if m.equation < "BP3" and m.fits]
        if len(ratios) != 2 or not agree(*ratios):
            return False
    return True


def _finding(runs: Runs, wrong: Mismatch, named: Named, notes: Sequence[str]) -> Finding:
    case, equation, layer = wrong.case, wrong.equation, wrong.i + 2
    kind = "the output layer" if layer == len(case.sizes) else "a hidden layer"
    title = f"{equation} is wrong in layer {layer}, {kind} of a {case.name} network."
    details = [runs.differs(wrong)]
    if wrong.follows and wrong.fits:
        details.append("That is what follows from your own δ, whose error is not counted again.")
    if not wrong.fits and equation != "BP4":
        details.append(COLUMNS)
    elif not wrong.theirs.any():
        details.append("It is all 0: is it ever computed for this layer?")
    details += filter(None, [named.how, f"{equation} is {EQUATIONS[equation]}."])
    return Finding(title, runs.code(case), tuple(details), named.slip, tuple(notes),
                   equation=equation, layer=layer)  # fmt: skip


def _forward_is_suspect(bp4: Sequence[Mismatch]) -> bool:
    """BP4 holds where its input is x itself, and nowhere else."""
    return bool(bp4) and all(wrong.i > 0 and wrong.fits for wrong in bp4)
