"""Every op in mpmath, read from the textbook formula in its table entry and never from its rule."""

import ast
import operator
from functools import cache

import mpmath
import numpy as np

from microbp import ops

mp = mpmath.mp.clone()


def real(f):
    """`f` on each item, with NaN where it has no real value."""

    def at(*xs):
        try:
            y = f(*xs)
        except (ZeroDivisionError, ValueError):
            return mp.nan
        return mp.nan if isinstance(y, mp.mpc) else mp.mpf(y)

    return np.frompyfunc(at, f.__code__.co_argcount, 1)


def exp(a):
    """As 2ⁿ·exp(r), since mpmath takes a huge whole power of e by squaring a thousand times."""
    if not 1e4 < abs(a) < mp.inf:
        return mp.exp(a)
    with mp.extraprec(1100):
        n = mp.floor(a / mp.ln2)
        r = a - n * mp.ln2
    return mp.ldexp(mp.exp(r), int(n))


def power(a, b):
    if a and abs(b) > 2**60:
        return exp(b * mp.log(abs(a))) * (-1 if a < 0 and b % 2 else 1)
    return a**b


FUNCTIONS = {
    "exp": real(exp),
    "log": real(lambda a: mp.log(a)),
    "sqrt": real(lambda a: mp.sqrt(a)),
    "sin": real(lambda a: mp.sin(a)),
    "cos": real(lambda a: mp.cos(a)),
    "tanh": real(lambda a: mp.tanh(a)),
    "sign": real(lambda a: mp.sign(a)),
    "abs": real(lambda a: abs(a)),
    "sigmoid": real(lambda a: 1 / (1 + exp(-a))),
    "softplus": real(lambda a: mp.log1p(exp(a))),
    "relu": lambda a: max(a, mp.zero),
    "maximum": max,
    "minimum": min,
    "where": lambda a, b, c: b if a else c,
    "detach": lambda a: a,
    "softmax": lambda a: (e := FUNCTIONS["exp"](a)) / sum(e),
    "sum": sum,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: real(lambda a, b: a / b),
    ast.Pow: real(power),
    ast.USub: operator.neg,
    ast.Lt: real(lambda a, b: a < b),
    ast.LtE: real(lambda a, b: a <= b),
    ast.Gt: real(lambda a, b: a > b),
    ast.GtE: real(lambda a, b: a >= b),
    ast.Eq: real(lambda a, b: a == b),
    ast.NotEq: real(lambda a, b: a != b),
    ast.And: real(lambda a, b: bool(a and b)),
    ast.Or: real(lambda a, b: bool(a or b)),
}


@cache
def parse(formula):
    """A tree of (function's key, operands), with names and numbers at its leaves."""

    def tree(node):
        match node:
            case ast.Name(name) | ast.Constant(name):
                return name
            case ast.Call(function, operands):
                return function.id, [*map(tree, operands)]
            case ast.BinOp(a, op, b) | ast.Compare(a, [op], [b]) | ast.BoolOp(op, [a, b]):
                return type(op), [tree(a), tree(b)]
        return type(node.op), [tree(node.operand)]

    # No precision would do for 1 − σ(1e300), so this one identity is applied first.
    return tree(ast.parse(formula.replace("1 - sigmoid(a)", "sigmoid(-a)"), mode="eval").body)


def evaluate(tree, names):
    if not isinstance(tree, tuple):
        return names[tree] if isinstance(tree, str) else mp.mpf(tree)
    key, operands = tree
    return FUNCTIONS[key](*(evaluate(x, names) for x in operands))


def terms(tree, names):
    """The size of the terms that a formula adds up: its value, if no sign ever cancelled."""
    key, operands = tree if isinstance(tree, tuple) else (None, [])
    if key in (ast.Add, ast.Sub, ast.Mult, ast.USub, "sum"):
        sizes = [terms(x, names) for x in operands]
        return abs(FUNCTIONS[ast.Add if key is ast.Sub else key](*sizes))
    return abs(evaluate(tree, names)) + (key == "log")  # a logarithm is that of 1 + the rest


def bind(op, point):
    parts = op.split([mp.mpf(x) for x in point])
    return {"abc"[i]: np.array(x, object) if i < op.lists else x for i, x in enumerate(parts)}


def value(op, point):
    return evaluate(parse(op.formula), bind(op, point))


def value_and_partials(op, point):
    """(exact, size) for the value and for each partial. An error is judged beside the size."""
    with mp.workprec(1200):  # enough for 1 − y to keep its digits down to the smallest float
        names = bind(op, point)
        names["y"] = value(op, point)
        results = []
        for i, formula in enumerate([op.formula, *op.partial_formulas]):
            exact = evaluate(parse(formula), names) if i else names["y"]
            size = terms(parse(formula), names) if op.lists else abs(exact)
            n = len(names["a"]) if 0 < i <= op.lists else 1
            results += zip(np.broadcast_to(exact, n), np.broadcast_to(size, n), strict=True)
        return results


def differences(f, point):
    """The gradient by central differences, at a precision where they are exact to a float."""
    h, point = mp.ldexp(1, -100), [mp.mpf(x) for x in point]

    def moved(i, step):
        return f([*point[:i], point[i] + step, *point[i + 1 :]])

    return [(moved(i, h) - moved(i, -h)) / (2 * h) for i in range(len(point))]


def function(e, jitter=None):
    """An expression in mpmath. `jitter()` scales each step's result."""
    scales = [1 + mp.mpf(jitter()) if jitter else 1 for _ in e.steps]
    held = e.run(e.point)[len(e.point) :]  # what each `detach` holds still

    def f(x):
        steps = iter(zip(scales, held, strict=True))

        def apply(op, operands):
            scale, fixed = next(steps)
            y = mp.mpf(fixed) if op is ops.detach else value(op, operands)
            return y if y == int(fixed) else y * scale

        return e.run(x, apply)[-1]

    return f


def value_and_gradient(e, jitter=None):
    with mp.workprec(300):
        f = function(e, jitter)
        return [float(y) for y in (f([*map(mp.mpf, e.point)]), *differences(f, e.point))]


def hessian(e):
    with mp.workprec(400):
        f = function(e)
        return np.array(differences(lambda x: np.array(differences(f, x)), e.point), float)
