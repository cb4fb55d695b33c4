"""Chance in training, which needs no memory: the order of an epoch's rows, and dropout's draws.

These run on NumPy's arrays of 64-bit integers; and all but `shuffled`, in the kernels, on `Int`s.
"""

from typing import Any

IN_ORDER = -1  # as a key: no shuffling
LOW_32 = 0xFFFFFFFF
DRAWS = 2.0**32  # a draw is a whole number below this


def _mixed(x: Any) -> Any:
    """Each of the result's 32 bits, and more above them, depends on all the low 32 of x."""
    noise = (x & LOW_32) * 0x21F0AAAD
    return (((noise ^ (noise >> 31)) & LOW_32) * 0x735A2D97) >> 27


def row_salt(seed: Any, update: Any, shape: Any, row: Any) -> Any:
    return _mixed(_mixed(_mixed(salt_for(seed, update)) + shape) + row) & LOW_32


def draw_for(salt: Any, i: Any) -> Any:
    """A row's draw number i."""
    return _mixed(_mixed(salt + i) ^ salt) & LOW_32


def salt_for(key: Any, epoch: Any) -> Any:
    salt = ((key + epoch) & LOW_32) * 0x2C1B3C6D
    return (salt ^ (salt >> 29) ^ (key >> 32)) & LOW_32


def scrambled(i: Any, bits: Any, salt: Any) -> Any:
    """A Feistel network: it permutes the numbers of this many bits."""
    for turn in range(4):
        low = (bits + turn % 2) >> 1
        high = bits - low
        kept = i & ((1 << low) - 1)
        noise = _mixed(((kept << 2) | turn) + salt)
        i = (kept << high) | (((i >> low) ^ noise) & ((1 << high) - 1))
    return i


def shuffled(positions: Any, n: int, bits: int, key: int, epochs: Any) -> Any:
    """The row at each position of its epoch. A result past the last row is scrambled again."""
    salts = salt_for(key, epochs)
    rows = scrambled(positions, bits, salts)
    while (past := rows >= n).any():
        rows[past] = scrambled(rows[past], bits, salts[past])
    return rows
