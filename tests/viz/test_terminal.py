"""The stepper: its keys and screens, and the real program on a pseudo-terminal."""

import os
import random
import sys

import pytest
from helpers.graphs import LABELS, labelled, leaves, mazur
from rich.console import Console

from microbp import MLP, Value, snapshot, squared_error, steps
from microbp.cli.slip import with_slip
from microbp.cli.sources import open_source
from microbp.explain import Writer
from viz.stepper import Stepper
from viz.terminal import screen


def show(stepper, *keys, size=(80, 24)):
    for key in keys:
        assert stepper.press(key)
    rows = screen(stepper, Console(width=size[0], height=size[1]))
    assert len(rows) == size[1] and all(row.cell_len <= size[0] for row in rows)
    return "\n".join(row.plain for row in rows)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("leave", ["q", "\x03"])
def test_on_a_pseudo_terminal(leave):
    import pexpect

    arguments = ["-m", "microbp", "step", "s = w*x; y = relu(s); J = 3*y + w", "w=-1", "x=2"]
    env = os.environ | {"TERM": "xterm", "NO_COLOR": "1"}
    child = pexpect.spawn(sys.executable, arguments, env=env, encoding="utf-8", timeout=60)
    for keys, expected in [
        ("", "The problem"),
        ("\t\t", "Step 1 of 4: J"),
        ("\x1b[C", "Step 2 of 4: v1"),
        ("\x1b[D", "Step 1 of 4: J"),
        ("/s\r", "Step 4 of 4: s"),
        ("g0", "Stopped: y sends nothing to s."),
        ("ww\r", "summed over 2 paths"),
    ]:
        child.send(keys)
        child.expect_exact(expected)
    assert not child.getecho()
    child.send(leave)
    child.expect_exact("\x1b[?1049l")  # back to the shell's own screen
    child.expect(pexpect.EOF)
    child.close()
    assert child.exitstatus == 0 and "Traceback" not in child.before


def test_keys():
    stepper = Stepper(steps(mazur()[0], lr=0.5))
    assert "This is the first step" in show(stepper, "left")
    assert "(= −δ_p2)" in show(stepper, "tab", "tab", "right")
    assert "BP1)" in show(stepper, "m")
    assert "Step 7 of 9" in show(stepper, "m", "/", "7", "enter")
    assert "The steps are 1 to 9" in show(stepper, *"/10", "enter")
    assert "Step 1 of 9" in show(stepper, "s-tab")
    assert "did you mean" in show(stepper, "/", "y", "enter")
    assert "This is the last step" in show(stepper, "G", "right")
    assert "0.3589" in show(stepper, "t")
    assert "s_q1 = w_d1q1·x_d1" in show(stepper, "f", "pagedown")
    assert "No gradient is NaN" in show(stepper, "x")
    assert "no other pass" in show(stepper, "!")
    assert not stepper.press("q")


def test_another_view_keeps_the_place():
    stepper = Stepper(steps(mazur()[0], lr=0.5, updates=2))
    show(stepper, *["tab"] * 4, *"/y_q2", "enter")
    text = show(stepper, "v")
    assert "neurons › pass 2 of 2" in text and "Backward: unit q2" in text
    assert "δ_p1 = " in text  # what came before stays on the board
    assert "matrices › pass 2 of 2 › Backward pass" in show(stepper, "v")
    assert "symbols" in show(stepper, "v")
    assert "no code view" in show(stepper, "v") and stepper.lesson.view == "nodes"


def test_stepping_into_a_frame_and_out():
    stepper = Stepper(steps(mazur()[0], view="neurons"))
    assert "no finer steps" in show(stepper, "i")
    text = show(stepper, "tab", "tab", "i")
    assert "neurons › Backward: unit p1" in text and "Step 4 of 9: z_p1" in text
    assert "Step 5 of 9: z^3_1" in show(stepper, "right", "m")
    assert "Backward: unit p2" in show(stepper, "m", "right").splitlines()[1]
    assert "Backward: unit p2" in show(stepper, "i", "left").splitlines()[1]
    assert "Backward: unit p2" in show(stepper, "i", "right", "o").splitlines()[1]
    assert "outermost" in show(stepper, "o")


def test_a_run_stops_in_the_nodes_view():
    graph = with_slip(snapshot(mazur()[0]), "no-slope", None)
    text = show(Stepper(steps(graph, view="neurons")), "!")
    assert "Stopped: the two passes part at s_p2" in text and "Step 2 of 9: z_p2" in text


def test_a_formula_without_values_has_only_its_symbols():
    graph = open_source("J = (w*x - t)^2", symbolic=True).graph
    for key in "vtfw0":
        assert "give them" in show(Stepper(steps(graph, view="symbols")), key)


@pytest.mark.parametrize("view", ["nodes", "neurons", "matrices", "symbols"])
def test_any_keys_leave_a_screen(view):
    rng = random.Random(0)
    keys = [*"gGiovVamtf?0hx", "tab", "s-tab", "escape", "down", *["left", "right"] * 4]
    graph = open_source("xor", row="1,2", activation="relu").graph
    stepper = Stepper(steps(graph, view=view, lr=0.5, momentum=0.5, updates=2))
    for _ in range(150):
        assert stepper.lesson.frames() and show(stepper, rng.choice(keys), size=(60, 16))


def test_a_long_pass_writes_only_the_frames_on_show(monkeypatch):
    y = x = Value(1.0)
    for _ in range(20_000):
        y = y + x
    written, working = [], Writer.working
    monkeypatch.setattr(Writer, "working", lambda *xs: written.append(1) or working(*xs))
    stepper = Stepper(steps(y, lr=0.1))
    assert "Step 1 of 20,000" in show(stepper, "tab", "tab")
    assert "Step 20,000 of 20,000" in show(stepper, "tab", "left")
    assert len(written) < 500


def test_running_on_to_the_next_zero():
    a, b = leaves(a=1, b=2)
    stepper = Stepper(steps((a * 0).named("p") + (b * 0).named("q")))
    assert "q sends 0 to b" in show(stepper, "0")
    assert "p sends 0 to a" in show(stepper, "0")
    assert "q sends 0 to b. That is the first; none is later." in show(stepper, "0")


@pytest.mark.parametrize("size", [(80, 24), (40, 10), (160, 50)])
def test_a_jump_finds_one_weight_among_many(size):
    stepper = Stepper(steps(squared_error(MLP([784, 2, 1], seed=0)([0.5] * 784), [1])))
    assert "∂J/∂w_d400q2" in show(stepper, *"/w_d400q2", "enter", size=size)


def test_labels_are_shown_as_typed():
    stepper = Stepper(steps(labelled()))
    for label in LABELS:
        assert f"∂J/∂{label} = " in show(stepper, "/", *label, "enter")
