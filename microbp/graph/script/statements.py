"""The user's source, read into statements: what each says, assigns, and stands inside."""

import ast
import dis
import linecache
import os
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import count
from types import CodeType

from microbp.graph.code.scopes import Site
from microbp.support.text import printable

MAX_TEXT = 200  # characters
_marks = count(1)


@dataclass(eq=False)
class Statement:
    site: Site
    loops: tuple["Statement", ...] = ()  # the heads of the loops around it, outermost first
    loop: Site | None = None  # if it is the head of a loop
    counter: str | None = None  # that loop's first variable
    assigns: list[str] = field(default_factory=list)
    reads_data: bool = False  # to compute with: not to print it, nor to change it
    chooses: bool = False  # by a comparison, max or min


class Source:
    """The statements of one file, by line."""

    def __init__(self, file: str, lines: tuple[str, ...]) -> None:
        self.file, self._lines = file, lines
        self._statements: dict[int, Statement] = {}
        self._origins: dict[int, str] = {}

    def __getitem__(self, line: int) -> Statement:
        if line not in self._statements:
            self._statements[line] = Statement(self._site(line, self._text(line)))
        return self._statements[line]

    def origin(self, line: int) -> str:
        if line not in self._origins:
            self._origins[line] = f"{self.file}:{line}: {self._text(line) or self[line].site.text}"
        return self._origins[line]

    def call(self, position: tuple[int | None, ...], function: str) -> Site:
        line, end, left, right = (n or 0 for n in position)
        text = self._segment(line, end, left, right) if right else ""
        return Site(
            "call", self.file, line, text or f"{function}(…)", function, 1000 * left + right
        )

    @cached_property
    def _mark(self) -> int:
        """Two files may have one name, and every entry at a prompt has the same."""
        return next(_marks)

    def _site(self, line: int, text: str) -> Site:
        return Site("line", self.file, line, text or f"line {line}", mark=self._mark)

    def _text(self, line: int) -> str:
        return _tidy("".join(self._lines[line - 1 : line]))

    def _segment(self, line: int, end: int, left: int, right: int) -> str:
        """Columns count bytes. Comments are left out where the text spans several lines."""
        rows = [row.encode(errors="replace") for row in self._lines[line - 1 : end]]
        if not rows:
            return ""
        rows[-1] = rows[-1][:right]
        rows[0] = rows[0][left:]
        texts = [row.decode(errors="replace") for row in rows]
        texts[:-1] = map(_uncommented, texts[:-1])
        text = texts[0].strip()
        for row in map(str.strip, texts[1:]):
            glued = text.endswith(("(", "[", "{")) or row.startswith((")", "]", "}"))
            text += row if glued or not row else f" {row}"
        return _tidy(text)

    def read_text(self) -> None:
        with warnings.catch_warnings(action="ignore"):  # Python has given them once already
            tree = ast.parse("".join(self._lines))
        self._read_block(tree.body, ())
        self._read_expressions(tree)

    def _read_block(self, block: list[ast.stmt], loops: tuple[Statement, ...]) -> None:
        for tree in block:
            blocks = list(_blocks(tree))
            heads = [x for x in ast.iter_child_nodes(tree) if isinstance(x, ast.expr)]
            last = tree if not blocks else max(heads, key=_end, default=None)
            end, right = _end(last) if last else (tree.lineno, 0)
            statement = self._statements.get(tree.lineno)
            if statement is None:
                text = self._segment(tree.lineno, end, tree.col_offset, right) if right else ""
                statement = Statement(self._site(tree.lineno, text or self._text(tree.lineno)))
            else:  # it shares a line with its loop's head, or follows a semicolon
                text = self._segment(statement.site.line, end, 0, right)
                statement.site = statement.site._replace(text=text)
            statement.loops = loops
            first = min([tree.lineno, *(x.lineno for x in heads)])  # a decorator comes before def
            self._statements.update(dict.fromkeys(range(first, end + 1), statement))
            if isinstance(tree, (ast.For, ast.AsyncFor, ast.While)):
                statement.loop = statement.site._replace(kind="loop")
                if not isinstance(tree, ast.While):
                    statement.counter = next(_stored(tree.target), None)
                self._read_block(blocks.pop(0), (*loops, statement))
            for inner in blocks:
                self._read_block(inner, loops)

    def _read_expressions(self, module: ast.Module) -> None:
        harmless: set[ast.AST] = set()
        for tree in ast.walk(module):  # a statement comes before its parts
            match tree:
                case (
                    ast.Assert()
                    | ast.Call(ast.Name("print"))
                    | ast.Assign([ast.Attribute(attr="data")])
                    | ast.AugAssign(ast.Attribute(attr="data"))
                ):
                    harmless.update(ast.walk(tree))
                case ast.Attribute(attr="data", ctx=ast.Load()) if tree not in harmless:
                    self[tree.lineno].reads_data = True
                case ast.Compare() | ast.Call(ast.Name("max" | "min")):
                    self[tree.lineno].chooses = True
                case ast.Assign() | ast.AugAssign() | ast.AnnAssign() | ast.NamedExpr():
                    for target in tree.targets if isinstance(tree, ast.Assign) else [tree.target]:
                        self[tree.lineno].assigns += _stored(target)

    def read_bytecode(self, code: CodeType) -> None:
        """Where Python has kept no text, this still tells the variables and the loops."""
        steps = [(x, x.positions.lineno) for x in dis.get_instructions(code) if x.positions]
        lines = {x.offset: line for x, line in steps if line}
        ends: dict[int, int] = {}  # each loop's last line, by its first
        for x, line in steps:
            if line and x.opname in ("STORE_FAST", "STORE_NAME"):
                self[line].assigns.append(x.argval)
            elif x.opname == "FOR_ITER" and line:
                body = [n for offset, n in lines.items() if x.offset <= offset < x.argval]
                if max(body) > line:  # else it may be a comprehension
                    ends[line] = max(body)
        for line in set(lines.values()):
            if names := ", ".join(dict.fromkeys(self[line].assigns)):
                text = f"for {names} in …" if line in ends else f"{names} = …"
                self[line].site = self._site(line, text)
        for first, last in sorted(ends.items()):
            head = self[first]
            head.loop, head.counter = head.site._replace(kind="loop"), [*head.assigns, None][0]
            head.assigns = []
            for line in range(first + 1, last + 1):
                self[line].loops += (head,)


