"""Steps and their table as a worked solution, in plain text, Markdown or LaTeX."""

import math
import os
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from microbp.explain.brackets import CLOSING, OPENING
from microbp.explain.formulas import BREAK, Formula, Line, Word
from microbp.explain.plain_text import text_rows
from microbp.explain.tex import tex_text
from microbp.support.blocks import WIDTH
from microbp.support.files import file_format, write_atomically

ROWS_A_PAGE = 36

Row = list[Formula | None]
Dialect = tuple[Callable[[Formula], str], Callable[[str], str]]  # writes formulas; writes text


class Section(NamedTuple):
    level: int  # 1 for the document, 2 for a part of it and 3 for a step
    title: str
    lines: Sequence[Line]


class Grid(NamedTuple):
    header: Row
    rows: list[Row]
    name_columns: set[int]  # these are set to the left, and numbers to the right
    notes: list[Line]


def indent(line: Line) -> int:
    """A running total stands further in than the line that adds to it."""
    return 4 if line.kind == "total" else 2


def step_text(title: str, lines: Sequence[Line]) -> str:
    """Among matrices and derivations, whose lines run long, each line is broken to fit."""
    long = any(x.kind == "derivation" or (x.formula and x.formula.tall) for x in lines)
    rows = [title]
    for line in lines:
        inset = " " * indent(line)
        rows += [
            inset + row for row in (text_rows(line, WIDTH - len(inset)) if long else [str(line)])
        ]
    return "\n".join(rows)


def _markdown_text(text: str) -> str:
    text = re.sub(r"[\\`*_\[\]|#~^$]", r"\\\g<0>", text)
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"^(\s*\d*)([-+.)](?=\s))", r"\1\\\2", text)  # what would start a list


def _markdown_formula(f: Formula | None) -> str:
    """Renderers disagree on escapes inside math, so a formula with an odd label is plain text.

    For the same reason a matrix ends its rows with a command, and not with two backslashes.
    """
    if f is None:
        return ""
    words = [Word(part.function) if hasattr(part, "function") else part for part in f.walk()]
    plain = any(isinstance(word, Word) and not word.mathematical for word in words)
    if plain or _is_word(f):
        return _markdown_text(str(f))
    return "${}$".format(f.latex().replace(r"\\", r"\cr").replace(BREAK, ""))


_MARKDOWN: Dialect = _markdown_formula, _markdown_text


def _is_word(f: Formula) -> bool:
    """Whether this is a plain word such as "weight", and no symbol such as g′ or s_q."""
    return isinstance(f, Word) and not f.name.sub and f.name.base[1:2] not in ("", "′")


def _knowing_names(dialect: Dialect, sections: Sequence[Section]) -> Dialect:
    """In titles and notes, a name such as w_dq is then typeset as it is in the formulas."""
    formula, text = dialect
    formulas = (line.formula for section in sections for line in section.lines if line.formula)
    words = (part for f in formulas for part in f.walk() if isinstance(part, Word))
    names = {str(word): word for word in words if word.name.sub or word.name.raised}

    def with_names(prose: str) -> str:
        pieces = re.split(r"(\w[\w^#′]*(?:,\d+)?)", prose)
        runs = groupby(pieces, names.get)
        return "".join(formula(name) if name else text("".join(run)) for name, run in runs)

    return formula, with_names


def _line(line: Line, dialect: Dialect) -> str:
    formula, text = dialect
    if line.formula is None:
        return text(line.note)
    return formula(line.formula) + (f" ({text(line.note)})" if line.note else "")


def _markdown_lines(lines: Iterable[Line], dialect: Dialect) -> str:
    """A list. One with fractions or matrices is set loosely, or they would touch."""
    items: list[str] = []
    is_high = False
    for line in lines:
        inset = "  " if line.kind == "total" and items and line.formula is not None else ""
        item = _line(line, dialect)
        if line.formula and line.formula.high and item.startswith("$"):
            item, is_high = rf"$\displaystyle {item[1:]}", True
        items.append(f"{inset}- {item}\n")
    return ("\n" if is_high else "").join(items)


def _markdown_table(table: Grid, dialect: Dialect) -> str:
    rule = [":--" if i in table.name_columns else "--:" for i in range(len(table.header))]
    header, *rows = (list(map(_markdown_formula, row)) for row in [table.header, *table.rows])
    grid = "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])
    return f"{grid}\n{_markdown_lines(table.notes, dialect)}"


