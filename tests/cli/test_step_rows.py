"""`microbp step` on several rows, through successive updates, and in each view."""

import re

import pytest

import viz
from microbp import MLP, SGD, squared_error, steps, total
from microbp.cli.sources import open_source

NET = "2-2-1 --weights '.1,.2,.3; .4,.5,.6; .7,.8,.9'"
ROWS = [([0, 1], [1]), ([1, 0], [0])]
TYPED = "--x '0,1;1,0' --t '1;0'"


def network():
    net = MLP([2, 2, 1])
    for k, w in enumerate(net.parameters(), 1):
        w.data = k / 10
    return net


@pytest.mark.parametrize("view", ["nodes", "neurons", "matrices", "symbols"])
def test_rows_are_a_batch_in_every_view(command, view):
    net = network()
    J = total(squared_error(net(x), t) for x, t in ROWS) / 2
    assert command(f"step {NET} {TYPED} --view {view} --lr 1") == f"{steps(J, view=view, lr=1)}\n"


@pytest.mark.parametrize("pattern", [False, True])
def test_the_last_weights_are_sgds(command, pattern):
    net = network()
    optimizer = SGD(net.parameters(), 0.9, 0.6)
    for k in range(3):
        rows = [ROWS[k % 2]] if pattern else ROWS
        optimizer.zero_grad()
        (total(squared_error(net(x), t) for x, t in rows) / len(rows)).backward()
        optimizer.step()
    line = (
        f"step {NET} {TYPED} --lr .9 --momentum .6 --updates 3 --digits 12" + " --pattern" * pattern
    )
    for options in ("--view nodes", "--view neurons", "--view matrices", "--table"):
        last = command(f"{line} {options}").partition("Pass 3 of 3")[2]
        assert all(f"{w.data:.12g}" in last for w in net.parameters())


@pytest.mark.parametrize(
    ("row", "count"), [("2", 1), ("1,3", 2), ("1-4", 4), ("all", 4), ("1 - 2, 4", 3), ("１，２", 2)]
)
def test_rows_as_people_type_them(row, count):
    assert open_source("xor", row=row).graph.samples == count


@pytest.mark.parametrize(
    ("x", "count"), [("0;1", 1), ("[[0, 1], [1, 0]]", 2), ("0 1\n1 0", 2), ("0，1；1，0", 2)]
)
def test_inputs_as_people_type_them(x, count):
    assert open_source("2-2-1", x=x, t=";".join("1" * count)).graph.samples == count


def test_rows_of_a_table(command, tmp_path):
    network().save(tmp_path / "m.json")
    (tmp_path / "d.csv").write_text("0,1,1\n5,5,5\n1,0,0\n")
    line = "--view neurons --lr 1 --pattern"
    assert command(f"step m.json --data d.csv --row 1,3 {line}") == command(
        f"step {NET} {TYPED} {line}"
    )


def test_a_scripts_next_pass(command, tmp_path):
    start = "from microbp import Value\nw = Value(3.0)\n"
    (tmp_path / "a.py").write_text(f"{start}loss = w * w\nloss.backward()\n")
    assert "= 1.5 − 0.25 × 3 = 0.75" in command("step a.py --lr 0.25 --updates 2")
    (tmp_path / "a.py").write_text(f"{start}loss = w * w if w > 2 else w\nloss.backward()\n")
    assert "does not determine the pass" in command("step a.py --lr 0.25 --updates 2")


def test_symbols_need_no_values(command):
    assert "∂J/∂w = 2·(w·x − t)·x" in command("step 'J = (w*x - t)^2' --view symbols --lr 1")


def test_which_numbers_were_drawn():
    source = open_source("2-1", ["b_p=1"], x="1,2")
    assert {source.graph.name(x) for x in source.drawn} == {"w_d1p", "w_d2p", "t_p"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("2-2-1 --x 0,1,1,0", "put ; between rows"), ("2-2-1 --x '0,1;1'", "row 2 of --x has 1"),
        ("2-2-1 --x '0,1;1,0'", "its own target"), ("xor --row 3-1", "1 to 4"),
        ("xor --row 1-999999999999", "1 to 4"), ("xor --row one", "or all"),
        ("xor --row ''", "or all"), ("xor --lr 1 --momentum 1", "below 1"),
        ("xor --updates 2", "--lr"), ("xor --momentum .5", "--lr"),
        ("x*x x=1 --pattern --lr 1", "for a network"), ("xor --view board", "nodes, neurons"),
        ("x*x x=1 --view neurons", "no neuron"), ("x*x --view symbols --table", "give them"),
        ("xor --view neurons --until nan", "nodes view"),
        ("xor --until wrong", "--slip"), ("xor --slip sign --view symbols", "no numbers"),
        ("xor --lr 1 --updates 2 --paths w_q1p", "one pass"),
        ("xor --lr 1 --updates 2 --table -o a.md", "one update"),
    ],
)  # fmt: skip
def test_bad_input(command, line, message):
    assert (error := command(f"step {line}")).startswith("error: ") and message in error


def test_the_table_shows_a_slips_gradients(command):
    right, wrong = (command(f"step {NET} --table{slip}") for slip in ("", " --slip sign"))
    grad = float(re.search(r"b_p +0.9 +(\S+)", right)[1])
    assert re.search(rf"b_p +0.9 +{grad} +{-grad} +wrong", wrong)


@pytest.mark.parametrize("pattern", [False, True])
def test_the_page_gets_the_view_and_the_updates(command, tmp_path, pattern):
    options = {"view": "neurons", "momentum": 0.6, "updates": 3, "pattern": pattern}
    line = f"step {NET} {TYPED} --lr .9 --momentum .6 --updates 3 --view neurons -o a.html"
    command(line + " --pattern" * pattern)
    source = open_source("2-2-1", weights=".1,.2,.3,.4,.5,.6,.7,.8,.9", x="0,1;1,0", t="1;0")
    page = viz.walkthrough(source.rows() if pattern else source.graph, 0.9, **options)
    assert (tmp_path / "a.html").read_text("utf-8") == page.html
