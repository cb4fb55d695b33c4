"""Which line of the user's code makes which nodes, and which variable each is assigned to.

Nodes are numbered as they are made. So a tracer that reads the clock between the user's lines
knows each node's line, and the engine needs no hook that ordinary runs would pay for.
"""

import linecache
import os
import sys
from collections.abc import Callable
from functools import cache
from itertools import islice
from pathlib import Path
from types import CodeType, FrameType
from typing import Any
from weakref import WeakSet

from microbp.graph.code.log import log
from microbp.graph.code.scopes import Scope, Site, Variable
from microbp.graph.script.statements import Source, Statement, source_of
from microbp.support.branches import note_branch
from microbp.support.text import printable
from microbp.support.watching import DATA, tracer
from microbp.value import Value, clock

_PACKAGE = Path(__file__).resolve().parents[2]
_LIBRARIES = (_PACKAGE, _PACKAGE.with_name("viz"), Path(os.__file__).resolve().parent)
_COMPREHENSIONS = ("<genexpr>", "<listcomp>", "<dictcomp>", "<setcomp>")
_tracers: "WeakSet[LineTracer]" = WeakSet()


@cache
def is_users(filename: str) -> bool:
    """Whether this is the user's own file, notebook cell or entry at a prompt."""
    if filename.startswith("<"):
        return not filename.startswith("<frozen ")
    path = Path(os.path.realpath(filename))
    in_library = any(map(path.is_relative_to, _LIBRARIES)) or "-packages" in str(path)
    return (os.path.isfile(path) or filename in linecache.cache) and not in_library


def is_array_of_objects(x: Any) -> bool:
    return type(x).__name__ == "ndarray" and x.dtype == object and x.ndim > 0


def is_followed(frame: FrameType) -> bool:
    """Whether a tracer is following this frame's lines already."""
    return any(each.running and each.running.frame is frame for each in _tracers)


