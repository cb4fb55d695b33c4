"""Somebody's class: which ops it has, what they are built from, and what it makes of a graph."""

import inspect
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from microbp import ops
from microbp.backward import gradients, topological
from microbp.ops import Op
from microbp.testing.crashes import FAILURES, Crash, crash_of
from microbp.testing.engines.forms import OPERATORS, Form, all_forms, apply
from microbp.testing.findings import Unfit
from microbp.testing.graphs import Expression, smooth, try_op
from microbp.value import Value

_REFUSALS = (TypeError, AttributeError, AssertionError, NotImplementedError)  # how classes say no


@dataclass
class Trial:
    """One expression, run by both engines. The lists hold its variables, then its steps."""

    expression: Expression
    ours: list[Value]
    right: list[float]  # the gradients
    value: Any = None  # their J.data; or J itself, if it is no node
    is_node: bool = True
    grads: list[Any] = field(default_factory=list)  # empty unless their backward() returned
    forward_is_right: bool = False
    crash: Crash | None = None
    seeded: bool = False  # whether we set J.grad for them
    again: bool = False  # whether it was the second pass over these leaves

    @cached_property
    def wrong_leaves(self) -> list[int]:
        size = max(map(abs, self.right))  # flows this large may have cancelled
        leaves = range(len(self.expression.point) if self.grads else 0)
        return [i for i in leaves if not close(self.grads[i], self.right[i], size)]

    @property
    def failed(self) -> bool:
        return not self.grads or bool(self.wrong_leaves)


class Makeup(NamedTuple):
    """How a form's forward pass was seen to go."""

    calls: frozenset[Any]  # the methods of other ops that it called
    is_compound: bool  # whether it made nodes on the way to its result
    shares: bool  # whether it gave one node to several of those methods


def close(theirs: Any, ours: float, size: float) -> bool:
    """A gradient of None is one that nothing has reached."""
    try:
        miss = abs((0.0 if theirs is None else theirs) - ours)
        return bool(miss <= 1e-7 * abs(ours) + 1e-9 * size)
    except (TypeError, ValueError, OverflowError):
        return False


