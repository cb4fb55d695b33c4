import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from microbp.homework import printing
from microbp.homework.folder import load

SET = "homework 1-1 --roster class.csv -o hw"


def roster(*lines):
    Path("class.csv").write_text("\n".join(lines) + "\n", "utf-8")


def numbers(folder):
    return {student.id: xs for student, xs in load(folder).numbers.items()}


def test_a_problem_depends_on_the_seed_and_the_id_alone(command):
    roster("student", "s1", "s2", "s3")
    command(SET)
    command(SET + "2 --seed 1")
    roster("student", "s0", "s3", "s1")
    command(SET + "3")
    first, reseeded, other = map(numbers, ["hw", "hw2", "hw3"])
    assert (other["s1"], other["s3"]) == (first["s1"], first["s3"])
    assert len({tuple(xs) for xs in [*first.values(), *reseeded.values(), other["s0"]]}) == 7


@pytest.mark.parametrize("source", ["2-2-1", "2-2-2 --notation nielsen"])
def test_the_numbers_are_friendly_and_hide_nothing(folder_of, source):
    homework = load(folder_of(source))
    for student, xs in homework.numbers.items():
        assert len(set(xs)) == len(xs)
        assert all(x == round(x, 1) and abs(x) not in (0, 1) for x in xs)
        graph = homework.graph(student)
        assert min(abs(w.grad) for w in graph.weights) > 0.002
        assert min(map(graph.activation_slope, graph.neurons)) > 0.05


def test_given_numbers_stay_unless_all_are_given(command, capsys):
    roster("student", "s1", "s2", "s3")
    command('homework "J = (w*x - t)^2" x=1.5 --roster class.csv -o some')
    assert {xs[0] for xs in numbers("some").values()} == {1.5}
    command('homework "ln(x)*y" x=20 y=-3 --roster class.csv -o all')
    drawn = numbers("all").values()
    assert len({tuple(xs) for xs in drawn}) == 3
    assert all(10 <= x <= 30 and -4.5 <= y <= -1.5 for x, y in drawn)


def test_a_sheet_gives_no_answer_away_and_the_solution_has_them_all(folder_of, rows):
    folder = folder_of("2-2-1")
    (_, student), *key = rows(folder / "key.csv")[0].items()
    assert list(rows(folder / "answers.csv")[0].values()) == [student] + [""] * len(key)
    sheet, solution = (
        (folder / part / f"{student}.html").read_text("utf-8") for part in ("sheets", "solutions")
    )
    assert "<svg" in sheet
    assert all(f"<code>{column}</code>" in sheet for column, _ in key)
    assert not re.search(r"0\.\d{3}", sheet.partition("</style>")[2])
    worked = [float(x) for x in re.findall(r'data-value="([^"]*)"', solution)]
    assert all(pytest.approx(float(x), rel=1e-5) in worked for _, x in key)


def test_names_stay_text(command, rows):
    ids = ["=1+1", "../up", "A", "a", "con", "<b>&", "学生", "50%_#\\"]
    roster("id,name", *(f"{id},<script>=x_{{$" for id in ids))
    command(SET + ' --latex --title "<i> 100%"')
    assert len(list(Path("hw/sheets").glob("*.html"))) == len(ids)
    assert len({path.name.lower() for path in Path("hw/sheets").iterdir()}) == 2 * len(ids)
    assert not re.search("<script>|<i>|<b>&<", Path("hw/sheets.html").read_text("utf-8"))
    command("mark hw hw/key.csv -o marks.csv")
    marks = [(row["student"], row["score"]) for row in rows("marks.csv")]
    assert marks == [(id, "100") for id in ["'=1+1", *ids[1:]]]
    if shutil.which("pdflatex"):
        for name in "sheets/50.tex", "solutions/学生.tex":
            shutil.copy(f"hw/{name}", "page.tex")
            subprocess.run(["pdflatex", "-halt-on-error", "page"], check=True, capture_output=True)


