"""Which line of the user's code makes which nodes, and which variable each is assigned to.

Nodes are numbered as they are made. So a tracer that reads the clock between the script's lines
knows each node's line, and the engine needs no hook that ordinary runs would pay for.
"""

import ast
import linecache
import os
import sys
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

from microbp.support.branches import note_branch
from microbp.support.text import printable
from microbp.support.watching import DATA, tracer
from microbp.value import Value, clock

_LIBRARIES = (Path(__file__).resolve().parents[2], Path(os.__file__).resolve().parent)


@cache
def is_users(filename: str) -> bool:
    path = Path(os.path.realpath(filename))
    in_library = any(map(path.is_relative_to, _LIBRARIES)) or "-packages" in str(path)
    return os.path.isfile(path) and not in_library


@dataclass
class SourceLine:
    text: str = ""  # with its file's name and its number
    assigns: list[str] = field(default_factory=list)
    reads_data: bool = False  # to compute with: not to print it, nor to change it
    chooses: bool = False  # by a comparison, max or min


def _source_lines(filename: str) -> dict[int, SourceLine]:
    linecache.checkcache(filename)
    texts, lines = linecache.getlines(filename), defaultdict[int, SourceLine](SourceLine)
    for number, text in enumerate(texts, 1):
        code = text.strip().replace("\t", " ")[:200]
        lines[number].text = printable(f"{os.path.basename(filename)}:{number}: {code}")
    harmless: set[ast.AST] = set()
    for tree in ast.walk(ast.parse("".join(texts))):  # a statement comes before its parts
        match tree:
            case (
                ast.Assert()
                | ast.Call(ast.Name("print"))
                | ast.Assign([ast.Attribute(attr="data")])
                | ast.AugAssign(ast.Attribute(attr="data"))
            ):
                harmless.update(ast.walk(tree))
            case ast.Attribute(attr="data", ctx=ast.Load()) if tree not in harmless:
                lines[tree.lineno].reads_data = True
            case ast.Compare() | ast.Call(ast.Name("max" | "min")):
                lines[tree.lineno].chooses = True
            case ast.Assign() | ast.AugAssign() | ast.AnnAssign() | ast.NamedExpr():
                for target in tree.targets if isinstance(tree, ast.Assign) else [tree.target]:
                    for part in ast.walk(target):
                        if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store):
                            lines[part.lineno].assigns.append(part.id)
    return lines


class LineTracer:
    """Give `enter` to `sys.settrace`."""

    def __init__(self) -> None:
        self.other_engine: str | None = None  # the class of a `backward` that is not microbp's
        # The node that a variable's content stands for. Another engine's nodes have twins of ours.
        self.value_of: Callable[[Any], Any] = lambda x: x
        self._read: list[Value] = []  # through `.data`, since the last node was made
        self._watching = False
        self._files = cache(_source_lines)
        self._stack: list[SourceLine] = []  # the line that each of the user's frames is on
        self._now = next(clock)
        self._ends, self._makers = array("q"), list[str]()  # _makers[i] made nodes below _ends[i]
        # Each assignment of a node to a variable: its order, the call's depth, and the name.
        self._orders, self._depths, self._names = array("q"), array("q"), list[str]()

    def enter(self, frame: FrameType, event: str, argument: Any) -> Any:
        code = frame.f_code
        if code.co_name == "backward" and code.co_argcount and not self.other_engine:
            kind = type(frame.f_locals.get(code.co_varnames[0]))
            if not issubclass(kind, Value) and hasattr(kind, "backward"):
                self.other_engine = f"{kind.__module__}.{kind.__name__}".removeprefix("__main__.")
        if not is_users(code.co_filename):
            return None
        self.flush()
        self._stack.append(SourceLine(self._files(code.co_filename)[frame.f_lineno].text))
        return self.advance

    def advance(self, frame: FrameType, event: str, argument: Any) -> Any:
        """One line has ended, and another begins or the function returns."""
        if event != "exception":
            self.flush()
            for name in self._stack.pop().assigns:
                x = self.value_of(frame.f_locals.get(name))
                if isinstance(x, Value) and name != "_":
                    self._orders.append(x.order)
                    self._depths.append(len(self._stack))
                    self._names.append(name)
            if event == "line":
                self._stack.append(self._files(frame.f_code.co_filename)[frame.f_lineno])
            if self._stack and self._stack[-1].reads_data != self._watching and not tracer.get():
                self.watch_data(not self._watching)
        return self.advance

    def watch_data(self, on: bool) -> None:
        """A number read through `.data` may steer a branch. Watching slows the engine, so it is
        done only on lines that spell such a read."""
        self._watching = on
        setattr(Value, "data", property(self._read_data, DATA.__set__) if on else DATA)  # noqa: B010

    def _read_data(self, node: Value) -> Any:
        """A number that is only logged does no harm, so it counts once another node is made."""
        if is_users(sys._getframe(1).f_code.co_filename):
            if self._stack[-1].chooses:
                note_branch(node, simple=False)
            else:
                self._read.append(node)
        return DATA.__get__(node)

    def flush(self) -> None:
        """Credit the nodes made since the last call to the line that is running."""
        before, self._now = self._now, next(clock)
        if self._now > before + 1 and self._stack:
            self._ends.append(self._now)
            self._makers.append(self._stack[-1].text)
            while self._read:
                note_branch(self._read.pop(), simple=False)

    def origin(self, node: Value) -> str | None:
        i = bisect_left(self._ends, node.order)
        return self._makers[i] if i < len(self._ends) else None

    def assigned(self, nodes: Collection[Value]) -> dict[Value, str]:
        """For each node that was assigned to variables, the first one of the outermost call."""
        by_order = {node.order: node for node in nodes}
        best: dict[Value, tuple[int, str]] = {}
        for order, depth, name in zip(self._orders, self._depths, self._names, strict=True):
            node = by_order.get(order)
            if node is not None and (node not in best or depth < best[node][0]):
                best[node] = depth, name
        return {node: name for node, (_, name) in best.items()}
