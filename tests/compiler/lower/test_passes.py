"""The scalar program says all that a back end needs: a few lines of Python can run it."""

import math
import operator

import pytest
from compiler.helpers import listed, values
from pytest import approx

from microbp import MLP, Layer, Value, dot, logsumexp, where
from microbp.compiler.lower import scalars
from microbp.compiler.lower.fused import FUSED_SLOPES
from microbp.compiler.lower.passes import Passes
from microbp.compiler.trace.rules import TracedRule


def call(f, numbers):
    return f.replay(numbers, call)[0] if isinstance(f, TracedRule) else f(*numbers)


def run(passes, point, shared):
    """The number of every scalar, for a program without blocks."""

    def unreached(g):
        return g == 0 and math.copysign(1, g) < 0

    kinds = {
        scalars.SUM: lambda *terms: sum(terms[1:], terms[0]),
        scalars.DOT: lambda *factors: sum(map(operator.mul, factors[::2], factors[1::2]), -0.0),
        scalars.LARGEST: max,
        scalars.FIRST_GATE: lambda g, closed: -0.0 if closed else g + 0.0,
        scalars.GATE: lambda g, closed: -0.0 if closed else g,
        scalars.GATED_PRODUCT: lambda g, slope: g if unreached(g) else g * slope + 0.0,
    }
    numbers = {}
    for x in (x for group in passes.groups for x in group):
        args = [numbers[arg] for arg in x.args]
        if x.kind is scalars.CONSTANT:
            numbers[x] = x.tag
        elif x.kind is scalars.COLUMN:
            numbers[x] = point[x.tag.position]
        elif x.kind is scalars.WEIGHT:
            numbers[x] = shared[x.tag]
        elif x.kind is scalars.SLOPE:
            (y,) = x.args
            numbers[x] = call(FUSED_SLOPES[y.kind], [numbers[y.args[0]], numbers[y]])
        else:
            numbers[x] = kinds[x.kind](*args) if x.kind in kinds else call(x.kind, args)
    return numbers


@pytest.mark.parametrize("respect", ["weights", "inputs"])
@pytest.mark.parametrize("point", [[0.7, -1.2], [-0.4, 2.0]])
def test_the_program_gives_the_eager_gradient(respect, point):
    w = values(3)

    def f(x):
        s = dot(w[:2], x, w[2])
        return logsumexp([s.tanh(), s.relu() ** 3, where(x[0] > 0, (w[0] * x[0]).sqrt(), x[1])])

    trace, fixed = listed(f, 2, w)
    passes = Passes(trace, respect, dense=False)
    numbers = run(passes, point, [v.data for v in w] + fixed)
    x = list(map(Value, point))
    y = f(x)
    y.backward()
    expected = {i: v.grad for i, v in enumerate(w if respect == "weights" else x)}
    assert numbers[passes.outputs[0]] == approx(y.data, rel=1e-14)
    assert {i: numbers[g] for i, g in passes.gradients.items()} == approx(expected, rel=1e-14)


def test_each_layer_is_a_block():
    net = MLP([3, 4, 1], seed=0)
    weights = net.parameters()
    passes = Passes(listed(lambda x: net(x)[0], 3, weights)[0], "weights")
    assert len(passes.blocks) == 2 and not passes.gradients
    for block, layer in zip(passes.blocks, net.layers, strict=True):
        for row, bias, unit in zip(block.affine.W, block.affine.b, layer.neurons, strict=True):
            assert all(map(operator.is_, [weights[i] for i in (*row, bias)], [*unit.w, unit.b]))
        assert len(block.delta) == len(layer.neurons)


@pytest.mark.parametrize(("activation", "gated"), [("tanh", False), ("relu", True)])
def test_it_is_known_when_a_block_lies_behind_a_gate(activation, gated):
    net = MLP([2, 2, 1], activation, seed=0)
    trace, _ = listed(lambda x: net(x)[0], 2, net.parameters())
    assert Passes(trace, "weights").gated is gated
    assert not Passes(trace, "weights", dense=False).gated
    assert not Passes(trace, None).gated


def test_a_cell_and_the_layer_that_reads_it_stay_two_matrices():
    cell, reader = Layer(3, 3, seed=0), Layer(3, 2, seed=1)

    def f(h):
        outputs = []
        for _ in range(4):
            outputs += reader(h := cell(h))
        return sum(outputs)

    passes = Passes(listed(f, 3, cell.parameters() + reader.parameters())[0], "weights")
    affines = {block.affine for block in passes.blocks}
    assert sorted((len(affine.W), affine.uses) for affine in affines) == [(2, 4), (3, 4)]
