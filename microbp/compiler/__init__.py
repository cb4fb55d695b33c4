"""The compiled path: trace a scalar function once, then replay it in vector kernels.

docs/compiler.md follows one neuron through the stages: trace/, lower/ and the back end native/.
"""

from microbp.compiler.native.runtime.evaluation import evaluate
from microbp.compiler.native.runtime.machine import Array
from microbp.compiler.native.runtime.trainer import Trainer
from microbp.compiler.native.schedule.planning import Plan, plan
from microbp.compiler.trace.listing import Trace

__all__ = ["Array", "Plan", "Trace", "Trainer", "evaluate", "plan"]
