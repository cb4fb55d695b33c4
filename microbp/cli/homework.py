"""`microbp homework`: set a different problem for each student of a class."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from microbp.cli import table_options as options
from microbp.cli.sources import Source, takes_source
from microbp.graph import Graph
from microbp.nn import MLP
from microbp.support.arguments import real
from microbp.support.text import counted, printable

LR = 0.5


def _picture(net: MLP, model: Graph, notation: str) -> Callable[[Graph], str]:
    """Draws the network with a student's weights. It shows no pass, since that is the answer."""
    import viz
    from viz.diagram.shapes import compose
    from viz.diagram.style import THEMES
    from viz.diagram.svg import to_svg

    places = {w: model.find(w).order for w in net.parameters()}

    def draw(graph: Graph) -> str:
        for w, place in places.items():
            w.data = graph.nodes[place].value
        figure = viz.draw(net, notation=notation).figure
        return to_svg(compose(figure, legend=False), THEMES["light"])

    return draw


@partial(takes_source, draws=True)
def homework(
    source: Source,
    roster: Annotated[str, Option(metavar="CSV", help="The class: ids, and names if you like.")],
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="A new folder.")],
    lr: Annotated[
        float | None,
        Option(metavar="η", help=f"The update's step size; {LR} if there are weights."),
    ] = None,
    no_update: Annotated[bool, Option("--no-update", help="Ask only for the gradients.")] = False,
    title: Annotated[str, Option(metavar="TEXT", help="Of each sheet.")] = "Backpropagation",
    latex: Annotated[bool, Option("--latex", help="Also write each page as LaTeX.")] = False,
    force: Annotated[
        bool, Option("--force", help="If DIR holds a homework, rename that to DIR.old.")
    ] = False,
    id_column: Annotated[str | None, Option(metavar="NAME", help="The roster's ids.")] = None,
    roster_encoding: options.Encoding = None,
    delimiter: options.Delimiter = None,
    header: options.Header = None,
) -> None:
    """Set SOURCE as homework, with other numbers for each student.

    Numbers that you give stay the same for everybody, and the rest are drawn from --seed and the
    student's id. If you give them all, each student's are drawn near yours.
    """
    from microbp.homework.contents import contents
    from microbp.homework.folder import check_free, write_folder
    from microbp.homework.roster import read_roster
    from microbp.homework.setting import set_problems

    if lr is not None:
        real("--lr", lr, positive=True)
        if no_update:
            raise ValueError(
                "--lr is the step size of the update, so it does not go with --no-update"
            )
    elif source.graph.weights_rule.is_known and not no_update:
        lr = LR
    check_free(output, force)
    with options.naming_options():
        reading = options.reading(roster_encoding, delimiter, None, header)
        students, notes = read_roster(roster, reading, id_column)
    problems, flaws = set_problems(
        source.graph,
        students,
        given=set(source.graph.leaves) - source.drawn,
        by_neuron=source.net is not None,
        notation=source.notation,
        lr=lr,
        seed=source.seed,
    )
    picture = _picture(source.net, source.graph, source.notation) if source.net else None
    files = contents(problems, printable(title), source.seed, picture, latex)
    aside = write_folder(output, files, force)

    for note in [*notes, *flaws]:
        print(f"note: {printable(options.with_option(note))}", file=sys.stderr)
    if aside:
        print(f"the earlier homework is now {printable(aside)}")
    boxes = counted(len(problems.boxes), "box", "boxes")
    print(
        f"wrote {printable(output)}: {counted(len(students), 'problem')} of {boxes}\n"
        "  for students  sheets.html to print, or sheets/ one by one; answers.csv to fill in\n"
        "  for you       solutions/, key.csv, and homework.json, which `microbp mark` needs"
    )
