"""Leaves in groups, under the names that hold them: wq for wq[0][0] to wq[15][15]."""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Set
from itertools import chain
from operator import attrgetter
from typing import TypeVar

from microbp.graph.code.splitting import Part
from microbp.graph.node import Node
from microbp.support.text import listing

T = TypeVar("T")
MAX_GROUPS = 150  # the last of these takes any that are left
_INDEX = re.compile(r"(?<=\[)\d+(?=])")
_NUMBER = re.compile(r"\d+")


def leaf_parts(
    users: Mapping[Node, Set[Part]], name: Callable[[Node], str], room: int
) -> list[Part]:
    """Leaves share a part if their names differ only in indices and they feed the same parts.

    If that leaves more than there is room for, it is enough that they feed the same parts.
    """
    names = {leaf: name(leaf) for leaf in sorted(users, key=attrgetter("order"))}

    def title(leaves: list[Node]) -> str:
        return _title([names[leaf] for leaf in leaves])

    def fed(leaves: list[Node]) -> frozenset[Part]:
        return frozenset().union(*(users[leaf] for leaf in leaves))

    groups = _merged(([x] for x in names), lambda g: (_INDEX.sub("", names[g[0]]), fed(g)))
    # Some rows of a table may feed more lines than the rest, as a tied embedding's do.
    titles = {group[0]: title(group) for group in groups}
    known = set(titles.values())
    groups = _merged(groups, lambda g: _outermost(titles[g[0]], known) or g[0])
    groups = _merged(groups, lambda g: (_owner(title(g)), fed(g)))
    if len(groups) > room:
        groups = _merged(groups, fed)
    if len(groups) > MAX_GROUPS:
        groups[MAX_GROUPS - 1 :] = [list(chain(*groups[MAX_GROUPS - 1 :]))]
    return [Part("leaves", title(group), {None: group}) for group in groups]


def _merged(groups: Iterable[list[T]], key: Callable[[list[T]], Hashable]) -> list[list[T]]:
    merged: dict[Hashable, list[T]] = {}
    for group in groups:
        merged.setdefault(key(group), []).extend(group)
    return list(merged.values())


def _outermost(title: str, titles: Set[str]) -> str:
    starts = (title[: match.start()] for match in re.finditer(r"\[|$", title))
    return next(start for start in starts if start in titles)


def _attribute(title: str) -> tuple[str, str]:
    match = re.fullmatch(r"(.+)(\.\w+)", title)
    return (match[1], match[2]) if match else ("", title)


def _owner(title: str) -> str:
    """What layer.w and layer.b have in common, and what 'layer0.wq' and 'layer1.wq' have."""
    return _attribute(title)[0] or _NUMBER.sub("", title)


def _title(names: list[str]) -> str:
    """With * for an index that varies. Those at the end are left out."""
    kinds = _merged(([name] for name in names), lambda group: _INDEX.sub("", group[0]))
    titles = [re.sub(r"(\[\*])+$", "", _common(kind, _INDEX)) for kind in kinds]
    if len(titles) > 2 or max(map(len, titles)) > 12:
        alike = _merged(([title] for title in titles), lambda group: _NUMBER.sub("0", group[0]))
        titles = [_common(kind, _NUMBER) for kind in alike]
    owners = {_attribute(title)[0] for title in titles}
    if len(owners) == 1 and all(owners):  # layer.w and .b
        titles[1:] = [_attribute(title)[1] for title in titles[1:]]
    return listing([title for title in titles if title], 3)


def _common(names: list[str], varying: re.Pattern[str]) -> str:
    columns = zip(*map(varying.findall, names), strict=False)
    numbers = chain((column[0] if len(set(column)) == 1 else "*" for column in columns), "*" * 99)
    return varying.sub(lambda _: next(numbers), names[0])
