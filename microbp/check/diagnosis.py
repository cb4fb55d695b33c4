"""`diagnose`: why a gradient is NaN, zero, tiny or huge, in plain sentences.

A model is judged by ratios alone, so that the units of its data make no difference. A plain
function has no data, and is judged by the size of each variable's gradient.
"""

from dataclasses import dataclass

from microbp.check import layers
from microbp.check.edges import StrongestPaths
from microbp.check.finite import non_finite, stopped_nan
from microbp.check.residuals import FITTED, unexplained
from microbp.graph import Graph, Weights, Words, snapshot
from microbp.support.collector import collector_paused
from microbp.support.text import counted
from microbp.value import Value

MOST = 5  # sentences of each kind


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """What `diagnose` found. It prints as sentences, and is true only if there is no alarm."""

    alarms: list[str]
    notes: list[str]  # things that explain a zero, but are normal
    all_clear: str = ""  # what was looked at

    @property
    def ok(self) -> bool:
        return not self.alarms

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return "\n".join([*(self.alarms or [self.all_clear]), *(f"Note: {s}" for s in self.notes)])


@collector_paused()
def diagnose(
    output: Value | Graph, notation: str = "lecture", weights: Weights = None
) -> Diagnosis:
    """Examine the backward pass from `output`. It changes no `.grad`, and a NaN is no error."""
    graph = snapshot(output, weights, notation)
    words = Words(graph, notation)
    if alarms := non_finite(words):
        return Diagnosis(alarms, [])
    is_model = graph.weights_rule.is_known or len(graph.neurons) > 1 or graph.samples > 1
    alarms, notes, all_clear = _model(words) if is_model else _function(words)
    if stale := words.stale():  # only in a script is it known that no zero_grad() is to come
        (alarms if graph.from_script else notes).insert(0, stale)
    notes += stopped_nan(words)
    return Diagnosis(_few(alarms), _few(notes), f"The gradients look healthy. {all_clear}.")


def _few(sentences: list[str]) -> list[str]:
    more = len(sentences) - MOST
    return [*sentences[:MOST], f"⋯ and {more:,} more like these."] if more > 0 else sentences


def _function(words: Words) -> tuple[list[str], list[str], str]:
    paths = StrongestPaths(words)
    variables = [leaf for leaf in words.graph.leaves if not leaf.role] or words.graph.leaves
    weak = [leaf for leaf in variables if paths.is_weak(leaf)]
    # A minimum is no fault, and nor is a side not taken while another side is.
    normal = {"level", "choice"} if len(weak) < len(variables) else {"level"}
    alarms = paths.explain_weak([leaf for leaf in weak if paths.cause(leaf) not in normal])
    notes = paths.explain_weak([leaf for leaf in weak if paths.cause(leaf) in normal])
    all_clear = f"Looked at {counted(len(variables), 'variable')} for a NaN, and for a gradient "
    return alarms + paths.explain_huge(variables), notes, all_clear + "that is zero, tiny or huge"


def _model(words: Words) -> tuple[list[str], list[str], str]:
    graph, weights = words.graph, words.graph.weights
    error = unexplained(graph)
    alarms, notes = layers.stuck(words, error)
    alarms += layers.identical(words)
    idle = [w for w in weights if not w.grad]
    if not alarms and error > FITTED:
        alarms = layers.vanishing_or_exploding(words)
    if not alarms and error > FITTED and (len(idle) == len(weights) or not graph.neurons):
        paths = StrongestPaths(words)
        blocked = [w for w in weights if paths.is_blocked(w)]
        found = paths.explain_weak(blocked)
        alarms = found if len(blocked) == len(weights) else paths.explain_huge(weights, edges=10)
        notes += [] if alarms else found[:1]
    if idle and not alarms:
        notes.append(
            f"This pass gives no gradient to {len(idle):,} of {counted(len(weights), 'weight')}."
        )

    what, sought = counted(len(weights), "weight"), "a NaN, for "
    if graph.neurons:
        what += f" and {counted(sum(not unit.firing for unit in graph.neurons), 'unit')}"
        sought += "layers that are dead, saturated or identical, and for "
    else:
        sought += "weights that no gradient reaches, and for "
    what += f", over {graph.samples:,} samples," if graph.samples > 1 else ""
    return alarms, notes, f"Looked at {what} for {sought}a gradient that vanishes or explodes"
