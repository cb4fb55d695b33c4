"""What a notebook is given, for the cases that the tour does not have."""

import pickle
from xml.etree import ElementTree

import matplotlib.style
import pytest
from helpers.pictures import LABELS
from tour import pictures

import viz
from microbp import MLP, SGD, Value, fit
from viz.diagram.style import THEMES


@pytest.mark.parametrize("label", [*LABELS, '"><b>', "</svg>"])
def test_a_label_stays_text(label):
    for shown in (viz.draw((Value(1.0) * 2).named(label)), viz.error_curve([2, 1], title=label)):
        html = shown._repr_html_()
        assert html.count("<") == 5  # a <div> around the <img>, and a <style>
        assert ElementTree.fromstring(*pictures(html)).tag.endswith("svg")


def test_a_theme_or_a_style_that_was_chosen_stays():
    (svg,) = pictures(viz.draw(Value(1.0) * 2, theme="light")._repr_html_())
    assert THEMES["dark"]["paper"] not in svg
    with matplotlib.style.context("dark_background"):
        assert viz.error_curve([2, 1])._repr_html_() is None  # so the notebook shows its PNG


def test_an_interrupt_before_any_update_says_so():
    def loss(z, t):
        raise KeyboardInterrupt

    net = MLP([1, 1])
    with pytest.raises(KeyboardInterrupt) as caught:
        fit(net, [[0]], [[1]], SGD(net.parameters(), 1), loss=loss, epochs=1)
    (line,) = pickle.loads(pickle.dumps(caught.value))._render_traceback_()
    assert line == "Interrupted before the first update. The weights are kept as they were."
