"""Marks one student's answers: which boxes earn credit, and which slips give the others."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from microbp.check.slips import SLIPS, Slip, wrong_passes
from microbp.graph import Graph
from microbp.homework.answers import Answers, Written, read_number
from microbp.homework.marks import Mark
from microbp.homework.problem import Box, Homework, Student
from microbp.homework.working import Rough, Working, fits
from microbp.support.text import counted, figure, listing
from microbp.tables.cells import quoted

_BLANKS = ("", "-", "–", "—", "?")
_MOST_TOLD = 3  # errors, in the feedback


class Cause(NamedTuple):
    """A slip that gives the student's own numbers in these wrong boxes."""

    slip: Slip
    how: str
    boxes: frozenset[Box]


def mark_class(homework: Homework, answers: Answers) -> tuple[list[Mark], list[str]]:
    """A mark for each student of the roster, and a note for each cell that holds no number."""
    marks, notes = [], []
    for student in homework.numbers:
        cells = answers.cells.get(student, [""] * len(homework.boxes))
        mark, unread = mark_student(homework, student, cells)
        marks.append(mark)
        if unread:
            notes.append(f"line {answers.lines[student]} ({student.id}): {unread}")
    return marks, notes


def mark_student(homework: Homework, student: Student, cells: Sequence[str]) -> tuple[Mark, str]:
    """The mark, and a sentence about the cells that could not be read, if there are any."""
    right, texts = homework.graph(student), dict(zip(homework.boxes, cells, strict=True))
    blank = [box for box in texts if texts[box] in _BLANKS]
    read = {
        box: read_number(text, homework.origin(box, right) + homework.judged(box, right))
        for box, text in texts.items()
        if text not in _BLANKS
    }
    written = {box: number for box, number in read.items() if number}
    working = _best_working(homework, right, written)
    verdicts = {box: working.checked[box].verdict for box in written}
    wrong = [box for box in written if verdicts[box] == "wrong"]
    causes = _causes(working, wrong) if wrong else []

    told = list(_errors(working, wrong, causes, texts))
    if follow := [box.column for box in written if verdicts[box] == "follows"]:
        told.append(f"Credit is given for {counted(len(follow), 'later box', 'later boxes')} "
                    "worked rightly from your own numbers.")  # fmt: skip
    odd = [f"{quoted(texts[box])} in {box.column}" for box in read if box not in written]
    unread = f"no credit for {listing(odd, 4)}, which cannot be read as a number" if odd else ""
    if unread:
        told.append(f"There is {unread}.")
    if blank:
        some = f"Blank: {listing([box.column for box in blank], 4)}."
        told.append(some if read else "No answers.")

    score = 100 * (len(written) - len(wrong)) / len(texts)
    slips = list(dict.fromkeys(cause.slip.id for group in causes for cause in group))
    more = {"name": student.name} if student.name else {}
    more["wrong"] = " ".join(box.column for box in wrong)
    return Mark(student.id, score, slips, " ".join(told) or "All right.", more), unread


def _best_working(homework: Homework, right: Graph, written: Mapping[Box, Written]) -> Working:
    def errors(working: Working) -> list[Box]:
        return [box for box, checked in working.checked.items() if checked.verdict == "wrong"]

    working = Working(homework, right, written, slopes_from_y=True)
    if {box.kind == "value" for box in errors(working)} == {True, False}:
        other = Working(homework, right, written, slopes_from_y=False)
        return other if len(errors(other)) < len(errors(working)) else working
    return working


def _causes(working: Working, wrong: list[Box]) -> list[list[Cause]]:
    """The fewest slips that explain the most. Those in one list explain the same boxes."""
    found = [*_in_the_pass(working, wrong), *_in_one_box(working, wrong)]
    by_neuron = any(box.kind == "delta" for box in working.homework.boxes)
    causes, left = [], set(wrong)
    while found := [cause for cause in found if cause.boxes & left]:
        best = max(found, key=lambda cause: len(cause.boxes & left))
        alike = {c.slip.id: c for c in reversed(found) if c.boxes == best.boxes}
        if by_neuron:  # layer by layer, the order leaves little to get wrong
            alike = {id: c for id, c in alike.items() if id not in ("order", "revisit")} or alike
        causes.append([c._replace(boxes=c.boxes & left) for c in reversed(alike.values())])
        left -= best.boxes
    return causes