def source_of(code: CodeType) -> Source:
    path, file = code.co_filename, _shown_name(code.co_filename)
    linecache.checkcache(path)
    if source := _parsed(path, file, tuple(linecache.getlines(path))):
        return source
    source = Source(file, ())
    source.read_bytecode(code)
    return source


def _shown_name(path: str) -> str:
    """A notebook's cell goes by In[3], as in its tracebacks."""
    shell = (ipython := sys.modules.get("IPython")) and ipython.get_ipython()
    name_cell = getattr(shell and shell.compile, "format_code_name", None)  # IPython 7 has none
    cell = name_cell and name_cell(path)
    return printable(cell[1] if cell else os.path.basename(path))


@lru_cache(maxsize=256)
def _parsed(path: str, file: str, lines: tuple[str, ...]) -> Source | None:
    """The path only keeps two copies of one file apart."""
    source = Source(file, lines)
    try:
        source.read_text()
    except (SyntaxError, ValueError, RecursionError):  # the file is not what was compiled
        return None
    return source if lines else None


def _blocks(tree: ast.AST) -> Iterator[list[ast.stmt]]:
    """The blocks of a compound statement, with its body first."""
    for _, parts in ast.iter_fields(tree):
        if isinstance(parts, list) and parts and isinstance(parts[0], ast.stmt):
            yield parts
        elif isinstance(parts, list):
            yield from (x.body for x in parts if isinstance(x, (ast.ExceptHandler, ast.match_case)))


def _end(tree: ast.stmt | ast.expr) -> tuple[int, int]:
    return tree.end_lineno or tree.lineno, tree.end_col_offset or 0


def _stored(target: ast.expr) -> Iterator[str]:
    for part in ast.walk(target):
        if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store) and part.id != "_":
            yield part.id


def _uncommented(row: str) -> str:
    code = row.partition("#")[0]
    return (row if code.count('"') % 2 or code.count("'") % 2 else code).rstrip().rstrip("\\")


def _tidy(text: str) -> str:
    return printable(text.strip().replace("\t", " ")[:MAX_TEXT])
