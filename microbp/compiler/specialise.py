"""Machine code for one program, where its instructions are so short that dispatch is the cost.

The interpreter's own kernels are inlined one after another, with their fields as constants. LLVM
then unrolls their loops and keeps rows in registers. The arithmetic is the same, bit for bit.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from microbp.compiler.interpreter import INSTRUCTIONS, PROGRAM, STOP, Frame, Instruction, native
from microbp.compiler.native import Library, compiling, machine_code
from microbp.compiler.schedule import Program
from microbp.compiler.simd import F64, I64, Int, Pointer, code

MOST = {False: 3000, True: 300}  # instructions; fewer in training, where Ctrl-C must not wait
SHORT = 40  # cycles for an instruction, on average
DISPATCHES = (40_000_000, 100_000)  # what compiling costs: at least, and for each instruction


def break_even(program: Program, cycles: int) -> int:
    """After how many tiles, of this many cycles each, compiling pays; 0 for never."""
    n = program.instructions
    pays = n <= MOST[program.trains] and cycles <= SHORT * n
    return DISPATCHES[0] // n + DISPATCHES[1] if pays else 0


def specialised(program: Program, **known: int) -> tuple[NDArray[Any], int]:
    """A program that only calls the machine code, and where its end-of-batch half starts."""
    key = tuple(known.items())
    with compiling:
        if key not in program.native:
            writer = _Writer(program.code.tolist(), known)
            writer.program("body", 0)
            writer.program("finish", program.finish)
            library = Library(machine_code(str(writer.module), optimise=True))
            call, body, finish = (
                INSTRUCTIONS[native].opcode,
                *map(library.address, ("body", "finish")),
            )
            program.native[key] = (
                np.array([call, body, STOP, call, finish, STOP], np.int64),
                library,
            )
    return program.native[key][0], 3


class _Writer:
    def __init__(self, words: list[int], known: dict[str, int]) -> None:
        self.module, self.words, self.known = ir.Module(), words, known
        self.by_opcode = {instruction.opcode: instruction for instruction in INSTRUCTIONS.values()}

    def program(self, name: str, at: int) -> None:
        function = ir.Function(self.module, PROGRAM, name)
        for pointer in function.args:
            pointer.add_attribute("noalias")
        builder = ir.IRBuilder(function.append_basic_block())
        while self.words[at] != STOP:
            instruction = self.by_opcode[self.words[at]]
            fields = [I64(word) for word in self.words[at + 1 : at + 1 + instruction.fields]]
            at += 1 + instruction.fields
            if instruction.table:
                entries = self.words[at + 1 : at + 1 + self.words[at]]
                fields.append(builder.bitcast(self._table(at, entries), F64.as_pointer()))
                at += 1 + len(entries)
            builder.call(self._kernel(instruction), [*function.args, *fields])
        builder.ret_void()

    def _table(self, at: int, entries: list[int]) -> Any:
        table = ir.GlobalVariable(self.module, ir.ArrayType(I64, len(entries)), f"table_{at}")
        table.initializer, table.global_constant = ir.Constant(table.value_type, entries), True
        table.linkage = "internal"
        return table

    def _kernel(self, instruction: Instruction) -> Any:
        name = f"kernel_{instruction.opcode}"
        if name not in self.module.globals:
            extra = [I64] * instruction.fields + [F64.as_pointer()] * instruction.table
            kind = ir.FunctionType(ir.VoidType(), [*PROGRAM.args, *extra])
            function = ir.Function(self.module, kind, name)
            function.linkage = "internal"
            function.attributes.add("alwaysinline")
            code.builder, code.unroll = ir.IRBuilder(function.append_basic_block()), True
            work, theta, *fields = (Int(x) if x.type == I64 else Pointer(x) for x in function.args)
            instruction.emit(Frame(Pointer(work), Pointer(theta), **self.known), *fields)
            code.builder.ret_void()
        return self.module.globals[name]
