"""Starts a process for each file, a few at a time, and ends it with all that it has started."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from threading import Event
from time import monotonic

from microbp.testing.grading.job import Result, Rules, out_of_time

CAN_END_CHILDREN = hasattr(os, "killpg")
_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from microbp.testing.grading.child import main; main(sys.argv[2])"
)
_STARTING = 30.0  # seconds that Python may take to start on a busy machine
_ENVIRONMENT = {
    "PYTHONHASHSEED": "0",  # so that a set of strings has one order
    "PYTHONBREAKPOINT": "0",
    "PYTHONPATH": "",  # it could name the students' folder; the path is handed over instead
    "MPLBACKEND": "agg",  # which opens no window
    # Each of NumPy's threads would take a part of the memory and of the time.
    **dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"], "1"),
}


def results(files: Sequence[Path], rules: Rules, jobs: int) -> Generator[Result, None, None]:
    """In the order of the files. Closing the iterator, as Ctrl-C does, ends every process."""
    cancelled = Event()
    pool = ThreadPoolExecutor(jobs)
    try:
        yield from pool.map(lambda file: _run(file.absolute(), rules, cancelled), files)
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def _run(file: Path, rules: Rules, cancelled: Event) -> Result:
    with tempfile.TemporaryDirectory(prefix="microbp-", ignore_cleanup_errors=True) as scratch:
        answer, work = Path(scratch, "result.json"), Path(scratch, "work")
        work.mkdir()
        path = [os.path.abspath(entry) for entry in sys.path]
        job = json.dumps([str(file), asdict(rules), str(answer)])
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, json.dumps(path), job],
            cwd=work,
            env=os.environ | _ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        deadline = monotonic() + rules.patience + _STARTING
        while (status := process.poll()) is None and monotonic() < deadline:
            if cancelled.wait(0.005):
                break
        _end(process)
        with suppress(OSError, ValueError):  # there is none, or only a part of one
            return Result(**json.loads(answer.read_text("ascii")))
    if status is None or -status == getattr(signal, "SIGXCPU", None):
        return out_of_time()
    how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    return Result("crash", f"Python itself stopped ({how}), so no test could be marked.")


def _end(process: subprocess.Popen[bytes]) -> None:
    if CAN_END_CHILDREN:
        with suppress(ProcessLookupError, PermissionError):  # they have all ended already
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()
