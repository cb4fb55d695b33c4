"""Instructions over named buffers, and their encoding once each buffer has a place."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from microbp.compiler.interpreter import INSTRUCTIONS, STOP
from microbp.compiler.records import TILE
from microbp.compiler.weights import padded

Address = tuple[int, int]  # a buffer, and an offset in it
Field = int | Address
ALIGN = 8  # words in a cache line


class Assembly:
    def __init__(self) -> None:
        self._words: list[Any] = []
        self._ends: list[int] = []  # of each instruction
        self._sizes: list[int] = []
        self.size = padded(TILE.itemsize // 8, ALIGN)  # of the workspace so far

    def reserve(self, size: int) -> int:
        """The offset of memory that is never reused."""
        offset, self.size = self.size, self.size + padded(size, ALIGN // 2)
        return offset

    def buffer(self, size: int) -> int:
        """Memory that lasts from the first instruction that names it to the last."""
        self._sizes.append(padded(size, ALIGN))
        return len(self._sizes) - 1

    def emit(self, name: Hashable, *fields: Field, table: Sequence[Field] | None = None) -> None:
        self._words.append(INSTRUCTIONS[name].opcode)
        self._words += fields
        if table is not None:
            self._words.append(len(table))
            self._words += table
        self._ends.append(len(self._words))

    @property
    def instructions(self) -> int:
        return len(self._ends)

    def stop(self) -> int:
        """Ends a program. Returns where the next one starts."""
        self._words.append(STOP)
        return len(self._words)

    def encode(self) -> NDArray[np.int64]:
        """Gives each buffer the place most recently freed, which is likely still in cache."""
        words, sizes = self._words, self._sizes
        uses = [i for i, word in enumerate(words) if type(word) is tuple]
        last = {words[i][0]: i for i in uses}
        places: dict[int, int] = {}
        free: dict[int, list[int]] = defaultdict(list)
        done: list[int] = []
        ends, end = iter(self._ends), 0
        self.size = padded(self.size, ALIGN)
        for i in uses:
            if i >= end:  # a new instruction: only now may the last one's buffers be overwritten
                while done:
                    free[sizes[done[-1]]].append(places[done.pop()])
                while i >= end:
                    end = next(ends)
            buffer, offset = words[i]
            if buffer not in places:
                spare = free[sizes[buffer]]
                places[buffer] = spare.pop() if spare else self.reserve(sizes[buffer])
            words[i] = places[buffer] + offset
            if last[buffer] == i:
                done.append(buffer)
        self.reserve(2 * ALIGN)  # a vector may reach past the last row
        return np.array(words, np.int64)


def shift(address: Field, words: int) -> Field:
    """An address further on. Those among the weights are written ~offset, and so count down."""
    if isinstance(address, tuple):
        return address[0], address[1] + words
    return address + words if address >= 0 else address - words
