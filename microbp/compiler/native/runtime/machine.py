"""The memory for one running plan."""

from __future__ import annotations

from collections.abc import Sequence
from ctypes import addressof, c_char, sizeof
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from microbp.compiler.chance import IN_ORDER
from microbp.compiler.course import EPOCHS, Integers
from microbp.compiler.native.codegen.records import WORD, Job, Shape, Tile
from microbp.compiler.native.runtime.specialise import break_even, specialised
from microbp.compiler.native.runtime.threads import Crew
from microbp.compiler.native.schedule.assembly import ALIGN, Bytecode
from microbp.compiler.native.schedule.planning import Plan
from microbp.compiler.native.schedule.program import Mode
from microbp.compiler.native.schedule.weights import padded
from microbp.compiler.samples import Array, Samples

KEPT = 2**22  # floats: a larger machine is freed after use


class Work(NamedTuple):
    batch: int
    trains: bool = False
    clips: bool = False


class Machine:
    def __init__(self, plan: Plan, work: Work) -> None:
        self.plan, self.work = plan, work
        self.cut = cut = plan.cut(work.batch, work.trains)
        self.fixed: Sequence[float] | None = None  # as last loaded
        self.attached: Any = None  # what holds the arrays whose addresses the job has
        alike = len(plan.traces) == 1 or work.batch == 1
        one_tile = work.trains and alike and cut.parts == 1 and cut.share <= cut.lanes
        self._programs = plan.programs(Mode(cut.lanes, work.trains, one_tile, work.clips))
        self.shape_of = {trace.widths: number for number, trace in enumerate(plan.traces)}

        shapes, queues = len(plan.traces), max(program.size for program in self._programs)
        stride = padded(queues + shapes * (cut.lanes + 1), 2 * ALIGN)
        sizes = [sizeof(Job) // WORD, shapes * sizeof(Shape) // WORD, len(plan.layout.sources)]
        sizes += [cut.parts * stride, EPOCHS if work.trains else 1]
        self._floats = sum(sizes)
        (head, records, self.theta, workspaces, self.losses), addresses = _allocate(sizes)
        self.job = job = Job.from_buffer(head.data)
        self._address, job.shapes, job.theta, job.work, job.losses = addresses
        job.span, job.stride, job.shape_count, job.queues = plan.layout.span, stride, shapes, queues
        job.parts, job.share, job.lanes = cut.parts, cut.share, cut.lanes
        job.rows = work.batch  # unless a trainer says otherwise
        job.batch, job.key, job.last, job.target = work.batch, IN_ORDER, 1, -np.inf

        self._shapes = list((Shape * shapes).from_buffer(records.data))
        for number, (shape, program) in enumerate(zip(self._shapes, self._programs, strict=True)):
            shape.number, shape.setup = (
                number,
                address_of(program.code.words) + WORD * program.setup,
            )
        self._interpret()
        for part, workspace in enumerate(workspaces.reshape(cut.parts, stride)):
            tile = Tile.from_buffer(workspace.data)
            tile.job, tile.shape, tile.part = self._address, job.shapes, part
        self._crew = Crew(job, self._address)

    @classmethod
    def borrow(cls, plan: Plan, work: Work) -> Machine:
        """A machine for one caller, who may `give_back` after a run that ended normally."""
        return plan.idle.pop(work, None) or cls(plan, work)

    def give_back(self) -> None:
        idle = self.plan.idle
        if len(idle) >= 4:
            idle.clear()
        if self._floats <= KEPT and not self.job.stop:
            idle[self.work] = self

    def load_fixed(self, fixed: Sequence[float]) -> None:
        """Fills the end of θ from the traces' fixed numbers."""
        layout, trained = self.plan.layout, self.plan.traces[0].trained
        numbers, start = np.array([*fixed, 0.0], float), 3 * layout.span
        sources = np.maximum(layout.sources[start:] - trained, -1)
        self.theta[start:], self.fixed = numbers[sources], fixed

    def attach(
        self, sources: Sequence[Array], results: Sequence[Array] = (), shape: int = 0
    ) -> None:
        """Points the job at X and T, and at the values and gradients that go out.

        The kernels trust them to be C-ordered float arrays of the sizes that the job expects.
        """
        record = self._shapes[shape]
        record.sources = tuple(map(address_of, sources))
        if results:
            record.results = tuple(map(address_of, results))
        self.attached = sources, results

    def attach_samples(self, samples: Samples, only: Integers | None = None) -> None:
        """All the rows, or `only` these."""
        shapes = []
        for group in samples.groups:
            shapes.append(shape := self.shape_of[group.widths])
            self.attach(group.arrays, (), shape)
        index = samples.places
        if only is not None:
            index = np.stack([0 * only, only], axis=1) if index is None else index[only]
        if index is not None:
            index = np.stack([np.take(shapes, index[:, 0]), index[:, 1]], axis=1, dtype=np.int64)
        job = self.job
        job.shape, job.index = shapes[0], 0 if index is None else address_of(index)
        job.rows = samples.size if only is None else len(only)
        self.attached = samples, index

    def set_rule(self, rule: int) -> None:
        if rule != self.job.rule:
            self.job.rule = rule
            self._interpret()

    def run(self, rows: int) -> None:
        """Runs the job, which visits this many rows."""
        if 0 < self._break_even <= self._programs[0].tiles_run:
            self._specialise()
        self._crew.run(rows * self.plan.cycles, self)
        if self._break_even:
            updates = self.job.last - self.job.first  # fewer than asked, if it converged
            self._programs[0].tiles_run += updates * self.cut.tiles

    def _interpret(self) -> None:
        self._use([program.code for program in self._programs])
        first, *others = self._programs
        self._break_even = 0 if others else break_even(first, self.plan.cycles * self.cut.lanes)

    def _specialise(self) -> None:
        known = {name: getattr(self.job, name) for name in ("lanes", "parts", "span", "rule")}
        self._use([specialised(self._programs[0], **known)])
        self._break_even = 0

    def _use(self, codes: list[Bytecode]) -> None:
        self._codes = codes
        for shape, code in zip(self._shapes, codes, strict=True):
            shape.body = address_of(code.words)
            shape.finish = shape.body + WORD * code.finish


def address_of(array: NDArray[Any]) -> int:
    try:
        return addressof(c_char.from_buffer(array))  # type: ignore[arg-type]
    except (TypeError, ValueError):  # it is read-only or empty
        assert array.flags.c_contiguous
        return array.ctypes.data  # which takes three times as long


def _allocate(sizes: list[int]) -> tuple[list[Array], list[int]]:
    """Zeroed arrays that each start a cache line, and their addresses."""
    memory = np.zeros(sum(sizes) + (len(sizes) + 1) * ALIGN)
    base = address_of(memory)
    at, arrays, addresses = -(base // WORD) % ALIGN, [], []
    for size in sizes:
        arrays.append(memory[at : at + size])
        addresses.append(base + WORD * at)
        at += padded(size, ALIGN)
    return arrays, addresses
