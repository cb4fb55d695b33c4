"""Gives each scalar a row of the workspace, and turns each group into vector instructions."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from microbp.compiler.lower.scalars import CONSTANT, SLOPE, Scalar
from microbp.compiler.native.codegen import kernels
from microbp.compiler.native.codegen.simd import WIDTH
from microbp.compiler.native.codegen.vector_math import bits_of
from microbp.compiler.native.schedule.assembly import ALIGN, Assembly, Field, InBuffer
from microbp.compiler.native.schedule.weights import padded

RUN = 32  # floats: shorter runs cost more as instructions of their own than as one copy


class Rows(Assembly):
    def __init__(self, lanes: int) -> None:
        super().__init__()
        self.lanes = lanes
        self.row: dict[Scalar, Any] = {}
        self._constants: dict[tuple[int, int], int] = {}  # the offset for (bits, size)
        self._counts: dict[int, int] = {}  # the rows in each buffer

    def constant(self, value: float, size: int = 0) -> int:
        """The offset of at least `size` copies. They fill a row, and a doubled vector."""
        key = bits_of(value), padded(max(size, self.lanes), ALIGN)
        if key not in self._constants:
            self._constants[key] = self.reserve(key[1])
        return self._constants[key]

    def write_constants(self) -> None:
        for (bits, size), offset in self._constants.items():
            self.emit(kernels.fill, offset, size, table=[bits])

    def place(self, scalars: Sequence[Scalar], room: int = 0) -> InBuffer:
        """New rows, side by side, in a buffer of at least `room` floats."""
        start = self.buffer(max(room, len(scalars) * self.lanes))
        self._counts[start.buffer] = len(scalars)
        self._assign(scalars, start)
        return start

    def _assign(self, scalars: Sequence[Scalar], start: InBuffer) -> None:
        self.row[scalars[0]] = start
        for i in range(1, len(scalars)):
            self.row[scalars[i]] = InBuffer(start.buffer, i * self.lanes)

    def _follows(self, a: Scalar, b: Scalar) -> bool:
        """Whether b's row comes straight after a's. A constant has a row apart from all others."""
        if a.kind is CONSTANT or b.kind is CONSTANT:
            return False
        first, second = self.row[a], self.row[b]
        return first.buffer == second.buffer and first.offset + self.lanes == second.offset

    def adjacent(self, xs: Sequence[Scalar]) -> bool:
        return len(xs) == 1 or all(map(self._follows, xs, xs[1:]))

    def alone(self, xs: Sequence[Scalar]) -> Field:
        """Like `together`, in a buffer that holds nothing else: its padding may be overwritten."""
        fills = xs[0].kind is not CONSTANT and self._counts.get(self.row[xs[0]].buffer) == len(xs)
        return self.row[xs[0]] if fills and self.adjacent(xs) else self.copy(xs)

    def together(self, xs: Sequence[Scalar]) -> Field:
        """The address of these rows side by side, copying them if they are not."""
        return self.row[xs[0]] if self.adjacent(xs) else self.copy(xs)

    def copy(self, xs: Sequence[Scalar]) -> InBuffer:
        to, rows = self.buffer(len(xs) * self.lanes), [self.row[x] for x in xs]
        if self.lanes == 1:
            self.emit(kernels.pick, to, 0, len(xs), table=whole_vectors(rows))
        else:
            self.emit(kernels.copy_rows, to, len(xs), table=rows)
        return to

    def folds(self, members: list[Scalar]) -> None:
        table = [w for x in members for w in (len(x.args), *[self.row[a] for a in x.args])]
        to = self.buffer(len(members) * self.lanes + WIDTH)
        self._assign(members, to)
        self.emit(members[0].kind, to, len(members), table=table)

    def elementwise(self, members: list[Scalar], slopes: dict[Scalar, Scalar]) -> None:
        """One group. `slopes` gives the scalar that holds a member's partial, if one is needed."""
        members = self._in_operand_order(members) if len(members) > 1 else members
        name, results = members[0].kind, [members]
        if not slopes.keys().isdisjoint(members):
            name = (SLOPE, name)
            results.append([slopes.get(x, Scalar()) for x in members])  # some may go unread
        for scalars in results:
            self.place(scalars)
        for start, stop in self._runs(members):
            fields: list[Field] = [self.row[scalars[start]] for scalars in results]
            for column in zip(*(x.args for x in members[start:stop]), strict=True):
                if column[0].kind is CONSTANT and len(set(column)) == 1:
                    fields += (self.row[column[0]], kernels.HOLD)
                else:
                    fields += (self.together(column), kernels.ADVANCE)
            self.emit(name, (stop - start) * self.lanes, *fields)

    def _in_operand_order(self, members: list[Scalar]) -> list[Scalar]:
        """Sorted so that their operands tend to lie side by side already."""
        columns = range(len(members[0].args))
        varying = [i for i in columns if members[0].args[i].kind is not CONSTANT]
        varying.sort(key=lambda i: -len({x.args[i] for x in members}))
        if not varying:
            return members
        members = sorted(members, key=lambda x: [self.row[x.args[i]] for i in varying])
        if len({x.args[varying[0]] for x in members}) == len(members):
            return members
        seen: Counter[Scalar] = Counter()  # each use of an operand goes into a round of its own

        def repeats(x: Scalar) -> int:
            seen[x.args[varying[0]]] += 1
            return seen[x.args[varying[0]]]

        return sorted(members, key=repeats)

    def _runs(self, members: list[Scalar]) -> list[tuple[int, int]]:
        """Stretches that need no copying, if they are long enough; else the whole group."""

        n = len(members)
        if n == 1 or self.lanes == 1:
            return [(0, n)]

        def continues(a: Scalar, b: Scalar) -> bool:
            return a is b if a.kind is CONSTANT else self._follows(a, b)

        pairs = enumerate(pairwise(members), 1)
        cuts = [i for i, (x, y) in pairs if not all(map(continues, x.args, y.args))]
        return list(pairwise([0, *cuts, n])) if len(cuts) * RUN < n * self.lanes else [(0, n)]


def whole_vectors(table: list[Any]) -> list[Any]:
    """With its last entry repeated, for kernels that read a vector of entries at a time."""
    return table + table[-1:] * (padded(len(table)) - len(table))
