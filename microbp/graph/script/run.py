"""Runs a script up to one of its calls of `backward()`, and freezes that pass."""

import os
import pkgutil
import runpy
import sys
import traceback
from collections.abc import Callable
from contextlib import ExitStack, redirect_stdout
from dataclasses import replace
from math import isnan
from types import FrameType
from typing import Any

from microbp.backward import gradients, topological
from microbp.graph.engines import Ending, Follower, TheirPass, Twin
from microbp.graph.graph import Graph
from microbp.graph.node import Node
from microbp.graph.roles import is_data
from microbp.graph.script.lines import LineTracer, is_users
from microbp.graph.script.run_on import RunOn, Stop
from microbp.graph.script.watched import freeze_watched
from microbp.graph.words import Words
from microbp.support.nan import first_nan
from microbp.support.text import counted, printable
from microbp.value import Value

_OWN_FRAMES = 12  # at most this many of runpy's and the tracer's are on the stack with the script's


def run_script(path: str, arguments: list[str], call: int | None) -> Graph:
    """The pass of the script's Nth `backward()`; given None, of the first that meets a NaN.

    What the script prints goes to standard error.
    """
    with open(path, "rb"):  # so that a missing file is told apart from the script's own errors
        script = _Script(call)
    try:
        script.run(path, arguments)
    except Stop:
        pass
    except (Exception, SystemExit) as error:
        diverged = getattr(error, "graph", None)  # as `fit` raises it
        if script.graph is None and isinstance(diverged, Value):
            print(printable(error), file=sys.stderr)
            return script.freeze(diverged, None)
        failed = not isinstance(error, SystemExit) or error.code
        if failed and script.graph is None and not script.refusal:
            raise ValueError(_failure(path, error)) from None

    if script.refusal:
        raise script.refusal
    if script.graph is not None:
        return replace(script.graph, updated=script.updated(script.graph))
    if script.calls:
        missed = "none met a NaN" if call is None else f"never reached call {call:,}"
        raise ValueError(f"{path} called backward() {counted(script.calls, 'time')}, and {missed}")
    if kind := script.follower.stranger:
        name = f"{kind.__module__}.{kind.__name__}".removeprefix("__main__.")
        raise ValueError(
            f"{path} calls the backward() of {name}, which microbp cannot follow. It follows "
            "scalar engines, not tensors or layers: a Python class whose __init__ sets .data, "
            "which is one number, and .grad"
        )
    raise ValueError(f"{path} ended without calling backward() on a node: add "
                     "loss.backward() where the pass should be shown")  # fmt: skip


class _Tracer(LineTracer):
    """It also follows the nodes of another engine."""

    def __init__(self, on_backward: Callable[[Twin, FrameType], Ending]) -> None:
        super().__init__()
        self.follower = Follower(self.enter, is_users, on_backward)
        self.value_of = self.follower.twins.value_of
        self._listening = ExitStack()

    def watch_data(self, on: bool) -> None:
        super().watch_data(on)
        self._listening.close()
        if on:
            listening = self.follower.classes.listening("__getattribute__", self._on_read)
            self._listening.enter_context(listening)

    def _on_read(self, node: Any, name: str) -> None:
        if name == "data" and self.running and is_users(sys._getframe(2).f_code.co_filename):
            self.follower.note_reading(node, self.running.statement.chooses)


