"""How a table's columns become a network's inputs and targets, and its outputs become answers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
MAX_CELLS = 200_000_000  # rows × inputs, once text is one-hot
UPGRADE = (
    "net.predict(rows) takes and gives the table's own units: pass it the table's values, with no "
    "scaling or one-hot columns, and use its result as it is (probabilities=True gives those of "
    "the classes). For the network's raw outputs on scaled inputs, call microbp.predict(net, X)"
)


def _retired(*args: Any, **kwargs: Any) -> NoReturn:
    """Stands in for what scaled numbers around `net.predict`, which would now scale them twice."""
    raise TypeError(f"encode, decode and in_own_units are gone, and centre is offset. {UPGRADE}")


encode = _retired


@dataclass(frozen=True)
class Column:
    """Numbers x become (x − offset) / scale, and text becomes one-hot over `categories`.

    A long-tailed column goes through asinh((x − a) / b) first, with (a, b) as its `squash`.
    A column's values are floats: the numbers, or indices into `categories`; NaN is a gap.
    """

    name: str
    categories: tuple[str, ...] = ()
    offset: float = 0.0
    scale: float = 1.0
    squash: tuple[float, float] | None = None
    symbol: str = ""  # the $ or % that the table writes with each number

    encode, centre = _retired, property(_retired)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle from microbp 0.1 calls the offset `centre`, as model files do."""
        vars(self).update({"offset" if key == "centre" else key: v for key, v in state.items()})

    @property
    def width(self) -> int:
        return len(self.categories) or 1

    def as_network_sees(self, values: Array) -> Array:
        """(N, width) numbers. A gap becomes 0: the training mean, or no category."""
        if self.categories:
            return values[:, None] == np.arange(self.width)
        with np.errstate(over="ignore"):
            if self.squash:
                values = np.arcsinh((values - self.squash[0]) / self.squash[1])
            return np.where(np.isnan(values), 0.0, (values - self.offset) / self.scale)[:, None]


def as_network_sees(columns: Sequence[Column], values: Sequence[Array]) -> Array:
    """The columns side by side, scaled or one-hot."""
    rows, width = len(values[0]), sum(column.width for column in columns)
    if rows * width > MAX_CELLS:
        raise ValueError(f"{rows:,} rows of {width:,} inputs are over the limit of {MAX_CELLS:,} "
                         "numbers: use fewer rows or columns")  # fmt: skip
    blocks = [column.as_network_sees(v).T for column, v in zip(columns, values, strict=True)]
    return np.ascontiguousarray(np.concatenate(blocks).T, float)


@dataclass(frozen=True)
class Schema:
    """What a network trained on a table must remember about it. It is `net.schema`."""

    features: tuple[Column, ...]
    targets: tuple[Column, ...]
    loss: str  # the name of a built-in loss
    columns: tuple[str, ...]  # all the training file's columns, in order
    has_header: bool = True
    decimal: str | None = None  # the training file's decimal mark, if it showed one

    decode = in_own_units = _retired

    @property
    def classes(self) -> tuple[str, ...]:
        return self.targets[0].categories

    @property
    def task(self) -> str:
        return "classification" if self.classes else "regression"

    @property
    def sizes(self) -> tuple[int, int]:
        """The network's numbers of inputs and outputs."""
        return sum(c.width for c in self.features), sum(c.width for c in self.targets)

    def estimates(self, Z: Array) -> Array:
        """The network's outputs as each class's share, or in the targets' own units."""
        if self.loss == "softmax_cross_entropy":
            Z = np.exp(Z - Z.max(axis=1, keepdims=True))
            Z /= Z.sum(axis=1, keepdims=True)
        elif self.loss == "sigmoid_cross_entropy":
            Z = np.exp(-np.logaddexp(0, -Z))
        return self.unscaled(Z)

    def unscaled(self, T: Array) -> Array:
        if self.classes:
            return T
        return T * [c.scale for c in self.targets] + [c.offset for c in self.targets]

    def answers(self, Z: Array, probabilities: bool = False) -> Array:
        """What `net.predict` gives for the network's outputs Z."""
        with np.errstate(all="ignore"):
            estimates = self.estimates(Z)
        if not (finite := np.isfinite(estimates).all(axis=1)).all():
            raise ValueError(f"the model's output for row {finite.argmin()} of X is not finite")
        if probabilities or not self.classes:
            return estimates
        # Whole numbers stay numbers, so that they compare equal to the table's own column.
        if all(re.fullmatch(r"(0|-?[1-9]\d{0,14})(\.0)?", name) for name in self.classes):
            return np.array([int(float(name)) for name in self.classes])[estimates.argmax(axis=1)]
        return np.array(self.classes, object)[estimates.argmax(axis=1)]
