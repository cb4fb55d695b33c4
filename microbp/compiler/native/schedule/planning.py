"""Everything derived from one trace, and how a batch of it is best cut into parts and tiles."""

from functools import lru_cache
from typing import Any, NamedTuple

from microbp.compiler.lower.passes import Passes
from microbp.compiler.native.codegen.records import MAX_LANES, MAX_PARTS
from microbp.compiler.native.codegen.simd import WIDTH
from microbp.compiler.native.schedule.program import Program
from microbp.compiler.native.schedule.weights import WeightLayout, divide_up, padded
from microbp.compiler.trace.listing import Trace
from microbp.support.collector import collector_paused

PART = 20_000  # cycles: less work than this is not worth handing to another thread
TILE_FLOATS = 16_384  # what a tile's rows should fit in, to stay in cache
MOST_FLOATS = 2**21  # and what they must fit in, unless a tile is down to one vector
LARGE = 50_000  # weights that do not fit in the second cache


class Cut(NamedTuple):
    parts: int
    share: int  # rows in a part
    lanes: int  # rows in a tile
    tiles: int  # in all the parts


class Plan:
    def __init__(self, trace: Trace, respect: str | None, dense: bool) -> None:
        self.passes = Passes(trace, respect, dense)
        self.layout = WeightLayout(self.passes)
        self.program = lru_cache(8)(self._program)
        self.idle: dict[tuple[int, bool], Any] = {}  # machines that are set up and not in use
        self.rows = sum(map(len, self.passes.program.groups))
        products = sum(len(block.x) * len(block.s) for block in self.passes.blocks.values())
        self.cycles = 20 + self.rows + products * (3 if respect else 1) // 8  # a sample, roughly

    def _program(self, lanes: int, trains: bool, one_tile: bool) -> Program:
        with collector_paused():
            return Program(self.passes, self.layout, lanes, trains, one_tile)

    def cut(self, batch: int, trains: bool) -> Cut:
        """Depends on the work alone and never on the machine, so that results do not either."""
        if batch == 1:
            return Cut(parts=1, share=1, lanes=1, tiles=1)
        parts, worth = 1, max(PART, 16 * self.layout.size)  # each part has gradients to add up
        while parts < MAX_PARTS and batch >= 2 * parts * max(WIDTH, parts * worth / self.cycles):
            parts *= 2
        share = divide_up(batch, parts)
        lanes = self._lanes(share, trains)
        return Cut(parts, share, lanes, parts * divide_up(share, lanes))

    def _lanes(self, share: int, trains: bool) -> int:
        most = self._most_lanes()
        if not trains:  # few sizes of tile, and so few programs, whatever the number of rows
            return next((lanes for lanes in (4, 16, 64) if share <= lanes <= most), most)
        lanes = padded(divide_up(share, divide_up(share, most)))
        return lanes + WIDTH if lanes % 64 == 0 else lanes  # an odd stride, as for weights

    def _most_lanes(self) -> int:
        least = 64 if self.layout.size < LARGE else 128  # each tile passes over all the weights
        wanted = min(max(TILE_FLOATS // self.rows, least), MAX_LANES - 2 * WIDTH)
        return max(min(wanted, MOST_FLOATS // self.rows) // WIDTH, 1) * WIDTH


_small_plan, _large_plan = lru_cache(32)(Plan), lru_cache(2)(Plan)


def plan(trace: Trace, respect: str | None, dense: bool = True) -> Plan:
    """The plan of a recent equal trace, or a new one. Few large ones are kept."""
    size = 30 * len(trace.operations) + trace.trained + len(trace.fixed)
    with collector_paused():
        return (_small_plan if size < LARGE else _large_plan)(trace, respect, dense)
