"""`watch()`: each node's call stack, repeats and variables, wherever the block is written."""

import bdb
import gc
import pickle
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from microbp import Value, snapshot, watch
from microbp.graph.code import log as code_log


def stack(graph, key):
    """A node's scopes: a line by its text, a call or a repeat with its number."""
    return [
        scope.site.text
        if scope.site.kind == "line"
        else (scope.site.function or scope.counter, scope.repeat)
        for scope in graph.stack(graph.find(key))
    ]


def titles(output):
    return [part.title for part in snapshot(output).outline.parts]


def cell(w, h):
    s = w * h
    return s.tanh()


def test_a_node_has_its_calls_and_repeats_after_the_block():
    w, made = Value(0.5), []
    with watch():
        h = 1.0
        for t in (7, 8):
            for _ in range(3):
                made += [cell(w, h + t) for _ in range(2)]
                h = made[-1] + made[-2]
    graph = snapshot(h)
    assert stack(graph, made[9]) == [
        ("t = 8", 1),
        ("", 1),
        "made += [cell(w, h + t) for _ in range(2)]",
        ("cell", 1),
        "return s.tanh()",
    ]
    assert graph.name(graph.find(w)) == "w" and graph.name(graph.output) == "h"
    assert graph.stack(graph.find(w)) == []
    assert graph.find(made[9]).origin.endswith(": return s.tanh()")


LOOPS = {
    "while": "k = 0\nwhile k < 3:\n    k += 1\n    made.append(w * k)",
    "forever": "while True:\n    made.append(w * 2)\n    if len(made) == 3:\n        break",
    "one line": "for k in range(3): made.append(w * k)",
    "long head": "for k in [\n    1,\n    *(j for j in (2, 3)),\n]:\n    made.append(w * k)",
    "long body": "for k in range(3):\n    made.append(\n        w\n        * k\n    )",
    "continue": "for k in range(3):\n    made.append(w * k)\n    if k: continue\n    k = 0",
    "try": "for k in range(3):\n    try:\n        1 / 0\n    except Exception:\n"
    "        made.append(w * k)",
    "generator": "def g():\n    for k in range(3):\n        yield w * k\nmade += g()",
    "second time": "for _ in range(2):\n    made = []\n    for k in range(3):\n"
    "        made.append(w * k)",
    "defined in a loop": "for _ in range(2):\n    def f():\n        for k in range(3):\n"
    "            made.append(w * k)\nf()",
}


@pytest.mark.parametrize("loop", LOOPS)
def test_repeats_are_counted_in_any_kind_of_loop(loop, tmp_path):
    body = LOOPS[loop].replace("\n", "\n    ")
    (path := tmp_path / "a.py").write_text(f"made = []\nwith watch():\n    {body}\n")
    names = {"watch": watch, "w": Value(1)}
    exec(compile(path.read_text(), path, "exec"), names)
    stacks = [snapshot(v).stack(snapshot(v).output) for v in names["made"]]
    repeats = [[s.repeat for s in scopes if s.site.kind == "loop"] for scopes in stacks]
    assert repeats == [[1] * (loop == "second time") + [k] for k in range(3)]


def test_blocks_nest_and_end_under_an_exception():
    w, before = Value(2), sys.gettrace()
    with pytest.raises(KeyError), watch():
        a = w * 2
        with watch():
            b = a + 1
            assert titles(b) == ["a = w * 2", "b = a + 1"]
        c = b * b
        raise KeyError
    assert sys.gettrace() is before
    assert titles(c - 1) == ["a = w * 2", "b = a + 1", "c = b * b", "made outside the watch"]


def test_nodes_between_blocks_get_no_line():
    early = Value(2) * 3
    with watch():
        a = early + 1
    between = a * 2
    with watch():
        b = between - 1
    graph = snapshot(b)
    assert [graph.find(v).origin is None for v in (early, a, between, b)] == [1, 0, 1, 0]


def test_an_ordinary_run_is_left_alone():
    with watch():
        (Value(1) * 2).data + 1
    assert type(vars(Value)["data"]).__name__ == "member_descriptor"
    graph = snapshot(Value(1) * 2)
    assert graph.code is None and graph.leaves[0].label is None
    with pytest.raises(ValueError, match=r"with watch\(\)"):
        _ = graph.outline


def test_the_log_keeps_no_node_alive_and_forgets_the_oldest(monkeypatch):
    def run():
        w = Value(1, label="short-lived")
        with watch():
            cell(w, w)

    run()
    assert not any(type(x) is Value and x.label == "short-lived" for x in gc.get_objects())
    monkeypatch.setattr(code_log, "MAX_REMEMBERED", 50)
    made = [Value(1)]
    with watch():
        for _ in range(len(code_log.log._ends) + 200):
            made.append(made[-1] * 1)
    graph = snapshot(made[-1])
    assert graph.find(made[1]).origin is None and graph.output.origin
    assert len(code_log.log._ends) <= 50


def test_weights_from_before_the_block_are_named_by_what_holds_them():
    state = {"table": [[Value(i + j) for j in range(2)] for i in range(3)]}
    bias, gain = Value(1), Value(2)
    params = [bias, gain, *(w for row in state["table"] for w in row)]
    row = state["table"][-1]  # as a loop leaves it
    with watch():
        J = sum(row) * gain + bias + params[2]
    assert {leaf.label for leaf in snapshot(J).leaves} == {
        "state['table'][0][0]", "state['table'][2][0]", "state['table'][2][1]", "bias", "gain"
    }  # fmt: skip


