"""Pickling and copying of graphs, at any depth.

`pickle` and `deepcopy` recurse into whatever they have not met yet. So a node first hands over
its unmet ancestors, oldest first, and each of those finds its own inputs done already.
"""

import copyreg
import sys
import threading
import weakref
from importlib import import_module
from types import ModuleType
from typing import Any

from microbp import backward
from microbp.support.operand import Op
from microbp.support.user_ops import USER_OPS, find_op
from microbp.value import Value

_local = threading.local()


class _Met(set[Value]):
    """The nodes handed to the pickler at work. Only that pickler's memo keeps this alive."""

    stored = False

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        if self.stored:  # a memo stores an object once, so this is another pickler
            self.clear()
        self.stored = True
        return tuple, ()


def _reduce_value(v: Value) -> tuple[Any, ...]:
    met = _local.met() if hasattr(_local, "met") else None
    if met is None:
        met = _Met()
        _local.met = weakref.ref(met)
    ancestors = []
    if v not in met:
        ancestors = [x for x in backward.topological(v, stop=met.__contains__) if x not in met]
        met.update(ancestors)
    fields = v.data, v.grad, v.op, v.operands, v.numbers, v.slopes, v.label, v.role, v.place
    return _restore, (met, ancestors[:-1], *fields)


def _restore(met: Any, ancestors: Any, *fields: Any) -> Value:
    v = Value(0.0)
    v.data, v.grad, v.op, v.operands, v.numbers, v.slopes, v.label, v.role, v.place = fields
    return v


def _reduce_op(op: Op) -> tuple[Any, ...]:
    if not op.built_in and USER_OPS.get(op.name) is not op:
        raise ValueError(f"op {op.name!r} has been defined again since: rebuild with the new one")
    return find_op, (op.name, op.built_in)


copyreg.pickle(Value, _reduce_value)
copyreg.pickle(Op, _reduce_op)


# Pickles from microbp 0.1 name the things below, and keep a node in another form.


def _rebuild(met: Any, ancestors: Any, fields: tuple[Any, ...], notes: tuple[Any, ...]) -> Value:
    """They lack the operands' numbers. Those are taken as stored, if they give the node's value."""
    op, data, a, by_a, b, by_b = fields
    operands, slopes = (b, by_b) if a is None else ((a, b), (by_a, by_b))
    if a is not None:
        operands, slopes = operands[: len(op.partials)], slopes[: len(op.partials)]
    numbers = tuple(float(getattr(x, "data", x)) for x in operands)
    if op is not None and repr(op.value(numbers)) != repr(data):
        numbers = ()
    return _restore(
        met, (), data, notes[0], op, tuple(operands), numbers, tuple(slopes), *notes[1:]
    )


class _Moved(ModuleType):
    home: str

    def __getattr__(self, name: str) -> Any:
        if name not in ("_rebuild", "find_op", "History"):
            raise AttributeError(name)
        return getattr(import_module(self.home), name)


vars(backward)["CLOSED"] = None
for _old, _home in [
    ("microbp.copying", __name__),
    ("microbp.user_ops", __name__),
    ("microbp.nn.training", "microbp.training.history"),
]:
    sys.modules[_old] = _moved = _Moved(_old)
    _moved.home = _home
