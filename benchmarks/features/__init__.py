"""Each feature, timed alone on a small and a large input: name -> a function that sets it up."""

from benchmarks.features import checking, engine, pictures, stepping, tables
from benchmarks.features.timing import seconds

CASES = engine.CASES | stepping.CASES | pictures.CASES | checking.CASES | tables.CASES
__all__ = ["CASES", "seconds"]
