"""Scalar engines, each with + - * / ** and an activation."""

# A closure for each node, as in micrograd. Subtraction and division are built from other ops.
CLOSURES = """\
import math


class Value:
    def __init__(self, data, children=()):
        self.data = data
        self.grad = 0.0
        self.children = set(children)
        self.push = lambda: None

    def __add__(self, other):
        other = other if isinstance(other, Value) else Value(other)
        out = Value(self.data + other.data, (self, other))

        def push():
            self.grad += 1.0 * out.grad
            other.grad += 1.0 * out.grad

        out.push = push
        return out

    def __mul__(self, other):
        other = other if isinstance(other, Value) else Value(other)
        out = Value(self.data * other.data, (self, other))

        def push():
            self.grad += other.data * out.grad
            other.grad += self.data * out.grad

        out.push = push
        return out

    def __pow__(self, k):
        assert isinstance(k, (int, float))
        out = Value(self.data**k, (self,))

        def push():
            self.grad += k * self.data ** (k - 1) * out.grad

        out.push = push
        return out

    def tanh(self):
        t = (math.exp(2 * self.data) - 1) / (math.exp(2 * self.data) + 1)
        out = Value(t, (self,))

        def push():
            self.grad += (1 - t**2) * out.grad

        out.push = push
        return out

    def exp(self):
        out = Value(math.exp(self.data), (self,))

        def push():
            self.grad += out.data * out.grad

        out.push = push
        return out

    def relu(self):
        out = Value(max(self.data, 0), (self,))

        def push():
            self.grad += (out.data > 0) * out.grad

        out.push = push
        return out

    def __neg__(self):
        return self * -1

    def __sub__(self, other):
        return self + (-other)

    def __truediv__(self, other):
        return self * other**-1

    def __radd__(self, other):
        return self + other

    def __rmul__(self, other):
        return self * other

    def __rsub__(self, other):
        return -self + other

    def backward(self):
        order, seen = [], set()

        def visit(node):
            if node not in seen:
                seen.add(node)
                for child in node.children:
                    visit(child)
                order.append(node)

        visit(self)
        self.grad = 1.0
        for node in reversed(order):
            node.push()
"""
CLOSURE_BUGS = {
    "sign:tanh": [("(1 - t**2)", "(t**2 - 1)")],
    "factor:pow": [("k * self.data ** (k - 1)", "self.data ** (k - 1)")],
    "no-slope:tanh": [("(1 - t**2) * out.grad", "out.grad")],
    "slope-of-output:tanh": [("(1 - t**2)", "(1 - math.tanh(t) ** 2)")],
    "overwrite": [(".grad +=", ".grad =")],
    "overwrite:exp": [("self.grad += out.data", "self.grad = out.data")],
    "order": [("reversed(order)", "order")],
    "no-seed": [("        self.grad = 1.0\n", "")],
    "revisit": [("                seen.add(node)\n", "")],
    "no-upstream": [(" * out.grad", "")],
    "no-upstream:exp": [("out.data * out.grad", "out.data")],
    "stale-gradient": [
        ("def backward(self):", "def backward(self, order=[]):"),
        ("order, seen = [], set()", "seen = set()"),
    ],
    "?mul": [("other.grad += self.data", "other.grad += other.data")],
    "?tanh": [("(1 - t**2)", "(1 - t)")],
    "?rsub": [("return -self + other", "return self - other")],
    "?crash": [("math.exp(self.data), (self,)", "math.exp(self), (self,)")],
    "?first-child": [("* other.data, (self, other))", "* other.data, (other,))")],
    "?no-child": [("Value(t, (self,))", "Value(t)")],
    "?starts-at-none": [("self.grad = 0.0", "self.grad = None")],
    "?starts-at-1": [("self.grad = 0.0", "self.grad = 1.0")],
    "no-seed:every op": [("        self.grad = 1.0\n", "        self.grad = self.data\n")],
    "?cut": [("self * other**-1", "self * getattr(other, 'data', other) ** -1")],
}

