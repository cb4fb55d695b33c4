"""The scalar program and the update rules as JavaScript: one more interpreter of the op table.

In the printed code, v holds the scalars, w the shared numbers and g the weights' gradients.
"""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from microbp import ops
from microbp.compiler.lower import scalars
from microbp.compiler.lower.blocks import Block
from microbp.compiler.lower.fused import FUSED_SLOPES, MAXIMUM
from microbp.compiler.lower.passes import Passes
from microbp.compiler.lower.scalars import Scalar
from microbp.compiler.trace.rules import Callee, TracedRule
from microbp.support import updates
from microbp.support.operand import Rule
from microbp.support.symbols import Symbol

PIECE = 300  # scalars in one function, since browsers do not optimise a long one

_FUNCTIONS = (ops.absolute, ops.sqrt, ops.exp, ops.tanh, ops.log, ops.log1p, ops.sin, ops.cos)
FORMS: dict[Any, str] = {
    ops.add: "{} + {}",
    ops.subtract: "{} - {}",
    ops.multiply: "{} * {}",
    ops.divide: "{} / {}",
    ops.negate: "-{}",
    ops.power: "power({}, {})",
    ops.less: "+({} < {})",
    ops.at_most: "+({} <= {})",
    ops.greater: "+({} > {})",
    ops.at_least: "+({} >= {})",
    ops.equal: "+({} === {})",
    ops.unequal: "+({} !== {})",
    ops.both: "+({} !== 0 && {} !== 0)",
    ops.either: "+({} !== 0 || {} !== 0)",
    ops.select: "{} !== 0 ? {} : {}",
    **{op: f"Math.{op.name}({{}})" for op in _FUNCTIONS},
    scalars.FIRST_GATE: "{1} !== 0 ? -0 : {0} + 0",
    scalars.GATE: "{1} !== 0 ? -0 : {0}",
    scalars.GATED_PRODUCT: "Object.is({0}, -0) ? -0 : {0} * {1} + 0",
}


class _Name(Symbol):
    """A number of the printed code. An op on it prints a line that names the result."""

    def __init__(self, text: str, lines: list[str]) -> None:
        self.text, self.lines = text, lines

    def apply(self, op: Callee | str, operands: Sequence[Any]) -> Any:
        if isinstance(op, TracedRule):
            return op.replay(operands, self.apply)[0]
        if isinstance(op, ops.Op) and op not in FORMS:
            return op.value(operands)
        name = f"t{len(self.lines)}"
        self.lines.append(f"const {name} = {FORMS[op].format(*map(_text, operands))};")
        return _Name(name, self.lines)


def _text(x: Any) -> str:
    return x.text if isinstance(x, _Name) else f"({json.dumps(float(x))})"


def program_source(passes: Passes) -> str:
    """An object with the passes as `pieces`, which run once v starts with a row's numbers."""
    return _Printer(passes).source()


