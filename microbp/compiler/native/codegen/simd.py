"""A small notation for kernels: Python operators on these classes write LLVM instructions.

A kernel is an ordinary Python function that runs once, at compile time. Its `for` loops over
`loop(...)` and its `with when(...)` blocks end up in the machine code; a plain `for` unrolls.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from ctypes import Structure, c_double
from types import SimpleNamespace
from typing import Any

from llvmlite import ir

from microbp.compiler.native.codegen.records import WORD, word
from microbp.compiler.trace.rules import Callee, TracedRule
from microbp.ops import Op
from microbp.support.symbols import Symbol

WIDTH = 4  # floats in a vector; LLVM splits it where registers are narrower
F64, I64, I32 = ir.DoubleType(), ir.IntType(64), ir.IntType(32)
ADDRESS = F64.as_pointer()

code = SimpleNamespace(builder=None, width=WIDTH)  # used only under jit.compiling
FORMS: dict[Op, Callable[..., Vector]] = {}  # of the primitives; vector_math.py fills it


def begin(function: Any) -> list[Any]:
    """Starts to write an LLVM function. Returns its arguments, as Ints and Pointers."""
    function.attributes.add("nounwind")
    code.builder = ir.IRBuilder(function.append_basic_block())
    return [Int(x) if x.type == I64 else Pointer(x) for x in function.args]


def _vector(item: Any) -> Any:
    return ir.VectorType(item, code.width)


@contextmanager
def doubled() -> Iterator[None]:
    """Within this block vectors are twice as wide, so that two chains of steps take turns."""
    code.width = 2 * WIDTH
    try:
        yield
    finally:
        code.width = WIDTH


def _integer(instruction: str, comparison: str = "") -> Callable[[Int, Any], Int]:
    def operate(self: Int, other: Any) -> Int:
        other = other.ir if isinstance(other, Int) else ir.Constant(self.ir.type, other)
        arguments = (comparison, self.ir, other) if comparison else (self.ir, other)
        return Int(getattr(code.builder, instruction)(*arguments))

    return operate


class Int:
    """An integer, a truth value, or a vector of either."""

    def __init__(self, value: Any) -> None:
        if type(value) is int:
            value = I64(value)
        self.ir: Any = value.ir if isinstance(value, Int) else value

    __add__ = __radd__ = _integer("add")
    __mul__ = __rmul__ = _integer("mul")
    __sub__, __floordiv__, __mod__ = _integer("sub"), _integer("udiv"), _integer("urem")
    __and__, __or__, __xor__ = _integer("and_"), _integer("or_"), _integer("xor")
    __lshift__, __rshift__ = _integer("shl"), _integer("lshr")
    __lt__, __ge__ = _integer("icmp_signed", "<"), _integer("icmp_signed", ">=")
    equals = _integer("icmp_signed", "==")

    def __rlshift__(self, other: int) -> Int:
        return Int(other) << self

    def __invert__(self) -> Int:
        return Int(code.builder.not_(self.ir))

    def choose(self, a: Any, b: Any) -> Any:
        """`a` where this holds, else `b`."""
        kind = next((type(x) for x in (a, b) if type(x) is not int), Int)
        kind = Vector if kind is float else kind
        return kind(code.builder.select(self.ir, kind(a).ir, kind(b).ir))

    def at_most(self, limit: Any) -> Int:
        return (self < limit).choose(self, limit)

    def rounded_down(self, unit: int) -> Int:
        """To a multiple of `unit`, which is a power of two."""
        return self & -unit

    def any(self) -> Int:
        bits = code.builder.bitcast(self.ir, ir.IntType(code.width))
        return Int(code.builder.icmp_unsigned("!=", bits, bits.type(0)))

    def to_float(self) -> Vector:
        """The same number, in every lane."""
        return Vector(_splat(_vector(F64), code.builder.sitofp(self.ir, F64)))

    def as_floats(self) -> Vector:
        """The same bits."""
        return Vector(code.builder.bitcast(self.ir, _vector(F64)))


def _pack(kind: Any, items: Sequence[Any]) -> Any:
    packed = ir.Constant(kind, ir.Undefined)
    for lane, item in enumerate(items):
        packed = code.builder.insert_element(packed, item, I32(lane))
    return packed


def _shuffle(a: Any, b: Any, *lanes: int) -> Any:
    return code.builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(I32, len(lanes)), [*lanes]))


def _splat(kind: Any, item: Any) -> Any:
    packed = _pack(kind, [item])
    return _shuffle(packed, packed, *[0] * code.width)


class Vector(Symbol):
    """WIDTH floats. The op table's rules run on these."""

    def __init__(self, value: Any) -> None:
        if isinstance(value, (int, float)):
            value = ir.Constant(_vector(F64), [F64(float(value))] * code.width)
        self.ir: Any = value.ir if isinstance(value, Vector) else value

    @staticmethod
    def apply(op: Callee, operands: Sequence[Any]) -> Vector:
        if isinstance(op, TracedRule):
            return Vector(op.replay(operands, Vector.apply)[0])
        return Vector(FORMS.get(op, op.forward)(*map(Vector, operands)))

    def holds(self) -> Int:
        """For each lane, whether it is true: that is, not 0."""
        return Int(code.builder.fcmp_unordered("!=", self.ir, Vector(0).ir))

    def bits(self) -> Int:
        return Int(code.builder.bitcast(self.ir, _vector(I64)))

    def keep(self, count: Int) -> Vector:
        """The first `count` lanes; zeros in the rest."""
        lanes = Int(ir.Constant(_vector(I64), list(range(code.width))))
        return (lanes < Int(_splat(_vector(I64), count.ir))).choose(self, 0.0)

    def lane(self, index: int) -> Any:
        return code.builder.extract_element(self.ir, I32(index))

    def integer(self, index: int) -> Int:
        """One lane, which holds a whole number."""
        return Int(code.builder.fptosi(self.lane(index), I64))

    def sum(self) -> Vector:
        """The sum of the lanes, in every lane."""
        pairs = self + Vector(_shuffle(self.ir, self.ir, 1, 0, 3, 2))
        return pairs + Vector(_shuffle(pairs.ir, pairs.ir, 2, 3, 0, 1))


