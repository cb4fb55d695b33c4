"""The update rules. Like an op's rules, they run unchanged on floats and inside the kernels.

Each takes the settings and t, the number of this update from 1. It returns a function from a
weight, its gradient and its state to the new weight and state.
"""

from typing import Any, NamedTuple

from microbp.ops import exp, log, minimum, sqrt
from microbp.support.operand import Rule


class Settings(NamedTuple):
    rule: Rule
    numbers: tuple[float, ...]  # the rule's arguments
    clip_norm: float  # infinite for no clipping


def clipping(norm: Any, clip_norm: Any) -> Any:
    """The factor that brings a gradient of this norm down to `clip_norm`. The 1e-6 is PyTorch's."""
    return minimum(clip_norm / (norm + 1e-6), 1.0)


def descent(lr: Any, decay: Any, *, t: Any) -> Rule:
    """Δw = −η·∂J/∂w."""
    return lambda w, g: (w - lr * (g + decay * w),)


def momentum(lr: Any, decay: Any, alpha: Any, *, t: Any) -> Rule:
    """Δw = −η·∂J/∂w + α·(the last Δw)."""

    def update(w: Any, g: Any, last: Any) -> tuple[Any, ...]:
        change = alpha * last - lr * (g + decay * w)
        return w + change, change

    return update


def adam(lr: Any, decay: Any, beta1: Any, beta2: Any, eps: Any, *, t: Any) -> Rule:
    """Algorithm 1 of Kingma and Ba (2015): m and v are running means of g and g²."""
    rate = lr / (1 - exp(t * log(beta1)))  # both means start at 0; these undo that bias
    unbias = 1 / (1 - exp(t * log(beta2)))

    def update(w: Any, g: Any, m: Any, v: Any) -> tuple[Any, ...]:
        g = g + decay * w
        m = beta1 * m + (1 - beta1) * g
        v = beta2 * v + (1 - beta2) * g * g
        return w - rate * m / (sqrt(v * unbias) + eps), m, v

    return update


# Each rule, with the number of its settings and of the numbers that it keeps for each weight.
RULES: dict[Rule, tuple[int, int]] = {descent: (2, 0), momentum: (3, 1), adam: (5, 2)}
