"""A user's script: which leaves are its weights, what its nodes are called, and where it stops."""

import random
import re
import runpy

import pytest

ONE_NEURON = """\
x = V(2.); w = V(-.7); b = V(.5); y = V(1.)
loss = ((x*w + b).tanh() - y)**2
loss.backward()
"""
ACCUMULATED = """\
slope = V(1.99); intercept = V(0.); loss = V(0.)
for x in (1, 2, 3, 4):
    loss = loss + (slope*x + intercept - 2*x)**2
loss.backward()
"""
EMBEDDING = """\
e = [V(.5), V(-.3)]; W = [V(.8), V(.2)]; b = V(.1)
loss = ((W[0]*e[0] + W[1]*e[1] + b).tanh() - 1)**2
loss.backward()
for p in e + W + [b]:
    p.data -= 0.1 * p.grad
"""


def new_loss(table):
    return float(re.search(r" = (\S+)  \(after the update", table)[1])


@pytest.mark.parametrize(
    ("script", "lr", "expected", "moved"),
    [
        (ONE_NEURON, 0.01, 2.799, "w and b"),
        (ACCUMULATED, 0.01, 0.000336, "slope and intercept"),
        (EMBEDDING, 0.1, 0.1896, "e[0], e[1], W[0], W[1] and b"),
    ],
)
def test_the_update_moves_the_weights_and_says_which(command, script, lr, expected, moved):
    table = command(f"step a.py --lr {lr} --table", script)
    assert new_loss(table) == expected
    assert f"The update moves {moved}" in table


def test_a_weight_is_not_told_by_its_position(command, tmp_path):
    assert "-0.6666" in command("step a.py --lr .01 --table", ONE_NEURON)
    command("draw a.py -o a.dot", re.sub(r"\bw\b", "weight1", ONE_NEURON))
    assert "<b>weight1</b>  weight" in (tmp_path / "a.dot").read_text("utf-8")


def test_train_overrules_the_script(command):
    table = command("step a.py --lr .1 --table --train W[0],W[1],b", EMBEDDING)
    assert new_loss(table) == 0.2347
    assert command("step a.py --lr .1 --table --train W,b", EMBEDDING) == table
    assert "no node is named 'V'" in command("step a.py --train V", EMBEDDING)
    assert "is computed" in command("step a.py --train loss", EMBEDDING)


def random_script(rng, lr):
    """A training loop that records its weights and its loss after the first update."""
    names = rng.sample(["w", "b", "x", "y", "t", "theta", "slope", "k", "gain", "inp"], 6)
    first, second, offset, feature, wanted, total = names
    activation = rng.choice(["{}.tanh()", "sigmoid({})", "{}.relu()", "{}", "1/(1 + exp(-{}))"])
    wrap = rng.choice(["{}", "V({})"])

    def either_order(a, sign, b):
        return f"({a} {sign} {b})" if rng.random() < 0.5 else f"({b} {sign} {a})"

    hidden = activation.format(either_order(either_order(first, "*", feature), "+", offset))
    term = rng.choice(["({} - {})**2", "squared_error([{}], [{}])"]).format(
        either_order(second, "*", f"({hidden})"), wanted
    )
    rows = [(round(rng.uniform(-1, 1), 2), round(rng.random(), 2)) for _ in range(3)]
    reused = rng.random() < 0.25  # one input leaf, loaded with each row in turn
    load = f"{feature}.data = row" if reused else f"{feature} = {wrap.format('row')}"
    start, add = rng.choice(
        [
            ("V(0.0)", f"{total} = {total} + {term}"),
            ("V(0.0)", f"{total} = {term} + {total}"),
            ("0", f"{total} += {term}"),
        ]
    )
    trained = rng.sample([first, second, offset], rng.randint(1, 3))
    update = rng.choice(
        [
            f"for p in params:\n        p.data -= {lr} * p.grad",
            f"for p in params:\n        p.data = p.data - {lr} * p.grad\n        p.grad = 0",
            f"SGD(params, {lr}).step()",
            f"grads = [p.grad for p in params]; print({total}.data)\n"
            f"    for p, g in zip(params, grads): p.data += -{lr} * g",
        ]
    )
    return trained, (
        "".join(f"{name} = V({rng.uniform(0.2, 1):.2f})\n" for name in names[:4])
        + f"params = [{', '.join(trained)}]\n"
        "seen = []\n"
        "for epoch in range(2):\n"
        f"    {total} = {start}\n"
        f"    for row, label in {rows}:\n"
        f"        {load}\n"
        f"        {wanted} = {wrap.format('label')}\n"
        f"        {add}\n"
        f"    seen = {total}.data, [p.data for p in params]\n"
        f"    {total}.backward()\n"
        f"    {update}\n"
    )


