"""Sets each student a problem in which every slip would show.

A few trial problems, drawn from the seed alone, tell what this pattern allows. Each student's
numbers then come from the seed and their id, so the rest of the roster has no part in them.
"""

import math
import random
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from microbp import ops
from microbp.check.slips import wrong_passes
from microbp.graph import Graph, Node
from microbp.homework.dealing import Dealer
from microbp.homework.flaws import FLOORS, Search
from microbp.homework.problem import Homework, Student, boxes_of, pattern_of
from microbp.support.text import listing

APART = 0.03  # two answers that differ by this share are more than hand rounding apart

_TRIALS, _DEALS = 12, 30

Variant = tuple[str, str]  # a slip's id, and how it is made
_RIGHT: Variant = ("", "")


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
    homework = Homework(pattern, boxes_of(model, by_neuron, notation, lr), notation, lr, {})
    setter = _Setter(homework, model, Dealer(graph, given), seed)
    notes, flawed, twins = list(setter.notes()), [], []
    first: dict[tuple[float, ...], Student] = {}
    for student in students:
        numbers, sound = setter.problem(random.Random(f"{seed} for {student.id}"))
        homework.numbers[student] = numbers
        if not sound:
            flawed.append(student.id)
        if (twin := first.setdefault(tuple(numbers), student)) is not student:
            twins.append(f"{student.id} has those of {twin.id}")
    if twins:
        notes.append(f"there are too few numbers to go round, and {listing(twins, 4)}: try another "
                     "seed, or leave more numbers free")  # fmt: skip
    if flawed:
        notes.append(f"a slip may not show in the problem of {listing(flawed)}: try another seed")
    return Problems(homework, notes)


class _Setter:
    def __init__(self, homework: Homework, model: Graph, dealer: Dealer, seed: int) -> None:
        self.homework, self.model = homework, model
        rng = random.Random(f"{seed} for the trials")
        self.search = Search(homework, model, dealer, rng)
        trials = [self._compare(self.search.run(rng)[0]) for _ in range(_TRIALS)]
        self.applicable = set.intersection(*(slips for slips, _ in trials))
        counts = Counter(pair for _, alike in trials for pair in alike)
        # Slips that are often alike are both named. It matters more that none looks right.
        self.tolerated = {
            pair
            for pair, n in counts.items()
            if n >= _TRIALS * (3 / 4 if _RIGHT in pair else 1 / 4)
        }

    def problem(self, rng: random.Random) -> tuple[list[float], bool]:
        """The numbers, and whether they are free of every flaw that could be avoided."""
        tried: list[tuple[tuple[float, int, int], Graph]] = []
        for deal in range(1, _DEALS + 1):
            graph, flaws = self.search.run(rng)
            slips, alike = self._compare(graph)
            alike -= self.tolerated
            hidden = len(self.applicable - slips) + sum(_RIGHT in pair for pair in alike)
            tried.append(((sum(flaws.values()), hidden, len(alike)), graph))
            (flawed, hidden, confused), best = min(tried, key=lambda one: one[0])
            if (not flawed and not hidden and not confused) or (
                deal > 3 and (flawed or not hidden)
            ):
                break
        if not all(math.isfinite(self.homework.judged(box, best)) for box in self.homework.boxes):
            raise ValueError("too few numbers give finite answers: give some that work, and each "
                             "student's are drawn near them")  # fmt: skip
        return [leaf.value for leaf in best.leaves], not flawed and not hidden

    def _compare(self, graph: Graph) -> tuple[set[str], set[tuple[Variant, Variant]]]:
        """The slips that change an answer, and the passes that rounding could confuse."""
        nodes = [graph.nodes[i] for i in self.search.gradients]
        answers = {_RIGHT: [node.grad or 0.0 for node in nodes]}
        for wrong in wrong_passes(graph, lr=self.homework.lr):
            numbers = [wrong.grads[node] for node in nodes]
            if not all(map(math.isclose, numbers, answers[_RIGHT])):
                answers.setdefault((wrong.slip.id, wrong.how), numbers)
        noise = 0.04 * self.search.floor("gradient")

        def are_alike(a: list[float], b: list[float]) -> bool:
            return all(abs(x - y) <= APART * abs(x) + noise for x, y in zip(a, b))

        pairs = combinations(answers, 2)
        alike = {(a, b) for a, b in pairs if a[0] != b[0] and are_alike(answers[a], answers[b])}
        return {slip for slip, _ in answers}, alike

    def notes(self) -> Iterator[str]:
        """What could not be avoided."""
        model, search = self.model, self.search

        def names(nodes: Iterable[Node]) -> str:
            return listing([model.name(node, self.homework.notation) for node in nodes], 4)

        def excused(problem: str, kind: str) -> str:
            found = sorted(flaw.node for flaw in search.excused if flaw[:2] == (problem, kind))
            return names(model.nodes[i] for i in found)

        if zero := excused("zero", "gradient"):
            yield f"a gradient of 0, where no slip shows, cannot be avoided: see {zero}"
        if search.floor("slope") < FLOORS["slope"] / 2 or excused("zero", "slope"):
            yield "the given numbers saturate an activation, so a slip may hardly show"
        if corner := excused("corner", "slope"):
            yield f"{corner} may be at a corner, where it has no derivative"
        kept = [x for i, x in enumerate(model.leaves) if i not in search.dealer.pools]
        if ones := names(x for x in kept if x.value == 1 and model.role(x) != "target"):
            yield f"a factor of 1 may be left out unnoticed: see {ones}"
        if any(node.op is ops.relu for node in model.operations) and not zero:
            yield "every ReLU is on, so that no gradient is 0; its g′ of 1 can be left out unseen"
        if hidden := sorted({wrong[0] for right, wrong in self.tolerated if right == _RIGHT}):
            hint = ". A larger step size would show the update" * ("updated-weights" in hidden)
            yield f"some forms of {listing(hidden)} may pass for rounding{hint}"
