"""Compiling the driver, with the kernels inside it, once for each machine."""

from __future__ import annotations

import hashlib
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from platformdirs import user_cache_dir

from microbp.collector import collector_paused
from microbp.tape import dense_kernels as dense_kernels  # registers the kernels
from microbp.tape.driver import SIGNATURE, drive
from microbp.tape.interpreter import INSTRUCTIONS


class _Notice(event.Listener):  # type: ignore[misc]
    def __init__(self, kept: bool) -> None:
        self.kept = kept

    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func is drive:
            how = "this happens once" if self.kept else "there is no writable cache to keep them in"
            print(f"microbp: compiling the kernels, some seconds; {how}", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


def _folder() -> Path:
    """Named by a hash of the sources, since numba's cache misses a change in another file."""
    tape = Path(__file__).parent
    digest = hashlib.sha256(f"{numba.__version__} {len(INSTRUCTIONS)}".encode())
    for source in [tape.parent / "ops.py", tape.parent / "updates.py", *sorted(tape.glob("*.py"))]:
        digest.update(source.read_bytes())
    return Path(numba.config.CACHE_DIR or user_cache_dir("microbp"), digest.hexdigest()[:16])


@cache
@collector_paused()
def compiled_drive() -> Any:
    folder = _folder()
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    kept = os.access(folder, os.W_OK)
    with global_compiler_lock, event.install_listener("numba:compile", _Notice(kept)):
        setting, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
            return numba.njit(SIGNATURE, cache=kept, **options)(drive)
        finally:
            numba.config.CACHE_DIR = setting
