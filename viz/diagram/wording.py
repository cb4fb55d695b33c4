"""The words and numbers on cards, and the notes that keep a picture from misleading."""

import math
import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from microbp.explain import Application, Formula, Number, Word
from microbp.graph import Graph, Name, Names, Node, Words
from microbp.support.text import figure, printable
from viz.diagram.figure import Card, Label

MAX_TEXT = 60  # characters of a name on a card; its tooltip has the rest
CODE_COLUMNS = 56  # characters in a row of code
UNREACHED = "none"  # in place of a gradient that no open path delivered


def number(x: float | None, digits: int) -> str:
    return UNREACHED if x is None else figure(x, digits).replace("-", "−")


def spread(xs: Iterable[float | None], digits: int) -> str:
    """One number, or the range of many. A NaN among them is never hidden, nor a closed gate."""
    xs = list(xs)
    known = [x for x in xs if x is not None]
    if not (real := [x for x in known if not math.isnan(x)]):
        return "NaN" if known else UNREACHED
    low, high = (number(x, min(digits, 2)) for x in (min(real), max(real)))
    parts = [number(real[0], digits) if min(real) == max(real) else f"{low} … {high}"]
    if len(real) < len(known):
        parts.append("NaN")
    if len(known) < len(xs):
        parts.append(f"{len(xs) - len(known):,} of {len(xs):,} closed")
    return ", ".join(parts)


def short(text: object) -> str:
    whole = printable(text)
    return whole if len(whole) <= MAX_TEXT else whole[: MAX_TEXT - 1] + "…"


def label(name: Name) -> Label:
    return Label(short(name.base), short(name.sub), name.raised)


def code_lines(card: Card) -> list[str]:
    """A line of code is broken at spaces, and cut short if it would take over three rows."""
    text = card.name.base
    if card.role == "weight":  # a name such as model.blocks[0].attention.key may break at a dot
        rows = [""]
        for word in re.findall(r" ?\.?[^. ]+|.", text):
            rows += [""] * (len(rows[-1] + word) > CODE_COLUMNS // 2)
            rows[-1] += word
        if len(rows) <= 3 and all(0 < len(row) <= CODE_COLUMNS for row in rows):
            return [row.strip() for row in rows]
    rows = textwrap.wrap(text, CODE_COLUMNS, max_lines=3, placeholder=" …") or [""]
    even = textwrap.wrap(text, len(text) // len(rows) + 8, break_long_words=False)
    return even if len(even) == len(rows) and len(text) < 3 * CODE_COLUMNS - 24 else rows


def family(names: Sequence[Name]) -> Label:
    """One name for several: w_dq for w_d1q1 and w_d9q4, or else v3 … v9."""
    first, last = names[0], names[-1]
    if len({name.base for name in names}) > 1:
        return Label(short(f"{first.base[:20]} … {last.base[:20]}"))
    subs = {name.sub for name in names}
    sub = first.sub if len(subs) == 1 else re.sub(r"[\d,.]", "", first.sub)
    return Label(short(first.base), short(sub), first.sup if first.sup == last.sup else "")


def operation(node: Node, names: Names) -> str:
    """The op's name or, to show where its constant stands, its formula: 1 − y."""
    assert node.op is not None
    if node.op.lists or not node.op.formula or len(node.inputs) == len(node.operands):
        return short(node.op.name)

    def term(x: Any, constant: float) -> Formula:
        if not isinstance(x, Node):
            return Number(constant)
        return Word(names[x] if len(str(names[x])) <= 10 else "•")

    return str(Application(node).value(term)).replace("-", "−")


def delta_rule(graph: Graph, names: Names) -> str:
    sign = "−" if names.notation.sign < 0 else ""
    return f"δ = {sign}∂{short(names[graph.output])}/∂{names.notation.sum}"


def most_firings(graph: Graph) -> int:
    return 1 + max((unit.firing for unit in graph.neurons), default=0)


def repeats(graph: Graph) -> str | None:
    """How often the neurons fire, if more than once. They are samples only if they are apart."""
    if (firings := most_firings(graph)) == 1:
        return None
    return f"{firings:,} samples" if firings == graph.samples else f"{firings:,} uses of a neuron"


def cautions(graph: Graph, notation: str) -> list[str]:
    words = Words(graph, notation)
    return [text for text in (words.stale(), words.inconstant()) if text]


def paths_note(graph: Graph, leaf: Node, notation: str, digits: int) -> str:
    name, grad = short(graph.name(leaf, notation)), number(leaf.grad, digits)
    return f"The paths from {name}. Their products sum to its gradient: {grad}."
