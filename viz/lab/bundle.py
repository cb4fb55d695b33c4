"""Runs in Pyodide, for export.py: tries the lab, compiles what that used, and packs it all."""

import json
import py_compile
import sys
import zipfile
from collections.abc import Iterable
from fnmatch import fnmatch
from importlib.util import cache_from_source
from pathlib import Path

from viz.lab.service import Lab

ROOT = Path("/export")
PACKAGES, STANDARD = ROOT / "packages", ROOT / "node_modules/pyodide/python_stdlib.zip"
SITE, SCRATCH = ROOT / "site/python", ROOT / "scratch"
NEVER_RUN = (
    "*/tests/*",
    "*/include/*",
    "*/f2py/*",
    "*/__pycache__/*",
    "*.pyi",
    "*.a",
    "viz/lab/site/*",
)


def try_the_lab() -> None:
    lab = Lab()
    for fields in ({}, {"kind": "formula"}, {"task": "sincos", "mode": "batch"}):
        for ask in ("show", "step"):
            answer = json.loads(lab.answer(json.dumps({"ask": ask, "fields": fields, "update": 2})))
            if "mistake" in answer:
                raise RuntimeError(answer["mistake"]["message"])


def compiled(name: str, source: bytes) -> bytes:
    """Unchecked, since the files' times do not survive the way to the browser."""
    SCRATCH.write_bytes(source)
    unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
    py_compile.compile(str(SCRATCH), f"{SCRATCH}.pyc", name, True, invalidation_mode=unchecked)
    return Path(f"{SCRATCH}.pyc").read_bytes()


def pack(target: Path, files: Iterable[tuple[str, bytes]], used: set[str], unpacked: bool) -> None:
    """In an archive, Python looks for compiled code beside its source; in a folder, below it."""
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files:
            archive.writestr(name, content)
            if name in used and name.endswith(".py"):
                place = cache_from_source(name) if unpacked else f"{name}c"
                archive.writestr(place, compiled(name, content))


def modules_from(folder: str) -> set[str]:
    paths = (getattr(module, "__file__", None) or "" for module in list(sys.modules.values()))
    return {path.partition(folder)[2] for path in paths if folder in path}


def main() -> None:
    try_the_lab()
    ours, standard = modules_from(f"{PACKAGES}/"), modules_from(".zip/")
    paths = (path.relative_to(PACKAGES) for path in sorted(PACKAGES.rglob("*")) if path.is_file())
    kept = [p for p in paths if not any(fnmatch(str(p), pattern) for pattern in NEVER_RUN)]
    pack(SITE / "packages.zip", ((str(p), (PACKAGES / p).read_bytes()) for p in kept), ours, True)
    with zipfile.ZipFile(STANDARD) as library:
        files = ((name, library.read(name)) for name in library.namelist())
        pack(SITE / STANDARD.name, files, standard, unpacked=False)


if __name__ == "__main__":
    main()
