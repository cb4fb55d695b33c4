"""Pickling and copying of graphs, at any depth.

`pickle` and `deepcopy` recurse into whatever they have not met yet. So a node first hands over
its unmet ancestors, oldest first, and each of those finds its own inputs done already.
"""

from __future__ import annotations

import copyreg
import threading
import weakref
from typing import Any

from microbp.backward import age
from microbp.ops import OPS, Op
from microbp.support.user_ops import USER_OPS, find_op
from microbp.value import Value, node

_local = threading.local()


class _Met(set[Value]):
    """The nodes handed to the pickler at work. Only that pickler's memo keeps this alive."""

    stored = False

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        if self.stored:  # a memo stores an object once, so this is another pickler
            self.clear()
        self.stored = True
        return tuple, ()


def _reduce_value(value: Value) -> tuple[Any, ...]:
    met = _local.met() if hasattr(_local, "met") else None
    if met is None:
        met = _Met()
        _local.met = weakref.ref(met)
    unmet = [] if value in met else [value]
    for x in unmet:
        fresh = set(x.inputs) - met
        met |= fresh
        unmet += fresh
    fields = (value.op, value.data, value._a, value._da, value._b, value._db)
    notes = (value.grad, value.label, value.role, value.place)
    return _rebuild, (met, sorted(unmet[1:], key=age), fields, notes)


def _rebuild(met: Any, ancestors: Any, fields: tuple[Any, ...], notes: tuple[Any, ...]) -> Value:
    value = node(*fields)
    value.grad, value.label, value.role, value.place = notes
    return value


def _reduce_op(op: Op) -> tuple[Any, ...]:
    built_in = OPS.get(op.name) is op
    if not built_in and USER_OPS.get(op.name) is not op:
        raise ValueError(f"op {op.name!r} has been defined again since: rebuild with the new one")
    return find_op, (op.name, built_in)


copyreg.pickle(Value, _reduce_value)
copyreg.pickle(Op, _reduce_op)