class LineTracer:
    """Give `enter` to `sys.settrace`."""

    def __init__(self) -> None:
        # The node that a variable's content stands for. Another engine's nodes have twins of ours.
        self.value_of: Callable[[Any], Any] = lambda x: x
        self.running: Call | None = None  # the innermost of the user's frames
        self.now = next(clock)
        self._read: list[Value] = []  # through `.data`, since the last node was made
        self._watching = False
        # These go by `id`, since hashing code is slow. `_codes` keeps those ids from being reused.
        self._sources: dict[int, Source | None] = {}
        self._sites: dict[tuple[int, int, int], Site] = {}
        self._codes: list[CodeType] = []
        _tracers.add(self)

    def enter(self, frame: FrameType, event: str, argument: Any) -> Any:
        code = frame.f_code
        try:
            source = self._sources[id(code)]
        except KeyError:
            source = self._sources[id(code)] = (
                source_of(code) if is_users(code.co_filename) else None
            )
            self._codes.append(code)
        if source is None:
            return None
        caller = self.running
        if code.co_name in _COMPREHENSIONS and caller and caller.covers(code):
            return None
        self.flush()
        resumed = frame.f_trace  # a generator keeps its place in its loops
        call = resumed if isinstance(resumed, Call) and resumed.tracer is self else None
        call = call or Call(self, frame, source)
        call.begin(
            frame, caller, caller.scope_of_call(self._site(frame, caller)) if caller else None
        )
        return call

    def adopt(self, frame: FrameType) -> "Call":
        """Follow a frame that is running already. Its loops have begun, so they are not counted."""
        source = self._sources[id(frame.f_code)] = source_of(frame.f_code)
        self._codes.append(frame.f_code)
        call = Call(self, frame, source)
        call.outer_loops = len(call.statement.loops)
        call.begin(frame, None, None)
        return call

    def _site(self, frame: FrameType, caller: "Call") -> Site:
        """The expression that has led to this frame, even by way of a library."""
        outer = frame.f_back
        while outer is not None and self._sources.get(id(outer.f_code)) is None:
            outer = outer.f_back
        function = printable(frame.f_code.co_qualname.rpartition("<locals>.")[2])
        if outer is None:
            return caller.source.call((caller.line, 0, 0, 0), function)
        key = id(outer.f_code), outer.f_lasti, id(frame.f_code)
        if key not in self._sites:
            position = next(islice(outer.f_code.co_positions(), outer.f_lasti // 2, None))
            self._sites[key] = (self._sources[key[0]] or caller.source).call(position, function)
        return self._sites[key]

    def flush(self) -> None:
        """Credit the nodes made since the last call to the line that is running."""
        before, self.now = self.now, next(clock)
        if self.now > before + 1 and (call := self.running):
            log.made(before, self.now, call.scope, call.source.origin(call.line))
            while self._read:
                note_branch(self._read.pop(), simple=False)

    def moved(self) -> None:
        """Another statement is running now."""
        reads = self.running is not None and self.running.statement.reads_data
        if reads != self._watching and not tracer.get():
            self.watch_data(reads)

    def watch_data(self, on: bool) -> None:
        """A number read through `.data` may steer a branch. Watching slows the engine, so it is
        done only on lines that spell such a read."""
        if on != self._watching:
            self._watching = on
            setattr(Value, "data", property(self._read_data, DATA.__set__) if on else DATA)  # noqa: B010

    def _read_data(self, node: Value) -> Any:
        """A number that is only logged does no harm, so it counts once another node is made."""
        if self.running and is_users(sys._getframe(1).f_code.co_filename):
            if self.running.statement.chooses:
                note_branch(node, simple=False)
            else:
                self._read.append(node)
        return DATA.__get__(node)


class Call:
    """The trace function of one of the user's frames. It knows the scope that the frame is in."""

    def __init__(self, tracer: LineTracer, frame: FrameType, source: Source) -> None:
        code = frame.f_code
        self.tracer, self.source, self.code = tracer, source, code
        self.line = frame.f_lineno or code.co_firstlineno
        self.statement = source[self.line]
        # The loops around a function's definition are not its own, nor is a lambda's assignment.
        self.outer_loops = 0 if code.co_name == "<module>" else len(self.statement.loops)
        self._assigns = code.co_name == "<module>" or not code.co_name.startswith("<")
        self._begun = False
        self._repeats: list[Scope] = []  # one for each loop that the frame is in
        self._next: dict[Statement, int] = {}  # the repeat that each loop's head leads to

    def begin(self, frame: FrameType, caller: "Call | None", scope: Scope | None) -> None:
        self.frame: FrameType | None = frame
        self._caller, self._base = caller, scope
        self.depth: int = caller.depth + 1 if caller else 0
        for i, repeat in enumerate(self._repeats):
            scope = self._repeats[i] = repeat._replace(parent=scope)
        self._open(scope)
        self.tracer.running = self

    def _open(self, parent: Scope | None) -> None:
        self.scope = Scope(parent, self.statement.site, 0)
        self._since = self.tracer.now
        self._calls: dict[Site, int] = {}

    def covers(self, comprehension: CodeType) -> bool:
        """Whether it is part of the running statement."""
        site = self.statement.site
        return comprehension.co_filename == self.code.co_filename and (
            comprehension.co_firstlineno == site.line
            or self.source[comprehension.co_firstlineno] is self.statement
        )

    def scope_of_call(self, site: Site) -> Scope:
        self._calls[site] = earlier = self._calls.get(site, -1) + 1
        return Scope(self.scope, site, earlier)

    def __call__(self, frame: FrameType, event: str, argument: Any) -> "Call":
        if event == "line":
            self.tracer.flush()
            self.line = frame.f_lineno or self.line
            statement = self.source[self.line]
            if statement is not self.statement or not self._begun or statement in statement.loops:
                self.finish(frame)
                self._start(statement, frame)
        elif event == "return":
            self.tracer.flush()
            self.finish(frame)
            self.frame = None  # or the two would keep each other, and the frame's nodes, alive
            self.tracer.running = self._caller
            self.tracer.moved()
        return self

    def _start(self, statement: Statement, frame: FrameType) -> None:
        repeats, loops = self._repeats, statement.loops[self.outer_loops :]
        if statement.loop is not None:  # at its head, a loop begins, or ends a repeat
            ended = [i for i, repeat in enumerate(repeats) if repeat.site is statement.loop]
            if ended or statement is not self.statement:
                self._next[statement] = repeats[ended[0]].repeat + 1 if ended else 0
            del repeats[ended[0] if ended else len(repeats) :]
        del repeats[len(loops) :]
        while repeats and repeats[-1].site is not loops[len(repeats) - 1].loop:
            repeats.pop()
        for head in loops[len(repeats) :]:
            assert head.loop is not None
            # On the head's own line, the variable has not yet been given its next value.
            n = frame.f_locals.get(head.counter) if head.counter and head is not statement else None
            counter = f"{head.counter} = {n}" if type(n) is int and abs(n) < 10**9 else ""
            parent = repeats[-1] if repeats else self._base
            repeats.append(Scope(parent, head.loop, self._next.get(head, 0), counter))
        self.statement, self._begun = statement, True
        self._open(repeats[-1] if repeats else self._base)
        self.tracer.moved()

    def finish(self, frame: FrameType) -> None:
        """Note what the statement that has just run has assigned."""
        if not (self._begun and self._assigns):
            return
        for name in self.statement.assigns:
            content = frame.f_locals.get(name)
            if isinstance(x := self.tracer.value_of(content), Value):
                log.named(x.order, name, self.depth)
            todo: list[tuple[str, Any]] = [("", content)]
            for index, item in todo:  # the list grows as we go
                if isinstance(x := self.tracer.value_of(item), Value):
                    if x.order > self._since:
                        log.result(x.order, Variable(self.scope, name, index))
                elif isinstance(item, (list, tuple)) or is_array_of_objects(item):
                    # A long list that gains one node must not be searched each time.
                    room = max(0, 4 * (self.tracer.now - self._since) - len(todo))
                    todo += [(f"{index}[{i}]", part) for i, part in enumerate(item[:room])]
