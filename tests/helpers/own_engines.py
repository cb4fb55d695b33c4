"""More right engines, as source text, whose insides are as unlike each other as can be.

Each defines `V`, the class, and `squash`, a function that applies its tanh.
"""

from helpers import students

from microbp.check.engines import examined, report
from microbp.graph.script import run_script

# The class in a notebook's export: it gains its methods cell by cell, after leaves are made.
NOTEBOOK = """\
import math

class Value:
    def __init__(self, data):
        self.data = data

class Value:
    def __init__(self, data, _children=(), _op="", label=""):
        self.data, self.grad, self.label = data, 0.0, label
        self._prev, self._backward = set(_children), lambda: None

    def __repr__(self):
        return f"Value(data={self.data})"

early = Value(1.0)

def binary(forward, left, right):
    def method(a, b):
        b = b if isinstance(b, Value) else Value(b)
        out = Value(forward(a.data, b.data), (a, b))
        def _backward():
            a.grad += left(a.data, b.data) * out.grad
            b.grad += right(a.data, b.data) * out.grad
        out._backward = _backward
        return out
    return method

Value.__add__ = Value.__radd__ = binary(lambda a, b: a + b, lambda a, b: 1, lambda a, b: 1)
Value.__mul__ = Value.__rmul__ = binary(lambda a, b: a * b, lambda a, b: b, lambda a, b: a)
Value.__pow__ = binary(lambda a, b: a**b, lambda a, b: b * a ** (b - 1), lambda a, b: 0)
Value.__sub__ = lambda a, b: a + b * -1
Value.__rsub__ = lambda a, b: b + a * -1
Value.__truediv__ = lambda a, b: a * b**-1

def my_exp(self):
    out = Value(math.exp(self.data), (self,))
    def _backward():
        self.grad += out.data * out.grad
    out._backward = _backward
    return out

Value.exp = my_exp
Value.tanh = lambda v: ((2 * v).exp() - 1) / ((2 * v).exp() + 1)

def backprop(self):
    topo, visited = [], set()
    def build(v):
        if v not in visited:
            visited.add(v)
            for child in v._prev:
                build(child)
            topo.append(v)
    build(self)
    self.grad = 1.0
    for v in reversed(topo):
        v._backward()

Value.backward = backprop
V, squash = Value, lambda v: v.tanh()
"""

# Recursion that hands each flow on, and keeps a gradient only in the leaves. Free functions.
RECURSION = """\
import math

class Num:
    __slots__ = ("data", "grad", "edges")

    def __init__(self, data, edges=()):
        self.data, self.grad, self.edges = data, None, edges

    def backward(self, flow=1.0):
        if not self.edges:
            self.grad = (self.grad or 0.0) + flow
        for x, local in self.edges:
            x.backward(flow * local)

    def __add__(a, b): return plus(a, num(b))
    def __mul__(a, b): return product(a, num(b))
    def __sub__(a, b): return a + num(b) * -1
    def __rsub__(a, b): return num(b) - a
    def __truediv__(a, b): return a * num(b) ** -1
    def __pow__(a, k): return Num(a.data**k, [(a, k * a.data ** (k - 1))])
    __radd__, __rmul__ = __add__, __mul__

def num(x):
    return x if isinstance(x, Num) else Num(x)

def plus(a, b):
    return Num(a.data + b.data, [(a, 1), (b, 1)])

def product(a, b):
    return Num(a.data * b.data, [(a, b.data), (b, a.data)])

def tanh(v):
    y = math.tanh(v.data)
    return Num(y, [(v, 1 - y * y)])

V, squash = Num, tanh
"""

# Function subclasses with a context, called by the script too. Inner gradients are let go.
FUNCTIONS = """\
import math

class Function:
    @classmethod
    def apply(cls, *args):
        ctx = cls()
        ctx.inputs = [a if isinstance(a, Tensor) else Tensor(a, requires_grad=False) for a in args]
        out = Tensor(ctx.forward(*[a.data for a in ctx.inputs]))
        out.ctx = ctx
        return out

class Add(Function):
    def forward(self, a, b): return a + b
    def backward(self, g): return g, g

class Mul(Function):
    def forward(self, a, b):
        self.saved = a, b
        return a * b
    def backward(self, g): return g * self.saved[1], g * self.saved[0]

class Pow(Function):
    def forward(self, a, k):
        self.slope = k * a ** (k - 1)
        return a**k
    def backward(self, g): return g * self.slope, 0.0

class Tanh(Function):
    def forward(self, a):
        self.y = math.tanh(a)
        return self.y
    def backward(self, g): return (g * (1 - self.y**2),)

class Tensor:
    def __init__(self, data, requires_grad=True):
        self._data, self.grad, self.ctx, self.requires_grad = data, 0.0, None, requires_grad

    @property
    def data(self): return self._data
    @data.setter
    def data(self, number): self._data = number

    def __add__(self, other): return Add.apply(self, other)
    def __mul__(self, other): return Mul.apply(self, other)
    def __pow__(self, k): return Pow.apply(self, k)
    def __sub__(self, other): return self + other * -1
    def __rsub__(self, other): return self * -1 + other
    def __truediv__(self, other): return self * other**-1
    __radd__, __rmul__ = __add__, __mul__

    def backward(self):
        order, seen = [], set()
        def visit(t):
            if t.ctx and id(t) not in seen:
                seen.add(id(t))
                for x in t.ctx.inputs:
                    visit(x)
                order.append(t)
        visit(self)
        flows = {id(self): 1.0}
        for t in reversed(order):
            for x, g in zip(t.ctx.inputs, t.ctx.backward(flows.pop(id(t)))):
                if x.ctx:
                    flows[id(x)] = flows.get(id(x), 0.0) + g
                elif x.requires_grad:
                    x.grad += g

V, squash = Tensor, Tanh.apply
"""

