"""Parts: sets of nodes that the user's code puts together, and how one splits into finer ones."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import Literal

from microbp.graph.code.scopes import Code, Scope, Site
from microbp.graph.node import Node

Runs = dict[Scope | None, list[Node]]  # the nodes of each run, in forward order
Kind = Literal["line", "call", "loop", "repeat", "group", "node", "leaves", "outside"]


@dataclass(eq=False)
class Part:
    """A line with all its runs, a call, one repeat, a group of other parts, or a single node.

    The parts that only feed an outline are "leaves", or are "outside" it.
    """

    kind: Kind
    title: str
    runs: Runs
    site: Site | None = None
    members: Sequence[Part] = field(default=(), repr=False)  # of a group
    named: bool = False  # whether its title is a variable's name
    layer: str = ""  # its repeat, where a loop over layers is shown a layer at a time

    @cached_property
    def nodes(self) -> list[Node]:
        return sorted(chain(*self.runs.values()), key=attrgetter("order"))

    @property
    def scope(self) -> Scope | None:
        """Its first run. The others have the same sites on their stacks."""
        return next(iter(self.runs))

    @cached_property
    def sites(self) -> set[Site]:
        return {scope.site for scope in self.scope.stack()} if self.scope else set()

    @property
    def where(self) -> str:
        return f"{self.site.file}:{self.site.line}" if self.site else ""

    def __repr__(self) -> str:
        return f"<Part {self.title!r}: {len(self.nodes):,} nodes>"


def split(code: Code, runs: Runs) -> tuple[dict[Site, Runs], Runs]:
    """The nodes by the scope one step further in, and the nodes that have none."""
    inner: dict[Site, Runs] = {}
    own: Runs = {}
    for run, nodes in runs.items():
        places: dict[Scope | None, list[Node]] = {}
        for node in nodes:
            scope = code.made_in[node.order]
            if scope not in places:
                way = [scope]
                while (top := way[-1]) and top is not run and top.parent is not run:
                    if top in places:
                        break
                    way.append(top.parent)
                if top is None or top is run:
                    place = own.setdefault(run, [])
                elif top in places:
                    place = places[top]
                else:
                    place = inner.setdefault(top.site, {}).setdefault(top, [])
                places.update(dict.fromkeys(way, place))
            places[scope].append(node)
    return inner, own


def lines(code: Code, runs: Runs) -> list[Part]:
    """The lines of a function or of a loop's body, as written. Each loop comes before its own."""
    inner, own = split(code, runs)
    files = list(dict.fromkeys(site.mark for site in inner))
    parts = []
    for site in sorted(inner, key=lambda site: (files.index(site.mark), site.line)):
        parts.append(Part(site.kind, site.text, inner[site], site))
        if site.kind == "loop":
            parts += lines(code, inner[site])
    if not (unwatched := own.get(None)):
        return parts
    start = min((part.nodes[0].order for part in parts), default=0)
    before, after = ([x for x in unwatched if (x.order < start) == early] for early in (1, 0))
    if before:
        parts.insert(0, Part("group", "made before the watch", {None: before}))
    if after:
        parts.append(Part("group", "made outside the watch", {None: after}))
    return parts


def calls(code: Code, line: Part) -> list[Part]:
    """The calls of the user's own functions on a line, in the order in which they ran."""
    return [Part("call", site.text, runs, site) for site, runs in split(code, line.runs)[0].items()]


def pieces(line: Part, apart: Sequence[Part]) -> list[Part]:
    """Those calls, each after what the line computes for it, and then the rest of the line."""
    call_of = {node: call for call in apart for node in call.nodes}
    arguments: dict[Part | None, Runs] = {}
    for run, nodes in line.runs.items():
        feeds: dict[Node, Part] = {}
        for node in reversed(nodes):
            if call := call_of.get(node) or feeds.get(node):
                feeds.update(dict.fromkeys(node.operands, call))
        for node in nodes:
            if node not in call_of:
                arguments.setdefault(feeds.get(node), {}).setdefault(run, []).append(node)
    parts = []
    for call in apart:
        if call in arguments:
            parts.append(Part("line", f"for the call {call.title}", arguments[call], line.site))
        parts.append(call)
    if None in arguments:
        parts.append(Part("line", line.title, arguments[None], line.site))
    return parts


