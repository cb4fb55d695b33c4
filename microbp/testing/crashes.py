"""Running somebody's code: its noise is dropped, and its exceptions are traced to their line."""

import ast
import linecache
import os
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from types import FrameType
from typing import NamedTuple

from microbp.graph.script.lines import is_users
from microbp.support.text import listing, printable

FAILURES = (Exception, SystemExit)  # the code under test may fail in any way
_CHECKERS = os.path.dirname(__file__)


class Crash(NamedTuple):
    kind: str  # the exception's class
    message: str
    place: str  # "engine.py, line 12, in exp: the line's text"; "" if it was not in their code
    shapes: str  # of the arrays that the line names

    @property
    def cause(self) -> tuple[str, str]:
        """Equal for two crashes that are one fault."""
        if self.kind == "RecursionError":  # an endless recursion stops at any of its lines
            return self.kind, ""
        return self.kind, self.message if self.kind == "NameError" else self.place

    @property
    def sentences(self) -> tuple[str, ...]:
        what = f"{self.kind}: {self.message}" if self.message else self.kind
        where = [f"  at {self.place}"] if self.place else []
        return f"It raises {what}", *where, *([f"  where {self.shapes}"] if self.shapes else [])


@contextmanager
def quietly() -> Iterator[None]:
    """A print that was left in an op would otherwise be repeated a thousand times."""
    with (
        open(os.devnull, "w", encoding="utf-8", errors="replace") as nowhere,
        redirect_stdout(nowhere),
        warnings.catch_warnings(action="ignore"),
    ):
        yield


def crash_of(error: BaseException) -> Crash:
    if isinstance(error, MemoryError):
        raise error  # every later case would fill the memory again
    kind, message = type(error).__name__, printable(error).strip()[:200]
    frames = [
        (frame, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_code.co_filename.startswith(_CHECKERS)
    ]
    if not frames:
        return Crash(kind, message, "", "")
    # The first file that we called is theirs, even if it is a notebook's cell or is installed.
    entry = frames[0][0].f_code.co_filename
    frame, line = next(
        (frame, line)
        for frame, line in reversed(frames)
        if frame.f_code.co_filename == entry or is_users(frame.f_code.co_filename)
    )
    return Crash(kind, message, place_of(frame, line), _shapes(frame, line))


def place_of(frame: FrameType, line: int) -> str:
    code, text = frame.f_code, _text(frame, line)[:200]
    inside = "" if code.co_name.startswith("<") else f", in {code.co_name}"
    place = f"{os.path.basename(code.co_filename)}, line {line}{inside}"
    return printable(f"{place}: {text}" if text else place)


def _text(frame: FrameType, line: int) -> str:
    return linecache.getline(frame.f_code.co_filename, line).strip()


def _shapes(frame: FrameType, line: int) -> str:
    """For `w[l] @ delta`, "w[l] has shape (2, 3) and delta has shape (2, 1)"."""
    found = {}
    with suppress(SyntaxError, ValueError):  # the line may be only a part of a statement
        for tree in _lookups(ast.parse(_text(frame, line))):
            with suppress(Exception):  # this lookup may be the very thing that failed
                name = ast.unparse(tree)
                shape = eval(name, frame.f_globals, frame.f_locals).shape
                if shape and isinstance(shape, tuple):
                    found[name] = f"{printable(name)} has shape {shape}"
    return listing(list(found.values()))


def _lookups(tree: ast.AST) -> Iterator[ast.AST]:
    """The variables, attributes and items that a line reads. None of them holds a call."""
    match tree:
        case ast.Call(func=ast.Attribute(value=owner), args=arguments):
            parts: list[ast.AST] = [owner, *arguments]
        case (
            ast.Name(ctx=ast.Load()) | ast.Attribute(ctx=ast.Load()) | ast.Subscript(ctx=ast.Load())
        ) if not any(isinstance(part, ast.Call) for part in ast.walk(tree)):
            yield tree
            return
        case _:
            parts = list(ast.iter_child_nodes(tree))
    for part in parts:
        yield from _lookups(part)