def declare(name: str, kind: Any) -> Any:
    """A function that LLVM or the C library supplies."""
    try:
        return code.builder.module.get_global(name)
    except KeyError:
        return ir.Function(code.builder.module, kind, name)


def call(name: str, *arguments: Any) -> Vector:
    """One of LLVM's own vector functions."""
    kind = ir.FunctionType(_vector(F64), [_vector(F64)] * len(arguments))
    function = declare(f"llvm.{name}.v{code.width}f64", kind)
    return Vector(code.builder.call(function, [Vector(x).ir for x in arguments]))


def fma(a: Any, b: Any, c: Any) -> Vector:
    """a·b + c, in one instruction where the processor has it."""
    return call("fmuladd", a, b, c)


def transposed(rows: Sequence[Vector]) -> list[Vector]:
    a, b, c, d = (row.ir for row in rows)
    evens = _shuffle(a, b, 0, 4, 2, 6), _shuffle(c, d, 0, 4, 2, 6)
    odds = _shuffle(a, b, 1, 5, 3, 7), _shuffle(c, d, 1, 5, 3, 7)
    halves = (0, 1, 4, 5), (2, 3, 6, 7)
    return [Vector(_shuffle(*pair, *half)) for half in halves for pair in (evens, odds)]


class Pointer:
    """An address, counted in 8-byte words. Indexing it loads or stores a vector."""

    def __init__(self, value: Any) -> None:
        self.ir: Any = value.ir if isinstance(value, Pointer) else value

    def __add__(self, offset: Any) -> Pointer:
        return Pointer(code.builder.gep(self.ir, [Int(offset).ir]))

    def _as(self, kind: Any, offset: Any) -> Any:
        return code.builder.bitcast((self + offset).ir, kind.as_pointer())

    def __getitem__(self, offset: Any) -> Vector:
        return Vector(code.builder.load(self._as(_vector(F64), offset), align=8))

    def __setitem__(self, offset: Any, vector: Any) -> None:
        code.builder.store(Vector(vector).ir, self._as(_vector(F64), offset), align=8)

    def one(self, offset: Any) -> Vector:
        """One float, in every lane."""
        return Vector(_splat(_vector(F64), code.builder.load((self + offset).ir)))

    def put(self, offset: Any, vector: Vector, lane: int = 0) -> None:
        code.builder.store(vector.lane(lane), (self + offset).ir)

    def put_narrow(self, offset: Any, vector: Vector) -> None:
        """Just the first WIDTH lanes of a doubled vector."""
        half = _shuffle(vector.ir, vector.ir, *range(WIDTH))
        code.builder.store(half, self._as(half.type, offset), align=8)

    def each(self, offsets: Sequence[Any]) -> Vector:
        """A float from each offset."""
        return Vector(_pack(_vector(F64), [code.builder.load((self + i).ir) for i in offsets]))

    def integer(self, offset: Any) -> Int:
        return Int(code.builder.load(self._as(I64, offset)))

    def put_integer(self, offset: Any, value: Int) -> None:
        code.builder.store(value.ir, self._as(I64, offset))

    def pointer(self, offset: Any) -> Pointer:
        return Pointer(code.builder.inttoptr(self.integer(offset).ir, ADDRESS))

    # An integer that threads share. A thread that sees a change sees all that came before it.

    def read_shared(self) -> Int:
        return Int(code.builder.load_atomic(self._as(I64, 0), "seq_cst", WORD))

    def increment(self, by: int = 1) -> None:
        code.builder.atomic_rmw("add", self._as(I64, 0), I64(by), "seq_cst")

    def swap_if(self, expected: Int, new: Int) -> Int:
        """Whether it held `expected`, and so now holds `new`."""
        outcome = code.builder.cmpxchg(self._as(I64, 0), expected.ir, new.ir, "seq_cst")
        return Int(code.builder.extract_value(outcome, 1))


