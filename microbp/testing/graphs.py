"""Random expression graphs with shared nodes: how they are drawn, printed and made smaller."""

import ast
import math
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

from microbp.ops import OPS, Op
from microbp.support.syntax import parse, spell
from microbp.support.text import figure
from microbp.value import Value

SIMPLE = (1.0, 2.0, 3.0, 0.5, -1.0, -2.0, 0.0)  # the numbers that shrinking prefers, best first
LARGEST = 1e4  # a drawn graph keeps its values and partials below this

Apply = Callable[[Op, list[Any]], Any]
Accept = Callable[[Value], bool]


class Assignment(NamedTuple):
    op: Op
    operands: tuple[int | float, ...]  # an int is a variable or an earlier step; a float is itself


@dataclass(frozen=True, repr=False)
class Expression:
    """A function of a list, with a point in its domain: try `grad(e)(e.point)`."""

    point: tuple[float, ...]
    steps: tuple[Assignment, ...]

    def __call__(self, x: Iterable[Any]) -> Any:
        return self.run(x)[-1]

    def run(self, x: Iterable[Any], apply: Apply = lambda op, operands: op(*operands)) -> list[Any]:
        """The variables, then each step's result. `apply` lets another engine do the ops."""
        nodes = list(x)
        for op, operands in self.steps:
            nodes.append(apply(op, [nodes[a] if isinstance(a, int) else a for a in operands]))
        return nodes

    @property
    def names(self) -> list[str]:
        n = len(self.point)
        return list("xyz"[:n]) if n <= 3 else [f"x{i + 1}" for i in range(n)]

    @property
    def uses(self) -> Counter[int]:
        """How many times each variable and step is an operand."""
        return Counter(a for step in self.steps for a in step.operands if isinstance(a, int))

    @property
    def formula(self) -> str:
        """As `microbp step` reads it. A step that is used twice gets a name."""
        uses, lines = self.uses, list[str]()
        trees: list[ast.expr] = [ast.Name(name) for name in self.names]
        for op, operands in self.steps:
            tree = spell(op, [trees[a] if isinstance(a, int) else parse(show(a)) for a in operands])
            if uses[len(trees)] > 1:
                lines.append(f"h{len(lines) + 1} = {ast.unparse(tree)}")
                tree = ast.Name(f"h{len(lines)}")
            trees.append(tree)
        return "; ".join([*lines, f"J = {ast.unparse(trees[-1])}"]).replace(" ** ", "**")

    @property
    def command(self) -> str:
        values = (f"{name}={show(x)}" for name, x in zip(self.names, self.point, strict=True))
        return f'microbp step "{self.formula}" {" ".join(values)}'

    def __repr__(self) -> str:
        return self.command


def show(x: float) -> str:
    return figure(x, 17)


def arity(op: Op, length: int) -> int:
    """How many operands an op takes if each of its lists has this length."""
    return len(op.partials) + op.lists * (length - 1)


def tame(node: Value) -> bool:
    """Whether a node is inside its op's domain, with a moderate value and moderate partials."""
    return all(abs(x) <= LARGEST for x in (node.data, *node.local_grads))


def smooth(node: Value) -> bool:
    """Whether a node is tame, and also clear of its op's corner and of the edge of its domain."""
    op, point = node.op, node.numbers
    if op is None or not tame(node):
        return op is None
    if op.corner and abs(op.corner(*point)) < 1e-3:
        return False
    if not (op.domain or op.gates):
        return True
    # Near the point, a domain must not end, and what closed gates shut out must change nothing.
    nearby = [[a] for a in point]
    for i, (x, local) in enumerate(zip(node.operands, node.slopes, strict=True)):
        if isinstance(x, Value) and (op.domain or (local is None and not _steady(x))):
            nearby[i] += [x.data - 1e-3, x.data + 1e-3]
            nearby[i] += [0.0] if abs(x.data) < 1e-3 else []
    if op.domain:
        return all(math.isfinite(op.value(p)) for p in product(*nearby))
    closed = op.closed(point)  # the two sides of a `where` may meet, yet differ in slope
    return all(op.value(p) == node.data and op.closed(p) == closed for p in product(*nearby))


def _steady(node: Value) -> bool:
    """Whether a node holds still as its inputs move, as a condition does."""
    return bool(node.inputs) and all(local is None for local in node.slopes)


def try_op(op: Op, operands: Sequence[Any], accept: Accept) -> Value | None:
    try:
        node = op(*operands)
        return node if accept(node) else None
    except (ArithmeticError, ValueError):  # a user's op may raise outside its domain
        return None


