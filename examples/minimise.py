"""Rosenbrock's function, compiled by microbp and minimised by SciPy with exact gradients."""

import argparse
from itertools import pairwise

import numpy as np
from scipy.optimize import minimize

import microbp

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--inputs", type=int, default=50)
n = parser.parse_args().inputs


def rosenbrock(x):
    """0 at (1, 1, …, 1), at the end of a long, curved valley."""
    return microbp.total(100 * (b - a**2) ** 2 + (1 - a) ** 2 for a, b in pairwise(x))


f = microbp.compile(rosenbrock, n)
start = np.random.default_rng(0).uniform(0, 2, n)
results = {
    "backpropagation": minimize(f.value_and_grad, start, jac=True, method="BFGS"),
    "finite differences": minimize(lambda x: f.value_and_grad(x)[0], start, method="BFGS"),
}
for name, result in results.items():
    print(f"{name:<18}  f = {result.fun:.1e}, {np.abs(result.x - 1).max():.1e} from the minimum, "
          f"after {result.nfev:,} evaluations")  # fmt: skip
