"""What has been seen of the user's code, kept until a graph is frozen.

Nodes are known here only by their `order`, so the log keeps no graph alive. There is one log,
since there is one clock that numbers the nodes.
"""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import Any

from microbp.graph.code.scopes import Code, Scope, Variable
from microbp.value import Value

MAX_REMEMBERED = 1_000_000  # entries of each kind; past that, the older half is forgotten


class Log:
    def __init__(self) -> None:
        # Span i holds the nodes that are numbered between _starts[i] and _ends[i].
        self._starts, self._ends = array("q"), array("q")
        self._scopes, self._origins = list[Scope](), list[str]()
        self._variables: dict[int, list[Variable]] = {}
        self._names: dict[int, tuple[int, str]] = {}  # a call's depth, and its name for the node
        self._holders: dict[int, str] = {}
        self.held_now: Callable[[], dict[Value, str]] | None = None  # while a watch is open

    def made(self, start: int, end: int, scope: Scope, origin: str) -> None:
        self._starts.append(start)
        self._ends.append(end)
        self._scopes.append(scope)
        self._origins.append(origin)
        if len(self._ends) > MAX_REMEMBERED:
            for column in (self._starts, self._ends, self._scopes, self._origins):
                del column[: MAX_REMEMBERED // 2]
        for table in (self._variables, self._names):
            if len(table) > MAX_REMEMBERED:
                _halve(table)

    def result(self, order: int, variable: Variable) -> None:
        """The line that made this node has assigned it."""
        self._variables.setdefault(order, []).append(variable)

    def named(self, order: int, name: str, depth: int) -> None:
        """Of the variables that a node is assigned to, the outermost call's first one names it."""
        if order not in self._names or depth < self._names[order][0]:
            self._names[order] = depth, name

    def held(self, holders: Mapping[Value, str]) -> None:
        if len(self._holders) > MAX_REMEMBERED:
            _halve(self._holders)
        self._holders.update((v.order, name) for v, name in holders.items())

    def made_again(self, order: int, original: int) -> None:
        """The newest node repeats an earlier one, and so has its line and its variables."""
        if (i := self._span(original)) is not None:
            self.made(order - 1, order, self._scopes[i], self._origins[i])
            tables: tuple[dict[int, Any], ...] = self._variables, self._names
            for table in tables:
                if original in table:
                    table[order] = table[original]

    def _span(self, order: int) -> int | None:
        i = bisect_left(self._ends, order)
        return i if i < len(self._ends) and self._starts[i] < order else None

    def saw_any(self, values: Sequence[Value]) -> bool:
        """Whether any of these, which are in order, was made under watch."""
        if not self._ends or self._ends[-1] < values[0].order:
            return False
        return any(self._span(v.order) is not None for v in reversed(values))

    def origin(self, v: Value) -> str | None:
        return None if (i := self._span(v.order)) is None else self._origins[i]

    def holders(self, values: Sequence[Value]) -> dict[Value, str]:
        known = {v: self._holders[v.order] for v in values if v.order in self._holders}
        return known | self.held_now() if self.held_now else known

    def assigned(self, values: Sequence[Value]) -> dict[Value, str]:
        return {v: self._names[v.order][1] for v in values if v.order in self._names}

    def code(self, values: Sequence[Value], held: Mapping[Value, str]) -> Code | None:
        spans = [self._span(v.order) for v in values]
        made_in = tuple([None if i is None else self._scopes[i] for i in spans])
        scopes: dict[Scope, None] = {}
        for scope in dict.fromkeys(made_in):
            unmet = []
            while scope is not None and scope not in scopes:
                unmet.append(scope)
                scope = scope.parent
            scopes.update(dict.fromkeys(reversed(unmet)))
        if not scopes:
            return None
        known = self._variables
        variables = {i: tuple(known[v.order]) for i, v in enumerate(values) if v.order in known}
        holders = {i: held[v] for i, v in enumerate(values) if v.op is None and v in held}
        return Code(tuple(scopes), made_in, variables, holders)


def _halve(table: dict[int, Any]) -> None:
    for key in list(islice(table, len(table) // 2)):
        del table[key]


log = Log()