class _Printer:
    def __init__(self, passes: Passes) -> None:
        self.passes, self.lines = passes, list[str]()
        self.tables: dict[Any, tuple[int, Any]] = {}  # of the blocks and affine maps, numbered
        every = [x for group in passes.groups for x in group]
        given = [x for kind in (scalars.COLUMN, scalars.DRAW) for x in every if x.kind is kind]
        self.slot = {x: i for i, x in enumerate(dict.fromkeys(given + every))}

    def source(self) -> str:
        passes, pieces = self.passes, []
        for count, _ in enumerate(self._statements(), 1):
            if count % PIECE == 0:
                pieces.append(self._piece())
        pieces.append(self._piece())
        facts = {
            "size": len(self.slot),
            "draws": len(passes.trace.drops) if passes.respect == "weights" else 0,
            "outputs": self._slots(passes.outputs),
            "gradients": self._slots(passes.gradients.values()),
        }
        tables = json.dumps([table for _, table in self.tables.values()])
        return f"((T) => ({{...{json.dumps(facts)}, pieces: [{', '.join(pieces)}]}}))({tables})"

    def _piece(self) -> str:
        body = "\n".join(self.lines)
        self.lines.clear()
        return f"(v, w, g) => {{\n{body}\n}}"

    def _statements(self) -> Iterator[None]:
        """Prints them, and yields wherever a function may end."""
        passes, printed = self.passes, set()
        for x in (x for group in passes.groups for x in group):
            if x.kind in (scalars.UNIT, scalars.BACK):
                if (x.kind, x.tag) not in printed:  # at its first scalar, which the others follow
                    printed.add((x.kind, x.tag))
                    name = "forward" if x.kind is scalars.UNIT else "backward"
                    self.lines.append(f"{name}(v, w, {self._block(x.tag)}, {self.slot[x]});")
            elif x.kind not in (scalars.COLUMN, scalars.DRAW):
                self.lines.append(f"v[{self.slot[x]}] = {_text(self._value(x))};")
            yield
        if passes.respect == "weights":
            for block in passes.blocks:
                if block.delta:
                    self.lines.append(f"learn(v, g, {self._block(block)});")
                    yield
            for weight, gradient in passes.gradients.items():
                self.lines.append(f"g[{weight}] += v[{self.slot[gradient]}];")
                yield

    def _value(self, x: Scalar) -> Any:
        args, apply = list(map(self._name, x.args)), _Name("", self.lines).apply
        match x.kind:
            case scalars.CONSTANT:
                return x.tag
            case scalars.WEIGHT:
                return _Name(f"w[{x.tag}]", self.lines)
            case scalars.SUM:
                return sum(args[1:], args[0])
            case scalars.DOT:
                return sum((a * b for a, b in zip(args[::2], args[1::2])), -0.0)
            case scalars.LARGEST:
                largest, *others = args
                for other in others:
                    largest = apply(MAXIMUM, [largest, other])
                return largest
            case scalars.SLOPE:
                (y,) = x.args
                return apply(FUSED_SLOPES[y.kind], [self._name(y.args[0]), *args])
        return apply(x.kind, args)

    def _name(self, x: Scalar) -> _Name:
        return _Name(f"v[{self.slot[x]}]", self.lines)

    def _slots(self, xs: Any) -> list[int]:
        return [self.slot[x] for x in xs]

    def _block(self, block: Block) -> str:
        """The two arguments that describe it: its affine map, and where its scalars are."""
        affine = block.affine
        biases = [-1 if b is None else b for b in affine.b]
        places = {"x": self._slots(block.x), "delta": self._slots(block.delta)}
        weights = {"W": affine.W, "b": biases, "looksUp": affine.looks_up}
        return f"{self._table(affine, weights)}, {self._table(block, places)}"

    def _table(self, key: Any, table: dict[str, Any]) -> str:
        number, _ = self.tables.setdefault(key, (len(self.tables), table))
        return f"T[{number}]"


def update_source(rule: Rule) -> str:
    """A function that moves n weights by `scale` times g. Their state follows them in `theta`."""
    lines: list[str] = []
    count, kept = updates.RULES[rule]
    step = rule(*(_Name(f"settings[{i}]", lines) for i in range(count)), t=_Name("t", lines))
    lines.append("for (let i = 0; i < n; i++) {")
    w, *state = places = [_Name(f"theta[i + {k} * n]", lines) for k in range(1 + kept)]
    results = step(w, _Name("g[i]", lines) * _Name("scale", lines), *state)
    lines += [f"{place.text} = {_text(x)};" for place, x in zip(places, results, strict=True)]
    return "(theta, g, n, scale, settings, t) => {\n" + "\n".join(lines) + "\n}}"


def clipping_source() -> str:
    lines: list[str] = []
    result = updates.clipping(_Name("norm", lines), _Name("limit", lines))
    return "(norm, limit) => {\n" + "\n".join([*lines, f"return {_text(result)};"]) + "\n}"
