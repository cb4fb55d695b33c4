"""The two records through which Python, the driver and the kernels talk. Every field is 8 bytes."""

import numpy as np

MAX_LANES, MAX_PARTS = 264, 8
LINE = 16  # words that keep two counters out of each other's cache lines

# One run of a program. A batch is cut into `parts`, each with a workspace of its own, and a part
# into tiles of `lanes` samples.
JOB = np.dtype(
    [
        ("body", "i8"),  # addresses: of the instructions for each tile,
        ("finish", "i8"),  # of those for each batch,
        ("theta", "i8"),  # of the weights,
        ("work", "i8"),  # of the first workspace,
        ("sources", "i8", 2),  # of X and T,
        ("results", "i8", 2),  # and of the values and gradients that go out
        ("losses", "i8"),  # address: the mean loss of each epoch that this run completes
        ("span", "i8"),  # from a weight to its optimizer state
        ("stride", "i8"),  # from one workspace to the next
        ("lanes", "i8"),
        ("parts", "i8"),
        ("share", "i8"),  # rows for each part
        ("rows", "i8"),
        ("batch", "i8"),
        ("key", "i8"),  # for shuffling; negative for none
        ("bits", "i8"),  # enough to number the rows
        ("rule", "i8"),
        ("settings", "f8", 5),
        ("updates", "i8"),  # made by the optimizer before update 0
        ("target", "f8"),
        ("first", "i8"),  # the update to start at
        ("last", "i8"),  # and to stop before; lowered when the target is met
        ("stop", "i8"),  # set on Ctrl-C
        ("gap", "i8", LINE),
        ("loss", "f8"),  # the sum so far in this epoch
        ("sync", "i8", LINE * (1 + MAX_PARTS)),  # tasks done; then each part's next phase
    ]
)

# The head of a workspace: the tile at hand.
TILE = np.dtype(
    [
        ("job", "i8"),
        ("count", "i8"),  # lanes that hold a sample; the others repeat the last
        ("fresh", "i8"),  # whether this is its part's first tile
        ("part", "i8"),
        ("active", "i8"),  # parts that this batch has rows for
        ("scale", "f8"),  # 1 / the rows in this batch
        ("t", "f8"),
        ("loss", "f8"),
        ("rows", "i8", MAX_LANES),
    ]
)


def word(record: np.dtype[np.void], name: str) -> int:
    assert record.fields is not None
    return record.fields[name][1] // 8
