"""Whether a function draws random numbers. Two runs may agree by chance, so this asks the
generators themselves.
"""

import gc
import pickle
import random
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from microbp.value import Value

MAX_SEARCHED = 20_000  # objects
_PLAIN = (Value, float, int, str, bytes, ModuleType, CodeType)


def generators_of(f: Any) -> list[Any]:
    """The generators that `f` can reach through its closures, objects and global names."""
    numpy = sys.modules.get("numpy.random")
    kinds = (random.Random, numpy.Generator, numpy.RandomState) if numpy else random.Random
    found, seen, todo = [], {id(f)}, [f]
    for x in todo:  # the list grows as we walk it
        if isinstance(x, kinds):
            found.append(x)
        elif len(todo) < MAX_SEARCHED:
            fresh = {id(p): p for p in _parts(x) if id(p) not in seen and not isinstance(p, _PLAIN)}
            seen.update(fresh)
            todo += fresh.values()
    return found


def _is_library(module: object) -> bool:
    """These keep no generator but the two that `states` always reads."""
    package = str(module).partition(".")[0]
    return package in ("microbp", "numpy") or package in sys.stdlib_module_names


def _parts(x: Any) -> Iterator[Any]:
    if isinstance(x, type) and _is_library(x.__module__):
        return
    if isinstance(x, (list, tuple)) and x and isinstance(x[0], Value) and isinstance(x[-1], Value):
        return
    if not isinstance(x, FunctionType):
        yield from gc.get_referents(x)
        return
    yield from (x.__closure__, x.__defaults__, x.__kwdefaults__, vars(x))
    if not _is_library(x.__globals__.get("__name__")):
        names = set(_names(x.__code__))
        used = [x.__globals__[name] for name in names & x.__globals__.keys()]
        modules = [
            vars(module)
            for module in used
            if isinstance(module, ModuleType) and not _is_library(module.__name__)
        ]
        yield from used + [module[name] for module in modules for name in names & module.keys()]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def states(generators: list[Any]) -> list[Any]:
    """Theirs, and those of `random` and `np.random`. The system's has none, and never repeats."""
    numpy = sys.modules.get("numpy.random")
    return [
        random.getstate(),
        numpy and pickle.dumps(numpy.get_state(legacy=False)),
        *(
            g.random() if isinstance(g, random.SystemRandom) else pickle.dumps(g)
            for g in generators
        ),
    ]
