"""One `backward()` of another engine: what its nodes held before and after, and what went wrong."""

import math
import sys
import traceback
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from types import FrameType
from typing import Any

from microbp.backward import topological
from microbp.graph.engines.classes import gradient_in, number_in
from microbp.graph.engines.follower import Follower
from microbp.graph.engines.frames import Invocation, Place
from microbp.graph.engines.settle import Settler
from microbp.graph.engines.twins import Call, Twin, with_insides
from microbp.graph.graph import Graph
from microbp.graph.node import Node
from microbp.graph.rival import YOURS, Rival
from microbp.support.text import printable

MOST_WRITES = 4  # lines that are remembered for one node's `.grad`


@dataclass(frozen=True, eq=False)
class Evidence(Rival):
    """An engine's gradients of this pass alone, with all else that was seen of it."""

    twins: Mapping[Node, Twin] = field(default_factory=dict)
    before: Mapping[Twin, float] = field(default_factory=dict)  # earlier gradients that it added to
    preset: Mapping[Node, float] = field(default_factory=dict)  # such gradients, from no pass
    unused: Sequence[Twin] = ()  # operations of this forward pass that do not lead to its output
    outdated: frozenset[Node] = frozenset()  # leaves that changed since they got such a gradient
    wrong_values: Mapping[Node, float] = field(default_factory=dict)  # with the right results
    changed: Sequence[Node] = ()  # leaves whose `.data` was set between their use and this pass
    cut: Mapping[Node, Call] = field(default_factory=dict)  # leaves made from a node's number
    writes: Mapping[Node, list[Place]] = field(default_factory=dict)  # the lines that set `.grad`
    backward: Place | None = None
    failure: str = ""  # why backward() did not finish
    number: int = 1  # which of the script's passes it is
    ok: bool = False  # the verdict, once it has been examined


class TheirPass:
    """Make it as the engine's `backward()` starts, and call `end` when that is over."""

    def __init__(self, follower: Follower, output: Twin, frame: FrameType) -> None:
        self.follower, self.output = follower, output
        self._place = Place(frame.f_code.co_filename, frame.f_code.co_firstlineno)
        self._seed = _seed(output, frame)
        self._twins = with_insides(output)
        self._before = {x: g for x, g in self._gradients().items() if g and x is not output}
        self._writes: dict[int, list[Place]] = defaultdict(list)
        self._listening = ExitStack()
        self._listening.enter_context(follower.classes.listening("__setattr__", self._on_write))

    def _gradients(self) -> dict[Twin, float]:
        """A node that does not ask for a gradient has none to compare."""
        unreadable = self.follower.twins.unreadable
        nodes = (x for x in self._twins if x.node is not None and x not in unreadable)
        grads = ((x, gradient_in(x.node)) for x in nodes if getattr(x.node, "requires_grad", True))
        return {x: grad for x, grad in grads if grad is not None}

    def _on_write(self, node: Any, name: str) -> None:
        if name == "grad" and len(places := self._writes[id(node)]) < MOST_WRITES:
            writer = sys._getframe(2)
            if (place := Place(writer.f_code.co_filename, writer.f_lineno)) not in places:
                places.append(place)

    def end(self, error: BaseException | None) -> None:
        self._listening.close()
        self.error: BaseException | None = error
        self._after = {} if error else self._gradients()

    @property
    def meets_nan(self) -> bool:
        return any(map(math.isnan, [self.output.data, *self._after.values()]))

    def graph(self, freeze: Callable[[Twin], Graph]) -> Graph:
        """The right pass, with the engine's as its rival."""
        self._refuse_unreadable()
        settler = Settler()
        twins = settler.behind(self.output)
        if not settler.by_hand:
            settler.settle(twins)
        for twin in twins:
            labels = (getattr(twin.node, name, None) for name in ("label", "name"))
            twin.label = next((x for x in labels if isinstance(x, str) and x), None)
        if settler.by_hand:
            raise _made_by_hand(settler.by_hand[0], freeze)
        graph = freeze(self.output)
        if _is_plain_network(graph):
            for w in graph.weights:  # without a label, it gets the textbook's name
                twins[w.order].label, twins[w.order].role = "", "weight"
            graph = freeze(self.output)
        nodes = dict(zip(twins, graph.nodes, strict=True))
        doubts = {nodes[x]: doubt for x, doubt in settler.doubts.items()}
        grads, before = self._of_this_pass(nodes, doubts)
        held = [x for x in twins if x in before and x.op is None]
        earlier_passes = self.follower.twins.passes
        evidence = Evidence(
            YOURS, grads,
            doubts=doubts,
            twins={node: twin for twin, node in nodes.items()},
            before=before,
            preset={nodes[x]: g for x, g in self._before.items() if x in nodes and x not in before},
            unused=self._unused(),
            outdated=frozenset(nodes[x] for x in held if x.moved_after == earlier_passes),
            wrong_values={nodes[x]: right for x, right in settler.wrong_values.items()},
            changed=_changed(nodes),
            cut={nodes[x]: call for x, call in settler.cut},
            writes={nodes[x]: self._writes.get(id(x.node), []) for x in twins},
            backward=self._place,
            failure=_failure(self.error, graph) if self.error else "",
            number=earlier_passes + 1,
        )  # fmt: skip
        stale = frozenset(nodes[x] for x in held)
        return replace(graph, rival=evidence, stale=stale, steering=self._steering(nodes))

    def _unused(self) -> list[Twin]:
        used, times = set(self._twins), range(self.follower.last_pass, self.output.order)
        return [x for x in self.follower.twins if x.call and x.order in times and x not in used]

    def _refuse_unreadable(self) -> None:
        for twin in self._twins:
            if twin in self.follower.twins.unreadable:
                data = self.follower.twins.unreadable[twin]
                what = f"of type {type(data).__name__}"
                if hasattr(data, "shape"):
                    what = f"an array of shape {tuple(data.shape)}"
                raise ValueError(
                    f"the .data of a {twin.kind.__name__} in this graph is {what}. "
                    "microbp follows only scalar engines, whose .data is one real number"
                )

    def _of_this_pass(
        self, nodes: dict[Twin, Node], doubts: dict[Node, float]
    ) -> tuple[dict[Node, float], dict[Twin, float]]:
        """The gradients without what the leaves held before; and what was held, if it counts."""
        after = {nodes[x]: grad for x, grad in self._after.items() if x in nodes}
        order = list(nodes.values())
        before = {x: grad for x, grad in self._before.items() if x.order < self.follower.last_pass}
        alone = dict(after)
        for twin, held in before.items():
            if twin in nodes and (node := nodes[twin]) in after and node.op is None:
                right = self._seed * (node.grad or 0.0)
                lost = math.isclose(after[node], held + right, rel_tol=1e-12)  # to rounding
                alone[node] = right if lost else after[node] - held

        def scaled(grads: dict[Node, float]) -> dict[Node, float]:
            return {node: grad / self._seed for node, grad in grads.items()}

        def misses(grads: dict[Node, float]) -> int:
            return len(Rival(YOURS, scaled(grads), doubts=doubts).disagreements(order))

        if before and misses(after) < misses(alone):  # the engine clears them by itself
            alone, before = after, {}
        leaves = {node: grad for node, grad in alone.items() if node.op is None}
        for node in _not_kept(alone, order[-1], leaves_right=not misses(leaves)):
            del alone[node]
        return scaled(alone), before

    def _steering(self, nodes: dict[Twin, Node]) -> frozenset[Node]:
        """The nodes whose numbers the script computed with, or branched on, outside the graph."""
        found: set[Node] = set()
        aside = []
        for twin, number, time, chooses in self.follower.readings:
            if chooses or time < self.output.order:
                if twin not in nodes:
                    aside += [twin] if twin.order > self.follower.last_pass else []
                elif twin.op is not None or number == nodes[twin].value:
                    found.add(nodes[twin])
        behind: list[Any] = topological(*aside, stop=nodes.__contains__)
        return frozenset(found | {nodes[x] for x in behind if x in nodes})


