"""`microbp demo`, and how the command line reports a mistake."""

import re
import subprocess
import sys


def run(*args, cwd):
    command = [sys.executable, "-m", "microbp", *args]
    return subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8")


def test_demo_solves_both_problems_and_writes_its_files(tmp_path):
    result = run("demo", "-o", "new/folder", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    xor, sincos = map(float, re.findall(r"mean squared error (\S+) after", result.stdout))
    assert xor <= 0.001 and sincos <= 0.05
    outputs = re.findall("its outputs: (.*)", result.stdout)[0].split(", ")
    assert [round(float(z)) for z in outputs] == [0, 1, 1, 0]
    assert "δ" in result.stdout
    lines = result.stdout.splitlines()
    assert len(lines) <= 22 and max(map(len, lines)) <= 80
    assert lines[-1].startswith("Open new/folder/backprop.html")
    for name, mark in (("graph.svg", "<svg"), ("network.svg", "<svg"), ("backprop.html", "<html")):
        assert mark in (tmp_path / "new" / "folder" / name).read_text("utf-8")


def test_a_mistake_gets_one_line(tmp_path):
    (tmp_path / "taken").write_text("mine")
    result = run("demo", "-o", "taken", cwd=tmp_path)
    assert (result.returncode, result.stderr) == (1, "error: taken: File exists\n")
    assert (tmp_path / "taken").read_text() == "mine"


def test_help_lists_every_command(tmp_path):
    listed = re.findall(r"^  (\w+)  ", run("--help", cwd=tmp_path).stdout, re.M)
    assert " ".join(listed) == "demo step draw check train predict lab homework mark grade"
