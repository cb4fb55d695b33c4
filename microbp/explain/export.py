"""Steps and their table as a worked solution, in plain text, Markdown or LaTeX."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from microbp.explain.formulas import Form, Formula, Line, Name, tex_text
from microbp.support.files import write_atomically

if TYPE_CHECKING:
    from microbp.explain.steps import Steps
    from microbp.explain.table import Table

MAX_EXPORTED = 5000  # steps in one document
MAX_GIVEN, ROWS_A_PAGE = 60, 36
FORMATS = (".md", ".tex", ".txt")


Dialect = tuple[Callable[[Formula], str], Callable[[str], str]]  # writes formulas; writes text


def indent(line: Line) -> int:
    """A line about one input stands further in than the step's own."""
    return 2 if line.node is None else 4 if line.kind != "total" else 6


def step_text(title: str, lines: list[Line]) -> str:
    return "\n".join([title, *(" " * indent(line) + str(line) for line in lines)])


def _sections(steps: Steps, every: bool) -> Iterator[tuple[int, str, list[Line]]]:
    """(level, title, lines) for all that comes before the table."""
    if len(steps) > MAX_EXPORTED:
        raise ValueError(
            f"a document holds at most {MAX_EXPORTED:,} steps, and this has {len(steps):,}: take "
            "one sample's loss, or some of the steps, as in steps(J)[:100] or --only 1-100"
        )
    yield 1, "Backpropagation, step by step", steps.heading()
    nodes = sorted((step.node for step in steps), key=lambda node: node.order)
    leaves = dict.fromkeys(x for node in nodes for x in node.inputs if x.op is None)
    known = sorted(leaves.keys() - steps.record.lost, key=lambda x: (steps.record.role(x), x.order))
    given = []
    for _, group in groupby(known[:MAX_GIVEN], steps.record.role):
        values = list(map(steps.forward, group))
        given += [Line("forward", Form(",", *values[i : i + 4])) for i in range(0, len(values), 4)]
    if len(known) > MAX_GIVEN:
        given.append(Line("note", None, f"⋯ and {len(known) - MAX_GIVEN:,} more."))
    yield 2, "Given", given
    yield 2, "Forward pass", [Line("forward", steps.forward(node)) for node in nodes]
    yield 2, "Backward pass", []
    for step in steps:
        yield 3, step.title, step.lines(every)
    yield 2, "Summary", []


def _markdown_text(text: str) -> str:
    text = re.sub(r"[\\`*_\[\]|#~^$]", r"\\\g<0>", text)
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"^(\s*\d*)([-+.)](?=\s))", r"\1\\\2", text)  # what would start a list


def _markdown_formula(f: Formula | None) -> str:
    """Renderers disagree on escapes inside math, so a formula with an odd label is plain text."""
    if f is None:
        return ""
    words = [Name(part.function) if hasattr(part, "function") else part for part in f.walk()]
    plain = any(isinstance(word, Name) and not word.mathematical for word in words)
    return _markdown_text(str(f)) if plain or _is_word(f) else f"${f.latex()}$"


_MARKDOWN: Dialect = _markdown_formula, _markdown_text


def _is_word(f: Formula) -> bool:
    return isinstance(f, Name) and not f.sub and len(f.base) > 1 and f.base[1] != "′"


def _title(level: int, title: str, lines: list[Line], dialect: Dialect) -> str:
    """A step's title ends in its node's name, which is typeset as in its first line."""
    formula, text = dialect
    if level < 3 or lines[0].formula is None:
        return text(title)
    return f"{text(title.partition(': ')[0])}: {formula(lines[0].formula.parts[0])}"


def _line(line: Line, dialect: Dialect) -> str:
    formula, text = dialect
    if line.formula is None:
        return text(line.note)
    return formula(line.formula) + (f" ({text(line.note)})" if line.note else "")


def _markdown_lines(lines: list[Line]) -> str:
    items: list[str] = []
    for line in lines:
        inset = "  " * (line.kind == "total" and bool(items) and line.formula is not None)
        items.append(f"{inset}- {_line(line, _MARKDOWN)}\n")
    return "".join(items)


