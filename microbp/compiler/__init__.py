"""The compiled path: trace a scalar function once, then replay it in vector kernels.

docs/compiler.md follows one neuron through the stages: trace/, lower/ and the back end native/.
"""

from microbp.compiler.checks import check_rows
from microbp.compiler.native.runtime.evaluation import evaluate
from microbp.compiler.native.runtime.trainer import Checkpoint, Course, Theta, Trainer
from microbp.compiler.native.schedule.planning import Plan, plan
from microbp.compiler.samples import Array, Group, Samples, samples_of
from microbp.compiler.trace.listing import Trace

# fmt: off
__all__ = [
    "Array", "Checkpoint", "Course", "Group", "Plan", "Samples", "Theta", "Trace", "Trainer",
    "check_rows", "evaluate", "plan", "samples_of",
]
# fmt: on