class Engine:
    def __init__(self, cls: Any) -> None:
        if not callable(cls):
            raise Unfit(f"check_engine takes the class itself, not {cls!r:.60}")
        self.cls, self.name = cls, getattr(cls, "__name__", "Engine")
        try:
            leaf = cls(2.0)
        except FAILURES as error:
            crash = "\n".join(crash_of(error).sentences)
            raise Unfit(f"{self.name}(2.0) should make a leaf. {crash}") from error
        if lacks := [a for a in ("data", "grad", "backward") if not hasattr(leaf, a)]:
            raise Unfit(f"{self.name}(2.0) has no .{lacks[0]}: an engine needs .data, .grad "
                            "and .backward()")  # fmt: skip
        self.type: Any = type(leaf)
        self.needs_seed = False  # once that is known, we set J.grad, to see the faults behind it
        self.trials = 0
        self.forms = [form for form in all_forms() if self._has(form)]
        if not self.forms:
            raise Unfit(f"{self.name} has no op to test: give it __add__ or __mul__ at least")

    # Its ops

    def method(self, form: Form) -> Any:
        """The function that does this form. Aliases, such as `__radd__ = __add__`, share one."""
        found = getattr(self.type, form.method, None)
        return found if inspect.isfunction(found) else form.method

    def _operands(self, form: Form) -> list[Any]:
        return [self.cls(2.0) if node else 3.0 for node in form.is_node]

    def _refusal(self, form: Form) -> BaseException | None:
        try:
            apply(form.op, self._operands(form))
        except FAILURES as error:
            if isinstance(error, MemoryError):
                raise
            return error if isinstance(error, _REFUSALS) else None
        return None

    def _has(self, form: Form) -> bool:
        """A method may refuse some kinds of operand. One that refuses them all has a fault."""
        if not callable(getattr(self.cls(2.0), form.method, None)):
            return False
        if (refusal := self._refusal(form)) is None:
            return True
        if isinstance(refusal, NotImplementedError) or form.op is ops.square:
            return False
        if form.op is ops.power and not form.is_reflected:
            return not all(form.is_node) and bool(self._refusal(Form(form.op, (True, True))))
        return all(form.is_node) or form.is_reflected or form.op not in OPERATORS

    def makeup(self, form: Form) -> Makeup:
        calls: list[tuple[Any, tuple[Any, ...]]] = []  # each with its operands, if it is innermost
        made = []

        def spy(method: Any) -> Callable[..., Any]:
            def call(*operands: Any, **options: Any) -> Any:
                calls.append((method, ()))
                count, result = len(calls), method(*operands, **options)
                if len(calls) == count:
                    calls[-1] = method, operands
                return result

            return call

        def count_node(node: Any, *arguments: Any, **options: Any) -> None:
            made.append(node)
            initialise(node, *arguments, **options)

        operands, initialise = self._operands(form), self.type.__init__
        methods = {other.method: self.method(other) for other in self.forms}
        with ExitStack() as spies:
            spies.enter_context(_patched(self.type, "__init__", count_node))
            for name, method in methods.items():
                if callable(method):
                    spies.enter_context(_patched(self.type, name, spy(method)))
            try:
                apply(form.op, operands)
            except FAILURES:
                made.clear()
        others = frozenset(method for method, _ in calls) - {self.method(form)}
        uses = Counter(id(x) for _, given in calls for x in given if isinstance(x, self.type))
        is_compound = len(set(map(id, made))) > 1 + form.is_node.count(False)
        return Makeup(others, is_compound, max(uses.values(), default=0) > 1)

    def can(self, node: Value, forms: Collection[Form] = ()) -> bool:
        """Whether the step is one of these forms, or of any that the class has, at mild numbers."""
        is_node = tuple(isinstance(x, Value) or node.op is ops.detach for x in node.operands)
        return (
            (node.op, is_node) in (forms or self.forms)
            and smooth(node)
            and all(abs(x) <= 30 for x in (node.data, *node.local_grads))
            and not (node.op is ops.power and node.numbers[0] == 0)
        )

    # Running it

    def run(self, e: Expression, again: bool = False, set_order: int = 1) -> Trial | None:
        """None if the case is unfair: it is near a corner, say, where conventions differ."""

        def fair(op: Op, operands: list[Any]) -> Value | None:
            return None if any(x is None for x in operands) else try_op(op, operands, self.can)

        ours = e.run(map(Value, e.point), fair)
        if ours[-1] is None:
            return None
        grads = gradients(topological(ours[-1]))
        trial = Trial(e, ours, [grads.get(v, 0.0) for v in ours])
        trial.seeded, trial.again = self.needs_seed, again
        self.trials += 1
        try:
            with self._sets_in_order(set_order):
                leaves = [self.cls(x) for x in e.point]
                if again:
                    cleared = leaves[0].grad
                    self._pass(trial, leaves)
                    for leaf in leaves:
                        leaf.grad = cleared
                self._pass(trial, leaves)
        except FAILURES as error:
            trial.crash = crash_of(error)
        return trial

    def _pass(self, trial: Trial, leaves: list[Any]) -> None:
        trial.grads = []
        *_, J = nodes = trial.expression.run(leaves, apply)
        trial.is_node = hasattr(J, "backward")
        trial.value = J.data if trial.is_node else J
        trial.forward_is_right = trial.is_node and close(J.data, trial.ours[-1].data, 1.0)
        if trial.forward_is_right:
            if self.needs_seed:
                J.grad = 1.0
            J.backward()
            trial.grads = [node.grad for node in nodes]

    @contextmanager
    def _sets_in_order(self, direction: int) -> Iterator[None]:
        """A set of nodes is ordered by their addresses, which differ from run to run."""
        if self.type.__hash__ is not object.__hash__:
            yield
            return
        serials: dict[int, tuple[int, Any]] = {}  # it holds each node, so that no id is reused

        def serial(node: Any) -> int:
            return serials.setdefault(id(node), (1023 + direction * len(serials), node))[0]

        with _patched(self.type, "__hash__", serial):
            yield


@contextmanager
def _patched(cls: type, name: str, replacement: Any) -> Iterator[None]:
    own = vars(cls).get(name)
    try:
        setattr(cls, name, replacement)
    except TypeError:  # a class that is written in C
        yield
        return
    try:
        yield
    finally:
        if own is None:
            delattr(cls, name)
        else:
            setattr(cls, name, own)
