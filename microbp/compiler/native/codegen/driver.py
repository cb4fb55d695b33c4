"""The loop over epochs, batches and tiles, which any number of threads can share.

Each update has two phases: every part of the batch sums its gradient, then every part applies its
share of the update. How a batch is cut never depends on the threads, so neither does the result.
"""

import math
from collections.abc import Callable, Iterator
from ctypes import sizeof
from typing import Any

from llvmlite import ir

from microbp.compiler.chance import salt_for, scrambled
from microbp.compiler.native.codegen.interpreter import emit_interpreter
from microbp.compiler.native.codegen.meeting import FOR_A_PART, emit_helper, emit_host, wait
from microbp.compiler.native.codegen.records import APART, Job, Shape, Tile
from microbp.compiler.native.codegen.simd import (
    Fields,
    Int,
    Pointer,
    Variable,
    Vector,
    begin,
    code,
    forever,
    loop,
    when,
)

NO_PART = -1


def driver_source() -> str:
    """An LLVM module with every kernel, and the functions `host(job)` and `helper(job, part)`."""
    module = ir.Module()
    interpret = emit_interpreter(module)
    drive = ir.Function(module, FOR_A_PART, "drive")
    drive.linkage = "internal"
    drive.attributes.add("noinline")
    job, thread = begin(drive)
    _Driver(Fields(Job, job), interpret).drive(thread)
    code.builder.ret_void()
    emit_host(drive)
    emit_helper(drive)
    return str(module)


