"""`microbp train`: train on one of the lecture's problems or on a table, and report."""

import json
import re
import sys
from enum import StrEnum
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer

from microbp.cli import table_options as options
from microbp.data.problems import PROBLEMS
from microbp.nn.losses import LOSSES
from microbp.nn.network import ACTIVATIONS
from microbp.support.arguments import whole
from microbp.support.files import file_format
from microbp.support.text import narrow

LOSS_NAMES = "squared_error, softmax_cross_entropy or sigmoid_cross_entropy"


class Task(StrEnum):
    classification = "classification"
    regression = "regression"


class Method(StrEnum):
    sgd = "sgd"
    adam = "adam"


def _option(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help)


# fmt: off
@options.naming_options()
def train(
    source: Annotated[str, typer.Argument(metavar="xor|sincos|FILE", help="What to learn.")],
    target: Annotated[list[str] | None, _option(
        "COLUMNS", "What to predict: names, or numbers from 1, joined by commas.")] = None,
    features: Annotated[list[str] | None, _option(
        "COLUMNS", "What to predict from, such as 2-5,sex. Default: all that look useful.")] = None,
    task: Annotated[Task | None, typer.Option(help="Default: as the target suggests.")] = None,
    hidden: Annotated[str | None, _option(
        "SIZES", "The hidden layers, such as 10,10; 0 for none.")] = None,
    activation: Annotated[str | None, _option("NAME", ", ".join(ACTIVATIONS) + ".")] = None,
    no_bias: Annotated[bool, typer.Option("--no-bias", help="Give no neuron a bias.")] = False,
    loss: Annotated[str | None, _option("NAME", LOSS_NAMES + ".")] = None,
    optimizer: Annotated[Method | None, typer.Option(
        case_sensitive=False, help="Default: adam for a table, sgd for xor and sincos.")] = None,
    lr: Annotated[float | None, _option("η", "A fixed step size.")] = None,
    momentum: Annotated[float | None, _option("α", "Momentum, which implies sgd.")] = None,
    weight_decay: Annotated[float | None, _option("λ", "Adds λ·w to each gradient.")] = None,
    batch_size: Annotated[int | None, _option(
        "N", "Rows for each update: 1 is pattern mode, and 0 is all rows.")] = None,
    epochs: Annotated[int | None, _option("N", "The most passes over the rows.")] = None,
    tolerance: Annotated[float | None, _option(
        "τ", "Stop once the mean of ‖t − z‖², in the targets' own units, is below this.")] = None,
    test_size: Annotated[float | None, _option(
        "SHARE", "The share of the rows to hold out. Default: 0.2.")] = None,
    seed: Annotated[int, _option("N", "Fixes the split, the first weights and the order.")] = 0,
    encoding: options.Encoding = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
    output: Annotated[str | None, _option("MODEL", "Save the model.", "--output", "-o")] = None,
    plot: Annotated[str | None, _option(
        "FILE", "Plot the error, gradients and weights, as .png, .svg or .pdf.")] = None,
    each_update: Annotated[bool, typer.Option(
        "--each-update", help="Plot the error of each update, not of each epoch.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    # fmt: on
    """Train and test a network on xor, sincos or a table."""
    from microbp.cli import recipes
    from microbp.cli import train_report as report
    from microbp.cli.train_advice import advice
    from microbp.cli.trials import choose
    from microbp.tables import datasets
    from microbp.tables.table import read_table

    whole("--seed", seed, 0)
    if activation is not None and activation not in ACTIVATIONS:
        raise ValueError(f"--activation is one of {', '.join(ACTIVATIONS)}, not {activation!r}")
    settings = {
        "hidden": _sizes(hidden), "activation": activation, "optimizer": optimizer, "lr": lr,
        "momentum": momentum, "weight_decay": weight_decay, "batch_size": batch_size,
        "epochs": epochs, "tolerance": tolerance, "bias": False if no_bias else None,
    }  # fmt: skip
    if each_update and plot is None:
        raise ValueError("--each-update is a setting of the error curve: add --plot FILE")
    options.check_outputs([output, plot], [] if source in PROBLEMS else [source])
    if plot is not None:
        from viz import plots

        file_format(plot, plots.FORMATS)

    if source in PROBLEMS:
        for_tables = (target, features, task, encoding, delimiter, decimal, header)
        if any(option is not None for option in for_tables):
            raise ValueError(f"{source} is built in, so the options for reading a table do not "
                             f"apply. For a file of that name, write ./{source}")  # fmt: skip
        data = datasets.from_problem(source, test_size, seed)
    else:
        if not Path(source).exists():
            raise ValueError(f"{source} is not a file, nor one of {', '.join(PROBLEMS)}")
        chosen = (target or []) + (features or [])
        names = [*chosen, *(part for choice in chosen for part in choice.split(","))]
        table = read_table(source, options.reading(encoding, delimiter, decimal, header), names)
        data = datasets.from_table(table, target or [], features or [], task, test_size, seed)
    given = [name for name, value in settings.items() if value is not None]
    recipe = recipes.recipe_for(data, loss=_loss(loss, bool(data.schema.classes)), **settings)
    if not as_json:
        report.show(report.reading(source, data))
    recipe, trials = choose(data, recipe, given, seed)
    net = recipes.network_for(data, recipe, seed)
    if not as_json:
        report.show(report.plan(data, net, recipe, trials))

    run = recipes.run(net, data, recipe, seed, each_update=each_update, record=plot is not None)
    if run.interrupted:  # half a run is worth keeping, but not in place of an earlier whole one
        drawable = run.curve.loss or run.curve.update_losses
        output, plot = _unused(output), _unused(plot) if drawable else None
    if output is not None:
        net.save(output)
    summary = report.summary(data, net, recipe, trials, run, seed)
    summary |= {"model": output, "plot": plot}
    if plot is not None:
        title = f"{Path(source).name}: {'-'.join(map(str, net.sizes))}"
        title += "" if recipe.bias else ", no biases"
        plots.training(run.curve, run.tolerance, label=run.measure, title=title).save(plot)
    summary["advice"] = advice(net, data, recipe, run, seed)
    if as_json:
        print(json.dumps(summary, allow_nan=False))
    else:
        report.show(report.after(summary))
    if run.interrupted:
        sys.exit(130)


def _sizes(hidden: str | None) -> tuple[int, ...] | None:
    if hidden is None:
        return None
    hidden = narrow(hidden)
    if hidden.strip().lower() in ("", "0", "none"):
        return ()
    if not re.fullmatch(r" *[1-9]\d{0,9}( *[, ] *[1-9]\d{0,9})* *", hidden):
        raise ValueError(f"--hidden takes layer sizes such as 10,10, or 0 for none; not {hidden!r}")
    return tuple(map(int, re.findall(r"\d+", hidden)))


def _loss(name: str | None, classes: bool) -> str | None:
    if name is None:
        return None
    entropy = "softmax_cross_entropy" if classes else "sigmoid_cross_entropy"
    short = {"squared": "squared_error", "mse": "squared_error", "cross_entropy": entropy}
    key = name.lower().replace("-", "_")
    if (key := short.get(key, key)) not in LOSSES:
        raise ValueError(f"--loss is {LOSS_NAMES}, not {name!r}")
    return key


def _unused(name: str | None) -> str | None:
    """`name`, or one beside it if a file has that name already."""
    if name is None or not (path := Path(name)).is_file():
        return name
    others = (path.with_stem(f"{path.stem}-interrupted-{n}") for n in count(1))
    return str(next(other for other in others if not other.exists()))
