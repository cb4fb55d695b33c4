"""Timing one feature, through the library or as a whole process."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial

Timed = Callable[[], object]
scratch = cache(tempfile.TemporaryDirectory)


def python(*arguments: object) -> Timed:
    """A whole process, run in the scratch folder."""
    line = [sys.executable, *map(str, arguments)]
    quiet = {"capture_output": True, "stdin": subprocess.DEVNULL}
    return partial(subprocess.run, line, check=True, cwd=scratch().name, **quiet)


def command(*arguments: object) -> Timed:
    return python("-m", "microbp", *arguments)


def seconds(timed: Timed) -> float:
    """The best of as many runs as fit in two seconds."""
    times: list[float] = []
    while sum(times) < 2 and len(times) < 1000:
        start = time.perf_counter()
        timed()
        times.append(time.perf_counter() - start)
    return min(times)