class _Script:
    def __init__(self, call: int | None) -> None:
        self.call, self.calls = call, 0
        self.tracer, self.run_on = _Tracer(self._their_backward), RunOn()
        self.follower = self.tracer.follower
        self.graph: Graph | None = None
        self.refusal: ValueError | None = None  # why another engine's pass cannot be shown
        self._unfinished: Ending | None = None  # while that pass runs
        self._real_backward, self._undo = Value.backward, ExitStack()

    def run(self, path: str, arguments: list[str]) -> None:
        own = Value.backward, sys.argv, sys.path[:], sys.gettrace(), sys.getrecursionlimit()
        folder = os.path.dirname(os.path.abspath(path))
        neighbours = {module.name for module in pkgutil.iter_modules([folder])} - set(sys.modules)
        try:
            setattr(Value, "backward", lambda output: self._backward(output, sys._getframe(1)))  # noqa: B010
            sys.argv = [path, *arguments]
            sys.path.insert(0, folder)
            # The script gets as deep a stack as it would have by itself.
            sys.setrecursionlimit(own[4] + len(list(traceback.walk_stack(None))) + _OWN_FRAMES)
            with redirect_stdout(sys.stderr), self._undo:
                sys.settrace(self.follower.enter)
                runpy.run_path(os.path.abspath(path), run_name="__main__")
        finally:
            sys.settrace(own[3])
            sys.setrecursionlimit(own[4])
            self.tracer.watch_data(False)
            Value.backward, sys.argv, sys.path[:] = own[:3]  # type: ignore[method-assign]
            # The script's own modules, such as a viz.py, must not answer microbp's later imports.
            for name in [name for name in sys.modules if name.partition(".")[0] in neighbours]:
                del sys.modules[name]
            if self._unfinished:  # Python stops tracing when the tracer itself runs out of stack
                self._unfinished(sys.exc_info()[1] or RecursionError())

    def _backward(self, output: Value, caller: FrameType) -> None:
        wrapped = self.follower.resting  # in the backward() of a class that is built on Value
        if self.graph is not None or wrapped or not is_users(caller.f_code.co_filename):
            return self._real_backward(output)
        self.calls += 1
        if self.calls == self.call or (self.call is None and _meets_nan(output)):
            return self._arrive(output, caller)
        if isnan(output.data):
            graph = self.freeze(output, caller)
            first = Words(graph, "lecture").call(first_nan(graph.nodes))
            raise FloatingPointError(f"backward() from a NaN, which arose in {first}. "
                                     "To step through that pass, give --call nan")  # fmt: skip
        return self._real_backward(output)

    def _arrive(self, output: Value, caller: FrameType) -> None:
        sys.settrace(None)
        self.tracer.watch_data(False)
        self.graph = self.freeze(output, caller)
        try:
            self._real_backward(output)
        finally:  # if that raises, the script's handlers are watched too
            self._let_run_on(_users_frames(caller))

    def _their_backward(self, output: Twin, frame: FrameType) -> Ending:
        """Another engine's `backward()` has begun. What is returned is called at its end."""
        self.calls += 1
        if self.call not in (self.calls, None):
            return lambda error: None
        self.tracer.watch_data(False)
        theirs = TheirPass(self.follower, output, frame)
        frames = _users_frames(frame.f_back) if frame.f_back else []

        def end(error: BaseException | None) -> None:
            self._unfinished = None
            theirs.end(error)
            if self.call is None and not theirs.meets_nan:
                return
            if error is not None and not isinstance(error, Exception):
                raise error
            try:
                self.graph = theirs.graph(lambda twin: freeze_watched(twin, self.tracer, frames))
            except ValueError as refusal:
                self.refusal = refusal
            if error or self.refusal:
                raise Stop
            self._let_run_on(frames)

        self._unfinished = end
        return end

    def _let_run_on(self, frames: list[FrameType]) -> None:
        self.run_on = RunOn()
        on_line = self.run_on.on_line
        for frame in frames:
            frame.f_trace = on_line
        self._undo.enter_context(self.run_on.watching_engine(self.follower))
        self._undo.enter_context(self.run_on.watching())
        sys.settrace(lambda frame, *_: on_line if is_users(frame.f_code.co_filename) else None)

    def freeze(self, output: Value, caller: FrameType | None) -> Graph:
        return freeze_watched(output, self.tracer, _users_frames(caller) if caller else None)

    def updated(self, graph: Graph) -> frozenset[Node]:
        """An update reads the gradient. A leaf that is changed without that may be the next row."""
        changed = {v: graph.find(v) for v in self.run_on.changed if v.op is None and v in graph}
        by_gradient = [node for v, node in changed.items() if v in self.run_on.grad_read]
        return frozenset(by_gradient or [node for node in changed.values() if not is_data(node)])


def _users_frames(frame: FrameType) -> list[FrameType]:
    """The script's own frames, innermost first, without whatever is running the script."""
    frames = []
    for outer, _ in traceback.walk_stack(frame):
        if outer.f_code is _Script.run.__code__:
            break
        if is_users(outer.f_code.co_filename):
            frames.append(outer)
    return frames


def _meets_nan(output: Value) -> bool:
    return isnan(output.data) or any(map(isnan, gradients(topological(output)).values()))


def _failure(path: str, error: BaseException) -> str:
    what = f"{type(error).__name__}: {error}"
    frames = [f for f in traceback.extract_tb(error.__traceback__) if is_users(f.filename)]
    if not frames:
        return f"{path} cannot be run: {what}"
    where = f"{os.path.basename(frames[-1].filename)}, line {frames[-1].lineno}"
    return f"the script failed at {where}, with {what}\n  {frames[-1].line}"
