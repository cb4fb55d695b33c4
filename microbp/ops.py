"""The op table: every operation's value and local derivatives, each declared once.

An entry is Op(name, the rule for the value, one rule for each local derivative). The inputs are
a, b and c, and the result is y. From an entry, `record` gets:

    op.value(numbers)      y
    op.slopes(numbers, y)  ∂y/∂a, ∂y/∂b, …
    op.closed(numbers)     for each input, whether its gate is closed (see relu)

`formula` is the same mathematics as text, "y; ∂y/∂a; ∂y/∂b", which the steps print. Where a rule
comes from `stable`, read the formula: they are equal on paper, but the rule keeps its digits at the
ends of the float range, and gives NaN or infinity where Python would raise an error. `domain` is
not enforced: it only explains such a NaN.

An op is also a function. exp(2.0) is a number, while exp(v) calls v.apply, which calls `record`.
Rules write where(condition, a, b) for `a if condition else b`, so that they too can run on Values.
That is how calculus.py gets a derivative that is a graph, and can be differentiated again.
"""

import math
import operator
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

from microbp.support import stable
from microbp.support.operand import OPS as OPS
from microbp.support.operand import Op as Op
from microbp.support.operand import where as where

# fmt: off

# Arithmetic.

add = Op("add", lambda a, b: a + b, lambda a, b, y: 1.0, lambda a, b, y: 1.0,
         formula="a + b; 1; 1")
multiply = Op("mul", lambda a, b: a * b, lambda a, b, y: b, lambda a, b, y: a,
              formula="a * b; b; a")
subtract = Op("sub", lambda a, b: a - b, lambda a, b, y: 1.0, lambda a, b, y: -1.0,
              formula="a - b; 1; -1")
negate = Op("neg", lambda a: -a, lambda a, y: -1.0,
            formula="-a; -1")
square = Op("square", lambda a: a * a, lambda a, y: 2 * a,
            formula="a**2; 2 * a")
divide = Op("div", stable.divide, lambda a, b, y: stable.divide(1.0, b), stable.divisor_slope,
            formula="a / b; 1 / b; -a / b**2", domain="a divisor other than 0")
power = Op("pow", stable.power, stable.base_slope, stable.exponent_slope,
           formula="a**b; b * a**(b - 1); y * log(a)",
           domain="a positive base, or a constant whole exponent")

# Functions.

exp = Op("exp", stable.exp, lambda a, y: y,
         formula="exp(a); y")
log = Op("log", stable.log, lambda a, y: stable.divide(1.0, a),
         formula="log(a); 1 / a", domain="a positive input")
log1p = Op("log1p", stable.log1p, lambda a, y: stable.divide(1.0, 1 + a),
           formula="log(1 + a); 1 / (1 + a)", domain="an input above -1")
sqrt = Op("sqrt", stable.sqrt, lambda a, y: stable.divide(0.5, y),
          formula="sqrt(a); 1 / (2 * y)", domain="an input that is not negative")
sin: Op = Op("sin", stable.sin, lambda a, y: cos(a),
             formula="sin(a); cos(a)", domain="a finite input")
cos: Op = Op("cos", stable.cos, lambda a, y: -sin(a),
             formula="cos(a); -sin(a)", domain="a finite input")

# Smooth activations.

sigmoid = Op("sigmoid", stable.sigmoid, stable.sigmoid_slope,
             formula="sigmoid(a); y * (1 - y)")
tanh = Op("tanh", math.tanh, stable.tanh_slope,
          formula="tanh(a); 1 - y**2")
softplus = Op("softplus", stable.softplus, lambda a, y: sigmoid(a),
              formula="softplus(a); sigmoid(a)")

# Gates. ReLU passes the gradient with a slope of 1, unless its gate is closed. Then it passes
# nothing, which is safer than a slope of 0, since 0 × ∞ is NaN. `gates` has a rule for each input
# that says when. `corner` is for the views: a number that crosses 0 just where the op has a kink.

relu = Op("relu", lambda a: where(a <= 0, 0.0, a), lambda a, y: 1.0,
          gates=[lambda a: a <= 0], corner=lambda a: a,
          formula="relu(a); a > 0")
absolute = Op("abs", abs, lambda a, y: where(a > 0, 1.0, where(a < 0, -1.0, 0.0)),
              corner=lambda a: a,  # no gate: its input always matters
              formula="abs(a); sign(a)")


