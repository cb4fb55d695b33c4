"""Runs examples/tour.ipynb and stores its outputs, for those who only read it: `make tour`."""

import base64
import re
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

TOUR = Path(__file__).resolve().parents[1] / "examples" / "tour.ipynb"
PICTURE = re.compile(r'<img class="microbp"[^>]*base64,([^"]*)">')


def executed():
    """The tour with every output, as a kernel gives them."""
    notebook = nbformat.read(TOUR, 4)
    with tempfile.TemporaryDirectory() as folder:
        resources = {"metadata": {"path": folder}}
        NotebookClient(notebook, timeout=600, record_timing=False, resources=resources).execute()
    return notebook


def for_reading(notebook):
    """Keep one small form of each output. Of a page, that is its still picture."""
    notebook.metadata.language_info = {"name": "python"}
    for cell in notebook.cells:
        if cell.cell_type == "code":
            outputs = (_for_reading(output) for output in cell.outputs)
            cell.outputs = [output for output in outputs if output is not None]
    return notebook


def _for_reading(output):
    if "data" not in output:
        return output
    data = output.data
    if html := data.get("text/html"):
        output.data = {"text/html": re.sub(r"<(iframe|style)\b.*?</\1>", "", html, flags=re.S)}
    elif "text/markdown" in data:
        output.data = {"text/markdown": data["text/markdown"]}
    return output if any(output.data.values()) else None  # a finished progress bar is blank


def pictures(html):
    return [base64.b64decode(data).decode() for data in PICTURE.findall(html)]


if __name__ == "__main__":
    nbformat.write(for_reading(executed()), TOUR)