# A tape of indices. A node is only a handle: it holds no other node, and nothing holds it.
INDICES = """\
import math

VALUES, GRADS, EDGES = [], [], []

class Handle:
    __slots__ = ("i",)

    def __init__(self, data):
        self.i = len(VALUES)
        VALUES.append(data), GRADS.append(0.0), EDGES.append([])

    data = property(lambda h: VALUES[h.i], lambda h, x: VALUES.__setitem__(h.i, x))
    grad = property(lambda h: GRADS[h.i], lambda h, x: GRADS.__setitem__(h.i, x))

    def _push(self, data, *edges):
        out = Handle(data)
        EDGES[out.i] = [(x.i, local) for x, local in edges if isinstance(x, Handle)]
        return out

    def __add__(a, b): return a._push(a.data + val(b), (a, 1.0), (b, 1.0))
    def __sub__(a, b): return a._push(a.data - val(b), (a, 1.0), (b, -1.0))
    def __rsub__(a, b): return a._push(b - a.data, (a, -1.0))
    def __mul__(a, b): return a._push(a.data * val(b), (a, val(b)), (b, a.data))
    def __pow__(a, k): return a._push(a.data**k, (a, k * a.data ** (k - 1)))
    def __truediv__(a, b):
        return a._push(a.data / val(b), (a, 1 / val(b)), (b, -a.data / val(b) ** 2))
    __radd__, __rmul__ = __add__, __mul__

    def backward(self):
        GRADS[:] = [0.0] * len(GRADS)
        self.grad = 1.0
        for i in reversed(range(self.i + 1)):
            for j, local in EDGES[i]:
                GRADS[j] += local * GRADS[i]

def val(x):
    return x.data if isinstance(x, Handle) else x

def squash(v):
    y = math.tanh(v.data)
    return v._push(y, (v, 1 - y * y))

V = Handle
"""

# A subclass for each op.
SUBCLASSES = """\
import math

class Expr:
    def __init__(self, data):
        self.data, self.grad = data, 0.0

    def edges(self): return []

    def backward(self, flow=1.0):
        self.grad += flow
        for x, local in self.edges():
            x.backward(flow * local)

    def __add__(a, b): return Add(a, wrap(b))
    def __mul__(a, b): return Mul(a, wrap(b))
    def __sub__(a, b): return Add(a, wrap(b) * -1)
    def __rsub__(a, b): return wrap(b) - a
    def __pow__(a, k): return Pow(a, k)
    def __truediv__(a, b): return Mul(a, Pow(wrap(b), -1))
    __radd__, __rmul__ = __add__, __mul__

def wrap(x):
    return x if isinstance(x, Expr) else Expr(x)

class Add(Expr):
    def __init__(self, a, b):
        super().__init__(a.data + b.data)
        self.a, self.b = a, b
    def edges(self): return [(self.a, 1), (self.b, 1)]

class Mul(Expr):
    def __init__(self, a, b):
        super().__init__(a.data * b.data)
        self.a, self.b = a, b
    def edges(self): return [(self.a, self.b.data), (self.b, self.a.data)]

class Pow(Expr):
    def __init__(self, a, k):
        super().__init__(a.data**k)
        self.a, self.k = a, k
    def edges(self): return [(self.a, self.k * self.a.data ** (self.k - 1))]

class Tanh(Expr):
    def __init__(self, a):
        super().__init__(math.tanh(a.data))
        self.a = a
    def edges(self): return [(self.a, 1 - self.data**2)]

V, squash = Expr, Tanh
"""

_ALIASES = """
V = next(globals()[name] for name in ("Value", "Scalar", "Var", "Node") if name in globals())
squash = getattr(V, "tanh", None) or V.sigmoid
"""


def student(style, *bugs):
    """One of the students' engines, under the same two names."""
    return students.source(style, *bugs) + _ALIASES


RIGHT = {
    "notebook": NOTEBOOK,
    "recursion": RECURSION,
    "contexts": FUNCTIONS,
    "indices": INDICES,
    "subclasses": SUBCLASSES,
    **{style: student(style) for style in students.ENGINES},
}

MICROGRAD = "import math, random\nfrom micrograd.engine import Value\nV = Value\n"


def followed(folder, text, call=1):
    """The examined graph of a script."""
    (folder / "a.py").write_text(text, "utf-8")
    return examined(run_script(str(folder / "a.py"), [], call), "lecture")


def checked(folder, text, call=1):
    """What `microbp check` says of its engine."""
    return report(followed(folder, text, call), "lecture")
