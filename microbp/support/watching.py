"""What other code must know while a `Value`'s number is being watched, or written in bulk."""

import threading
from collections import deque
from collections.abc import Collection, Iterable
from contextvars import ContextVar
from itertools import chain
from typing import Any

from microbp.value import Value

DATA = vars(Value)["data"]  # the slot itself, which a tracer or a script's reader may have covered
tracer: ContextVar[Any] = ContextVar("tracer", default=None)  # set while this thread is traced
lending = threading.RLock()  # held while weights are lent or returned: see loans.py
_last_write = deque([object()], maxlen=1)  # a new token for each `all_at_once`


def all_at_once(*assignments: Iterable[None]) -> None:
    """Carry out assignments such as `map(setattr, …)`.

    No Python code runs between them, so neither Ctrl-C nor another thread can find them half done.
    """
    deque(chain(*assignments, map(_last_write.append, [object()])), maxlen=0)


def end_loans(values: Iterable[Value]) -> None:
    """Make sure that each holds its own number."""
    for v in values:
        v.data  # noqa: B018


def numbers_of(values: Collection[Value]) -> list[float]:
    """Each `.data`, with no `all_at_once` in between."""
    before, numbers = _last_write[0], [v.data for v in values]
    if _last_write[0] is before:
        return numbers
    with lending:
        end_loans(values)
        # `map` takes three times as long as the loop, but no other thread can cut in on it.
        return list(map(DATA.__get__, values))
