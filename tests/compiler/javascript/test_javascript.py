"""In Pyodide, the JavaScript back end gives what machine code gives here."""

import json
import shutil
from pathlib import Path

import pytest
from compiler.javascript import in_pyodide
from numpy.testing import assert_allclose

from viz.lab.export import prepare, run_in_pyodide


@pytest.mark.skipif(not shutil.which("npm"), reason="no Node.js")
def test_both_back_ends_agree(tmp_path):
    prepare(tmp_path)
    theirs = json.loads(run_in_pyodide(tmp_path, Path(in_pyodide.__file__)))
    ours = dict(in_pyodide.results())
    assert list(theirs) == list(ours) and {"pow", "diverging"} < ours.keys()
    for name, numbers in ours.items():
        assert_allclose(theirs[name], numbers, rtol=1e-10, atol=1e-13, err_msg=name)
