"""The table of slips. Where two give the same numbers, the earlier is named first."""

from collections.abc import Callable
from typing import NamedTuple

from microbp.check.slips import layers, loops, rules
from microbp.check.slips.passes import Situation, Variants


class Slip(NamedTuple):
    id: str  # as it stands in marks files and on the command line
    title: str
    advice: str  # what to do instead, in one sentence
    needs: str  # what a pass must have for the slip to show in it
    variants: Callable[[Situation], Variants]


_A_GRADIENT = "a gradient that is not 0"

# fmt: off
SLIPS = {slip.id: slip for slip in (
    Slip("sum-for-mean", "a batch summed, not averaged",
         "The loss is a mean over the samples, so divide the sum of their gradients by their "
         "number.",
         "a loss that is the mean over several samples", rules.sum_for_mean),
    Slip("stale-gradient", "gradients never cleared",
         "Gradients add up from one pass to the next, so set them to 0 before each.",
         "an earlier pass", loops.stale_gradient),
    Slip("sign", "a sign reversed",
         "Follow each minus through: the derivative of t − z by z is −1, and an update goes "
         "against the gradient.",
         _A_GRADIENT, rules.sign),
    Slip("factor", "a constant lost, such as ½",
         "Keep every constant: the derivative of e² is 2e, and only a ½ in front cancels that 2.",
         _A_GRADIENT, rules.factor),
    Slip("no-slope", "g′ left out",
         "Multiply by the slope g′ each time that the gradient goes back through a function g.",
         "a function, such as an activation, whose slope is not 1", rules.no_slope),
    Slip("slope-of-output", "g′(y) for g′(s)",
         "Take g′ at the input s of g; a formula such as y(1 − y) takes the output y = g(s) as it "
         "is.",
         "a function whose slope differs at its input and at its output", rules.slope_of_output),
    Slip("updated-weights", "new weights used for the hidden δ",
         "Find every δ with the weights that the forward pass used, and only then update them.",
         "a network with a hidden layer, and a step size η", layers.updated_weights),
    Slip("no-transpose", "W for Wᵀ",
         "Send the error back through Wᵀ, whose rows are the weights that leave a neuron, and take "
         "δ aᵀ for the gradient of W.",
         "a layer with as many neurons as inputs, and at least two", layers.no_transpose),
    Slip("wrong-layer", "a layer index off by one",
         "A layer's δ takes its own g′ and the next layer's weights, and a weight's gradient takes "
         "the input that it multiplies.",
         "a network", layers.wrong_layer),
    Slip("overwrite", "= for +=",
         "A node that is used several times gets a contribution from each use, so add them up.",
         "a node that is used more than once", loops.overwrite),
    Slip("no-seed", "the output's gradient not set to 1",
         "Start the pass by setting the output's gradient to 1, its derivative by itself.",
         _A_GRADIENT, loops.no_seed),
    Slip("order", "nodes visited in the wrong order",
         "Take the nodes in reverse topological order, each after all the nodes that use it.",
         "two operations in a row", loops.order),
    Slip("revisit", "a shared node visited twice",
         "Let each node pass on its gradient just once, when it is complete: keep a visited set.",
         "a computed node that is used more than once, and not too many paths to follow",
         loops.revisit),
    Slip("no-upstream", "the upstream gradient left out",
         "Multiply each local derivative by the gradient that reached the node: that is the chain "
         "rule.",
         "two operations in a row", loops.no_upstream),
)}
# fmt: on


def slip_named(name: str) -> Slip:
    if (slip := SLIPS.get(name.strip().lower().replace("_", "-"))) is None:
        raise ValueError(f"there is no slip called {name!r}; the slips are {', '.join(SLIPS)}")
    return slip