# Each node keeps its parents with their local derivatives, and one loop applies the chain rule.
SLOPES = """\
from math import exp, tanh


def lift(x):
    return x if isinstance(x, Scalar) else Scalar(x)


class Scalar:
    __slots__ = ("data", "grad", "parents")

    def __init__(self, data, *parents):
        self.data, self.grad, self.parents = float(data), 0, parents

    def __add__(a, b):
        b = lift(b)
        return Scalar(a.data + b.data, (a, 1), (b, 1))

    def __sub__(a, b):
        b = lift(b)
        return Scalar(a.data - b.data, (a, 1), (b, -1))

    def __mul__(a, b):
        b = lift(b)
        return Scalar(a.data * b.data, (a, b.data), (b, a.data))

    def __truediv__(a, b):
        b = lift(b)
        return Scalar(a.data / b.data, (a, 1 / b.data), (b, -a.data / b.data**2))

    def __neg__(a):
        return Scalar(-a.data, (a, -1))

    def __pow__(a, n):
        return Scalar(a.data**n, (a, n * a.data ** (n - 1)))

    def tanh(a):
        y = tanh(a.data)
        return Scalar(y, (a, 1 - y * y))

    def exp(a):
        return Scalar(exp(a.data), (a, exp(a.data)))

    def relu(a):
        return Scalar(max(a.data, 0), (a, 1 if a.data >= 0 else 0))

    __radd__, __rmul__ = __add__, __mul__

    def ancestors(self, found):
        if self not in found:
            for parent, _ in self.parents:
                parent.ancestors(found)
            found.append(self)
        return found

    def backward(self):
        self.grad = 1
        for node in self.ancestors([])[::-1]:
            for parent, slope in node.parents:
                parent.grad += slope * node.grad
"""
_LOOP = SLOPES[SLOPES.index("        self.grad = 1\n") :]
SLOPE_BUGS = {
    "sign:sub": [("(b, -1)", "(b, 1)")],
    "sign:div": [("-a.data / b.data**2", "a.data / b.data**2")],
    "factor:tanh": [("1 - y * y", "(1 - y * y) / 2")],
    "no-slope:relu": [("1 if a.data >= 0 else 0", "1")],
    "slope-of-output:tanh": [("1 - y * y", "1 - tanh(y) ** 2")],
    "overwrite": [("parent.grad +=", "parent.grad =")],
    "order": [("[::-1]", "")],
    "order:breadth": [
        (
            "        for node in self.ancestors([])[::-1]:\n",
            "        queue = [self]\n        for node in queue:\n"
            "            queue += dict.fromkeys(p for p, _ in node.parents if p not in queue)\n",
        )
    ],
    "no-seed": [("        self.grad = 1\n", "")],
    "revisit": [("if self not in found:", "if True:")],
    "revisit:recursion": [
        (
            _LOOP,
            "        self.grad = 1\n        self.spread()\n\n    def spread(self):\n"
            "        for parent, slope in self.parents:\n"
            "            parent.grad += slope * self.grad\n            parent.spread()\n",
        )
    ],
    "no-upstream": [("slope * node.grad", "slope")],
    "?pow": [("n * a.data ** (n - 1)", "n * abs(a.data) ** (n - 1)")],
    "?same-value": [("if self not in found:", "if self.data not in [n.data for n in found]:")],
    "?crash": [("(a, exp(a.data)))", "exp(a.data))")],
}

