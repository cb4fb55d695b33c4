"""Where the weights lie, how a batch is cut, and how long a program is."""

import pytest
from compiler.helpers import listed, values

from microbp import MLP, dot, total
from microbp.compiler import plan
from microbp.compiler.native.codegen.records import MAX_LANES, MAX_PARTS
from microbp.compiler.native.schedule.program import Mode


def planned(sizes):
    net = MLP(sizes, seed=0)
    return plan(listed(lambda x: net(x)[0], sizes[0], net.parameters())[:1], "weights")


def test_equal_traces_share_a_plan():
    assert planned([2, 3, 1]) is planned([2, 3, 1]) is not planned([2, 4, 1])


def test_each_weight_has_one_home_in_its_matrix():
    chosen = planned([3, 5, 1])
    layout, count = chosen.layout, chosen.traces[0].trained
    assert layout.sources[layout.home[:count]].tolist() == list(range(count))
    for affine, (W, b) in layout.of.items():
        for unit, row in enumerate(affine.W):
            places = [W.offset + i * W.stride + unit for i in range(len(row))]
            assert layout.home[list(row)].tolist() == places
            assert layout.home[affine.b[unit]] == b.offset + unit


def test_a_matrix_that_repeats_a_weight_is_built_when_needed():
    w = values(2)
    trace, _ = listed(lambda x: dot([w[0], w[0]], x, w[1]), 2, w)
    ((W, b),) = plan((trace,), "weights").layout.of.values()
    assert W.offset is None and b.offset is not None


@pytest.mark.parametrize("trains", [False, True])
@pytest.mark.parametrize("batch", [1, 2, 5, 64, 625, 10**6])
def test_a_cut_covers_the_batch_within_the_limits(batch, trains):
    cut = planned([2, 10, 1]).cut(batch, trains)
    assert batch <= cut.parts * cut.share <= cut.tiles * cut.lanes
    assert cut.parts <= MAX_PARTS and cut.lanes <= MAX_LANES


@pytest.mark.parametrize("lanes", [1, 8])
def test_a_wider_layer_needs_no_more_instructions(lanes):
    narrow, wide = (planned([2, n, 1]).programs(Mode(lanes, True))[0] for n in (10, 40))
    assert narrow.instructions == wide.instructions < 30


@pytest.mark.parametrize("lanes", [1, 8])
def test_more_positions_need_no_more_instructions(lanes):
    def instructions(positions):
        net = MLP([2, 5, 3], seed=0)

        def f(x):
            return total(y for i in range(positions) for y in net(x[2 * i : 2 * i + 2]))

        trace, _ = listed(f, 2 * positions, net.parameters())
        return plan((trace,), "weights").programs(Mode(lanes, True))[0].instructions

    assert instructions(4) == instructions(16)