@pytest.mark.parametrize("seed", range(150))
def test_the_update_shown_is_the_scripts_own(command, seed):
    trained, script = random_script(random.Random(seed), lr=0.05)
    table = command("step a.py --lr 0.05 --table --digits 12", script)
    loss, weights = runpy.run_path("a.py")["seen"]
    assert new_loss(table) == pytest.approx(loss, rel=1e-9), script
    for name, weight in zip(trained, weights, strict=True):
        shown = re.search(rf"(?:^| ){name} +\S+ +\S+ +([-\d]\S*)$", table, re.M)[1]
        assert float(shown) == pytest.approx(weight, rel=1e-9), script


@pytest.mark.parametrize(
    "line",
    [
        "loss = max(0, 1 - (w*2 + b))",
        "s = 1 - (w*2 + b)\nloss = s if s > 0 else V(0)",
        "s = 1 - (w*2 + b)\nloss = s if s.data > 0 else V(0)",
        "loss = (w + b) * w.data",
        "loss = (w + b) * w.detach()",
        "loss = (w - 1)**2 + b + max(0, w*2 - 0.5)",
    ],
)
def test_a_new_loss_that_the_graph_cannot_know_is_left_out(command, line):
    table = command("step a.py --lr .5 --table", f"w = V(.1); b = V(0)\n{line}\nloss.backward()")
    assert "(after the update" not in table and "after the update is left out" in table


@pytest.mark.parametrize(
    "ending",
    [
        "open('out.txt', 'a').write('x')",
        "log.write('x'); log.flush()",
        "print('x', file=log, flush=True)",
        "import csv; csv.writer(log).writerow('x'); log.flush()",
        "import os; os.remove('out.txt')",
        "import os; os.system('echo x > out.txt')",
        "import pathlib; pathlib.Path('out.txt').write_text('x')",
        "try: open('out.txt', 'w')\nexcept BaseException: open('out.txt', 'w')",
        "import time; time.sleep(1000)",
        "input()",
        "while True: pass",
        "raise SystemExit(3)",
        "1 / 0",
    ],
)
def test_running_on_to_see_the_update_does_no_harm(command, tmp_path, ending):
    (tmp_path / "out.txt").write_text("mine")
    script = f"log = open('out.txt', 'a')\n{EMBEDDING}{ending}\n"
    assert new_loss(command("step a.py --lr .1 --table", script)) == 0.1896
    assert (tmp_path / "out.txt").read_text() == "mine"


def test_a_weight_with_no_gradient_and_an_input_that_is_reloaded(command):
    script = (
        "p, q, r = V(-1), V(2), V(3)\n"
        "loss = p.relu() + q * r\n"
        "loss.backward()\n"
        "for v in (p, q): v.data -= 0.1 * v.grad\n"
        "r.data = 5\n"
    )
    assert "The update moves p and q" in command("step a.py --lr .1 --table", script)


def test_the_last_row_of_a_loop_is_no_weight(command):
    script = (
        "gain = V(1); loss = 0\n"
        "for k in range(3):\n"
        "    row = V(k)\n"
        "    loss += (gain * row - 1)**2\n"
        "loss.backward()\n"
    )
    assert "The update moves gain," in command("step a.py --lr .1 --table", script)


def test_nodes_in_a_loop_keep_the_scripts_names(command):
    script = (
        "w = V(.5); b = V(.1); loss = 0\n"
        "for x in (1, 2):\n"
        "    pre = w * x + b\n"
        "    hidden = pre.relu()\n"
        "    loss = loss + hidden\n"
        "loss.backward()\n"
    )
    text = command("step a.py", script)
    assert "hidden#2 = relu(pre#2)" in text and "s_p" not in text and "z_p" not in text


def test_a_nan_in_a_loop_has_its_node_sample_and_line(command):
    script = (
        "w = V(1.); loss = 0\n"
        "for x, t in [(.5, 1), (.2, 0), (0, 0), (.7, 1)]:\n"
        "    surprise = t * (w * x).log()\n"
        "    loss = loss - surprise\n"
        "loss.backward()\n"
    )
    for line in ("step a.py", "check a.py", "step a.py --call 2"):
        first = next(s for s in command(line, script).splitlines() if "surprise#3 = mul" in s)
        assert "sample 3 of 4" in first and "a.py:5" in first


def test_a_backward_that_cannot_be_followed_is_named(command):
    script = "class Scalar:\n    def backward(self): pass\nScalar().backward()\n"
    message = command("step a.py", script)
    assert "Scalar" in message and "add loss.backward()" not in message


LOOP = """\
w = V(.5); x = V(2.)
for epoch in range(3):
    loss = (w * x - 3)**2
    {}
    loss.backward()
    w.data -= 0.01 * w.grad
"""


@pytest.mark.parametrize("verb", ["step", "check"])
def test_gradients_that_were_never_cleared(command, verb):
    assert "earlier passes" in command(f"{verb} a.py --call 3", LOOP.format("pass"))
    assert "earlier passes" not in command(f"{verb} a.py", LOOP.format("pass"))
    assert "earlier passes" not in command(f"{verb} a.py --call 3", LOOP.format("w.grad = 0"))
