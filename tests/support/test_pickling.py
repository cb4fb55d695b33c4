"""What microbp 0.1 pickled still opens."""

import pickle
from pathlib import Path

import pytest

from microbp import steps


def test_a_pickle_from_0_1():
    stored = pickle.loads(Path(__file__).with_name("from_0_1.pickle").read_bytes())
    stored["J"].backward()
    grads = [0, 0, 0.015906872038087785, 0.03181374407617557, 0, -0.049208501979073685]
    assert [w.grad for w in stored["net"].parameters()[:6]] == pytest.approx(grads)
    assert stored["optimizer"].params == stored["net"].parameters()
    assert (stored["history"].loss, stored["history"].updates) == ([0.5], 4)
    assert stored["history"].validation == []
    assert "The gate to k is closed" in str(steps(stored["J"]))

    # Its leaf had changed, and those pickles do not hold the number that the op was given.
    stored["changed"].backward()
    with pytest.raises(ValueError, match="compute the output again"):
        steps(stored["changed"])
