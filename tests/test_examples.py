"""Each example runs at a small size, and shows what it is there to show."""

import gzip
import pickle
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
RUNS = {
    "chain_rule": ("", r"(= 0\.000438568.*){3}"),
    "xor": ("--seeds 11 --epochs 3000", r"pattern mode: ([5-9]|10) of 11.*batch.*error of 0\.1"),
    "sincos": ("--epochs 6", r"below τ = 0.05 after [1-6] epochs"),
    "width_and_depth": ("--seeds 1 --epochs 1", r"sigmoid +first[^\n]*ratio \d.\de-0[4-9]"),
    "digits": ("--runs 1 --epochs 10", r"counts: [89]\d"),
    "own_op": ("", r"slip: wrong.*swish: ok.*converged=True"),
    "gpt": ("--steps 300", r"step +1: loss [34].*step +300: loss [12]\.\d\d\n([^\W\d_]* ){19}"),
    "rnn": ("", r"x\[39\] .*x\[0\] +\d\.\de-\d\d.* 5 steps: 100%.*40 steps: [3-6]\d%"),
    "minimise": ("--inputs 5", r"backpropagation +f = \d.\de-[12]\d"),
}


def run(name, args, monkeypatch):
    monkeypatch.setattr(sys, "argv", [name, *args])
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")


@pytest.mark.parametrize("name", sorted(path.stem for path in EXAMPLES.glob("*.py")))
def test_example(name, tmp_path, monkeypatch, capsys):
    args, expected = RUNS[name]
    monkeypatch.chdir(tmp_path)
    run(name, args.split(), monkeypatch)
    assert re.search(expected, capsys.readouterr().out, re.DOTALL)


def test_digits_reads_mnist_files_and_runs_no_code(tmp_path, monkeypatch, capsys):
    images, labels = np.zeros((10, 784), "float32"), np.arange(10)
    npz, pkl = tmp_path / "mnist.npz", tmp_path / "mnist.pkl.gz"
    np.savez(npz, x_train=images, y_train=labels, x_test=images, y_test=labels)
    pkl.write_bytes(gzip.compress(pickle.dumps([(images, labels)] * 3, protocol=4)))
    for path in (npz, pkl):
        run("digits", [str(path), "--runs=1", "--epochs=1"], monkeypatch)
        assert "counts: 10.00%" in capsys.readouterr().out
    pkl.write_bytes(gzip.compress(pickle.dumps(print)))
    with pytest.raises(SystemExit):
        run("digits", [str(pkl)], monkeypatch)
    assert "builtins.print" in capsys.readouterr().err
