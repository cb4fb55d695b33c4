"""Sharing one job among threads. They are new each time, since a pool would not survive a fork."""

import os
import threading
from collections.abc import Callable


def most_threads() -> int:
    """joblib and similar tools set OMP_NUM_THREADS, so that their workers share the cores."""
    for name in ("MICROBP_THREADS", "OMP_NUM_THREADS"):
        limit = os.environ.get(name, "").partition(",")[0].strip()  # OpenMP allows a list
        if limit.isdecimal():
            return max(1, int(limit))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def share_out(work: Callable[[int], None], parts: int, only_wait: bool) -> None:
    """Calls `work` once on each thread, with the part that the thread should try first.

    With `only_wait`, the calling thread does none of the work, and so Ctrl-C reaches it at once.
    """
    count = min(parts, most_threads())
    first_parts = [i * parts // count for i in range(count)]
    others = first_parts if only_wait else first_parts[1:]
    threads = [threading.Thread(target=work, args=(part,)) for part in others]
    for thread in threads:
        thread.start()
    if not only_wait:
        work(first_parts[0])
    for thread in threads:
        while thread.is_alive():
            thread.join(0.1)
