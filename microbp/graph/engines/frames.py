"""What a running frame tells: which function it is, by what name, and on which arguments."""

import inspect
import linecache
import os
from collections.abc import Callable
from types import CellType, CodeType, FrameType, FunctionType
from typing import Any, NamedTuple

from microbp.graph.engines.classes import replaced
from microbp.graph.engines.operators import meaning
from microbp.support.text import printable

_NAMED_BY_CLASS = ("__call__", "apply", "forward")  # as in Tanh.apply(v)


class Place(NamedTuple):
    """A line of the engine's source."""

    filename: str
    number: int

    def __str__(self) -> str:
        text = linecache.getline(self.filename, self.number).strip().replace("\t", " ")[:200]
        return printable(f"{os.path.basename(self.filename)}:{self.number}: {text}")


class Invocation(NamedTuple):
    """A function with its arguments, as a frame shows them at its start."""

    code: CodeType
    globals: dict[str, Any]
    variables: dict[str, Any]  # its parameters and its closure
    makes: type | None = None  # the class, if this is its `__init__`

    @classmethod
    def of(cls, frame: FrameType) -> "Invocation":
        code, variables = frame.f_code, dict(frame.f_locals)
        makes = None
        if code.co_name == "__init__" and code.co_argcount:
            makes = type(variables.pop(code.co_varnames[0]))
        return cls(code, frame.f_globals, variables, makes)

    def arguments(self) -> tuple[list[Any], dict[str, Any]]:
        code, given = self.code, self.variables
        names, n, end = (
            code.co_varnames,
            code.co_argcount,
            code.co_argcount + code.co_kwonlyargcount,
        )
        positional = [given[name] for name in names[bool(self.makes) : n]]
        keywords = {name: given[name] for name in names[n:end]}
        if code.co_flags & inspect.CO_VARARGS:
            positional += given[names[end]]
            end += 1
        if code.co_flags & inspect.CO_VARKEYWORDS:
            keywords |= given[names[end]]
        return positional, keywords

    def replacing(self, replace: Callable[[Any], Any]) -> "Invocation":
        variables = {name: replaced(x, replace) for name, x in self.variables.items()}
        return Invocation(self.code, self.globals, variables, self.makes)

    def run(self) -> Any:
        cells = tuple(CellType(self.variables.get(name)) for name in self.code.co_freevars)
        positional, keywords = self.arguments()
        function = self.makes or FunctionType(self.code, self.globals, closure=cells)
        return function(*positional, **keywords)


def package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def first_argument(frame: FrameType) -> Any:
    code = frame.f_code
    if not code.co_argcount and not code.co_flags & inspect.CO_VARARGS:
        return None
    if code.co_argcount:
        return frame.f_locals.get(code.co_varnames[0])
    return next(iter(frame.f_locals.get(code.co_varnames[code.co_kwonlyargcount], ())), None)


class FunctionNames:
    """The name that the script knows a function by, which its code need not bear."""

    def __init__(self) -> None:
        self._globals: dict[tuple[CodeType, int], list[tuple[str, FunctionType]]] = {}

    def of(self, frame: FrameType, invocation: Invocation) -> str:
        code, variables = invocation.code, invocation.variables
        if invocation.makes:
            return invocation.makes.__name__
        if code.co_name in _NAMED_BY_CLASS and code.co_varnames[:1] in (("self",), ("cls",)):
            owner = variables.get(code.co_varnames[0])
            return (owner if isinstance(owner, type) else type(owner)).__name__
        from_a_factory = code.co_freevars or code.co_name == "<lambda>"
        if from_a_factory and not meaning(code.co_name):
            for name, function in self._with_code(code, (frame.f_back or frame).f_globals):
                cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
                if all(
                    x not in variables or cell.cell_contents is variables[x] for x, cell in cells
                ):
                    return name
        return code.co_name

    def _with_code(self, code: CodeType, scope: dict[str, Any]) -> list[tuple[str, FunctionType]]:
        if (key := (code, len(scope))) not in self._globals:
            functions = [(name, f) for name, f in scope.items() if type(f) is FunctionType]
            self._globals[key] = [(name, f) for name, f in functions if f.__code__ is code]
        return self._globals[key]