class _Driver:
    """Writes `drive`. A thread's `Variable`s say how far it has got."""

    def __init__(self, job: Fields, interpret: Any) -> None:
        self.job, self._interpret = job, interpret
        self.rows, self.batch = job["rows"], job["batch"]
        self.parts, self.lanes = job["parts"], job["lanes"]
        per_epoch = (self.rows + self.batch - 1) // self.batch
        self.first_epoch = job["first"] // per_epoch
        self.update, self.epoch = Variable(job["first"]), Variable(self.first_epoch)
        self.start = Variable(job["first"] % per_epoch * self.batch)  # of the batch, in its epoch

    def drive(self, thread: Int) -> None:
        job, shared = self.job, self.parts >= 2
        phase, part, spins = Variable(Int(0)), Variable(Int(0)), Variable(Int(0))
        with forever() as leave_if:
            with when(shared):
                phase.set(job.address("finished").read_shared() // self.parts)
            self._catch_up(job["first"] + (phase.get() >> 1))
            summing = (phase.get() & 1).equals(0)
            with when(summing):  # in the other phase, a thread may be lowering `last`
                leave_if(self.update.get() >= job["last"])
            leave_if(self._stopped())
            with when(shared):
                part.set(self._claim(thread, phase.get()))
            with when(part.get().equals(NO_PART)):
                wait(spins)
            with when(part.get() >= 0):
                with when(summing):
                    self._sum_gradients(part.get())
                with when(~summing):
                    self._apply_update(part.get())
                with when(shared):
                    job.address("finished").increment()
                phase.set(phase.get() + 1)
                spins.set(Int(0))

    def _stopped(self) -> Int:
        return self.job.address("stop").read_shared() >= 1

    def _catch_up(self, update: Int) -> None:
        """Steps on to this update, which is faster than dividing."""
        with forever() as leave_if:
            leave_if(self.update.get() >= update)
            self.update.set(self.update.get() + 1)
            self.start.set(self.start.get() + self.batch)
            with when(self.start.get() >= self.rows):
                self.epoch.set(self.epoch.get() + 1)
                self.start.set(Int(0))

    def _claim(self, thread: Int, phase: Int) -> Int:
        """The thread's own part of this phase, or any that is left, or NO_PART."""
        turn, claimed = Variable(Int(0)), Variable(Int(NO_PART))
        with forever() as leave_if:
            part = (thread + turn.get()) % self.parts
            next_phase = self.job.address("next_phase") + part * APART
            with when(next_phase.read_shared().equals(phase)):
                claimed.set(next_phase.swap_if(phase, phase + 1).choose(part, NO_PART))
            turn.set(turn.get() + 1)
            leave_if((claimed.get() >= 0) | (turn.get() >= self.parts))
        return claimed.get()

    def _tile(self, part: Int) -> Fields:
        return Fields(Tile, self.job.pointer("work") + self.job["stride"] * part)

    def _batch_end(self) -> Int:
        return (self.start.get() + self.batch).at_most(self.rows)

    def _run(self, instructions: str, tile: Fields) -> None:
        program = Fields(Shape, tile.pointer("shape")).pointer(instructions)
        code.builder.call(self._interpret, [program.ir, tile.start.ir])

    def _sum_gradients(self, part: Int) -> None:
        tile, alike = self._tile(part), self.job["index"].equals(0)
        tile["fresh"], tile["loss"] = Int(1), Vector(0.0)
        tile["update"] = self.job["updates"] + self.update.get()
        with when(alike):
            self._tiles_in_order(tile, part)
        with when(~alike):
            self._tiles_by_shape(tile, part)

    def _tiles_in_order(self, tile: Fields, part: Int) -> None:
        """Each part has its own stretch of the batch."""
        share, rows = self.job["share"], tile.address("rows")
        position = Variable(self.start.get() + part * share)
        end = (position.get() + share).at_most(self._batch_end())
        with when(self.parts >= 2):
            tile["active"] = (self._batch_end() - self.start.get() + share - 1) // share
        with forever() as leave_if:
            leave_if(position.get() >= end)
            leave_if(self._stopped())
            count = self.lanes.at_most(end - position.get())
            for row_at in self._orders():
                for lane in loop(count):
                    rows.put_integer(lane, row_at(position.get() + lane))
            self._run_tile(tile, self.job["shape"], count)
            position.set(position.get() + self.lanes)

    def _tiles_by_shape(self, tile: Fields, part: Int) -> None:
        """Rows queue by their shape until they fill a tile. The parts take the tiles in turn."""
        index, tiles = self.job.pointer("index"), Variable(Int(0))

        def queue_of(shape: Int) -> Pointer:  # its length, and then its rows
            return tile.start + (self.job["queues"] + shape * (self.lanes + 1))

        def serve(shape: Int, least: Int) -> None:
            queue = queue_of(shape)
            count = queue.integer(0)
            with when(count >= least):
                with when((tiles.get() % self.parts).equals(part) & ~self._stopped()):
                    for lane in loop(count):
                        tile.address("rows").put_integer(lane, queue.integer(lane + 1))
                    self._run_tile(tile, shape, count)
                tiles.set(tiles.get() + 1)
                queue.put_integer(0, Int(0))

        for position in loop(self._batch_end(), start=self.start.get()):
            row = Variable(position)
            for row_at in self._orders():
                row.set(row_at(position))
            shape, place = index.integer(2 * row.get()), index.integer(2 * row.get() + 1)
            queue = queue_of(shape)
            queue.put_integer(0, length := queue.integer(0) + 1)
            queue.put_integer(length, place)
            serve(shape, least=self.lanes)
        for shape in loop(self.job["shape_count"]):
            serve(shape, least=Int(1))
        tile["active"] = self.parts.at_most(tiles.get())

    def _orders(self) -> Iterator[Callable[[Int], Int]]:
        """A branch for rows in order and one for shuffled rows, each with the row at a position."""
        key, bits = self.job["key"], self.job["bits"]
        with when(key < 0):
            yield lambda position: position
        with when(key >= 0):
            salt = salt_for(key, self.epoch.get())

            def row_at(position: Int) -> Int:
                row = Variable(position)
                with forever() as leave_if:  # as in `shuffled`
                    row.set(scrambled(row.get(), bits, salt))
                    leave_if(row.get() < self.rows)
                return row.get()

            yield row_at

    def _run_tile(self, tile: Fields, shape: Int, count: Int) -> None:
        rows = tile.address("rows")
        with when(count < self.lanes):
            last = rows.integer(count - 1)
            for lane in loop(self.lanes, start=count):
                rows.put_integer(lane, last)
        tile["count"], tile["shape"] = count, self.job["shapes"] + shape * sizeof(Shape)
        with when(~tile["shape"].equals(tile["set_up"]), likely=False):
            self._run("setup", tile)
            tile["set_up"] = tile["shape"]
        self._run("body", tile)
        tile["fresh"] = Int(0)

    def _apply_update(self, part: Int) -> None:
        tile = self._tile(part)
        size = self._batch_end() - self.start.get()
        tile["fresh"] = Int(1)  # a batch of one tile sums its gradients only now
        tile["scale"] = 1.0 / size.to_float()
        tile["t"] = (tile["update"] + 1).to_float()
        self._run("finish", tile)
        with when(part.equals(0)):
            self._add_up_loss(size)

    def _add_up_loss(self, size: Int) -> None:
        job, loss = self.job, Variable(Vector(0.0))
        for part in loop(self.parts):
            loss.set(loss.get() + self._tile(part)["loss"])
        job["loss"] = job["loss"] + loss.get()
        with when(job["update_losses"] >= 1):
            done = self.update.get() - job["first"]
            job.pointer("update_losses").put(done, loss.get() / size.to_float())
        with when(self._batch_end().equals(self.rows)):
            mean = job["loss"] / self.rows.to_float()
            job.pointer("losses").put(self.epoch.get() - self.first_epoch, mean)
            job["loss"] = Vector(0.0)
            goes_on = (job["target"] < mean) & (mean < math.inf)  # neither met nor diverged
            with when(~goes_on.holds().any()):
                job["last"] = self.update.get() + 1
