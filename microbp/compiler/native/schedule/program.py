"""From the grouped scalars of a forward and backward pass to a program for the interpreter."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from microbp.compiler.lower.blocks import Affine, Block
from microbp.compiler.lower.passes import Passes
from microbp.compiler.lower.scalars import (
    BACK,
    COLUMN,
    CONSTANT,
    DRAW,
    FOLDS,
    SLOPE,
    UNIT,
    WEIGHT,
    Scalar,
)
from microbp.compiler.native.codegen import kernels
from microbp.compiler.native.codegen.records import Tile, word
from microbp.compiler.native.codegen.update_kernels import clip, update
from microbp.compiler.native.schedule.assembly import Bytecode, Field, InTheta
from microbp.compiler.native.schedule.dense import CHUNK, Dense, Stack, reads_samples
from microbp.compiler.native.schedule.rows import Rows, whole_vectors
from microbp.compiler.native.schedule.weights import Matrix, WeightLayout


class Mode(NamedTuple):
    """What a program is for."""

    lanes: int  # samples in a tile
    trains: bool = False  # then the first output is the loss; otherwise all go out as results
    one_tile: bool = False  # whether no batch has more
    clips: bool = False  # whether the update waits for the gradient's norm


class Program:
    """Instructions for each tile, for the end of each batch, and to write the constants."""

    def __init__(self, passes: Passes, layout: WeightLayout, mode: Mode) -> None:
        self._passes, self._layout, self.mode = passes, layout, mode
        self._rows = rows = Rows(mode.lanes)
        grads = rows.reserve(layout.size)
        self._dense = Dense(rows, layout, passes.trace.widths, grads)
        learning = [
            block
            for block in passes.blocks
            if block.delta and any(m and m.trained for m in layout.of[block.affine])
        ]
        roots = [*passes.outputs, *passes.gradients.values()]
        roots += [x for block in learning for x in (block.s[0], *block.delta)]
        live = self._needed(roots)
        slopes = {x.args[0]: x for x in live if x.kind is SLOPE}
        for group in passes.groups:
            if members := [x for x in group if x in live]:
                self._group(group, members, slopes)

        if mode.trains:
            loss = [rows.row[passes.outputs[0]], word(Tile, "loss")]
            rows.emit(kernels.collect, mode.lanes, 1, table=loss)
            finish = self._learn(self._stacks(learning), grads)
        else:
            for result, scalars in enumerate([passes.outputs, passes.gradients.values()]):
                if table := [rows.row[x] for x in scalars]:
                    rows.emit(kernels.store_columns, result, len(table), table=table)
            finish = rows.stop()
        self.instructions, self.setup = rows.instructions, rows.stop()
        rows.write_constants()
        rows.stop()
        self.code, self.size = Bytecode(rows.encode(), finish), rows.size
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
            if type(block := x.tag) is Block and (x.kind, block) not in opened:
                opened.add((x.kind, block))
                if x.kind is BACK:
                    pending += block.delta
                elif not reads_samples(block, self.mode.lanes):
                    pending += block.x
        return live

    def _stacks(self, blocks: Iterable[Block]) -> list[Stack]:
        alike: dict[Affine, list[Block]] = defaultdict(list)
        for block in sorted(set(blocks), key=lambda block: block.oldest):
            alike[block.affine].append(block)
        return [Stack(some, self.mode.lanes) for some in alike.values()]

    def _group(
        self, group: list[Scalar], members: list[Scalar], slopes: dict[Scalar, Scalar]
    ) -> None:
        rows, kind = self._rows, group[0].kind
        if type(kind) is not str:
            rows.elementwise(members, slopes)
        elif kind is CONSTANT:
            rows.row.update((x, rows.constant(x.tag)) for x in members)
        elif kind is COLUMN and rows.lanes == 1:
            rows.emit(kernels.copy_samples, rows.place(group), 0, group[0].tag.source, len(group))
        elif kind is COLUMN:
            rows.emit(kernels.load_columns, rows.place(group), group[0].tag.source, len(group))
        elif kind is DRAW:
            rows.emit(kernels.draw, rows.place(group), len(group))
        elif kind is WEIGHT:
            self._weights(sorted(members, key=lambda x: x.tag))
        elif kind in FOLDS:
            rows.folds(members)
        elif kind is UNIT:
            for stack in self._stacks(x.tag for x in members):
                self._dense.forward(stack)
        elif kind is BACK:
            results: dict[Block, list[Scalar]] = defaultdict(list)
            for x in group:
                results[x.tag].append(x)
            for stack in self._stacks(x.tag for x in members):
                self._dense.backward(stack, results.__getitem__)
        elif kind is not SLOPE:  # a slope comes with its value
            rows.elementwise(members, slopes)

    def _weights(self, members: list[Scalar]) -> None:
        rows, homes = self._rows, self._layout.home[[x.tag for x in members]].tolist()
        to = rows.place(members)
        if rows.lanes == 1:
            rows.emit(kernels.pick, to, InTheta(0), len(homes), table=whole_vectors(homes))
        else:
            rows.emit(kernels.spread, to, len(homes), table=homes)

    def _learn(self, stacks: list[Stack], grads: int) -> int:
        """The weights' gradients and the update. Returns where the end of the batch starts."""
        rows, layout, dense, mode = self._rows, self._layout, self._dense, self.mode
        at_once: set[Matrix] = set()
        if mode.one_tile:
            finish = rows.stop()  # the gradients wait for the batch's end, where the update is
            if not mode.clips:
                at_once = {matrix for stack in stacks for matrix in self._at_once(stack)}
        for stack in reversed(stacks):  # the last layers' δ is ready first
            dense.gradients(stack, at_once)
        for start, size in self._stretches(at_once | dense.written):
            rows.emit(kernels.clear, grads + start, size)
        loose: list[Field] = []
        for weight, gradient in self._passes.gradients.items():
            loose += (rows.row[gradient], grads + int(layout.home[weight]))
        for width, pairs in ((rows.lanes, loose), (1, dense.scattered)):
            if pairs:
                rows.emit(kernels.collect, width, len(pairs) // 2, table=pairs)
        if not mode.one_tile:
            finish = rows.stop()
        if mode.clips:
            table = layout.real_stretches()
            rows.emit(clip, grads, len(table) // 2, table=table)
        if self._passes.respect:
            for start, size in self._stretches(at_once):
                rows.emit(update, start, grads + start, size)
        return finish

    def _at_once(self, stack: Stack) -> list[Matrix]:
        """The matrices whose gradients need not be stored, which saves a trip through memory."""
        return [
            matrix
            for matrix in self._layout.of[stack.affine]
            if matrix and matrix.trained and matrix.private and matrix.offset is not None
            if not stack.affine.looks_up
            if stack.columns == 1 or (matrix.size > CHUNK and min(matrix.indices.shape) > 1)
        ]

    def _stretches(self, without: set[Matrix]) -> list[tuple[int, int]]:
        """(start, size) of what remains of the trained weights without these matrices."""
        gaps = sorted((matrix.offset or 0, matrix.size) for matrix in without)
        starts = [0, *(offset + size for offset, size in gaps)]
        ends = [*(offset for offset, _ in gaps), self._layout.size]
        return [
            (start, end - start) for start, end in zip(starts, ends, strict=True) if end > start
        ]
