"""What makes numbers unfit for work by hand, and the search for some that are fit."""

import math
import random
from collections import defaultdict
from statistics import median
from typing import NamedTuple

from microbp import ops
from microbp.graph import Graph
from microbp.homework.dealing import Dealer
from microbp.homework.problem import Homework

# The least size of each kind of number. A gradient of 0.005 keeps two digits at four decimals, and
# a sigmoid or tanh with a slope under 0.1 is saturated. The move is the largest Δw/w behind a
# hidden layer: if it is small, nobody can tell that the new weights were used too soon.
FLOORS = {"value": 0.05, "loss": 0.01, "gradient": 0.005, "slope": 0.1, "move": 0.07}
LARGEST = 1000.0

_ZERO = 1e-12
_GRAVE = 100.0  # the cost of a 0, beside the logarithm of how much too small a number is
_CHANGES, _FEW_CHANGES, _TRIALS = 150, 24, 7


class Flaw(NamedTuple):
    problem: str  # "undefined", "zero", "one" or "corner"; or else "small" or "large"
    kind: str  # of number
    node: int

    @property
    def of_degree(self) -> bool:
        return self.problem in ("small", "large")


class Search:
    """Trials find out what the pattern allows, since its given numbers or its depth may force a
    flaw. A floor that they do not reach quickly is lowered: pressing on would be slow, and would
    end in the same few problems for everybody.
    """

    def __init__(
        self, homework: Homework, model: Graph, dealer: Dealer, rng: random.Random
    ) -> None:
        self.homework, self.dealer = homework, dealer
        self.values = [box.node for box in homework.boxes if box.kind == "value"]
        self.gradients = [box.node for box in homework.boxes if box.kind in ("delta", "gradient")]
        later = {w for unit in model.neurons if unit.layer for w in unit.weights}
        self._later_weights = [w.order for w in model.weights if w in later]

        self.excused: set[Flaw] = set()
        self._slack: dict[tuple[str, str], float] = defaultdict(lambda: math.inf)
        left: list[dict[Flaw, float]] = []
        while len(left) < _TRIALS and (flaws := self.run(rng)[1]):
            left.append(flaws)
        if len(left) == _TRIALS:
            self.excused = {flaw for flaws in left for flaw in flaws if flaw.problem != "undefined"}
            if all(any(flaw.problem == "undefined" for flaw in flaws) for flaws in left):
                raise ValueError("no numbers were found for which every value and gradient is "
                                 "finite: give some that work, and each student's are drawn near "
                                 "them")  # fmt: skip
        self._slack = defaultdict(float)
        while self._relax([self.run(rng, _FEW_CHANGES)[1] for _ in range(_TRIALS)]):
            pass

    def floor(self, kind: str) -> float:
        return FLOORS[kind] * math.exp(-self._slack["small", kind])

    def _relax(self, trials: list[dict[Flaw, float]]) -> bool:
        """Give way on what most trials failed to reach, if they did."""
        misses: dict[tuple[str, str], list[float]] = defaultdict(list)
        failed = 0
        for flaws in trials:
            worst = sorted((cost, flaw[:2]) for flaw, cost in flaws.items() if flaw.of_degree)
            for key, cost in {key: cost for cost, key in worst}.items():
                misses[key].append(cost)
            failed += bool(worst)
        if 2 * failed < len(trials):
            return False
        key = max(misses, key=lambda key: len(misses[key]))
        self._slack[key] += max(0.2, median(misses[key]))
        return True

    def run(self, rng: random.Random, changes: int = _CHANGES) -> tuple[Graph, dict[Flaw, float]]:
        """Deal, then change one number at a time for as long as there are flaws."""
        numbers = self.dealer.deal(rng)
        flaws = self._flaws(graph := self.homework.pattern.graph(numbers))
        for _ in range(changes):
            if not flaws:
                break
            tried = self.dealer.changed(numbers, rng)
            theirs = self._flaws(other := self.homework.pattern.graph(tried))
            if sum(theirs.values()) <= sum(flaws.values()):
                numbers, graph, flaws = tried, other, theirs
        return graph, flaws

    def _flaws(self, graph: Graph) -> dict[Flaw, float]:
        """Each flaw, with its cost."""
        flaws: dict[Flaw, float] = {}

        def hold(kind: str, i: int, x: float | None) -> None:
            if not math.isfinite(size := abs(x or 0.0)):
                flaws[Flaw("undefined", kind, i)] = _GRAVE**2
            elif size < _ZERO:
                flaws[Flaw("zero", kind, i)] = _GRAVE
            elif not FLOORS[kind] <= size <= LARGEST:
                problem, ratio = max(("small", FLOORS[kind] / size), ("large", size / LARGEST),
                                     key=lambda pair: pair[1])  # fmt: skip
                if (cost := math.log(ratio) - self._slack[problem, kind]) > 0:
                    flaws[Flaw(problem, kind, i)] = cost

        for i in self.values:
            hold("loss" if graph.nodes[i] is graph.output else "value", i, graph.nodes[i].value)
            if math.isclose(abs(graph.nodes[i].value), 1):
                flaws[Flaw("one", "value", i)] = 1.0
        for i in self.gradients:
            hold("gradient", i, graph.nodes[i].grad)
        if self.homework.lr and (weights := [graph.nodes[i] for i in self._later_weights]):
            moves = [self.homework.lr * abs((w.grad or 0.0) / w.value) for w in weights if w.value]
            hold("move", weights[0].order, min(1.0, max(moves, default=1.0)))
        for node in graph.operations:
            if node.op in (ops.sigmoid, ops.tanh):
                hold("slope", node.order, node.slopes[0])
            elif node.at_corner:
                flaws[Flaw("corner", "slope", node.order)] = _GRAVE
        return {flaw: cost for flaw, cost in flaws.items() if flaw not in self.excused}
