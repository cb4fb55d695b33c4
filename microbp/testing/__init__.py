"""Tools for testing your own ops and your own engine.

`check_op` and `check_engine` raise `AssertionError` on a fault, so each is a whole test as it
stands. The strategies need Hypothesis: `pip install "microbp[testing]"`.
"""

from microbp.testing.engines import check_engine
from microbp.testing.graphs import Expression, Fault, Passed, random_expression
from microbp.testing.rules import check_op
from microbp.testing.strategies import batches, expressions, networks

__all__ = [
    "Expression",
    "Fault",
    "Passed",
    "batches",
    "check_engine",
    "check_op",
    "expressions",
    "networks",
    "random_expression",
]
