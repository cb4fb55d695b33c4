"""What earlier releases pickled still opens."""

import pickle
from pathlib import Path

import pytest

from microbp import fit, snapshot, steps


def test_a_pickle_from_0_1():
    stored = pickle.loads(Path(__file__).with_name("from_0_1.pickle").read_bytes())
    stored["J"].backward()
    grads = [0, 0, 0.015906872038087785, 0.03181374407617557, 0, -0.049208501979073685]
    assert [w.grad for w in stored["net"].parameters()[:6]] == pytest.approx(grads)
    assert stored["optimizer"].params == stored["net"].parameters()
    assert (stored["history"].loss, stored["history"].updates) == ([0.5], 4)
    assert stored["history"].validation == []
    assert "The gate to k is closed" in str(steps(stored["J"])["k"])

    # Its leaf had changed, and those pickles do not hold the number that the op was given.
    stored["changed"].backward()
    with pytest.raises(ValueError, match="compute the output again"):
        steps(stored["changed"])


def test_a_pickle_from_0_2():
    stored = pickle.loads(Path(__file__).with_name("from_0_2.pickle").read_bytes())
    net, graph, history = stored["net"], stored["graph"], stored["history"]
    assert (history.epochs, history.loss[0]) == (3, 0.201279153613736)
    assert graph.weights[1].grad == snapshot(stored["J"]).weights[1].grad == -0.08545754295506978
    assert str(steps(graph, view="neurons")) == str(steps(stored["J"], view="neurons"))
    more = fit(net, [[0, 1], [1, 0]], [1, 0], stored["optimizer"], epochs=2)
    assert more.loss == pytest.approx([0.10173480300415011, 0.08446898204968895], rel=1e-12)
