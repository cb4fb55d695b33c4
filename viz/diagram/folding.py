"""Folding: which nodes of a large graph share a card.

Each fold merges groups of nodes. They are tried from the mildest on, until the picture is one
that a person can read. A fold that would tie the graph in a loop is passed over.
"""

import graphlib
from collections.abc import Iterator
from functools import cache
from itertools import chain
from operator import attrgetter

import numpy as np

from microbp.graph import summands
from viz.diagram import layout
from viz.diagram.limits import EASY, MOST, Size, too_large
from viz.diagram.wiring import LEAF_ROLES, Array, Wiring, orders
from viz.diagram.wording import most_firings, repeats

EASY_NEURONS = 4  # more than this many read better folded
EASY_WIDTH = 12  # and a wider layer reads better as one stack
ENDS = 3  # a folded chain keeps this many operations at each end


class Folding:
    """`group[node]` is the node's card. Cards count from 0, each after its inputs."""

    def __init__(self, wiring: Wiring) -> None:
        self.wiring = wiring
        self.group: Array = np.arange(len(wiring.nodes))
        self.middle: Array = np.zeros(len(wiring.nodes), bool)
        self.notes: list[str] = []
        self.sources, self.targets = wiring.source, wiring.target  # `pairs` keeps one for each link

    def merge(self, nodes: Array, heads: Array) -> None:
        """Move the group of each node into the group of its head."""
        new = np.arange(self.group.max() + 1)
        new[self.group[nodes]] = self.group[heads]
        self.group = new[self.group]

    def pairs(self) -> tuple[Array, Array]:
        """The distinct links between groups, as sources and targets."""
        a, b = self.group[self.sources], self.group[self.targets]
        size = self.group.max() + 1
        if size > 2048:
            kept = np.unique(a * size + b, return_index=True)[1]
        else:  # the same without a sort
            kept = np.full(size * size, -1)
            kept[a * size + b] = np.arange(len(a))
            kept = kept[kept >= 0]
        kept = kept[a[kept] != b[kept]]
        self.sources, self.targets = self.sources[kept], self.targets[kept]
        return a[kept], b[kept]

    def set_apart(self, leaf: int) -> None:
        self.group[leaf] = self.group.max() + 1
        self.sources, self.targets = self.wiring.source, self.wiring.target

    def renumber(self) -> bool:
        """Number the groups in order of their youngest nodes, if that is topological, or else
        in any order that is. False if there is a loop."""
        youngest = np.zeros(self.group.max() + 1, int)
        np.maximum.at(youngest, self.group, np.arange(len(self.group)))
        self.group = np.unique(youngest[self.group], return_inverse=True)[1]
        sources, targets = self.pairs()
        if (sources > targets).any():
            sorter = graphlib.TopologicalSorter[int]()
            for source, target in zip(sources.tolist(), targets.tolist(), strict=True):
                sorter.add(target, source)
            try:
                self.group = np.argsort(list(sorter.static_order()))[self.group]
            except graphlib.CycleError:
                return False
        return True

    def fits(self, size: Size) -> bool:
        if (count := self.group.max() + 1) > size.cards:
            return False
        sources, targets = self.pairs()
        pairs = list(zip(sources.tolist(), targets.tolist(), strict=True))
        column = layout.columns(count, pairs)
        return (
            len(pairs) <= size.links
            and max(column) < size.columns
            and np.bincount(column).max() <= size.rows
            and layout.slots_needed(column, pairs) <= size.slots
        )

    def by_sample(self, heads: Array, terms: int) -> None:
        self.group = np.unique(heads, return_inverse=True)[1]
        what = repeats(self.wiring.graph) or f"the {terms:,} terms of the sum"
        by = "sample" if what.endswith("samples") else "term"
        self.notes.append(f"Folded by {by}: {what} lie on top of each other.")

    def by_neuron(self, layers: bool) -> None:
        """A neuron's sum and activation share a card; given `layers`, so does its whole layer."""
        wiring, units = self.wiring, self.wiring.graph.neurons
        heads = ys = orders(map(attrgetter("y"), units))
        if layers:
            layer = np.fromiter(map(attrgetter("layer"), units), int)
            _, firsts, which = np.unique(layer, return_index=True, return_inverse=True)
            heads = ys[firsts][which]
        parts = list(map(attrgetter("parts"), units))
        into = np.concatenate([heads, heads, np.repeat(heads, list(map(len, parts)))])
        self.merge(
            np.concatenate([orders(map(attrgetter("s"), units)), ys, orders(chain(*parts))]), into
        )
        if layers:
            self.notes.append("Folded by layer: a stack holds a whole layer, or all its weights.")
            is_y = np.zeros(len(self.group), bool)
            is_y[ys] = True
            sources, targets = (
                ends[is_y[wiring.source]] for ends in (wiring.source, wiring.target)
            )
            if (self.group[sources] == self.group[targets]).any():
                self.notes.append("A layer feeds itself, and those edges are inside its stack.")
            return
        leaves, (first, last) = self.wiring.leaves, self._users()
        own = (self.wiring.roles <= LEAF_ROLES.index("leaf")) & (first == last)
        own &= np.isin(first, self.group[into])
        self.merge(leaves[own], self.wiring.first_use[leaves[own]])
        self.notes.append("Folded by neuron: a card holds a neuron's weights, sum and activation.")

    def _users(self) -> tuple[Array, Array]:
        """For each leaf, the lowest and the highest group that uses the leaf's group."""
        size = self.group.max() + 1
        first, last, (sources, targets) = np.full(size, size), np.zeros(size, int), self.pairs()
        np.minimum.at(first, sources, targets)
        np.maximum.at(last, sources, targets)
        at = self.group[self.wiring.leaves]
        return first[at], last[at]

    def _inner(self) -> Array:
        """Whether each group holds an operation."""
        return (
            np.bincount(np.delete(self.group, self.wiring.leaves), None, self.group.max() + 1) > 0
        )

    def bundle_leaves(self, most: int) -> None:
        """Where more than `most` leaves have one role and feed the same cards, stack them."""
        leaves, (first, last) = self.wiring.leaves, self._users()
        own = np.unique(self.group[leaves], return_index=True)[1]  # one leaf for each group
        own = own[~self._inner()[self.group[leaves[own]]]]
        kinds = ((first * (self.group.max() + 2) + last) * len(LEAF_ROLES) + self.wiring.roles)[own]
        _, head, kind, count = np.unique(kinds, True, True, True)
        many = count[kind] > most
        self.merge(leaves[own[many]], leaves[own[head[kind[many]]]])

    def fold_middle(self, focus: int | None) -> None:
        """Keep the first operations, the last, and those around the focus."""
        inner = self._inner()
        cards = np.flatnonzero(inner)
        keep = np.zeros(len(cards), bool)
        keep[:ENDS] = keep[-ENDS:] = True
        if focus is not None:
            at = int(np.searchsorted(cards, self.group[focus]))
            keep[max(at - 1, 0) : at + 2] = True
        runs = np.cumsum(keep)[~keep]
        new = np.arange(len(inner))
        new[cards[~keep]] = cards[~keep][np.searchsorted(runs, runs)]
        self.middle = np.isin(self.group, cards[~keep])
        self.group = new[self.group]
        if count := self.middle.sum():
            self.notes.append(f"Folded the middle: {count:,} of {len(self.group):,} nodes.")


