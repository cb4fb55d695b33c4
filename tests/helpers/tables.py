"""Small tables to test with, and the command line run in this process."""

import contextlib
import csv
import io
import json
import random
from typing import NamedTuple

from microbp.cli.main import main

HEADER = ["length", "mass", "soil", "kind"]


def plants(n=60):
    """Three kinds of plant, which length and mass tell apart."""
    rng, rows = random.Random(0), []
    for i in range(n):
        k = i % 3
        length, mass = rng.gauss(2 + 2 * k, 0.3), rng.gauss(900 + 300 * (k == 1), 40)
        soil = rng.choice(["clay", "wet sand"])
        rows.append([f"{length:.2f}", f"{mass:.1f}", soil, ["ash", "elm", "oak"][k]])
    return rows


def text_of(rows, delimiter=",", **options):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, lineterminator="\n", **options).writerows(rows)
    return out.getvalue()


def write(path, content):
    content = content if isinstance(content, (str, bytes)) else text_of(content)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


class Result(NamedTuple):
    status: object  # 0, or the error message
    out: str
    err: str


def run(*args):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main([str(arg) for arg in args])
        except SystemExit as stop:
            return Result(stop.code or 0, out.getvalue(), err.getvalue())
    raise AssertionError("the program did not exit")


def train(*args):
    result = run("train", *args, "--json")
    assert result.status == 0, result
    return json.loads(result.out, parse_constant=int)  # int() refuses NaN and Infinity


def predict(*args):
    result = run("predict", *args)
    assert result.status == 0, result
    return list(csv.reader(io.StringIO(result.out)))
