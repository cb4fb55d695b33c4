"""Matrices and sums in text, Markdown, LaTeX and MathML."""

import io
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from helpers.graphs import labelled, mazur

from microbp import MLP, softmax_cross_entropy, squared_error, steps
from microbp.explain import text_rows
from microbp.explain.formulas import Form, Number, Word
from microbp.graph.formula import read_formula
from microbp.support.streams import spell_out_what_cannot_be_encoded

a, b, c, p = map(Word, "abcp")
UNWIELDY = "tanh(sigmoid(a*b + c)*softplus(a/b)/sqrt(a + b))/(a + sin(b*c*a)^cos(a))"


@pytest.mark.parametrize(
    ("formula", "text"),
    [
        (Form("*", Form("Σ", p, a), b), "(Σ_p a)·b"),
        (Form("*", b, Form("Σ", p, Form("+", a, c))), "b·Σ_p (a + c)"),
        (Form("⊙", Form("@", Form("T", a), b), c), "(aᵀ b) ⊙ c"),
        (Form("T", Form("@", a, b)), "(a b)ᵀ"),
        (Form("/", Form("Σ", p, a), b), "(Σ_p a)/b"),
    ],
)
def test_brackets(formula, text):
    assert str(formula) == text


def batch(sizes, n, loss=squared_error, *activations):
    net = MLP(sizes, *activations, seed=0)
    targets = [[float(j == i % sizes[-1]) for j in range(sizes[-1])] for i in range(n)]
    return sum(loss(net([i / 7] * sizes[0]), t) for i, t in enumerate(targets)) / n


def lessons():
    yield steps(mazur()[0], view="matrices", lr=0.5, momentum=0.5, updates=2)
    yield steps(batch([9, 5, 6], 7), "nielsen", view="matrices", lr=0.5)
    yield steps(
        batch([2, 2, 2, 2, 2, 2, 2, 2, 2], 2, softmax_cross_entropy, "relu", "linear"),
        view="symbols",
    )
    yield steps(batch([2, 3], 2), "nielsen", view="symbols", lr=1, momentum=0.5)
    formula = "sqrt(a^2 + b^2)/(1 + exp(-a*b*c)) * max(a, tanh(b/c)) + log(1 + abs(c))^3"
    yield steps(read_formula(formula, {}, symbolic=True), view="symbols")


@pytest.mark.parametrize("lesson", list(lessons()), ids=range(5))
def test_text_fits_and_mathml_is_well_formed(lesson):
    assert max(map(len, str(lesson).splitlines())) <= 80
    for line in (line for frame in lesson for line in frame.lines if line.formula):
        shown = [x.shown for x in line.formula.walk() if isinstance(x, Number)]
        rows = " ".join(text_rows(line, 64))
        assert all(number in rows.replace("²", "2") for number in shown)
        tree = ElementTree.fromstring(line.formula.mathml())
        asked = [float(x.get("data-value")) for x in tree.iter("mn") if x.get("class")]
        assert asked == [x.value for x in line.formula.walk() if isinstance(x, Number) and x.asked]
        assert all(len(x) == 2 for tag in ("msub", "msup", "munder") for x in tree.iter(tag))


def test_matrices_stay_aligned_in_ascii(monkeypatch):
    out = io.TextIOWrapper(io.BytesIO(), "ascii")
    monkeypatch.setattr(sys, "stdout", out)
    spell_out_what_cannot_be_encoded()
    print(steps(batch([9, 5, 6], 7), "nielsen", view="matrices", lr=0.5), flush=True)
    text = out.buffer.getvalue().decode()
    assert "\\" not in text and "delta^2 = ((w^3)^T delta^3) .* sigma'(z^2)" in text
    rows = [[m.start() for m in re.finditer(r"[][]", row)] for row in text.splitlines()]
    for above, row, below in zip(rows, rows[1:], rows[2:]):
        assert not row or set(row) <= set(above) or set(row) <= set(below)


def test_markdown_has_nothing_that_a_renderer_would_unescape():
    text = steps(mazur()[0], "nielsen", view="matrices").markdown()
    assert r"\left[\begin{array}{rr} 0.15 & 0.2 \cr 0.25 & 0.3 \end{array}\right]" in text
    assert not re.search(r"\\[^a-zA-Z]", text)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize(
    "lesson",
    [
        *lessons(),
        steps(batch([5, 5], 5), view="matrices", digits=15, lr=0.1),
        steps(labelled(), view="symbols"),
        steps(read_formula(UNWIELDY, {}, symbolic=True), view="symbols"),
    ],
    ids=range(8),
)
def test_latex_compiles_and_stays_inside_the_page(lesson, tmp_path):
    lesson.save(tmp_path / "a.tex", every=lesson.view == "matrices")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "a.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0 and "Overfull" not in done.stdout, done.stdout[-1500:]
