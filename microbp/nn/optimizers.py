"""Optimizers: they hold the weights to train and each weight's state, and apply an update rule."""

from array import array
from collections.abc import Iterable
from itertools import repeat
from math import isfinite

from microbp.support import updates
from microbp.support.arguments import real
from microbp.support.operand import Rule
from microbp.support.watching import all_at_once
from microbp.value import Value


class Optimizer:
    """Weights left out of `params` are frozen. Settings such as `lr` may change between steps."""

    def __init__(self, params: Iterable[Value], lr: float, weight_decay: float) -> None:
        if not isinstance(params, Iterable):
            raise TypeError("params must be a list of Values, such as net.parameters()")
        listed = list(params)
        for i, w in enumerate(listed):
            if not isinstance(w, Value):
                raise TypeError(f"params[{i}] is a {type(w).__name__}, not a Value")
            if w.op is not None:
                raise ValueError(f"params[{i}] is the result of {w.op}: only leaves can be trained")
        if not listed:
            raise ValueError("params is empty: there is nothing to train")
        self.params = list(dict.fromkeys(listed))  # a shared weight moves once
        real("the step size lr", lr, positive=True)  # a schedule may bring it to 0 later
        self.lr, self.weight_decay = lr, weight_decay
        self.updates = 0
        self.state: list[array[float]] = []  # for each number that the rule keeps, one per weight
        self.prepare()

    def rule(self) -> tuple[Rule, tuple[float, ...]]:
        """The update rule, and its settings after the step size and the decay."""
        raise NotImplementedError

    def prepare(self) -> tuple[Rule, tuple[float, ...]]:
        """The rule and all its settings, checked, with `state` sized to suit."""
        rule, settings = self.rule()
        kept = updates.RULES[rule][1]
        if len(self.state) != kept:
            self.state = [array("d", [0]) * len(self.params) for _ in range(kept)]
        lr = real("the step size lr", self.lr)
        return rule, (lr, real("weight_decay", self.weight_decay), *settings)

    def step(self) -> None:
        """Move every weight against its `.grad`; or none, if any would cease to be finite."""
        rule, settings = self.prepare()
        update = rule(*settings, t=self.updates + 1.0)
        old, grads = [float(w.data) for w in self.params], [float(w.grad) for w in self.params]
        results = list(map(update, old, grads, *self.state))
        weights, *state = columns = list(zip(*results, strict=True))
        if not all(all(map(isfinite, column)) for column in columns):
            i = next(i for i, result in enumerate(results) if not all(map(isfinite, result)))
            raise FloatingPointError(
                f"params[{i}] is {old[i]:g} and its gradient is {grads[i]:g}, so the update is "
                "not finite and no weight was changed: try a smaller lr, or diagnose(loss)"
            )
        counts = [array("d", column) for column in state], self.updates + 1
        all_at_once(
            map(setattr, self.params, repeat("data"), weights),
            map(setattr, repeat(self), ["state", "updates"], counts),
        )

    def zero_grad(self) -> None:
        for w in self.params:
            w.grad = 0.0

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.params)} weights, lr={self.lr})"


class SGD(Optimizer):
    """Gradient descent: Δw = −lr·(∂J/∂w + weight_decay·w) + momentum·(the last Δw)."""

    def __init__(
        self, params: Iterable[Value], lr: float, momentum: float = 0, weight_decay: float = 0
    ) -> None:
        self.momentum = momentum
        super().__init__(params, lr, weight_decay)

    def rule(self) -> tuple[Rule, tuple[float, ...]]:
        alpha = real("momentum", self.momentum, below=1)
        return (updates.momentum, (alpha,)) if alpha else (updates.descent, ())


class Adam(Optimizer):
    """Adam, with `weight_decay`·w added to the gradient."""

    def __init__(
        self,
        params: Iterable[Value],
        lr: float = 0.001,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
    ) -> None:
        self.betas, self.eps = betas, eps
        super().__init__(params, lr, weight_decay)

    def rule(self) -> tuple[Rule, tuple[float, ...]]:
        if not hasattr(self.betas, "__len__") or len(self.betas) != 2:
            raise ValueError(f"betas must be two numbers, not {self.betas!r}")
        betas = [real("each of betas", beta, below=1) for beta in self.betas]
        return updates.adam, (*betas, real("eps", self.eps, positive=True))
