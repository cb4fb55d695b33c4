"""Which threads run a job. There is no pool: a helper leaves soon after the work has stopped."""

import os
import threading
from collections.abc import Callable
from time import perf_counter

from microbp.compiler.native.codegen.records import Job
from microbp.compiler.native.runtime.cache import compiled_driver

THREADED = 1_500_000  # cycles: less work is over before a thread has started
LONG = 300_000_000  # cycles: a longer run is left to other threads, so that Ctrl-C gets through
PAUSE = 0.0005  # seconds between runs, within which they count as one piece of work


def most_threads() -> int:
    """joblib and similar tools set OMP_NUM_THREADS, so that their workers share the cores."""
    for name in ("MICROBP_THREADS", "OMP_NUM_THREADS"):
        limit = os.environ.get(name, "").partition(",")[0].strip()  # OpenMP allows a list
        if limit.isdecimal():
            return max(1, int(limit))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Crew:
    def __init__(self, job: Job, address: int) -> None:
        self._job, self._address = job, address
        self._host, self._helper, _ = compiled_driver()
        self._shared, self._process = job.parts > 1, os.getpid()
        self._recent_cycles, self._last_end = 0, 0.0
        self._parts: list[int] = []  # the one that each thread tries first

    def run(self, cycles: int, owner: object) -> None:
        """Each thread holds the `owner` of the job's memory, which must outlive it."""
        if not self._shared and cycles < LONG:
            self._host(self._address)
            return
        if self._process != os.getpid():  # a fork has left the helpers behind
            self._process, self._job.inside[0] = os.getpid(), 0
            self._job.waiting[:] = [0] * len(self._job.waiting)
        if perf_counter() - self._last_end > PAUSE:
            self._recent_cycles, self._parts = 0, []
        self._recent_cycles += cycles
        try:
            if cycles < LONG:
                self._call_helpers(owner)
                self._host(self._address)
            else:
                host = _started(owner, self._host, self._address)
                self._call_helpers(owner)
                while host.is_alive():
                    host.join(0.1)
        except BaseException:
            self._job.stop = 1  # and stays so: an interrupted machine is not used again
            raise
        self._last_end = perf_counter()

    def _call_helpers(self, owner: object) -> None:
        if self._recent_cycles < THREADED:
            return
        if not self._parts:
            parts = self._job.parts
            count = min(parts, most_threads())
            self._parts = [i * parts // count for i in range(count)]
        for part in self._parts[1:]:
            if not self._job.waiting[part]:
                self._job.waiting[part] = 1
                _started(owner, self._helper, self._address, part)


def _started(owner: object, function: Callable[..., None], *arguments: int) -> threading.Thread:
    thread = threading.Thread(target=lambda owner: function(*arguments), args=(owner,))
    thread.start()
    return thread
