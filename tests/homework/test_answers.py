import csv
from pathlib import Path

import pytest

from microbp.cli.main import main
from microbp.homework.answers import read_number


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("0.1950", (0.195, 4, 4)), ("−0,195", (-0.195, 3, 3)), ("(-0.195)", (-0.195, 3, 3)),
        ("1,234", (1.234, 3, 4)), ("1.234", (1.234, 3, 4)), (".5", (0.5, 1, 1)),
        ("1,95E-03", (0.00195, 5, 3)), ("1.95×10^-3", (0.00195, 5, 3)),
        ("1.95 x 10⁻³", (0.00195, 5, 3)), ("3/8", (0.375, 15, 15)), ("'-0.2", (-0.2, 1, 1)),
        ("－０．２", (-0.2, 1, 1)), ("(0.195)", None), ("12%", None), ("about 3", None),
        ("0.1 0.2", None), ("1/0", None), ("nan", None), ("1e999", None), ("02-Jan", None),
    ],
)  # fmt: skip
def test_numbers_as_students_write_them(cell, expected):
    assert read_number(cell) == expected


def test_a_large_answer_may_have_a_thousands_separator():
    assert read_number("1,234", near=1230).value == 1234


@pytest.fixture
def key(command):
    Path("class.csv").write_text("student\n007\n012\nab3\n")
    command("homework 1-1 --roster class.csv -o hw")
    return list(csv.reader(Path("hw/key.csv").read_text().splitlines()))


@pytest.fixture
def mark(key, capsys, rows):
    """The scores, or the error; and the notes."""

    def run(table, *options, delimiter=",", encoding="utf-8"):
        with open("a.csv", "w", encoding=encoding, newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows(table)
        with pytest.raises(SystemExit) as stop:
            main(["mark", "hw", "a.csv", "-o", "m.csv", "--force", *options])
        notes = capsys.readouterr().err
        return stop.value.code or [int(row["score"]) for row in rows("m.csv")], notes

    return run


def test_a_file_from_a_german_spreadsheet(key, mark):
    table = [[cell.replace(".", ",") for cell in row[::-1]] for row in key]
    table[1][-1], table[2][-1], table[3][-1] = "7", "12,0", " AB3"
    scores, notes = mark(table, delimiter=";", encoding="utf-8-sig")
    assert scores == [100] * 3
    assert "7 as 007, 12,0 as 012 and AB3 as ab3" in notes


def test_blanks_text_and_absence_are_told(key, mark):
    assert mark([key[0], *([row[0]] + [""] * 8 for row in key[1:])]) == ([0] * 3, "")
    key[1][-1], key[2][-1] = "", "dunno"
    scores, notes = mark(key[:3])
    assert scores == [88, 88, 0]
    assert "line 3 (012): no credit for 'dunno' in new_b_p" in notes
    assert "no row for 1 student, who gets 0: ab3" in notes


def test_an_unknown_id_stops_the_marking(key, mark):
    key[3][0] = "ab33"
    assert "'ab33' (line 4; is it 'ab3'?)" in mark(key)[0]
    assert not Path("m.csv").exists()
    scores, notes = mark(key, "--skip-unknown")
    assert scores == [100, 100, 0]
    assert "not marked: no problem was set for 'ab33'" in notes


def test_a_repeated_id_needs_a_choice_only_if_its_rows_differ(key, mark):
    assert mark([*key, key[1]]) == (
        [100] * 3,
        "note: '007' is on lines 2 and 5; line 5 is marked\n",
    )
    table = [*key, ["7", *"0" * 8]]
    assert "lines 2 and 5, with different answers" in mark(table)[0]
    assert mark(table, "--repeated", "first")[0] == [100] * 3
    assert mark(table, "--repeated", "last")[0] == [0, 100, 100]


def test_missing_repeated_and_extra_columns(key, mark):
    assert "has no column 'new_b_p'" in mark([row[:-1] for row in key])[0]
    assert "two columns called 's_p'" in mark([[*row, row[1]] for row in key])[0]
    scores, notes = mark([["time", *key[0]], *(["9:30", *row] for row in key[1:])])
    assert (scores, "'time'" in notes) == ([100] * 3, True)


def test_marks_replace_nothing_unasked(key, command):
    Path("m.csv").write_text("changed by hand")
    assert "--force" in command("mark hw hw/key.csv -o m.csv")
    assert Path("m.csv").read_text() == "changed by hand"
    assert "would overwrite" in command("mark hw hw/answers.csv -o hw/answers.csv --force")
