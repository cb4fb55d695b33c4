"""The instruction set. A program is a list of integers: for each instruction, its opcode, its
fields, and then its table if it has one. Each kernel ends by jumping straight to the next.
"""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

from llvmlite import ir

from microbp.compiler.records import JOB, TILE, word
from microbp.compiler.simd import F64, I64, Int, Pointer, code

K = TypeVar("K", bound=Callable[..., None])


class Instruction(NamedTuple):
    opcode: int
    emit: Callable[..., None]  # takes a Frame, an Int for each field, and the table's address
    fields: int
    table: bool


INSTRUCTIONS: dict[Hashable, Instruction] = {}
STOP = 0
PROGRAM = ir.FunctionType(ir.VoidType(), [F64.as_pointer()] * 2)


def register(name: Hashable, emit: Callable[..., None], fields: int, table: bool = False) -> None:
    INSTRUCTIONS[name] = Instruction(1 + len(INSTRUCTIONS), emit, fields, table)


def kernel(emit: K) -> K:
    """Makes a function an instruction, whose fields are the function's parameters."""
    names = emit.__code__.co_varnames[1 : emit.__code__.co_argcount]
    register(emit, emit, len(names) - ("table" in names), "table" in names)
    return emit


class Frame:
    """What a kernel sees: its workspace, which starts with the tile, and the job."""

    def __init__(self, work: Pointer, theta: Pointer | None = None, **known: int) -> None:
        self.work, self.known = work, known  # the job's fields that are fixed at compile time
        self.theta = theta or self.job("theta").pointer(0)

    def tile(self, name: str, index: Any = 0) -> Int:
        return self.work.integer(index + word(TILE, name))

    def job(self, name: str) -> Pointer:
        """The address of one of the job's fields."""
        return self.work.pointer(word(TILE, "job")) + word(JOB, name)

    def number(self, name: str) -> Int:
        return Int(self.known[name]) if name in self.known else self.job(name).integer(0)

    @property
    def count(self) -> Int:
        return Int(1) if self.known.get("lanes") == 1 else self.tile("count")

    def at(self, offset: Int) -> Pointer:
        """An offset in the workspace; or, as ~offset, among the weights."""
        return (offset < 0).choose(self.theta + (offset ^ -1), self.work + offset)


@kernel
def native(m: Frame, address: Int) -> None:
    """Calls a program that has been given machine code of its own."""
    code.builder.call(
        code.builder.inttoptr(address.ir, PROGRAM.as_pointer()), [m.work.ir, m.theta.ir]
    )


def emit_interpreter(module: Any) -> Any:
    """Writes every kernel into an LLVM module. Returns the function (program, workspace)."""
    kind, code.unroll = PROGRAM, False
    kernels = [ir.Function(module, kind, f"kernel_{i}") for i in range(len(INSTRUCTIONS) + 1)]
    start = ir.Function(module, kind, "interpret")
    table = ir.GlobalVariable(module, ir.ArrayType(kind.as_pointer(), len(kernels)), "kernels")
    table.initializer, table.global_constant = ir.Constant(table.value_type, kernels), True
    table.linkage = "internal"

    def begin(function: Any) -> tuple[Pointer, Pointer]:
        function.linkage = "internal"
        function.attributes.add("nounwind")
        code.builder = ir.IRBuilder(function.append_basic_block())
        return Pointer(function.args[0]), Pointer(function.args[1])

    def jump(to: Pointer, work: Pointer) -> None:
        target = code.builder.load(code.builder.gep(table, [I64(0), to.integer(0).ir]))
        code.builder.call(target, [to.ir, work.ir], tail="musttail")
        code.builder.ret_void()

    begin(kernels[STOP])
    code.builder.ret_void()
    for opcode, emit, count, has_table in INSTRUCTIONS.values():
        here, work = begin(kernels[opcode])
        fields: list[Any] = [here.integer(1 + i) for i in range(count)]
        following = here + (1 + count)
        if has_table:  # its length, then its entries
            fields.append(following + 1)
            following = following + 1 + following.integer(0)
        emit(Frame(work), *fields)
        jump(following, work)
    jump(*begin(start))
    start.attributes.add("noinline")
    return start
