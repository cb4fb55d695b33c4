"""What a diagram says, and the files that it saves."""

import math
import os
import subprocess
import sys

import pytest
from helpers.pictures import (
    LABELS,
    assert_tidy,
    baydin,
    cards,
    gated,
    labelled,
    mazur,
    network,
    texts,
)
from PIL import Image

import viz
from microbp import MLP, SGD, Value, define_op, squared_error
from microbp.backward import topological
from microbp.graph import Ledger, snapshot
from viz.diagram import dot
from viz.diagram.shapes import flow_scale, link_colour
from viz.diagram.wiring import Wiring


def test_cards_show_name_op_value_gradient_and_role():
    w, x = Value(0.5, label="w", role="weight"), Value(3, label="x")
    found = cards(viz.draw(1 - (w * x).named("p")))
    assert {name: (c.caption, c.role, c.rows) for name, c in found.items()} == {
        "w": ("weight", "weight", {"value": "0.5", "grad": "−3"}),
        "x": ("input", "input", {"value": "3", "grad": "−0.5"}),
        "p": ("mul", "operation", {"value": "1.5", "grad": "−1"}),
        "J": ("1 − p", "loss", {"value": "−0.5", "grad": "1"}),
    }


def test_links_show_the_local_derivative_and_the_size_and_sign_of_the_flow():
    a, b = Value(2, label="a"), Value(-50, label="b")
    diagram = viz.draw(a * b)
    to_a, to_b = diagram.figure.links
    assert (to_a.lines, link_colour(to_a)) == (["−50"], "negative")
    assert (to_b.lines, link_colour(to_b)) == (["2"], "positive")
    scale = flow_scale(diagram.figure)
    assert scale.width(to_a.flow) > 2 * scale.width(to_b.flow)
    assert {"positive", "negative", "input", "loss"} <= set(texts(diagram.svg))


def test_a_node_times_itself_has_two_links():
    x = Value(3)
    assert [link.lines for link in viz.draw(x * x).figure.links] == [["3"], ["3"]]


@pytest.mark.parametrize(
    "make", [baydin, gated, lambda: network([3, 4, 2], 3, activation="relu")[1]]
)
def test_the_arrays_hold_the_graphs_flows(make):
    graph = snapshot(make())
    wiring, ledger = Wiring(graph), Ledger(graph)
    flows = [flow for k in reversed(range(len(graph.operations))) for flow in ledger.flows(k)]
    assert wiring.flow.tolist() == [flow.contribution for flow in flows]
    assert wiring.passes.tolist() == [flow.passes for flow in flows]
    assert wiring.position.tolist() == [flow.position for flow in flows]
    assert wiring.source.tolist() == [flow.input.order for flow in flows]


def test_before_backward_the_true_gradients_show_and_no_grad_changes():
    f = baydin()
    found = cards(viz.draw(f))
    assert (found["x1"].rows["grad"], found["x2"].rows["grad"]) == ("5.5", "1.716")
    assert all(node.grad == 0 for node in topological(f))


def test_accumulated_gradients_are_not_shown_as_this_pass():
    f = baydin()
    f.backward()
    assert ".grad" not in " ".join(viz.draw(f).figure.notes)
    f.backward()
    diagram = viz.draw(f)
    assert cards(diagram)["x1"].rows["grad"] == "5.5"
    assert "earlier passes" in " ".join(diagram.figure.notes)


def test_after_an_update_the_old_weights_show():
    net, J = mazur()
    J.backward()
    SGD(net.parameters(), lr=0.5).step()
    diagram = viz.draw(J)
    assert cards(diagram)["w_q1p1"].rows["value"] == "0.4"


def test_behind_a_closed_gate_there_is_no_gradient_rather_than_zero():
    diagram = viz.draw(gated())
    assert cards(diagram)["root"].rows["grad"] == "none"
    assert cards(diagram)["x"].rows["grad"] == "1"
    assert {"closed", "closed gate"} <= set(texts(diagram.svg))


