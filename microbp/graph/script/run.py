"""Runs a script up to one of its calls of `backward()`, and freezes that pass."""

import os
import pkgutil
import runpy
import sys
import traceback
from contextlib import ExitStack, redirect_stdout
from dataclasses import replace
from math import isnan
from types import FrameType

from microbp.backward import gradients, topological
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
        if script.graph is None and (not isinstance(error, SystemExit) or error.code):
            raise ValueError(_failure(path, error)) from None

    if script.graph is not None:
        return replace(script.graph, updated=script.updated(script.graph))
    if script.calls:
        missed = "none met a NaN" if call is None else f"never reached call {call:,}"
        raise ValueError(f"{path} called backward() {counted(script.calls, 'time')}, and {missed}")
    if engine := script.tracer.other_engine:
        raise ValueError(f"{path} calls the backward() of {engine}, which is another engine. "
                         "To step through it, build the loss from microbp's Value")  # fmt: skip
    raise ValueError(f"{path} ended without calling backward() on a microbp Value: add "
                     "loss.backward() where the pass should be shown")  # fmt: skip


class _Script:
    def __init__(self, call: int | None) -> None:
        self.call, self.calls = call, 0
        self.tracer, self.run_on = LineTracer(), RunOn()
        self.graph: Graph | None = None
        self._real_backward, self._undo = Value.backward, ExitStack()

    def run(self, path: str, arguments: list[str]) -> None:
        own = Value.backward, sys.argv, sys.path[:], sys.gettrace()
        folder = os.path.dirname(os.path.abspath(path))
        neighbours = {module.name for module in pkgutil.iter_modules([folder])} - set(sys.modules)
        try:
            setattr(Value, "backward", lambda output: self._backward(output, sys._getframe(1)))  # noqa: B010
            sys.argv = [path, *arguments]
            sys.path.insert(0, folder)
            with redirect_stdout(sys.stderr), self._undo:
                sys.settrace(self.tracer.enter)
                runpy.run_path(os.path.abspath(path), run_name="__main__")
        finally:
            sys.settrace(own[3])
            self.tracer.watch_data(False)
            Value.backward, sys.argv, sys.path[:] = own[:3]  # type: ignore[method-assign]
            # The script's own modules, such as a viz.py, must not answer microbp's later imports.
            for name in [name for name in sys.modules if name.partition(".")[0] in neighbours]:
                del sys.modules[name]

    def _backward(self, output: Value, caller: FrameType) -> None:
        if self.graph is not None or not is_users(caller.f_code.co_filename):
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
        self.run_on = RunOn()
        for frame in _users_frames(caller):
            frame.f_trace = self.run_on.on_line
        try:
            self._real_backward(output)
        finally:  # if that raises, the script's handlers are watched too
            self._undo.enter_context(self.run_on.watching())
            on_line = self.run_on.on_line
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
