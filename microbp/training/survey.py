"""How each layer fared through a recorded run: its gradient, its flat units and its weights."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from microbp import ops
from microbp.compiler import Array
from microbp.compiler.functions import Compiled
from microbp.compiler.trace.listing import Ref
from microbp.graph import snapshot
from microbp.training.moment import Moment
from microbp.training.recording import Recording

POINTS, ROWS = 150, 256  # the moments and the rows that are measured
FLAT = 0.1  # a unit is saturated where its slope is below this share of its steepest
_SATURATING = (ops.sigmoid, ops.tanh)


@dataclass
class Part:
    """A layer of neurons; or, in a model that has none, the weights of one name."""

    name: str
    weights: list[int] = field(default_factory=list)  # positions among the optimizer's
    activation: ops.Op | None = None
    sums: dict[Any, list[Ref]] = field(default_factory=dict)  # each neuron's s, for each firing


class Survey:
    """Measures moments of one run, always on the same rows."""

    def __init__(self, recording: Recording, most_rows: int = ROWS) -> None:
        self.recording, start = recording, recording.at(0)
        samples = start.setup.course.samples
        group = max(samples.groups, key=lambda group: len(group.rows))
        chosen = np.arange(len(group.rows))
        if len(chosen) > most_rows:
            chosen = np.sort(np.random.default_rng(0).choice(len(chosen), most_rows, replace=False))
        self.rows = np.array([group.rows[i] for i in chosen.tolist()], np.int64)
        self.has_all_rows = len(self.rows) == samples.size
        self.parts = _parts(start, int(self.rows[0]))
        self._shape = start.setup.places(self.rows)[0, 0]
        self._trace = start.setup.plan.traces[self._shape]

    def updates(self, logarithmic: bool = False) -> list[int]:
        """Evenly spread along such an axis, from the start to the end."""
        last = self.recording.updates
        spread = np.geomspace(1, last, POINTS) if logarithmic else np.linspace(0, last, POINTS)
        return np.unique(spread.round()).astype(int).tolist()

    def gradient_sizes(self, moment: Moment) -> list[float]:
        """For each part, the root mean square of its weights' gradients."""
        gradient = moment.trainer.gradient(self.rows)
        return [np.hypot.reduce(gradient[p.weights]) / len(p.weights) ** 0.5 for p in self.parts]

    def loss_and_flat_shares(self, moment: Moment) -> tuple[float, list[float]]:
        """The mean loss. And for each part, the share of its units that are saturated on an
        average row, or that are dead on all of them: NaN if its activation does neither.
        """
        trace = moment.setup.plan.traces[self._shape]
        if trace.operations != self._trace.operations:  # a hook has rewired the model
            return moment.values(trace.outputs, self.rows).mean(), [np.nan] * len(self.parts)
        refs = [ref for part in self.parts for sums in part.sums.values() for ref in sums]
        values = moment.values([*self._trace.outputs, *refs], self.rows)
        of = dict(zip(refs, values.T[1:]))
        shares = [
            self._flat(part, [np.concatenate([of[s] for s in sums]) for sums in part.sums.values()])
            for part in self.parts
        ]
        return values[:, 0].mean(), shares

    def _flat(self, part: Part, sums: list[Array]) -> float:
        if part.activation is ops.relu:
            return float(np.mean([s.max() <= 0 for s in sums]))
        if part.activation not in _SATURATING:
            return np.nan
        points = np.concatenate([[0.0], *sums])[:, None]
        slopes = _compiled(part.activation).value_and_grad(points)[1][:, 0]
        return float(np.mean(slopes[1:] < FLAT * slopes[0]))


@cache
def _compiled(activation: ops.Op) -> Compiled:
    return Compiled(lambda s: activation(*s), 1)


def _parts(moment: Moment, row: int) -> list[Part]:
    shared = moment.leaves()
    trained = shared[: len(moment.weights)]
    made, loss = moment.nodes(row, shared)
    graph = snapshot(loss)
    ref_of = {graph.find(v): ref for ref, v in made.items() if type(v) is not float and v in graph}
    position = {graph.find(w): i for i, w in enumerate(trained) if w in graph}

    # A weight belongs with those of its name, or else with those of its layer.
    names: dict[int, str] = {}
    layers: dict[str, Part] = defaultdict(lambda: Part(""))
    for unit in graph.neurons:
        own = [position[w] for w in unit.parameters if w in position]
        for i in own:
            names.setdefault(i, _stem(trained[i].label) or f"layer {unit.layer + 1}")
        if own and unit.y.inputs == [unit.s]:
            part = layers[names[own[0]]]
            if part.activation in (None, unit.y.op):
                part.activation = unit.y.op
                part.sums.setdefault(unit.key, []).append(ref_of[unit.s])
    parts: dict[str, Part] = {}
    for i, w in enumerate(trained):
        name = names.get(i) or _stem(w.label) or ("other weights" if names else "weights")
        part = parts.setdefault(name, layers[name])
        part.name = name
        part.weights.append(i)
    return list(parts.values())


def _stem(label: str | None) -> str:
    """W for W[3][5]. A lone weight's name makes no part."""
    return label.partition("[")[0] if label and "[" in label else ""
