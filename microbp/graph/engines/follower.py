"""Follows another engine's operators as the script runs, from outside and by tracing alone.

A call that returns a new node is an operation. If its name is an op's, as with `__sub__` or `tanh`,
it is one operation however it is written. Any other function is one only if it builds the node
itself; otherwise it is the script's own, and the operations inside it are what counts.
"""

import inspect
import math
import opcode
import os
import random
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

from microbp.backward import topological
from microbp.graph.engines.classes import NodeClasses, number_in
from microbp.graph.engines.frames import FunctionNames, Invocation, first_argument, package_of
from microbp.graph.engines.operators import Meaning, meaning
from microbp.graph.engines.registry import Registry
from microbp.graph.engines.twins import Call, Twin
from microbp.value import clock

Trace = Callable[[FrameType, str, Any], Any]
Ending = Callable[[BaseException | None], None]  # told that a backward() has returned, or raised

_OURS = os.path.join(Path(__file__).parents[2], "")
_COMPARISONS = ("__lt__", "__le__", "__gt__", "__ge__", "__bool__")
_ONLY_LOOK = ("__repr__", "__str__", "__format__", "__hash__", "__eq__", *_COMPARISONS)
_RESUMES = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


class Reading(NamedTuple):
    """The script took a node's number out of the graph."""

    twin: Twin
    number: float
    time: int
    chooses: bool  # by a comparison, max or min


