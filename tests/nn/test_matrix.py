"""`matrix_backprop` with Nielsen's columns, and its result in print."""

import numpy as np
import pytest
from helpers.graphs import mazur

from microbp import MLP
from microbp.nn import matrix_backprop


@pytest.mark.parametrize("sizes", [[2, 3, 2], [3, 2, 1], [1, 2, 3]])
def test_a_column_vector_gives_columns(sizes):
    net, x, y = MLP(sizes, seed=0), np.linspace(0.1, 1, sizes[0]), np.linspace(1, 0.2, sizes[-1])
    columns, flat = matrix_backprop(net, x[:, None], y[:, None]), matrix_backprop(net, x, y)
    assert np.array_equal(columns.delta[0], flat.delta[0][:, None])
    assert np.array_equal(columns.grads[0][0], flat.grads[0][0])
    assert np.array_equal(columns.grads[0][1], flat.grads[0][1][:, None])


@pytest.mark.parametrize(("sizes", "samples"), [([2, 2], 2), ([3, 2, 1], 4), ([1, 2], 3)])
def test_a_batch_of_columns(sizes, samples):
    net, draw = MLP(sizes, seed=0), np.random.default_rng(0).random
    X, T = draw((samples, sizes[0])), draw((samples, sizes[-1]))
    rows = matrix_backprop(net, X, T)
    listed = matrix_backprop(net, [x[:, None] for x in X], [t[:, None] for t in T])
    for other in (matrix_backprop(net, X.T, T.T, columns=True), listed):
        assert np.allclose(other.delta[0], rows.delta[0])
        assert np.allclose(other.grads[0][1], rows.grads[0][1][:, None])


def test_columns_are_not_guessed_for_a_batch():
    with pytest.raises(ValueError, match="pass columns=True"):
        matrix_backprop(MLP([2, 1]), np.ones((2, 4)), np.ones((1, 4)))


def test_it_prints_as_matrices():
    text = repr(matrix_backprop(mazur()[1], [0.05, 0.1], [0.01, 0.99]))
    assert text.startswith("C = 0.2984\n") and text.endswith(
        "z^3       a^3        δ^3         ∂C/∂b^3     ∂C/∂w^3\n"
        "⎡1.106⎤   ⎡0.7514⎤   ⎡ 0.1385⎤   ⎡ 0.1385⎤   ⎡ 0.08217   0.08267⎤\n"
        "⎣1.225⎦   ⎣0.7729⎦   ⎣-0.0381⎦   ⎣-0.0381⎦   ⎣-0.0226   -0.02274⎦"
    )
    large = str(matrix_backprop(MLP([784, 30, 10]), np.ones((8, 784)), np.ones((8, 10))))
    assert "∂C/∂w^2, 30 by 784" in large and max(map(len, large.splitlines())) <= 80
