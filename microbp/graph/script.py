"""The user's own script as SOURCE: it runs, unchanged, up to a call of `backward()`.

Nodes are numbered as they are made. So a tracer that reads the counter between the script's lines
knows each node's line, and the engine needs no hook that ordinary runs would pay for.
"""

from __future__ import annotations

import ast
import linecache
import os
import runpy
import sys
import traceback
from array import array
from bisect import bisect_left
from collections import Counter, deque
from contextlib import redirect_stdout
from functools import cache
from types import FrameType, ModuleType
from typing import Any

import microbp
from microbp.graph.graph import Record
from microbp.support.text import printable
from microbp.value import Value, tick

MAX_SEARCHED = 1_000_000  # objects looked through for names
_LIBRARIES = tuple(
    os.path.join(os.path.realpath(folder), "")
    for folder in (*microbp.__path__, os.path.dirname(os.__file__))
)


class _Arrived(BaseException):
    """Ends the script. It is no Exception, so that the script's own handlers let it pass."""


@cache
def _is_users(filename: str) -> bool:
    real = os.path.realpath(filename)
    return os.path.isfile(real) and not real.startswith(_LIBRARIES) and "-packages" not in real


@cache
def _assigned(filename: str) -> dict[int, list[str]]:
    """The variables that each line of a file assigns."""
    found: dict[int, list[str]] = {}
    for tree in ast.walk(ast.parse("".join(linecache.getlines(filename)))):
        if isinstance(tree, (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.NamedExpr)):
            for target in tree.targets if isinstance(tree, ast.Assign) else [tree.target]:
                for part in ast.walk(target):
                    if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store):
                        found.setdefault(part.lineno, []).append(part.id)
    return found


def _variables(frames: list[FrameType]) -> dict[Value, str]:
    """A name for each node that the frames' variables lead to, such as ws[2] or layer.b."""
    todo = deque(item for frame in frames for item in frame.f_locals.items())
    direct = {x: name for name, x in todo if isinstance(x, Value)}  # perhaps a loop's leftover
    found: dict[Value, str] = {}
    seen: set[int] = set()
    while todo and len(seen) < MAX_SEARCHED:
        name, x = todo.popleft()
        if isinstance(x, (float, int, str, type, ModuleType)) or id(x) in seen or name[:1] == "_":
            continue
        if isinstance(x, Value):
            if direct.get(x) != name:
                found.setdefault(x, name)
            continue
        seen.add(id(x))
        if isinstance(x, (list, tuple)):
            todo += ((f"{name}[{i}]", item) for i, item in enumerate(x[:MAX_SEARCHED]))
        elif isinstance(x, dict):
            todo += ((f"{name}[{key!r}]", item) for key, item in x.items())
        elif type(x).__name__ == "ndarray" and x.dtype == object:
            todo.append((name, x.tolist()))
        elif _is_users(getattr(sys.modules.get(type(x).__module__), "__file__", None) or ""):
            todo += ((f"{name}.{key}", item) for key, item in getattr(x, "__dict__", {}).items())
    return direct | found


