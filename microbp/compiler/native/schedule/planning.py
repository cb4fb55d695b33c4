"""All that is derived from a function's traces, and how a batch is cut into parts and tiles."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from microbp.compiler.lower.passes import Passes
from microbp.compiler.native.codegen.records import MAX_LANES, MAX_PARTS
from microbp.compiler.native.codegen.simd import WIDTH
from microbp.compiler.native.schedule.program import Mode, Program
from microbp.compiler.native.schedule.weights import WeightLayout, divide_up, padded
from microbp.compiler.trace.listing import Trace
from microbp.support.collector import collector_paused

PART = 20_000  # cycles: less work than this is not worth handing to another thread
TILE_FLOATS = 16_384  # what a tile's rows should fit in, to stay in cache
MOST_FLOATS = 2**18  # and what they must fit in, unless a tile is down to two vectors
LARGE = 50_000  # weights that do not fit in the second cache
MODES = 8  # for which a plan keeps its programs


class Cut(NamedTuple):
    parts: int
    share: int  # rows in a part
    lanes: int  # rows in a tile
    tiles: int  # in all the parts


class Plan:
    """There is a trace for each length of row. They share the weights, and so a layout."""

    @collector_paused()
    def __init__(
        self, traces: tuple[Trace, ...], respect: str | None, dense: bool, older: Plan | None = None
    ) -> None:
        """An `older` plan for the first of the traces saves work."""
        self.traces, self.respect = traces, respect
        self.passes: list[Passes] = list(older.passes) if older else []
        self.passes += [Passes(trace, respect, dense) for trace in traces[len(self.passes) :]]
        self.layout = WeightLayout(self.passes)
        self._programs: dict[Mode, list[Program]] = {}
        if older and np.array_equal(older.layout.sources, self.layout.sources):
            self._programs.update(older._programs)
        self.idle: dict[Any, Any] = {}  # machines that are set up and not in use
        self.dense, self.gated = dense, any(passes.gated for passes in self.passes)
        self.rows = max(passes.scalars for passes in self.passes)
        cycles = [p.scalars + p.products * (3 if respect else 1) // 8 for p in self.passes]
        self.cycles = 20 + sum(cycles) // len(traces)  # for a sample, roughly

    def programs(self, mode: Mode) -> list[Program]:
        """One for each trace."""
        known = self._programs.get(mode, [])
        if len(known) < len(self.passes):
            with collector_paused():
                known = known + [Program(p, self.layout, mode) for p in self.passes[len(known) :]]
            self._programs = dict([*self._programs.items(), (mode, known)][-MODES:])
        return known

    def cut(self, batch: int, trains: bool) -> Cut:
        """Depends on the work alone and never on the machine, so that results do not either."""
        if batch == 1:
            return Cut(parts=1, share=1, lanes=1, tiles=1)
        parts, worth = 1, max(PART, 16 * self.layout.size)  # each part has gradients to add up
        while parts < MAX_PARTS and batch >= 2 * parts * max(WIDTH, parts * worth / self.cycles):
            parts *= 2
        share = divide_up(batch, parts)
        lanes = self._lanes(min(share, divide_up(batch, len(self.traces))), trains)
        return Cut(parts, share, lanes, parts * divide_up(share, lanes))

    def _lanes(self, alike: int, trains: bool) -> int:
        """For so many rows of one shape."""
        most = self._most_lanes()
        if not trains:  # few sizes of tile, and so few programs, whatever the number of rows
            return next((lanes for lanes in (4, 16, 64) if alike <= lanes <= most), most)
        lanes = divide_up(alike, divide_up(alike, most))
        lanes = padded(lanes, WIDTH if lanes <= 16 else 2 * WIDTH)
        return lanes + 2 * WIDTH if lanes % 64 == 0 else lanes  # an odd stride, as for weights

    def _most_lanes(self) -> int:
        least = 64 if self.layout.size < LARGE else 128  # each tile passes over all the weights
        wanted = min(max(TILE_FLOATS // self.rows, least), MAX_LANES - 2 * WIDTH)
        room = max(MOST_FLOATS, 2 * self.layout.size) // self.rows
        return max(min(wanted, room) // (2 * WIDTH), 1) * 2 * WIDTH
