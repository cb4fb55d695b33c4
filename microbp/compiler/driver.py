"""The loop over epochs, batches and tiles, which any number of threads can share.

Each update has two phases: every part of the batch sums its gradient, then every part applies its
share of the update. How a batch is cut never depends on the threads, so neither does the result.
"""

import math
import os
from typing import Any

from llvmlite import ir
from numba import from_dtype, njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from microbp.compiler.interpreter import emit_interpreter
from microbp.compiler.records import JOB, LINE, TILE
from microbp.compiler.shuffle import shuffled
from microbp.compiler.simd import F64, I64, declare


def _primitive(result: Any, emit: Any) -> Any:
    """A function of integers for numba, written as LLVM instructions."""

    @intrinsic
    def primitive(typing: Any, *args: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            value = emit(builder, *cgutils.unpack_tuple(builder, packed[0]))
            if isinstance(result, (types.Record, types.CPointer)):
                return builder.inttoptr(value, context.get_value_type(result))
            return context.get_dummy_value() if result is types.void else value

        return result(types.StarArgTuple.from_types([types.int64] * len(args))), generate

    return primitive


def _word(builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, I64.as_pointer())


def _interpret(builder: Any, *addresses: Any) -> None:
    start = builder.module.globals.get("interpret") or emit_interpreter(builder.module)
    builder.call(start, [builder.inttoptr(x, F64.as_pointer()) for x in addresses])


def _give_way(builder: Any) -> None:
    name = "SwitchToThread" if os.name == "nt" else "sched_yield"
    kind = ir.FunctionType(ir.IntType(32), [])
    builder.call(declare(builder.module, name, kind), [])


def _claim(builder: Any, address: Any, phase: Any) -> Any:
    swap = builder.cmpxchg(_word(builder, address), phase, builder.add(phase, I64(1)), "seq_cst")
    return builder.extract_value(swap, 1)


job_at = _primitive(from_dtype(JOB), lambda builder, address: address)
tile_at = _primitive(from_dtype(TILE), lambda builder, address: address)
floats_at = _primitive(types.CPointer(types.float64), lambda builder, address: address)
interpret = _primitive(types.void, _interpret)
give_way = _primitive(types.void, _give_way)
claim = _primitive(types.boolean, _claim)
read = _primitive(types.int64, lambda b, at: b.load_atomic(_word(b, at), "acquire", 8))
increment = _primitive(
    types.int64, lambda b, at: b.atomic_rmw("add", _word(b, at), I64(1), "seq_cst")
)
SYNC, STOP = JOB.fields["sync"][1], JOB.fields["stop"][1]  # type: ignore[index]
DATA = object.__basicsize__  # in NumPy's C interface, where an array keeps its data's address
BARE = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_shuffled = njit(shuffled, **BARE)


def as_llvm() -> str:
    """An LLVM module whose function `drive` is the one below, and needs nothing from numba."""
    signature = (types.int64,) * 6
    compiled = njit(signature, error_model="numpy", **BARE)(drive)
    name = compiled.overloads[signature].fndesc.mangled_name
    arguments = ", ".join(f"i64 %a{i}" for i in range(len(signature)))
    # numba's functions first take places for a result and for an exception. This one has neither.
    return f"""{compiled.inspect_llvm(signature)}
        define void @drive({arguments}) {{
            %unused = alloca ptr
            call i32 @"{name}"(ptr %unused, ptr %unused, {arguments})
            ret void
        }}"""


def drive(address: int, thread: int, X: int, T: int, values: int, gradients: int) -> None:
    """Runs the job at `address`. The other four are NumPy arrays, as addresses too."""
    job = job_at(address)
    job.sources[0], job.sources[1] = read(X + DATA), read(T + DATA)
    job.results[0], job.results[1] = read(values + DATA), read(gradients + DATA)
    n, parts, lanes, batch = job.rows, job.parts, job.lanes, job.batch
    per_epoch = (n + batch - 1) // batch
    update = job.first
    epoch, start = update // per_epoch, update % per_epoch * batch
    first_epoch = epoch
    phase = mine = idle = 0

    while True:
        if parts > 1:  # take this thread's own part of the current phase, or any that is left
            phase, mine = read(address + SYNC) // parts, -1
        while update < job.first + (phase >> 1):
            update, start = update + 1, start + batch
            if start >= n:
                epoch, start = epoch + 1, 0
        if (update >= job.last and not phase & 1) or read(address + STOP):
            return
        if parts > 1:
            for turn in range(parts):
                at = address + SYNC + 8 * LINE * (1 + (thread + turn) % parts)
                if read(at) == phase and claim(at, phase):
                    mine = (thread + turn) % parts
                    break
            if mine < 0:
                idle += 1
                if idle > 500:
                    give_way()
                continue
            idle = 0

        work = job.work + 8 * job.stride * mine
        tile, end = tile_at(work), min(start + batch, n)
        tile.fresh = 1
        if not phase & 1:
            row = start + mine * job.share
            stop = min(row + job.share, end)
            tile.loss = 0.0
            while row < stop and not read(address + STOP):
                tile.count = count = min(lanes, stop - row)
                for lane in range(count):
                    i = row + lane
                    tile.rows[lane] = (
                        i if job.key < 0 else _shuffled(i, n, job.bits, job.key, epoch)
                    )
                for lane in range(count, lanes):
                    tile.rows[lane] = tile.rows[count - 1]
                interpret(job.body, work)
                tile.fresh, row = 0, row + lanes
        else:
            tile.active = 1 if parts == 1 else (end - start + job.share - 1) // job.share
            tile.scale, tile.t = 1.0 / (end - start), job.updates + update + 1.0
            interpret(job.finish, work)
            if mine == 0:
                for part in range(parts):
                    job.loss += tile_at(job.work + 8 * job.stride * part).loss
                if end == n:
                    floats_at(job.losses)[epoch - first_epoch] = loss = job.loss / n
                    job.loss = 0.0
                    if not job.target < loss < math.inf:  # met, or diverged
                        job.last = update + 1
        if parts > 1:
            increment(address + SYNC)
        phase += 1
