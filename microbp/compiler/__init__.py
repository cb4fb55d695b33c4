"""The compiled path: trace a scalar function once, then replay it in vector kernels.

docs/compiler.md follows one neuron through the stages: trace/, lower/ and a back end.
"""

from microbp.compiler.back_end import Plan, evaluate, plan
from microbp.compiler.checks import check_rows
from microbp.compiler.course import Checkpoint, Course, Losses, Setup, Theta
from microbp.compiler.samples import Array, Group, Samples, samples_of
from microbp.compiler.trace.listing import Trace
from microbp.compiler.trainer import Trainer

# fmt: off
__all__ = [
    "Array", "Checkpoint", "Course", "Group", "Losses", "Plan", "Samples", "Setup", "Theta",
    "Trace", "Trainer", "check_rows", "evaluate", "plan", "samples_of",
]
# fmt: on
