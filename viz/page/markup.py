"""Lines and titles as HTML. An equation is cut into its sides, which the player wraps and hides."""

import re
from collections.abc import Callable, Iterable, Iterator
from html import escape
from itertools import groupby

from microbp.explain import Form, Formula, Frame, Line, Number, Word, Writer
from microbp.graph import Node
from viz.diagram.wording import operation

RELATIONS = ("=", "←", "+=")
SOURCE_LINE = re.compile(r"(\S+:\d+): (.+)")  # such as "rnn.py:15: h = tanh(s)"


def math(formula: Formula, display: bool = False) -> str:
    return f"<math{' displaystyle=true' * display}>{formula.mathml()}</math>"


def clauses(formula: Formula) -> tuple[Formula, ...]:
    """The equations of a line that has several."""
    return formula.parts if formula.kind == "," else (formula,)


def _sides(formula: Formula, relation: str = "") -> Iterator[tuple[str, Formula]]:
    """Each side, with the relation that stands before it."""
    if formula.kind not in RELATIONS:
        yield relation, formula
        return
    for i, part in enumerate(formula.parts):
        yield from _sides(part, formula.kind if i else relation)


def _is_worked(side: Formula) -> bool:
    """Whether it is a rule with the numbers put in."""
    parts = list(side.walk())
    named = any(isinstance(part, Word) and str(part) not in "½⋯⋮⋱" for part in parts)
    numbers = [part for part in parts if isinstance(part, Number)]
    return bool(numbers) and not named and not any(number.asked for number in numbers)


def clause(formula: Formula, display: bool = False) -> str:
    html, sides = [], list(_sides(formula))
    for i, (relation, side) in enumerate(sides):
        worked = " worked" if 0 < i < len(sides) - 1 and _is_worked(side) else ""
        shown = Form(relation, Word(""), side) if relation else side
        html.append(f'<span class="side{worked}">{math(shown, display)}</span>')
    return f'<span class="clause">{"".join(html)}</span>'


def paragraph(line: Line) -> str:
    parts = clauses(line.formula) if line.formula else ()
    formulas = "".join(clause(part, line.kind == "derivation") for part in parts)
    remark = f"<small>{escape(line.note)}</small>" if line.note else ""
    return f'<p class="{line.kind}">{formulas}{remark}</p>'


def sections(lines: Iterable[Line], card_of: Callable[[Node], int | None] | None = None) -> str:
    """A box for each run of lines about one node. Notes about no node stand outside the boxes."""
    html = []
    for (node, aside), run in groupby(lines, lambda x: (x.node, x.kind == "note" and not x.node)):
        card = card_of(node) if node and card_of else None
        marks = ' class="aside"' if aside else "" if card is None else f' data-cards="{card}"'
        html.append(f"<section{marks}>{''.join(map(paragraph, run))}</section>")
    return "".join(html)


def title(frame: Frame, write: Writer) -> str:
    """An operation's name at its end is typeset, and a line of the user's is set as code."""
    if len(frame.nodes) == 1 and (node := frame.nodes[0]).op is not None:
        name = write.name(node)
        if frame.title.endswith(f": {name}"):
            start, op = frame.title.removesuffix(str(name)), operation(node, write.names)
            return f"{escape(start)}{math(name)}<small>{escape(op)}</small>"
    if code := SOURCE_LINE.fullmatch(frame.title):
        return f"<code>{escape(code[2])}</code><small>{escape(code[1])}</small>"
    return escape(frame.title)
