"""The process that one student's file runs in. It sets its own limits, and writes one result."""

import json
import math
import mmap
import os
import random
import sys
import threading
import time
import traceback
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from types import FrameType
from typing import NoReturn

from microbp.support.text import printable
from microbp.testing.crashes import place_of
from microbp.testing.grading.job import Result, Rules, out_of_time
from microbp.testing.grading.judging import judge

_LARGEST_FILE = 64 << 20  # bytes, so that a log in an endless loop does not fill the disk


def main(job: str) -> NoReturn:
    file, rules, answer = json.loads(job)
    _Child(Path(file), Rules(**rules), Path(answer)).run()


class _Child:
    def __init__(self, file: Path, rules: Rules, answer: Path) -> None:
        self.file, self.rules, self.answer = file, rules, answer
        self.pid, self.finishing = os.getpid(), threading.Lock()
        self.memory_is_limited = False

    def run(self) -> NoReturn:
        sys.argv = [str(self.file)]
        sys.path.append(str(self.file.parent))  # last, so that a random.py there hides nothing
        random.seed(0)
        threading.Thread(target=self._watch, daemon=True).start()
        self._limit()
        try:
            result = judge(self.file, self.rules.name)
        except MemoryError as error:
            _set_limit("RLIMIT_DATA", None)
            place = self._place(reversed(list(traceback.walk_tb(error.__traceback__))))
            limit = f"{self.rules.megabytes:,} MB"
            summary = f"Stopped at the memory limit of {limit}, so no test could be marked."
            result = Result("memory limit", summary, [f"It was then at {place}"] if place else [])
        except BaseException as error:
            what = printable(f"{type(error).__name__}: {error}")[:200]
            result = Result("not judged", f"The tests broke down, so mark this by hand. {what}")
        self._finish(result)

    def _limit(self) -> None:
        size = self.rules.megabytes << 20
        _set_limit("RLIMIT_FSIZE", _LARGEST_FILE)
        _set_limit("RLIMIT_CORE", 0)
        # The watching thread cannot stop a long computation in C, but this can.
        _set_limit("RLIMIT_CPU", math.ceil(time.process_time() + self.rules.seconds) + 1)
        if _set_limit("RLIMIT_DATA", size):
            try:  # some systems accept the limit, and then ignore it
                mmap.mmap(-1, size + 1, flags=mmap.MAP_PRIVATE).close()
            except OSError:
                self.memory_is_limited = True

    def _watch(self) -> None:
        """A thread, since an exception that was raised in their code could be caught there."""
        processor = time.process_time() + self.rules.seconds
        clock = time.monotonic() + self.rules.patience
        while time.process_time() < processor and time.monotonic() < clock:
            time.sleep(0.05)
        frame = sys._current_frames()[threading.main_thread().ident or 0]
        self._finish(out_of_time(self._place(traceback.walk_stack(frame))))

    def _place(self, frames: Iterable[tuple[FrameType, int]]) -> str:
        """The first of the frames that is in the student's file."""
        own = (place for place in frames if place[0].f_code.co_filename == str(self.file))
        return next((place_of(frame, line) for frame, line in own), "")

    def _finish(self, result: Result) -> NoReturn:
        if os.getpid() == self.pid:  # and not a copy of this process that their code has forked
            self.finishing.acquire()
            result.memory_was_limited = self.memory_is_limited
            self.answer.write_text(json.dumps(asdict(result)), "ascii")
        os._exit(0)  # which waits for none of their threads


def _set_limit(name: str, amount: int | None) -> bool:
    """Whether the system took it. None lifts the limit again."""
    with suppress(ImportError, ValueError, OSError):  # Windows has no such limits
        import resource

        hard = resource.getrlimit(which := getattr(resource, name))[1]
        resource.setrlimit(which, (hard if amount is None else amount, hard))
        return True
    return False
