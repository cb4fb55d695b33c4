"""Rules that equal the textbook's on paper, and also hold at the ends of the float range.

They call other ops through the table, so that they too run on any operand.
"""

import math
from collections.abc import Callable
from typing import Any

from microbp.support.operand import OPS, Op, where

TINY = 2.2250738585072014e-308  # below this, floats lose digits

# Python raises an error where IEEE 754 has an answer. These give the answer.


def divide(a: Any, b: Any) -> Any:
    try:
        return a / b
    except ZeroDivisionError:
        return a * math.copysign(math.inf, b)


def power(a: float, b: float) -> float:
    try:
        return math.pow(a, b)
    except (OverflowError, ValueError):
        if a < 0 and b % 1:
            return math.nan
        return math.copysign(math.inf, a) if b % 2 == 1 else math.inf


def _ieee(f: Callable[[float], float], pole: float | None = None) -> Callable[[float], float]:
    def ieee_f(a: float) -> float:
        try:
            return f(a)
        except OverflowError:
            return math.inf
        except ValueError:
            return -math.inf if a == pole else math.nan

    return ieee_f


exp, sqrt, sin, cos = map(_ieee, (math.exp, math.sqrt, math.sin, math.cos))
log, log1p = _ieee(math.log, pole=0), _ieee(math.log1p, pole=-1)


def maximum(a: Any, b: Any) -> Any:
    """Python's `max` can drop a NaN. This keeps it."""
    return where(a < b, b, where(a >= b, a, math.nan))


# These keep their digits where the textbook's form loses them.


def _small_exp(a: Any) -> Any:
    """exp(−|a|), which never overflows."""
    return math.exp(-abs(a)) if type(a) is float else OPS["exp"](-abs(a))


def sigmoid(a: Any) -> Any:
    e = _small_exp(a)
    return where(a < 0, e, 1.0) * (1 / (1 + e))


def sigmoid_slope(a: Any, y: Any = None) -> Any:
    """σ(a)·σ(−a). As y·(1 − y) it has lost digits by a = 8."""
    if type(a) is not float and hasattr(a, "grad"):
        return OPS["sigmoid_slope"](a)
    e = _small_exp(a)
    r = 1 / (1 + e)
    return e * r * r


def tanh_slope(a: Any, y: Any = None) -> Any:
    if type(a) is not float and hasattr(a, "grad"):
        return OPS["tanh_slope"](a)
    return 4 * sigmoid_slope(2 * a, None)


# On a `Value`, each of those two slopes is one node, with a short rule of its own. Differentiating
# the stable form step by step would make a third derivative several times as large.

Op("sigmoid_slope", sigmoid_slope, lambda a, y: -OPS["tanh"](0.5 * a) * y,
   formula="sigmoid(a) * (1 - sigmoid(a)); y * (1 - 2 * sigmoid(a))")  # fmt: skip
Op("tanh_slope", tanh_slope, lambda a, y: -2 * OPS["tanh"](a) * y,
   formula="1 - tanh(a)**2; -2 * tanh(a) * y")  # fmt: skip


def softplus(a: Any) -> Any:
    return OPS["relu"](a) + OPS["log1p"](_small_exp(a))


def divisor_slope(a: Any, b: Any, y: Any) -> Any:
    """−a/b², as −y/b since b² may overflow; but not where y has underflowed."""
    underflowed = (abs(y) < TINY) & (a != 0)
    return -divide(where(underflowed, a, y), where(underflowed, b * b, b))


def _power(a: Any, b: Any) -> Any:
    return power(a, b) if type(a) is type(b) is float else OPS["pow"](a, b)


def base_slope(a: Any, b: Any, y: Any) -> Any:
    """b·a^(b−1), in two halves where the power alone would leave the floats."""
    p, half = _power(a, b - 1), _power(abs(a), (b - 1) / 2)
    sign = where(a < 0, -_power(-1.0, b), 1.0)
    mild = (abs(b) >= 1) & (abs(b) <= 256)
    sound = (abs(p) >= TINY) & (abs(p) < math.inf) & (abs(b) < 2.0**53)
    slope = where(mild | sound | (a == 0), b * p, b * half * half * sign)
    return where((b == 0) & (a == 0), 0.0, slope)  # a⁰ is constant


def exponent_slope(a: Any, b: Any, y: Any) -> Any:
    """y·ln a, likewise."""
    half, ln_a = _power(a, b / 2), OPS["log"](a)
    slope = where((y >= TINY) & (y < math.inf), y * ln_a, half * ln_a * half)
    return where((a == 0) & (b >= 0), 0.0, slope)  # 0ᵇ is constant
