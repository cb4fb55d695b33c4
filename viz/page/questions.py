"""The quiz's questions: each result, what else counts as right, and what each slip would give."""

from functools import cached_property
from math import isfinite
from typing import Any

from microbp.check.slips import SLIPS, Grads, WrongPass, wrong_answers, wrong_passes
from microbp.explain import Formula, Frame, Number, Quantity, Word, Writer
from microbp.graph import Node, Pass, notation_named
from microbp.support.text import figure
from viz.page import markup

MOST_ENTRIES = 4  # asked of one matrix
ROUND_OFF = 1e-14  # of the largest number in a line; a result below it may be given as 0
# The other slips are those of a program's loop, which the quiz's own order rules out.
BY_HAND = [name for name in SLIPS if name not in ("order", "revisit", "no-seed", "stale-gradient")]
OF_SLOPES = ("no-slope", "slope-of-output")


def slip_words() -> dict[str, dict[str, str]]:
    return {name: {"name": SLIPS[name].title, "advice": SLIPS[name].advice} for name in BY_HAND}


def _numbers(formula: Formula) -> list[Number]:
    return [part for part in formula.walk() if isinstance(part, Number)]


def _for_script(x: float) -> str:
    """JSON has no infinity and no NaN."""
    return repr(x).replace("inf", "Infinity").replace("nan", "NaN")


class Questions:
    """Of one pass. Unless it may `run_slips`, the only slip that it knows is a reversed sign."""

    def __init__(self, this: Pass, run_slips: bool) -> None:
        self.graph, self.update, self.run_slips = this.graph, this.update, run_slips

    @cached_property
    def _wrong(self) -> list[WrongPass]:
        lr = self.update.lr if self.update else None
        return list(wrong_passes(self.graph, BY_HAND, lr=lr)) if self.run_slips else []

    def given(self, frame: Frame, write: Writer) -> str:
        """The numbers that the frame's rules name, and that a picture of neurons does not show."""
        named = {str(x) for line in frame.lines if line.formula for x in line.formula.walk()
                 if isinstance(x, Word)}  # fmt: skip
        known = {str(write.name(t)): t.value for t in self._targets}
        if self.update:
            known |= {"η": self.update.lr, "α": self.update.momentum}
        return ", ".join(f"{n} = {figure(x, write.digits)}" for n, x in known.items() if n in named)

    @cached_property
    def _targets(self) -> list[Node]:
        return [leaf for leaf in self.graph.leaves if self.graph.role(leaf) == "target"][:100]

    def of(self, frame: Frame, notation: str) -> list[dict[str, Any]]:
        """`ask` is a question's place among the frame's asked numbers."""
        questions, place, moved = [], 0, set()
        for line in frame.lines:
            for clause in markup.clauses(line.formula) if line.formula else ():
                asked = [number for number in _numbers(clause) if number.asked]
                for i, number in enumerate(asked[:MOST_ENTRIES]):
                    kind, node = number.about or ("", None)
                    if kind == "change":
                        moved.add(node)
                    if kind != "new" or node not in moved:  # that is only the old weight plus Δw
                        questions.append({"ask": place + i, **self._ask(clause, number, notation)})
                place += len(asked)
        return questions

    def _ask(self, clause: Formula, number: Number, notation: str) -> dict[str, Any]:
        about, value = number.about, number.value
        base = about.node.value if about and about.kind == "new" else None
        shown = float(number.shown.replace("∞", "inf"))
        also = [] if shown == base else [shown]
        if base is None and abs(value) < ROUND_OFF * max(abs(x.value) for x in _numbers(clause)):
            also.append(0.0)
        right = value - (base or 0.0)
        slips = [(-right, "sign"), *(self._slips(about, right, notation) if about else [])]
        question = {
            "name": str(clause.parts[0] if clause.parts else clause),
            "html": f"<p>{markup.clause(clause)}</p>",
            "value": _for_script(value),
            "also": list(map(_for_script, also)),
            "slips": list(dict.fromkeys((f"{x:.4g}", name) for x, name in slips if isfinite(x))),
        }
        return question if base is None else question | {"base": _for_script(base)}

    def _slips(self, about: Quantity, right: float, notation: str) -> list[tuple[float, str]]:
        """What each slip makes of the number; or, for a new weight, of its change."""
        (kind, node), sign = about, notation_named(notation).sign

        def quantity(grads: Grads) -> float:
            if kind in ("change", "new"):
                assert self.update is not None
                return self.update.move(node, grads[node])
            if kind == "gradient":
                return grads[node]
            y = self.graph.neuron_of[node].y
            if kind == "slope":
                return grads[node] / grads[y] if grads[y] else right
            return sign * grads[y if kind == "error" else node]

        if kind == "value":
            return []
        passes = [p for p in self._wrong if kind != "slope" or p.slip.id in OF_SLOPES]
        return [(x, wrong.slip.id) for x, wrong in wrong_answers(passes, quantity, right)]
