"""The nodes that a script still holds, each with the way to it, such as ws[2] or layer.b."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from types import FrameType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from microbp.graph.script.lines import is_users
from microbp.value import Value

MAX_SEARCHED = 1_000_000  # objects


def held_nodes(frames: Iterable[FrameType], value_of: Callable[[Any], Any]) -> dict[Value, str]:
    scopes = [scope for frame in frames for scope in (frame.f_locals, frame.f_globals)]
    todo = deque(item for scope in scopes for item in scope.items() if item[0][:2] != "__")
    # A plain variable may be a loop's leftover, so a place in a list or an object is preferred.
    plain = {v: name for name, x in reversed(todo) if isinstance(v := value_of(x), Value)}
    variables = {name for name, _ in todo}
    found: dict[Value, str] = {}
    seen: dict[int, Any] = {}
    while todo and len(seen) < MAX_SEARCHED:
        name, x = todo.popleft()
        if isinstance(x := value_of(x), Value):
            says_more = "." in name and ".params[" not in name and "." not in found.get(x, "")
            if name not in variables and (says_more or x not in found):
                found[x] = name  # layer.w[0] says more than params[7]
        elif not isinstance(x, (float, int, str)) and id(x) not in seen:
            seen[id(x)] = x
            todo += islice(_parts(name, x), MAX_SEARCHED)
    return plain | found


def _parts(name: str, x: Any) -> Iterator[tuple[str, Any]]:
    if type(x).__name__ == "ndarray" and x.dtype == object:
        x = x.tolist()
    if isinstance(x, (list, tuple, set, frozenset, deque)):
        yield from ((f"{name}[{i}]", item) for i, item in enumerate(x))
    elif isinstance(x, dict):
        yield from ((f"{name}[{key!r}]", item) for key, item in x.items())
    elif isinstance(x, FunctionType) and is_users(x.__code__.co_filename):
        for variable, cell in zip(x.__code__.co_freevars, x.__closure__ or (), strict=True):
            with suppress(ValueError):  # the variable has no value yet
                yield f"{name}.{variable}", cell.cell_contents
    elif isinstance(x, SimpleNamespace) or _is_users_or_ours(x):
        for key in [*getattr(x, "__dict__", ()), *getattr(type(x), "__slots__", ())]:
            if not key.startswith("__"):
                yield f"{name}.{key}", getattr(x, key, None)


def _is_users_or_ours(x: Any) -> bool:
    """Whether this is a module, class or object of the script's, or a network or optimizer."""
    if isinstance(x, ModuleType):
        return is_users(vars(x).get("__file__") or "")
    home = (x if isinstance(x, type) else type(x)).__module__
    return home.startswith("microbp.nn") or is_users(
        getattr(sys.modules.get(home), "__file__", None) or ""
    )
