"""A twin for each of another engine's nodes, and the call that made the node."""

import io
import math
import random
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from typing import Any

from microbp.graph.engines.classes import gradient_in, number_in
from microbp.graph.engines.frames import Invocation, Place
from microbp.graph.engines.operators import Meaning
from microbp.ops import Op
from microbp.value import Value


class Twin(Value):
    """While the script runs it only notes what was done. `settle` gives it its op and slopes."""

    __slots__ = ("call", "inside", "kind", "moved_after", "node")

    def __init__(self, node: Any, number: float, call: "Call | None" = None) -> None:
        super().__init__(number)
        self.node = node  # None once the engine has let it go
        self.kind = type(node)
        self.call = call  # None for a leaf
        self.inside: Twin | None = None  # its twin within an operator that is made of others
        self.moved_after = -1  # the number of passes before `.data` was last seen to change
        if call is not None:
            self.operands = call.operands

    @property
    def rule(self) -> Op | None:
        """The op of its call, on all the call's operands: `self.op` shows x ** 2 as a square."""
        if self.op is not None and not self.op.built_in:
            return self.op
        return self.call.meaning.op if self.call and self.call.meaning else None


def with_insides(*outputs: Twin) -> list[Twin]:
    """The twins behind these in forward order, with those inside operators."""
    twins, seen = list(outputs), set(outputs)
    for twin in twins:
        for x in (*twin.operands, twin.inside):
            if type(x) is Twin and x not in seen:
                seen.add(x)
                twins.append(x)
    return sorted(twins, key=lambda twin: twin.order)


@dataclass(eq=False, slots=True)
class Call:
    """One use of an operator or a function that made a node. It can be made again."""

    name: str
    invocation: Invocation  # with twins in place of nodes
    operands: tuple[Any, ...]  # twins, and floats for constants
    numbers: tuple[float, ...]  # what the engine's nodes held
    result: float
    meaning: Meaning | None = None
    plain: bool = True  # whether it had no further arguments that may change its meaning
    index: int | None = None  # of the node, if the function returned several
    linked: bool = True  # whether the node is known to have been told of its operands
    handed: bool = False  # whether it was given its result, as a constructor is
    rounding: float = 1.0  # of its result, as a multiple of a Python float's
    dice: Any = None  # the state of `random` at its start

    @property
    def place(self) -> Place:
        code = self.invocation.code
        return Place(code.co_filename, code.co_firstlineno)

    def value_at(self, numbers: Sequence[float]) -> float:
        """What the engine computes from other numbers; NaN where it fails."""
        try:
            with self._again(numbers) as (result, _):
                number = number_in(result.data)
        except Exception:
            return math.nan
        return math.nan if number is None else number

    def slopes_alone(self, numbers: Sequence[float]) -> dict[Twin, float] | None:
        """The gradients that the engine gives its operands, in a graph of this call alone."""
        try:
            with self._again(numbers) as (result, nodes):
                before = {twin: gradient_in(node) or 0.0 for twin, node in nodes.items()}
                result.grad = 1.0  # which not every engine sees to
                result.backward()
                return {x: (gradient_in(node) or 0.0) - before[x] for x, node in nodes.items()}
        except Exception:
            return None

    @contextmanager
    def _again(self, numbers: Sequence[float]) -> Iterator[tuple[Any, dict[Twin, Any]]]:
        """Makes the call on new leaves. An operand that is no argument, such as a neuron's own
        weight, is lent the number instead."""
        wanted = {x: a for x, a in zip(self.operands, numbers, strict=True) if type(x) is Twin}
        nodes: dict[Twin, Any] = {}

        def stand_in(x: Any) -> Any:
            if type(x) is not Twin:
                return x
            if x not in nodes and (leaf := _new_leaf(x, wanted.get(x, x.data))) is not None:
                nodes[x] = leaf
            return nodes.get(x, x.node)

        dice = random.getstate() if self.dice else None
        with redirect_stdout(io.StringIO()), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a trial may overflow where the script does not
            invocation = self.invocation.replacing(stand_in)
            lent = {x: x.node.data for x in wanted if x not in nodes}
            try:
                for x in lent:
                    nodes[x] = x.node
                    x.node.data = wanted[x]
                if dice:
                    random.setstate(self.dice)
                result = invocation.run()
                yield result if self.index is None else result[self.index], nodes
            finally:
                for x, data in lent.items():
                    x.node.data = data
                if dice:
                    random.setstate(dice)


def _new_leaf(twin: Twin, number: float) -> Any:
    """A class for one op takes no number, but a class that it derives from may."""
    for kind in twin.kind.__mro__[:-1]:
        try:
            leaf = kind(number)
            if number_in(leaf.data) == number:
                if hasattr(leaf, "requires_grad"):
                    leaf.requires_grad = True
                return leaf
        except Exception:
            continue
    return None