def _in_the_pass(working: Working, wrong: list[Box]) -> Iterator[Cause]:
    """A slip must agree with every box that earned credit, so one chance likeness is not enough."""
    homework, written = working.homework, working.written
    has_gradient = {box.node for box in written if box.kind in ("delta", "gradient")}
    boxes = [
        box
        for box in written
        if box.kind != "value" and not (box.kind == "new" and box.node in has_gradient)
    ]
    suspects = frozenset(wrong).intersection(boxes)
    if not suspects:
        return
    graph = working.graph
    carried = {graph.nodes[i]: working.carried[i].value for i in has_gradient}

    for one in wrong_passes(graph, lr=homework.lr, carried=carried):
        numbers = {box: box.scale * one.grads[graph.nodes[box.node]] for box in boxes}
        changed = [box for box in boxes if _is_off(numbers[box], working.checked[box].expected)]
        explained = {b for b in suspects.intersection(changed) if _gives(working, b, numbers[b])}
        if explained:
            missed = [box for box in changed if not _gives(working, box, numbers[box])]
            if suspects.issuperset(missed) and len(missed) < len(explained):
                yield Cause(one.slip, one.how, frozenset(explained))


def _is_off(number: float, expected: Rough) -> bool:
    """By more than 1%. Anything nearer is as likely to be rough arithmetic as a slip."""
    return not abs(number - expected.value) <= 0.01 * abs(expected.value)


def _gives(working: Working, box: Box, number: float) -> bool:
    """Whether the student wrote this number. The slip's own steps were rounded too."""
    expected = working.checked[box].expected
    larger = max(abs(number), abs(expected.value))
    doubt = expected.doubt * (larger / abs(expected.value) if expected.value else 1.0)
    doubt = min(doubt, expected.doubt + 0.02 * larger) + 0.001 * larger
    origin = working.homework.origin(box, working.right)
    return fits(working.written[box], origin, Rough(number, min(doubt, 0.25 * abs(number))))


def _in_one_box(working: Working, wrong: list[Box]) -> Iterator[Cause]:
    """The slips that lie outside the backward pass, and a single lost minus."""
    lr, right = working.homework.lr or 1.0, working.right
    updates = [box for box in wrong if box.kind == "new"]
    loss = [box for box in wrong if box.kind == "value" and box.node == right.output.order]
    weights = {w.order for w in right.weights}
    means = [*loss, *(box for box in wrong if box.node in weights)]
    for slip, how, boxes, factor in (
        ("sign", "the update goes up the gradient, not down", updates, -1),
        ("sign", "it has the wrong sign", [box for box in wrong if box.kind != "new"], -1),
        ("sum-for-mean", "it is the sum over the samples, not the mean", means, right.samples),
        ("factor", "the update leaves out the step size η", updates, 1 / lr),
        ("factor", "it is twice what it should be", loss, 2),
        ("factor", "it is half of what it should be", loss, 0.5),
    ):
        expected = {box: working.checked[box].expected.value for box in boxes}
        hit = [box for box, x in expected.items() if x and _gives(working, box, factor * x)]
        if hit and factor != 1:
            yield Cause(SLIPS[slip], how, frozenset(hit))


def _errors(
    working: Working, wrong: list[Box], causes: list[list[Cause]], texts: Mapping[Box, str]
) -> Iterator[str]:
    """The first few errors. The boxes that one slip explains count as one."""
    cause_of = {box: group for group in causes for box in group[0].boxes}
    left, advised = list(wrong), set()
    for _ in range(_MOST_TOLD):
        if not left:
            return
        box = left[0]
        text = f"{box.column} is {texts[box]}, but {_should_be(working, box)}"
        group = cause_of.get(box, [])
        left = [other for other in left[1:] if not group or other not in group[0].boxes]
        if not group:
            yield f"{text}."
            continue
        yield f"{text}: {'; or '.join(cause.how for cause in group)}."
        if len(group) == 1 and group[0].slip not in advised:
            advised.add(group[0].slip)
            yield group[0].slip.advice
    if left:
        yield f"Also wrong: {listing([box.column for box in left], 4)}."


def _should_be(working: Working, box: Box) -> str:
    homework, expected = working.homework, working.checked[box].expected
    origin, right = homework.origin(box, working.right), homework.judged(box, working.right)
    own = abs(expected.value - right) > expected.doubt + 0.01 * abs(right) and expected.value
    number = expected.value if own else right
    start = "your earlier numbers give" if own else "should be"
    if box.kind == "new":
        return f"{start} {figure(origin + number, 6)}, a change of {figure(number)}"
    return f"{start} {figure(number)}"
