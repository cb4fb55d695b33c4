"""Reading a user's file whole, up to a limit."""

import os


def read_bytes(path: str | os.PathLike[str], limit: int) -> bytes:
    """A pipe does not tell its size, and `read(limit)` would reserve that much memory at once."""
    with open(os.fspath(path), "rb") as file:
        size = os.fstat(file.fileno()).st_size
        blocks = [file.read(size)] if size <= limit else []
        while size <= limit and (block := file.read(1 << 16)):
            blocks.append(block)
            size += len(block)
    if size > limit:
        raise ValueError(f"{path} is over the limit of {limit:,} bytes")
    return b"".join(blocks)
