"""Which twin stands for which of the engine's nodes."""

import gc
import math
from collections.abc import Iterator
from typing import Any

from microbp.graph.engines.classes import NodeClasses, number_in
from microbp.graph.engines.twins import Call, Twin

FEW = 200_000  # nodes that are kept without asking whether the engine still holds them


class Registry:
    """It goes by `id`, since a node may have no hash. A twin holds its node, so no id is reused."""

    def __init__(self, classes: NodeClasses) -> None:
        self.classes = classes
        self.passes = 0  # how many have ended
        self.unreadable: dict[Twin, Any] = {}  # the nodes whose `.data` is not one real number
        self._twins: dict[int, Twin] = {}
        self._most = FEW

    def __len__(self) -> int:
        return len(self._twins)

    def __iter__(self) -> Iterator[Twin]:
        return iter(self._twins.values())

    def get(self, node: Any) -> Twin | None:
        return self._twins.get(id(node))

    def value_of(self, x: Any) -> Any:
        """Its twin, if it has one; or else itself."""
        return self._twins.get(id(x), x)

    def twin(self, node: Any) -> Twin:
        """The node's twin, holding the node's present number. An unseen node is a leaf."""
        if (twin := self._twins.get(id(node))) is None:
            return self.new_twin(node, None)
        if (number := number_in(node.data)) is None:
            self.unreadable[twin] = node.data
        elif number != twin.data:
            twin.data, twin.moved_after = number, self.passes
        return twin

    def new_twin(self, node: Any, call: Call | None) -> Twin:
        number = number_in(node.data)
        twin = self._twins[id(node)] = Twin(node, math.nan if number is None else number, call)
        if number is None:
            self.unreadable[twin] = node.data
        elif call is not None:
            call.result = number
            call.rounding = 2.0**29 if getattr(node.data, "itemsize", 8) == 4 else 1.0
        return twin

    def twin_if_node(self, x: Any) -> Any:
        return self.twin(x) if type(x) in self.classes.known else x

    def end_pass(self) -> None:
        self.passes += 1
        if len(self._twins) > self._most:
            self._forget_the_dead()

    def _forget_the_dead(self) -> None:
        """A node may allow no weak reference. So let go of all, and see which are still there."""
        twins = self._twins
        for twin in twins.values():
            inner: Twin | None = twin
            while inner is not None:
                inner.node, inner = None, inner.inside
        gc.collect()
        self._twins = {}
        for x in gc.get_objects():
            if type(x) in self.classes.known and (inner := twins.get(id(x))) is not None:
                self._twins[id(x)] = inner
                while inner is not None:
                    inner.node, inner = x, inner.inside
        self._most = FEW + 2 * len(self._twins)
