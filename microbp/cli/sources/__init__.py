"""SOURCE: the graph that `step`, `draw` and `check` work on, and the options that shape it.

It is a formula, a network, a script or a saved model. The options are declared once, here.
"""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from microbp.data.problems import PROBLEMS
from microbp.graph.graph import Record
from microbp.graph.names import notation_named
from microbp.nn import MLP
from microbp.value import Value

SOURCE_HELP = (
    'A formula such as "y = sigmoid(w*x + b); J = (t - y)^2 / 2"; a network: xor, sincos or sizes '
    "such as 2-2-1; a script, FILE.py; or a saved model, FILE.json."
)
_NETWORK_OPTIONS = {"weights", "x", "t", "no_bias", "fixed_bias", "activation", "loss", "seed"}
_ACCEPTS = {
    "formula": set(),
    "network": _NETWORK_OPTIONS,
    "built-in network": _NETWORK_OPTIONS | {"row"},
    "script": {"call"},
    "model": {"data", "row", "encoding", "x", "t", "fixed_bias"},
}


@dataclass
class Source:
    record: Record
    notation: str
    rebuild: Callable[[], Value] | None = None  # afresh, from what the same leaves now hold
    net: MLP | None = None
    table: Path | None = None  # where its sample came from


def _kind(text: str) -> str:
    if text in PROBLEMS:
        return "built-in network"
    if re.fullmatch(r"\d+([-–]\d+)+", text):
        return "network"
    if text.lower().endswith(".py"):
        return "script"
    if text.lower().endswith(".ipynb"):
        raise ValueError("in a notebook, call viz.walkthrough(loss); or export it as a .py script")
    saved = re.search(r"\.[A-Za-z]\w*$", text) and len(text) < 256 and Path(text).is_file()
    return "model" if saved or text.lower().endswith(".json") else "formula"


def open_source(
    source: Annotated[str, Argument(metavar="SOURCE", help=SOURCE_HELP)],
    values: Annotated[
        list[str] | None,
        Argument(metavar="[NAME=VALUE]...", help="Values of leaves, or a script's arguments."),
    ] = None,
    notation: Annotated[str, Option(metavar="NAME", help="lecture or nielsen.")] = "lecture",
    weights: Annotated[
        str | None, Option(metavar="LIST", help="Network: unit by unit, its weights then its bias.")
    ] = None,
    x: Annotated[str | None, Option(metavar="LIST", help="Network: the input, as 0.05,0.1")] = None,
    t: Annotated[str | None, Option(metavar="LIST", help="Network: the target.")] = None,
    no_bias: Annotated[bool, Option("--no-bias", help="Network: no biases.")] = False,
    fixed_bias: Annotated[
        bool, Option("--fixed-bias", help="Network: the update leaves the biases alone.")
    ] = False,
    activation: Annotated[
        str | None, Option(metavar="G[,G]", help="Network: the hidden activation, then the last.")
    ] = None,
    loss: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Network: squared_error, sigmoid_cross_entropy or softmax_cross_entropy.",
        ),
    ] = None,
    seed: Annotated[
        int | None, Option(metavar="N", help="Network: draws what is not given.")
    ] = None,
    call: Annotated[
        str | None,
        Option(metavar="N|nan", help="Script: its Nth backward(), or the first to meet a NaN."),
    ] = None,
    data: Annotated[Path | None, Option(metavar="FILE", help="Model: a table of samples.")] = None,
    row: Annotated[
        int | None, Option(metavar="N", help="Model, xor or sincos: the sample, from 1.")
    ] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="Model: the table's.")] = None,
) -> Source:
    given = {key: v for key, v in locals().items() if v is not None and v is not False}
    options = {key: v for key, v in given.items() if key not in ("source", "values", "notation")}
    notation = notation_named(notation.lower()).name
    kind, values = _kind(source := source.strip()), values or []
    for key in options:
        if key not in _ACCEPTS[kind]:
            kinds = " or ".join(f"a {other}" for other in _ACCEPTS if key in _ACCEPTS[other])
            hint = f": write {key}=VALUE" if kind == "formula" and key in ("x", "t") else ""
            raise ValueError(f"--{key.replace('_', '-')} is for {kinds}, not a {kind}{hint}")

    if kind == "script":
        from microbp.graph.script import run_script

        return Source(run_script(source, values, call or "1"), notation)
    from microbp.graph.formula import formula_source, named_values

    if kind == "formula":
        build = formula_source(source, named_values(values))
        return Source(Record(build()), notation, build)
    from microbp.cli.sources import network

    make = network.saved if kind == "model" else network.fresh
    net, build = make(source, **{key: v for key, v in options.items() if key != "fixed_bias"})
    if fixed_bias:
        network.fix_biases(net)
    network.assign(build, named_values(values), notation)
    return Source(Record(build()), notation, build, net, data)


def takes_source(command: Callable[..., None]) -> Callable[..., None]:
    """Make `command(source, ...)` a command that takes SOURCE and its options, then its own."""
    shared = inspect.signature(open_source, eval_str=True).parameters
    _, *own = inspect.signature(command, eval_str=True).parameters.values()

    def run(**arguments: Any) -> None:
        source = open_source(**{name: arguments.pop(name) for name in shared})
        command(source, **arguments)

    first, second, *options = shared.values()
    keywords = [p.replace(kind=p.KEYWORD_ONLY) for p in (first, second, *own, *options)]
    run.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in keywords}
    run.__name__, run.__doc__ = command.__name__, command.__doc__
    return run