def grow(
    pick: Callable[[int], int],  # n -> a whole number below n; 0 is the plainest choice
    number: Callable[[], float],
    ops: Sequence[Op],
    max_inputs: int,
    max_steps: int,
    accept: Accept,
) -> Expression | None:
    """Draw an expression, evaluating it on the way so that each step stays acceptable."""
    point = tuple(number() for _ in range(1 + pick(max_inputs)))
    nodes, steps = [Value(x) for x in point], list[Assignment]()
    unused, wanted = list(range(len(nodes))), 1 + pick(max_steps)
    for _ in range(4 * wanted + 4):
        op = ops[pick(len(ops))]
        operands: list[int | float] = []
        for _ in range(arity(op, 1 + pick(3) if op.lists else 1)):
            kind, fresh = pick(6), [i for i in unused if i not in operands]
            if kind < 3 and fresh:  # loose ends first, so that the output depends on every step
                operands.append(fresh[-1 - pick(len(fresh))])
            else:
                operands.append(number() if kind == 5 else pick(len(nodes)))
        if not any(isinstance(a, int) for a in operands):
            continue
        node = try_op(op, [nodes[a] if isinstance(a, int) else a for a in operands], accept)
        if node is not None:
            used = {a for a in operands if isinstance(a, int)}
            unused = [*(i for i in unused if i not in used), len(nodes)]
            nodes.append(node)
            steps.append(Assignment(op, tuple(operands)))
            if len(steps) == wanted:
                break
    return _pruned(point, steps) if steps else None


def random_expression(
    rng: random.Random,
    ops: Iterable[Op] | None = None,
    *,
    max_inputs: int = 3,
    max_steps: int = 12,
    accept: Accept = smooth,
) -> Expression:
    """A random expression over `ops`, or over the whole op table. It needs no Hypothesis."""
    ops = op_list(ops)

    def number() -> float:
        return rng.choice(SIMPLE) if rng.random() < 0.2 else rng.uniform(-3, 3)

    for _ in range(1000):
        if found := grow(rng.randrange, number, ops, max_inputs, max_steps, accept):
            return found
    raise ValueError(f"found no point between -3 and 3 inside the domain of {ops}")


def op_list(ops: Iterable[Op] | None) -> list[Op]:
    chosen = list(OPS.values() if ops is None else ops)
    if not chosen or not all(isinstance(op, Op) for op in chosen):
        raise TypeError(f"ops must be a list of ops, such as microbp.tanh; not {chosen!r:.60}")
    return chosen


def shrink(e: Expression, fails: Callable[[Expression], bool], ops: Sequence[Op]) -> Expression:
    """Simplify a failing expression, one change at a time, for as long as it still fails."""

    def cost(e: Expression) -> tuple[int, ...]:
        constants = [a for step in e.steps for a in step.operands if isinstance(a, float)]
        ranks = (SIMPLE.index(x) if x in SIMPLE else 4 + len(show(x)) * 4
                 for x in (*e.point, *constants))  # fmt: skip
        edges = sum(len(step.operands) for step in e.steps)
        plainness = sum(ops.index(step.op) for step in e.steps)
        shared = max(e.uses.values()) > 1  # a fault that needs no sharing is best shown without
        return shared, len(e.steps), len(e.point), edges, len(constants), plainness, sum(ranks)

    while True:
        now = cost(e)
        simpler = sorted((c for c in _variants(e, ops) if c.steps and cost(c) < now), key=cost)
        if (found := next(filter(fails, simpler), None)) is None:
            return e
        e = found


def _variants(e: Expression, ops: Sequence[Op]) -> Iterator[Expression]:
    n, steps, values = len(e.point), list(e.steps), e.run(e.point)

    def plainer(x: float) -> list[float]:
        return [*SIMPLE, float(round(x)), round(x, 1), round(x, 2)]

    def redirect(old: int, new: int | float) -> list[Assignment]:
        return [
            Assignment(op, tuple(new if isinstance(a, int) and a == old else a for a in operands))
            for op, operands in steps
        ]

    for i, x in enumerate(e.point):
        for y in plainer(x):
            yield _pruned((*e.point[:i], y, *e.point[i + 1 :]), steps)
        for other in range(i):
            yield _pruned(e.point, redirect(i, other))
    for k, (op, operands) in enumerate(steps):
        yield _pruned(e.point, steps[: k + 1])  # stop early
        for other in range(n + k):  # skip this step
            yield _pruned(e.point, redirect(n + k, other))
        shifted = [Assignment(o, tuple(a + 1 if isinstance(a, int) else a for a in xs))
                   for o, xs in redirect(n + k, -1)]  # fmt: skip
        yield _pruned((values[n + k], *e.point), shifted)  # make it a variable
        options = [Assignment(o, xs) for o in ops for xs in (operands, operands[:1], operands[1:])
                   if len(xs) == arity(o, 1)]  # fmt: skip
        for j, a in enumerate(operands):
            others = [*range(n + k), *(plainer(a) if isinstance(a, float) else [])]
            options += [Assignment(op, (*operands[:j], b, *operands[j + 1 :])) for b in others]
        for step in options:
            if any(isinstance(a, int) for a in step.operands):
                yield _pruned(e.point, [*steps[:k], step, *steps[k + 1 :]])


def _pruned(point: Sequence[float], steps: Sequence[Assignment]) -> Expression:
    """The expression without the variables and steps that its last step does not use."""
    n = len(point)
    needed = {n + len(steps) - 1}
    for k in reversed(range(len(steps))):
        if n + k in needed:
            needed.update(a for a in steps[k].operands if isinstance(a, int))
    place = {old: new for new, old in enumerate(sorted(needed))}
    return Expression(
        tuple(x for i, x in enumerate(point) if i in needed),
        tuple(
            Assignment(op, tuple(place[a] if isinstance(a, int) else a for a in operands))
            for k, (op, operands) in enumerate(steps, n)
            if k in needed
        ),
    )