# A class for each op, as in PyTorch; a gradient that starts as None; nodes that wait their turn.
FUNCTIONS = """\
import numpy as np


class Add:
    forward = staticmethod(lambda a, b: a + b)
    backward = staticmethod(lambda g, a, b: (g, g))


class Sub:
    forward = staticmethod(lambda a, b: a - b)
    backward = staticmethod(lambda g, a, b: (g, -g))


class Mul:
    forward = staticmethod(lambda a, b: a * b)
    backward = staticmethod(lambda g, a, b: (g * b, g * a))


class Div:
    forward = staticmethod(lambda a, b: a / b)
    backward = staticmethod(lambda g, a, b: (g / b, -g * a / b**2))


class Pow:
    forward = staticmethod(lambda a, n: a**n)
    backward = staticmethod(lambda g, a, n: (g * n * a ** (n - 1), 0.0))


class Tanh:
    forward = staticmethod(np.tanh)
    backward = staticmethod(lambda g, a: (g / np.cosh(a) ** 2,))


class Exp:
    forward = staticmethod(np.exp)
    backward = staticmethod(lambda g, a: (g * np.exp(a),))


class Relu:
    forward = staticmethod(lambda a: np.maximum(a, 0))
    backward = staticmethod(lambda g, a: (g * (a > 0),))


def method(function):
    def call(*args):
        args = [a if isinstance(a, Var) else Var(a) for a in args]
        return Var(function.forward(*(a.data for a in args)), function, args)

    return call


class Var:
    def __init__(self, data, function=None, args=()):
        self.data, self.function, self.args = np.float64(data), function, args
        self.grad = None

    def __neg__(self):
        return Var(0) - self

    def __pow__(self, n):
        if isinstance(n, Var):
            raise NotImplementedError("the exponent is a number")
        return method(Pow)(self, n)

    def backward(self):
        waiting, stack = {}, [self]
        while stack:
            for arg in stack.pop().args:
                waiting[id(arg)] = waiting.get(id(arg), 0) + 1
                if waiting[id(arg)] == 1:
                    stack.append(arg)
        self.grad = 1.0
        ready = [self]
        while ready:
            node = ready.pop()
            if node.function:
                flows = node.function.backward(node.grad or 0.0, *(a.data for a in node.args))
                for arg, flow in zip(node.args, flows):
                    arg.grad = flow + (arg.grad or 0.0)
                    waiting[id(arg)] -= 1
                    if waiting[id(arg)] == 0:
                        ready.append(arg)


for name, function in dict(add=Add, sub=Sub, mul=Mul, truediv=Div).items():
    setattr(Var, f"__{name}__", method(function))
Var.tanh, Var.exp, Var.relu = method(Tanh), method(Exp), method(Relu)
"""
FUNCTION_BUGS = {
    "sign:div": [("-g * a / b**2", "g * a / b**2")],
    "factor:exp": [("g * np.exp(a)", "2 * g * np.exp(a)")],
    "no-slope:tanh": [("g / np.cosh(a) ** 2", "g")],
    "slope-of-output:tanh": [("np.cosh(a)", "np.cosh(np.tanh(a))")],
    "overwrite": [("flow + (arg.grad or 0.0)", "flow")],
    "no-seed": [("        self.grad = 1.0\n", "")],
    "revisit": [("if waiting[id(arg)] == 0:", "if True:")],
    "no-upstream:mul": [("(g * b, g * a)", "(b, a)")],
    "?exp": [("forward = staticmethod(np.exp)", "forward = staticmethod(np.exp2)")],
}

# Plain functions that write to one tape, and a dataclass for the node.
TAPE = """\
from __future__ import annotations

import math
from dataclasses import dataclass

TAPE = []


def record(data, *edges):
    out = Node(data)
    TAPE.append((out, edges))
    return out


def add(a, b):
    return record(a.data + b.data, (a, 1.0), (b, 1.0))


def mul(a, b):
    return record(a.data * b.data, (a, b.data), (b, a.data))


def power(a, n):
    return record(a.data**n, (a, n * a.data ** (n - 1)))


def logistic(x):
    return 1 / (1 + math.exp(-x))


@dataclass
class Node:
    data: float
    grad: float = 0.0

    __add__ = lambda a, b: add(a, b)
    __mul__ = lambda a, b: mul(a, b)
    __pow__ = lambda a, n: power(a, float(n))
    __neg__ = lambda a: mul(a, Node(-1.0))
    __sub__ = lambda a, b: add(a, mul(b, Node(-1.0)))
    __truediv__ = lambda a, b: mul(a, power(b, -1))

    def sigmoid(self):
        s = logistic(self.data)
        return record(s, (self, s * (1 - s)))

    def backward(self):
        self.grad = 1.0
        while TAPE:
            out, edges = TAPE.pop()
            for node, local in edges:
                node.grad += local * out.grad
"""
TAPE_BUGS = {
    "sign:sigmoid": [("s * (1 - s)", "s * (s - 1)")],
    "slope-of-output:sigmoid": [("s * (1 - s)", "logistic(s) * (1 - logistic(s))")],
    "overwrite": [("node.grad +=", "node.grad =")],
    "order": [("TAPE.pop()", "TAPE.pop(0)")],
    "no-seed": [("        self.grad = 1.0\n", "")],
    "no-upstream": [("local * out.grad", "local")],
    "?mul": [("(a, b.data), (b, a.data)", "(a, a.data), (b, b.data)")],
}

ENGINES = {
    "closures": (CLOSURES, CLOSURE_BUGS),
    "slopes": (SLOPES, SLOPE_BUGS),
    "functions": (FUNCTIONS, FUNCTION_BUGS),
    "tape": (TAPE, TAPE_BUGS),
}