class Fields:
    """A record in memory. Indexing it by a field's name loads or stores an Int, or a float."""

    def __init__(self, record: type[Structure], start: Pointer) -> None:
        self._record, self.start = record, start
        self._floats = {name for name, kind, *_ in record._fields_ if kind is c_double}

    def address(self, name: str) -> Pointer:
        return self.start + word(self._record, name)

    def pointer(self, name: str, index: Any = 0) -> Pointer:
        """The address that a field holds."""
        return self.address(name).pointer(index)

    def __getitem__(self, name: str) -> Any:
        address = self.address(name)
        return address.one(0) if name in self._floats else address.integer(0)

    def __setitem__(self, name: str, value: Any) -> None:
        if name in self._floats:
            self.address(name).put(0, value)
        else:
            self.address(name).put_integer(0, value)


class Variable:
    """An Int, Vector or Pointer that a loop or a branch changes."""

    def __init__(self, first: Any) -> None:
        self.kind = type(first)
        with code.builder.goto_entry_block():  # only there does LLVM turn memory into a register
            self.slot = code.builder.alloca(first.ir.type)
        self.set(first)

    def get(self) -> Any:
        return self.kind(code.builder.load(self.slot))

    def set(self, value: Any) -> None:
        code.builder.store(value.ir, self.slot)


@contextmanager
def when(condition: Int, likely: bool | None = None) -> Iterator[None]:
    with code.builder.if_then(condition.ir, likely):
        yield


def loop(stop: Any, step: Any = 1, start: Any = 0) -> Iterator[Int]:
    """Like `range`, but it runs at least once: a test before the first round costs time."""
    builder, index = code.builder, Variable(Int(start))
    body, after = builder.append_basic_block("loop"), builder.append_basic_block("after")
    builder.branch(body)
    builder.position_at_end(body)
    yield index.get()
    index.set(index.get() + (step.get() if isinstance(step, Variable) else step))
    builder.cbranch((index.get() < stop).ir, body, after)
    builder.position_at_end(after)


def stretches(stop: Int, start: Any = 0) -> Iterator[tuple[Int, Int]]:
    """(start, stop) of what doubled vectors can cover, with vectors doubled; then of the rest."""
    middle = (stop - start + WIDTH - 1).rounded_down(2 * WIDTH) + start
    with when(middle >= start + 1), doubled():
        yield Int(start), middle
    with when(middle < stop):
        yield middle, stop


def vectors(size: Int) -> Iterator[Int]:
    """Where each vector starts. All are doubled, but for an odd one at the end."""
    for start, stop in stretches(size):
        yield from loop(stop, code.width, start) if code.width > WIDTH else [start]


@contextmanager
def forever() -> Iterator[Callable[[Int], None]]:
    """Like `while True`. It gives a function that leaves the loop if a condition holds."""
    builder = code.builder
    body, after = builder.append_basic_block("forever"), builder.append_basic_block("after")

    def leave_if(condition: Int) -> None:
        rest = builder.append_basic_block("rest")
        builder.cbranch(condition.ir, after, rest)
        builder.position_at_end(rest)

    builder.branch(body)
    builder.position_at_end(body)
    yield leave_if
    builder.branch(body)
    builder.position_at_end(after)
