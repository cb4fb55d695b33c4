"""The kernel form of each primitive op. Every other op reaches these through its own rule.

The C library's exp, log and sin take one number at a time. These take a vector: each reduces its
argument to a short interval, and sums a Taylor series there to within a few units of rounding.
"""

import math
import struct
from collections.abc import Callable
from functools import reduce
from typing import Any

from microbp import ops
from microbp.compiler.native.codegen.simd import FORMS, Int, Variable, Vector, call, code, fma, when
from microbp.ops import where
from microbp.support.stable import TINY

ROUNDER = 1.5 * 2**52  # adding this rounds to a whole number, and leaves it in the low bits
LN2_HIGH, LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # the first has spare low bits
HALF_PI = (1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33)


def bits_of(x: float) -> int:
    return struct.unpack("q", struct.pack("d", x))[0]


def _series(x: Vector, coefficients: list[Any]) -> Vector:
    """Σ cᵢ·xⁱ by Estrin's scheme, whose steps do not wait for each other as Horner's do."""
    while len(c := coefficients) > 1:
        coefficients = [fma(c[i + 1], x, c[i]) for i in range(0, len(c) - 1, 2)]
        if len(c) % 2:
            coefficients.append(c[-1])
        x = x * x
    return coefficients[0]


def _exp_parts(x: Vector) -> tuple[Vector, Vector, Vector]:
    """p, u and v with exp(x) = (1 + p)·u·v. The scale comes in halves that cannot overflow."""
    x = where(x < -746.0, -746.0, x)
    x = where(x > 710.0, 710.0, x)
    rounder = ROUNDER + 2 * 1023  # with both halves' exponent bias
    rounded = fma(x, 1 / math.log(2), rounder)
    k = rounded - rounder
    r = fma(k, -LN2_LOW, fma(k, -LN2_HIGH, x))
    p = fma(r * r, _series(r, [1 / math.factorial(n) for n in range(2, 14)]), r)
    half = rounded.bits() >> 1
    return p, (half << 52).as_floats(), ((rounded.bits() - half) << 52).as_floats()


def exp(x: Vector) -> Vector:
    p, u, v = _exp_parts(x)
    return fma(p, u, u) * v


def tanh(x: Vector) -> Vector:
    p, u, v = _exp_parts(-abs(2 * x))  # as in tanh's partial, so they share the work
    expm1 = fma(p, u * v, u * v - 1)
    return call("copysign", expm1 / (expm1 + 2), x)


def log(x: Vector) -> Vector:
    small = x < TINY
    bits = where(small, x * 2.0**54, x).bits() + (bits_of(1.0) - bits_of(math.sqrt(0.5)))
    k = ((bits >> 52) | bits_of(2.0**52)).as_floats() - where(small, 2**52 + 1077, 2**52 + 1023)
    f = ((bits & (2**52 - 1)) + bits_of(math.sqrt(0.5))).as_floats() - 1  # x = 2ᵏ·(1 + f)
    s = f / (2 + f)  # ln(1 + f) = 2·atanh(s) = f − s·f + s·tail
    tail = s * s * _series(s * s, [2 / n for n in range(3, 23, 2)])
    y = fma(k, LN2_HIGH, f - fma(s, f - tail, k * -LN2_LOW))
    return where(x > 0, where(x < math.inf, y, x), where(x == 0, -math.inf, math.nan))


def log1p(x: Vector) -> Vector:
    u = 1 + x
    return log(u) + where((u > 0) & (u < math.inf), (x - (u - 1)) / u, 0.0)  # what u rounded off


def _wave(x: Vector, name: str, quarter_turns: int) -> Vector:
    rounded = fma(x, 2 / math.pi, ROUNDER)
    r = x
    for part in HALF_PI:
        r = call("fma", rounded - ROUNDER, -part, r)  # exact only with a true fused step
    taylor = [(-1) ** (n // 2) / math.factorial(n) for n in range(18)]
    sine = fma(r * r * r, _series(r * r, taylor[3::2]), r)
    cosine = fma(r * r, _series(r * r, taylor[2::2]), 1.0)
    quadrant = rounded.bits() + quarter_turns
    y = (quadrant & 1).equals(0).choose(sine, cosine)
    result = Variable((y.bits() ^ ((quadrant & 2) << 62)).as_floats())
    far = (abs(x) > 1e9).holds()  # three parts of π/2 are too few out there
    with when(far.any(), likely=False):
        result.set(far.choose(call(name, x), result.get()))
    return result.get()


def _arithmetic(name: str) -> Callable[..., Vector]:
    return lambda *xs: Vector(getattr(code.builder, name)(*(x.ir for x in xs)))


def _comparison(sign: str) -> Callable[..., Vector]:
    def compare(a: Vector, b: Vector) -> Vector:
        test = code.builder.fcmp_unordered if sign == "!=" else code.builder.fcmp_ordered
        return Int(test(sign, a.ir, b.ir)).choose(1.0, 0.0)

    return compare


FORMS.update(
    {
        ops.add: _arithmetic("fadd"),
        ops.subtract: _arithmetic("fsub"),
        ops.multiply: _arithmetic("fmul"),
        ops.divide: _arithmetic("fdiv"),
        ops.negate: _arithmetic("fneg"),
        ops.less: _comparison("<"),
        ops.at_most: _comparison("<="),
        ops.greater: _comparison(">"),
        ops.at_least: _comparison(">="),
        ops.equal: _comparison("=="),
        ops.unequal: _comparison("!="),
        ops.select: lambda condition, a, b: condition.holds().choose(a, b),
        ops.both: lambda a, b: (a.holds() & b.holds()).choose(1.0, 0.0),
        ops.either: lambda a, b: (a.holds() | b.holds()).choose(1.0, 0.0),
        ops.plain_sum: lambda *terms: reduce(_arithmetic("fadd"), terms),
        ops.weighted_sum: lambda *operands: ops.weighted_sum.value(operands),
        ops.absolute: lambda a: call("fabs", a),
        ops.sqrt: lambda a: call("sqrt", a),
        ops.power: lambda a, b: call("pow", a, b),
        ops.exp: exp,
        ops.tanh: tanh,
        ops.log: log,
        ops.log1p: log1p,
        ops.sin: lambda a: where(a == 0, a, _wave(a, "sin", 0)),  # keeps the sign of zero
        ops.cos: lambda a: _wave(a, "cos", 1),
    }
)
