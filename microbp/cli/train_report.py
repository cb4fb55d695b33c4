"""What `microbp train` says: how it read the data, what it trained, and how well that did."""

import math
import shutil
import sys
import textwrap
from dataclasses import asdict
from typing import Any

import numpy as np

from microbp.cli.recipes import Recipe, Run, mean_squared_error, scores
from microbp.cli.table_options import with_option
from microbp.cli.trials import Trial
from microbp.nn import MLP
from microbp.support.text import figure, listing, printable
from microbp.tables.datasets import Dataset

Lines = list[tuple[str, str]]  # a heading, and what stands beside it


def show(lines: Lines) -> None:
    columns = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    for heading, text in lines:
        wrapped = textwrap.wrap(printable(text), max(30, columns - 11), break_long_words=False,
                                break_on_hyphens=False)  # fmt: skip
        print(f"{heading:<10}" + f"\n{'':<10}".join(wrapped), flush=True)


def reading(source: str, data: Dataset) -> Lines:
    schema = data.schema
    gaps = f", {data.gaps:,} with gaps" if data.gaps else ""
    header = "" if schema.has_header else ", no header"
    targets = listing([column.name for column in schema.targets])
    classes = f", {len(schema.classes)} classes: {listing(schema.classes, 12)}"
    features = [
        f"{c.name} ({c.width} categories)" if c.categories else c.name for c in schema.features
    ]
    reasons: dict[str, list[str]] = {}
    for name, why in data.left_out.items():
        reasons.setdefault(why, []).append(name)
    return [
        ("Data", f"{source}: {data.rows:,} rows{gaps}{header}"),
        ("Task", f"{schema.task} of {targets}{classes if schema.classes else ''}"),
        ("Features", f"{len(features):,}: {listing(features, 30)}"),
        *[("Left out", f"{listing(names, 30)}: {why}") for why, names in reasons.items()],
        *[("Note", with_option(note)) for note in data.notes],
        ("Rows", f"{len(data.X):,} to train on, {len(data.X_test):,} held out"),
    ]


def plan(data: Dataset, net: MLP, recipe: Recipe, trials: list[Trial]) -> Lines:
    method = [{"adam": "Adam", "sgd": "gradient descent"}[recipe.optimizer]]
    method.append(f"η = {recipe.lr:g}{' falling to 0' if recipe.anneal else ''}")
    if recipe.momentum:
        method.append(f"α = {recipe.momentum:g}")
    if recipe.weight_decay:
        method.append(_decay(recipe))
    modes = {len(data.X): "batch mode", 1: "pattern mode"}
    method.append(modes.get(recipe.batch_size, f"batches of {recipe.batch_size}"))
    return [
        *[("Trial", _trial(trial)) for trial in trials],
        ("Network", f"{net!r}, {'' if recipe.bias else 'no biases, '}{recipe.loss}"),
        ("Method", ", ".join(method)),
    ]


def _decay(settings: Recipe | Trial) -> str:
    follows = " × the error" if settings.decay_follows_error else ""
    return f"weight decay {settings.weight_decay:.2g}{follows}"


def _trial(trial: Trial) -> str:
    shape = f"hidden {','.join(map(str, trial.hidden))}" if trial.hidden else "no hidden layer"
    error = f"mean squared error {figure(trial.error)} on training rows set aside"
    return f"{shape}, {_decay(trial)}: {error}"


def summary(
    data: Dataset, net: MLP, recipe: Recipe, trials: list[Trial], run: Run, seed: int
) -> dict[str, Any]:
    """The whole report, as `--json` prints it."""
    schema = net.schema or data.schema
    with np.errstate(all="ignore"):
        error = mean_squared_error(net, schema, data.X, data.T)
        train, constant = scores(net, data, data.X, data.T)
        test = None
        if len(data.X_test):
            test, constant = scores(net, data, data.X_test, data.T_test)
    return _strict(
        {
            "rows": data.rows,
            "rows_with_gaps": data.gaps,
            "task": schema.task,
            "targets": [column.name for column in schema.targets],
            "classes": list(schema.classes),
            "features": [column.name for column in schema.features],
            "left_out": data.left_out,
            "notes": [with_option(note) for note in data.notes],
            "sizes": net.sizes,
            "settings": asdict(recipe) | {"seed": seed},
            "trials": [_strict(asdict(trial)) for trial in trials],
            "epochs": run.epochs,
            "updates": run.updates,
            "converged": run.converged,
            "interrupted": run.interrupted,
            "train": {"rows": len(data.X), **train, "mean_squared_error": error},
            "test": test and {"rows": len(data.X_test), **test},
            "constant": constant,
        }
    )


def _strict(x: Any) -> Any:
    """JSON has no infinity, so a score that overflowed is null."""
    if isinstance(x, dict):
        return {key: _strict(value) for key, value in x.items()}
    return None if isinstance(x, float) and not math.isfinite(x) else x


def _figure(x: float | None) -> str:
    return "too large to state" if x is None else figure(x)


def _score(found: dict[str, Any]) -> str:
    parts = [f"accuracy {found['accuracy']:.1%}"] if "accuracy" in found else []
    if "rmse_by_target" in found:
        parts += [f"RMSE {_figure(x)} in {name}" for name, x in found["rmse_by_target"].items()]
    elif "rmse" in found:
        parts.append(f"RMSE {_figure(found['rmse'])}")
    return ", ".join(parts)


def after(report: dict[str, Any]) -> Lines:
    done = f"{report['epochs']:,} epochs, {report['updates']:,} updates"
    if tolerance := report["settings"]["tolerance"]:
        error = _figure(report["train"]["mean_squared_error"])
        verdict = "below" if report["converged"] else "which has not met"
        done += f"; mean squared error {error}, {verdict} τ = {tolerance:g}"
    guess = "the commonest class" if report["classes"] else "the mean"
    rows = "held-out" if report["test"] else "training"
    return [
        ("Stopped" if report["interrupted"] else "Trained", done),
        ("Training", _score(report["train"])),
        ("Held out", _score(report["test"]) if report["test"] else "no rows, so it is not tested"),
        ("Constant", f"{_score(report['constant'])} on the {rows} rows, by always giving {guess}"),
        *[("Saved", report[kind]) for kind in ("model", "plot") if report[kind]],
        *[("Advice", sentence) for sentence in report["advice"]],
    ]
