"""Where a rival pass differs from the right one."""

import math

from microbp import Value, snapshot
from microbp.graph import Rival


def differing(output, **grads):
    graph = snapshot(output)
    rival = Rival("yours", {graph.find(name): grad for name, grad in grads.items()})
    return [graph.name(node) for node in rival.disagreements(graph.nodes)]


def test_the_first_is_the_gradient_that_the_pass_completes_first():
    early, x = Value(2.0, label="early"), Value(1.0, label="x")
    h = (x * 3).named("h")
    assert differing(early * h.tanh(), x=9, h=9, early=9) == ["early", "h", "x"]


def test_rounding_in_flows_that_cancel_is_no_difference():
    x = Value(1.0, label="x")
    output = x * 1e8 - x * 1e8
    assert differing(output, x=1e-8) == []
    assert differing(output, x=1e8) == ["x"]


def test_a_tiny_gradient_is_held_to_its_own_size():
    x = Value(1.0, label="x")
    assert differing(x * 1e-20, x=1e-20) == []
    assert differing(x * 1e-20, x=2e-20) == differing(x * 1e-20, x=math.nan) == ["x"]


def test_a_saturated_slope_may_round_to_zero():
    assert differing(Value(30.0, label="x").tanh(), x=0.0) == []
