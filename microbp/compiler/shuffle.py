"""The order of the rows in an epoch. It runs inside the driver, and in plain Python too."""


def shuffled(i: int, n: int, bits: int, key: int, epoch: int) -> int:
    """The row at position i of an epoch. A Feistel network gives a permutation that needs no
    memory; it covers a power of two, so a result past the end goes through it again."""
    salt = ((key + epoch) & 0xFFFFFFFF) * 0x2C1B3C6D
    salt = (salt ^ salt >> 29 ^ key >> 32) & 0xFFFFFFFF
    while True:
        for turn in range(4):
            low = (bits + (turn & 1)) >> 1
            kept = i & ((1 << low) - 1)
            noise = (((kept << 2 | turn) + salt) & 0xFFFFFFFF) * 0x21F0AAAD
            noise = ((noise ^ noise >> 31) & 0xFFFFFFFF) * 0x735A2D97 >> 27
            i = kept << (bits - low) | (i >> low ^ noise) & ((1 << (bits - low)) - 1)
        if i < n:
            return i
