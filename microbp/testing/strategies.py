"""Hypothesis strategies for expression graphs, networks and their data."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from microbp.nn.network import ACTIVATIONS, MLP
from microbp.ops import Op
from microbp.support.arguments import whole
from microbp.testing.graphs import Expression, grow, op_list, smooth, tame

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

Rows = list[list[float]]


def _strategies() -> Any:
    try:
        from hypothesis import strategies
    except ImportError:
        raise ImportError('strategies need Hypothesis: pip install "microbp[testing]"') from None
    return strategies


def _numbers(low: int, high: int) -> SearchStrategy[float]:
    """Whole numbers, where corners and ties are, and others in steps of 0.001."""
    st = _strategies()
    fine = st.integers(1000 * low, 1000 * high).map(lambda k: k / 1000)
    return st.one_of(st.integers(low, high).map(float), fine, fine)


def expressions(
    ops: Iterable[Op] | None = None,
    *,
    max_inputs: int = 3,
    max_steps: int = 12,
    corners: bool = False,
) -> SearchStrategy[Expression]:
    """Graphs with shared nodes, over `ops` or the whole op table, each with a point in its domain.

    The point keeps clear of corners and ties unless `corners` is true.
    """
    st, chosen, numbers = _strategies(), op_list(ops), _numbers(-3, 3)
    sizes = whole("max_inputs", max_inputs), whole("max_steps", max_steps)

    def expression(draw: Any) -> Expression | None:
        def pick(n: int) -> int:
            return draw(st.integers(0, n - 1))

        return grow(pick, lambda: draw(numbers), chosen, *sizes, tame if corners else smooth)

    return st.composite(expression)().filter(lambda e: e is not None)


def networks(
    *,
    max_layers: int = 3,
    max_width: int = 4,
    activations: Sequence[Any] = tuple(ACTIVATIONS),
) -> SearchStrategy[MLP]:
    """`MLP`s of every shape within the limits, with and without biases."""
    st = _strategies()
    widths = st.integers(1, whole("max_width", max_width))
    return st.builds(
        MLP,
        st.lists(widths, min_size=2, max_size=whole("max_layers", max_layers) + 1),
        activation=st.sampled_from(activations),
        output=st.sampled_from(activations),
        bias=st.sampled_from([True, False]),
        seed=st.integers(0, 2**32),
    )


def batches(net: MLP, *, max_rows: int = 4) -> SearchStrategy[tuple[Rows, Rows]]:
    """(X, T) that fit the network: inputs within ±3, and targets between 0 and 1."""
    st = _strategies()
    x = st.lists(_numbers(-3, 3), min_size=net.sizes[0], max_size=net.sizes[0])
    t = st.lists(_numbers(0, 1), min_size=net.sizes[-1], max_size=net.sizes[-1])
    rows = st.lists(st.tuples(x, t), min_size=1, max_size=whole("max_rows", max_rows))
    return rows.map(lambda pairs: ([x for x, _ in pairs], [t for _, t in pairs]))
