"""`microbp step`: walk through a backward pass in the terminal, print it, or save it."""

import re
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from microbp.cli.sources import Source, takes_source
from microbp.explain import FORMATS
from microbp.explain.paths import paths
from microbp.explain.steps import Steps, steps
from microbp.support.arguments import real
from microbp.support.files import file_format
from microbp.support.text import narrow

PAGES = (".htm", ".html")


def _chosen(whole: Steps, only: str | None) -> Steps:
    if only is None:
        return whole
    if not (span := re.fullmatch(r"(\d+)(?:[-:](\d+))?", narrow(only))):
        index = whole[only].index
        return whole[index : index + 1]
    first, last = int(span[1]), int(span[2] or span[1])
    if not 1 <= first <= min(last, len(whole)):
        raise ValueError(f"--only takes a name or a range within 1-{len(whole)}, not {only}")
    return whole[first - 1 : last]


@takes_source
def step(
    source: Source,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Write .html, .md, .tex or .txt instead."),
    ] = None,
    lr: Annotated[float | None, Option(metavar="η", help="Also show the update.")] = None,
    table: Annotated[bool, Option("--table", help="Only the table for homework.")] = False,
    leaf: Annotated[
        str | None, Option("--paths", metavar="NAME", help="Only the paths from this node.")
    ] = None,
    only: Annotated[
        str | None, Option(metavar="NAME|M-N", help="Only this node's step, or these steps.")
    ] = None,
    until: Annotated[
        str | None, Option(metavar="zero|huge|nan", help="Run to the first such gradient.")
    ] = None,
    every: Annotated[bool, Option("--all", help="Leave out no input of a wide node.")] = False,
    digits: Annotated[int, Option(metavar="N", help="Significant digits.")] = 4,
) -> None:
    """Step through the backward pass of SOURCE. Piped, it prints every step."""
    from viz import terminal

    if lr is not None:
        real("--lr", lr, positive=True)
    whole = steps(source.graph, source.notation, digits)
    chosen, stop = _chosen(whole, only), None
    if until is not None:
        stop = terminal.first_stop(whole, until.lower())
    if output is not None:
        page = file_format(output, [*PAGES, *FORMATS]) in PAGES
        if source.table and output.exists() and output.samefile(source.table):
            raise ValueError(f"-o would overwrite the table {output}: choose another name")
        if leaf or until or (page and (table or only)):
            raise ValueError("-o does not go with --paths or --until, nor a page with --table "
                             "or --only")  # fmt: skip
        if page:
            import viz

            viz.walkthrough(source.graph, lr, source.notation, digits=digits).save(output)
        elif table:
            whole.table(lr, digits, every).save(output)
        else:
            chosen.save(output, lr, every)
        print(f"wrote {output}")
    elif leaf is not None:
        print(paths(source.graph, leaf, source.notation))
    elif table:
        print(whole.table(lr, digits, every))
    elif only is None and len(whole) and sys.stdin.isatty() and sys.stdout.isatty():
        terminal.run(whole, lr, every, until and until.lower())
    else:
        for paragraph in (chosen if stop is None else whole[: stop.step + 1]).text(every):
            print(paragraph, end="\n\n")
        if until is not None:
            print(stop.reason if stop else f"No gradient is {terminal.STOPS[until.lower()]}.")
        elif only is None:
            print(whole.table(lr, digits, every))
