"""Buffers get their places, and instructions their words."""

from microbp.compiler.native.codegen import kernels
from microbp.compiler.native.codegen.interpreter import IN_THETA, INSTRUCTIONS
from microbp.compiler.native.schedule.assembly import Assembly, Bytecode, InTheta, decode, shift


def decoded(assembly):
    assembly.stop()
    return list(decode(Bytecode(assembly.encode(), 0), 0))


def test_each_kind_of_address_is_encoded():
    assembly = Assembly()
    settled, buffer = assembly.reserve(4), assembly.buffer(8)
    table = [shift(buffer, 3), shift(settled, 1)]
    assembly.emit(kernels.pick, buffer, shift(InTheta(5), 2), 2, table=table)
    ((instruction, (to, base, n), entries),) = decoded(assembly)
    assert instruction is INSTRUCTIONS[kernels.pick]
    assert (base, n, entries) == (IN_THETA + 7, 2, [to + 3, settled + 1])
    assert settled + 4 <= to <= assembly.size - 8


def test_a_buffer_is_reused_only_after_its_last_instruction():
    assembly = Assembly()
    a, b, c = (assembly.buffer(8) for _ in range(3))
    assembly.emit(kernels.clear, a, 8)
    assembly.emit(kernels.copy_rows, b, 1, table=[a])
    assembly.emit(kernels.copy_rows, c, 1, table=[b])
    first, second, third = (fields[0] for _, fields, _ in decoded(assembly))
    assert first == third != second
