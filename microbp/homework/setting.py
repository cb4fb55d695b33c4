"""Sets each student a problem in which every slip would show.

A few trial problems, drawn from the seed alone, tell what this pattern allows. Each student's
numbers then come from the seed and their id, so the rest of the roster has no part in them.
"""

import math
import random
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import combinations
from typing import NamedTuple

from microbp import ops
from microbp.check.slips import SLIPS, wrong_passes
from microbp.graph import Graph, Node
from microbp.homework.dealing import Dealer
from microbp.homework.problem import Homework, Student, boxes_of, pattern_of
from microbp.support.text import listing

SMALLEST_VALUE = 0.05
SMALLEST_GRADIENT = 0.005  # it keeps two digits when it is rounded to four decimals
LARGEST = 1000.0
FLATTEST = 0.1  # a sigmoid or tanh with a smaller slope is saturated
APART = 0.03  # two answers that differ by this share are more than hand rounding apart

_TRIALS, _CHANGES, _DEALS = 12, 400, 40
_RIGHT = ("", "")  # stands for the right pass, beside each wrong one's (slip, variant)
_GRAVE = 100.0  # the cost of a 0, against the logarithm of how much too small a number is

Flaw = tuple[str, int]  # what is amiss, and at which node
Likeness = tuple[tuple[str, str], tuple[str, str]]  # two passes that give about the same answers


class Problems(NamedTuple):
    homework: Homework
    notes: list[str]  # what could not be avoided


def set_problems(
    graph: Graph,
    students: Sequence[Student],
    *,
    given: Collection[Node] = (),
    by_neuron: bool = False,
    notation: str = "lecture",
    lr: float | None = None,
    seed: int = 0,
) -> Problems:
    """Problems with the operations of `graph`, for these students."""
    pattern = pattern_of(graph)
    model = pattern.graph(leaf.value for leaf in graph.leaves)
    homework = Homework(
        pattern, boxes_of(model, by_neuron, notation, lr is not None), notation, lr, {}
    )
    setter = _Setter(homework, Dealer(graph, given), seed)
    notes = setter.notes(model)
    flawed, first = [], dict[tuple[float, ...], Student]()
    for student in students:
        numbers, sound = setter.problem(random.Random(f"{seed} for {student.id}"))
        homework.numbers[student] = numbers
        if not sound:
            flawed.append(student.id)
        if (twin := first.setdefault(tuple(numbers), student)) is not student:
            notes.append(f"{twin.id} and {student.id} have the same numbers, as there are few to "
                         "choose from: try another seed, or leave more numbers free")  # fmt: skip
    if flawed:
        notes.append(f"a slip may not show in the problem of {listing(flawed)}: try another seed")
    return Problems(homework, notes)


