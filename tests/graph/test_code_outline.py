"""A pass by the user's lines: which parts there are, and the gradient that passes between them."""

import math
import random
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from microbp import Value, dot, snapshot, watch
from microbp.graph.script import run_script

MODELS = Path(__file__).parents[1] / "helpers" / "models"


@cache
def outline_of(command):
    name, *arguments = command.split()
    return run_script(str(MODELS / f"{name}.py"), arguments, 1).outline


def senders(outline, text):
    """The titles of the parts that the line uses, each with the loops that carry it."""
    return {
        t.source.title: [site.text for site in t.carriers if site]
        for t in outline.transfers
        if t.target.title.startswith(text)
    }


def test_a_gpt_of_functions_is_the_textbooks_diagram():
    gpt = outline_of("gpt_functions 1")
    assert len(gpt.graph.nodes) > 55_000 and len(gpt.parts) + len(gpt.sources) == 28
    assert [part.title for part in gpt.sources][2:4] == ["state['0.wq']", "state['0.wk']"]
    q, k = senders(gpt, "scores =").items()
    assert (q[0][:4], q[1]) == ("q = ", [])
    assert (k[0][:4], k[1]) == ("k = ", ["for position in range(CONTEXT)"])  # the cache
    first, second = (part for part in gpt.parts if "skip" in part.title)
    edges = {(t.source, t.target) for t in gpt.transfers}
    assert {(gpt.parts[0], first), (first, second)} <= edges
    assert first.title == "x = [a + b for a, b in zip(x, skip)]"


def test_a_gpt_of_classes_is_opened_as_far_as_its_building_blocks():
    gpt = outline_of("gpt_classes")
    titles = [part.title for part in gpt.parts]
    assert titles[1:3] == ["self.norm1(xs)", "q = self.query(xs)"] and len(titles) == 16
    assert "ys[t] += [dot(attention, column) for column in zip(" in titles[7]
    assert set(senders(gpt, "xs = add(xs, self.att")) == {titles[0], "return self.out(ys)"}
    assert "model.blocks[0].attention.key.weight and .bias" in senders(gpt, "k =")


@pytest.mark.parametrize("command", ["gpt_functions 2 dot", "gpt_classes 2"])
def test_many_layers_lie_on_top_of_each_other_and_the_loop_shows(command):
    gpt = outline_of(command)
    assert len(gpt.parts) + len(gpt.sources) <= 40
    assert any("*" in part.title for part in gpt.sources)
    back = [t for t in gpt.transfers if t.source in gpt.parts[gpt.parts.index(t.target) :]]
    assert len(back) == 2 and all(None not in t.carriers for t in back)


def test_a_few_layers_are_shown_one_by_one():
    net = outline_of("neurons")
    assert [part.layer for part in net.parts[:4]] == ["repeat 1", "repeat 2", "repeat 3", ""]
    assert "net.layers[1].neurons[*].w and .b" in [part.title for part in net.sources]


def test_the_gradient_fades_through_time():
    rnn = outline_of("rnn")
    h = rnn.find("h")
    (series,) = rnn.series(h)
    expected = [math.hypot(*(node.grad for node in nodes)) for nodes in h.runs.values()]
    assert series.sizes == pytest.approx(expected) and series.names[3] == "t = 3"
    assert series.sizes == sorted(series.sizes) and series.spread > 6
    assert rnn.inside(rnn.find("t")).row.sizes == pytest.approx(expected)


def check_accounts(outline):
    """Each node is in one part, and at the top, what is sent to a result is what arrives there."""
    nodes = [node for part in outline.parts for node in part.nodes]
    assert len(nodes) == len(set(nodes))
    if outline.around is None:
        assert set(nodes).union(*(p.nodes for p in outline.sources)) == set(outline.graph.nodes)
        for part in [*outline.sources, *outline.parts]:
            sent = [t.grads for t in outline.transfers if t.source is part]
            for node, grad in outline.arrived(part).items():
                total = sum(grads.get(node) or 0 for grads in sent) + (not sent)
                assert node is outline.graph.output or total == pytest.approx(grad or 0, abs=1e-12)
    return set(nodes)


