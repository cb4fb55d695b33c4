"""Which slip, if any, gives an engine's own numbers on every graph of a test."""

from collections.abc import Iterable, Sequence

from microbp.check.slips import SLIPS, name_slips, wrong_passes
from microbp.graph import Graph, Node, snapshot
from microbp.testing.engines.engine import Trial, close
from microbp.testing.engines.survey import Stage
from microbp.testing.findings import common_factor, slip_of_factor

# An op reaches a test only by passing those before it, which rules out the other slips.
_SUSPECTS = {
    Stage.LOCAL: ["no-seed", "sign", "factor", "no-slope", "slope-of-output"],
    Stage.CHAIN: ["order", "no-upstream"],
    Stage.SUM: ["overwrite"],
    Stage.SHARED: ["order", "revisit", "overwrite"],
}


def slip_of_op(stage: Stage, trials: Sequence[Trial]) -> str | None:
    failed = [trial for trial in trials if trial.failed]
    if stage is Stage.VALUE or not all(map(_has_numbers, failed)):
        return None
    if stage is not Stage.LOCAL:
        return next(iter(_fitting(failed, _SUSPECTS[stage])), None)
    # A rule that is wrong only for some inputs may look like a slip at just those.
    alike = [trial for trial in trials if trial.expression.steps == failed[0].expression.steps]
    for slip in _fitting([trial for trial in alike if trial.failed], _SUSPECTS[stage]):
        if slip == "no-seed" or not any(_would_show(slip, t) for t in alike if not t.failed):
            return slip
    pairs = [(t.grads[i] or 0, t.right[i]) for t in alike for i in range(len(t.expression.point))]
    factor = common_factor([float(theirs) for theirs, _ in pairs], [right for _, right in pairs])
    named = slip_of_factor(factor) if factor else None
    return named.id if named else None


def slip_of_second_pass(trial: Trial) -> str | None:
    if not _has_numbers(trial):
        return None
    graph = snapshot(trial.ours[-1])
    earlier = {leaf: leaf.grad or 0.0 for leaf in graph.leaves}
    theirs = _theirs(graph, trial, range(len(trial.expression.point)))
    fits = name_slips(graph, theirs, earlier=earlier, slips=["stale-gradient"])
    return fits[0].slip.id if fits else None


def _has_numbers(trial: Trial) -> bool:
    try:
        return bool([float(grad or 0) for grad in trial.grads])
    except (TypeError, ValueError, OverflowError):
        return False


def _theirs(graph: Graph, trial: Trial, which: Iterable[int]) -> dict[Node, float]:
    return {graph.find(trial.ours[i]): float(trial.grads[i] or 0) for i in which}


def _fitting(trials: Sequence[Trial], suspects: Sequence[str]) -> list[str]:
    """Inner nodes tell more slips apart, but some engines keep gradients only at the leaves."""
    for with_inner in (True, False):
        left = [name for name in SLIPS if name in suspects]
        for trial in trials:
            n, last = len(trial.expression.point), len(trial.ours) - 1
            which = range(last + 1) if with_inner else [*range(n), *[last] * _is_seeded(trial)]
            graph = snapshot(trial.ours[-1])
            left = [
                fit.slip.id for fit in name_slips(graph, _theirs(graph, trial, which), slips=left)
            ]
            if not left:
                break
        if left:
            return left
    return []


def _is_seeded(trial: Trial) -> bool:
    return close(trial.grads[-1], 1.0, 1.0)


def _would_show(slip: str, trial: Trial) -> bool:
    """Whether the slip would have changed every leaf's gradient here, in one way or another."""
    graph = snapshot(trial.ours[-1])
    passes = list(wrong_passes(graph, [slip]))
    return all(
        any(not close(wrong.grads[leaf], leaf.grad or 0.0, 1.0) for wrong in passes)
        for leaf in graph.leaves
    )
