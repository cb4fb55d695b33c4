"""Runs a function on real numbers, and sees every way in which one of them could leave the graph.

While any function is traced, four of `Value`'s attributes are replaced. They act only in the
traced thread, and no number is ever hidden or changed, so other code notices nothing.
"""

import opcode
import sys
import threading
from collections.abc import Callable, Sequence
from contextvars import copy_context
from typing import Any, NoReturn

from microbp import ops
from microbp.backward import topological
from microbp.support.watching import DATA, tracer
from microbp.value import Value, record

MAX_OPERATIONS = 2_000_000
_LOANS = "microbp.support.loans"  # it only passes a read on
_ENGINE = ("microbp.value", "microbp.support.shortcuts")  # these read a number to record an op
_STORES = {
    opcode.opmap[name] for name in ("STORE_SUBSCR", "BUILD_MAP", "MAP_ADD", "BUILD_SET", "SET_ADD")
}
BRANCHES = (
    "this function branches on, or reads the number inside, an input or a weight, so it cannot be "
    "compiled: write where(condition, a, b) in place of `if`, maximum(a, b) in place of max, and "
    "v.detach() in place of v.data"
)
LOOKS_UP = (
    "this function looks up an input, or a node made from one, in a dict or a set, so it cannot be "
    "compiled. To go by its number, write take(rows, v) or where(v == 1, a, b); to go by the node, "
    "use id(v) as key"
)
WRITES = "this function changes a Value's .data, so it cannot be compiled: do that in on_epoch"


class Watch:
    """One run. The function may compute with `variables`, but not look inside them."""

    def __init__(self, start: int, variables: set[Value]) -> None:
        self.start, self.variables = start, variables
        self.read: dict[Value, None] = {}  # the older Values that it looked into, as an ordered set
        self.probabilities: list[Value] = []  # the targets that a loss needs between 0 and 1
        self.indices: list[tuple[Value, int, str]] = []  # with how many rows or classes there are
        self.masks: dict[Value, float] = {}  # dropout's factors, each with its p
        self._looked_up: set[int] = set()
        self._stored: set[int] = set()
        self._refusal: Exception | None = None
        self._made = 0

    def run(self, f: Callable[..., Any], arguments: Sequence[Any]) -> Any:
        def watched() -> Any:
            tracer.set(self)
            return f(*arguments)

        try:
            _cover(self, True)
            result = copy_context().run(watched)
            _cover(self, False)
        except BaseException:  # unlike `finally`, this also mends a Ctrl-C during the line above
            _cover(self, False)
            raise
        if self._refusal:  # the function has caught it
            raise self._refusal
        if self._looked_up - self._stored:
            raise TypeError(LOOKS_UP)
        return result

    def new_mask(self, p: float) -> Value:
        mask = Value(1.0)
        self.variables.add(mask)
        self.masks[mask] = p
        return mask

    def _refuse(self, error: Exception) -> NoReturn:
        self._refusal = error
        raise error


def _get_data(v: Value) -> Any:
    number, watch = DATA.__get__(v), tracer.get()
    if watch is not None:
        caller: Any = sys._getframe(1)
        while (module := caller.f_globals.get("__name__")) == _LOANS:
            caller = caller.f_back
        if module not in _ENGINE or caller.f_code.co_name == "backward":
            if not watch.variables.isdisjoint(behind := topological(v)):
                watch._refuse(TypeError(BRANCHES))
            watch.read.update((x, None) for x in behind if x.order < watch.start)
    return number


def _set_data(v: Value, number: Any) -> None:
    if (watch := tracer.get()) is not None:
        if not hasattr(v, "grad"):  # a new node
            watch._made += 1
        elif v.op is not None or v.order < watch.start or v in watch.variables:
            watch._refuse(TypeError(WRITES))
        if watch._made > MAX_OPERATIONS:
            watch._refuse(ValueError(
                f"this function does too many operations: the limit for compiling is "
                f"{MAX_OPERATIONS:,}. Write its sums with dot or total, or use backward()"
            ))  # fmt: skip
    DATA.__set__(v, number)


def _hash(v: Value) -> int:
    """A node's hash is its identity, so a table of numbers would never find it."""
    if (watch := tracer.get()) is not None and v.order > watch.start:
        caller = sys._getframe(1)
        if not caller.f_globals.get("__name__", "").startswith("microbp."):
            stores = caller.f_code.co_code[caller.f_lasti] in _STORES
            (watch._stored if stores else watch._looked_up).add(v.order)
    return object.__hash__(v)


def _detach(v: Value) -> Value:
    """The trace must still know where the number comes from."""
    return record(ops.detach, v if tracer.get() else v.data)


def _get_partials(v: Value) -> Any:
    _get_data(v)  # a slope tells of the numbers too
    return _uncovered["partials"].fget(v)


_COVERS = {
    "data": property(_get_data, _set_data),
    "partials": property(_get_partials),
    "__hash__": _hash,
    "detach": _detach,
}
_uncovered: dict[str, Any] = {}
_watches: set[Watch] = set()
_lock = threading.Lock()


def _cover(watch: Watch, on: bool) -> None:
    with _lock:
        (_watches.add if on else _watches.discard)(watch)
        for name, cover in _COVERS.items():
            if vars(Value)[name] is not cover:
                _uncovered[name] = vars(Value)[name]
            setattr(Value, name, cover if _watches else _uncovered[name])
