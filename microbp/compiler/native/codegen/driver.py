"""The loop over epochs, batches and tiles, which any number of threads can share.

Each update has two phases: every part of the batch sums its gradient, then every part applies its
share of the update. How a batch is cut never depends on the threads, so neither does the result.
"""

import math
import os
from typing import Any

from llvmlite import ir

from microbp.compiler.native.codegen.interpreter import emit_interpreter
from microbp.compiler.native.codegen.records import APART, Job, Tile
from microbp.compiler.native.codegen.shuffle import salt_for, scrambled
from microbp.compiler.native.codegen.simd import (
    ADDRESS,
    I32,
    I64,
    Fields,
    Int,
    Pointer,
    Variable,
    Vector,
    begin,
    code,
    declare,
    forever,
    loop,
    when,
)

SPINS = 500  # looks for work, after which a thread lets others have its core
NO_PART = -1


def driver_source() -> str:
    """An LLVM module with every kernel, and the function `drive(job, thread)`."""
    module = ir.Module()
    interpret = emit_interpreter(module)
    job, thread = begin(
        ir.Function(module, ir.FunctionType(ir.VoidType(), [ADDRESS, I64]), "drive")
    )
    _Driver(Fields(Job, job), interpret).drive(thread)
    code.builder.ret_void()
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
                spins.set(spins.get() + 1)
                with when(spins.get() >= SPINS):
                    _give_way()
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
        code.builder.call(self._interpret, [self.job.pointer(instructions).ir, tile.start.ir])

    def _sum_gradients(self, part: Int) -> None:
        tile, share = self._tile(part), self.job["share"]
        position = Variable(self.start.get() + part * share)
        end = (position.get() + share).at_most(self._batch_end())
        tile["fresh"], tile["loss"] = Int(1), Vector(0.0)
        with forever() as leave_if:
            leave_if(position.get() >= end)
            leave_if(self._stopped())
            tile["count"] = count = self.lanes.at_most(end - position.get())
            self._choose_rows(tile.address("rows"), position.get(), count)
            self._run("body", tile)
            tile["fresh"] = Int(0)
            position.set(position.get() + self.lanes)

    def _choose_rows(self, rows: Pointer, position: Int, count: Int) -> None:
        key, bits = self.job["key"], self.job["bits"]
        with when(key < 0):
            for lane in loop(count):
                rows.put_integer(lane, position + lane)
        with when(key >= 0):
            salt = salt_for(key, self.epoch.get())
            for lane in loop(count):
                row = Variable(position + lane)
                with forever() as leave_if:  # as in `shuffled`
                    row.set(scrambled(row.get(), bits, salt))
                    leave_if(row.get() < self.rows)
                rows.put_integer(lane, row.get())
        with when(count < self.lanes):
            last = rows.integer(count - 1)
            for lane in loop(self.lanes, start=count):
                rows.put_integer(lane, last)

    def _apply_update(self, part: Int) -> None:
        job, tile = self.job, self._tile(part)
        size = self._batch_end() - self.start.get()
        tile["fresh"] = Int(1)  # a batch of one tile sums its gradients only now
        tile["active"] = Int(1)
        with when(self.parts >= 2):
            tile["active"] = (size + job["share"] - 1) // job["share"]
        tile["scale"] = 1.0 / size.to_float()
        tile["t"] = (job["updates"] + self.update.get() + 1).to_float()
        self._run("finish", tile)
        with when(part.equals(0)):
            self._add_up_loss()

    def _add_up_loss(self) -> None:
        job = self.job
        for part in loop(self.parts):
            job["loss"] = job["loss"] + self._tile(part)["loss"]
        with when(self._batch_end().equals(self.rows)):
            mean = job["loss"] / self.rows.to_float()
            job.pointer("losses").put(self.epoch.get() - self.first_epoch, mean)
            job["loss"] = Vector(0.0)
            goes_on = (job["target"] < mean) & (mean < math.inf)  # neither met nor diverged
            with when(~goes_on.holds().any()):
                job["last"] = self.update.get() + 1


def _give_way() -> None:
    name = "SwitchToThread" if os.name == "nt" else "sched_yield"
    code.builder.call(declare(name, ir.FunctionType(I32, [])), [])
