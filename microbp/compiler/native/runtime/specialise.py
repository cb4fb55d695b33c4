"""Machine code for one program, where its instructions are so short that dispatch is the cost.

The interpreter's own kernels are inlined one after another, with their fields as constants. LLVM
then unrolls their loops and keeps rows in registers. The arithmetic is the same, bit for bit.
"""

from typing import Any

import numpy as np
from llvmlite import ir

from microbp.compiler.native.codegen.interpreter import (
    INSTRUCTIONS,
    STOP,
    TWO_ADDRESSES,
    Frame,
    Instruction,
    call_specialised,
    constant_table,
)
from microbp.compiler.native.codegen.jit import Library, compiling, machine_code
from microbp.compiler.native.codegen.simd import ADDRESS, I64, begin, code
from microbp.compiler.native.schedule.assembly import Bytecode, decode
from microbp.compiler.native.schedule.program import Program

MOST, MOST_IN_TRAINING = 3000, 300  # instructions; in training, Ctrl-C must not wait
SHORT = 40  # cycles for an instruction, on average
# What compiling costs, counted in the dispatches that it saves.
FIXED_COST, COST_OF_AN_INSTRUCTION = 40_000_000, 100_000


def break_even(program: Program, cycles: int) -> int:
    """After how many tiles, of this many cycles each, compiling pays; 0 for never."""
    n = program.instructions
    pays = n <= (MOST_IN_TRAINING if program.mode.trains else MOST) and cycles <= SHORT * n
    return FIXED_COST // n + COST_OF_AN_INSTRUCTION if pays else 0


def specialised(program: Program, **known: int) -> Bytecode:
    """Instructions that only call the program's machine code, for jobs with these fields."""
    key = tuple(known.items())
    with compiling:
        if key not in program.specialised:
            inliner = _Inliner(known)
            inliner.write("body", program.code, 0)
            inliner.write("finish", program.code, program.code.finish)
            library = Library(machine_code(str(inliner.module), unroll=True))
            call = INSTRUCTIONS[call_specialised].opcode
            body, finish = ([call, library.address(name), STOP] for name in ("body", "finish"))
            words = np.array(body + finish, np.int64)
            program.specialised[key] = Bytecode(words, finish=len(body), library=library)
    return program.specialised[key]


class _Inliner:
    def __init__(self, known: dict[str, int]) -> None:
        self.module, self._known = ir.Module(), known
        self._kernels: dict[Instruction, Any] = {}

    def write(self, name: str, bytecode: Bytecode, start: int) -> None:
        """A function of the workspace and θ that does the instructions from `start` to a stop."""
        function = ir.Function(self.module, TWO_ADDRESSES, name)
        for pointer in function.args:
            pointer.add_attribute("noalias")
        builder = ir.IRBuilder(function.append_basic_block())
        for i, (instruction, fields, entries) in enumerate(decode(bytecode, start)):
            arguments = [*function.args, *map(I64, fields)]
            if instruction.table:
                table = constant_table(self.module, f"{name}_table_{i}", I64, entries)
                arguments.append(builder.bitcast(table, ADDRESS))
            builder.call(self._kernel(instruction, arguments), arguments)
        builder.ret_void()

    def _kernel(self, instruction: Instruction, arguments: list[Any]) -> Any:
        if instruction not in self._kernels:
            kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
            function = ir.Function(self.module, kind, f"kernel_{instruction.opcode}")
            function.linkage = "internal"
            function.attributes.add("alwaysinline")
            work, theta, *fields = begin(function)
            instruction.emit(Frame(work, theta, **self._known), *fields)
            code.builder.ret_void()
            self._kernels[instruction] = function
        return self._kernels[instruction]