def _winners_share(a: Any, b: Any, y: Any) -> Any:
    """1, or ½ at a tie, which the formulas leave out. `gates` shuts out the input that lost."""
    return where((a <= b) & (a >= b), 0.5, 1.0)


maximum = Op("maximum", stable.maximum, _winners_share, _winners_share,
             gates=[lambda a, b: a < b, lambda a, b: b < a], corner=lambda a, b: a - b,
             formula="maximum(a, b); a > b; b > a")
minimum = Op("minimum", lambda a, b: -maximum(-a, -b), _winners_share, _winners_share,
             gates=[lambda a, b: a > b, lambda a, b: b > a], corner=lambda a, b: a - b,
             formula="minimum(a, b); a < b; b < a")
select = Op("where", lambda a, b, c: b if a else c,  # the node that `where` makes
            lambda a, b, c, y: 0.0, lambda a, b, c, y: 1.0, lambda a, b, c, y: 1.0,
            gates=[lambda a, b, c: True, lambda a, b, c: a == 0, lambda a, b, c: a != 0],
            formula="where(a, b, c); 0; a != 0; a == 0")
detach = Op("detach", lambda a: a, lambda a, y: 0.0,
            gates=[lambda a: True],
            formula="detach(a); 0")

# Conditions. The result is 1 or 0. It is flat on both sides, so the gates are always closed.


def _condition(name: str, test: Callable[..., Any], text: str, corner: Any = operator.sub) -> Op:
    return Op(name, lambda a, b: where(test(a, b), 1.0, 0.0),
              lambda a, b, y: 0.0, lambda a, b, y: 0.0,
              gates=[lambda a, b: True, lambda a, b: True], corner=corner,
              formula=f"{text}; 0; 0")


less = _condition("lt", operator.lt, "a < b")
at_most = _condition("le", operator.le, "a <= b")
greater = _condition("gt", operator.gt, "a > b")
at_least = _condition("ge", operator.ge, "a >= b")
equal = _condition("eq", operator.eq, "a == b")
unequal = _condition("ne", operator.ne, "a != b")
both = _condition("and", lambda a, b: where(a, b, 0.0), "a and b", corner=None)
either = _condition("or", lambda a, b: where(a, 1.0, b), "a or b", corner=None)
CONDITIONS = (less, at_most, greater, at_least, equal, unequal, both, either)

# Sums of any length, each one node. Its operands are flat, like any node's: (w1, w2, x1, x2, bias).
# `lists=2` has Op regroup them for the rules as a = (w1, w2), b = (x1, x2) and c = bias, and
# flatten the slopes again.

weighted_sum = Op("dot", lambda a, b, c: sum(map(operator.mul, a, b)) + c,
                  lambda a, b, c, y: b, lambda a, b, c, y: a, lambda a, b, c, y: 1.0,
                  lists=2, formula="sum(a * b) + c; b; a; 1")
plain_sum = Op("total", lambda a: sum(a, 0.0), lambda a, y: [1.0] * len(a),
               lists=1, formula="sum(a); 1")
log_sum_exp = Op("logsumexp", lambda a: _logsumexp(a), lambda a, y: _logsumexp_slopes(a, y),
                 lists=1, formula="log(sum(exp(a))); exp(a - y)")

# fmt: on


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
    return log_sum_exp(*xs)


def softmax(xs: Iterable[Any]) -> list[Any]:
    """exp(x) / Σ exp(x) for each x."""
    _, exps = shifted_exp(list(xs))
    whole = total(exps)
    return [stable.divide(e, whole) for e in exps]


def shifted_exp(xs: list[Any]) -> tuple[Any, list[Any]]:
    """The largest x, and exp(x − largest) for each x, which cannot overflow."""
    if not xs:
        raise ValueError("softmax and logsumexp need at least one score")
    largest = detach(reduce(maximum, xs))  # the shift cancels, so it needs no gradient
    largest = where(abs(largest) < math.inf, largest, 0.0)
    return largest, [exp(x - largest) for x in xs]


def _logsumexp(xs: list[Any]) -> Any:
    largest, exps = shifted_exp(xs)
    return largest + log(total(exps))


def _logsumexp_slopes(xs: list[Any], y: Any) -> list[Any]:
    """If every x is −∞, they share evenly, as any equal numbers do."""
    return [where(y == -math.inf, 1 / len(xs), p) for p in softmax(xs)]
