"""The compiled path: trace a scalar function once, then replay it in vector kernels.

docs/architecture.md has the map.
"""

from microbp.compiler.evaluation import evaluate
from microbp.compiler.machine import Array
from microbp.compiler.planning import Plan, plan
from microbp.compiler.trace.listing import Trace
from microbp.compiler.trainer import Trainer

__all__ = ["Array", "Plan", "Trace", "Trainer", "evaluate", "plan"]
