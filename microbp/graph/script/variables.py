"""The nodes that a script still holds, each with the way to it, such as ws[2] or layer.b."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from types import FrameType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from microbp.graph.script.lines import is_array_of_objects, is_users
from microbp.value import Value

MAX_SEARCHED = 1_000_000  # objects
_PLAIN = {float, int, str, bool, type(None)}


def held_nodes(frames: Iterable[FrameType], value_of: Callable[[Any], Any]) -> dict[Value, str]:
    scopes = [scope for frame in frames for scope in (frame.f_locals, frame.f_globals)]
    variables = [
        item
        for scope in {id(scope): scope for scope in scopes}.values()
        for item in scope.items()
        if isinstance(item[0], str) and item[0][:2] != "__"
    ]
    found, leftovers = _search(variables, value_of)
    # A notebook keeps its cells' results in _, _5 and the like.
    kept = [(name, x) for name, x in variables if id(x) not in leftovers and name[:1] != "_"]
    return found if len(kept) == len(variables) else found | _search(kept, value_of)[0]


def _search(
    variables: list[tuple[str, Any]], value_of: Callable[[Any], Any]
) -> tuple[dict[Value, str], set[int]]:
    """The best way to each node, and the ids of what variables seem to hold only by chance.

    Such is a loop's last item: no other in its list has a variable of its own. A node that is
    an object's attribute, such as neuron.b, may be the last of `parameters()`.
    """
    own = {id(x) for _, x in variables}
    best: dict[Value, tuple[tuple[bool, int], str]] = {}
    leftovers, seen = set[int](), dict[int, Any]()
    todo = deque((name, x, 0) for name, x in variables)
    while todo and len(seen) < MAX_SEARCHED:
        name, x, siblings = todo.popleft()
        if isinstance(x := value_of(x), Value):
            # layer.w[0] and table[2][5] both say more than params[7].
            rank = bool(siblings) and ("." not in name or ".params[" in name), siblings
            if x not in best or rank < best[x][0]:
                best[x] = rank, name
        elif type(x) not in _PLAIN and id(x) not in seen:
            seen[id(x)] = x
            parts = list(islice(_parts(name, x), MAX_SEARCHED))
            todo += ((way, part, len(parts)) for way, part in parts)
            named = {id(part): part for _, part in parts if id(part) in own}
            if not isinstance(x, (list, tuple, dict, deque)):
                leftovers.update(k for k in named if isinstance(value_of(named[k]), Value))
            elif len(named) == 1 < len(parts):
                leftovers.update(named)
    return {v: name for v, (_, name) in best.items()}, leftovers


def _parts(name: str, x: Any) -> Iterator[tuple[str, Any]]:
    if is_array_of_objects(x):
        x = x.tolist()
    if isinstance(x, (list, tuple, set, frozenset, deque)):
        if not _PLAIN.issuperset(map(type, x)):  # a data set is passed over quickly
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
    """Whether this is a module, class or object of the script's, or a network or optimizer.

    Another library's network, such as micrograd's, is known by its `parameters` method.
    """
    if isinstance(x, ModuleType):
        return is_users(vars(x).get("__file__") or "")
    if callable(getattr(type(x), "parameters", None)):
        return True
    home = (x if isinstance(x, type) else type(x)).__module__
    file = getattr(sys.modules.get(home), "__file__", None)
    if file is None:  # a notebook and a prompt have none
        return home == "__main__"
    return home.startswith("microbp.nn") or is_users(file)
