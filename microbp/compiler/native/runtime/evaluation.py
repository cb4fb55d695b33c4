"""A plan's outputs, and its gradients, for many rows."""

from collections.abc import Sequence
from operator import is_

import numpy as np

from microbp.compiler.native.runtime.machine import Machine, Work
from microbp.compiler.native.schedule.planning import Plan
from microbp.compiler.samples import Array

# Up to this many floats, copying them through arrays that stay attached to the machine is faster
# than asking NumPy for the addresses of new ones.
FEW = 512


def evaluate(plan: Plan, sources: Sequence[Array], fixed: list[float]) -> list[Array]:
    """Each row's outputs; and then its gradient, if the plan has one."""
    X = sources[0]
    n, outputs = len(X), len(plan.traces[0].outputs)
    machine = Machine.borrow(plan, Work(n))
    if machine.fixed is not fixed and not (machine.fixed and all(map(is_, machine.fixed, fixed))):
        machine.load_fixed(fixed)
    copies = X.size + n * outputs <= FEW
    if machine.attached is None:
        results: list[Array] = [np.empty((n, outputs))]
        if plan.respect:
            results.append(np.empty(X.shape))
        machine.attach(list(map(np.empty_like, sources)) if copies else sources, results)
    own, results = machine.attached
    if copies:
        for array, source in zip(own, sources):
            array[...] = source
        machine.run(n)
        results = [array.copy() for array in results]
    else:
        machine.run(n)
        machine.attached = None
    machine.give_back()
    return results
