"""`--slip`: a wrong pass for `step` and `draw` to show beside the right one."""

from dataclasses import replace
from typing import Annotated

from typer import Option

from microbp.graph import Graph
from microbp.graph.rival import Rival

SlipOption = Annotated[
    str | None,
    Option(metavar="NAME", help="Also show the pass with this slip, such as no-slope."),
]


def with_slip(graph: Graph, name: str | None, lr: float | None) -> Graph:
    if name is None:
        return graph
    from microbp.check.slips import WrongPass, slip_named, wrong_pass, wrong_passes

    slip = slip_named(name)
    if slip.id == "updated-weights" and lr is None:
        raise ValueError("the slip updated-weights makes an update too early, so it needs --lr")
    try:
        wrong: WrongPass | None = wrong_pass(graph, slip.id, lr=lr)
    except ValueError:  # no weight feels it, but another node may
        wrong = next(wrong_passes(graph, [slip.id], lr=lr), None)
    if wrong is None:
        return replace(graph, rival=Rival(slip.id, {}, [f"To show, it needs {slip.needs}."]))
    return replace(graph, rival=wrong.rival)
