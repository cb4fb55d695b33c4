"""What the tests of the compiler's stages share."""

import os
import subprocess
import sys

from microbp import Value
from microbp.backward import topological
from microbp.compiler.trace.listing import list_operations
from microbp.value import clock


def listed(f, width, weights=()):
    """The trace of `f`, which takes a list of inputs and returns one output; and its fixed ones."""
    begun = next(clock)
    inputs = [Value(0.5) for _ in range(width)]
    output = f(inputs)
    operations = [node for node in topological(output) if node.op and node.order > begun]
    return list_operations([inputs], weights, operations, [output], begun)


def values(count):
    return [Value(0.1 * (i + 1)) for i in range(count)]


def start(code, **environment):
    """A new Python process that runs the code."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", code], env=os.environ | environment, **pipes)
