"""A network as the lab's fields describe it, and its run, which goes on a little at a time."""

import re
import time
from array import array
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from microbp import MLP, SGD, fit
from microbp.data.problems import PROBLEMS, Problem
from microbp.data.toys import TOYS
from microbp.nn import ACTIVATIONS, LOSSES
from microbp.support.text import counted, narrow
from microbp.tables.pasted import pasted_numbers
from viz.lab.fields import Fields, Mistake, blaming

TASKS = PROBLEMS | TOYS
STARTS: dict[str, Callable[[float], float]] = {  # each makes a first weight from the usual one
    "random": lambda w: w,
    "equal": lambda w: 0.5,
    "large": lambda w: 20 * w,
}
MAX_WEIGHTS, MAX_LAYERS, MAX_ROWS, MAX_EPOCHS = 2000, 12, 2000, 1_000_000
# These change what is shown of a run, or how far it goes, and not the run itself.
_OF_THE_VIEW = re.compile(r"kind|notation|formula|epochs|(let|x|t)\..*")


def identity(fields: Fields) -> frozenset[tuple[str, str]]:
    """Equal for two set-ups that give the same run."""
    return frozenset(item for item in fields.texts.items() if not _OF_THE_VIEW.fullmatch(item[0]))


class Experiment:
    def __init__(self, fields: Fields) -> None:
        sizes, seed = _sizes(fields), fields.whole("seed", 0, 10**9)
        self.problem = problem = _problem(fields, sizes)
        loss = fields.choice("loss", LOSSES)
        output = fields.choice("output", ACTIVATIONS) if loss == "squared_error" else "linear"
        bias = fields.choice("biases", ("yes", "no")) == "yes"
        self.net = net = MLP(sizes, fields.choice("activation", ACTIVATIONS), output, bias, seed)
        self.loss = LOSSES[loss]

        params, start = net.parameters(), STARTS[fields.choice("start", STARTS)]
        edited = fields.edited("weight.", len(params), "weight")
        for i, w in enumerate(params):
            w.data = edited.get(i, start(w.data))
        self.lr, self.momentum = fields.lr(), fields.number("momentum", "α")
        if not 0 <= self.momentum < 1:
            raise Mistake("momentum", "α must be at least 0, and below 1")
        batch = 1 if fields.choice("mode", ("pattern", "batch")) == "pattern" else None
        optimizer, X, T = SGD(params, self.lr, self.momentum), problem.X, problem.T
        with blaming("loss"):  # no epoch is made yet: the recording goes on from here
            history = fit(
                net,
                X,
                T,
                optimizer,
                loss=self.loss,
                epochs=0,
                batch_size=batch,
                seed=seed,
                record=True,
            )
        self.recording, self.per_epoch = history.recorded(), history.updates_per_epoch
        self.survey = history.survey()
        self.losses = array("d", [self.recording.at(0).mean_loss()])  # and then each epoch's
        self.diverged = False
        self._pace = 1  # updates that are known to take less than a slice of time

    def reach(self, update: int, seconds: float) -> None:
        """Train towards this update, for about so long at most."""
        deadline = time.monotonic() + seconds
        while not self.diverged and (left := update - self.recording.updates) > 0:
            before = time.monotonic()
            losses = self.recording.go_on(min(left, self._pace))
            self.diverged = losses is None
            self.losses.extend(losses or ())
            if (now := time.monotonic()) - before < seconds / 4 and left >= self._pace:
                self._pace *= 4
            if now > deadline:
                break

    def set_weights(self, weights: Any) -> None:
        """The recording has its own, so the network's are free to show any moment."""
        for w, number in zip(self.net.parameters(), weights.tolist(), strict=True):
            w.data = number


def _sizes(fields: Fields) -> list[int]:
    text = narrow(fields.texts["sizes"]).strip(" []()")
    if not re.fullmatch(r"[0-9]{1,9}([-–−, x×]+[0-9]{1,9})+", text):
        raise Mistake("sizes", "write each layer's size, from the inputs on, as in 2-4-1")
    sizes = list(map(int, re.findall("[0-9]+", text)))
    if not min(sizes):
        raise Mistake("sizes", "a layer needs at least one unit")
    if len(sizes) - 1 > MAX_LAYERS:
        raise Mistake("sizes", f"the lab takes at most {MAX_LAYERS} layers after the inputs")
    if (count := sum((n + 1) * m for n, m in pairwise(sizes))) > MAX_WEIGHTS:
        raise Mistake("sizes", f"that is {count:,} weights, and the lab takes {MAX_WEIGHTS:,}")
    return sizes


def _problem(fields: Fields, sizes: list[int]) -> Problem:
    inputs, outputs = sizes[0], sizes[-1]
    if (task := fields.choice("task", [*TASKS, "pasted"])) != "pasted":
        if (inputs, outputs) != (2, 1):
            raise Mistake("sizes", "this task has 2 inputs and 1 output, so write 2-…-1")
        return TASKS[task]()
    with blaming("rows"):
        rows = np.array(pasted_numbers(fields.texts["rows"], MAX_ROWS))
    X, T = rows[:, :inputs], rows[:, inputs:]
    if T.shape[1] == 1 < outputs and np.isin(T, range(outputs)).all():
        T = np.eye(outputs)[T[:, 0].astype(int)]
    if T.shape[1] != outputs:
        classes = f", or one class from 0 to {outputs - 1}" * (outputs > 1)
        needs = f"{counted(inputs, 'input')} and then {counted(outputs, 'target')}{classes}"
        has = counted(rows.shape[1], "number")
        raise Mistake("rows", f"each row has {has}, but these sizes need {needs}")
    return Problem(sizes, X.tolist(), T.tolist(), tolerance=0)
