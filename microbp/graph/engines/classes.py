"""The classes of another engine's nodes: how to know one, read it, and listen to it."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from numbers import Number, Real
from types import FunctionType
from typing import Any

from microbp.graph.engines.operators import meaning


def number_in(x: Any) -> float | None:
    """What a `.data` or a `.grad` holds, if that is one real number."""
    if type(x) is float:
        return x
    if isinstance(x, Real) or (getattr(x, "shape", None) == () and _is_real(x)):
        return float(x)
    return None


def _is_real(array: Any) -> bool:
    return getattr(array.dtype, "kind", "?") in "biuf"


def gradient_in(node: Any) -> float | None:
    """A `.grad` of None counts as 0. An engine with higher derivatives keeps a node there."""
    grad = getattr(node, "grad", None)
    if grad is None:
        return 0.0
    return number_in(grad.data if hasattr(grad, "backward") else grad)


class NodeClasses:
    def __init__(self) -> None:
        self.known: set[type] = set()
        self.packages: set[str] = set()  # where an installed engine's functions are
        self._contents: dict[type, list[int]] = {}  # of each class and its bases, as last seen

    def admit(self, x: Any) -> bool:
        """Whether this new object is a node. Its class may get `backward` only later."""
        kind = type(x)
        if kind not in self.known:
            try:
                if not _is_node(x):
                    return False
            except Exception:  # it has no `.data`, or a property fails while it is half made
                return False
            self.known.add(kind)
            for base in kind.__mro__:
                if (package := base.__module__.partition(".")[0]) not in sys.stdlib_module_names:
                    self.packages.add(package)
                    self._contents[base] = []
        return True

    def name_methods(self) -> None:
        """Make each operator's code bear the name that it is called by.

        A running frame shows only its code, which a lambda, an alias such as `__rsub__ = __sub__`
        and the methods from one factory all leave nameless or share.
        """
        for kind, contents in self._contents.items():
            if list(map(id, vars(kind).values())) != contents:
                for name, f in list(vars(kind).items()):
                    unnamed = isinstance(f, FunctionType) and f.__code__.co_name != name
                    if unnamed and _is_telling(name):
                        if _is_telling(f.__code__.co_name):  # it must keep its other name too
                            setattr(kind, name, f := _copy(f))
                        f.__code__ = f.__code__.replace(co_name=name)
                contents[:] = map(id, vars(kind).values())

    @contextmanager
    def listening(self, method: str, listener: Callable[[Any, str], None]) -> Iterator[None]:
        """Tell `listener` the node and the attribute's name, at each call of `__setattr__` or of
        `__getattribute__`."""

        def announcing(real: Callable[..., Any]) -> Callable[..., Any]:
            def announce(node: Any, name: str, *value: Any) -> Any:
                listener(node, name)
                return real(node, name, *value)

            return announce

        own = {kind: vars(kind).get(method) for kind in self.known}
        for kind, real in [(kind, getattr(kind, method)) for kind in own]:
            setattr(kind, method, announcing(real))
        try:
            yield
        finally:
            for kind, real in own.items():
                if real is None:
                    delattr(kind, method)
                else:
                    setattr(kind, method, real)


def _is_node(x: Any) -> bool:
    """A trainer may have `.data` and a `backward` too. A tensor is let in, to be refused."""
    if isinstance(data := x.data, Number):
        return hasattr(x, "grad") or hasattr(x, "backward")
    return hasattr(data, "shape") and hasattr(x, "grad")


def _is_telling(name: str) -> bool:
    return name == "backward" or meaning(name) is not None


def _copy(f: FunctionType) -> FunctionType:
    copy = FunctionType(f.__code__, f.__globals__, f.__name__, f.__defaults__, f.__closure__)
    copy.__kwdefaults__ = f.__kwdefaults__
    vars(copy).update(vars(f))
    return copy


def replaced(x: Any, replace: Callable[[Any], Any], depth: int = 3) -> Any:
    """A copy of nested lists, tuples, sets and dicts, with `replace` applied to what they hold."""
    kind = type(x)
    if depth and kind in (list, tuple, set, frozenset):
        return kind(replaced(item, replace, depth - 1) for item in x)
    if depth and kind is dict:
        return {replace(key): replaced(item, replace, depth - 1) for key, item in x.items()}
    return replace(x)


def attributes(node: Any) -> Iterable[Any]:
    slots = (name for kind in type(node).__mro__ for name in getattr(kind, "__slots__", ()))
    return [*getattr(node, "__dict__", {}).values(), *(getattr(node, s, None) for s in slots)]
