"""Saving: a file is replaced whole or not at all."""

import errno
import os
import shutil
from collections.abc import Collection
from pathlib import Path


def file_format(path: str | os.PathLike[str], suffixes: Collection[str]) -> str:
    if (suffix := Path(path).suffix.lower()) not in suffixes:
        known = ", ".join(suffixes)
        raise ValueError(f"cannot save {path}: the formats are {known}; not {suffix!r}")
    return suffix


def write_atomically(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Write beside `path`, then rename over it. Text is written as UTF-8."""
    data = content.encode() if isinstance(content, str) else content
    if Path(path).exists() and not Path(path).is_file():  # a pipe or a device is not replaced
        Path(path).write_bytes(data)
        return
    target = Path(path).resolve()  # through a link, so that the link stays
    if target.exists() and not (os.access(target, os.W_OK) and target.stat().st_mode & 0o222):
        raise PermissionError(errno.EACCES, "the file is read-only", os.fspath(path))
    draft = target.with_name(f".microbp-{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        if draft.exists():
            draft.unlink()
