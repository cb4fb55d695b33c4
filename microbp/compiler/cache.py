"""Compiling the driver, with the kernels inside it, once for each machine.

The machine code is kept as a plain object file. numba's own cache misses a change in another
source file, and loading from it takes longer than most runs do.
"""

import ctypes
import hashlib
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
from platformdirs import user_cache_dir

from microbp.compiler import dense_kernels as dense_kernels  # registers the kernels
from microbp.compiler.interpreter import INSTRUCTIONS
from microbp.compiler.native import Library, compiling, machine_code, processor
from microbp.support.files import write_atomically

# The job's address, the thread's number, then X, T and the two results. A call releases the GIL.
DRIVE = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64, *[ctypes.py_object] * 4)
SEAL = 32  # bytes: a file starts with the hash of the rest, so that a damaged one is never run


def _path() -> Path:
    package = Path(__file__).parents[1]
    sources = [package / "ops.py", *package.glob("support/*.py"), *package.glob("compiler/**/*.py")]
    digest = hashlib.sha256(f"{llvmlite.__version__} {processor()} {len(INSTRUCTIONS)}".encode())
    for source in sorted(sources):
        digest.update(source.read_bytes())
    folder = os.environ.get("NUMBA_CACHE_DIR") or user_cache_dir("microbp")
    return Path(folder, f"kernels-{digest.hexdigest()[:16]}.bin")


def _code(path: Path) -> bytes:
    with suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[SEAL:]).digest() == stored[:SEAL]:
            return stored[SEAL:]
    print("microbp: compiling the kernels, some seconds; this happens once", file=sys.stderr)
    from microbp.compiler.driver import as_llvm

    code = machine_code(as_llvm(), optimise=False)  # numba has done that
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, hashlib.sha256(code).digest() + code)
    except OSError as error:
        print(f"microbp: no writable cache, so it will happen again ({error})", file=sys.stderr)
    return code


@cache
def compiled_drive() -> Any:
    with compiling:
        library = Library(_code(_path()))
    drive: Any = DRIVE(library.address("drive"))
    drive.library = library
    return drive
