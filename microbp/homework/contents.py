"""The files of a homework folder. Students get sheets/, in which nothing is an answer."""

from collections.abc import Callable, Iterator

from microbp.graph import Graph
from microbp.homework import folder, printing
from microbp.homework.marks import file_stems
from microbp.homework.problem import Homework
from microbp.homework.sheets import Sheet
from microbp.tables.writing import csv_text


def contents(
    homework: Homework, title: str, seed: int, picture: Callable[[Graph], str] | None, latex: bool
) -> Iterator[tuple[str, str]]:
    """Each file's name and text. `picture` draws a problem's network as SVG, if it is one."""
    yield folder.FILE, folder.stored(homework, seed)
    stems = file_stems(student.id for student in homework.numbers)
    header = ["student", *(box.column for box in homework.boxes)]
    blank, key, pages = [header], [header], []
    for student in homework.numbers:
        sheet, stem = Sheet(homework, student, picture is not None), stems[student.id]
        heading = f"{title}, {student.id}"
        pages.append(printing.sheet_html(title, sheet, picture(sheet.graph) if picture else ""))
        yield f"sheets/{stem}.html", printing.document(heading, pages[-1:])
        solution = printing.solution_html(title, sheet)
        yield f"solutions/{stem}.html", printing.document(f"{heading}: solution", [solution])
        if latex:
            yield f"sheets/{stem}.tex", printing.sheet_latex(title, sheet)
            yield f"solutions/{stem}.tex", printing.solution_latex(title, sheet)
        blank.append([student.id, *[""] * len(homework.boxes)])
        key.append([student.id, *(b.answer for _, blanks in sheet.blanks() for b in blanks)])
    yield "sheets.html", printing.document(title, pages)
    yield "answers.csv", csv_text(blank)
    yield "key.csv", csv_text(key)
