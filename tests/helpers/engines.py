"""Each way of getting a value and its gradient, behind one call."""

import numpy as np
import pytest

import microbp
from microbp import Value


def eager(f, *point):
    xs = [Value(x) for x in point]
    y = f(*xs)
    y.backward()
    return y.data, [x.grad for x in xs]


def compiled(f, *point):
    value, gradient = microbp.compile(lambda xs: f(*xs), len(point)).value_and_grad(point)
    return value, gradient.tolist()


def compiled_batch(f, *point):
    function = microbp.compile(lambda xs: f(*xs), len(point))
    values, gradients = function.value_and_grad(np.tile(np.array(point, float), (7, 1)))
    np.testing.assert_array_equal(gradients, np.tile(gradients[0], (7, 1)))
    return values[-1], gradients[-1].tolist()


each_engine = pytest.mark.parametrize("engine", [eager, compiled, compiled_batch])
