"""SOURCE: the graph that `step`, `draw` and `check` work on, and the options that shape it.

It is a formula, a network, a script or a saved model. The options are declared once, here.
"""

import inspect
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

from microbp.cli.sources import network
from microbp.data.problems import PROBLEMS
from microbp.graph import Graph, Node, notation_named, snapshot
from microbp.graph.formula import named_values, read_formula
from microbp.nn import MLP
from microbp.support.layout_library import load_graphviz
from microbp.support.text import narrow
from microbp.value import Value

SOURCE_HELP = (
    'A formula such as "y = sigmoid(w*x + b); J = (t - y)^2 / 2"; a network: xor, sincos or sizes '
    "such as 2-2-1; a script, FILE.py, on microbp or on its own engine; or a saved model, "
    "FILE.json."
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
    graph: Graph
    notation: str
    net: MLP | None = None
    table: Path | None = None  # where its samples came from
    rows: Callable[[], list[Graph]] | None = None  # a network's pass for each row alone
    drawn: frozenset[Node] = frozenset()  # the leaves whose numbers the user did not give
    seed: int = 0


def _kind(text: str) -> str:
    if text in PROBLEMS:
        return "built-in network"
    if re.fullmatch(r"\d+([-–]\d+)+", narrow(text)):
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
    train: Annotated[
        str | None, Option(metavar="NAMES", help="The leaves that are weights, such as w,b.")
    ] = None,
    weights: Annotated[
        str | None, Option(metavar="LIST", help="Network: unit by unit, its weights then its bias.")
    ] = None,
    x: Annotated[
        str | None,
        Option(metavar="LIST", help="Network: the input, as 0.05,0.1; or rows, as '0,1;1,0'."),
    ] = None,
    t: Annotated[
        str | None, Option(metavar="LIST", help="Network: the target of each row.")
    ] = None,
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
        str | None,
        Option(metavar="ROWS", help="Model, xor or sincos: the samples, as 2, 1,3, 1-4 or all."),
    ] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="Model: the table's.")] = None,
    *,
    symbolic: bool = False,  # whether a formula may do without values
) -> Source:
    given = {key: v for key, v in locals().items() if v is not None and v is not False}
    options = {key: v for key, v in given.items() if any(key in keys for keys in _ACCEPTS.values())}
    for key in options.keys() & {"weights", "x", "t", "activation", "row"}:
        options[key] = narrow(str(options[key]))
    notation = notation_named(notation.lower()).name
    kind, values = _kind(source := source.strip()), values or []
    for key in options:
        if key not in _ACCEPTS[kind]:
            kinds = " or ".join(f"a {other}" for other in _ACCEPTS if key in _ACCEPTS[other])
            hint = f": write {key}=VALUE" if kind == "formula" and key in ("x", "t") else ""
            raise ValueError(f"--{key.replace('_', '-')} is for {kinds}, not a {kind}{hint}")

    if train is not None and fixed_bias:
        raise ValueError("--train names all the weights, so it does not go with --fixed-bias")

    def trained(graph: Graph) -> Graph:
        return (
            graph
            if train is None
            else snapshot(graph, _leaves_named(graph, train, notation), notation)
        )

    if kind == "script":
        from microbp.graph.script import run_script

        graph = trained(run_script(source, values, _call_number(call or "1")))
        if graph.rival:  # the script has an engine of its own
            from microbp.check.engines import examined

            graph = examined(graph, notation)
        return Source(graph, notation)
    if kind == "formula":
        numbers = named_values(values)
        graph = trained(snapshot(read_formula(source, numbers, symbolic=symbolic)))
        missing = [x for x in graph.leaves if math.isnan(x.value) and x.label not in numbers]
        drawn = frozenset(missing if symbolic else ())
        return Source(replace(graph, valueless=bool(drawn)), notation, drawn=drawn)

    make = network.saved if kind == "model" else network.fresh
    setup = make(source, **{key: v for key, v in options.items() if key != "fixed_bias"})
    assigned = network.assign(setup.mean_loss(), named_values(values), notation) if values else []
    unset = set(setup.net.parameters()) if kind != "model" and weights is None else set()
    if kind == "network":
        unset.update(*setup.inputs * (x is None), *setup.targets * (t is None))

    def frozen(J: Value) -> Graph:
        return trained(snapshot(J, setup.net.parameters(biases=False) if fixed_bias else None))

    graph = frozen(setup.mean_loss())
    drawn = frozenset(map(graph.find, unset.difference(assigned)))
    return Source(graph, notation, setup.net, data, lambda: [*map(frozen, setup.losses())], drawn)


def _call_number(call: str) -> int | None:
    if call.lower() != "nan" and not (call.isdecimal() and int(call)):
        raise ValueError(f"--call is a number from 1, or nan; not {call!r}")
    return int(call) if call.isdecimal() else None


def _leaves_named(graph: Graph, text: str, notation: str) -> Iterator[Node | str]:
    """A name may also stand for all its leaves: W for W[0] and W[1], or layer for layer.b."""
    for name in re.findall(r"(?:[^\s,，、\[]|\[[^]]*\]|,(?=\d))+", text):  # w^2_1,12 is one name
        pattern = re.compile(rf"{re.escape(name)}($|[\[.#])")
        yield from [x for x in graph.leaves if pattern.match(graph.name(x, notation))] or [name]


def _needs_graphviz(source: str, output: Path | None) -> bool:
    """Whether that is certain before the source is opened, which for a script may take long."""
    suffix = output.suffix.lower() if output else ""
    laid_out = suffix in (".svg", ".dot", ".gv") and _kind(source.strip()) == "script"
    return laid_out or suffix in (".png", ".pdf", ".htm", ".html")


class _Parser(TyperCommand):
    """Lets SOURCE start with a minus, as "-x^2" does, by putting a space before it."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options: list[Any] = [p for p in self.get_params(ctx) if p.param_type_name == "option"]
        words = {name: 1 if option.is_flag else 2 for option in options for name in option.opts}
        i = 0
        while i < len(args) and (args[i] in words or re.match(r"--|-o.*\.[A-Za-z]+$", args[i])):
            i += words.get(args[i], 1)
        return super().parse_args(ctx, [f" {x}" if k == i else x for k, x in enumerate(args)])


def takes_source(command: Callable[..., None], draws: bool = False) -> Callable[..., None]:
    """Make `command(source, ...)` a command that takes SOURCE and its options, then its own.

    A command that `draws` numbers of its own takes --seed with any source, and needs no values.
    """
    shared = dict(inspect.signature(open_source, eval_str=True).parameters)
    del shared["symbolic"]
    _, *own = inspect.signature(command, eval_str=True).parameters.values()

    def run(**arguments: Any) -> None:
        if _needs_graphviz(arguments["source"], arguments.get("output")):
            load_graphviz()
        given = {name: arguments.pop(name) for name in shared}
        seed, symbolic = given["seed"], draws or str(arguments.get("view")).lower() == "symbols"
        if draws and "seed" not in _ACCEPTS[_kind(given["source"].strip())]:
            given["seed"] = None
        source = replace(open_source(**given, symbolic=symbolic), seed=seed or 0)
        command(source, **arguments)

    first, second, *options = shared.values()
    keywords = [p.replace(kind=p.KEYWORD_ONLY) for p in (first, second, *own, *options)]
    run.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    run.parser = _Parser  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in keywords}
    run.__name__, run.__doc__ = command.__name__, command.__doc__
    return run
