"""Times several contenders at one workload: each in a process of its own, taking turns."""

from __future__ import annotations

import math
import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

# A contender sets itself up for a workload, and returns a function that does it n times.
Run = Callable[[int], Any]
Contender = Callable[[Any], Run]
TURN, TURNS = 0.3, 5  # seconds, and how many each gets; the best one counts
WARM_UP = 5.0  # seconds. Peers compile at their first call; microbp also does once a program is hot


@dataclass(frozen=True)
class Race:
    name: str
    workload: Any
    contenders: dict[str, Contender]  # microbp first
    target: float  # times the fastest peer's speed
    units: int = 1  # what one repeat counts as, such as the updates in an epoch
    our_turn: float = TURN  # longer where each call traces the model again, which is timed too


@dataclass
class Score:
    microseconds: float
    megabytes: float  # the peak of the process, or of a larger one that it started


_run: Run


def _enter(contender: Contender, workload: Any, turn: float, warm_up: float) -> tuple[Any, int]:
    """The numbers that one repeat gives, and how many repeats fill a turn."""
    global _run
    _run = contender(workload)
    numbers, repeats = np.concatenate([np.ravel(x) for x in _run(1)]), 1
    while (seconds := _turn(repeats)[0]) < turn / 4 or warm_up > 0:
        repeats, warm_up = math.ceil(repeats * min(4, turn / seconds)), warm_up - seconds
    return numbers, math.ceil(repeats * turn / seconds)


def _turn(repeats: int) -> tuple[float, float]:
    start = time.perf_counter()
    _run(repeats)
    seconds = time.perf_counter() - start
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    peak = max(usage.ru_maxrss for usage in usages)
    return seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)


def run(race: Race) -> dict[str, Score]:
    with ExitStack() as stack:
        entries, expected = {}, None
        for name, contender in race.contenders.items():
            process = ProcessPoolExecutor(1, multiprocessing.get_context("forkserver"))
            stack.enter_context(process)
            times = (race.our_turn, WARM_UP) if name == "microbp" else (TURN, 0)
            numbers, repeats = process.submit(_enter, contender, race.workload, *times).result()
            expected = numbers if expected is None else expected
            np.testing.assert_allclose(numbers, expected, 1e-7, 1e-9, err_msg=f"{name} disagrees")
            entries[name] = (process, repeats)
        scores = {name: Score(np.inf, 0) for name in entries}
        for _ in range(TURNS):
            for name, (process, repeats) in entries.items():
                time.sleep(0.15)  # for the last one's worker threads to stop spinning
                seconds, megabytes = process.submit(_turn, repeats).result()
                best = min(scores[name].microseconds, 1e6 * seconds / repeats / race.units)
                scores[name] = Score(best, megabytes)
        return scores