def test_an_attribute_names_a_weight_rather_than_a_loops_leftover():
    unit = SimpleNamespace(w=Value(1), b=Value(2))
    for p in (unit.w, unit.b):
        p.grad = 0
    with watch():
        J = unit.w * 3 + unit.b
    assert [leaf.label for leaf in snapshot(J).leaves] == ["unit.w", "unit.b"]


def test_another_tracer_goes_on_getting_its_events():
    lines, before = [], sys.gettrace()

    def theirs(frame, event, argument):
        if event == "line" and frame.f_code.co_name in ("cell", "run"):
            lines.append(frame.f_lineno - frame.f_code.co_firstlineno)
        return theirs

    def run():
        with watch():
            y = cell(Value(1), 2)
        return y, sys.gettrace(), sys._getframe().f_trace

    sys.settrace(theirs)
    try:
        y, *after = run()
    finally:
        sys.settrace(before)
    assert after == [theirs, theirs] and lines == [1, 2, 1, 2, 1, 3]
    assert stack(snapshot(y), y)[-1] == "return s.tanh()"


def test_a_debugger_may_stop_in_the_block_and_then_continue():
    class Debugger(bdb.Bdb):
        def user_line(self, frame):
            stops.append(frame.f_code.co_name)
            self.set_continue() if frame.f_code.co_name == "cell" else self.set_step()

    def run():
        with watch():
            a = cell(Value(1), 2)
            b = a * 2
        return b

    stops, before = [], sys.gettrace()
    try:
        b = Debugger(skip=["microbp*", "importlib*"]).runcall(run)
    finally:
        sys.settrace(before)
    assert stops[-1] == "cell" and stops.count("run") == 2
    assert stack(snapshot(b), b) == ["b = a * 2"]


def test_a_tracer_that_starts_in_the_block_is_left_in_charge():
    def theirs(frame, event, argument):
        return None

    before = sys.gettrace()
    try:
        with watch():
            a = Value(1) * 2
            sys._getframe().f_trace = sys.settrace(theirs)  # as breakpoint() takes over
            b = cell(a, a)
        assert sys.gettrace() is theirs
    finally:
        sys.settrace(before)
    assert snapshot(b).output.origin is None and snapshot(b).find(a).origin


def test_two_threads_cannot_watch_at_once():
    errors = []

    def other():
        with pytest.raises(RuntimeError, match="another thread") as error, watch():
            pass
        errors.append(error)

    with watch():
        (thread := threading.Thread(target=other)).start()
        thread.join()
    assert errors


SESSION = """\
from microbp import Value, snapshot, watch
class Cell:
    def __init__(self):
        self.w = [Value(0.5), Value(0.2)]
    def __call__(self, h):
        s = self.w[0] * h + self.w[1]
        return s.tanh()

net = Cell()
with watch():
    h = Value(1)
    for t in range(3):
        h = net(h)

top = snapshot(h).outline
print([p.title for p in top.sources], [p.title for p in top.inside(top.steps[1]).parts])
print([p.title for p in top.parts], top.parts[0].where)
"""


def test_at_a_prompt_where_python_may_keep_no_text():
    run = subprocess.run([sys.executable, "-qi"], input=SESSION, capture_output=True, text=True)
    assert "['net.w'] ['t = 0', 't = 1', 't = 2']" in run.stdout, run.stderr
    assert "'h = " in run.stdout and "'s = " in run.stdout


def test_in_the_cells_of_a_notebook():
    pytest.importorskip("IPython")
    shell = (
        "import sys; from IPython import InteractiveShell as S\n"
        "for cell in sys.stdin.read().split('\\n\\n'): S.instance().run_cell(cell).raise_error()"
    )
    options = ["import IPython.core.history as h; h.HistoryManager.enabled = False"]
    run = subprocess.run(
        [sys.executable, "-c", "\n".join([*options, shell])],
        input=SESSION,
        capture_output=True,
        text=True,
    )
    assert "['net.w'] ['t = 0', 't = 1', 't = 2']" in run.stdout, run.stderr
    assert "'s = self.w[0] * h + self.w[1]', 'return s.tanh()'] In[" in run.stdout


def test_a_script_may_watch_and_draw_itself(command):
    script = (
        "import viz\nw = V(2)\nwith watch():\n    for t in range(2):\n        y = w * t\n"
        "loss = y * y\nviz.draw(loss, fold='code')\nloss.backward()\n"
    )
    text = command("step a.py --view code", script)
    assert "a.py:7: y = w * t" in text and "a.py:8: loss = y * y" in text


def test_a_graph_pickles_with_its_code_at_any_depth():
    def deep(h, n):
        return deep(h, n - 1) * 0.5 if n else h

    with watch():
        J = deep(Value(1), 600)
    graph = pickle.loads(pickle.dumps(snapshot(J)))
    assert len(graph.stack(graph.nodes[1])) == 1 + 2 * 600
    assert len(graph.outline.parts) <= 2


def test_a_graph_that_was_pickled_before_there_was_code_still_loads():
    graph = pickle.loads((Path(__file__).parent / "before_code.pickle").read_bytes())
    assert graph.from_script and [w.label for w in graph.updated] == ["w"]
    assert graph.code is graph.rival is None and graph.stack(graph.output) == []
    assert graph.find("w").grad == -8 and graph.inconstant is None
