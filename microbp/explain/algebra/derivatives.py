"""Any graph's derivatives as expressions, by the chain rule from one named node to the next.

A node is named if its name means something, if several nodes use it, or if its formula would be
long. The rest are written out in place. So no line grows with the graph.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import count

from microbp.explain.algebra.expressions import Expression, derivatives, written
from microbp.explain.algebra.paging import MAX_LINES, paged
from microbp.explain.algebra.simplify import (
    ONE,
    ZERO,
    constant,
    rebuilt,
    simplified,
    size,
    substituted,
)
from microbp.explain.formulas import DOTS, Form, Formula, Line, Word, equation, joined, note
from microbp.explain.frames import Frame, Phase
from microbp.explain.writing import Writer
from microbp.graph import Name, Node
from microbp.support.text import listing

MAX_INLINED = 8  # operations in the formula of a node that has no name
MAX_SHOWN = 6  # terms of a sum; of more, only its ends
MAX_CARRIED = 20  # symbols in a derivative that later ones repeat, and do not merely name
MAX_SIZE = 36  # symbols in a result that is also written out down to the leaves


class Derivation:
    """`nodes` are operations in forward order, up to the output. All else counts as a leaf."""

    def __init__(self, write: Writer, nodes: Sequence[Node], every: bool) -> None:
        self.write, self.output, self.every = write, write.graph.output, every
        self.words: dict[Node, Word] = {}
        self._nodes: dict[Formula, Node] = {}  # the other way
        self.expressions: dict[Node, Expression] = {}  # of the named operations
        self.sums: dict[Formula, Formula] = {}  # long sums that several terms share, by their names
        self._sum_names: dict[str, Word] = {}
        labels = {node.label for node in write.graph.nodes}
        self._free_names = (Name("S", str(k)) for k in count(1) if f"S_{k}" not in labels)
        self._defined: set[Formula] = set()
        self.ops = {node.op for node in nodes}
        self.detached: set[Node] = set()
        self.in_leaves: dict[Formula, Formula] = {}  # the named operations that are short enough

        uses = Counter(x for node in nodes for x in node.inputs)
        inlined: dict[Node, tuple[Expression | Formula, int]] = {}  # and how many operations
        for node in nodes:
            assert node.op is not None
            if self.detached.issuperset(node.inputs):  # all that the graph holds of it is a number
                self.detached.add(node)
                continue
            found = [
                inlined.pop(x) if x in inlined else (self._operand(x), 0) for x in node.operands
            ]
            e, operations = Expression(node.op, [x for x, _ in found]), 1 + sum(n for _, n in found)
            long = max(operations, len(node.operands)) > MAX_INLINED
            if long or uses[node] != 1 or write.names.is_meaningful(node):
                self.expressions[node] = e
                if short := self._written_out(written(e, self._abbreviated)):
                    self.in_leaves[self.word(node)] = short
            else:
                inlined[node] = e, operations

    def _operand(self, x: Node | float) -> Formula:
        return self.word(x) if isinstance(x, Node) else constant(x)

    def word(self, node: Node) -> Word:
        if node not in self.words:
            self.words[node] = self.write.name(node)
            self._nodes[self.words[node]] = node
        return self.words[node]

    def _written_out(self, f: Formula) -> Formula | None:
        """In the leaves alone, if that is short."""
        if size(f) > MAX_SIZE:
            return None
        f = substituted(f, self.in_leaves)
        unknown = (
            x.kind == "d" or x in self.sums or self._nodes.get(x) in self.expressions
            for x in f.walk()
        )
        return None if size(f) > MAX_SIZE or any(unknown) else f

    def _shown(self, f: Formula) -> Formula:
        """A long sum shows its ends."""
        parts = f.parts
        if f.kind in ("+", "-") and len(parts) > MAX_SHOWN and not self.every:
            parts = (*parts[:2], DOTS, parts[-1])
        return rebuilt(f, map(self._shown, parts))

    def line(self, *sides: Formula | None, remark: str = "") -> Line:
        return Line("derivation", equation(*(x and self._shown(x) for x in sides)), remark)

    def frames(
        self, phase: Phase, title: str, lines: list[Line], nodes: Sequence[Node]
    ) -> list[Frame]:
        lines = [each for line in lines for each in (*self._definitions(line), line)]
        return paged(phase, title, lines, nodes, self.ops)

    def forward(self, title: str) -> list[Frame]:
        named, frames = list(self.expressions), list[Frame]()
        for start in range(0, len(named), MAX_LINES):
            nodes = named[start : start + MAX_LINES]
            lines = [
                self.line(self.word(x), written(self.expressions[x], self._abbreviated))
                for x in nodes
            ]
            frames += self.frames("forward", title, lines, nodes)
        if constants := [self.word(x) for x in self.words if x in self.detached]:
            line = note(f"Detached, and so taken as constant: {listing(constants)}.")
            frames.insert(0, Frame("forward", title, [line]))
        return frames

    def backward(self, leaves: Collection[Node]) -> list[Frame]:
        """A frame for each of these leaves, and for each named node that they are behind."""
        slopes: dict[Node, dict[Node, Formula]] = defaultdict(dict)  # ∂consumer/∂node
        wanted = set(leaves)
        for node, e in self.expressions.items():
            short = node is self.output and self.word(node) in self.in_leaves
            name = None if short else self.word(node)  # a result should not be in terms of itself
            for x, slope in derivatives(e, name, self._abbreviated).items():
                if self._nodes.get(x) in wanted:
                    slopes[self._nodes[x]][node] = slope
                    wanted.add(node)

        carried: dict[Node, Formula] = {self.output: ONE}  # ∂J/∂node, or its name if that is long
        frames = []
        for node in [*reversed(self.expressions), *leaves]:
            uses = {user: slope for user, slope in slopes[node].items() if user in carried}
            if uses or node not in self.expressions:
                lines, carried[node] = self._gathered(node, uses, carried)
                frames += self.frames("backward", f"Back to {self.word(node)}", lines, [node])
        return frames

    def _gathered(
        self, node: Node, uses: dict[Node, Formula], carried: dict[Node, Formula]
    ) -> tuple[list[Line], Formula]:
        """The node's gradient, given ∂user/∂node for each of its uses; and what to carry on."""
        J, word = self.word(self.output), self.word(node)
        gradient, lines, chain = Form("d", J, word), [], []
        if not uses:
            return [self.line(gradient, ZERO, remark=f"{J} is flat in it, or detached")], ZERO
        for i, (user, slope) in enumerate(uses.items()):
            if user is self.output:
                chain.append(slope)
                continue
            local = Form("d", self.word(user), word)
            chain.append(Form("×", Form("d", J, self.word(user)), local))
            if self.every or len(uses) <= MAX_SHOWN or i in (0, 1, len(uses) - 1):
                lines.append(self.line(local, slope))
        result = simplified(joined("+", [Form("*", carried[x], uses[x]) for x in uses]))
        whole = None if node in self.expressions else self._written_out(result)
        remark = f"its {len(uses):,} uses add up" if len(uses) > 1 else ""
        sides = gradient, joined("+", chain), result, whole and simplified(whole)
        lines.append(self.line(*sides, remark=remark))
        return lines, result if size(result) <= MAX_CARRIED else gradient

    def _abbreviated(self, f: Formula) -> Formula:
        if size(f := simplified(f)) <= MAX_INLINED:
            return f
        if (text := str(f)) not in self._sum_names:
            self._sum_names[text] = Word(next(self._free_names))
            self.sums[self._sum_names[text]] = f
        return self._sum_names[text]

    def _definitions(self, line: Line) -> list[Line]:
        """Of the sums that this line is the first to use."""
        parts = line.formula.walk() if line.formula else ()
        new = [x for x in dict.fromkeys(parts) if x in self.sums and x not in self._defined]
        self._defined.update(new)
        lines = [self.line(x, self.sums[x]) for x in new]
        return [each for line in lines for each in (*self._definitions(line), line)]
