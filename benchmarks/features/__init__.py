"""Each feature, timed alone on a small and a large input: name -> a function that sets it up."""

from benchmarks.features import checking, classroom, engine, pictures, replay, stepping, tables
from benchmarks.features.timing import seconds

CASES = engine.CASES | stepping.CASES | pictures.CASES | checking.CASES | tables.CASES
CASES |= classroom.CASES | replay.CASES
__all__ = ["CASES", "seconds"]
