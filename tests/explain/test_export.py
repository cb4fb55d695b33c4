"""Worked solutions: they render, labels stay text, and a failed save harms nothing."""

import html
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from helpers.graphs import LABELS, baydin, graphs, labelled, mazur
from hypothesis import given
from markdown_it import MarkdownIt

from microbp import Value, steps
from microbp.ops import OPS


def test_markdown_is_typeset():
    text = steps(mazur()[0]).markdown(lr=0.5)
    assert r"$z_{p1} = \sigma(s_{p1}) = \sigma(1.106) = 0.7514$" in text
    assert "| $w_{q1p1}$ | $0.4$ | $0.08217$ | $0.3589$ |" in text
    assert "\\_" not in text  # nor is a name left as plain text in a title or a note


def test_labels_stay_text_in_markdown():
    page = MarkdownIt("commonmark").enable("table").render(steps(labelled()).markdown())
    for label in LABELS:
        escaped = html.escape(label).replace("&#x27;", "'")
        assert f"∂J/∂{escaped} = " in page and f">{escaped}</td>" in page


def test_labels_stay_text_in_mathml():
    S = steps(labelled())
    for label in LABELS:
        tree = ElementTree.fromstring(S.writer.forward(S.graph.find(label)).mathml())
        assert tree.find("mi").text == label


@given(graphs())
def test_mathml_is_well_formed(graph):
    for step in steps(graph[0]):
        for line in step.lines():
            assert line.formula is None or len(ElementTree.fromstring(line.formula.mathml()))


def every_op():
    x = Value(0.5, label="θ_1")
    return sum(op(*[x] * len(op.partials)) for op in OPS.values()) * 1e-30 / Value(0, label="é€")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("build", [labelled, every_op, lambda: mazur()[0]])
def test_latex_compiles(build, tmp_path):
    steps(build(), "nielsen").save(tmp_path / "a.tex", lr=0.5)
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "a.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1500:]


def test_labels_are_not_commands_in_latex():
    text = steps(Value(1, label=r"\input{x}%") * 2).latex()
    assert r"\input" not in text and r"\textbackslash{}input\{x\}\%" in text


def test_saving(tmp_path):
    S = steps(baydin()[0])
    for name in ("a.md", "a.TEX", "a.txt"):
        S.save(tmp_path / name)
        S.table().save(tmp_path / f"t{name}")
        assert all("1.716" in (tmp_path / n).read_text("utf-8") for n in (name, f"t{name}"))
    before = (tmp_path / "a.md").read_bytes()
    with pytest.raises(ValueError, match="positive"):
        S.save(tmp_path / "a.md", lr=0)
    assert (tmp_path / "a.md").read_bytes() == before
    with pytest.raises(ValueError, match=r"\.md, \.tex, \.txt"):
        S.save(tmp_path / "a.docx")
