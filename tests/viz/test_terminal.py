"""The stepper: its keys and screens, and the real program on a pseudo-terminal."""

import os
import sys

import pytest
from helpers.graphs import LABELS, labelled, leaves, mazur
from rich.console import Console

from microbp import MLP, squared_error, steps
from viz.terminal import Stepper


def show(stepper, *keys, size=(80, 24)):
    for key in keys:
        assert stepper.press(key)
    rows = stepper.screen(Console(width=size[0], height=size[1]))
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
        ("", "Step 1 of 4: J"),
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
    stepper = Stepper(steps(mazur()[0]), lr=0.5)
    assert "This is the first step" in show(stepper, "left")
    assert "δ_p2 = e_p2·g′_p2" in show(stepper, "right")
    assert "(BP1)" in show(stepper, "m")
    assert "Step 7 of 9" in show(stepper, "m", "/", "7", "enter")
    assert "did you mean" in show(stepper, "/", "y", "enter")
    assert "0.3589" in show(stepper, "G", "right")
    assert "Step 9 of 9" in show(stepper, "left")
    assert "s_q1 = w_d1q1·x_d1" in show(stepper, "f", "pagedown")
    assert "No gradient is NaN" in show(stepper, "x")
    assert not stepper.press("q")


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
