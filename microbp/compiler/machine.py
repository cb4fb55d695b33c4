"""The memory and the threads for one running program."""

from __future__ import annotations

import os
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from microbp.compiler.assembly import ALIGN
from microbp.compiler.cache import compiled_drive
from microbp.compiler.planning import Plan
from microbp.compiler.records import JOB, TILE, word
from microbp.compiler.specialise import break_even, specialised
from microbp.compiler.weights import padded

Array = NDArray[np.float64]
NOTHING = np.zeros((0, 0))
EPOCHS = 4096  # the most that one run completes
KEPT = 2**22  # floats: a larger machine is freed after use
THREADED = 1_500_000  # cycles: a shorter run is over before a thread has started
LONG = 300_000_000  # cycles: a longer run is left to other threads, so that Ctrl-C gets through


def _cores() -> int:
    """As numba counts them, so that tools such as joblib can set the limit."""
    if (limit := os.environ.get("NUMBA_NUM_THREADS", "")).isdecimal():
        return max(1, int(limit))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Machine:
    def __init__(self, plan: Plan, batch: int, trains: bool) -> None:
        self.plan, self._key, self._drive = plan, (batch, trains), compiled_drive()
        self.cut = cut = plan.cut(batch, trains)
        self.fixed: Sequence[float] = ()  # as last loaded
        one_tile = trains and cut.parts == 1 and cut.share <= cut.lanes
        self._program = program = plan.program(cut.lanes, trains, one_tile)
        layout, stride = plan.layout, padded(program.size, 2 * ALIGN)

        sizes = [
            JOB.itemsize // 8,
            len(layout.sources),
            cut.parts * stride,
            EPOCHS if trains else 1,
        ]
        memory = np.zeros(sum(sizes) + (len(sizes) + 1) * ALIGN)
        base, self._floats = memory.ctypes.data, len(memory)
        at, pieces, addresses = -(base // 8) % ALIGN, [], []
        for size in sizes:
            pieces.append(memory[at : at + size])
            addresses.append(base + 8 * at)
            at += padded(size, ALIGN)
        _, self.theta, work, self.losses = pieces
        self._address = addresses[0]

        self.job = job = pieces[0].view(JOB)[0]
        job["theta"], job["work"], job["losses"] = addresses[1:]
        self._interpret()
        job["span"], job["stride"] = layout.span, stride
        job["parts"], job["share"], job["lanes"] = cut
        job["rows"] = batch  # unless a trainer says otherwise
        job["batch"], job["key"], job["last"], job["target"] = batch, -1, 1, -np.inf

        work = work.reshape(cut.parts, stride)
        offsets, constants = np.array(list(program.constants)), list(program.constants.values())
        work[:, offsets[:, None] + np.arange(max(cut.lanes, ALIGN))] = np.array(constants)[:, None]
        tiles = work.view(np.int64)
        tiles[:, word(TILE, "job")], tiles[:, word(TILE, "part")] = self._address, range(cut.parts)

    @classmethod
    def borrow(cls, plan: Plan, batch: int, trains: bool) -> Machine:
        """A machine for one caller, who may `give_back` after a run that ended normally."""
        machine = plan.idle.pop((batch, trains), None)
        return machine or cls(plan, batch, trains)

    def give_back(self) -> None:
        idle = self.plan.idle
        if len(idle) >= 4:
            idle.clear()
        if self._floats <= KEPT:
            idle[self._key] = self

    def _interpret(self) -> None:
        self._use(self._program.code, self._program.finish)
        self._break_even = break_even(self._program, self.plan.cycles * self.cut.lanes)

    def _use(self, code: NDArray[Any], finish: int) -> None:
        self._code, address = code, code.ctypes.data
        self.job["body"], self.job["finish"] = address, address + 8 * finish

    def load(self, trained: Array, fixed: Sequence[float]) -> None:
        """Fills θ from the trained weights and the trace's fixed numbers."""
        numbers = np.concatenate([trained, np.array([*fixed, 0.0], float)])
        numbers.take(self.plan.layout.sources, out=self.theta, mode="clip")
        self.fixed = fixed

    def _specialise(self) -> None:
        known = {name: int(self.job[name]) for name in ("lanes", "parts", "span", "rule")}
        self._use(*specialised(self._program, **known))
        self._break_even = 0

    def set_rule(self, rule: int) -> None:
        if rule != self.job["rule"]:
            self.job["rule"] = rule
            self._interpret()

    def run(self, rows: int, *arrays: Array) -> None:
        """Runs the job, which visits this many rows, on X, T and the two results.
        The kernels trust them to be C-ordered float arrays of the sizes that the job expects."""
        cycles, parts = rows * self.plan.cycles, self.cut.parts
        if 0 < self._break_even <= self._program.runs:
            self._specialise()
        if parts > 1:
            self.job["sync"] = 0
        if cycles < (THREADED if parts > 1 else LONG):
            self._drive(self._address, 0, *arrays)
        else:
            self._run_on_threads(cycles, arrays)
        if self._break_even:
            updates = int(self.job["last"] - self.job["first"])  # fewer than asked, if it converged
            self._program.runs += updates * parts * -(-self.cut.share // self.cut.lanes)

    def _run_on_threads(self, cycles: int, arrays: tuple[Array, ...]) -> None:
        parts = self.cut.parts
        # New threads each time: a pool would not survive a fork.
        count = min(parts, _cores())

        def work(i: int) -> None:  # it holds the machine, whose memory must outlive the thread
            self._drive(self._address, i * parts // count, *arrays)

        takes_part = cycles < LONG
        threads = [threading.Thread(target=work, args=(i,)) for i in range(takes_part, count)]
        try:
            for thread in threads:
                thread.start()
            if takes_part:
                work(0)
            for thread in threads:
                while thread.is_alive():
                    thread.join(0.1)
        except BaseException:
            self.job["stop"] = 1  # and stays so: an interrupted machine is not used again
            raise