def fold(wiring: Wiring, how: str, leaf: int | None = None, focus: int | None = None) -> Folding:
    """Fold as asked. The `leaf` keeps a card of its own, and the `focus` is not folded away."""
    for folding in _attempts(wiring, how):
        if how not in ("auto", "sample") or folding.fits(EASY):
            break
    else:
        folding.bundle_leaves(4 * ENDS)
        if not (folding.renumber() and folding.fits(EASY)):
            folding.fold_middle(focus)
            folding.bundle_leaves(ENDS)
        if not folding.notes:
            folding.notes.append("Folded: leaves that feed the same node share a stack.")
    if leaf is not None:
        folding.set_apart(leaf)
    folding.renumber()
    if not folding.fits(MOST):
        raise too_large(how)
    return folding


def _plans(wiring: Wiring, how: str) -> list[tuple[bool, str]]:
    """What to try, from the mildest on: whether to overlay samples, and how to fold neurons."""
    neurons = wiring.graph.neurons
    firings = most_firings(wiring.graph)
    if how in ("none", "neuron", "layer"):
        return [(firings > 1, how)] if neurons and how != "none" else [(False, "")]
    levels = [""] if len(neurons) <= EASY_NEURONS * firings else []
    if neurons:
        narrow = max(unit.index for unit in neurons) < EASY_WIDTH
        levels += ["neuron", "layer"] if narrow else ["layer"]
    overlaid = [(True, level) for level in levels]
    if how == "sample" or (firings > 1 and len(neurons) > EASY_NEURONS):
        return overlaid
    apart = [""] if firings > 1 else levels
    return [(False, level) for level in apart] + overlaid


def _attempts(wiring: Wiring, how: str) -> Iterator[Folding]:
    """The plans that make no loop. There is always one."""
    overlay, found = cache(lambda: _overlay(wiring)), False
    for sample, level in _plans(wiring, how):
        folding = Folding(wiring)
        if sample and (laid := overlay()):
            folding.by_sample(*laid)
        if level:
            folding.by_neuron(layers=level == "layer")
            folding.bundle_leaves(1 if level == "layer" else EASY_WIDTH)
        if not folding.notes or folding.renumber():
            found = True
            yield folding
    if not found:
        yield Folding(wiring)


def _overlay(wiring: Wiring) -> tuple[Array, int] | None:
    """Lay the terms of the output's sum on top of each other: a head for each node, and a count.

    Two nodes coincide if they have one op and sit at the same input of consumers that coincide.
    """
    nodes = wiring.nodes
    sums, terms = summands(nodes[-1])
    if len(terms) < 2:
        return None
    head, heads = [-1] * len(nodes), dict[object, int]()
    for node in terms:
        head[node.order] = heads.setdefault(node.op, node.order)
    for node in sums:
        head[node.order] = sums[-1].order
    # An operation goes by its last use. A leaf goes by its first, which is no weight penalty.
    edge, role = np.zeros(len(nodes), int), np.zeros(len(nodes), int)
    np.maximum.at(edge, wiring.source, np.arange(len(wiring.source)))
    first = edge.copy()
    np.minimum.at(first, wiring.source, np.arange(len(wiring.source)))
    edge[wiring.leaves], role[wiring.leaves] = first[wiring.leaves], wiring.roles
    target, position, roles = (
        a.tolist() for a in (wiring.target[edge], wiring.position[edge], role)
    )
    head[-1] = len(nodes) - 1
    for i in reversed(range(len(nodes))):
        if head[i] < 0:
            head[i] = heads.setdefault((head[target[i]], position[i], nodes[i].op, roles[i]), i)
    return np.array(head), len(terms)
