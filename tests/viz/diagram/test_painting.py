"""Text fits in the widest common font, and Graphviz paints it on any machine."""

import re
from functools import cache
from itertools import combinations
from pathlib import Path

import matplotlib
import pytest
from helpers.pictures import LABELS, baydin, gated, labelled, mazur, network
from PIL import ImageFont

import viz
from microbp import Value, total
from viz.diagram import dot
from viz.diagram.shapes import Box, Text

NAMES = ["learning_rate", "WWW", "momentum_sum", "a+b=c", "OQDG_HN", "σ_out"]
PICTURES = {
    "graph": lambda **options: viz.draw(mazur()[1], **options),
    "network": lambda **options: viz.draw(*mazur(), **options),
    "weights": lambda **options: viz.draw(mazur()[0], **options),
    "dense": lambda **options: viz.draw(*network([4, 2000, 2], activation="softplus"), **options),
    "deep": lambda **options: viz.draw(*network([2] * 12), **options),
    "neurons": lambda **options: viz.draw(network([3, 4, 2])[1], **options),
    "samples": lambda **options: viz.draw(network([3, 20, 2], 4, activation="relu")[1], **options),
    "step": lambda **options: viz.draw(baydin(), step=4, **options),
    "gated": lambda **options: viz.draw(gated(), **options),
    "names": lambda **options: viz.draw(labelled(NAMES + LABELS) / -7e9, **options),
    "long": lambda **options: viz.draw(
        Value(1, label="m" * 50).exp(), highlight="m" * 50, **options
    ),
}


@cache
def dejavu(bold):
    name = f"fonts/ttf/DejaVuSans{'-Bold' * bold}.ttf"
    return ImageFont.truetype(str(Path(matplotlib.get_data_path(), name)), 1000)


def extent(text):
    """Left, right, top and bottom, by the font's own widths."""
    width = dejavu(text.bold).getlength(text.text) * text.size / 1000
    left = text.x - width * {"start": 0, "middle": 0.5, "end": 1}[text.anchor]
    return left, left + width, text.y - 0.36 * text.size, text.y + 0.36 * text.size


@pytest.mark.parametrize("digits", [4, 10])
@pytest.mark.parametrize("direction", ["LR", "TB"])
@pytest.mark.parametrize("picture", PICTURES)
def test_in_dejavu_no_text_meets_another_or_leaves_its_box(picture, direction, digits):
    scene = PICTURES[picture](direction=direction, digits=digits).scene
    everything = []
    for group in scene.groups:
        boxes = [s for s in group.shapes if isinstance(s, Box) and group.kind != "legend"]
        x, width = (boxes[-1].x, boxes[-1].width) if boxes else (scene.width / 2, scene.width)
        for text in (shape for shape in group.shapes if isinstance(shape, Text)):
            left, right, *_ = extent(text)
            assert x - width / 2 + 2 < left and right < x + width / 2 - 2, text
            everything.append((text, extent(text)))
    for (a, (left, right, top, bottom)), (b, (west, east, north, south)) in combinations(
        everything, 2
    ):
        gap = 2 if a.y == b.y else 0  # a subscript may touch its base
        assert right + gap <= west or east + gap <= left or bottom <= north or south <= top, (a, b)


def test_the_painter_is_given_only_postscript_names_which_macos_needs(monkeypatch, tmp_path):
    diagram, sources, run = viz.draw(baydin()), [], dot.run
    monkeypatch.setattr(
        dot, "run", lambda source, *rest: sources.append(source) or run(source, *rest)
    )
    diagram.save(tmp_path / "a.pdf")
    assert set(re.findall('fontname="(.*?)"', sources[0])) == {"Helvetica", "Helvetica-Bold"}


def test_a_large_picture_is_laid_out_and_painted_in_silence(capsys, tmp_path):
    diagram = viz.draw(total(Value(i) for i in range(1100)), fold="none")
    assert len(diagram.figure.cards) > 1000
    diagram.save(tmp_path / "a.pdf")
    assert capsys.readouterr() == ("", "")
