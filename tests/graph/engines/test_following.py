"""Scripts that bring their own engine: the graph that is read from them."""

import random
import re
import runpy
import sys

import pytest
from helpers.own_engines import MICROGRAD, NOTEBOOK, RECURSION, RIGHT, checked, followed, student

from microbp.graph import update
from microbp.graph.engines import registry

TRAINING = """
def neuron(gain, x, offset):
    pre = gain * x + offset
    return squash(pre)

gain, offset, frozen = V(0.7), V(-0.3), V(1.1)
losses = []
for epoch in range(3):
    loss = V(0.0)
    for row, target in [(1.3, 0.4), (-0.2, 0.9)]:
        h = neuron(gain, V(row), offset)
        loss = loss + (frozen * h / (h * h + V(1.0)) - V(target)) ** 2
    gain.grad = offset.grad = 0.0
    losses.append(loss.data)
    loss.backward()
    for p in (gain, offset):
        p.data -= 0.1 * p.grad
"""


@pytest.mark.parametrize("style", RIGHT)
def test_a_training_loop_has_its_names_lines_weights_and_next_loss(tmp_path, style):
    graph = followed(tmp_path, RIGHT[style] + TRAINING, call=2)
    losses = runpy.run_path(str(tmp_path / "a.py"))["losses"]
    assert graph.rival.ok and not graph.stale & set(graph.weights)
    assert graph.output.value == pytest.approx(losses[1], rel=1e-12)
    assert update(graph, 0.1).values[graph.output] == pytest.approx(losses[2], rel=1e-8)
    assert [graph.name(w) for w in graph.weights] == ["gain", "offset"]
    assert all(graph.rival.grads[w] == pytest.approx(w.grad) for w in graph.weights)
    assert graph.find("pre#2").origin.endswith(": pre = gain * x + offset")
    # However the engine writes them, the graph has the script's own operators, and no others.
    assert [str(node.op) for node in graph.operations[:4]] == ["add", "square", "sub", "div"]
    assert len(graph.operations) == 20


def random_script(rng):
    names, lines = ["a", "b", "c"], [f"{n} = V({rng.uniform(-2, 2):.3f})" for n in "abc"]
    forms = ["{} + {}", "{} * {}", "{} - {}", "{} / ({} ** 2 + V(0.5))", "squash({})",
             "squash({} * V(9.0))", "({} - {}) ** 2", "{} ** 3"]  # fmt: skip
    for i in range(8):
        operands = names[-1], rng.choice(names)
        lines.append(f"n{i} = " + rng.choice(forms).format(*rng.sample(operands, 2)))
        lines[-1] += f"; n{i} = n{i} / V(max(1, abs(n{i}.data)))"
        names.append(f"n{i}")
    return "\n".join([*lines, "loss = n7 + n3 * a + b * c", "loss.backward()"])


@pytest.mark.parametrize("style", RIGHT)
def test_a_right_engine_passes_on_random_graphs(tmp_path, style):
    for seed in range(12):
        script = random_script(random.Random(f"{style}{seed}"))
        assert checked(tmp_path, RIGHT[style] + script).startswith("Engine check: ok."), script


def test_micrograds_own_network(tmp_path):
    script = MICROGRAD + (
        "from micrograd.nn import MLP\n"
        "random.seed(1); model = MLP(2, [3, 1])\n"
        "loss = sum((model([V(a), V(b)]) - (a != b)) ** 2 for a in (0, 1) for b in (0, 1)) / 4\n"
        "loss.backward()\n"
    )
    graph = followed(tmp_path, script)
    assert graph.rival.ok and not graph.rival.notes
    assert (len(graph.weights), graph.samples, len(graph.neurons)) == (13, 4, 16)
    assert [graph.name(w) for w in graph.weights[:3]] == ["w_d1q1", "w_d2q1", "b_q1"]


def test_the_engine_in_a_module_beside_the_script(tmp_path):
    (tmp_path / "mine.py").write_text(student("closures", "?tanh"))
    text = checked(tmp_path, "from mine import V\nw = V(0.5)\nloss = w.tanh()\nloss.backward()")
    assert "a.py:3: loss = w.tanh()" in text
    assert re.search(r"mine.py:\d+: self.grad \+= \(1 - t\) \* out.grad", text)
    assert "mine" not in sys.modules


