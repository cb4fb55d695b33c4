"""`microbp mark`: mark a class's answers to a homework."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from microbp.cli import table_options as options
from microbp.support.text import printable


class Row(StrEnum):
    first = "first"
    last = "last"


def mark(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder from `microbp homework`.")],
    answers: Annotated[str, Argument(metavar="ANSWERS", help="Its answers.csv, filled in.")],
    output: Annotated[
        str | None, Option("--output", "-o", metavar="CSV", help="Write here, not to stdout.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace that file if it exists.")] = False,
    repeated: Annotated[
        Row | None, Option(help="Which row counts, where a student has several.")
    ] = None,
    skip_unknown: Annotated[
        bool, Option("--skip-unknown", help="Leave out the ids that are not on the roster.")
    ] = False,
    id_column: Annotated[str | None, Option(metavar="NAME", help="The column of ids.")] = None,
    encoding: options.Encoding = None,
    delimiter: options.Delimiter = None,
) -> None:
    """Mark the answers to a homework, and name each student's slips."""
    from microbp.homework import marks
    from microbp.homework.answers import read_answers
    from microbp.homework.folder import FILE, load
    from microbp.homework.marking import mark_class

    homework = load(folder)
    options.check_outputs([output], [answers, *(str(folder / name) for name in (FILE, "key.csv"))])
    if output is not None:
        marks.check_free(output, force)
    with options.naming_options():
        reading = options.reading(encoding, delimiter, None, True)
        found = read_answers(answers, homework, reading, id_column, repeated, skip_unknown)
    results, notes = mark_class(homework, found)
    for note in [*found.notes, *notes]:
        print(f"note: {printable(options.with_option(note))}", file=sys.stderr)
    if output is None:
        sys.stdout.write(marks.marks_text(results))
    else:
        marks.write_marks(output, results, force)
        print(f"{marks.summary(results)}\nwrote {printable(output)}")
