"""The order of the rows in an epoch, as a permutation that needs no memory.

`salt_for` and `scrambled` run on Python's integers and, inside the driver, on `Int`s.
"""

from typing import Any

LOW_32 = 0xFFFFFFFF


def salt_for(key: Any, epoch: Any) -> Any:
    salt = ((key + epoch) & LOW_32) * 0x2C1B3C6D
    return (salt ^ (salt >> 29) ^ (key >> 32)) & LOW_32


def scrambled(i: Any, bits: Any, salt: Any) -> Any:
    """A Feistel network: it permutes the numbers of this many bits."""
    for turn in range(4):
        low = (bits + turn % 2) >> 1
        high = bits - low
        kept = i & ((1 << low) - 1)
        noise = ((((kept << 2) | turn) + salt) & LOW_32) * 0x21F0AAAD
        noise = (((noise ^ (noise >> 31)) & LOW_32) * 0x735A2D97) >> 27
        i = (kept << high) | (((i >> low) ^ noise) & ((1 << high) - 1))
    return i


def shuffled(i: int, n: int, bits: int, key: int, epoch: int) -> int:
    """The row at position i of an epoch. A result past the last row is scrambled again."""
    while (i := scrambled(i, bits, salt_for(key, epoch))) >= n:
        pass
    return i
