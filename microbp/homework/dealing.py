"""Friendly numbers for a problem's leaves: few digits, and no 0, no 1 and no two alike."""

import math
import random
from collections.abc import Collection, Sequence
from typing import NamedTuple

from microbp.graph import Graph, Node
from microbp.nn.losses import SIGMOID_ENTROPY, SOFTMAX_ENTROPY

_STEPS = (100, 50, 10, 1)  # in thousandths of a pool's scale
_DISTINCT_PROBLEMS = {10: 1e8, 1: 1e6}  # how many it is worth going down to each step for


class _Pool(NamedTuple):
    low: float
    high: float
    signs: Sequence[int]
    scale: float = 1.0
    step: int = _STEPS[0]

    def numbers(self) -> list[float]:
        unit = self.scale * self.step / 1000
        ks = range(math.ceil(self.low / unit - 1e-9), math.floor(self.high / unit + 1e-9) + 1)
        sizes = [float(f"{k * unit:.12g}") for k in ks]
        return [sign * size for sign in self.signs for size in sizes if size != 1]


_BY_ROLE = {"weight": _Pool(0.2, 0.9, (1, -1)), "target": _Pool(0.1, 0.9, (1,))}
_OTHER = _Pool(0.2, 1.9, (1, -1))


def _pool(role: str, x: float) -> _Pool:
    """Within half of x, and of its sign, so that a logarithm or a root stays in its domain.

    Where there is no x to go by, the role decides. A target stays within a sigmoid's reach.
    """
    if not 1e-6 <= abs(x) <= 1e6 or (role == "target" and 0 < x <= 1):
        return _BY_ROLE.get(role, _OTHER)
    scale = 10.0 ** math.floor(math.log10(abs(x)) + 0.4)
    return _Pool(abs(x) / 2, abs(x) * 1.5, (1 if x > 0 else -1,), scale)


class Dealer:
    """Draws the leaves' numbers. Those that were `given` stay, unless all were: then they vary."""

    def __init__(self, graph: Graph, given: Collection[Node]) -> None:
        leaves = graph.leaves
        self.start = [leaf.value for leaf in leaves]
        place = {leaf: i for i, leaf in enumerate(leaves)}
        vary_all = all(leaf in given for leaf in leaves)
        free = [x for x in leaves if (vary_all or x not in given) and x not in graph.dropped]

        # The targets of a cross-entropy are classes: one of each group is 1, or a lone one may be.
        self.classes: list[list[int]] = []
        for node in graph.operations:
            if node.op in (SIGMOID_ENTROPY, SOFTMAX_ENTROPY):
                targets = node.operands[len(node.operands) // 2 :]
                if all(t in free for t in targets):
                    group = [place[t] for t in targets]
                    self.classes += [group] if node.op is SOFTMAX_ENTROPY else [[i] for i in group]
                free = [x for x in free if x not in targets]

        pools = {place[x]: _pool(graph.role(x), x.value if vary_all else math.nan) for x in free}
        self.pools = dict(sorted(_refined(pools).items(), key=lambda item: len(item[1])))
        # Numbers that meet in one sum or product should differ in more than their sign.
        self.peers = {
            place[x]: {place[y] for user in graph.consumers(x) for y in user.inputs if y in place}
            for x in free
        }

    def deal(self, rng: random.Random) -> list[float]:
        numbers = [math.nan if i in self.pools else x for i, x in enumerate(self.start)]
        for group in self.classes:
            hot = rng.choice(group if len(group) > 1 else [*group, None])
            for i in group:
                numbers[i] = float(i == hot)
        for i in self.pools:
            numbers[i] = self._one(i, numbers, rng)
        return numbers

    def changed(self, numbers: Sequence[float], rng: random.Random) -> list[float]:
        """The same numbers, with one of them drawn again."""
        if not self.pools:
            return self.deal(rng)
        i = rng.choice(list(self.pools))
        return [*numbers[:i], self._one(i, numbers, rng), *numbers[i + 1 :]]

    def _one(self, i: int, numbers: Sequence[float], rng: random.Random) -> float:
        used, sizes = set(numbers), {abs(numbers[j]) for j in self.peers[i] if j != i}
        fresh = [x for x in self.pools[i] if x not in used] or self.pools[i]
        return rng.choice([x for x in fresh if abs(x) not in sizes] or fresh)


def _refined(pools: dict[int, _Pool]) -> dict[int, list[float]]:
    """Each leaf's choices, with no more digits than it takes to keep the problems apart."""
    sharing = list(pools.values())
    for i, pool in pools.items():
        wanted = sharing.count(pool) + 4
        while len(pools[i].numbers()) < wanted and pools[i].step > 10:
            pools[i] = pools[i]._replace(step=_STEPS[_STEPS.index(pools[i].step) + 1])
    numbers = {i: pool.numbers() for i, pool in pools.items()}
    for step, enough in _DISTINCT_PROBLEMS.items():
        for i, pool in pools.items():
            if math.prod(map(len, numbers.values())) < enough:
                numbers[i] = pool._replace(step=step).numbers()
    return numbers