@pytest.mark.parametrize("x", [math.nan, math.inf, 0.0, 5e-324, 1e308])
def test_extreme_numbers_draw(x):
    diagram = viz.draw((Value(x) * Value(x)).log() * x)
    assert "nan" not in diagram.svg.replace("NaN", "") and "inf" not in diagram.svg
    assert_tidy(diagram.figure)


def test_a_lone_leaf_and_a_users_op_draw():
    assert cards(viz.draw(Value(2, label="x")))["x"].rows == {"value": "2", "grad": "1"}
    cube = define_op("<cube>", lambda a: a**3, lambda a, y: 3 * a**2)
    assert {"<cube>", "12"} <= set(texts(viz.draw(cube(Value(2))).svg))


def test_the_state_at_each_step_has_baydins_running_totals():
    f = baydin()
    rows = [cards(viz.draw(f, step=k))["x1"].rows for k in range(6)]
    pending = {"value": "2", "grad": "?"}
    assert rows == [*[pending] * 4, {"value": "2", "so far": "5"}, {"value": "2", "grad": "5.5"}]
    figure = viz.draw(f, step=2).figure
    assert [card.caption for card in figure.cards if card.mood == "lit"] == ["sin"]
    assert sum(link.flow is not None for link in figure.links) == 3


def test_every_step_has_one_layout_and_one_scale():
    J = mazur()[1]
    figures = [viz.draw(J, step=k).figure for k in range(10)]
    assert len({tuple((card.x, card.y) for card in f.cards) for f in figures}) == 1
    assert len({tuple(flow_scale(f).samples()) for f in figures}) == 1


def test_highlight_keeps_only_the_leafs_paths():
    net, J = mazur()
    for leaf in ("w_d1q1", net.layers[0].neurons[0].w[0]):
        diagram = viz.draw(J, highlight=leaf)
        on = {name for name, card in cards(diagram).items() if card.mood != "dim"}
        assert on == {"w_d1q1", "s_q1", "y_q1", "s_p1", "s_p2", "z_p1", "z_p2", "J"}
        assert sum(link.mood != "dim" for link in diagram.figure.links) == 8


@pytest.mark.parametrize(
    ("direction", "axis", "sign"),
    [("LR", "x", 1), ("rl", "x", -1), ("TB", "y", 1), ("BT", "y", -1)],
)
def test_directions(direction, axis, sign):
    net, J = mazur()
    for diagram in (viz.draw(J, direction=direction), viz.draw(net, J, direction=direction)):
        assert_tidy(diagram.figure)
        for link in diagram.figure.links:
            assert sign * (getattr(link.target, axis) - getattr(link.source, axis)) > 0


@pytest.mark.parametrize(
    ("notation", "name", "delta"), [("lecture", "z_p1", "−0.1385"), ("nielsen", "a^3_1", "0.1385")]
)
def test_the_classic_picture_has_mazurs_deltas(notation, name, delta):
    net, J = mazur()
    diagram = viz.draw(net, loss=J, notation=notation)
    assert cards(diagram)[name].rows == {"value": "0.7514", "δ": delta}
    assert ["w 0.4", "∂ 0.08217"] in [link.lines for link in diagram.figure.links]


def test_a_network_without_a_loss_shows_weights_alone():
    shown = texts(viz.draw(mazur()[0]).svg)
    assert {"w 0.15", "b 0.35"} <= set(shown)
    assert not any("δ" in text or "∂" in text for text in shown)


def test_a_loss_over_many_samples_has_no_one_delta():
    diagram = viz.draw(*network([2, 2, 1], samples=4))
    assert not any(card.rows for card in diagram.figure.cards)
    assert "4 samples" in " ".join(diagram.figure.notes)


@pytest.mark.parametrize("sizes", [[1, 1], [2, 3, 1], [3, 3, 3], [9, 1], [1, 4, 2], [2, 10, 10, 1],
                                   [784, 30, 10], [2] * 30])  # fmt: skip
