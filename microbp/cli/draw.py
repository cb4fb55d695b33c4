"""`microbp draw`: a picture of a graph and its gradients."""

from pathlib import Path
from typing import Annotated

from typer import Option

from microbp.cli.slip import SlipOption, with_slip
from microbp.cli.sources import Source, takes_source


@takes_source
def draw(
    source: Source,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="A .svg, .png, .pdf or .dot file.")
    ],
    graph: Annotated[
        bool, Option("--graph", help="Network: every node, in place of neurons and weights.")
    ] = False,
    direction: Annotated[
        str | None,
        Option(metavar="LR|TB|RL|BT", help="Of the forward pass. Code runs TB, and all else LR."),
    ] = None,
    highlight: Annotated[
        str | None, Option(metavar="NAME", help="Light this leaf's paths.")
    ] = None,
    step: Annotated[int | None, Option(metavar="K", help="The state after K steps.")] = None,
    fold: Annotated[
        str, Option(metavar="BY", help="none, neuron, layer, sample or code.")
    ] = "auto",
    inside: Annotated[
        str | None,
        Option(metavar="LINE", help="Script: open this line's card, or this loop's repeats."),
    ] = None,
    theme: Annotated[str, Option(metavar="light|dark", help="The colours.")] = "light",
    lr: Annotated[float | None, Option(metavar="η", help="Also print the update.")] = None,
    digits: Annotated[int, Option(metavar="N", help="Significant digits.")] = 4,
    slip: SlipOption = None,
) -> None:
    """Draw the graph of SOURCE, and the gradient's flow."""
    import viz
    from microbp.explain.steps import steps

    source.graph = with_slip(source.graph, slip, lr)
    table = None if lr is None else steps(source.graph, source.notation).table(lr, digits)
    lit = None if highlight is None else source.graph.find(highlight, source.notation)
    # The picture of neurons has only weights and inputs to highlight.
    fits = lit is None or source.graph.role(lit) in ("weight", "input")
    by_node = graph or step is not None or fold != "auto" or inside is not None
    net = source.net if fits and not by_node else None
    viz.draw(
        net or source.graph,
        source.graph if net else None,
        direction=direction,
        highlight=highlight,
        step=step,
        notation=source.notation,
        fold=fold,
        theme=theme,
        digits=digits,
        inside=inside,
    ).save(output)
    print(f"wrote {output}" if table is None else f"{table}\n\nwrote {output}")