def test_nothing_is_replaced_unasked_and_force_loses_nothing(command):
    roster("student", "s1")
    command(SET)
    Path("hw/answers.csv").write_text("filled in")
    assert "holds a homework already" in command(SET)
    assert "hw.old" in command(SET + " --force")
    assert Path("hw.old/answers.csv").read_text() == "filled in"
    Path("hw/homework.json").unlink()
    assert "holds other files" in command(SET + " --force")


def test_a_failure_leaves_no_folder(command, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(printing, "solution_html", full)
    roster("student", "s1")
    assert command(SET) == "error: hw: No space left on device"
    assert [path.name for path in Path().iterdir()] == ["class.csv"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("9-9-9", "the limit for work by hand is 200"),
        ("30-30-1", "the limit for work by hand is 400"),
        ("log(-x^2)", "no numbers were found"),
        ("1-1 --lr 1 --no-update", "does not go with"),
    ],
)
def test_what_cannot_be_set_is_refused(command, source, message):
    roster("student", "s1")
    assert message in command(f"homework {source} --roster class.csv -o hw")


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["s1", "s2"], [("s1", ""), ("s2", "")]),
        (["Matrikelnummer", "007", "012"], [("007", ""), ("012", "")]),
        (["\ufeffLast name;First name;ID", "B;A;07", ";;", "D;C;8"], [("07", "A B"), ("8", "C D")]),
        (["Class list", "", "name,student", '"B, A",x', "C,y"], [("x", "B, A"), ("y", "C")]),
        (["student", "A B", "C D", "E F"], [("A B", ""), ("C D", ""), ("E F", "")]),
        (["id,name", '1,"A B', 'c d"', "2,E F"], [("1", "A B c d"), ("2", "E F")]),
        (["s1,student", "s2,student"], [("s1", ""), ("s2", "")]),
        (["ab", "cd"], "cannot tell whether line 1"),
        (["student", "s1", "s2", "s1"], "lines 2 and 4: 's1' is repeated"),
        (["student", "007", "7"], "are one id to a spreadsheet"),
        (["id,name", "1,A", ",B"], "line 3: the student's id is blank"),
        (["id", "1.23457E+11"], "cut short"),
    ],
)
def test_rosters_as_people_save_them(command, lines, expected):
    roster(*lines)
    output = command(SET)
    if isinstance(expected, str):
        assert expected in output
    else:
        assert list(load("hw").numbers) == expected


def test_a_version_1_folder_marks_a_sheet_that_was_worked_from_its_print(command, rows):
    folder = Path(__file__).parent / "version1"
    command(f"mark '{folder}' '{folder / 'answers.csv'}' -o marks.csv")
    marks = [(row["student"], row["score"], row["slips"]) for row in rows("marks.csv")]
    assert marks == [("s007", "100", ""), ("s008", "0", "")]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "has version 2"),
        ({"students": []}, "is damaged"),
        ({"nodes": [{"op": "nope"}]}, "'nope' is missing or unknown"),
        ({"weights": [99]}, "is damaged"),
        ({"boxes": 3}, "is damaged"),
    ],
)
def test_a_damaged_or_later_folder_is_refused(command, change, message):
    stored = json.loads((Path(__file__).parent / "version1/homework.json").read_text("utf-8"))
    Path("homework.json").write_text(json.dumps(stored | change))
    assert message in command("mark . answers.csv")


def test_a_script_can_be_set_unless_it_branches(command, rows):
    roster("student", "s1", "s2")
    script = "w, x = V(0.5), V(2.0)\ny = tanh(w * x)\nloss = {}\nloss.backward()\n"
    command("homework a.py --roster class.csv -o hw", script.format("y * y"))
    command("mark hw hw/key.csv -o marks.csv")
    assert [row["score"] for row in rows("marks.csv")] == ["100", "100"]
    branching = script.format("y * y if y > 0 else -y")
    assert "branches" in command("homework a.py --roster class.csv -o other", branching)
