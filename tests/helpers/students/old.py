"""A small engine in micrograd's style, and the slips that people make when they write one."""

import math


class Scalar:
    def __init__(self, data, parents=()):
        self.data, self.grad, self.parents = data, 0.0, parents  # parents: (node, local slope)

    def lift(self, other):
        return other if isinstance(other, Scalar) else type(self)(other)

    def __add__(self, other):
        other = self.lift(other)
        return type(self)(self.data + other.data, ((self, 1.0), (other, 1.0)))

    def __mul__(self, other):
        other = self.lift(other)
        return type(self)(self.data * other.data, ((self, other.data), (other, self.data)))

    def __pow__(self, k):
        assert isinstance(k, (int, float)), "constant powers only"
        return type(self)(self.data**k, ((self, k * self.data ** (k - 1)),))

    def exp(self):
        return type(self)(math.exp(self.data), ((self, math.exp(self.data)),))

    def tanh(self):
        y = (math.exp(2 * self.data) - 1) / (math.exp(2 * self.data) + 1)
        return type(self)(y, ((self, 1 - y * y),))

    def relu(self):
        return type(self)(max(self.data, 0.0), ((self, float(self.data >= 0)),))

    def __neg__(self):
        return self * -1

    def __sub__(self, other):
        return self + -other

    def __rsub__(self, other):
        return -self + other

    def __truediv__(self, other):
        return self * other**-1

    def __rtruediv__(self, other):
        return self**-1 * other

    __radd__, __rmul__ = __add__, __mul__

    def order(self):
        nodes = []

        def visit(node):
            if node not in nodes:
                for parent, _ in node.parents:
                    visit(parent)
                nodes.append(node)

        visit(self)
        return reversed(nodes)

    def push(self):
        for parent, slope in self.parents:
            parent.grad += self.grad * slope

    def backward(self):
        self.grad = 1.0
        for node in self.order():
            node.push()


class Overwrites(Scalar):
    def push(self):
        for parent, slope in self.parents:
            parent.grad = self.grad * slope


class Recurses(Scalar):
    def order(self):
        yield self
        for parent, _ in self.parents:
            yield from parent.order()


class BreadthFirst(Scalar):
    def order(self):
        nodes = [self]
        for node in nodes:
            nodes += [p for p in dict.fromkeys(p for p, _ in node.parents) if p not in nodes]
        return nodes


class FlippedRsub(Scalar):
    def __rsub__(self, other):
        return self - other


class WrongTanh(Scalar):
    def tanh(self):
        y = math.tanh(self.data)
        return type(self)(y, ((self, 1 - y),))


class NoChainRule(Scalar):
    def push(self):
        for parent, slope in self.parents:
            parent.grad += slope


class Crashes(Scalar):
    def exp(self):
        return type(self)(math.exp(self))