class _Watch:
    """Notes which line makes which nodes, and which variable each is assigned to."""

    def __init__(self, call: int | None) -> None:
        self.call, self.calls = call, 0  # None waits for a NaN
        self.output: Value | None = None
        self.variables: dict[Value, str] = {}
        self.stack: list[tuple[str, int]] = []  # the line that each of the user's frames is on
        self.counter = tick()
        self.ends, self.lines = array("q"), list[tuple[str, int]]()  # nodes below ends[i]: lines[i]
        self.named, self.depths, self.names = array("q"), array("q"), list[str]()

    def flush(self) -> None:
        before, self.counter = self.counter, tick()
        if self.counter > before + 1 and self.stack:
            self.ends.append(self.counter)
            self.lines.append(self.stack[-1])

    def enter(self, frame: FrameType, event: str, argument: Any) -> Any:
        if not _is_users(frame.f_code.co_filename):
            return None
        self.flush()
        self.stack.append((frame.f_code.co_filename, -frame.f_lineno))  # negative: not yet run
        return self.advance

    def advance(self, frame: FrameType, event: str, argument: Any) -> Any:
        if event == "line" and self.output is not None:
            raise _Arrived  # again: a bare `except:` has swallowed it
        if event != "exception":
            self.flush()
            filename, line = self.stack.pop()
            for name in _assigned(filename).get(line, ()):
                if isinstance(x := frame.f_locals.get(name), Value) and name != "_":
                    self.named.append(x.order)
                    self.depths.append(len(self.stack))
                    self.names.append(name)
            if event == "line":
                self.stack.append((filename, frame.f_lineno))
        return self.advance

    def stops_at(self, output: Value) -> bool:
        self.calls += 1
        if self.call is not None:
            return self.calls == self.call
        return output.data != output.data or any(g != g for g in Record(output).grads.values())

    def arrive(self, output: Value, frame: FrameType) -> None:
        self.flush()
        frames = [f for f, _ in traceback.walk_stack(frame) if _is_users(f.f_code.co_filename)]
        self.output, self.variables = output, _variables(frames[: len(self.stack)])
        raise _Arrived

    def source(self, node: Value) -> str | None:
        if (i := bisect_left(self.ends, node.order)) == len(self.ends):
            return None
        filename, line = self.lines[i][0], abs(self.lines[i][1])
        text = linecache.getline(filename, line).strip().replace("\t", " ")
        return printable(f"{os.path.basename(filename)}:{line}: {text[:200]}")

    def record(self, output: Value) -> Record:
        """A label wins, then a network's own names, then the outermost variable assigned."""
        record = Record(output, self.source)
        nameless = {x.order: x for x in record.nodes if x.label is None and x.place is None}
        for unit in record.neurons:
            if unit.s.place is not None:
                for w in unit.parameters:
                    nameless.pop(w.order, None)
        best: dict[int, tuple[int, str]] = {}
        for order, depth, name in zip(self.named, self.depths, self.names, strict=True):
            if order in nameless and (order not in best or depth < best[order][0]):
                best[order] = depth, name
        for order, node in nameless.items():
            node.label = best[order][1] if order in best else self.variables.get(node)
        uses = Counter(node.label for node in nameless.values())
        for unit in record.neurons:  # s_q1 and s_q2 say more than one `act` for every neuron
            for node in (unit.s, unit.y, *unit.parameters):
                if node.order in nameless and uses[node.label] > 1:
                    node.label = None
        return record


def _failure(path: str, error: BaseException) -> str:
    what = f"{type(error).__name__}: {error}"
    frames = [f for f in traceback.extract_tb(error.__traceback__) if _is_users(f.filename)]
    if not frames:
        return f"{path} cannot be run: {what}"
    where = f"{os.path.basename(frames[-1].filename)}, line {frames[-1].lineno}"
    return f"the script failed at {where}, with {what}\n  {frames[-1].line}"


def run_script(path: str, arguments: list[str], call: str) -> Record:
    """The pass that the script's Nth `backward()` would make. Its prints go to standard error."""
    if call.lower() != "nan" and not (call.isdecimal() and int(call)):
        raise ValueError(f"--call is a number from 1, or nan; not {call!r}")
    with open(path, "rb"):  # so that a missing file is told apart from the script's own errors
        watch = _Watch(int(call) if call.isdecimal() else None)
    real_backward, tracer, argv, search = Value.backward, sys.gettrace(), sys.argv, sys.path[:]

    def backward(output: Value) -> None:
        caller = sys._getframe(1)
        if _is_users(caller.f_code.co_filename) and watch.stops_at(output):
            watch.arrive(output, caller)
        real_backward(output)

    linecache.clearcache()
    _assigned.cache_clear()
    try:
        Value.backward = backward
        sys.argv = [path, *arguments]
        sys.path.insert(0, os.path.dirname(os.path.abspath(path)))
        with redirect_stdout(sys.stderr):
            sys.settrace(watch.enter)
            runpy.run_path(os.path.abspath(path), run_name="__main__")
    except _Arrived:
        pass
    except (Exception, SystemExit) as error:
        sys.settrace(tracer)
        if watch.output is None and isinstance(getattr(error, "graph", None), Value):
            watch.output = error.graph  # type: ignore[union-attr]  # `fit` has diverged
            print(printable(error), file=sys.stderr)
        elif watch.output is None and (not isinstance(error, SystemExit) or error.code):
            raise ValueError(_failure(path, error)) from None
    finally:
        sys.settrace(tracer)
        Value.backward = real_backward
        sys.argv, sys.path[:] = argv, search

    if watch.output is not None:
        return watch.record(watch.output)
    if not watch.calls:
        raise ValueError(f"{path} ended without calling backward() on a microbp Value: add "
                         "loss.backward() where the pass should be shown")  # fmt: skip
    missed = "none met a NaN" if watch.call is None else f"never reached call {watch.call:,}"
    raise ValueError(f"{path} called backward() {watch.calls:,} time(s), and {missed}")
