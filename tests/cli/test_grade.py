"""`microbp grade`, with a real process for each file."""

import csv
import os
import sys
import time
from pathlib import Path

import pytest
from helpers import students
from helpers.students.untidy import ACCIDENTS, in_backward, with_demo

CLOSURES = students.source("closures")


def hand_in(files):
    os.mkdir("class")
    for name, text in files.items():
        Path("class", name).write_text(text, "utf-8")


def marks(path="marks.csv"):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return {row["student"]: row for row in csv.DictReader(file)}


def feedback(row):
    return Path("marks-feedback", row["report"]).read_text("utf-8")


def test_a_class_of_both_kinds(command):
    hand_in({
        "random.py": with_demo(CLOSURES, "input"),
        "numpy.py": with_demo(students.source("class"), "missing-import"),
        "=1+1.py": students.source("slopes", "revisit", "sign:div"),
        "学号 7.PY": students.source("function", "no-transpose:BP2"),
        "s005.py": "def backprop(:",
        "._s005.py": "\0",
        "s006.ipynb": "{}",
    })  # fmt: skip
    assert "5 students" in command("grade class -o marks.csv --seconds 30")
    rows = marks()
    assert {name: (row["score"], row["slips"], row["status"]) for name, row in rows.items()} == {
        "random": ("100", "", "checked"),
        "numpy": ("100", "", "checked"),
        "'=1+1": ("74", "sign revisit", "checked"),
        "学号 7": ("75", "no-transpose", "checked"),
        "s005": ("0", "", "syntax error"),
    }
    assert feedback(rows["学号 7"]).startswith("学号 7.PY: 75 out of 100\n")
    assert "div 1, pow 4" in feedback(rows["'=1+1"])
    assert len(os.listdir("class")) == 7


@pytest.mark.skipif(sys.platform != "linux", reason="it needs every limit to be enforced")
def test_an_accident_costs_only_its_own_mark(command):
    files = {f"{name}.py": in_backward(CLOSURES, line) for name, (line, _) in ACCIDENTS.items()}
    hand_in(files | {"right.py": CLOSURES})
    command("grade class --seconds 1.5 --memory 300")
    rows = marks()
    assert rows.pop("right")["score"] == "100"
    assert {name: row["status"] for name, row in rows.items()} == {
        name: status for name, (_, status) in ACCIDENTS.items()
    }
    assert rows.pop("interrupt")["score"] == ""
    assert all(int(row["score"]) <= 20 for row in rows.values())
    assert "in backward: while True: pass" in feedback(rows["loop"])
    assert "heap = " in feedback(rows["memory"])


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_process_that_a_file_starts_is_ended_with_it(command, tmp_path):
    start = f"""
import subprocess, sys
def start():
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(100)"])
    open({str(tmp_path / "pid")!r}, "w").write(str(child.pid))
Value.helper = start()
"""
    hand_in({"s001.py": CLOSURES + start})
    command("grade class --seconds 30")
    assert marks()["s001"]["score"] == "100"

    def is_running():
        try:
            return "zombie" not in Path("/proc", Path("pid").read_text(), "status").read_text()
        except (FileNotFoundError, ProcessLookupError):
            return False

    assert Path("pid").exists()
    assert any(not is_running() or time.sleep(0.05) for _ in range(100))


def test_nothing_is_replaced_unasked(command):
    hand_in({"s001.py": ""})
    command("grade class")
    Path("marks.csv").write_text("by hand")
    Path("marks-feedback/s001.txt").write_text("by hand")
    assert "exists already" in command("grade class")
    assert "holds files already" in command("grade class -o new.csv --feedback marks-feedback")
    assert "would overwrite the input" in command("grade class -o class/s001.py --force")
    assert Path("marks.csv").read_text() == Path("marks-feedback/s001.txt").read_text() == "by hand"
    command("grade class --force")
    assert "Found no engine" in feedback(marks()["s001"])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("nowhere", "nowhere: No such file"),
        ("class/s001.py", "is a file: give the folder"),
        (".", "holds no .py file"),
        ("class --require tahn", "no op called 'tahn'"),
        ("class --seconds 0", "--seconds must be positive"),
        ("class --memory 10", "--memory must be at least 256"),
        ("class -o no/marks.csv", "there is no folder"),
        ("class --feedback class/s001.py", "name a folder with --feedback"),
    ],
)
def test_bad_input(command, line, message):
    hand_in({"s001.py": ""})
    assert message in command(f"grade {line}")
    assert os.listdir() == ["class"]