def _is_plain_network(graph: Graph) -> bool:
    """Whether all the weights are neurons', with names like model.layers[0].neurons[1].w[2]."""
    if not graph.weights or any(str(w.label).count(".") < 3 for w in graph.weights):
        return False
    return {w for unit in graph.neurons for w in unit.parameters}.issuperset(graph.weights)


def _changed(nodes: dict[Twin, Node]) -> list[Node]:
    leaves = [x for x in nodes if x.op is None and x.node is not None]
    return [nodes[x] for x in leaves if repr(number_in(x.node.data)) != repr(nodes[x].value)]


def _seed(output: Twin, frame: FrameType) -> float:
    """The g of `backward(g)`, by which all the gradients are multiplied."""
    arguments = Invocation.of(frame).arguments()[0]
    defaults = getattr(getattr(output.kind, "backward", None), "__defaults__", None) or ()
    if len(arguments) != 2 or isinstance(arguments[1], bool):
        return 1.0
    given = number_in(arguments[1])
    return given if given and given not in map(number_in, defaults) else 1.0


def _not_kept(grads: Mapping[Node, float], output: Node, leaves_right: bool) -> list[Node]:
    """An engine may hold inner nodes' gradients elsewhere, and give only the leaves theirs."""
    inner = [node for node in grads if node.op is not None and node is not output]
    if not any(grads.values()) and not leaves_right:
        return []
    unseeded = [output] if grads.get(output) == 0 else []
    if any(grads[node] for node in inner):
        return unseeded
    beyond = any(grad and node not in (output, *output.inputs) for node, grad in grads.items())
    return [*unseeded, *inner] if beyond or unseeded or leaves_right else []


def _made_by_hand(twin: Twin, freeze: Callable[[Twin], Graph]) -> ValueError:
    twin.operands = ()
    origin = freeze(twin).output.origin
    return ValueError(
        f"a {twin.kind.__name__} is given its number and its inputs by hand [{origin}], so what it "
        "computes cannot be seen. Make it in a method or a function that takes those inputs"
    )


def _failure(error: BaseException, graph: Graph) -> str:
    if isinstance(error, RecursionError):
        depth: dict[Node, int] = {}
        for node in graph.nodes:
            depth[node] = max((depth[x] + 1 for x in node.inputs), default=0)
        return (
            f"Your backward() ran out of Python's stack, on a graph {depth[graph.output]:,} "
            "operations deep. A search that recurses needs a call for each: keep the nodes to "
            "visit in a list of your own, or raise the limit with sys.setrecursionlimit."
        )
    frames = traceback.extract_tb(error.__traceback__)
    own = [f for f in frames if f.name != "announce" and "-packages" not in f.filename] or frames
    where = Place(own[-1].filename, own[-1].lineno or 0)
    what = f"{type(error).__name__}: {error}".removesuffix(": ")
    return f"Your backward() raised {printable(what)} [{where}]."
