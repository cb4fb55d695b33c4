"""How large a picture may be."""

from typing import NamedTuple


class Size(NamedTuple):
    cards: int
    links: int
    columns: int
    rows: int
    slots: int  # a link counts once for each column that it spans


EASY = Size(80, 400, 20, 24, 600)  # what "auto" aims for
MOST = Size(1501, 1500, 1501, 1501, 4000)  # dot cannot be interrupted, so it is given no more


def too_large(how: str) -> ValueError:
    return ValueError(
        f"with fold={how!r} this graph has too many edges: the limit is {MOST.links:,}, or fewer "
        "where they are long. Use fold='auto', or draw one sample's loss or an inner node"
    )
