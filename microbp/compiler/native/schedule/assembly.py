"""Instructions over named buffers, and their encoding once each buffer has a place."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from ctypes import sizeof
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from microbp.compiler.native.codegen.interpreter import IN_THETA, INSTRUCTIONS, STOP, Instruction
from microbp.compiler.native.codegen.records import WORD, Tile
from microbp.compiler.native.schedule.weights import padded

ALIGN = 8  # words in a cache line


class InBuffer(NamedTuple):
    """An address in a buffer, whose own place in the workspace is settled last."""

    buffer: int
    offset: int


class InTheta(NamedTuple):
    """An address among the weights."""

    offset: int


Field = int | InBuffer | InTheta  # an int is a size, a stride, or a settled offset


class Bytecode(NamedTuple):
    words: NDArray[np.int64]  # the instructions for each tile come first
    finish: int  # where those for the end of a batch start
    library: object = None  # machine code that they call, which must stay loaded


class Assembly:
    def __init__(self) -> None:
        self._words: list[Any] = []
        self._ends: list[int] = []  # of each instruction
        self._sizes: list[int] = []
        self.size = padded(sizeof(Tile) // WORD, ALIGN)  # of the workspace so far

    def reserve(self, size: int) -> int:
        """The offset of memory that is never reused."""
        offset, self.size = self.size, self.size + padded(size, ALIGN)
        return offset

    def buffer(self, size: int) -> InBuffer:
        """Memory that lasts from the first instruction that names it to the last."""
        self._sizes.append(padded(size, ALIGN))
        return InBuffer(len(self._sizes) - 1, 0)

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
        addresses = [i for i, word in enumerate(words) if type(word) is not int]
        last = {words[i].buffer: i for i in addresses if type(words[i]) is InBuffer}
        places: dict[int, int] = {}
        free: dict[int, list[int]] = defaultdict(list)
        done: list[int] = []
        ends, end = iter(self._ends), 0
        self.size = padded(self.size, ALIGN)
        for i in addresses:
            if type(words[i]) is InTheta:
                words[i] = IN_THETA + words[i].offset
                continue
            if i >= end:  # a new instruction: only now may the last one's buffers be overwritten
                while done:
                    buffer = done.pop()
                    free[sizes[buffer]].append(places[buffer])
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
    """An address further on."""
    if isinstance(address, InBuffer):
        return InBuffer(address.buffer, address.offset + words)
    if isinstance(address, InTheta):
        return InTheta(address.offset + words)
    return address + words


def decode(code: Bytecode, start: int) -> Iterator[tuple[Instruction, list[int], list[int]]]:
    """Each instruction from `start` up to a stop, with its fields and its table."""
    by_opcode = {instruction.opcode: instruction for instruction in INSTRUCTIONS.values()}
    words = iter(code.words[start:].tolist())
    while (opcode := next(words)) != STOP:
        instruction = by_opcode[opcode]
        fields = [next(words) for _ in range(instruction.fields)]
        length = next(words) if instruction.table else 0
        yield instruction, fields, [next(words) for _ in range(length)]
