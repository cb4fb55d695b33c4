"""What to time in calculus, gradcheck, diagnose and microbp.testing."""

import random
from collections.abc import Callable
from itertools import pairwise

import microbp
from benchmarks.features.timing import command
from microbp import MLP, Value, squared_error, total


def rosenbrock(x):
    return total(100 * (b - a**2) ** 2 + (1 - a) ** 2 for a, b in pairwise(x))


def network(sizes, samples):
    rng, net = random.Random(0), MLP(sizes, seed=0)
    X = [[rng.uniform(-1, 1) for _ in range(sizes[0])] for _ in range(samples)]
    return net, lambda: total(squared_error(net(x), [0.5] * sizes[-1]) for x in X)


def derivative(transform, n):
    f, x = getattr(microbp, transform)(rosenbrock), [i / n for i in range(n)]
    return lambda: f(x)


def plain_backward(n):
    return lambda: rosenbrock([Value(i / n) for i in range(n)]).backward()


def gradcheck(sizes, samples):
    (net, make_loss), check = network(sizes, samples), microbp.gradcheck
    return lambda: check(make_loss, net.parameters())


def diagnose(sizes, samples):
    J, examine = network(sizes, samples)[1](), microbp.diagnose
    return lambda: examine(J)


def diagnose_chain(n):
    y, examine = Value(1.0), microbp.diagnose
    for _ in range(n):
        y = y.sigmoid()
    return lambda: examine(y)


def check_engine():
    from microbp.testing import check_engine

    return lambda: check_engine(Value)


CASES: dict[str, Callable[[], Callable[[], object]]] = {
    "backward(), Rosenbrock on 100 inputs": lambda: plain_backward(100),
    "grad, Rosenbrock on 100 inputs": lambda: derivative("grad", 100),
    "grad, Rosenbrock on 1,000 inputs": lambda: derivative("grad", 1000),
    "hessian, Rosenbrock on 100 inputs": lambda: derivative("hessian", 100),
    "gradcheck, 2-10-10-1, one sample": lambda: gradcheck([2, 10, 10, 1], 1),
    "gradcheck, 2-10-10-1, 100 samples": lambda: gradcheck([2, 10, 10, 1], 100),
    "gradcheck, 784-30-10, one sample": lambda: gradcheck([784, 30, 10], 1),
    "diagnose, 2-10-10-1, 100 samples": lambda: diagnose([2, 10, 10, 1], 100),
    "diagnose, 2-10-10-1, 1,000 samples": lambda: diagnose([2, 10, 10, 1], 1000),
    "diagnose, a chain of 10,000": lambda: diagnose_chain(10_000),
    "diagnose, a chain of 100,000": lambda: diagnose_chain(100_000),
    "check_engine": check_engine,
    "microbp check, a formula": lambda: command("check", "(1 - sigmoid(w*x))^2", "w=0.5", "x=2"),
    "microbp check 2-10-10-1": lambda: command("check", "2-10-10-1"),
}
