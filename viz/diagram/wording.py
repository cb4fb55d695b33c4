"""The words and numbers on cards, and the notes that keep a picture from misleading."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence

from microbp import Value
from microbp.explain.formulas import Name, figure
from microbp.graph.graph import Record
from microbp.graph.names import Names
from microbp.support.text import printable
from viz.diagram.figure import Label

MAX_TEXT = 60  # characters of a name on a card; its tooltip has the rest
UNREACHED = "none"  # in place of a gradient that no open path delivered


def number(x: float | None, digits: int) -> str:
    return UNREACHED if x is None else figure(x, digits).replace("-", "−")


def spread(xs: Iterable[float | None], digits: int) -> str:
    """One number, or the range of many. A NaN among them is never hidden."""
    known = [x for x in xs if x is not None]
    if len(known) < 2:
        return number(known[0] if known else None, digits)
    if not (real := [x for x in known if x == x]):
        return "NaN"
    low, high = (number(x, min(digits, 2)) for x in (min(real), max(real)))
    text = number(real[0], digits) if min(real) == max(real) else f"{low} … {high}"
    return text + ", NaN" * (len(real) < len(known))


def short(text: object) -> str:
    whole = printable(text)
    return whole if len(whole) <= MAX_TEXT else whole[: MAX_TEXT - 1] + "…"


def label(name: Name) -> Label:
    return Label(short(name.base), short(name.sub), name.raised)


def family(names: Sequence[Name]) -> Label:
    """One name for several: w_dq for w_d1q1 and w_d9q4, or else v3 … v9."""
    first, last = names[0], names[-1]
    if len({name.base for name in names}) > 1:
        return Label(short(f"{first.base[:20]} … {last.base[:20]}"))
    subs = {name.sub for name in names}
    sub = first.sub if len(subs) == 1 else re.sub(r"[\d,.]", "", first.sub)
    return Label(short(first.base), short(sub), first.sup * (first.sup == last.sup))


def operation(node: Value, names: Names) -> str:
    """The op's name or, to show where its constant stands, its formula: 1 − y."""
    assert node.op is not None
    if node.op.lists or not node.op.formula or len(node.inputs) == len(node.operands):
        return short(node.op.name)
    operands = dict(zip("abc", node.operands, strict=False))

    def fill(match: re.Match[str]) -> str:
        if not isinstance(x := operands[match[0]], Value):
            return f"({number(x, 4)})" if x < 0 else number(x, 4)
        return name if len(name := str(names[x])) <= 10 else "•"

    formula = node.op.formula.replace("**", "^").replace("*", "×").replace("-", "−")
    return re.sub(r"\b[abc]\b", fill, formula)


def delta_rule(record: Record, names: Names) -> str:
    sign = "−" * (names.notation.sign < 0)
    return f"δ = {sign}∂{short(names[record.output])}/∂{names.notation.sum}"


def cautions(record: Record) -> list[str]:
    """Where the user's own objects now hold other numbers than the picture shows."""
    notes = []
    if any(leaf.grad and not _same(leaf.grad, record.grads.get(leaf)) for leaf in record.leaves):
        notes.append("These are the gradients of this pass alone. Some leaves' .grad differs, "
                     "since it adds up over backward() calls until it is zeroed.")  # fmt: skip
    if record.lost:
        notes.append("Some leaves have changed since the forward pass, and show today's values.")
    elif record.changed:
        notes.append("Some leaves have changed since the forward pass; these are their old values.")
    return notes


def _same(held: object, grad: float | None) -> bool:
    if not isinstance(held, float) or grad is None:
        return False
    return math.isclose(held, grad, rel_tol=1e-9) or (held != held and grad != grad)
