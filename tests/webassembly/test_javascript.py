"""In Pyodide, the JavaScript back end gives what machine code gives here."""

import json
import shutil
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from webassembly import back_end

from viz.lab.export import prepare, run_in_pyodide


@pytest.mark.skipif(not shutil.which("npm"), reason="no Node.js")
def test_both_back_ends_agree(tmp_path):
    prepare(tmp_path)
    theirs = json.loads(run_in_pyodide(tmp_path, Path(back_end.__file__)))
    ours = dict(back_end.results())
    assert list(theirs) == list(ours) and {"pow", "diverging"} < ours.keys()
    for name, numbers in ours.items():
        assert_allclose(theirs[name], numbers, rtol=1e-10, atol=1e-13, err_msg=name)