def markdown_table(table: Table) -> str:
    rule = [":--" if i in table.name_columns else "--:" for i in range(len(table.header))]
    header, *rows = (list(map(_markdown_formula, row)) for row in [table.header, *table.rows])
    grid = "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])
    return f"{grid}\n{_markdown_lines(table.notes)}"


def markdown(steps: Steps, lr: float | None, every: bool) -> str:
    blocks = []
    for level, title, lines in _sections(steps, every):
        blocks += [
            f"{'#' * level} {_title(level, title, lines, _MARKDOWN)}\n",
            _markdown_lines(lines),
        ]
    blocks.append(markdown_table(steps.table(lr, steps.digits, every)))
    return "\n".join(filter(None, blocks))


def _latex_formula(f: Formula | None) -> str:
    if f is None:
        return ""
    return tex_text(str(f)) if _is_word(f) else rf"$\displaystyle {f.latex()}$"


_LATEX: Dialect = _latex_formula, tex_text


def _latex_lines(lines: list[Line]) -> str:
    return "".join(
        rf"\entry{{{indent(line) - 2}}}{{{_line(line, _LATEX)}}}" + "\n" for line in lines
    )


def latex_table(table: Table) -> str:
    """A page's worth of rows to each tabular: a longtable aligns only on LaTeX's second run."""
    columns = "".join("l" if i in table.name_columns else "r" for i in range(len(table.header)))
    header, *rows = (" & ".join(map(_latex_formula, row)) for row in [table.header, *table.rows])
    pages = [
        f"{{\\small\\begin{{tabular}}{{{columns}}}\n"
        f"{header} \\\\[1.5ex] \\hline \\noalign{{\\smallskip}}\n"
        + "".join(f"{row} \\\\\n" for row in rows[start : start + ROWS_A_PAGE])
        + "\\end{tabular}}\\par\\bigskip\n"
        for start in range(0, len(rows), ROWS_A_PAGE)
    ]
    return "".join(pages) + _latex_lines(table.notes)


_PREAMBLE = r"""\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{amsmath,iftex}
\ifPDFTeX
  \ProvideTextCommandDefault{\textquotedbl}{\texttt{\char34}}
%s\fi
\raggedright
\renewcommand{\arraystretch}{1.3}
\setlength{\tabcolsep}{4pt}
\setlength{\lineskip}{4pt}
\setlength{\lineskiplimit}{4pt}
\newcommand{\entry}[2]{{\leftskip=#1ex \hangindent=4ex \noindent #2\par\smallskip}}
\begin{document}
"""


def latex_document(body: str) -> str:
    """pdfLaTeX stops at a letter that it lacks, so it prints the code point of any such."""
    foreign = sorted({ord(c) for c in body if not c.isascii() and c not in _PDFTEX_LETTERS})
    spelt = "".join(f"  \\DeclareUnicodeCharacter{{{c:04X}}}{{[U+{c:04X}]}}\n" for c in foreign)
    return _PREAMBLE % spelt + body + "\\end{document}\n"


_PDFTEX_LETTERS = set(map(chr, range(0xC0, 0x100))) - set("ÐÞðþ") | set("·²³")


def latex(steps: Steps, lr: float | None, every: bool) -> str:
    body = [
        f"\n\\{'sub' * (level - 1)}section*{{{_title(level, title, lines, _LATEX)}}}\n"
        + _latex_lines(lines)
        for level, title, lines in _sections(steps, every)
    ]
    return latex_document("".join(body) + latex_table(steps.table(lr, steps.digits, every)))


def plain(steps: Steps, lr: float | None, every: bool) -> str:
    blocks = [step_text(title, lines) for _, title, lines in _sections(steps, every)]
    return "\n\n".join([*blocks, f"{steps.table(lr, steps.digits, every)}\n"])


def write(path: str | os.PathLike[str], writers: Mapping[str, Callable[[], str]]) -> None:
    if (suffix := Path(path).suffix.lower()) not in writers:
        raise ValueError(
            f"cannot tell a format from '{path}': the formats are {', '.join(writers)}"
        )
    write_atomically(path, writers[suffix]())


def save(path: str | os.PathLike[str], steps: Steps, lr: float | None, every: bool) -> None:
    formats = zip(FORMATS, (markdown, latex, plain), strict=True)
    write(path, {suffix: partial(writer, steps, lr, every) for suffix, writer in formats})
