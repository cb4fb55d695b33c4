"""Sheets and solutions as pages to print: HTML that needs no other file, or LaTeX."""

from collections.abc import Iterable
from functools import cache
from html import escape
from importlib.resources import files

from microbp.explain import Form, Formula, Line, Word, export, note
from microbp.explain.export import Grid, Section
from microbp.homework.sheets import Sheet


@cache
def _style() -> str:
    return files("microbp.homework").joinpath("sheet.css").read_text("utf-8")


def document(title: str, articles: Iterable[str]) -> str:
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title>\n<style>\n{_style()}</style>\n"
        f"{''.join(articles)}</html>\n"
    )


def _math(formula: Formula) -> str:
    return f"<math>{formula.mathml()}</math>"


def _header(title: str, sheet: Sheet, to_sign: bool = False) -> str:
    id, name = map(escape, sheet.student)
    who = f"<bdi>{name}</bdi>" if name or not to_sign else '<span class="line">Name</span>'
    return f"<header><h1>{escape(title)}</h1><p>{who} <b><bdi>{id}</bdi></b></p></header>\n"


def _boxes(sheet: Sheet, filled: bool) -> str:
    html, kind = "", "boxes many" if len(sheet.homework.boxes) > 36 else "boxes"
    for heading, blanks in sheet.blanks():
        boxes = "".join(
            f'<div class="box">{_math(blank.symbol)}<code>{escape(blank.column)}</code>'
            f"<span>{blank.answer.replace('-', '−') if filled else ''}</span></div>\n"
            for blank in blanks
        )
        html += f'<h2>{heading}</h2>\n<div class="{kind}">\n{boxes}</div>\n'
    return html


def sheet_html(title: str, sheet: Sheet, picture: str) -> str:
    """`picture` is SVG, or nothing."""
    given = "".join(f"<p>{''.join(map(_math, row))}</p>\n" for row in sheet.given())
    definitions = "".join(f"{_math(formula)}\n" for formula in sheet.definitions())
    return (
        f"<article>\n{_header(title, sheet, True)}<p>{escape(sheet.task())}</p>\n"
        f"{picture and f'<figure>{picture}</figure>'}\n"
        f'<h2>Given</h2>\n<div class="given">\n{given}</div>\n'
        f'<h2>Definitions</h2>\n<div class="definitions">\n{definitions}</div>\n'
        '<section class="working"><h2>Your working</h2></section>\n</article>\n'
        f"<article>\n{_header('Answers', sheet)}{_boxes(sheet, False)}"
        '<section class="working"><h2>More working</h2></section>\n</article>\n'
    )


def _line(line: Line) -> str:
    """An equation may break before each of its equals signs."""
    remark = f"<small>{escape(line.note)}</small>" if line.note else ""
    if line.formula is None:
        return f"<p>{remark}</p>\n"
    pieces = []
    for k, one in enumerate(line.formula.parts if line.formula.kind == "," else [line.formula]):
        first, *rest = one.parts if one.kind == "=" else [one]
        pieces.append(f'<math class="{"next" if k else ""}">{first.mathml()}</math>')
        pieces += [f"<math><mi></mi><mo>=</mo>{side.mathml()}</math>" for side in rest]
    return f'<p class="step">{"".join(pieces)}{remark}</p>\n'


def solution_html(title: str, sheet: Sheet) -> str:
    steps = "".join(
        f"<h{level}>{escape(heading)}</h{level}>\n{''.join(map(_line, lines))}"
        for level, heading, lines in sheet.solution()
    )
    return (
        f'<article class="solution">\n{_header(f"{title}: solution", sheet)}{steps}</article>\n'
        f'<article class="solution">\n{_header("Answers", sheet)}{_boxes(sheet, True)}</article>\n'
    )


def _opening(title: str, sheet: Sheet) -> Section:
    return Section(1, title, [note(f"{sheet.student.name} ({sheet.student.id})".strip())])


def sheet_latex(title: str, sheet: Sheet) -> str:
    sections = [
        _opening(title, sheet),
        Section(2, "Task", [note(sheet.task())]),
        Section(2, "Given", [Line("forward", Form(",", *row[i : i + 5]))
                             for row in sheet.given() for i in range(0, len(row), 5)]),
        Section(2, "Definitions", [Line("forward", formula) for formula in sheet.definitions()]),
        Section(2, "Answers", []),
    ]  # fmt: skip
    blanks = [blank for _, blanks in sheet.blanks() for blank in blanks]
    rows: list[export.Row] = [[b.symbol, Word(b.column), Word("." * 40)] for b in blanks]
    header: export.Row = [Word("quantity"), Word("column"), Word("answer")]
    return export.latex(sections, Grid(header, rows, {0, 1, 2}, []))


def solution_latex(title: str, sheet: Sheet) -> str:
    return export.latex([_opening(f"{title}, solved", sheet), *sheet.solution()])
