"""`microbp grade`: a mark and a feedback file for each .py file in a folder."""

import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from microbp.cli.table_options import check_outputs
from microbp.homework.marks import Mark, check_free, file_stems, summary, write_marks
from microbp.support.arguments import real, whole
from microbp.support.files import write_atomically
from microbp.support.text import counted, listing, printable
from microbp.testing.grading import scores
from microbp.testing.grading.job import Result, Rules
from microbp.testing.grading.processes import CAN_END_CHILDREN, results

_LEAST_MEMORY = 256  # MB: Python and NumPy take much of that before any student's code runs
_MOST_SECONDS, _MOST_MEMORY = 86_400, 1 << 20


def grade(
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="One .py file for each student.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="CSV", help="The marks file.")
    ] = Path("marks.csv"),
    feedback: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="For the feedback files. [default: marks-feedback]"),
    ] = None,
    require: Annotated[
        str,
        typer.Option(
            metavar="OPS",
            show_default=False,
            help="The ops that carry marks in an engine; a|b accepts either. For a network, "
            "update_mini_batch. [default: those that each file has]",
        ),
    ] = "",
    name: Annotated[
        str | None,
        typer.Option("--name", metavar="NAME", help="The class or function to grade in each file."),
    ] = None,
    seconds: Annotated[
        float, typer.Option(metavar="S", help="The processor time for each file.")
    ] = Rules.seconds,
    memory: Annotated[
        int, typer.Option(metavar="MB", help="The memory for each file.")
    ] = Rules.megabytes,
    jobs: Annotated[
        int | None,
        typer.Option(metavar="N", help="Files at a time. [default: one a core, up to 8]"),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace earlier marks and feedback.")
    ] = False,
) -> None:
    """Grade students' engines, or their backprop in NumPy.

    This is no sandbox. It runs their code with your rights, so that code can read and change your
    files, and could forge its own mark. The limits guard only against accidents.
    """
    from rich.console import Console
    from rich.progress import track

    seconds = real("--seconds", seconds, positive=True, below=_MOST_SECONDS)
    rules = Rules(name, seconds, min(whole("--memory", memory, _LEAST_MEMORY), _MOST_MEMORY))
    required = scores.parts_named(require)
    jobs = min(os.cpu_count() or 1, 8) if jobs is None else whole("--jobs", jobs)
    files, others = _files(folder)
    feedback = feedback or output.with_name(f"{output.stem}-feedback")
    check_outputs([str(output)], [str(file) for file in files.values()])
    check_free(output, force)
    _check_feedback(feedback, output, force)

    _note(f"running {counted(len(files), 'file')} with your rights: this is no sandbox")
    with closing(results(list(files.values()), rules, jobs)) as running:
        console = Console(stderr=True)
        tested = track(running, "Grading", len(files), console=console, transient=True,
                       disable=not console.is_terminal)  # fmt: skip
        found = dict(zip(files, tested, strict=True))

    stems = file_stems(files)
    parts = {student: scores.marked_parts(result, required) for student, result in found.items()}
    marks, reports = [], {}
    for student, result in found.items():
        score, slips, headline, report = scores.grade(result, parts[student])
        more = {"kind": result.kind, "status": result.status, "report": f"{stems[student]}.txt"}
        marks.append(Mark(student, score, slips, headline, more))
        mark = "not marked" if score is None else f"{score} out of 100"
        reports[more["report"]] = [f"{printable(files[student].name)}: {mark}", *report]
    write_marks(output, marks, force)
    feedback.mkdir(exist_ok=True)
    for file_name, paragraphs in reports.items():
        write_atomically(feedback / file_name, "\n\n".join(paragraphs) + "\n")

    print(summary(marks))
    print(printable(f"The marks are in {output}, and the feedback is in {feedback}."))
    for note in _notes(found, others):
        _note(note)
    if not required:
        _note("each file was judged on what it has: to make a missing op or update_mini_batch "
              "cost marks, list the task's with --require")  # fmt: skip


def _note(text: str) -> None:
    print(f"note: {printable(text)}", file=sys.stderr)


def _files(folder: Path) -> tuple[dict[str, Path], list[str]]:
    """Each student's file, and the names of whatever else is there."""
    if folder.is_file():
        raise ValueError(f"{folder} is a file: give the folder that holds the students' files")
    # A Mac adds a hidden ._name.py beside each file that it packs.
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith("._"))
    files = [path for path in entries if path.suffix.lower() == ".py" and path.is_file()]
    if not files:
        raise ValueError(f"{folder} holds no .py file; the folders inside it are not searched")
    stems = Counter(path.stem for path in files)
    others = [p.name for p in entries if p not in files and not p.name.startswith((".", "__"))]
    return {path.stem if stems[path.stem] == 1 else path.name: path for path in files}, others


def _check_feedback(feedback: Path, output: Path, force: bool) -> None:
    if feedback.resolve() == output.resolve() or (feedback.exists() and not feedback.is_dir()):
        raise ValueError(f"{feedback} is a file: name a folder with --feedback")
    if not feedback.resolve().parent.is_dir():
        raise ValueError(f"cannot make {feedback}: there is no folder {feedback.parent}")
    if feedback.exists() and any(feedback.iterdir()) and not force:
        raise ValueError(f"{feedback} holds files already: name another folder with --feedback, "
                         "or replace the feedback there with --force")  # fmt: skip


def _notes(found: dict[str, Result], others: Sequence[str]) -> Iterator[str]:
    if others:
        yield f"not graded, since only .py files are: {listing(others)}"
    for status in sorted({result.status for result in found.values()} - {"checked"}):
        yield f"{status}: {listing([s for s, result in found.items() if result.status == status])}"
    if not all(result.memory_was_limited for result in found.values()):
        yield "this system does not enforce the memory limit, so there was none"
    if not CAN_END_CHILDREN:
        yield "on this system, a process that a student's code starts is not ended with it"
