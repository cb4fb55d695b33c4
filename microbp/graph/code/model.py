"""Which calls to show from the inside, so that the cards are the lines of the model itself.

A call is the model's own code if weights enter it in several places. One such as `linear` or
`softmax` is a building block, and stays part of the line that calls it.
"""

from collections import Counter
from collections.abc import Set
from itertools import chain, combinations

from microbp.graph.code import splitting
from microbp.graph.code.scopes import Code, Scope, Site
from microbp.graph.code.splitting import Part, Runs
from microbp.graph.node import Node

MAX_CARDS = 40  # the picture aims for no more
MIN_LINES = 4  # with fewer, the call that holds most of the nodes is opened, weights or not
MAX_LAYERS = 8  # that are shown one by one


class Model:
    def __init__(self, code: Code, nodes: list[Node], weights: Set[Node]) -> None:
        self.code, self.nodes, self.weights = code, nodes, weights
        self._users = {node for node in nodes if not weights.isdisjoint(node.operands)}
        # Scopes with the same sites on their stacks have one path.
        self._path: dict[Scope | None, int] = {None: -1}
        paths: dict[tuple[int, Site], int] = {}
        for scope in code.scopes:
            self._path[scope] = paths.setdefault((self._path[scope.parent], scope.site), len(paths))
        self._callers = Counter(site.function for site in {site for _, site in paths})

    def parts(self) -> list[Part]:
        parts = splitting.lines(self.code, {None: self.nodes})
        tried: set[Part] = set()
        while len(parts) < 2 * MAX_CARDS and (todo := [p for p in parts if p not in tried]):
            part = max(todo, key=lambda part: (part.kind != "loop", len(part.nodes)))
            tried.add(part)
            lines = sum(p.kind != "loop" for p in parts)
            if part.kind == "loop":
                opened = self._with_layers(parts, part)
            elif inside := self._opened(part, lines < MIN_LINES):
                opened = [*chain(*(inside if p is part else [p] for p in parts))]
                tried.update(p for p in inside if p.site is part.site)
            else:
                continue
            # However long the model's own function is, it says more than the few lines around it.
            is_main = part.kind != "loop" and lines < 2 * MIN_LINES and self._is_most(part)
            if is_main or self._cards(opened) <= max(MAX_CARDS, self._cards(parts)):
                parts = opened
        return parts

    def _is_most(self, part: Part) -> bool:
        return 2 * len(part.nodes) > len(self.nodes)

    def _cards(self, parts: list[Part]) -> int:
        """A line that uses weights has a card for them beside it."""
        return sum(2 - self._users.isdisjoint(p.nodes) for p in parts if p.kind != "loop")

    def _opened(self, line: Part, too_few: bool) -> list[Part]:
        if line.kind != "line":
            return []
        calls = splitting.calls(self.code, line)
        chosen = [call for call in calls if self._is_model(call, too_few)]
        if not chosen:
            return []
        parts = []
        for piece in splitting.pieces(line, calls[: calls.index(chosen[-1]) + 1]):
            parts += splitting.lines(self.code, piece.runs) if piece in chosen else [piece]
        return parts

    def _is_model(self, call: Part, too_few: bool) -> bool:
        assert call.scope is not None
        function, around = call.scope.site.function, call.scope.stack()[:-1]
        if any(scope.site.function == function for scope in around):  # it is recursive
            return False
        if too_few and self._is_most(call):
            return True
        users = [node for node in call.nodes if node in self._users]
        entries = len({self._path[self.code.made_in[node.order]] for node in users})
        # Two entries may be just a weight and a bias, in a block that is used all over.
        if entries > 2 or (entries == 2 and self._callers[function] == 1):
            return True
        scope = self.code.made_in[users[0].order] if users else None
        return scope is not None and self._has_layers(call.runs, scope.stack()[len(around) + 1 :])

    def _has_layers(self, runs: Runs, way: list[Scope]) -> bool:
        while way and way[-1].site.kind != "loop":
            way.pop()
        for scope in way:
            runs = splitting.split(self.code, runs)[0][scope.site]
            if scope.site.kind == "loop" and self._layers(Part("loop", "", runs, scope.site)):
                return True
        return False

    def _layers(self, loop: Part) -> list[Part]:
        """Its repeats, if each has weights of its own and hands several nodes to the next."""
        layers = splitting.by_repeat(loop).get(loop.scope, []) if loop.scope else []
        if not 2 <= len(layers) <= MAX_LAYERS:
            return []
        used = [set(chain(*(node.operands for node in layer.nodes))) for layer in layers]
        weights = [inputs & self.weights for inputs in used]
        if not all(weights) or any(a & b for a, b in combinations(weights, 2)):
            return []
        return layers if len(used[1].intersection(layers[0].nodes)) > len(layers[0].runs) else []

    def _with_layers(self, parts: list[Part], loop: Part) -> list[Part]:
        """The parts, with those in the loop given once for each layer."""
        if not (layers := self._layers(loop)):
            return parts
        within = set(loop.nodes)
        body = [part for part in parts if part is not loop and within.issuperset(part.nodes)]
        start = parts.index(loop) + 1
        body = [part for part in body if parts.index(part) >= start]
        unrolled = []
        for layer in layers:
            own = set(layer.nodes)
            for part in body:
                if runs := {run: nodes for run, nodes in part.runs.items() if nodes[0] in own}:
                    name = ", ".join(filter(None, [layer.title, part.layer]))
                    unrolled.append(Part(part.kind, part.title, runs, part.site, layer=name))
        return [*parts[:start], *unrolled, *(p for p in parts[start:] if p not in body)]
