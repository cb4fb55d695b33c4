"""`microbp check`: the gradient check and the diagnosis of any source."""

import math

import typer

from microbp.cli.sources import Source, takes_source


@takes_source
def check(source: Source) -> None:
    """Check the gradients of SOURCE, and name the culprit.

    They are compared with finite differences; those of a script's own engine, with the right ones.
    Any that is NaN, zero or huge is explained. The exit status is 1 if a gradient is wrong or the
    result is not finite, and otherwise 0.
    """
    from microbp.check.diagnosis import diagnose
    from microbp.check.gradcheck import check_graph

    if engine := source.graph.rival:
        from microbp.check.engines import report
        from microbp.graph.engines import Evidence

        verdict = report(source.graph, source.notation)
        if isinstance(engine, Evidence) and not engine.ok:
            print(verdict)
            raise typer.Exit(1)
    diagnosis = diagnose(source.graph, source.notation)
    if not math.isfinite(source.graph.output.value):
        raise ValueError(f"the point is outside the domain, so it has no gradient.\n{diagnosis}")
    if engine:
        print(f"{verdict}\n\n{diagnosis}")
        return
    result = check_graph(source.graph, source.notation)
    print(f"{result}\n\n{diagnosis}")
    if result.verdict == "wrong":
        raise typer.Exit(1)
