"""Where the weights lie, how a batch is cut, and how long a program is."""

import pytest
from compiler.helpers import listed, values

from microbp import MLP, dot
from microbp.compiler import plan
from microbp.compiler.native.codegen.records import MAX_LANES, MAX_PARTS


def planned(sizes):
    net = MLP(sizes, seed=0)
    return plan(listed(lambda x: net(x)[0], sizes[0], net.parameters())[0], "weights")


def test_equal_traces_share_a_plan():
    assert planned([2, 3, 1]) is planned([2, 3, 1]) is not planned([2, 4, 1])


def test_each_weight_has_one_home_in_its_matrix():
    chosen = planned([3, 5, 1])
    layout, count = chosen.layout, chosen.passes.trace.trained
    assert layout.sources[layout.home[:count]].tolist() == list(range(count))
    for block, (W, b) in layout.blocks.items():
        for unit, row in enumerate(block.W):
            places = [W.offset + i * W.stride + unit for i in range(len(row))]
            assert layout.home[row].tolist() == places
            assert layout.home[block.b[unit]] == b.offset + unit


def test_a_matrix_that_repeats_a_weight_is_built_when_needed():
    w = values(2)
    trace, _ = listed(lambda x: dot([w[0], w[0]], x, w[1]), 2, w)
    ((W, b),) = plan(trace, "weights").layout.blocks.values()
    assert W.offset is None and b.offset is not None


@pytest.mark.parametrize("trains", [False, True])
@pytest.mark.parametrize("batch", [1, 2, 5, 64, 625, 10**6])
def test_a_cut_covers_the_batch_within_the_limits(batch, trains):
    cut = planned([2, 10, 1]).cut(batch, trains)
    assert batch <= cut.parts * cut.share <= cut.tiles * cut.lanes
    assert cut.parts <= MAX_PARTS and cut.lanes <= MAX_LANES


@pytest.mark.parametrize("lanes", [1, 8])
def test_a_wider_layer_needs_no_more_instructions(lanes):
    narrow, wide = (planned([2, n, 1]).program(lanes, True, False) for n in (10, 40))
    assert narrow.instructions == wide.instructions < 30
