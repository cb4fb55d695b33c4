"""The tour in examples/ runs from top to bottom, and shows what its text promises."""

import re
from collections import Counter
from pathlib import Path

import nbformat
from nbclient import NotebookClient


def test_the_tour_runs(tmp_path):
    notebook = nbformat.read(Path(__file__).parents[1] / "examples" / "tour.ipynb", 4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])
    ]
    kinds = Counter(kind for data in shown for kind in data)
    assert kinds["image/svg+xml"] >= 5 and kinds["text/html"] == 2

    plain = [data.get("text/plain", "") for data in shown]
    assert plain[0] == "(2.0, 5.0)"
    assert "so far" in shown[2]["image/svg+xml"]
    (predictions,) = [text for text in plain if text.startswith("array")]
    rounded = [round(float(z)) for z in re.findall(r"[\d.]+", predictions)]
    assert rounded == [0, 1, 1, 0]