def markdown(sections: Iterable[Section], table: Grid | None = None) -> str:
    blocks, dialect = [], _knowing_names(_MARKDOWN, sections := list(sections))
    for section in sections:
        title = dialect[1](section.title)
        blocks += [f"{'#' * section.level} {title}\n", _markdown_lines(section.lines, dialect)]
    return "\n".join(filter(None, [*blocks, table and _markdown_table(table, dialect)]))


def _latex_formula(f: Formula | None) -> str:
    if f is None:
        return ""
    return tex_text(str(f)) if _is_word(f) else rf"$\displaystyle {_fitted(f)}$"


def _fitted(f: Formula) -> str:
    """A matrix is shrunk if it would not fit the page, and a long line breaks before an =."""
    latex = f.latex().replace(OPENING, r"\fit{" + OPENING).replace(CLOSING, CLOSING + "}")
    return latex.replace(" = ", r" \allowbreak =\nobreak ") if len(str(f)) > WIDTH else latex


_LATEX: Dialect = _latex_formula, tex_text


def _latex_lines(lines: Iterable[Line], dialect: Dialect) -> str:
    return "".join(
        rf"\entry{{{indent(line) - 2}}}{{{_line(line, dialect)}}}" + "\n" for line in lines
    )


def _latex_table(table: Grid, dialect: Dialect) -> str:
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
    return "".join(pages) + _latex_lines(table.notes, dialect)


_PREAMBLE = r"""\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{amsmath,graphicx,iftex}
\ifPDFTeX
  \ProvideTextCommandDefault{\textquotedbl}{\texttt{\char34}}
%s\fi
\raggedright
\medmuskip=4mu
\renewcommand{\arraystretch}{1.3}
\setlength{\tabcolsep}{4pt}
\setlength{\lineskip}{4pt}
\setlength{\lineskiplimit}{4pt}
\newcommand{\entry}[2]{{\leftskip=#1ex \hangindent=4ex \noindent #2\par\smallskip}}
\newcommand{\fit}[1]{\sbox0{\renewcommand{\arraystretch}{1}$#1$}
  \ifdim\wd0>.8\linewidth \resizebox{.8\linewidth}{!}{\usebox0}\else\usebox0\fi}
\begin{document}
"""


_PDFTEX_LETTERS = set(map(chr, range(0xC0, 0x100))) - set("ÐÞðþ") | set("·²³")


def latex(sections: Iterable[Section], table: Grid | None = None) -> str:
    body, dialect = "", _knowing_names(_LATEX, sections := list(sections))
    for section in sections:
        command = ["section", "subsection", "subsubsection"][section.level - 1]
        body += f"\n\\{command}*{{{dialect[1](section.title)}}}\n"
        body += _latex_lines(section.lines, dialect)
    body += _latex_table(table, dialect) if table else ""
    # pdfLaTeX stops at a letter that it lacks, so it is told to print the code point of any such.
    foreign = sorted({ord(c) for c in body if not c.isascii() and c not in _PDFTEX_LETTERS})
    spelt = "".join(f"  \\DeclareUnicodeCharacter{{{c:04X}}}{{[U+{c:04X}]}}\n" for c in foreign)
    return _PREAMBLE % spelt + body + "\\end{document}\n"


def text_table(table: Grid, width: float = math.inf) -> str:
    """If it is wider than `width`, the columns from the last one of names on go below the rest."""
    columns, split = range(len(table.header)), max(table.name_columns)
    text = _aligned(table, columns)
    if split and max(map(len, text.splitlines())) > width:
        text = f"{_aligned(table, columns[:split])}\n\n{_aligned(table, columns[split:])}"
    return "\n".join([text, "", *map(str, table.notes)])


def _aligned(table: Grid, columns: range) -> str:
    from prettytable import PrettyTable

    rows = [[str(row[i] or "") for i in columns] for row in [table.header, *table.rows]]
    pretty = PrettyTable(list(map(str, columns)), header=False, border=False)
    pretty.add_rows(list(filter(any, rows)))
    for i in columns:
        pretty.align[str(i)] = "l" if i in table.name_columns else "r"
    header, *body = (line[1:].rstrip() for line in pretty.get_string().split("\n"))
    return "\n".join([header, "─" * max(map(len, [header, *body])), *body])


def plain(sections: Iterable[Section], table: Grid | None = None) -> str:
    blocks = [step_text(section.title, section.lines) for section in sections]
    return "\n\n".join([*blocks, text_table(table)] if table else blocks) + "\n"


FORMATS = {".md": markdown, ".tex": latex, ".txt": plain}


def save(
    path: str | os.PathLike[str], sections: Iterable[Section], table: Grid | None = None
) -> None:
    write_atomically(path, FORMATS[file_format(path, FORMATS)](sections, table))
