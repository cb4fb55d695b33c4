"""Loads the work in a student's file, and leaves out the demonstration around it.

A file as it is handed in may train a network, ask for input or show a plot. So only those of its
top-level statements are run that define, or add to, something that the work uses.
"""

import __future__

import ast
import dis
import linecache
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import webencodings

from microbp.testing.crashes import FAILURES, crash_of

_MODULE = "_submission"  # not the file's own name, which may be that of a library
_METHODS = ("backward", "backprop")
_FUNCTION = re.compile(r"back_?(prop|ward)|grad", re.IGNORECASE)
_ARGUMENTS = {"weights", "biases", "x", "y"}
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


@dataclass
class Submission:
    candidates: list[Any]  # its own classes and functions that may be the work, likeliest first
    failures: list[str]  # a sentence for each statement that was needed, and failed


def load(path: Path, name: str | None) -> Submission:
    """Raises `SyntaxError` if the file is not Python."""
    text = webencodings.decode(path.read_bytes(), "utf-8")[0]
    lines = re.sub("\r\n?", "\n", text).split("\n")
    linecache.cache[str(path)] = (len(text), None, [line + "\n" for line in lines], str(path))
    tree = ast.parse("\n".join(lines), str(path))
    flags = compile(tree, path, "exec").co_flags & __future__.annotations.compiler_flag
    statements = [
        _Statement(node, compile(ast.Module([node], []), path, "exec", flags)) for node in tree.body
    ]
    names = [name] if name else _likely_names(tree)

    module = sys.modules[_MODULE] = ModuleType(_MODULE)
    module.__file__, failures = str(path), []
    for statement in _needed(statements, names):
        try:
            exec(statement.code, vars(module))
        except FAILURES as error:
            what = crash_of(error).sentences[0].removeprefix("It ")
            failures.append(f"The statement at line {statement.node.lineno} {what}")
    found = [getattr(module, name, None) for name in names]
    return Submission([x for x in found if getattr(x, "__module__", None) == _MODULE], failures)


def _likely_names(tree: ast.Module) -> list[str]:
    """Classes before functions, the customary names first, and otherwise the last defined."""
    classes, functions = list[str](), list[str]()
    for node in sorted(_outside_functions(tree), key=lambda node: getattr(node, "lineno", 0)):
        match node:
            case ast.ClassDef(name, bases=bases, body=body):
                own = {name for part in body for name in _defined_by(part)}
                if own & set(_METHODS) or any(ast.unparse(base) in classes for base in bases):
                    classes.append(name)
            case ast.Attribute(ast.Name(name), method, ast.Store()) if method in _METHODS:
                classes.append(name)
            case ast.FunctionDef(name, ast.arguments(args=arguments)):
                first = {argument.arg for argument in arguments[:4]}
                if first == _ARGUMENTS or (_FUNCTION.search(name) and "self" not in first):
                    functions.append(name)
    names = dict.fromkeys([*reversed(classes), *reversed(functions)])
    return sorted(names, key=lambda name: name not in ("Value", "Network", "backprop"))


def _defined_by(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.Assign):
        return [ast.unparse(target) for target in node.targets]
    return [node.name] if isinstance(node, _DEFINITIONS) else []


class _Statement:
    def __init__(self, node: ast.stmt, code: CodeType) -> None:
        self.node, self.code = node, code
        parts = list(_outside_functions(node))
        counters = {
            name for part in parts if isinstance(part, ast.For) for name in _names(part.target)
        }
        own = {i.argval for i in dis.get_instructions(code) if i.opname == "STORE_NAME"}
        self.binds = own - counters
        self.reads = _operands(code, "LOAD_NAME", "LOAD_GLOBAL") - counters
        self.alters = _altered(parts)
        self.is_import = any(isinstance(part, (ast.Import, ast.ImportFrom)) for part in parts)
        self.imports_all = any(isinstance(part, ast.alias) and part.name == "*" for part in parts)

        calls = [part for part in parts if isinstance(part, ast.Call)]
        decorators = [d for part in parts for d in getattr(part, "decorator_list", ())]
        self.calls = {ast.unparse(f) for f in (*decorators, *(call.func for call in calls))}
        self.passes = {a.id for call in calls for a in call.args if isinstance(a, ast.Name)}

    def effects_of_a_call(self) -> set[str]:
        """For a function's definition, the globals that it changes."""
        altered = _altered(list(ast.walk(self.node))) & self.reads
        return altered | _operands(self.code, "STORE_GLOBAL")


def _needed(statements: Sequence[_Statement], names: Sequence[str]) -> list[_Statement]:
    defined = {s.node.name: s for s in statements if isinstance(s.node, _DEFINITIONS)}
    classes = {name for name, s in defined.items() if isinstance(s.node, ast.ClassDef)}
    effects = {name: s.effects_of_a_call() for name, s in defined.items() if name not in classes}
    libraries = {name for s in statements if s.is_import for name in s.binds} - set(defined)

    providers: dict[str, list[_Statement]] = {}
    for s in statements:
        # A class that is passed to a function, as to setattr, may gain a method there.
        altered = s.alters.union(s.passes & classes, *(effects.get(f, ()) for f in s.calls))
        for name in s.binds | (altered - libraries):
            providers.setdefault(name, []).append(s)
    needed, wanted = {s for s in statements if s.imports_all}, list(names)
    while wanted:
        for statement in providers.pop(wanted.pop(), []):
            needed.add(statement)
            wanted += statement.reads
    return [statement for statement in statements if statement in needed]


def _outside_functions(node: ast.AST) -> Iterator[ast.AST]:
    """The parts of a statement that run when it does; of a definition, only its first line."""
    todo = [node]
    while todo:
        yield (part := todo.pop())
        if isinstance(part, (*_DEFINITIONS, ast.Lambda)):
            todo += getattr(part, "decorator_list", ())
        else:
            todo += ast.iter_child_nodes(part)


def _operands(code: CodeType, *instructions: str) -> set[str]:
    """Global names, which the compiler has told from the local ones."""
    own = {i.argval for i in dis.get_instructions(code) if i.opname in instructions}
    inner = (_operands(c, *instructions) for c in code.co_consts if isinstance(c, CodeType))
    return own.union(*inner)


def _altered(parts: Sequence[ast.AST]) -> set[str]:
    """The v of `v.name = …`, of `v[key] = …` and of `v.method(…)` as a statement."""
    found = set()
    for part in parts:
        match part:
            case (
                ast.Attribute(owner, ctx=ast.Store())
                | ast.Subscript(owner, ctx=ast.Store())
                | ast.Expr(ast.Call(ast.Attribute(owner)))
            ):
                while isinstance(owner, (ast.Attribute, ast.Subscript)):
                    owner = owner.value
                if isinstance(owner, ast.Name):
                    found.add(owner.id)
    return found


def _names(target: ast.expr) -> list[str]:
    return [part.id for part in ast.walk(target) if isinstance(part, ast.Name)]
