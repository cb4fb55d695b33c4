"""Spares tracing the op table's rules again for every function, while they cannot have changed."""

import sys
from types import BuiltinFunctionType, FunctionType
from typing import Any

from microbp.compiler.trace.rules import RuleTracer
from microbp.support import user_ops
from microbp.support.operand import OPS, Rule


def _rules() -> list[Rule]:
    return [rule for op in OPS.values() for rule in (op.forward, *op.partials, *op.gates)]


def _is_library_code(f: Any) -> bool:
    """A function from anywhere else may read a variable."""
    if isinstance(f, BuiltinFunctionType):
        return f.__module__ in ("math", "builtins")
    module = getattr(f, "__globals__", {}).get("__name__", "")
    if module == user_ops.__name__:  # it wraps a user's rule
        return False
    return module.startswith("microbp.") or module in sys.stdlib_module_names


def _functions() -> list[Rule]:
    """The table's rules, and the helpers beside them that they can call."""
    helpers = [f for names in _NAMESPACES for f in names.values() if type(f) is FunctionType]
    return _rules() + helpers


_NAMESPACES = list(
    {id(f.__globals__): f.__globals__ for f in _rules() if isinstance(f, FunctionType)}.values()
)
_FIRST_SEEN, _TRACER = _functions(), RuleTracer()
_CONSTANT = all(map(_is_library_code, _FIRST_SEEN))


def table_tracer() -> RuleTracer:
    """A tracer that gives the present rules of the ops in the table."""
    return _TRACER if _CONSTANT and _functions() == _FIRST_SEEN else RuleTracer()