def test_functions_from_a_decorator_and_leaves_of_a_subclass(tmp_path):
    script = MICROGRAD + (
        "def with_slope(slope):\n"
        "    def decorate(f):\n"
        "        def wrapper(v):\n"
        "            out = V(f(v.data), (v,))\n"
        "            def _backward(): v.grad += slope(v.data) * out.grad\n"
        "            out._backward = _backward\n"
        "            return out\n"
        "        return wrapper\n"
        "    return decorate\n"
        "@with_slope(math.cos)\n"
        "def sin(a): return math.sin(a)\n"
        "erf = with_slope(lambda a: 2 / math.sqrt(math.pi) * math.exp(-a * a))(math.erf)\n"
        "class Parameter(V): pass\n"
        "w = Parameter(0.5)\n"
        "erf(sin(w * w)).backward()\n"
    )
    graph = followed(tmp_path, script)
    assert graph.rival.ok and [str(x.op) for x in graph.operations] == ["erf", "sin", "mul"]


def test_an_engine_that_keeps_only_leaves_gradients_at_a_minimum(tmp_path):
    assert followed(tmp_path, RECURSION + "w = V(0.0)\n(w * w * 2).backward()").rival.ok


def test_a_trainer_with_data_and_a_backward_is_no_engine(command):
    script = (
        "class Trainer:\n"
        "    def __init__(self):\n"
        "        self.data = [1.0, 2.0]\n"
        "        self.w = V(0.5)\n"
        "    def backward(self): sum(self.w * x for x in self.data).backward()\n"
        "Trainer().backward()\n"
    )
    assert command("check a.py", script).startswith("Gradient check: ok")


def test_labels_are_names(tmp_path):
    script = "a = V(2.0, label='α'); b = a * a; b.label = 'area'\nb.backward()"
    graph = followed(tmp_path, NOTEBOOK + script)
    assert [graph.name(node) for node in graph.nodes] == ["α", "area"]


UNARY = """
def {name}(v{more}):
    {first}
    out = V({value}, (v,))
    def _backward():
        v.grad += ({slope}) * out.grad
    out._backward = _backward
    return out
"""


def unary(name, value, slope, more="", first="a = v.data"):
    return MICROGRAD + UNARY.format(name=name, value=value, slope=slope, more=more, first=first)


@pytest.mark.parametrize(
    ("engine", "call", "slope"),
    [
        (unary("cube", "a**3", "3 * a * a"), "cube(w)", 0.75),
        (unary("log", "math.log(a, k)", "1 / a / math.log(k)", ", k"), "log(w, 2)", 2.88539008),
        (unary("clip", "min(a, k)", "a < k", ", k"), "clip(w, 0.25) + w", 1),
        (unary("kink", "max(a - 0.5, 0)", "a >= 0.5"), "kink(w)", 0.5),
        (
            unary("dropout", "k * v.data", "k", first="k = 2 * (random.random() < 0.5)"),
            "(random.seed(0), sum(dropout(w) for _ in range(4)))[1]",
            4,
        ),
    ],
)
def test_an_unknown_operation_is_checked_by_differences(tmp_path, engine, call, slope):
    graph = followed(tmp_path, f"{engine}w = V(0.5)\nloss = {call}\nloss.backward()")
    assert graph.rival.ok and "from differences" in graph.rival.notes[0]
    assert graph.find("w").grad == pytest.approx(slope, rel=1e-7)


def test_an_operation_on_weights_that_are_not_its_arguments(tmp_path):
    script = MICROGRAD + (
        "class Neuron:\n"
        "    ws = [V(0.2), V(-0.4)]\n"
        "    def __call__(self, xs):\n"
        "        out = V(sum(w.data * x for w, x in zip(self.ws, xs)), self.ws)\n"
        "        def _backward():\n"
        "            for w, x in zip(self.ws, xs): w.grad += x * out.grad\n"
        "        out._backward = _backward\n"
        "        return out\n"
        "loss = Neuron()([1, 3]) ** 2\n"
        "loss.backward()\n"
    )
    graph = followed(tmp_path, script)
    assert graph.rival.ok and [w.grad for w in graph.leaves] == pytest.approx([-2, -6])
    assert not followed(tmp_path, script.replace("x * out.grad", "out.grad")).rival.ok


def test_an_operation_with_several_results(tmp_path):
    script = MICROGRAD + (
        "def shares(vs):\n"
        "    whole = sum(v.data for v in vs)\n"
        "    outs = [V(v.data / whole, vs) for v in vs]\n"
        "    for v, out in zip(vs, outs):\n"
        "        def _backward(v=v, out=out):\n"
        "            for u in vs: u.grad += ((u is v) - out.data) / whole * out.grad\n"
        "        out._backward = _backward\n"
        "    return outs\n"
        "p = shares([V(1.0), V(3.0)])\n"
        "loss = p[0] * p[1]\n"
        "loss.backward()\n"
    )
    graph = followed(tmp_path, script)
    assert graph.rival.ok and [x.grad for x in graph.leaves] == pytest.approx([3 / 32, -1 / 32])


