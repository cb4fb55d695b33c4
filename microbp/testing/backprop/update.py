"""`update_mini_batch`, in a class that has one. It is held against that class's own gradients."""

import random
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace

import numpy as np

from microbp.testing.backprop import examples
from microbp.testing.backprop.cases import Array, Case, agree, draw
from microbp.testing.backprop.equations import Layout, judge
from microbp.testing.backprop.subject import Subject
from microbp.testing.crashes import FAILURES, crash_of
from microbp.testing.findings import Finding, common_factor, slip_of_factor

_METHOD = "update_mini_batch"
_ETA = 0.7  # no product of it and a batch's size is 1, so that no two slips give one factor
_TITLE = f"{_METHOD} does not move the weights by −η times the mean of backprop's gradients."


class UpdateCheck:
    def __init__(self, subject: Subject, is_usable: bool) -> None:
        """`is_usable` is whether backprop's answers can be used as they come."""
        self.subject, self.rng = subject, random.Random(0)
        self.finding: Finding | None = None
        self.ran = False  # it cannot, while backprop itself gives no gradients to compare with
        self.exists = subject.is_class and callable(getattr(subject.code, _METHOD, None))
        if self.exists and is_usable:
            self._check()

    def _check(self) -> None:
        slips = ["stale-gradient", "sum-for-mean", "overwrite", "sign", "factor"]
        for sizes, n in (((1, 1, 1), 2), ((2, 2, 2), 3)):
            first = draw(self.rng, sizes)
            samples = [draw(self.rng, sizes) for _ in range(n - 1)]
            batch = [first, *(replace(first, x=other.x, y=other.y) for other in samples)]
            if (grads := self._gradients(batch)) is None:
                return
            self.ran = True
            try:
                steps = self._steps(batch)
            except FAILURES as error:
                details = crash_of(error).sentences
                self.finding = Finding(f"{_METHOD} raises an error.", self._code(batch, 1), details)
                return
            right = [-_ETA * np.mean(each, axis=0) for each in zip(*grads, strict=True)]
            fitting = list(_slips(steps, right, grads))
            slips = [slip for slip in slips if slip in fitting]
            self.finding = self.finding or self._compare(batch, steps, right)
        if self.finding and slips:
            self.finding = replace(self.finding, slip=slips[0])

    def _gradients(self, batch: list[Case]) -> list[list[Array]] | None:
        """For each sample, the weights' gradients and then the biases'."""
        answers = [self.subject.answer(case) for case in batch]
        for answer in answers:
            verdict = judge(answer, Layout(biases_first=True))
            if not verdict.is_whole or verdict.flat or answer.changed or answer.varies:
                return None
        return [[*nabla_w, *nabla_b] for nabla_b, nabla_w in (answer.pair for answer in answers)]

    def _steps(self, batch: list[Case]) -> list[list[Array]]:
        """How far two calls move each array, both from the same start."""
        net, start, steps = self.subject.network(batch[0]), batch[0], []
        for _ in range(2):
            net.weights, net.biases = deepcopy((start.weights, start.biases))
            getattr(net, _METHOD)([(case.x.copy(), case.y.copy()) for case in batch], _ETA)
            pairs = zip([*net.weights, *net.biases], [*start.weights, *start.biases], strict=True)
            steps.append([np.asarray(now, dtype=float) - before for now, before in pairs])
        return steps

    def _compare(
        self, batch: list[Case], steps: list[list[Array]], right: list[Array]
    ) -> Finding | None:
        layers = range(len(batch[0].weights))
        names = [f"net.{name}[{i}]" for name in ("weights", "biases") for i in layers]
        for calls, step in enumerate(steps, 1):
            for name, theirs, ours in zip(names, step, right, strict=True):
                if theirs.shape != ours.shape or not agree(theirs, ours):
                    what = f"The {'last ' * (calls - 1)}change in {name}"
                    details = (examples.differs(what, ours, theirs),)
                    return Finding(_TITLE, self._code(batch, calls), details)
        return None

    def _code(self, batch: list[Case], calls: int) -> str:
        first, *weights = examples.setup(self.subject, batch[0])
        samples = ", ".join(f"({examples.sample(case)})" for case in batch)
        return "\n".join(
            [first, f"batch = [{samples}]", *[*weights, f"net.{_METHOD}(batch, {_ETA})"] * calls]
        )


def _slips(steps: list[list[Array]], right: list[Array], grads: list[list[Array]]) -> Iterator[str]:
    """Those that give these steps. With two samples, a sum is also a factor of 2."""
    (first, second), ours = map(_flat, steps), _flat(right)
    if not first.shape == second.shape == ours.shape:
        return
    if agree(first, ours):
        if agree(second, 2 * ours):
            yield "stale-gradient"
        return
    if agree(first, len(grads) * ours):
        yield "sum-for-mean"
    if agree(first, -_ETA * _flat(grads[-1]) / len(grads)):
        yield "overwrite"
    if (factor := common_factor(first.tolist(), ours.tolist())) and (
        slip := slip_of_factor(factor)
    ):
        yield slip.id


def _flat(arrays: list[Array]) -> Array:
    return np.concatenate([array.ravel() for array in arrays])
