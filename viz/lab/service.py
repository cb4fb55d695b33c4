"""Answers the page. Each request holds the whole set-up, so that none depends on an earlier one."""

import json
import math
from collections.abc import Iterable
from typing import Any

from microbp import Value, snapshot
from microbp.graph import NOTATIONS, Graph, Node, Pass, update
from microbp.graph.formula import read_formula
from microbp.nn import ACTIVATIONS, LOSSES
from microbp.support.arguments import whole
from microbp.support.text import counted, figure
from viz.diagram.draw import Diagram, draw
from viz.diagram.shapes import compose
from viz.diagram.style import THEMES
from viz.diagram.svg import to_svg
from viz.lab import charts
from viz.lab.experiment import MAX_EPOCHS, STARTS, TASKS, Experiment, identity
from viz.lab.fields import DEFAULTS, USUAL_VALUES, Fields, Mistake, blaming
from viz.lab.lessons import LESSONS
from viz.page import page_of
from viz.page.data import COLOURS

SLICE = 0.06  # seconds of training in one answer
KEPT = 6  # experiments
BATCH_SHOWN = 8  # rows; of a larger batch, one row's pass is stepped through


class Lab:
    def __init__(self) -> None:
        self._experiments: dict[object, Experiment] = {}

    def answer(self, text: str) -> str:
        """From a request in JSON to its answer."""
        try:
            with blaming(""):
                answer = self._answer(json.loads(text))
        except Mistake as mistake:
            answer = {"mistake": {"field": mistake.field, "message": str(mistake)}}
        return json.dumps(answer, allow_nan=False)

    def _answer(self, request: Any) -> dict[str, Any]:
        match request:
            case {"ask": "catalogue"}:
                return _catalogue()
            case {"ask": "show" | "step" as ask, "fields": given}:
                fields = Fields(given)
            case _:
                raise ValueError("the lab does not understand this request")
        if fields.choice("kind", ("network", "formula")) == "formula":
            formula = _Formula(fields)
            return formula.shown() if ask == "show" else formula.stepped()
        wanted = whole("the update", request.get("update", 0), 0)
        run = _Run(fields, self._experiment(fields), wanted, bool(request.get("playing")))
        if ask == "step":
            return run.stepped()
        shown = run.shown(with_weights=bool(request.get("weights")))
        if "against" in request:  # a lesson's other run, which keeps up with this one
            other = self._experiment(Fields(request["against"]))
            other.reach(run.epochs_done * other.per_epoch, SLICE)
            shown["against"] = charts.error_curve(other) | {"diverged": other.diverged}
            shown["behind"] |= not other.diverged and len(other.losses) <= run.epochs_done
        return shown

    def _experiment(self, fields: Fields) -> Experiment:
        experiment = self._experiments.pop(key := identity(fields), None) or Experiment(fields)
        self._experiments = dict([*self._experiments.items(), (key, experiment)][-KEPT:])
        return experiment


def _catalogue() -> dict[str, Any]:
    sizes = {name: "-".join(map(str, task().sizes)) for name, task in TASKS.items()}
    choices = {"activation": ACTIVATIONS, "output": ACTIVATIONS, "loss": LOSSES, "start": STARTS}
    return {
        "defaults": DEFAULTS,
        "sizes": sizes,
        "choices": {field: list(names) for field, names in choices.items()},
        "lessons": {name: lesson._asdict() for name, lesson in LESSONS.items()},
        "themes": THEMES,
        "mostEpochs": MAX_EPOCHS,
    }


def _picture(diagram: Diagram) -> dict[str, Any]:
    """The page sets the legend itself, at a size that does not shrink with the picture."""
    svg = to_svg(compose(diagram.figure, legend=False), COLOURS)
    return {"svg": svg, "measure": diagram.figure.measure, "notes": diagram.figure.notes}


def _editable(field: str, graph: Graph, leaf: Node, notation: str) -> dict[str, Any]:
    name = graph.names(notation)[leaf]
    return {"field": field, "name": [name.base, name.sub, name.raised], "value": repr(leaf.value)}


def _page(one: Pass, notation: str, view: str, title: str) -> dict[str, Any]:
    return {"html": page_of([one], notation, view).html, "title": title}


