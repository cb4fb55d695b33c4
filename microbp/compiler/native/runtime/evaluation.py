"""A plan's outputs, and its gradients, for many rows."""

from operator import is_

import numpy as np

from microbp.compiler.native.runtime.machine import NOTHING, Array, Machine
from microbp.compiler.native.schedule.planning import Plan

# Up to this many floats, copying them through arrays that stay attached to the machine is faster
# than asking NumPy for the addresses of new ones.
FEW = 512


def evaluate(plan: Plan, X: Array, fixed: list[float]) -> tuple[Array, Array]:
    """Each row's outputs, and its gradient if the plan has one."""
    n, outputs = len(X), len(plan.passes.outputs)
    machine = Machine.borrow(plan, n, False)
    if machine.fixed is not fixed and not (machine.fixed and all(map(is_, machine.fixed, fixed))):
        machine.load(np.empty(0), fixed)
    copies = X.size + n * outputs <= FEW
    if not machine.sources:
        results: list[Array] = [np.empty((n, outputs))]
        if plan.passes.respect:
            results.append(np.empty(X.shape))
        machine.attach([np.empty(X.shape) if copies else X], results)
    if copies:
        machine.sources[0][...] = X
        machine.run(n)
        results = [array.copy() for array in machine.results]
    else:
        machine.run(n)
        machine.sources = machine.results = ()
    machine.give_back()
    return results[0], results[1] if plan.passes.respect else NOTHING
