"""The tour runs, shows what its text promises, and holds the outputs that it would give today."""

import copy
import re
import sys
import tempfile
from pathlib import Path

import nbformat
from tour import PICTURE, TOUR, for_reading, pictures

STORED = nbformat.read(TOUR, 4)


def said(output):
    """An output's words, numbers and colours. Its geometry may vary with the libraries."""
    text = output.get("text") or "".join(output.data.values())
    parts = [PICTURE.sub("", text)]
    for svg in pictures(text):
        parts += sorted(re.findall(r">([^<>]+)</text>", svg))
        parts += re.findall(r"<!-- ([^$\d]+) -->", svg)  # matplotlib's text, but for the ticks
        parts += re.findall(r"<style>(:root.*)</style>", svg)
    return parts


def by_cell(notebook):
    return {cell.source: list(map(said, cell.get("outputs", []))) for cell in notebook.cells}


def test_the_stored_outputs_are_current(executed):
    assert by_cell(STORED) == by_cell(for_reading(copy.deepcopy(executed))), "run `make tour`"


def test_the_stored_tour_is_small_and_needs_no_scripts_and_names_no_path():
    text = TOUR.read_text("utf-8")
    assert len(text) < 500_000 and not re.search("<iframe|<script|<style", text)
    words = repr(by_cell(STORED))
    for path in (TOUR.parents[1], Path.home(), sys.prefix, tempfile.gettempdir()):
        assert f"{path}/" not in words
    assert "ipykernel" not in words


def test_the_tour_shows_what_its_text_promises():
    shown = {source: repr(outputs) for source, outputs in by_cell(STORED).items()}

    def output_of(code):
        (found,) = [words for source, words in shown.items() if code in source and words != "[]"]
        return found

    assert "(2.0, 5.0)" in output_of("a.grad, b.grad")
    assert "so far" in output_of("step=2")
    predictions = re.findall(r"\d\.\d+", output_of("net.predict"))
    assert [round(float(z)) for z in predictions] == [0, 1, 1, 0]
