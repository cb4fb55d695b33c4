"""What other code must know while a `Value`'s number is being watched, or written in bulk."""

from collections import deque
from collections.abc import Iterable
from contextvars import ContextVar
from itertools import chain
from typing import Any

from microbp.value import Value

DATA = vars(Value)["data"]  # the slot itself, which a tracer or a script's reader may have covered
tracer: ContextVar[Any] = ContextVar("tracer", default=None)  # set while this thread is traced


def all_at_once(*assignments: Iterable[None]) -> None:
    """Carry out assignments such as `map(setattr, …)`.

    No Python code runs between them, so neither Ctrl-C nor another thread can find them half done.
    """
    deque(chain(*assignments), maxlen=0)


def numbers_of(values: Iterable[Value]) -> list[float]:
    """Each `.data`, all read at one instant."""
    return [v.data for v in values] if tracer.get() else list(map(DATA.__get__, values))
