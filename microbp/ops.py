"""The op table: every operation's value and local derivatives, each declared once.

A rule uses only operators and other ops, and never `if`. So the same rule runs on floats (the
eager pass), on `Value`s (higher derivatives) and on the compiler's symbols (the compiled path).
In rules and formulas the inputs are a, b, c and the output is y.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from numbers import Real
from typing import Any

Rule = Callable[..., Any]
OPS: dict[str, Op] = {}
TINY = 2.2250738585072014e-308  # below this, floats lose digits


class Op:
    """An operation. Call it on numbers for a number, or on `Value`s for a new node."""

    def __init__(
        self,
        name: str,
        forward: Rule,  # inputs -> y
        *partials: Rule,  # one per input: (inputs, y) -> ∂y/∂input
        formula: str = "",  # for display: "value; ∂y/∂a; ∂y/∂b", as a textbook writes them
        domain: str = "",  # what the inputs must satisfy, in words
        corner: Rule | None = None,  # inputs -> a number that is 0 at a corner or a jump
        gates: Sequence[Rule] = (),  # one per input: inputs -> true where nothing passes back
        lists: int = 0,  # 1 or 2 leading inputs may be lists of one length, as are their partials
        table: dict[str, Op] = OPS,
    ) -> None:
        self.name, self.forward, self.partials = name, forward, partials
        self.formula, *self.partial_formulas = formula.split("; ")
        self.domain, self.corner, self.gates, self.lists = domain, corner, gates, lists
        self.arity = None if lists else len(partials)
        table[name] = self

    def __call__(self, *operands: Any) -> Any:
        if self.arity and len(operands) != self.arity:
            raise TypeError(f"{self.name} takes {self.arity} input(s), not {len(operands)}")
        plain = self.arity
        for x in operands:
            if type(x) is not float:
                if isinstance(x, Operand):
                    return x.apply(self, operands)
                plain = False
        return self.forward(*operands) if plain else self.value(list(map(number, operands)))

    def value(self, operands: Sequence[Any]) -> Any:
        """The forward rule on a flat sequence of operands."""
        return self.forward(*(self.split(operands) if self.lists else operands))

    def slopes(self, operands: Sequence[Any], y: Any) -> list[Any]:
        """∂y/∂operand for each of a flat sequence of operands, leaving gates aside."""
        inputs, slopes = self.split(operands), list[Any]()
        for i, partial in enumerate(self.partials):
            slopes += partial(*inputs, y) if i < self.lists else [partial(*inputs, y)]
        return slopes

    def split(self, operands: Sequence[Any]) -> Sequence[Any]:
        """A flat sequence of operands as the rules take it: (ws, xs, bias) for `dot`."""
        if not self.lists:
            return operands
        n = (len(operands) - len(self.partials) + self.lists) // self.lists
        lists = [operands[:n], operands[n : 2 * n]][: self.lists]
        return [*lists, *operands[self.lists * n :]]

    def __repr__(self) -> str:
        return self.name


def number(x: Any) -> float:
    """A Python or NumPy real number as a plain float."""
    if isinstance(x, (float, int, Real, Operand)):
        return float(x)  # type: ignore[arg-type]
    if getattr(x, "shape", None) == () and x.dtype.kind in "biuf":
        return float(x)
    advice = "write float(text)" if isinstance(x, str) else "write one Value for each real number"
    raise TypeError(f"expected a real number, not {type(x).__name__} {x!r:.40}: {advice}")


# Python raises where IEEE 754 has an answer. These float forms give the answer.


def _over(a: Any, b: Any) -> Any:
    try:
        return a / b
    except ZeroDivisionError:
        return a * math.copysign(math.inf, b)


def _power(a: float, b: float) -> float:
    try:
        return math.pow(a, b)
    except (OverflowError, ValueError):
        if a < 0 and b % 1:
            return math.nan
        return math.copysign(math.inf, a) if b % 2 == 1 else math.inf


def _ieee(f: Callable[[float], float], pole: float | None = None) -> Callable[[float], float]:
    def total_f(a: float) -> float:
        try:
            return f(a)
        except OverflowError:
            return math.inf
        except ValueError:
            return -math.inf if a == pole else math.nan

    return total_f


# Stable forms: equal to the textbook's on paper, and they keep their digits at the extremes.


def _bell(a: Any) -> Any:
    """σ(a)·σ(−a). As y·(1 − y) it has lost digits by a = 8."""
    e = exp(where(a < 0, a, -a))
    r = 1 / (1 + e)
    return e * r * r


def _sigmoid(a: Any) -> Any:
    e = exp(where(a < 0, a, -a))  # never overflows
    return where(a < 0, e, 1.0) * (1 / (1 + e))


def _quotient_slope(a: Any, b: Any, y: Any) -> Any:
    """−a/b², as −y/b since b² may overflow; but not where y has underflowed."""
    faded = (abs(y) < TINY) & (a != 0)
    return -_over(where(faded, a, y), where(faded, b * b, b))


def _base_slope(a: Any, b: Any, y: Any) -> Any:
    """b·a^(b−1), in two halves where the power alone would leave the floats."""
    p, half = power(a, b - 1), power(abs(a), (b - 1) / 2)
    sign = where(a < 0, -power(-1.0, b), 1.0)
    mild = (abs(b) >= 1) & (abs(b) <= 256)
    sound = (abs(p) >= TINY) & (abs(p) < math.inf) & (abs(b) < 2.0**53)
    slope = where(mild | sound | (a == 0), b * p, b * half * half * sign)
    return where((b == 0) & (a == 0), 0.0, slope)  # a⁰ is constant


def _exponent_slope(a: Any, b: Any, y: Any) -> Any:
    """y·ln a, likewise."""
    half = power(a, b / 2)
    slope = where((y >= TINY) & (y < math.inf), y * log(a), half * log(a) * half)
    return where((a == 0) & (b >= 0), 0.0, slope)  # 0ᵇ is constant


def shifted_exp(xs: Sequence[Any]) -> tuple[Any, list[Any]]:
    """The largest x, and exp(x − largest) for each x. The shift cancels, so it is detached."""
    top = detach(reduce(maximum, xs))
    top = where(abs(top) < math.inf, top, 0.0)
    return top, [exp(x - top) for x in xs]


def _logsumexp(xs: Sequence[Any]) -> Any:
    top, es = shifted_exp(xs)
    return top + log(total(es))


def _always(*inputs: Any) -> bool:
    return True


def _condition(name: str, test: Rule, formula: str, corner: Rule | None = operator.sub) -> Op:
    """A test's result is 1 or 0, and passes nothing back."""
    return Op(name, lambda a, b: where(test(a, b), 1.0, 0.0), *[lambda a, b, y: 0.0] * 2,
              formula=f"{formula}; 0; 0", corner=corner, gates=(_always, _always))  # fmt: skip


