"""`Outline`: a pass, or a part of one, by the user's lines, with the gradient between them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

from microbp.graph.code import splitting
from microbp.graph.code.flow import Gradient, Series, Transfer, carrier, norm, send
from microbp.graph.code.leaves import leaf_parts
from microbp.graph.code.model import MAX_CARDS, Model
from microbp.graph.code.scopes import Scope, Site
from microbp.graph.code.splitting import Part
from microbp.graph.node import Node
from microbp.graph.roles import is_data
from microbp.support.collector import collector_paused
from microbp.support.text import counted, printable

if TYPE_CHECKING:
    from microbp.graph.graph import Graph

MAX_LINES, MAX_REPEATS, MAX_NODES = 150, 64, 40  # in one outline; more are put in groups
FEW_NODES = 16  # a run with no more than this opens straight into its nodes


class Outline:
    """`parts` share out the nodes, in the order of the code. `steps` has the loops too."""

    def __init__(
        self, graph: Graph, parts: list[Part], around: Outline | None = None, title: str = ""
    ) -> None:
        assert graph.code is not None
        self.graph, self.code, self.around = graph, graph.code, around
        self.title = title  # of the part that it is the inside of
        self.steps = [part for part in parts if part.kind != "loop" or _repeats(part)]
        self.parts = [part for part in parts if part.kind != "loop"]
        self._arrived: dict[Part, Gradient] = {}
        self._insides: dict[Part, Outline] = {}

    @property
    def path(self) -> str:
        """The titles of the parts that lead here."""
        outer = self.around.path if self.around else ""
        return f"{outer} › {self.title}" if outer else self.title

    @property
    def side_by_side(self) -> bool:
        """Whether the parts are the repeats of one thing."""
        first = self.parts[0]
        return (first.members or [first])[0].kind == "repeat"

    @cached_property
    def row(self) -> Series:
        """The size of the gradient that arrives at each of the parts."""
        return Series(None, [part.title for part in self.parts], list(map(self.size, self.parts)))

    def line(self, site: Site) -> str:
        """line 12; or model.py:12, if the pass runs through several files."""
        return f"line {site.line}" if len(self._files) == 1 else f"{site.file}:{site.line}"

    @cached_property
    def _files(self) -> set[str]:
        return self.around._files if self.around else {s.site.file for s in self.code.scopes}

    def find(self, key: str) -> Part:
        """By a line's number, or by its text or that text's beginning. A loop also goes by its
        variable, and a repeat by that variable's value."""
        key, steps = key.strip(), [part for part in self.steps if part.kind != "node"]
        plain = re.escape(key.replace(" ", ""))
        patterns = [plain + "$", rf"\w+={plain}$", rf"for{plain}(,|in)", rf"{plain}\+?=", plain]
        tests = [[p for p in steps if re.match(x, p.title.replace(" ", ""))] for x in patterns]
        if self.side_by_side:
            tests.append([p for p in steps if p.title.endswith(f" {key}")])
        else:
            tests.insert(0, [p for p in steps if p.site and key in (str(p.site.line), p.where)])
        found = next(filter(None, tests), [])
        if key and (len(found) == 1 or len(loops := [p for p in found if p.kind == "loop"]) == 1):
            return found[0] if len(found) == 1 else loops[0]
        if key.startswith("#") and key[1:].isdecimal() and 0 < int(key[1:]) <= len(steps):
            return steps[int(key[1:]) - 1]
        if not steps:
            raise ValueError(f"{self.title} has only single nodes inside it, and no {key!r}")
        choices = "".join(
            f"\n  #{steps.index(p) + 1}  {p.where}  {p.title}  {p.layer}".rstrip()
            for p in found or steps
        )
        raise ValueError(
            f"{key!r} fits {'several cards' if found else 'no card'}; give one of{choices}"
        )

    @collector_paused()
    def inside(self, part: Part) -> Outline:
        """The calls, repeats or single nodes that the part is made of."""
        if part not in self._insides:
            finer = self._finer(part)
            while len(finer) == 1 and finer[0].kind != "node":
                finer = self._finer(finer[0])
            self._insides[part] = Outline(self.graph, finer, self, part.title)
        return self._insides[part]

    def _finer(self, part: Part) -> list[Part]:
        scope, nodes = part.scope, part.nodes
        if part.members:
            return splitting.grouped(list(part.members), MAX_NODES)
        if len(part.runs) > 1:
            return splitting.grouped(splitting.repeats(part), MAX_REPEATS)
        if scope and scope.site.kind != "line":
            lines = splitting.lines(self.code, part.runs)
            lines = [line for line in lines if line.kind != "loop" or _repeats(line)]
            return splitting.grouped(lines, MAX_LINES)
        if scope and (calls := splitting.calls(self.code, part)):
            return splitting.pieces(Part("line", scope.site.text, part.runs, scope.site), calls)
        ends = self.arrived(part) if len(nodes) > FEW_NODES else {}
        results = {node: self.variable(node, part, indexed=True) for node in ends}
        parts = splitting.stretches(nodes, results)
        return splitting.grouped(parts if len(parts) > 1 else splitting.singles(nodes), MAX_NODES)

    # What arrives at a part

    def arrived(self, part: Part) -> Gradient:
        """What each run's results get from outside that run. A leaf gets its whole gradient."""
        if part not in self._arrived:
            self._arrived[part] = self._arriving(part)
        return self._arrived[part]

    def _arriving(self, part: Part) -> Gradient:
        grads, shared = Gradient(), dict[Node, set[Node]]()  # used inside its run, and outside
        for nodes in part.runs.values():
            within = set(nodes)
            for node in nodes:
                if within.isdisjoint(users := self.graph.consumers(node)):
                    grads[node] = node.grad
                elif not within.issuperset(users):
                    grads[node], shared[node] = None, within
        for user in dict.fromkeys(chain(*map(self.graph.consumers, shared))):
            for _, x, local in user.edges():
                if x in shared and user not in shared[x]:
                    send(grads, x, user, local)
        return grads

    def size(self, part: Part) -> float | None:
        return norm(self.arrived(part).values())

    def series(self, part: Part) -> list[Series]:
        """One for each loop that repeats the part, with the one that varies the most first."""
        grads = self.arrived(part)

        def size(repeat: Part) -> float | None:
            return norm([grads[x] for nodes in repeat.runs.values() for x in nodes if x in grads])

        found = [
            Series(scope.site, [p.title for p in repeats], list(map(size, repeats)))
            for scope, repeats in splitting.by_repeat(part).items()
            if part.kind != "loop" or scope is part.scope
        ]
        return sorted(found, key=lambda series: -series.spread)

    # What passes between parts

    @cached_property
    def _homes(self) -> dict[Node, tuple[Part, Scope | None]]:
        homes = {}
        for part in self.parts:
            for run, nodes in part.runs.items():
                homes.update(dict.fromkeys(nodes, (part, run)))
        return homes

    @cached_property
    @collector_paused()
    def sources(self) -> list[Part]:
        """The leaves that the parts use, and the nodes that they use from outside the outline."""
        users: dict[Node, set[Part]] = {}
        as_one = self.side_by_side  # or a table would fall apart into the row that each repeat uses
        for node, (part, _) in self._homes.items():
            for x in node.operands:
                if type(x) is not float and x not in self._homes:
                    users.setdefault(x, set()).add(self.parts[0] if as_one else part)
        if len(users) <= MAX_NODES and all(part.kind == "node" for part in self.parts):
            return [Part("outside" if x.op else "leaves", "", {None: [x]}) for x in users]
        outside: dict[tuple[Part, str], list[Node]] = {}
        for node in [x for x in users if x.op]:
            del users[node]
            maker = self.maker(node)
            outside.setdefault((maker, self.variable(node, maker)), []).append(node)
        return [
            *(Part("outside", name or maker.title, {None: nodes}, maker.site, named=bool(name))
              for (maker, name), nodes in outside.items()),
            *leaf_parts(users, self._holder, MAX_CARDS - len(self.parts)),
        ]  # fmt: skip

    def maker(self, node: Node) -> Part:
        """The node's part, here or in the nearest outline around this one."""
        outline: Outline | None = self
        while outline and node not in outline._homes:
            outline = outline.around
        assert outline is not None
        return outline._homes[node][0]

    def senders(self, nodes: Collection[Node]) -> list[Part]:
        """The parts that use these results, apart from the run that has made each."""
        found: dict[Part, None] = {}
        for node in nodes:
            home = self._homes[node]
            users = (x for x in self.graph.consumers(node) if self._homes.get(x) != home)
            found.update(dict.fromkeys(map(self.maker, users)))
        return list(found)

    def leaves_counted(self, part: Part, count: int | None = None) -> str:
        """256 weights; or leaves, where their roles differ or are not known."""
        role, *others = set(map(self.graph.role, part.nodes))
        noun = ("leaf", "leaves") if others or role == "leaf" else (role, "")
        return counted(len(part.nodes) if count is None else count, *noun)

    def _holder(self, leaf: Node) -> str:
        top = self
        while top.around:
            top = top.around
        label = None if leaf.label is None else printable(leaf.label)
        if label and top._labels[leaf.label] == 1:
            return label
        return printable(self.code.holders.get(leaf.order, label or ""))

    @cached_property
    def _labels(self) -> Counter[str | None]:
        return Counter(leaf.label for leaf in self.graph.leaves)

    def variable(self, node: Node, part: Part, indexed: bool = False) -> str:
        """What the part's line, or else a line that has called it, assigned the node to."""
        variables = self.code.variables.get(node.order, ())
        if variables and part.scope and part.scope.site.kind != "loop":
            variables = tuple([v for v in variables if v.scope.site in part.sites][:1])
        if not variables:
            return ""
        return variables[-1].name + variables[-1].indices * indexed

    @cached_property
    @collector_paused()
    def transfers(self) -> list[Transfer]:
        """Between parts, and from one run of a part to another."""
        homes = self._homes | {x: (part, None) for part in self.sources for x in part.nodes}
        transfers: dict[tuple[Part, Part, str], Transfer] = {}
        for target in self.parts:
            for run, nodes in target.runs.items():
                within, met = set(nodes), dict[Node, Transfer]()
                carriers: dict[Scope | None, Site | None] = {}
                for node in nodes:
                    for _, x, local in node.edges():
                        if x in within:
                            continue
                        if x not in met:
                            source, earlier = homes[x]
                            inner = x in self._homes and source.kind != "node"
                            key = source, target, self.variable(x, source) if inner else ""
                            met[x] = transfers.get(key) or transfers.setdefault(key, Transfer(*key))
                            if earlier not in carriers:
                                apart = source.layer != target.layer  # the cards show that
                                carriers[earlier] = None if apart else carrier(earlier, run)
                            met[x].carriers[carriers[earlier]] = None
                        send(met[x].grads, x, node, local)
        return list(transfers.values())


@collector_paused()
def outline(graph: Graph) -> Outline:
    """The whole pass, by the lines of the model's own functions."""
    if graph.code is None or not graph.has_lines:
        raise ValueError(
            "this graph has no source lines: build it inside `with watch():`, "
            "or give its script to `microbp step` or `microbp draw`"
        )
    made_in = graph.code.made_in
    # A line that makes leaves and lets them go, as it does a row's inputs, is a step of the pass.
    passing = {leaf.origin for leaf in graph.dropped}
    weights = set(graph.weights) if graph.weights_rule.is_known else set()
    made = {x for x in graph.leaves if made_in[x.order] and x.origin in passing} - weights
    nodes = [node for node in graph.nodes if node.op or node in made]
    held = {x for x in graph.leaves if x in weights or (x not in made and not is_data(x))}
    return Outline(graph, splitting.grouped(Model(graph.code, nodes, held).parts(), MAX_LINES))


def _repeats(loop: Part) -> bool:
    return any(run and run.repeat for run in loop.runs) and len(loop.runs) > 1
