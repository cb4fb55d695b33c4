"""How one rule runs on floats, on `Value`s and on the compiler's symbols."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from numbers import Real
from typing import Any, TypeVar

Rule = Callable[..., Any]
R = TypeVar("R", bound=Rule)
OPS: dict[str, Op] = {}


class Operand:
    """Anything but a plain number that rules run on. An op that meets one calls its `apply`."""

    __slots__ = ()

    def apply(self, op: Op, operands: Sequence[Any]) -> Any:
        raise NotImplementedError


class Op:
    """An operation. Call it on numbers for a number, or on `Value`s for a new node."""

    def __init__(
        self,
        name: str,
        forward: Rule,  # inputs -> y
        *partials: Rule,  # one for each input: (inputs, y) -> ∂y/∂input
        formula: str = "",  # for display: "value; ∂y/∂a; ∂y/∂b", as a textbook writes them
        domain: str = "",  # what the inputs must satisfy, in words
        corner: Rule | None = None,  # inputs -> a number that is 0 at a corner or a jump
        gates: Sequence[Rule] = (),  # one for each input: inputs -> whether nothing passes back
        lists: int = 0,  # 1 or 2 leading inputs may be lists of one length
        table: dict[str, Op] = OPS,
    ) -> None:
        self.name, self.forward, self.partials = name, forward, partials
        self.formula, *self.partial_formulas = formula.split("; ")
        self.domain, self.corner, self.gates, self.lists = domain, corner, gates, lists
        table[name] = self

    @property
    def built_in(self) -> bool:
        return OPS.get(self.name) is self

    def __call__(self, *operands: Any) -> Any:
        if not self.lists and len(operands) != len(self.partials):
            raise TypeError(f"{self.name} takes {len(self.partials)} input(s), not {len(operands)}")
        numbers: Sequence[Any] = operands
        for x in operands:
            if type(x) is not float:
                if isinstance(x, Operand):
                    return x.apply(self, operands)
                numbers = ()
        if not numbers and self.takes_arrays(operands):
            return self.elementwise(operands)
        numbers = numbers or list(map(as_float, operands))
        return self.value(numbers) if self.lists else self.forward(*numbers)

    def takes_arrays(self, operands: Sequence[Any]) -> bool:
        return not self.lists and any(getattr(x, "ndim", 0) for x in operands)

    def elementwise(self, operands: Sequence[Any]) -> Any:
        import numpy as np

        with np.errstate(all="ignore"):  # an op's NaN is no error
            result = np.frompyfunc(self, len(operands), 1)(*operands)
        return (
            result
            if any(isinstance(y, Operand) for y in np.ravel(result))
            else result.astype(float)
        )

    def value(self, operands: Sequence[Any]) -> Any:
        return self.forward(*(self.split(operands) if self.lists else operands))

    def slopes(self, operands: Sequence[Any], y: Any) -> list[Any]:
        """∂y/∂operand for each operand, leaving gates aside."""
        if not self.lists:
            return [partial(*operands, y) for partial in self.partials]
        inputs, slopes = self.split(operands), list[Any]()
        for i, partial in enumerate(self.partials):
            slopes += partial(*inputs, y) if i < self.lists else [partial(*inputs, y)]
        return slopes

    def closed(self, operands: Sequence[Any]) -> list[Any]:
        """Whether each operand's gate is closed."""
        return [gate(*operands) for gate in self.gates] if self.gates else [False] * len(operands)

    def split(self, operands: Sequence[Any]) -> Sequence[Any]:
        """A flat sequence of operands as the rules take it: (ws, xs, bias) for `dot`."""
        if not self.lists:
            return operands
        n = (len(operands) - len(self.partials) + self.lists) // self.lists
        lists = [operands[:n], operands[n : 2 * n]][: self.lists]
        return [*lists, *operands[self.lists * n :]]

    def __repr__(self) -> str:
        return self.name


def where(condition: Any, a: Any, b: Any) -> Any:
    """`a` where the condition holds, else `b`. The side not taken gets no gradient."""
    if type(condition) is bool:
        return a if condition else b
    return OPS["where"](condition, a, b)


def as_float(x: Any) -> float:
    """A Python or NumPy real number as a plain float."""
    if type(x) is float:
        return x
    if isinstance(x, Operand) and hasattr(x, "grad"):
        raise TypeError("expected a number, but this is a Value already: use it as it is, or write "
                        "v.detach(). A .data must hold a plain number, such as v.data")  # fmt: skip
    if isinstance(x, (float, int, Operand, Real)):
        return float(x)  # type: ignore[arg-type]
    if getattr(x, "shape", None) == () and x.dtype.kind in "biuf":
        if getattr(x, "mask", False):
            raise TypeError("expected a number, not a masked one: fill it in first")
        return float(x)
    advice = "write float(text)" if isinstance(x, str) else "write one Value for each real number"
    raise TypeError(f"expected a real number, not {type(x).__name__} {x!r:.40}: {advice}")


def also_for_arrays(record: R) -> R:
    """Where `record` refuses an operand for being an array, apply the op to each element."""

    @wraps(record)
    def general_record(op: Op, *operands: Any) -> Any:
        try:
            return record(op, *operands)
        except TypeError:
            if not op.takes_arrays(operands):
                raise
        return op.elementwise(operands)

    return general_record  # type: ignore[return-value]
