"""Compiling the driver, with the kernels inside it, once for each machine.

The machine code is kept as a plain object file, named by a hash of all that it was made from.
"""

import ctypes
import hashlib
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite
from platformdirs import user_cache_dir

from microbp.compiler.lower.fused import FUSED_SLOPES
from microbp.compiler.native.codegen import dense_kernels as dense_kernels  # registers them
from microbp.compiler.native.codegen.interpreter import INSTRUCTIONS
from microbp.compiler.native.codegen.jit import Library, compiling, machine_code, toolchain
from microbp.compiler.native.codegen.update_kernels import traced_update_rules
from microbp.support.files import write_atomically

SEAL = 32  # bytes: a file starts with the hash of the rest, so that a damaged one is never run
SOURCES = (  # the modules that run while the kernels are written
    "compiler/native/codegen/*.py",
    "compiler/native/runtime/cache.py",
    "compiler/chance.py",
    "compiler/lower/fused.py",
    "compiler/trace/rules.py",
    "ops.py",
    "support/operand.py",
    "support/stable.py",
    "support/symbols.py",
    "support/updates.py",
)


def cache_key() -> str:
    """Rules count by what they do and not by their files, since a program can replace them."""
    names = [getattr(name, "__name__", name) for name in INSTRUCTIONS]  # fused rules among them
    facts = [llvmlite.__version__, toolchain(), names, FUSED_SLOPES, traced_update_rules()]
    digest = hashlib.sha256(repr(facts).encode())
    package = Path(__file__).parents[3]
    for pattern in SOURCES:
        for source in sorted(package.glob(pattern)):
            digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


def _code(path: Path) -> bytes:
    with suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[SEAL:]).digest() == stored[:SEAL]:
            return stored[SEAL:]
    print("microbp: compiling the kernels, some seconds; this happens once", file=sys.stderr)
    from microbp.compiler.native.codegen.driver import driver_source

    code = machine_code(driver_source(), unroll=False)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, hashlib.sha256(code).digest() + code)
    except OSError as error:
        print(f"microbp: no writable cache, so it will happen again ({error})", file=sys.stderr)
    return code


class Driver(NamedTuple):
    """The functions of meeting.py. A call releases the GIL."""

    host: Any
    helper: Any
    library: Library  # which must stay loaded


@cache
def compiled_driver() -> Driver:
    folder = os.environ.get("MICROBP_CACHE_DIR") or user_cache_dir("microbp")
    with compiling:
        library = Library(_code(Path(folder, f"kernels-{cache_key()}.bin")))
    host = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(library.address("host"))
    helper = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)(library.address("helper"))
    return Driver(host, helper, library)
