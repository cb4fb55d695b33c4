"""fold="code": when it is chosen, what it draws, and the levels that the page opens."""

from itertools import islice, pairwise
from pathlib import Path

import pytest
from helpers.pictures import assert_tidy, texts

import viz
from microbp import MLP, Value, snapshot, squared_error, steps, watch
from microbp.explain import Writer
from microbp.graph.script import run_script
from viz.diagram.code_levels import CodeLevel

MODELS = Path(__file__).parents[2] / "helpers" / "models"


def model(name, *arguments):
    return run_script(str(MODELS / f"{name}.py"), list(arguments), 1)


def assert_links_meet_their_cards(figure):
    for link in figure.links:
        for card, (x, y) in ((link.source, link.route[0]), (link.target, link.route[-1])):
            outside = max(abs(x - card.x) - card.width / 2, abs(y - card.y) - card.height / 2)
            assert outside == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    "command",
    ["gpt_functions 2 dot", "gpt_classes", "rnn", "convolution", "embedding", "neurons"],
)
def test_a_large_graph_with_lines_is_drawn_by_them(command):
    graph = model(*command.split())
    for direction in (None, "LR", "BT", "RL"):
        figure = viz.draw(graph, direction=direction).figure
        assert len(figure.cards) <= 40 and {card.shape for card in figure.cards} == {"code"}
        assert_tidy(figure)
        assert_links_meet_their_cards(figure)
    assert "Euclidean norm" in figure.notes[0]


def test_query_key_and_value_stand_abreast():
    cards = viz.draw(model("gpt_classes")).figure.cards
    assert len({card.y for card in cards if card.name.base[:4] in ("q = ", "k = ", "v = ")}) == 1


def test_small_graphs_and_networks_keep_their_own_pictures():
    net = MLP([2, 12, 1], seed=0)
    with watch():
        small = Value(1) * 2 + 1
        J = 0
        for x in range(4):
            z = net([x, 1])
            error = squared_error(z, [1])
            J = J + error
    for output in (small, J):
        assert not viz.draw(output).figure.of_code and viz.draw(output, fold="code").figure.of_code


def test_repeats_stand_side_by_side(command):
    graph = model("rnn")
    for inside in ("t", "h", 15):
        figure = viz.draw(graph, inside=inside).figure
        assert [card.name.base for card in figure.cards] == [f"t = {t}" for t in range(12)]
        assert all(a.x < b.x and a.bars < b.bars for a, b in pairwise(figure.cards))
        assert_tidy(figure)
    (back,) = [link for link in viz.draw(graph).figure.links if link.returns]
    assert back.lines[1] == "across t" and back.source.y > back.target.y
    assert "wrote" in command(f"draw {MODELS / 'rnn.py'} --inside t/3/s -o a.png")
    assert "fits no card" in command(f"draw {MODELS / 'rnn.py'} --inside 99 -o a.svg")
    assert "no source lines" in command("draw x*x x=1 --fold code -o a.svg")


def test_a_highlight_dims_the_lines_before_its_leaf_and_step_keeps_to_nodes():
    graph = model("embedding")
    cards = viz.draw(graph, highlight="W2[0][0]").figure.cards
    moods = {card.name.base.split()[0]: card.mood for card in cards}
    assert (moods["W2"], moods["logits"], moods["h"]) == ("lit", "", "dim")
    assert not viz.draw(graph, step=3).figure.of_code
    with pytest.raises(ValueError, match="single nodes"):
        viz.draw(graph, step=3, fold="code")


def test_between_single_nodes_an_edge_has_its_local_derivative():
    x = Value(3)
    with watch():
        J = -(x * x)
    square, negation = viz.draw(J, inside="J").figure.links
    assert (square.lines, square.flow, negation.lines) == (["6"], -6, ["−1"])


def test_code_stays_text():
    table = {"<b>&\\G": [Value(1), Value(2)]}
    with watch():
        J = table["<b>&\\G"][0] * table["<b>&\\G"][1]
    diagram = viz.draw(J, fold="code")
    assert r'J = table["<b>&\\G"][0] * table["<b>&\\G"][1]' in texts(diagram.svg)
    assert "<b>&\\" not in diagram.source


def test_levels_pair_frames_with_cards():
    top = CodeLevel.of(Writer(snapshot(model("neurons")), "lecture", 4))
    assert [f.title for f in top.frames] == [
        f.title for f in steps(top._write.graph, view="code").frames()
    ]
    seen = set()
    for path, level in islice(top.by_interest(), 40):
        assert not path or path[:-1] in seen
        seen.add(path)
        assert_tidy(level.figure)
        assert_links_meet_their_cards(level.figure)
        for card in level.figure.cards:
            if (i := level.frame_of(card.key)) is not None:
                assert card.key in level.lit(i)[0]
    assert max(map(len, seen)) >= 4
