"""`Value` as an object: its state, its types, and graphs of any depth."""

import copy
import gc
import io
import math
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from microbp import Value as V
from microbp import define_op, dot, grad, total, where


def test_leaves_accumulate_and_inner_nodes_do_not():
    x = V(2)
    h = 3 * x
    y = h * 5
    y.backward()
    y.backward()
    assert (x.grad, h.grad, y.grad) == (30, 5, 1)
    x.grad = 0
    y.backward()
    assert x.grad == 15


def test_a_node_behind_a_closed_gate_forgets_an_earlier_pass():
    h = V(-1) * 2
    (h * 3).backward()
    h.relu().backward()
    assert h.grad == 0


def test_backward_uses_the_numbers_of_the_forward_pass():
    w, x = V(2), V(3)
    y = w * x + dot([w], [x])
    w.data = 10
    y.backward()
    assert x.grad == 4


@pytest.mark.parametrize("data", [10, np.float32(10), np.float64(10), np.array(10)])
def test_any_real_number_may_be_assigned_to_data(data):
    w = V(1)
    w.data = data
    for y in (w * w, w**2, 10 * w, dot([w], [w]), abs(w) * 10):
        assert type(y.data) is float and y.data == 100


def test_a_node_records_its_operation():
    a, b = V(2), V(3)
    y = a / b
    assert (y.op.name, y.inputs, y.local_grads) == ("div", (a, b), (1 / 3, -2 / 9))
    y = 10 - a
    assert (y.operands[0], y.inputs, y.local_grads) == (10, (a,), (-1,))
    assert dot([a, 4], [b, b], a).local_grads == (3, 2, 4, 1)
    assert (a.op, a.inputs, a.local_grads, a.grad) == (None, (), (), 0)


def test_text():
    v = V(1 / 3).named("w")
    assert f"{v:.4f}" == "0.3333"
    assert repr(V(2, label="x")) == "Value(data=2.0, grad=0.0, label='x')"


def test_comparisons():
    a, b = V(1), V(1)
    assert a < 2 and a <= b and not a > b and 1 >= a and a == 1 and a != 2  # noqa: SIM300
    assert a not in [b] and len({a, b, a}) == 2 and a != "1" and a != V(2)
    assert max(V(3), a).data == 3 and where(a == 1, 5, 6).data == 5


def test_numpy():
    x = np.array([V(1), V(2)])
    y = (np.array([[1.0, 2.0], [3.0, 4.0]]) @ x).sum() + np.exp(x[0]) + total(x[1] * np.ones(2))
    y.backward()
    assert [v.grad for v in x] == [4 + math.e, 8]
    assert type((np.float32(2) * V(3)).data) is float


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda: V("3"), r"float\(text\)"),
        (lambda: V(V(1)), "detach"),
        (lambda: V(1j), "real number"),
        (lambda: V([1, 2]), "one Value for each"),
        (lambda: V(1) + "3", r"float\(text\)"),
        (lambda: V(1) * None, "real number"),
        (lambda: math.exp(V(1)), r"v\.exp\(\)"),
        (lambda: define_op("f", lambda a: a, lambda a: 1), "then the output"),
        (lambda: define_op("f", lambda a, b: a, lambda a, b, y: 1), "one for each partial"),
    ],
)
def test_type_errors_say_what_to_write(mistake, advice):
    with pytest.raises(TypeError, match=advice):
        mistake()


def test_an_expression_written_for_micrograd():
    a, b = V(-3.0), V(2.0)
    c = a * b + b**3
    c += 1 + c + (-a)
    d = (c - b).relu() / 2.0 + 10.0 / c
    d.backward()
    assert (c.data, d.data) == (8, 4.25)
    assert (a.grad, b.grad) == (3 * 0.34375, 18 * 0.34375 - 0.5)


def chain(length):
    x = y = V(1)
    for _ in range(length):
        y = y + x
    return x, y


def test_a_million_deep():
    x, y = chain(1_000_000)
    y.backward()
    assert x.grad == 1_000_001 and "1000001" in repr(y)
    for clone in (pickle.loads(pickle.dumps((y, x))), copy.deepcopy((y, x))):
        clone[0].backward()
        assert clone[1].grad == 2_000_002 and x.grad == 1_000_001
    del y, clone


def test_pickling_keeps_sharing_gates_and_users_ops():
    double = define_op("double", lambda a: 2 * a, lambda a, y: 2)
    x = V(0, label="x", role="input")
    h = double(x).named("h")
    y = (h.sqrt() - 1).relu() + h
    y2, h2, x2 = pickle.loads(pickle.dumps([y, h, x]))
    y2.backward()
    assert (x2.grad, h2.grad, h2.label, x2.role, h2.op) == (2, 1, "h", "input", double)


def test_two_picklers_at_once():
    _, y = chain(5000)
    first = pickle.Pickler(io.BytesIO())
    first.dump(y)
    assert pickle.loads(pickle.dumps(y)).data == 5001


def test_graphs_need_no_cycle_collector():
    gc.collect()
    _, y = chain(100)
    dot([y], [y]).tanh().backward()
    pickle.dumps(y)
    del y
    assert gc.collect() == 0


def test_passes_in_several_threads_leave_shared_gradients_alone():
    w = V(2)

    def f(x):
        return total(w * x for _ in range(5000))

    with ThreadPoolExecutor(4) as pool:
        assert {slope.data for slope in pool.map(grad(f), range(40))} == {10_000}
    assert w.grad == 0


def test_detach_lets_go_of_the_graph():
    assert (V(2) * 3).detach().inputs == ()


def test_import_loads_no_library():
    code = "import sys, microbp; print({'numpy', 'llvmlite', 'typer', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