class Follower:
    """Give `enter` to `sys.settrace`. `lines` is told of every frame that is not the engine's."""

    def __init__(
        self,
        lines: Trace,
        is_users: Callable[[str], bool],
        on_backward: Callable[[Twin, FrameType], Ending],
    ) -> None:
        self.classes = NodeClasses()
        self.twins, self._names = Registry(self.classes), FunctionNames()
        self.last_pass = 0  # when it ended
        self.readings: list[Reading] = []  # since then
        self.stranger: type | None = None  # a class with a `backward` that could not be followed
        self._lines, self._is_users, self._on_backward = lines, cache(is_users), on_backward
        self._depth = 0  # of operators that are running
        self.resting = False  # while the engine does anything but compute

    def note_reading(self, node: Any, chooses: bool) -> None:
        twin = self.twins.get(node)
        if twin is not None and not self._depth and not self.resting:
            number = number_in(object.__getattribute__(node, "data"))
            self.readings.append(Reading(twin, number or 0.0, next(clock), chooses))

    def enter(self, frame: FrameType, event: str, argument: Any) -> Any:
        code = frame.f_code
        if self.resting or code.co_filename.startswith(_OURS):
            return None
        name, known = code.co_name, self.classes.known
        if name == "backward" and not self._depth and (trace := self._backward(frame)):
            return trace
        if name == "__init__" and self._may_make_a_node(frame):
            is_node = type(first_argument(frame)) in known
            return self._follow(frame, None if is_node else self._lines)
        if known and name in _ONLY_LOOK and type(first_argument(frame)) in known:
            if name in _COMPARISONS:
                for x in frame.f_locals.values():
                    self.note_reading(x, chooses=True)
            return self._rest(frame, lambda error: None)
        if known and self._is_function(frame):
            return self._follow(frame, self._lines)
        if self._depth:
            return None
        trace = self._lines(frame, event, argument)
        return self._with_patches(trace) if trace and name == "<module>" else trace

    def _may_make_a_node(self, frame: FrameType) -> bool:
        kind = type(first_argument(frame))
        if kind in self.classes.known or hasattr(kind, "backward") or hasattr(kind, "grad"):
            return not any(base.__module__.startswith("microbp.") for base in kind.__mro__)
        sets = frame.f_code.co_names + frame.f_code.co_varnames
        return "grad" in sets and self._is_users(frame.f_globals.get("__file__") or "")

    def _is_function(self, frame: FrameType) -> bool:
        code = frame.f_code
        if code.co_flags & _RESUMES or not code.co_flags & inspect.CO_OPTIMIZED:
            return False
        if code.co_name.endswith("comp>"):  # a comprehension cannot be called again
            return False
        return code.co_name != "__init__" and (
            self._is_users(code.co_filename) or package_of(frame) in self.classes.packages
        )

    def _with_patches(self, trace: Trace) -> Trace:
        """Any line of a module may give a class a new method, as a notebook's cells do."""

        def advance(frame: FrameType, event: str, argument: Any) -> Any:
            nonlocal trace
            self.classes.name_methods()
            trace = trace(frame, event, argument) or trace
            return advance

        return advance

    # The backward pass

    def _backward(self, frame: FrameType) -> Trace | None:
        output = first_argument(frame)
        kind = type(output)
        if kind not in self.classes.known:
            if hasattr(kind, "backward") and not kind.__module__.startswith("microbp."):
                self.stranger = self.stranger or kind
            return None
        own = (getattr(vars(base).get("backward"), "__code__", None) for base in kind.__mro__)
        if hasattr(kind, "backward") and frame.f_code not in own:
            return None  # a function of the script's, which will call the method
        ending = self._on_backward(self.twins.twin(output), frame)

        def end(error: BaseException | None) -> None:
            ending(error)
            self.last_pass, self.readings = next(clock), []
            self.twins.end_pass()

        return self._rest(frame, end)

    def _rest(self, frame: FrameType, ending: Ending) -> Trace:
        """Follow nothing until this frame ends."""
        self.resting, frame.f_trace_lines, raised = True, False, None

        def trace(frame: FrameType, event: str, argument: Any) -> Any:
            nonlocal raised
            if event == "exception":
                raised = argument[1].with_traceback(argument[2])
            elif event == "return":  # which comes too when an exception leaves the frame
                self.resting = False
                last = opcode.opname[frame.f_code.co_code[frame.f_lasti]]
                ending(None if last.startswith("RETURN") else raised)
            return trace

        return trace

    # The forward pass

    def _follow(self, frame: FrameType, lines: Trace | None) -> Any:
        invocation = Invocation.of(frame)
        name = self._names.of(frame, invocation)
        if (meant := meaning(name)) and (call := self._named_call(name, meant, invocation)):
            return self._follow_operator(frame, call)
        if self._depth:
            return None
        start, readings = next(clock), len(self.readings)
        draws = lines and not set(frame.f_code.co_names).isdisjoint(random.__all__)
        dice = random.getstate() if draws else None
        inner = lines and lines(frame, "call", None)
        frame.f_trace_lines = bool(inner)

        def trace(frame: FrameType, event: str, result: Any) -> Any:
            nonlocal inner
            inner = inner and (inner(frame, event, result) or inner)
            if event == "return":
                for index, node in self._results(frame, invocation, result):
                    if call := self._claim(name, invocation, node, start, index):
                        call.dice = dice
                        del self.readings[readings:]
            return trace

        return trace

    def _named_call(self, name: str, meant: Meaning, invocation: Invocation) -> Call | None:
        """The call, if its arguments suit the op that its name stands for."""
        positional, keywords = invocation.arguments()
        known, arity = self.classes.known, len(meant.op.partials)
        terms = [
            x for x in (*positional, *keywords.values())
            if type(x) in known or number_in(x) is not None
        ]  # fmt: skip
        nodes = [type(x) in known for x in terms]
        if len(terms) < arity or not any(nodes) or any(nodes[arity:]):
            return None
        operands = tuple(
            [self.twins.twin(x) if type(x) in known else float(x) for x in terms[:arity]]
        )
        operands = operands[::-1] if meant.reflected else operands
        numbers = tuple([x.data if isinstance(x, Twin) else x for x in operands])
        invocation = invocation.replacing(self.twins.twin_if_node)
        return Call(name, invocation, operands, numbers, math.nan, meant, len(terms) == arity)

    def _follow_operator(self, frame: FrameType, call: Call) -> Trace:
        start, frame.f_trace_lines = next(clock), False
        self._depth += 1

        def trace(frame: FrameType, event: str, result: Any) -> Any:
            if event == "return":
                self._depth -= 1
                self.classes.admit(result)  # the leaves may all be of a subclass
                for index, node in self._results(frame, call.invocation, result):
                    if index is None:
                        self._end_operator(call, node, start)
            return trace

        return trace

    def _end_operator(self, call: Call, node: Any, start: int) -> None:
        inside = self.twins.get(node)
        if inside is not None and inside.order < start:  # it chose an operand, as max may
            twins = [x for x in call.operands if type(x) is Twin]
            if not call.name.startswith("__i"):
                self.readings += [Reading(x, x.data, start, True) for x in twins]
        elif inside is None or set(_sources(inside, start)) <= set(call.operands):
            twin = self.twins.new_twin(node, call)
            twin.inside = inside if inside is not None and inside.call else None

    def _results(
        self, frame: FrameType, invocation: Invocation, result: Any
    ) -> list[tuple[int | None, Any]]:
        """The nodes that a call has given, each with its index if they came as a list."""
        known = self.classes.known
        if invocation.makes:
            if not self.classes.admit(node := first_argument(frame)) or not hasattr(node, "data"):
                return []
            self.classes.name_methods()
            return [(None, node)]
        if type(result) in known:
            return [(None, result)]
        if type(result) in (list, tuple) and result and type(result[0]) in known:
            return [(i, x) for i, x in enumerate(result) if type(x) in known]
        return []

    def _claim(
        self, name: str, invocation: Invocation, node: Any, start: int, index: int | None
    ) -> Call | None:
        """Make the function the node's operation, if it built the node and was given others."""
        made = self.twins.get(node)
        if made is not None:
            if made.order < start or (made.call and not made.call.handed):
                return None
            if index is not None and not made.call:
                return None  # a list of new leaves
        given: list[Any] = []

        def collect(x: Any) -> Any:
            given.append(x := self.twins.twin_if_node(x) if x is not node else x)
            return x

        invocation = invocation.replacing(collect)
        parents = [] if made is None else _sources(made, start)
        operands = tuple(dict.fromkeys([*(x for x in given if type(x) is Twin), *parents]))
        if not operands:
            if made is None:
                self.twins.new_twin(node, None)
            return None
        call = Call(name, invocation, operands, tuple([x.data for x in operands]), math.nan)
        call.index = index
        self.twins.new_twin(node, call)
        call.handed = any(number_in(x) == call.result for x in given if type(x) is not Twin)
        told = made is not None and made.call is not None and made.call.linked
        call.linked = told or (call.handed and invocation.makes is not None)
        return call


def _sources(twin: Twin, start: int) -> list[Any]:
    """The nodes from before `start` that this one was computed from."""
    return [x for x in topological(twin, stop=lambda x: x.order < start) if x.order < start]
