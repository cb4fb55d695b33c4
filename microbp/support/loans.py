"""Weights whose numbers a compiled trainer holds, until somebody asks for one.

Copying a model's weights out of their `Value`s and back takes longer than an update does. So after
an update they are only marked as lent, by a change of class. The first use of any `.data` writes
them all back, and they are plain `Value`s again.

A change of class calls any audit hook, and so Ctrl-C may cut one short. The weights are therefore
marked before a loan opens and unmarked after it closes, when a mark makes no difference.
"""

import copyreg
from collections.abc import Callable, Iterable
from itertools import repeat
from typing import Any, Protocol

from microbp.support.watching import DATA, all_at_once, end_loans, lending
from microbp.value import Value


class Holder(Protocol):
    def numbers(self) -> Any:
        """An array with a row of weights, and a row for each part of the optimizer's state."""


class Loan:
    def __init__(self, weights: list[Value], keep_state: Callable[[Any], Iterable[None]]) -> None:
        """`keep_state` gives the assignments that return the optimizer's state to it."""
        self.weights, self._keep_state = weights, keep_state
        self.latest: Holder | None = None  # while the loan is open
        self._lent = type("Value", (_Lent,), {"__slots__": (), "loan": self})

    def renew(self, latest: Holder, *also: Iterable[None]) -> None:
        """From now on the weights read as `latest` says, and the other assignments are made."""
        with lending:
            note = map(setattr, [self], ["latest"], [latest])
            if self.latest is not None:
                all_at_once(note, *also)
            elif all(type(w) is Value for w in self.weights):
                all_at_once(self._become(self._lent), note, *also)
            else:  # a subclass must stay what it is, and another loan must end first
                end_loans(self.weights)
                all_at_once(*self._writes(latest), *also)

    def settle(self) -> None:
        with lending:
            if self.latest is not None:
                closed = map(setattr, [self], ["latest"], [None])
                all_at_once(*self._writes(self.latest), closed, self._become(Value))

    def _writes(self, holder: Holder) -> list[Iterable[None]]:
        rows = holder.numbers()
        state = self._keep_state([row.tobytes() for row in rows[1:]])
        return [map(DATA.__set__, self.weights, rows[0].tolist()), state]

    def _become(self, kind: type) -> Iterable[None]:
        return map(setattr, self.weights, repeat("__class__"), repeat(kind))


class _Lent(Value):
    __slots__ = ()
    loan: Loan

    def __new__(cls, *args: Any, **options: Any) -> Any:
        return Value(*args, **options)  # for code that says type(w)(0.0)

    def _settled(self) -> Value:
        with lending:
            if loan := getattr(self, "loan", None):  # another thread may have been quicker
                loan.settle()
                self.__class__ = Value  # type: ignore[assignment]
        return self

    @property
    def data(self) -> Any:
        return self._settled().data

    @data.setter
    def data(self, number: Any) -> None:
        self._settled().data = number

    def __reduce_ex__(self, protocol: Any) -> Any:
        return copyreg.dispatch_table[Value](self._settled())
