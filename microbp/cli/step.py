"""`microbp step`: walk through a backward pass in the terminal, print it, or save it."""

import re
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from microbp.cli.slip import SlipOption, with_slip
from microbp.cli.sources import Source, takes_source
from microbp.explain import FORMATS, STOPS, VIEWS, Lesson, first_stop, lesson_of, passes_of
from microbp.explain.paths import paths
from microbp.graph import Graph
from microbp.graph.contrast import Contrast
from microbp.support.arguments import one_of, real, whole
from microbp.support.files import file_format
from microbp.support.text import narrow

PAGES = (".htm", ".html")


def _chosen(lesson: Lesson, only: str | None) -> Lesson:
    if only is None:
        return lesson
    if not (span := re.fullmatch(r"(\d+)(?:[-:](\d+))?", narrow(only))):
        return lesson.about(only)
    first, last = int(span[1]), int(span[2] or span[1])
    if not 1 <= first <= min(last, len(lesson)):
        raise ValueError(f"--only takes a name or a range within 1-{len(lesson)}, not {only}")
    return lesson[first - 1 : last]


def _graphs(source: Source, pattern: bool, slip: str | None, lr: float | None) -> list[Graph]:
    if pattern and source.rows is None:
        raise ValueError("--pattern is for a network or a model, with rows from --x or --row")
    first, *rest = source.rows() if pattern and source.rows else [source.graph]
    return [with_slip(first, slip, lr), *rest]


def _print_until(lesson: Lesson, until: str, every: bool) -> None:
    if lesson.view != "nodes":
        raise ValueError("--until looks at every node's gradient, so it needs the nodes view")
    stop = first_stop(lesson, until)
    shown = lesson if stop is None else lesson.up_to(stop.step, stop.input)
    _print(shown, every)
    print(f"\n{stop.reason}" if stop else f"\nNo gradient is {STOPS[until]}.")


def _print(lesson: Lesson, every: bool) -> None:
    for i, paragraph in enumerate(lesson.text(every)):
        print(f"\n{paragraph}" if i else paragraph)


def _print_tables(lesson: Lesson, every: bool) -> None:
    tables = lesson.tables(None, lesson.digits, every)
    for k, table in enumerate(tables, 1):
        heading = f"Pass {k:,} of {len(tables):,}\n\n" if len(tables) > 1 else ""
        print("\n" * (k > 1) + f"{heading}{table}")


@takes_source
def step(
    source: Source,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Write .html, .md, .tex or .txt instead."),
    ] = None,
    view: Annotated[
        str | None, Option(metavar="NAME", help=f"{', '.join(VIEWS)}. The first is the default.")
    ] = None,
    lr: Annotated[float | None, Option(metavar="η", help="Also show the update.")] = None,
    momentum: Annotated[
        float, Option(metavar="α", help="Add α times the last Δw to each update.")
    ] = 0.0,
    updates: Annotated[
        int | None, Option(metavar="N", help="Work through N updates, one after another.")
    ] = None,
    pattern: Annotated[
        bool, Option("--pattern", help="Update after each row, not once for the batch.")
    ] = False,
    table: Annotated[bool, Option("--table", help="Only the table for homework.")] = False,
    leaf: Annotated[
        str | None, Option("--paths", metavar="NAME", help="Only the paths from this node.")
    ] = None,
    only: Annotated[
        str | None, Option(metavar="NAME|M-N", help="Only this node's step, or these steps.")
    ] = None,
    until: Annotated[
        str | None, Option(metavar="KIND", help="Run to a zero, huge, nan or wrong gradient.")
    ] = None,
    slip: SlipOption = None,
    every: Annotated[
        bool, Option("--all", help="Leave out nothing, not even the data's gradients.")
    ] = False,
    digits: Annotated[int, Option(metavar="N", help="Significant digits.")] = 4,
) -> None:
    """Step through the backward pass of SOURCE. Piped, it prints every step."""
    view = None if view is None else one_of("--view", view, VIEWS)
    until = None if until is None else one_of("--until", until, STOPS)
    if lr is not None:
        real("--lr", lr, positive=True)
    real("--momentum", momentum, below=1)
    if updates is not None:
        whole("--updates", updates)
    if slip and view == "symbols":
        raise ValueError("--slip needs another view: a derivation has no numbers to compare")
    graphs = _graphs(source, pattern, slip, lr)
    passes = passes_of(graphs, lr, momentum, None if source.graph.valueless else updates)
    lesson = lesson_of(passes, source.notation, digits, view or "nodes")
    if table or leaf or until:
        lesson.writer.needs_values()
    if leaf and len(passes) > 1:
        raise ValueError("--paths are of one pass, so it does not go with several updates")

    if output is not None:
        page = file_format(output, [*PAGES, *FORMATS]) in PAGES
        if source.table and output.exists() and output.samefile(source.table):
            raise ValueError(f"-o would overwrite the table {output}: choose another name")
        if leaf or until or (page and (table or only)):
            raise ValueError("-o does not go with --paths or --until, nor a page with --table "
                             "or --only")  # fmt: skip
        if page:
            import viz

            viz.walkthrough(
                graphs if pattern else graphs[0], lr, source.notation, digits=digits, view=view,
                momentum=momentum, updates=updates, pattern=pattern, every=every,
            ).save(output)  # fmt: skip
        elif table and len(passes) > 1:
            raise ValueError("a table's file holds one update: print the tables of several instead")
        elif table:
            lesson.table(None, digits, every).save(output)
        else:
            _chosen(lesson, only).save(output, None, every)
        print(f"wrote {output}")
        return

    if leaf is not None:
        print(paths(lesson.graph, leaf, source.notation))
    elif table:
        _print_tables(lesson, every)
    elif only is not None and not until:
        _print(_chosen(lesson, only), every)
    elif only is not None:
        raise ValueError("--only and --until both choose the steps: give one of them")
    elif len(lesson) and sys.stdin.isatty() and sys.stdout.isatty():
        from viz import terminal

        terminal.run(lesson, every, until)
    elif until:
        _print_until(lesson, until, every)
    else:
        _print(lesson, every)
    if lesson.graph.rival and (leaf or table or only):
        print("", *Contrast(lesson.graph, source.notation, digits).sentences(), sep="\n")
