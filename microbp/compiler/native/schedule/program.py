"""From the grouped scalars of a forward and backward pass to a program for the interpreter."""

from collections.abc import Hashable, Iterable

from microbp.compiler.lower.passes import Block, Passes
from microbp.compiler.lower.scalars import BACK, COLUMN, CONSTANT, SLOPE, SUM, WEIGHT, Scalar
from microbp.compiler.native.codegen import kernels
from microbp.compiler.native.codegen.records import Tile, word
from microbp.compiler.native.codegen.update_kernels import update
from microbp.compiler.native.schedule.assembly import Bytecode, Field, InTheta
from microbp.compiler.native.schedule.dense import CHUNK, Dense, reads_samples
from microbp.compiler.native.schedule.rows import Rows, whole_vectors
from microbp.compiler.native.schedule.weights import Matrix, WeightLayout


class Program:
    """Instructions for tiles of `lanes` samples, and for the end of each batch.

    If `trains`, the first output is the loss and the batch ends with the update; otherwise outputs
    and gradients go out as results. `one_tile` says that no batch has more than one tile.
    """

    def __init__(
        self, passes: Passes, layout: WeightLayout, lanes: int, trains: bool, one_tile: bool
    ) -> None:
        self._passes, self._layout, self._rows = passes, layout, Rows(lanes)
        rows, program = self._rows, passes.program
        grads = rows.reserve(layout.size)
        self._dense = Dense(rows, layout, passes.trace.widths, grads)
        self._deltas = {
            block: list(map(program.scalar, block.delta))
            for block in passes.blocks.values()
            if block.delta
        }
        learning = [b for b in self._deltas if any(m.trained for m in layout.blocks[b])]
        roots = [*passes.outputs, *passes.gradients.values()]
        roots += [x for block in learning for x in (block.s[0], *self._deltas[block])]
        live = self._needed(roots)
        slopes = {x.args[0]: x for x in live if x.kind is SLOPE}
        for group in program.groups:
            if members := [x for x in group if x in live]:
                self._group(group, members, slopes)

        if trains:
            loss = [rows.row[passes.outputs[0]], word(Tile, "loss")]
            rows.emit(kernels.collect, lanes, 1, table=loss)
            finish = self._learn(learning, grads, one_tile)
        else:
            for result, scalars in enumerate([passes.outputs, passes.gradients.values()]):
                if table := [rows.row[x] for x in scalars]:
                    rows.emit(kernels.store_columns, result, len(table), table=table)
            finish = rows.stop()
        rows.stop()
        self.code = Bytecode(rows.encode(), finish)
        self.size, self.constants = rows.size, rows.constants
        self.trains, self.instructions = trains, rows.instructions
        self.tiles_run = 0
        self.specialised: dict[Hashable, Bytecode] = {}  # see specialise.py
        del self._rows, self._dense

    def _needed(self, roots: Iterable[Scalar]) -> set[Scalar]:
        live: set[Scalar] = set()
        pending, opened = list(roots), set()
        while pending:
            if (x := pending.pop()) in live:
                continue
            live.add(x)
            pending += x.args
            if x.group in opened:
                continue
            opened.add(x.group)
            if x.kind is BACK:
                pending += self._deltas[x.tag]
            elif isinstance(x.kind, Block) and not reads_samples(x.kind, self._rows.lanes):
                pending += x.kind.x
        return live

    def _group(
        self, group: list[Scalar], members: list[Scalar], slopes: dict[Scalar, Scalar]
    ) -> None:
        rows, kind = self._rows, group[0].kind
        if kind is CONSTANT:
            rows.row.update((x, rows.constant(x.tag)) for x in members)
        elif kind is COLUMN and rows.lanes == 1:
            rows.emit(kernels.copy_samples, rows.place(group), 0, group[0].tag.source, len(group))
        elif kind is COLUMN:
            rows.emit(kernels.load_columns, rows.place(group), group[0].tag.source, len(group))
        elif kind is WEIGHT:
            members.sort(key=lambda x: x.tag)
            homes = self._layout.home[[x.tag for x in members]].tolist()
            if rows.lanes == 1:
                to = rows.place(members)
                rows.emit(kernels.pick, to, InTheta(0), len(homes), table=whole_vectors(homes))
            else:
                rows.emit(kernels.spread, rows.place(members), len(homes), table=homes)
        elif kind is SUM:
            rows.sums(members)
        elif kind is BACK:
            self._dense.backward(group[0].tag, self._deltas[group[0].tag], group)
        elif isinstance(kind, Block):
            self._dense.forward(kind)
        elif kind is not SLOPE:  # a slope comes with its value
            rows.elementwise(members, slopes)

    def _learn(self, blocks: list[Block], grads: int, one_tile: bool) -> int:
        """The weights' gradients and the update. Returns where the end of the batch starts."""
        rows, layout, dense = self._rows, self._layout, self._dense
        at_once: set[Matrix] = set()  # not storing their gradients saves a trip through memory
        if one_tile:
            at_once = {
                matrix
                for block in blocks
                for matrix in layout.blocks[block]
                if matrix.trained and matrix.private and matrix.offset is not None
                if rows.lanes == 1 or (matrix.size > CHUNK and min(matrix.indices.shape) > 1)
            }
            finish = rows.stop()  # the gradients wait for the batch's end, where the update is
        for block in blocks:
            dense.gradients(block, self._deltas[block], at_once)
        for start, size in self._stretches(at_once | dense.written):
            rows.emit(kernels.clear, grads + start, size)
        loose: list[Field] = []
        for weight, gradient in self._passes.gradients.items():
            loose += (rows.row[gradient], grads + int(layout.home[weight]))
        for width, pairs in ((rows.lanes, loose), (1, dense.scattered)):
            if pairs:
                rows.emit(kernels.collect, width, len(pairs) // 2, table=pairs)
        if not one_tile:
            finish = rows.stop()
        if self._passes.respect:
            for start, size in self._stretches(at_once):
                rows.emit(update, start, grads + start, size)
        return finish

    def _stretches(self, without: set[Matrix]) -> list[tuple[int, int]]:
        """(start, size) of what remains of the trained weights without these matrices."""
        gaps = sorted((matrix.offset or 0, matrix.size) for matrix in without)
        starts = [0, *(offset + size for offset, size in gaps)]
        ends = [*(offset for offset, _ in gaps), self._layout.size]
        return [
            (start, end - start) for start, end in zip(starts, ends, strict=True) if end > start
        ]
