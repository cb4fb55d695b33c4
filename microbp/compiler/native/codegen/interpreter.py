"""The instruction set. A program is a list of integers: for each instruction, its opcode, its
fields, and then its table if it has one. Each kernel ends by jumping straight to the next.
"""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

from llvmlite import ir

from microbp.compiler.native.codegen.records import Job, Shape, Tile
from microbp.compiler.native.codegen.simd import ADDRESS, I64, Fields, Int, Pointer, begin, code

K = TypeVar("K", bound=Callable[..., None])


class Instruction(NamedTuple):
    opcode: int
    emit: Callable[..., None]  # takes a Frame, an Int for each field, and the table's address
    fields: int
    table: bool


INSTRUCTIONS: dict[Hashable, Instruction] = {}
STOP = 0
IN_THETA = 2**62  # added to a field that is an offset in θ, and not in the workspace
TWO_ADDRESSES = ir.FunctionType(ir.VoidType(), [ADDRESS, ADDRESS])


def register(name: Hashable, emit: Callable[..., None], fields: int, table: bool = False) -> None:
    INSTRUCTIONS[name] = Instruction(1 + len(INSTRUCTIONS), emit, fields, table)


def kernel(emit: K) -> K:
    """Makes a function an instruction, whose fields are the function's parameters."""
    _, *names = emit.__code__.co_varnames[: emit.__code__.co_argcount]
    register(emit, emit, len([name for name in names if name != "table"]), "table" in names)
    return emit


class Frame:
    """What a kernel sees: its workspace, which starts with the tile, and the job."""

    def __init__(self, work: Pointer, theta: Pointer | None = None, **known: int) -> None:
        self.work, self.tile = work, Fields(Tile, work)
        self.known = known  # the job's fields that are fixed at compile time
        self.theta = theta or self.job.pointer("theta")

    @property
    def job(self) -> Fields:
        return Fields(Job, self.tile.pointer("job"))

    @property
    def shape(self) -> Fields:
        return Fields(Shape, self.tile.pointer("shape"))

    def number(self, name: str) -> Int:
        return Int(self.known[name]) if name in self.known else self.job[name]

    @property
    def count(self) -> Int:
        return Int(1) if self.known.get("lanes") == 1 else self.tile["count"]

    def at(self, offset: Int) -> Pointer:
        """The address for a field that may lie in θ or in the workspace."""
        return (offset >= IN_THETA).choose(self.theta, self.work) + (offset & (IN_THETA - 1))


@kernel
def call_specialised(frame: Frame, address: Int) -> None:
    """Calls a program that has been given machine code of its own."""
    function = code.builder.inttoptr(address.ir, TWO_ADDRESSES.as_pointer())
    code.builder.call(function, [frame.work.ir, frame.theta.ir])


def emit_interpreter(module: Any) -> Any:
    """Writes every kernel into an LLVM module. Returns the function (program, workspace)."""
    opcodes = range(len(INSTRUCTIONS) + 1)
    kernels = [ir.Function(module, TWO_ADDRESSES, f"kernel_{opcode}") for opcode in opcodes]
    interpret = ir.Function(module, TWO_ADDRESSES, "interpret")
    interpret.attributes.add("noinline")
    for function in (*kernels, interpret):
        function.linkage = "internal"
    table = constant_table(module, "kernels", TWO_ADDRESSES.as_pointer(), kernels)

    def jump(to: Pointer, work: Pointer) -> None:
        target = code.builder.load(code.builder.gep(table, [I64(0), to.integer(0).ir]))
        code.builder.call(target, [to.ir, work.ir], tail="musttail")
        code.builder.ret_void()

    begin(kernels[STOP])
    code.builder.ret_void()
    for instruction in INSTRUCTIONS.values():
        here, work = begin(kernels[instruction.opcode])
        fields = [here.integer(1 + i) for i in range(instruction.fields)]
        following = here + (1 + instruction.fields)
        if instruction.table:  # its length, then its entries
            fields.append(following + 1)
            following = following + 1 + following.integer(0)
        instruction.emit(Frame(work), *fields)
        jump(following, work)
    jump(*begin(interpret))
    return interpret


def constant_table(module: Any, name: str, kind: Any, entries: list[Any]) -> Any:
    array = ir.ArrayType(kind, len(entries))
    table = ir.GlobalVariable(module, array, name)
    table.initializer, table.global_constant = ir.Constant(array, entries), True
    table.linkage = "internal"
    return table
