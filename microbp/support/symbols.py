"""`Symbol`: an operand other than a `Value` that has all of Python's operators."""

from typing import Any

from microbp import ops
from microbp.support.operand import Op, Operand, Rule


def _method(op: Op) -> Rule:
    return lambda self, *other: self.apply(op, (self, *other))


def _methods(op: Op) -> tuple[Rule, Rule]:
    """For the symbol on the left, and on the right."""
    return _method(op), lambda self, other: self.apply(op, (other, self))


class Symbol(Operand):
    """An operand whose every operator calls `apply`. The compiler runs the rules on these."""

    __slots__ = ()
    __add__, __radd__ = _methods(ops.add)
    __sub__, __rsub__ = _methods(ops.subtract)
    __mul__, __rmul__ = _methods(ops.multiply)
    __truediv__, __rtruediv__ = _methods(ops.divide)
    __pow__, __rpow__ = _methods(ops.power)
    __and__, __rand__ = _methods(ops.both)
    __or__, __ror__ = _methods(ops.either)
    __lt__, __le__ = _method(ops.less), _method(ops.at_most)
    __gt__, __ge__ = _method(ops.greater), _method(ops.at_least)
    __eq__, __ne__ = _method(ops.equal), _method(ops.unequal)
    __neg__, __abs__ = _method(ops.negate), _method(ops.absolute)
    __hash__ = object.__hash__

    def __pos__(self) -> Any:
        return self