@pytest.mark.parametrize(
    "command", ["gpt_functions 2 dot", "gpt_classes", "rnn", "convolution", "embedding", "neurons"]
)
def test_every_card_opens_down_to_single_nodes(command):
    top, rng = outline_of(command), random.Random(0)
    check_accounts(top)
    for part in top.steps:
        outline = top
        while part.kind != "node":
            outline = outline.inside(part)
            assert check_accounts(outline) == set(part.nodes)
            part = rng.choice(outline.steps)


def test_a_line_that_computes_around_a_call_makes_no_false_cycle():
    w = [Value(k, role="weight") for k in (1, 2, 3)]

    def block(x):
        a = w[0] * x
        b = w[1] * a
        return w[2] * b

    with watch():
        J = block(w[0] + 1) * 2
    top = snapshot(J).outline
    assert [part.title for part in top.parts] == [
        "for the call block(w[0] + 1)", "a = w[0] * x", "b = w[1] * a", "return w[2] * b",
        "J = block(w[0] + 1) * 2",
    ]  # fmt: skip
    assert [top.size(part) for part in top.parts] == [12, 12, 6, 2, 1]


def test_a_tied_table_is_one_card_and_closed_gates_and_nans_show():
    table = [[Value(1.0 + i) for _ in range(2)] for i in range(3)]
    with watch():
        off = [(-a).relu() for a in table[0]]
        shut = [(a - 1).relu() for a in off]
        J = sum(dot(row, shut) for row in table)
    top = snapshot(J).outline
    assert [part.title for part in top.sources] == ["table"]
    assert top.size(top.parts[0]) is None and top.size(top.parts[1]) == math.hypot(6, 6)
    with watch():
        x = [a * 1 for a in table[0]]
        J = x[0] * math.inf + x[1] * math.nan
    top = snapshot(J).outline
    assert math.isnan(top.size(top.parts[0]))


def test_arrays_of_values_are_variables_too():
    W = np.array([[Value(1), Value(2)], [Value(3), Value(4)]])
    with watch():
        h = W @ [1.0, 2.0]
        J = h @ h
    top = snapshot(J).outline
    assert [t.variable or t.source.title for t in top.transfers] == ["W", "h"]


def test_a_long_function_is_opened_however_many_cards_it_makes(tmp_path):
    body = "".join(f"    x = x * w[{i}]\n" for i in range(50))
    script = "from microbp import Value\nw = [Value(1) for _ in range(50)]\n"
    (tmp_path / "a.py").write_text(f"{script}def f(x):\n{body}    return x\nf(2).backward()\n")
    assert len(run_script(str(tmp_path / "a.py"), [], 1).outline.parts) == 50


def test_very_many_repeats_are_grouped_and_tiny_gradients_keep_their_size():
    h = Value(1)
    with watch():
        for _ in range(1000):
            h = h * 0.5
    top = snapshot(h).outline
    groups = top.inside(top.parts[0])
    assert len(groups.parts) == 10 and groups.parts[0].title == "repeat 1 … repeat 100"
    assert top.series(top.parts[0])[0].sizes[0] == 0.5**999


def test_a_card_is_found_by_line_variable_or_position():
    gpt = outline_of("gpt_classes")
    assert gpt.find("49") is gpt.find("q") is gpt.find("gpt_classes.py:49")
    assert gpt.find("t").kind == "loop" and gpt.inside(gpt.find("t")).find("3").title == "t = 3"
    with pytest.raises(ValueError, match=r"(?s)several cards.*#2 .*self.norm1"):
        gpt.find("80")
    assert gpt.find("#2").title == "self.norm1(xs)"
    with pytest.raises(ValueError, match="fits no card"):
        gpt.find("nothing")
