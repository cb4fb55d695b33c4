"""A plan's outputs, and its gradients, for many rows."""

from operator import is_

import numpy as np

from microbp.compiler.machine import NOTHING, Array, Machine
from microbp.compiler.planning import Plan


def evaluate(plan: Plan, X: Array, fixed: list[float]) -> tuple[Array, Array]:
    """Each row's outputs, and its gradient if the plan has one."""
    n, passes = len(X), plan.passes
    machine = Machine.borrow(plan, n, False)
    if machine.fixed is not fixed and not (machine.fixed and all(map(is_, machine.fixed, fixed))):
        machine.load(np.empty(0), fixed)
    values = np.empty((n, len(passes.outputs)))
    gradients = np.empty(X.shape) if passes.respect else NOTHING
    machine.run(n, X, NOTHING, values, gradients)
    machine.give_back()
    return values, gradients
