"""What to time in setting, marking and grading a class's work, and in checking one's own."""

import csv
import random
import shutil
from collections.abc import Callable
from functools import cache, partial
from itertools import count
from pathlib import Path

import micrograd.engine

from benchmarks.features.timing import Timed, command, scratch

STUDENTS = 120
BUGS = (("", ""), ("self.grad += out.grad", "self.grad = out.grad"), ("reversed(topo)", "topo"))
SCRIPT = """\
import random
from micrograd.nn import MLP
random.seed(0)
model = MLP(2, [16, 16, 1])
rows = [(random.random(), random.random()) for _ in range({})]
loss = sum((model(x) - x[0] * x[1]) ** 2 for x in rows)
loss.backward()
"""
_numbers = count()


@cache
def roster() -> Path:
    path = Path(scratch().name, "class.csv")
    path.write_text("student\n" + "".join(f"s{i:03}\n" for i in range(STUDENTS)))
    return path


def setting(source: str) -> Timed:
    return lambda: command("homework", source, "--roster", roster(), "-o", f"hw{next(_numbers)}")()


def marking(source: str, errors: int) -> Timed:
    """Each student has so many answers wrong, each of which is searched for a slip."""
    folder, rng = Path(scratch().name, f"hw{next(_numbers)}"), random.Random(0)
    command("homework", source, "--roster", roster(), "-o", folder)()
    header, *rows = csv.reader((folder / "key.csv").read_text().splitlines())
    for row in rows:
        for j in rng.sample(range(1, len(row)), errors):
            row[j] = f"{float(row[j]) * rng.choice([-1, 2, 1.3]):.4f}"
    with open(folder / "answers.csv", "w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return command("mark", folder, folder / "answers.csv")


def grading() -> Timed:
    """Copies of micrograd's engine, two in three with a bug."""
    (folder := Path(scratch().name, "engines")).mkdir()
    source = Path(micrograd.engine.__file__).read_text()
    for i in range(STUDENTS):
        (folder / f"s{i:03}.py").write_text(source.replace(*BUGS[i % len(BUGS)]))
    (marks := Path(scratch().name, "marks")).mkdir()

    def grade() -> None:
        command("grade", folder, "-o", marks / "marks.csv")()
        shutil.rmtree(marks)
        marks.mkdir()

    return grade


def own_engine(rows: int) -> Timed:
    Path(scratch().name, "own.py").write_text(SCRIPT.format(rows))
    return command("check", "own.py")


CASES: dict[str, Callable[[], Timed]] = {
    "microbp homework 2-2-1, 120 students": partial(setting, "2-2-1"),
    "microbp homework 3-4-2, 120 students": partial(setting, "3-4-2"),
    "microbp mark 2-2-1, 120 students, all right": partial(marking, "2-2-1", 0),
    "microbp mark 2-2-1, 120 students, 3 errors each": partial(marking, "2-2-1", 3),
    "microbp mark 3-4-2, 120 students, 3 errors each": partial(marking, "3-4-2", 3),
    "microbp grade, 120 engines": grading,
    "microbp check, micrograd's 2-16-16-1 on one row": partial(own_engine, 1),
    "microbp check, micrograd's 2-16-16-1 on 100 rows": partial(own_engine, 100),
}
