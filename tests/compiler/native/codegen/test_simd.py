"""The kernels' notation, compiled and run."""

import ctypes

import numpy as np
import pytest
from llvmlite import ir

from microbp.compiler.chance import salt_for, scrambled
from microbp.compiler.native.codegen import vector_math as vector_math
from microbp.compiler.native.codegen.interpreter import TWO_ADDRESSES
from microbp.compiler.native.codegen.jit import Library, compiling, machine_code
from microbp.compiler.native.codegen.records import Job
from microbp.compiler.native.codegen.simd import (
    Fields,
    Int,
    Variable,
    begin,
    code,
    forever,
    loop,
    transposed,
    when,
)


def run(write, source, size):
    """What `write(source, target)` leaves in a target of `size` zeros."""
    module, target = ir.Module(), np.zeros(size, source.dtype)
    with compiling:
        write(*begin(ir.Function(module, TWO_ADDRESSES, "f")))
        code.builder.ret_void()
        library = Library(machine_code(str(module), unroll=False))
    f = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)(library.address("f"))
    f(source.ctypes.data, target.ctypes.data)
    return target.tolist()


def test_a_loop_over_vectors_with_a_ragged_end():
    def write(x, y):
        for i in loop(6, 4):
            y[i] = (x[i] * x[i] + 1).keep(Int(6) - i)

    assert run(write, np.arange(8.0), 8) == [1, 2, 5, 10, 17, 26, 0, 0]


def test_transposed():
    def write(x, y):
        for k, column in enumerate(transposed([x[4 * k] for k in range(4)])):
            y[4 * k] = column

    matrix = np.arange(16.0).reshape(4, 4)
    assert run(write, matrix, 16) == matrix.T.ravel().tolist()


def test_branches_and_an_open_ended_loop():
    def count_ones(x, y):
        n, ones = Variable(x.integer(0)), Variable(Int(0))
        with forever() as leave_if:
            leave_if(n.get().equals(0))
            with when(~(n.get() % 2).equals(0)):
                ones.set(ones.get() + 1)
            n.set(n.get() >> 1)
        y.put_integer(0, ones.get())

    assert run(count_ones, np.array([0b1011001], np.int64), 1) == [4]


def test_a_swap_succeeds_once():
    def write(x, y):
        for i in range(2):
            y.put_integer(i, x.swap_if(Int(7), Int(8)).choose(1, 0))
        x.increment()
        y.put_integer(2, x.read_shared())

    assert run(write, np.array([7], np.int64), 3) == [1, 0, 9]


def test_python_and_machine_code_agree_on_a_record():
    def write(x, y):
        fields = Fields(Job, x)
        fields["last"] = fields["first"] + 1
        y.put(0, fields["target"] * fields["first"].to_float())

    job = Job(first=3, target=0.5)
    assert run(write, np.frombuffer(job), 1) == [1.5] and job.last == 4


@pytest.mark.parametrize("bits", [2, 7])
def test_the_shuffle_is_the_same_permutation_in_both(bits):
    def write(x, y):
        salt = salt_for(x.integer(0), x.integer(1))
        for i in loop(2**bits):
            y.put_integer(i, scrambled(i, x.integer(2), salt))

    key, epoch = 2**62 - 12345, 9
    order = run(write, np.array([key, epoch, bits], np.int64), 2**bits)
    assert order == [scrambled(i, bits, salt_for(key, epoch)) for i in range(2**bits)]
    assert sorted(order) == list(range(2**bits))