# fmt: off
add = Op("add", operator.add, lambda a, b, y: 1.0, lambda a, b, y: 1.0, formula="a + b; 1; 1")
subtract = Op("sub", operator.sub, lambda a, b, y: 1.0, lambda a, b, y: -1.0,
              formula="a - b; 1; -1")
multiply = Op("mul", operator.mul, lambda a, b, y: b, lambda a, b, y: a, formula="a * b; b; a")
divide = Op("div", _over, lambda a, b, y: _over(1.0, b), _quotient_slope,
            formula="a / b; 1 / b; -a / b**2", domain="a divisor other than 0")
power = Op("pow", _power, _base_slope, _exponent_slope,
           formula="a**b; b * a**(b - 1); y * log(a)",
           domain="a positive base, or a constant whole exponent")
square = Op("square", lambda a: a * a, lambda a, y: 2 * a, formula="a**2; 2 * a")
negate = Op("neg", operator.neg, lambda a, y: -1.0, formula="-a; -1")
absolute = Op("abs", abs, lambda a, y: where(a > 0, 1.0, where(a < 0, -1.0, 0.0)),
              formula="abs(a); sign(a)", corner=lambda a: a)

exp = Op("exp", _ieee(math.exp), lambda a, y: y, formula="exp(a); y")
log = Op("log", _ieee(math.log, pole=0), lambda a, y: _over(1.0, a),
         formula="log(a); 1 / a", domain="a positive input")
log1p = Op("log1p", _ieee(math.log1p, pole=-1), lambda a, y: _over(1.0, 1 + a),
           formula="log(1 + a); 1 / (1 + a)", domain="an input above -1")
sqrt = Op("sqrt", _ieee(math.sqrt), lambda a, y: _over(0.5, y),
          formula="sqrt(a); 1 / (2 * y)", domain="an input that is not negative")
sin = Op("sin", _ieee(math.sin), lambda a, y: cos(a),
         formula="sin(a); cos(a)", domain="a finite input")
cos: Op = Op("cos", _ieee(math.cos), lambda a, y: -sin(a),
         formula="cos(a); -sin(a)", domain="a finite input")

tanh = Op("tanh", math.tanh, lambda a, y: 4 * _bell(2 * a), formula="tanh(a); 1 - y**2")
sigmoid = Op("sigmoid", _sigmoid, lambda a, y: _bell(a), formula="sigmoid(a); y * (1 - y)")
softplus = Op("softplus", lambda a: relu(a) + log1p(exp(where(a < 0, a, -a))),
              lambda a, y: sigmoid(a), formula="softplus(a); sigmoid(a)")
relu: Op = Op("relu", lambda a: where(a <= 0, 0.0, a), lambda a, y: 1.0,
          formula="relu(a); a > 0", corner=lambda a: a, gates=[lambda a: a <= 0])