class _Formula:
    def __init__(self, fields: Fields) -> None:
        self.notation, self.lr = fields.choice("notation", NOTATIONS), fields.lr()
        with blaming("formula"):
            leaves = snapshot(read_formula(fields.texts["formula"], {}, symbolic=True)).leaves
            names = [leaf.label for leaf in leaves if leaf.label and math.isnan(leaf.value)]
            values = {x: fields.number(f"let.{x}", x, USUAL_VALUES.get(x, 1.0)) for x in names}
            self.graph = snapshot(read_formula(fields.texts["formula"], values, symbolic=True))
        self.leaves = [leaf for leaf in self.graph.leaves if leaf.label in values]

    def shown(self) -> dict[str, Any]:
        graph, notation = self.graph, self.notation
        with blaming("formula"):
            picture = _picture(draw(graph, notation=notation))
        inputs = [_editable(f"let.{leaf.label}", graph, leaf, notation) for leaf in self.leaves]
        return {"picture": picture, "inputs": inputs}

    def stepped(self) -> dict[str, Any]:
        step = update(self.graph, self.lr) if self.graph.weights else None
        with blaming("formula"):
            return _page(Pass(self.graph, step), self.notation, "nodes", "The formula's pass")


class _Run:
    """An experiment at the update that was asked for, or as near as it has come."""

    def __init__(self, fields: Fields, experiment: Experiment, wanted: int, playing: bool) -> None:
        self.experiment, self.notation = experiment, fields.choice("notation", NOTATIONS)
        self.last = fields.whole("epochs", 1, MAX_EPOCHS) * experiment.per_epoch
        experiment.reach(wanted := min(wanted, self.last), SLICE)
        self.reached = min(experiment.recording.updates, self.last)
        self.behind = self.reached < wanted and not experiment.diverged
        self.epochs_done = self.reached // experiment.per_epoch
        self.moment = moment = experiment.recording.at(min(wanted, self.reached))
        self.at_fault = experiment.diverged and moment.updates == experiment.recording.updates
        experiment.set_weights(moment.weights)

        self.row = int(moment.rows[0])
        if self.at_fault:
            self.row = moment.trainer.failing_row()
        elif playing:  # a different row in each picture would only flicker
            self.row = 0
        x, t = experiment.problem.X[self.row], experiment.problem.T[self.row]
        edits = fields.edited("x.", len(x), "input"), fields.edited("t.", len(t), "target")
        self.edited = any(edits)
        self.x, self.t = (
            [Value(edited.get(i, number), role=role) for i, number in enumerate(numbers)]
            for edited, numbers, role in zip(edits, (x, t), ("input", "target"), strict=True)
        )
        with blaming("t.0"):
            self.graph = snapshot(experiment.loss(experiment.net(self.x), self.t))

    def shown(self, with_weights: bool) -> dict[str, Any]:
        experiment, moment = self.experiment, self.moment
        return {
            "update": moment.updates,
            "reached": self.reached,
            "last": self.last,
            "perEpoch": experiment.per_epoch,
            "behind": self.behind,
            "fault": self._fault() if self.at_fault else "",
            "loss": figure(moment.mean_loss()),
            "caption": self._whose(),
            "picture": _picture(draw(experiment.net, self.graph, notation=self.notation, digits=3)),
            "inputs": self._fields("x", self.x) + self._fields("t", self.t),
            "weights": self._fields("weight", experiment.net.parameters()) if with_weights else [],
            "curve": charts.error_curve(experiment),
            "outputs": charts.outputs(experiment),
            "layers": charts.layers(experiment, moment),
        }

    def _fields(self, prefix: str, values: Iterable[Value]) -> list[dict[str, Any]]:
        leaves = map(self.graph.find, values)
        return [
            _editable(f"{prefix}.{i}", self.graph, leaf, self.notation)
            for i, leaf in enumerate(leaves)
        ]

    def _whose(self) -> str:
        if self.edited:
            return "Your own row"
        batch = len(self.moment.rows)
        if self.row not in self.moment.rows:
            return f"Row {self.row + 1}"
        share = f", one of the {batch:,} in" if batch > 1 else ", which makes"
        return f"Row {self.row + 1}{share} update {self.moment.updates + 1:,}"

    def _fault(self) -> str:
        return (
            f"Training stopped at update {self.moment.updates + 1:,}: row {self.row + 1} would "
            "give an infinity or a NaN. Step into it to see how, or try a smaller η."
        )

    def stepped(self) -> dict[str, Any]:
        experiment, moment = self.experiment, self.moment
        number, batch = moment.updates + 1, len(moment.rows)
        if self.edited or batch > BATCH_SHOWN:
            why = "Training does not use it" if self.edited else "The update takes the mean of all"
            return _page(
                Pass(self.graph, None), self.notation, "neurons", f"{self._whose()}. {why}"
            )
        graph = moment.graph()
        last_moves = dict(zip(graph.weights, moment.state[0].tolist())) if moment.state else {}
        step = update(graph, experiment.lr, experiment.momentum, last_moves, number)
        rows = f"row {self.row + 1}" if batch == 1 else counted(batch, "row")
        return _page(Pass(graph, step), self.notation, "neurons", f"Update {number:,}, on {rows}")
