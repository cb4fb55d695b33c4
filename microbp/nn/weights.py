"""Weights for models of your own, as nested lists."""

import math
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from microbp.support.arguments import real, whole
from microbp.value import Value

MAX_WEIGHTS = 10_000_000
MAX_NESTING = 32

Seed = int | random.Random | None


def generator(seed: Seed) -> random.Random:
    if isinstance(seed, random.Random):
        return seed
    return random.Random(random.getrandbits(64) if seed is None else whole("seed", seed, 0))


def check_size(what: str, weights: int) -> None:
    if weights > MAX_WEIGHTS:
        raise ValueError(f"{what} has {weights:,} weights; the limit is {MAX_WEIGHTS:,}")


def parameters(
    shape: int | Sequence[int], name: str | None = None, std: float | None = None, seed: Seed = None
) -> Any:
    """Nested lists of weights, drawn from a normal distribution and named like table[3][5].

    `std` is 1/√(the last size) unless given, so that `dot(row, x)` is about as large as x.
    """
    given = shape if isinstance(shape, Iterable) else [shape]
    sizes = [whole("each size in shape", size) for size in given]
    if len(sizes) > MAX_NESTING:
        raise ValueError(f"shape has {len(sizes)} sizes; the limit is {MAX_NESTING}")
    if name is not None and not isinstance(name, str):
        raise TypeError(f"name must be text, not {name!r}: give all the sizes at once, as (27, 16)")
    check_size(f"the shape {tuple(sizes)}", math.prod(sizes))
    spread = math.prod(sizes[-1:]) ** -0.5 if std is None else real("std", std)
    gauss = generator(seed).gauss

    def build(label: str | None, sizes: list[int]) -> Any:
        if not sizes:
            return Value(gauss(0.0, spread), label=label, role="weight")
        return [build(label and f"{label}[{i}]", sizes[1:]) for i in range(sizes[0])]

    return build(name, sizes)


def flattened(nested: Any, name: str, depth: int = 0) -> Iterator[Value]:
    """The leaves in lists, arrays and dicts, however they are nested."""
    if isinstance(nested, str) or not isinstance(nested, Iterable):
        raise TypeError(f"{name} is a {type(nested).__name__}, not a Value")
    if depth > MAX_NESTING:
        raise ValueError(f"the weights are nested more than {MAX_NESTING} deep")
    for key, x in nested.items() if isinstance(nested, Mapping) else enumerate(nested):
        if not isinstance(x, Value):
            yield from flattened(x, f"{name}[{key!r}]", depth + 1)
        elif x.op is not None:
            raise ValueError(f"{name}[{key!r}] is the result of {x.op}: only leaves can be trained")
        else:
            yield x