def test_a_new_leaf_from_an_old_ones_number_is_no_operation(tmp_path):
    script = MICROGRAD + (
        "def stepped(p): return V(p.data - 0.1 * p.grad)\n"
        "V.detach = lambda v: V(v.data)\n"
        "w = V(0.5)\n"
        "for _ in range(3):\n"
        "    loss = w * (w * w).detach()\n"
        "    loss.backward()\n"
        "    w = stepped(w)\n"
    )
    graph = followed(tmp_path, script, call=3)
    (w,) = graph.leaves
    assert graph.rival.ok and w.grad == pytest.approx(w.value**2)
    assert "counts as a leaf" in graph.rival.notes[0]


def test_another_convention_at_a_corner_is_no_fault(tmp_path):
    script = "w = V(0.0)\nloss = (w * 3).relu() * 2 + w\nloss.backward()"
    graph = followed(tmp_path, student("slopes") + script)
    assert graph.rival.ok and graph.rival.grads[graph.find("w")] == 7
    assert "corner" in graph.rival.notes[0]


def test_single_precision_and_a_given_seed(tmp_path):
    single = student("functions").replace("float64", "float32")
    script = "w, x = V(0.3), V(19.0)\nloss = (squash(w * x) - x / w) ** 2\nloss.backward({})"
    assert followed(tmp_path, single + script.format("")).rival.ok
    unknown = "squash = method(Exp)\n" + script.replace("19.0", "1.9").format("")
    assert "differences" in checked(tmp_path, single + unknown).partition("check: ok")[2]
    assert followed(tmp_path, RECURSION + script.format("0.25")).rival.ok


@pytest.mark.parametrize(
    "line",
    [
        "loss = s if s.data > 0 else V(0.0)",
        "loss = s * w.data",
        "V.__gt__ = lambda a, b: a.data > b.data\nloss = max(w * 0, s) * 2",
        "def relu(v): return v if v.data > 0 else V(0.0)\nloss = relu(s) * 2",
    ],
)
def test_a_new_loss_that_the_graph_cannot_know_is_left_out(tmp_path, line):
    script = f"{MICROGRAD}w = V(0.1)\ns = 1 - w * 2\n{line}\nloss.backward()"
    assert "branch" in update(followed(tmp_path, script), 0.5).why_unknown


def test_the_first_pass_that_meets_a_nan(tmp_path):
    script = "w = V(0.3)\nfor x in (1.0, 2.0, math.nan, 4.0):\n    (w * x).backward()"
    assert followed(tmp_path, MICROGRAD + script, call=None).rival.number == 3


@pytest.mark.parametrize("style", ["recursion", "closures"])
def test_a_long_run_lets_go_of_dead_nodes(tmp_path, monkeypatch, style):
    sizes, end_pass = [], registry.Registry.end_pass
    monkeypatch.setattr(registry, "FEW", 10)
    monkeypatch.setattr(
        registry.Registry, "end_pass", lambda r: sizes.append(len(r)) or end_pass(r)
    )
    script = RIGHT[style] + TRAINING.replace("range(3)", "range(12)")
    graph = followed(tmp_path, script, call=12)
    assert graph.rival.ok and [graph.name(w) for w in graph.weights] == ["gain", "offset"]
    assert max(sizes) < 6 * sizes[0]


def test_the_engine_is_left_as_it_was_and_the_script_does_no_harm(tmp_path):
    from micrograd.engine import Value

    before, limit, out = dict(vars(Value)), sys.getrecursionlimit(), tmp_path / "out.txt"
    script = f"w = V(1.0)\n(w * w.data).backward()\nw.data -= w.grad\nopen({str(out)!r}, 'w')"
    assert followed(tmp_path, MICROGRAD + script).updated
    assert dict(vars(Value)) == before and sys.getrecursionlimit() == limit
    assert not out.exists()


@pytest.mark.parametrize(
    ("script", "phrase"),
    [
        ("import numpy\nw = V(numpy.ones(3))\n(w * w).backward()", r"array of shape \(3,\)"),
        ("(V(-2.0) ** 0.5).backward()", "of type complex"),
        ("w = V(0.3)\ny = V(math.sin(w.data), (w,))\n(y * w).backward()", "by hand .a.py:5: y ="),
        (
            "n = iter(range(99))\ndef noisy(v): return V(v.data + next(n), (v,))\n"
            "noisy(V(1.0)).backward()",
            "does not give its result again",
        ),
    ],
)
def test_what_cannot_be_followed_is_refused(tmp_path, script, phrase):
    with pytest.raises(ValueError, match=phrase):
        followed(tmp_path, MICROGRAD + script)


def test_torch_is_refused(tmp_path):
    pytest.importorskip("torch")
    script = "import torch\nw = torch.tensor(2.0, requires_grad=True)\n(w * w).backward()"
    with pytest.raises(ValueError, match=r"torch\.Tensor.*not tensors"):
        followed(tmp_path, script)