maximum = Op("maximum", lambda a, b: where(a < b, b, where(a >= b, a, math.nan)),
             *[lambda a, b, y: where((a <= b) & (a >= b), 0.5, 1.0)] * 2,
             formula="maximum(a, b); a > b; b > a", corner=operator.sub,
             gates=[operator.lt, operator.gt])
minimum = Op("minimum", lambda a, b: -maximum(-a, -b), *maximum.partials,
             formula="minimum(a, b); a < b; b < a", corner=operator.sub,
             gates=[operator.gt, operator.lt])
select: Op = Op("where", lambda a, b, c: b if a else c,
            lambda a, b, c, y: 0.0, lambda a, b, c, y: 1.0, lambda a, b, c, y: 1.0,
            formula="where(a, b, c); 0; a != 0; a == 0",
            gates=(_always, lambda a, b, c: a == 0, lambda a, b, c: a != 0))
detach: Op = Op("detach", lambda a: a, lambda a, y: 0.0, formula="detach(a); 0", gates=[_always])

less = _condition("lt", operator.lt, "a < b")
at_most = _condition("le", operator.le, "a <= b")
greater = _condition("gt", operator.gt, "a > b")
at_least = _condition("ge", operator.ge, "a >= b")
equal = _condition("eq", operator.eq, "a == b")
unequal = _condition("ne", operator.ne, "a != b")
both = _condition("and", lambda a, b: where(a, b, 0.0), "a and b", corner=None)
either = _condition("or", lambda a, b: where(a, 1.0, b), "a or b", corner=None)

weighted_sum: Op = Op("dot", lambda a, b, c: sum(map(operator.mul, a, b)) + c,
                  lambda a, b, c, y: b, lambda a, b, c, y: a, lambda a, b, c, y: 1.0,
                  formula="sum(a * b) + c; b; a; 1", lists=2)
plain_sum = Op("total", lambda a: sum(a, 0.0), lambda a, y: [1.0] * len(a),
               formula="sum(a); 1", lists=1)
soft_maximum: Op = Op("logsumexp", _logsumexp, lambda a, y: softmax(a),
                  formula="log(sum(exp(a))); exp(a - y)", lists=1)
# fmt: on


def where(condition: Any, a: Any, b: Any) -> Any:
    """`a` where the condition holds, else `b`. The side not taken gets no gradient."""
    if type(condition) is bool:
        return a if condition else b
    return select(condition, a, b)


def dot(ws: Iterable[Any], xs: Iterable[Any], bias: Any = 0.0) -> Any:
    """Σ w·x + bias, as one node."""
    ws, xs = tuple(ws), tuple(xs)
    if len(ws) != len(xs):
        raise ValueError(f"dot got {len(ws)} weights and {len(xs)} inputs")
    return weighted_sum(*ws, *xs, bias)


def total(xs: Iterable[Any]) -> Any:
    """Σ x, as one node."""
    return plain_sum(*xs)


def logsumexp(xs: Iterable[Any]) -> Any:
    """ln Σ exp(x), as one node that never overflows."""
    return soft_maximum(*_some(xs))


def softmax(xs: Iterable[Any]) -> list[Any]:
    """exp(x) / Σ exp(x) for each x."""
    _, es = shifted_exp(_some(xs))
    whole = total(es)
    return [_over(e, whole) for e in es]


def _some(xs: Iterable[Any]) -> list[Any]:
    if not (xs := list(xs)):
        raise ValueError("softmax and logsumexp need at least one score")
    return xs


def method(op: Op, reflected: bool = False) -> Rule:
    def operate(self: Operand, other: Any) -> Any:
        if getattr(other, "ndim", 0):
            return NotImplemented  # an array: NumPy calls us again for each element
        return self.apply(op, (other, self) if reflected else (self, other))

    return operate


class Operand:
    """What rules run on besides floats. Python's operators and the ops all lead to `apply`."""

    __slots__ = ()

    def apply(self, op: Op, operands: Sequence[Any]) -> Any:
        raise NotImplementedError

    __add__, __radd__ = method(add), method(add, reflected=True)
    __sub__, __rsub__ = method(subtract), method(subtract, reflected=True)
    __mul__, __rmul__ = method(multiply), method(multiply, reflected=True)
    __truediv__, __rtruediv__ = method(divide), method(divide, reflected=True)
    __pow__, __rpow__ = method(power), method(power, reflected=True)
    __and__, __rand__ = method(both), method(both, reflected=True)
    __or__, __ror__ = method(either), method(either, reflected=True)
    __lt__, __le__ = method(less), method(at_most)
    __gt__, __ge__ = method(greater), method(at_least)
    __eq__, __ne__ = method(equal), method(unequal)
    __hash__ = object.__hash__

    def __neg__(self) -> Any:
        return negate(self)

    def __abs__(self) -> Any:
        return absolute(self)

    def __pos__(self) -> Any:
        return self