class _Setter:
    def __init__(self, homework: Homework, dealer: Dealer, seed: int) -> None:
        self.homework, self.dealer = homework, dealer
        self.values = [box.node for box in homework.boxes if box.kind == "value"]
        self.gradients = [box.node for box in homework.boxes if box.kind in ("delta", "gradient")]
        self.smallest = 0.0
        self.excused: set[Flaw] = set()
        rng = random.Random(f"{seed} for the trials")

        self.excused = set.intersection(*(set(self._search(rng)[1]) for _ in range(3)))
        if any(what == "undefined" for what, _ in self.excused):
            raise ValueError("no numbers were found for which every value and gradient is finite: "
                             "give some that work, and each student's are drawn near them")  # fmt: skip
        # Gradients shrink with depth, so a deep network cannot be held to the same floor.
        least = sorted(self._least(self._search(rng)[0]) for _ in range(4 * _TRIALS))
        self.smallest = min(SMALLEST_GRADIENT, least[len(least) * 3 // 4])

        trials = [self._likenesses(self._search(rng)[0]) for _ in range(_TRIALS)]
        self.applicable = {one for passes, _ in trials for one in passes}
        counts = Counter(pair for _, alike in trials for pair in alike)
        # Slips that are often alike are both named. It matters more that none looks right.
        self.tolerated = {
            pair for pair, n in counts.items() if n >= (_TRIALS if _RIGHT in pair else _TRIALS / 4)
        }

    def problem(self, rng: random.Random) -> tuple[list[float], bool]:
        """The numbers, and whether they are free of every flaw that could be avoided."""
        best: tuple[tuple[int, int], Graph] | None = None
        for deal in range(_DEALS):
            graph, flaws = self._search(rng)
            if any(what == "undefined" for what, _ in flaws):
                continue
            alike = self._likenesses(graph)[1] - self.tolerated
            hidden = sum(_RIGHT in pair for pair in alike)
            cost = len(flaws) + hidden, len(alike)
            if best is None or cost < best[0]:
                best = cost, graph
            if best[0] == (0, 0) or (not best[0][0] and deal >= 2):
                break
        if best is None:
            raise ValueError("no numbers were found for which every value and gradient is finite")
        return [leaf.value for leaf in best[1].leaves], not best[0][0]

    def _search(self, rng: random.Random) -> tuple[Graph, dict[Flaw, float]]:
        """Deal, then change one number at a time for as long as there are flaws."""
        numbers = self.dealer.deal(rng)
        flaws = self._flaws(graph := self.homework.pattern.graph(numbers))
        for _ in range(_CHANGES):
            if not flaws:
                break
            tried = self.dealer.changed(numbers, rng)
            theirs = self._flaws(other := self.homework.pattern.graph(tried))
            if sum(theirs.values()) <= sum(flaws.values()):
                numbers, graph, flaws = tried, other, theirs
        return graph, flaws

    def _flaws(self, graph: Graph) -> dict[Flaw, float]:
        flaws: dict[Flaw, float] = {}

        def hold(what: str, i: int, x: float, low: float) -> None:
            if not math.isfinite(x):
                flaws["undefined", i] = _GRAVE**2
            elif abs(x) < 1e-12:
                flaws[f"zero {what}", i] = _GRAVE
            elif not low <= abs(x) <= LARGEST:
                flaws[f"extreme {what}", i] = max(math.log(low / abs(x) or 1), 0) + max(
                    math.log(abs(x) / LARGEST), 0
                )

        for i in self.values:
            hold(
                "value",
                i,
                graph.nodes[i].value,
                SMALLEST_VALUE if i < len(graph.nodes) - 1 else 0.01,
            )
            if math.isclose(abs(graph.nodes[i].value), 1):
                flaws["one", i] = 1.0
        for i in self.gradients:
            hold("gradient", i, graph.nodes[i].grad or 0.0, self.smallest)
        for node in graph.operations:
            if node.op in (ops.sigmoid, ops.tanh):
                hold("slope", node.order, node.slopes[0] or 0.0, FLATTEST)
            elif node.at_corner:
                flaws["corner", node.order] = _GRAVE
        return {flaw: cost for flaw, cost in flaws.items() if flaw not in self.excused}

    def _least(self, graph: Graph) -> float:
        sizes = (abs(graph.nodes[i].grad or 0.0) for i in self.gradients)
        return min((size for size in sizes if size >= 1e-12), default=SMALLEST_GRADIENT)

    def _likenesses(self, graph: Graph) -> tuple[list[tuple[str, str]], set[Likeness]]:
        """The wrong passes that change an answer, and the pairs that rounding could confuse."""
        nodes = [graph.nodes[i] for i in self.gradients]
        answers = {_RIGHT: [node.grad or 0.0 for node in nodes]}
        for k, wrong in enumerate(wrong_passes(graph, lr=self.homework.lr)):
            numbers = [wrong.grads[node] for node in nodes]
            if not all(map(math.isclose, numbers, answers[_RIGHT])):
                answers.setdefault((wrong.slip.id, wrong.how), numbers)
        noise = 0.04 * self.smallest

        def are_alike(a: list[float], b: list[float]) -> bool:
            for x, y in zip(a, b):
                if not abs(x - y) <= APART * abs(x) + noise:
                    return False
            return True

        pairs = combinations(answers, 2)
        alike = {(a, b) for a, b in pairs if a[0] != b[0] and are_alike(answers[a], answers[b])}
        return list(answers)[1:], alike

    def notes(self, model: Graph) -> list[str]:
        def names(*kinds: str) -> str:
            nodes = sorted({i for what, i in self.excused if what in kinds})
            return listing([model.name(model.nodes[i], self.homework.notation) for i in nodes], 4)

        notes = []
        if zero := names("zero gradient"):
            notes.append(f"the gradient of {zero} is 0 in every problem, so no slip shows there")
        if flat := names("extreme slope", "zero slope"):
            notes.append(f"{flat} is saturated in every problem, so a slip may hardly show")
        if corner := names("corner"):
            notes.append(f"{corner} is at a corner in every problem, where it has no derivative")
        if any(node.op is ops.relu for node in model.operations) and not zero:
            notes.append("every ReLU is on, so that no gradient is 0; its slope of 1 may be left "
                         "out unnoticed")  # fmt: skip
        hidden = {wrong for right, wrong in self.tolerated if right == _RIGHT}
        shown = {slip for slip, _ in self.applicable - hidden}
        if lost := [slip for slip in SLIPS if slip in dict(hidden) and slip not in shown]:
            notes.append(f"{listing(lost)} changes the answers too little to tell from rounding")
        return notes
