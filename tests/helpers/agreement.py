"""The properties that the suite and the soak both test, on one graph or one network."""

import random

import numpy as np
from helpers import reference

import microbp
from microbp import Value, jvp, squared_error, value_and_grad
from microbp.backward import topological
from microbp.nn import matrix_backprop


def backward(e):
    leaves = [Value(x) for x in e.point]
    J = e(leaves)
    J.backward()
    return [J.data, *(x.grad for x in leaves)]


def forward(e):
    columns = [jvp(e, e.point, v) for v in np.eye(len(e.point)).tolist()]
    return [columns[0][0], *(tangent for _, tangent in columns)]


def as_graph(e):
    y, slopes = value_and_grad(e)([Value(x) for x in e.point])
    return [node.data for node in (y, *slopes)]


def compiled(e):
    y, slopes = microbp.compile(e, len(e.point)).value_and_grad(list(e.point))
    return [y, *slopes]


ENGINES = (backward, forward, as_graph, compiled)


def bulk(e):
    """The largest value or flow in the graph if no sign cancelled: rounding is relative to it."""
    J = e([Value(x) for x in e.point])
    nodes, flows = topological(J), {J: 1.0}
    for node in reversed(nodes):
        for x, local in zip(node.inputs, node.local_grads, strict=True):
            flows[x] = flows.get(x, 0.0) + flows[node] * abs(local)
    terms = (
        flows[node] * abs(x) for node in nodes if node.op and node.op.lists for x in node.numbers
    )
    return max(1.0, abs(J.data), *flows.values(), *terms)


def assert_engines_agree(e, engines=ENGINES):
    exact = np.array(reference.value_and_gradient(e))
    allowed = 1e-13 * bulk(e)
    errors = {engine.__name__: abs(engine(e) - exact) for engine in engines}
    if not all((error <= allowed).all() for error in errors.values()):
        # Some graphs magnify rounding, as sin(1000·x) does. Measure by how much.
        rng = random.Random(0)
        shaken = [reference.value_and_gradient(e, lambda: rng.uniform(-1e-14, 1e-14))
                  for _ in range(8)]  # fmt: skip
        allowed += abs(shaken - exact).max(axis=0)
    for name, error in errors.items():
        assert (error <= allowed).all(), f"{name} is off by {error} on: {e}"


def engine_grads(net, X, T, loss=squared_error):
    net.zero_grad()
    J = microbp.total(loss(net(x), t) for x, t in zip(X, T, strict=True)) / len(X)
    J.backward()
    return J.data, net.get_grads()


def flat(grads):
    return np.concatenate([np.ravel(part) for pair in grads for part in pair])


def assert_same_grads(a, b):
    a, b = flat(a), flat(b)
    np.testing.assert_allclose(a, b, rtol=0, atol=1e-12 * max(1.0, abs(b).max()), equal_nan=False)


def assert_four_equations_agree(net, X, T, loss=squared_error):
    J, grads = engine_grads(net, X, T, loss)
    matrix = matrix_backprop(net, X, T, loss)
    assert abs(J - matrix.cost) <= 1e-12 * max(1.0, abs(J))
    assert_same_grads(grads, matrix.grads)
