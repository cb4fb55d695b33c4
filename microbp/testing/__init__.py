"""Tools for testing your own ops, your own engine and your own NumPy backprop.

`check_op`, `check_engine` and `check_backprop` raise `AssertionError` on a fault, so each is a
whole test as it stands. The strategies need Hypothesis: `pip install "microbp[testing]"`.
"""

from microbp.testing.backprop import check_backprop
from microbp.testing.engines import check_engine
from microbp.testing.findings import Fault, Finding, Passed
from microbp.testing.graphs import Expression, random_expression
from microbp.testing.rules import check_op
from microbp.testing.strategies import batches, expressions, networks

__all__ = [
    "Expression",
    "Fault",
    "Finding",
    "Passed",
    "batches",
    "check_backprop",
    "check_engine",
    "check_op",
    "expressions",
    "networks",
    "random_expression",
]
