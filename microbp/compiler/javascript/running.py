"""Runs printed programs in the JavaScript that Pyodide itself runs in."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from importlib.resources import files
from typing import Any

import numpy as np

from microbp.compiler.course import Checkpoint, Integers, Losses, Setup, Theta
from microbp.compiler.javascript.printing import clipping_source, program_source, update_source
from microbp.compiler.lower.passes import Passes
from microbp.compiler.samples import Array, Samples
from microbp.compiler.trace.listing import Trace
from microbp.support.operand import Rule


def _function(name: str, subject: str) -> Any:
    """runtime.js's function of that name, with the printed code as its first argument."""
    from pyodide.code import run_js  # type: ignore[import-not-found]

    runtime = files(__package__).joinpath("runtime.js").read_text("utf-8")
    return run_js(f"(() => {{\n{runtime}\nreturn fromPython({name}.bind(null, {subject}));\n}})()")


class Plan:
    def __init__(
        self, traces: tuple[Trace, ...], respect: str | None, dense: bool, older: Plan | None = None
    ) -> None:
        self.traces, self.respect, self.dense = traces, respect, dense
        self.passes: list[Passes] = list(older.passes) if older else []
        self.passes += [Passes(trace, respect, dense) for trace in traces[len(self.passes) :]]
        self.gated = any(passes.gated for passes in self.passes)
        self.cycles = max(50 + 4 * passes.scalars + 12 * passes.products for passes in self.passes)
        self._trainers: dict[Rule, Any] = {}

    @cached_property
    def evaluators(self) -> list[Any]:
        return [_function("evaluate", program_source(passes)) for passes in self.passes]

    def trainer(self, rule: Rule) -> Any:
        if rule not in self._trainers:
            programs = ", ".join(map(program_source, self.passes))
            rules = f"update: {update_source(rule)}, clipping: {clipping_source()}"
            self._trainers[rule] = _function("train", f"{{programs: [{programs}], {rules}}}")
        return self._trainers[rule]


def evaluate(
    plan: Plan, sources: Sequence[Array], fixed: Sequence[float], shape: int = 0
) -> list[Array]:
    """Each row's outputs; and then its gradient, if the plan has one."""
    data = np.hstack(sources)
    outputs = np.empty((len(data), len(plan.traces[shape].outputs)))
    gradients = np.empty(data.shape if plan.respect else 1)
    arrays = {
        "data": data,
        "w": np.array([*fixed, 0.0]),
        "outputs": outputs,
        "gradients": gradients,
    }
    plan.evaluators[shape](arrays, {"rows": len(data), "width": data.shape[1]})
    return [outputs, gradients] if plan.respect else [outputs]


class Runner:
    def run(
        self, setup: Setup, checkpoint: Checkpoint, updates: int, only: Integers | None
    ) -> tuple[Checkpoint, Losses]:
        """The next updates; or the next one, on `only` these rows."""
        course, (theta, done, loss) = setup.course, checkpoint
        if only is None:
            rows, first, per_epoch = course.rows_of(done, updates), done, course.per_epoch
            counts = np.arange(done, done + updates + 1, dtype=np.int64)
            sizes, epoch = np.diff(course.rows_before(counts)), course.samples.size
        else:
            rows, first, per_epoch, sizes, epoch = only, 0, 1, np.array([len(only)]), len(only)
        draws = setup.draws(
            rows, done + np.arange(updates, dtype=np.int64).repeat(sizes.astype(int))
        )
        numbers, sums = theta.numbers().copy(), np.zeros(updates)
        arrays = self._data(setup) | {
            "theta": numbers,
            "w": np.concatenate([numbers[0], setup.fixed]),
            "places": setup.places(rows).astype(np.int32, "C"),
            "ends": sizes.cumsum().astype(np.int32),
            "draws": np.append(draws, 0.0),
            "settings": np.array(setup.settings.numbers, float),
            "losses": sums,
        }
        job = {"first": first, "per_epoch": per_epoch, "rows": epoch, "loss": loss}
        job |= {"t": setup.earlier_updates + done + 1, "target": course.target}
        job |= {"clip_norm": setup.settings.clip_norm}
        widths = [sum(trace.widths) for trace in setup.plan.traces]
        facts = {"n": numbers.shape[1], "widths": widths, "drawn": draws.shape[1], "job": job}
        made = setup.plan.trainer(setup.settings.rule)(arrays, facts)

        epochs = []
        for k, of_update in enumerate(sums[:made].tolist(), first + 1):
            loss += of_update
            if k % per_epoch == 0:
                epochs.append(loss / epoch)
                loss = 0.0
        each = (sums / sizes)[:made] if course.each_update else None
        return Checkpoint(Theta(numbers), first + made, loss), Losses(epochs, each)

    def _data(self, setup: Setup) -> dict[str, Any]:
        shapes = [trace.widths for trace in setup.plan.traces]
        groups = setup.course.samples.groups
        return {f"data{shapes.index(group.widths)}": np.hstack(group.arrays) for group in groups}

    def release(self) -> None:
        """There is no machine to give back."""

    def mean_loss(
        self, plan: Plan, theta: Theta, fixed: Sequence[float], samples: Samples
    ) -> float:
        shapes, shared = [trace.widths for trace in plan.traces], [*theta.numbers()[0], *fixed]
        losses = (evaluate(plan, g.arrays, shared, shapes.index(g.widths)) for g in samples.groups)
        return float(sum(of_group.sum() for (of_group,) in losses)) / samples.size
