"""Optimizers: they hold the weights to train and each weight's state, and apply an update rule."""

from array import array
from collections.abc import Iterable
from itertools import repeat
from math import hypot, inf, isfinite
from typing import Any

from microbp.nn.weights import flattened
from microbp.support import updates
from microbp.support.arguments import real
from microbp.support.loans import Loan
from microbp.support.operand import Rule
from microbp.support.updates import Settings
from microbp.support.watching import all_at_once

Params = Iterable[Any]  # Values, in lists, arrays or dicts that may be nested


class Optimizer:
    """Weights left out of `params` are frozen. Settings such as `lr` may change between steps.

    With `clip_norm`, a gradient that is longer than that is first scaled down, all of it alike.
    """

    def __init__(
        self, params: Params, lr: float, weight_decay: float, clip_norm: float | None
    ) -> None:
        if not isinstance(params, Iterable):
            raise TypeError("params must be a list of Values, such as net.parameters()")
        self.params = list(dict.fromkeys(flattened(params, "params")))  # a shared weight moves once
        if not self.params:
            raise ValueError("params is empty: there is nothing to train")
        real("the step size lr", lr, positive=True)  # a schedule may bring it to 0 later
        self.lr, self.weight_decay, self.clip_norm = lr, weight_decay, clip_norm
        self.updates = 0
        self._state: list[array[float]] = []
        self.loan: Loan | None = None  # the last that `fit` or `trainer` has had
        self.settings()

    @property
    def state(self) -> list["array[float]"]:
        """For each number that the rule keeps, one for each weight. Another rule starts from 0."""
        if self.loan:
            self.loan.settle()
        kept = updates.RULES[self.rule()[0]][1]
        if len(self._state) != kept:
            self._state = [array("d", [0]) * len(self.params) for _ in range(kept)]
        return self._state

    def keep_state(self, rows: Iterable[Any]) -> Iterable[None]:
        """The assignment of a new state, for `all_at_once`."""
        return map(setattr, [self], ["_state"], [[array("d", row) for row in rows]])

    def __getstate__(self) -> dict[str, Any]:
        fields = {name: x for name, x in vars(self).items() if name not in ("_state", "loan")}
        return fields | {"state": self.state}

    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update({"clip_norm": None, "loan": None} | fields)  # 0.2 had no clip_norm
        self._state = vars(self).pop("state")

    def rule(self) -> tuple[Rule, tuple[float, ...]]:
        """The update rule, and its settings after the step size and the decay."""
        raise NotImplementedError

    def settings(self) -> Settings:
        """As they are now, checked."""
        rule, own = self.rule()
        numbers = real("the step size lr", self.lr), real("weight_decay", self.weight_decay), *own
        if self.clip_norm is None:
            return Settings(rule, numbers, inf)
        return Settings(rule, numbers, real("clip_norm", self.clip_norm, positive=True))

    def step(self) -> None:
        """Move every weight against its `.grad`; or none, if any would cease to be finite."""
        rule, numbers, clip_norm = self.settings()
        update = rule(*numbers, t=self.updates + 1.0)
        old, grads = [float(w.data) for w in self.params], [float(w.grad) for w in self.params]
        scale = updates.clipping(hypot(*grads), clip_norm) if clip_norm < inf else 1.0
        results = list(map(update, old, [scale * g for g in grads], *self.state))
        weights, *state = columns = list(zip(*results, strict=True))
        if not all(all(map(isfinite, column)) for column in columns):
            i = next(i for i, result in enumerate(results) if not all(map(isfinite, result)))
            raise FloatingPointError(
                f"params[{i}] is {old[i]:g} and its gradient is {grads[i]:g}, so the update is "
                "not finite and no weight was changed: try a smaller lr, or diagnose(loss)"
            )
        all_at_once(
            map(setattr, self.params, repeat("data"), weights),
            self.keep_state(state),
            map(setattr, [self], ["updates"], [self.updates + 1]),
        )

    def zero_grad(self) -> None:
        for w in self.params:
            w.grad = 0.0

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.params)} weights, lr={self.lr})"


class SGD(Optimizer):
    """Gradient descent: Δw = −lr·(∂J/∂w + weight_decay·w) + momentum·(the last Δw)."""

    def __init__(
        self,
        params: Params,
        lr: float,
        momentum: float = 0,
        weight_decay: float = 0,
        clip_norm: float | None = None,
    ) -> None:
        self.momentum = momentum
        super().__init__(params, lr, weight_decay, clip_norm)

    def rule(self) -> tuple[Rule, tuple[float, ...]]:
        alpha = real("momentum", self.momentum, below=1)
        return (updates.momentum, (alpha,)) if alpha else (updates.descent, ())


class Adam(Optimizer):
    """Adam, with `weight_decay`·w added to the gradient."""

    def __init__(
        self,
        params: Params,
        lr: float = 0.001,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        clip_norm: float | None = None,
    ) -> None:
        self.betas, self.eps = betas, eps
        super().__init__(params, lr, weight_decay, clip_norm)

    def rule(self) -> tuple[Rule, tuple[float, ...]]:
        if not hasattr(self.betas, "__len__") or len(self.betas) != 2:
            raise ValueError(f"betas must be two numbers, not {self.betas!r}")
        betas = [real("each of betas", beta, below=1) for beta in self.betas]
        return updates.adam, (*betas, real("eps", self.eps, positive=True))
