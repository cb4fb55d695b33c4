"""The memory for one running program."""

from __future__ import annotations

from collections.abc import Sequence
from ctypes import addressof, c_char, memset, sizeof
from typing import Any

import numpy as np
from numpy.typing import NDArray

from microbp.compiler.native.codegen.records import IN_ORDER, WORD, Job, Tile
from microbp.compiler.native.runtime.cache import compiled_drive
from microbp.compiler.native.runtime.specialise import break_even, specialised
from microbp.compiler.native.runtime.threads import share_out
from microbp.compiler.native.schedule.assembly import ALIGN, Bytecode
from microbp.compiler.native.schedule.planning import Plan
from microbp.compiler.native.schedule.weights import padded

Array = NDArray[np.float64]
NOTHING = np.zeros((0, 0))
EPOCHS = 4096  # the most that one run completes
KEPT = 2**22  # floats: a larger machine is freed after use
THREADED = 1_500_000  # cycles: a shorter run is over before a thread has started
LONG = 300_000_000  # cycles: a longer run is left to other threads, so that Ctrl-C gets through


class Machine:
    def __init__(self, plan: Plan, batch: int, trains: bool) -> None:
        self.plan, self._key, self._drive = plan, (batch, trains), compiled_drive()
        self.cut = cut = plan.cut(batch, trains)
        self.fixed: Sequence[float] = ()  # as last loaded
        self.sources: Sequence[Array] = ()  # the arrays whose addresses the job holds
        self.results: Sequence[Array] = ()
        one_tile = trains and cut.parts == 1 and cut.share <= cut.lanes
        self._program = program = plan.program(cut.lanes, trains, one_tile)
        stride = padded(program.size, 2 * ALIGN)

        sizes = [sizeof(Job) // WORD, len(plan.layout.sources), cut.parts * stride]
        sizes.append(EPOCHS if trains else 1)
        self._floats = sum(sizes)
        (head, self.theta, work, self.losses), addresses = _allocate(sizes)
        self.job = job = Job.from_buffer(head.data)
        self._address, job.theta, job.work, job.losses = addresses
        job.span, job.stride = plan.layout.span, stride
        job.parts, job.share, job.lanes = cut.parts, cut.share, cut.lanes
        job.rows = batch  # unless a trainer says otherwise
        job.batch, job.key, job.last, job.target = batch, IN_ORDER, 1, -np.inf
        self._interpret()

        workspaces = work.reshape(cut.parts, stride)
        offsets = np.array(list(program.constants))[:, None] + np.arange(max(cut.lanes, ALIGN))
        workspaces[:, offsets] = np.array(list(program.constants.values()))[:, None]
        for part, workspace in enumerate(workspaces):
            tile = Tile.from_buffer(workspace.data)
            tile.job, tile.part = self._address, part

    @classmethod
    def borrow(cls, plan: Plan, batch: int, trains: bool) -> Machine:
        """A machine for one caller, who may `give_back` after a run that ended normally."""
        machine = plan.idle.pop((batch, trains), None)
        return machine or cls(plan, batch, trains)

    def give_back(self) -> None:
        if not self.results:  # only `evaluate` leaves arrays of the machine's own attached
            self.sources = ()
        idle = self.plan.idle
        if len(idle) >= 4:
            idle.clear()
        if self._floats <= KEPT and not self.job.stop:
            idle[self._key] = self

    def load(self, trained: Array, fixed: Sequence[float]) -> None:
        """Fills θ from the trained weights and the trace's fixed numbers."""
        numbers = np.concatenate([trained, np.array([*fixed, 0.0], float)])
        numbers.take(self.plan.layout.sources, out=self.theta, mode="clip")
        self.fixed = fixed

    def attach(self, sources: Sequence[Array], results: Sequence[Array] = ()) -> None:
        """Points the job at X and T, and at the values and gradients that go out.

        The kernels trust them to be C-ordered float arrays of the sizes that the job expects.
        """
        for i, array in enumerate(sources):
            self.job.sources[i] = _address_of(array)
        for i, array in enumerate(results):
            self.job.results[i] = _address_of(array)
        self.sources, self.results = sources, results

    def set_rule(self, rule: int) -> None:
        if rule != self.job.rule:
            self.job.rule = rule
            self._interpret()

    def run(self, rows: int) -> None:
        """Runs the job, which visits this many rows."""
        job, cycles, parts = self.job, rows * self.plan.cycles, self.cut.parts
        if 0 < self._break_even <= self._program.tiles_run:
            self._specialise()
        if parts > 1:
            for counters in (job.finished, job.next_phase):
                memset(addressof(counters), 0, sizeof(counters))
        if cycles < (THREADED if parts > 1 else LONG):
            self._drive(self._address, 0)
        else:
            try:
                share_out(self._work, parts, only_wait=cycles >= LONG)
            except BaseException:
                job.stop = 1  # and stays so: an interrupted machine is not used again
                raise
        if self._break_even:
            updates = job.last - job.first  # fewer than asked, if it converged
            self._program.tiles_run += updates * self.cut.tiles

    def _work(self, first_part: int) -> None:
        """As a method it holds the machine, whose memory must outlive the thread."""
        self._drive(self._address, first_part)

    def _interpret(self) -> None:
        self._use(self._program.code)
        self._break_even = break_even(self._program, self.plan.cycles * self.cut.lanes)

    def _specialise(self) -> None:
        known = {name: getattr(self.job, name) for name in ("lanes", "parts", "span", "rule")}
        self._use(specialised(self._program, **known))
        self._break_even = 0

    def _use(self, code: Bytecode) -> None:
        self._code, address = code, _address_of(code.words)
        self.job.body, self.job.finish = address, address + WORD * code.finish


def _address_of(array: NDArray[Any]) -> int:
    try:
        return addressof(c_char.from_buffer(array))  # type: ignore[arg-type]
    except (TypeError, ValueError):  # it is read-only or empty
        assert array.flags.c_contiguous
        return array.ctypes.data  # which takes three times as long


def _allocate(sizes: list[int]) -> tuple[list[Array], list[int]]:
    """Zeroed arrays that each start a cache line, and their addresses."""
    memory = np.zeros(sum(sizes) + (len(sizes) + 1) * ALIGN)
    base = _address_of(memory)
    at, arrays, addresses = -(base // WORD) % ALIGN, [], []
    for size in sizes:
        arrays.append(memory[at : at + size])
        addresses.append(base + WORD * at)
        at += padded(size, ALIGN)
    return arrays, addresses