@pytest.mark.parametrize("direction", ["LR", "TB"])
def test_the_classic_picture_is_tidy(sizes, direction):
    net, J = network(sizes)
    figure = viz.draw(net, loss=J, direction=direction, highlight=net.parameters()[0]).figure
    assert_tidy(figure)
    assert ("Folded" in " ".join(figure.notes)) == (max(sizes) > 10 or len(sizes) > 8)


def test_the_classic_picture_of_a_loss_on_one_output():
    net = MLP([2, 2, 2], output="linear", bias=False)
    assert "unused" in texts(viz.draw(net, loss=squared_error(net([1, 2])[:1], [0])).svg)


def test_labels_show_as_typed_in_svg_in_dot_and_to_the_painter(monkeypatch):
    diagram = viz.draw(labelled(LABELS))
    assert set(LABELS) <= set(texts(diagram.svg))
    assert set(LABELS) <= set(texts(dot.run(diagram.source, "dot", "svg")))
    painted = dot.paint(diagram.scene, viz.diagram.style.THEMES["light"], "svg")
    assert set(LABELS) <= set(texts(painted))


def test_control_characters_and_long_labels_break_nothing():
    diagram = viz.draw(labelled(["a\x00b", "\x1b[31m", "\ud800", "two\nlines", " ", "x" * 100_000]))
    for svg in (diagram.svg, dot.run(diagram.source, "dot", "svg")):
        assert {r"a\x00b", r"two\nlines", "x" * 59 + "…"} <= set(texts(svg))


def test_every_format_saves_with_no_graphviz_program_and_no_chatter(tmp_path):
    script = (
        "import viz, microbp\n"
        "d = viz.draw(microbp.Value(2, label='权重').exp())\n"
        "for suffix in 'svg', 'PNG', 'pdf', 'dot': d.save('g.' + suffix)\n"
        "print(round(2 * d.scene.width))"
    )
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True,
                         env={**os.environ, "PATH": ""}, check=True)  # fmt: skip
    assert run.stderr == b""
    starts = {path.suffix: path.read_bytes()[:4] for path in tmp_path.iterdir()}
    assert starts == {".svg": b"<svg", ".PNG": b"\x89PNG", ".pdf": b"%PDF", ".dot": b"digr"}
    image = Image.open(tmp_path / "g.PNG").convert("RGB")
    assert image.width == pytest.approx(int(run.stdout), abs=2)
    assert (0, 0x72, 0xB2) in {colour for _, colour in image.getcolors(10**6)}  # the blue link


def test_an_unknown_format_lists_the_known_and_leaves_the_file(tmp_path):
    (path := tmp_path / "graph.jpg").write_text("mine")
    with pytest.raises(ValueError, match=r"\.svg, \.png, \.pdf, \.dot.*'\.jpg'"):
        viz.draw(baydin()).save(path)
    assert path.read_text() == "mine"


def test_a_failed_save_leaves_the_file_whole(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "graph.png").write_text("mine")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        viz.draw(baydin()).save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"direction": "up"}, "LR, TB"),
        ({"fold": "all"}, "auto, none"),
        ({"theme": "blue"}, "light, dark"),
        ({"notation": "mine"}, "nielsen"),
        ({"step": 6}, "has 5 step"),
        ({"step": -1}, "at least 0"),
        ({"digits": 0}, "at least 1"),
        ({"highlight": "x3"}, "no node is named 'x3'"),
        ({"highlight": Value(1)}, "a node of this graph"),
        ({"loss": Value(1)}, "loss goes with an MLP"),
    ],
)
def test_bad_options_are_named(options, words):
    with pytest.raises((ValueError, TypeError), match=words):
        viz.draw(baydin(), **options)


def test_bad_subjects_are_named():
    net, J = mazur()
    with pytest.raises(TypeError, match="pass one item of it"):
        viz.draw(net([0, 1]))
    with pytest.raises(ValueError, match="not computed from this network"):
        viz.draw(MLP([2, 2, 2]), loss=J)
    with pytest.raises(ValueError, match="apply to a graph"):
        viz.draw(net, loss=J, step=1)


def test_importing_viz_loads_no_library():
    script = "import sys, viz; assert not {'numpy', 'pygraphviz', 'matplotlib'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
