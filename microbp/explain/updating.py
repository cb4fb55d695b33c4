"""What the views share after the backward pass: a batch's mean, the update and the new loss."""

import heapq
import math
from collections.abc import Callable, Sequence

from microbp.explain.formulas import Form, Formula, Line, Number, Quantity, Word, equation, note
from microbp.explain.frames import Frame
from microbp.explain.templates import long_sum
from microbp.explain.writing import ALPHA, ETA, Writer
from microbp.graph import Name, Node, Update
from microbp.graph.flows import contribution
from microbp.support.text import figure

SEE_ALL = "(every=True or --all)"


def largest(weights: Sequence[Node], most: int) -> Sequence[Node]:
    """Those with the largest gradients, in their own order. A NaN counts as largest."""

    def size(w: Node) -> tuple[bool, float]:
        return math.isnan(w.grad or 0.0), abs(w.grad or 0.0)

    return sorted(heapq.nlargest(most, weights, size), key=lambda w: w.order)


def settings(update: Update | None) -> list[Formula]:
    """η = 0.5, and α if there is momentum."""
    given = [(ETA, update.lr), (ALPHA, update.momentum)] if update else []
    return [equation(letter, Number(x, 17)) for letter, x in given if x]


def reminders(write: Writer, update: Update | None) -> list[Line]:
    """What a reader must know before the first step."""
    if update and update.number > 1 and write.graph.from_script:
        again = "This pass repeats the same operations on the same data: the script is not run on."
        return [note(again), *write.warnings]
    return write.warnings


def averaged(write: Writer, total: Formula) -> Formula:
    """A sum over the samples, divided by their number if the loss is their mean."""
    return total if write.batch.divisor == 1 else Form("/", total, Number(write.batch.divisor, 17))


def batch_rule(write: Writer) -> str:
    how = "sum" if write.batch.divisor == 1 else "mean"
    return f"The batch's gradient is the {how} of its samples' gradients"


def batch_gradient(write: Writer, w: Node, rule: Formula | None = None) -> Line:
    """∂J/∂w = (∂J#1/∂w + ∂J#2/∂w)/2, or by `rule`, with each sample's own gradient."""
    graph = write.graph
    own, others = [0.0] * graph.samples, {}
    for user in graph.consumers(w):
        sent = sum(contribution(user, local) or 0.0 for _, x, local in user.edges() if x is w)
        if user in graph.sample_of:
            own[graph.sample_of[user]] += sent * write.batch.divisor
        else:  # a penalty, or a step that the samples share
            others[user] = sent

    def side(of_sample: Callable[[int], Formula], of_other: Callable[[Node], Formula]) -> Formula:
        mean, users = averaged(write, long_sum(len(own), of_sample)), list(others)
        return (
            Form("+", mean, long_sum(len(users), lambda i: of_other(users[i]))) if users else mean
        )

    def numbers(digits: int) -> Formula:
        return side(lambda k: Number(own[k], digits), lambda user: Number(others[user], digits))

    rule = rule or side(
        lambda k: Form("d", write.sample_loss(k), write.name(w)), lambda user: write.chain(user, w)
    )
    if len(others) == len(graph.consumers(w)):
        return Line(
            "rule", write.working([write.gradient(w)], lambda _: None, w.grad or 0.0), "", w
        )
    about = Quantity("gradient", w)
    return Line(
        "rule", write.working([write.gradient(w), rule], numbers, w.grad or 0.0, about), "", w
    )


def move_lines(
    write: Writer, w: Node, update: Update, descent: Callable[[int], Formula] | None = None
) -> list[Line]:
    """Δw, then the new w. `descent(digits)` writes −η·∂J/∂w in another way; in symbols, given 0."""

    def by_gradient(digits: int) -> Formula:
        if not digits:
            return Form("*", Form("neg", ETA), write.gradient(w))
        return Form("×", Number(-update.lr, 17), Number(w.grad or 0.0, digits))

    name, move, new = write.name(w), update.move(w), update.weights[w]
    change = Word(name.name._replace(base=f"Δ{name.name.base}"))
    carried = bool(update.momentum) and w in update.previous

    def side(digits: int) -> Formula:
        step = (descent or by_gradient)(digits)
        if not carried:
            return step
        if not digits:
            return Form("+", step, Form("*", ALPHA, Word(Name(change.name.base, "last"))))
        last = Form("×", Number(update.momentum, 17), Number(update.previous[w], digits))
        return Form("+", step, last)

    moved = write.working([change, side(0)], side, move, Quantity("change", w))
    if not carried:
        result = Number(new, write.digits_between(w.value, new), True, Quantity("new", w))
        return [Line("update", Form(",", moved, Form("←", name, result)), "", w)]
    added = write.working(
        [Form("+", name, change)],
        lambda digits: Form("+", Number(w.value, digits), Number(move, digits)),
        new,
        Quantity("new", w),
    )
    return [Line("update", moved, "", w), Line("update", Form("←", name, added), "", w)]


def new_loss(write: Writer, update: Update) -> Frame:
    output = write.graph.output
    if update.values is None:
        line = note(write.words.left_out(update.why_unknown))
    else:
        old, new = output.value, update.values.get(output, output.value)
        digits = write.digits_between(old, new)
        verdict = (
            f"down from {figure(old, digits)}" if new < old
            else f"up from {figure(old, digits)}" if new > old
            else "as before" if new == old
            else "not a number"
        )  # fmt: skip
        result = equation(write.name(output), Number(new, digits))
        line = Line("rule", result, f"with the new weights: {verdict}")
    return Frame("update", "The new loss", [line], [output], runs_on=True)
