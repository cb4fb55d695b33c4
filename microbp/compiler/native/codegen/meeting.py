"""How threads meet at a job. The host runs it, and helpers join in while its door is open.

A helper stays a moment after each run. Starting a thread takes longer than a short update does, so
only one that is there already can help a loop of such updates.
"""

import os
from typing import Any

from llvmlite import ir

from microbp.compiler.native.codegen.records import APART, Job
from microbp.compiler.native.codegen.simd import (
    ADDRESS,
    I32,
    I64,
    Fields,
    Int,
    Variable,
    begin,
    code,
    declare,
    forever,
    loop,
    when,
)

FOR_A_PART = ir.FunctionType(ir.VoidType(), [ADDRESS, I64])
SPINS = 500  # looks for work, after which a thread lets others have its core between looks
PATIENCE = 3000  # looks, after which a helper leaves: about a millisecond


def wait(spins: Variable) -> None:
    spins.set(spins.get() + 1)
    with when(spins.get() >= SPINS):
        name = "SwitchToThread" if os.name == "nt" else "sched_yield"
        code.builder.call(declare(name, ir.FunctionType(I32, [])), [])


def emit_host(drive: Any) -> None:
    """When `host` returns, no helper is using the job, and so it may be changed."""
    (address,) = begin(ir.Function(drive.module, ir.FunctionType(ir.VoidType(), [ADDRESS]), "host"))
    job, spins = Fields(Job, address), Variable(Int(0))
    shared = job["parts"] >= 2
    with when(shared):
        job["finished"] = Int(0)
        for part in loop(job["parts"]):
            job.address("next_phase").put_integer(part * APART, Int(0))
        job.address("door").increment()
    code.builder.call(drive, [address.ir, I64(0)])
    with when(shared):
        job.address("door").increment()
        with forever() as leave_if:
            leave_if(job.address("inside").read_shared().equals(0))
            wait(spins)
    code.builder.ret_void()


def emit_helper(drive: Any) -> None:
    address, part = begin(ir.Function(drive.module, FOR_A_PART, "helper"))
    job, spins, last_run = Fields(Job, address), Variable(Int(0)), Variable(Int(0))
    door, inside = job.address("door"), job.address("inside")
    with forever() as leave_if:
        run = door.read_shared()
        with when((run & 1).equals(1) & ~run.equals(last_run.get())):
            inside.increment()
            with when(door.read_shared().equals(run)):  # or else the host may not have seen that
                code.builder.call(drive, [address.ir, part.ir])
            inside.increment(-1)
            last_run.set(run)
            spins.set(Int(0))
        leave_if(spins.get() >= PATIENCE)
        wait(spins)
    job.address("waiting").put_integer(part, Int(0))
    code.builder.ret_void()