def by_repeat(part: Part) -> dict[Scope, list[Part]]:
    """For each loop or call that the part is repeated by, outermost first: its repeats.

    A loop is known by one of its scopes. Repeat k holds the kth of every time that the loop ran.
    """
    stacks = {run: run.stack() for run in part.runs if run}
    found = {}
    for column in zip(*stacks.values(), strict=True):
        repeats: dict[int, list[tuple[Scope, Scope]]] = {}
        for run, scope in zip(stacks, column, strict=True):
            repeats.setdefault(scope.repeat, []).append((run, scope))
        if len(repeats) > 1:
            ordered = [repeats[k] for k in sorted(repeats)]
            names = _repeat_names([[scope for _, scope in runs] for runs in ordered])
            found[column[0]] = [
                Part("repeat", name, {run: part.runs[run] for run, _ in runs}, part.site)
                for name, runs in zip(names, ordered, strict=True)
            ]
    return found


def _repeat_names(repeats: list[list[Scope]]) -> list[str]:
    """The loop's variable names them if it counts them, as t does and a token does not."""
    counters = [scopes[0].counter for scopes in repeats]
    if all(counters) and all(s.counter == c for c, ss in zip(counters, repeats) for s in ss):
        numbers = [int(counter.split()[-1]) for counter in counters]
        if len(set(numbers)) == len(numbers) and sorted(numbers) in (numbers, numbers[::-1]):
            return counters
    word = "repeat" if repeats[0][0].site.kind == "loop" else "call"
    return [f"{word} {scopes[0].repeat + 1:,}" for scopes in repeats]


def repeats(part: Part) -> list[Part]:
    """A loop's own repeats; or else those of the outermost loop that repeats the part."""
    found = by_repeat(part)
    if part.kind == "loop" and part.scope in found:
        return found[part.scope]
    if found:
        return next(iter(found.values()))
    runs = enumerate(part.runs.items(), 1)
    return [Part("repeat", f"run {k:,}", {run: nodes}, part.site) for k, (run, nodes) in runs]


def singles(nodes: Iterable[Node]) -> list[Part]:
    return [Part("node", "", {None: [node]}) for node in nodes]


def stretches(nodes: Sequence[Node], results: Mapping[Node, str]) -> list[Part]:
    """The nodes in order, cut after each result. For a matrix product that is a row at a time."""
    parts, start = [], 0
    for end, node in enumerate(nodes, 1):
        if node in results or end == len(nodes):
            name, some = results.get(node), list(nodes[start:end])
            title = f"up to {name}" if name else f"nodes {start + 1:,} to {end:,}"
            parts += singles(some) if len(some) == 1 else [Part("group", title, {None: some})]
            start = end
    return parts


def grouped(parts: list[Part], most: int) -> list[Part]:
    """At most so many parts: if there are more, neighbours share a group."""
    if len(parts) <= most:
        return parts
    parts = [part for part in parts if part.kind != "loop"]
    size = 10
    while size * most < len(parts):
        size *= 10
    groups = []
    for start in range(0, len(parts), size):
        members = parts[start : start + size]
        first, last = members[0], members[-1]
        if first.kind == "repeat":
            title = f"{first.title} … {last.title}"
        elif first.site and last.site:
            title = f"lines {first.site.line} to {last.site.line}"
        else:
            title = f"parts {start + 1:,} to {start + len(members):,}"
        nodes = sorted(chain(*(part.nodes for part in members)), key=attrgetter("order"))
        groups.append(Part("group", title, {None: nodes}, members=members))
    return groups
