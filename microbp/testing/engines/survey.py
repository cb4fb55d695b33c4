"""The tests that each op goes through, from the plainest up, and then random graphs.

Each test adds one thing to those before it, and leans only on ops that have passed those. So the
first test that an op fails says what is wrong with it, and that test's graphs are already tiny.
"""

import random
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from itertools import chain

from microbp import ops
from microbp.testing.engines.engine import Engine, Trial
from microbp.testing.engines.forms import Form, form_of
from microbp.testing.graphs import Assignment, Expression, random_expression, shrink
from microbp.value import Value


class Stage(IntEnum):
    VALUE = 0  # f(x)
    LOCAL = 1  # its derivative
    CHAIN = 2  # f(x) * y, and f(x + y)
    SUM = 3  # f(x) + x
    SHARED = 4  # h = f(x); h * y + h


# The first points are easy to follow by hand. At the others, two formulas do not agree by chance.
_ALONE = [(2.0, 3.0), (0.5, 2.0), (-2.0, 0.5), (1.3, -0.7), (-0.6, -1.7), (0.1, 2.3), (2.9, 1.1),
          (1.0, 1.0), (0.0, 2.0), (2.0, 0.0), (7.0, 4.0), (-7.0, 4.0)]  # fmt: skip
_JOINED = [(2.0, 3.0, 4.0, 0.5), (0.5, 2.0, 3.0, 1.5), (0.7, 1.3, -0.6, 1.9), (1.1, 0.4, 1.7, -0.8)]
_CONSTANTS = (3.0, 2.0, -1.0, 0.5)


class Survey:
    def __init__(self, engine: Engine, examples: int, seed: int) -> None:
        self.engine, self.forms = engine, engine.forms
        self.trials: dict[tuple[Form, Stage], list[Trial]] = {}
        self.unseeded: Trial | None = None  # fails, but passes once J.grad is set
        self.second_pass: Trial | None = None  # fails, on leaves that were used before
        self.only_leaves: list[Form] = []  # pass on leaves, but fail on the result of another op
        self.mixtures: list[Trial] = []  # random graphs that fail, and hold several ops

        self._alone()
        self._chains()
        self._sums()
        self._shared()
        self._again()
        self._random(examples, random.Random(seed))

    def failures(self, form: Form, stage: Stage) -> list[Trial]:
        trials = self.trials.get((form, stage), [])
        if stage is Stage.VALUE:
            return [trial for trial in trials if not trial.forward_is_right]
        return [trial for trial in trials if trial.failed]

    def passes(self, form: Form, *stages: Stage) -> bool:
        return all(self.trials.get((form, s)) and not self.failures(form, s) for s in stages)

    def _passing(self, *stages: Stage) -> list[Form]:
        return [form for form in self.forms if self.passes(form, *stages)]

    def _run(self, cases: Iterable[Expression]) -> list[Trial]:
        return [trial for e in dict.fromkeys(cases) if (trial := self.engine.run(e))]

    def _try(self, n: int, *steps: Assignment) -> list[Trial]:
        """These steps on n variables."""
        return self._run(Expression(point[:n], steps) for point in _JOINED)

    def _alone(self) -> None:
        def run(form: Form) -> list[Trial]:
            steps = [(form.step(constant=constant),) for constant in _CONSTANTS]
            return self._run(Expression(p[: form.inputs], step) for step in steps for p in _ALONE)

        alone = {form: run(form) for form in self.forms}
        failed = [trial for trials in alone.values() for trial in trials if trial.failed]
        self.engine.needs_seed = True
        for trial in (trial for trial in failed if trial.forward_is_right):
            if (seeded := self.engine.run(trial.expression)) and not seeded.failed:
                self.unseeded, alone = trial, {form: run(form) for form in self.forms}
                break
        self.engine.needs_seed = self.unseeded is not None
        for form, trials in alone.items():
            self.trials[form, Stage.VALUE] = trials
            if self.passes(form, Stage.VALUE):
                self.trials[form, Stage.LOCAL] = trials

    def _chains(self) -> None:
        sound = self._passing(Stage.LOCAL)
        # The op that follows may itself be what loses the gradient, so the others get a turn.
        rounds = ({form: self._followed(form, by) for form in sound} for by in _scales(sound))
        first = next(rounds, {})
        works = (each for each in chain([first], rounds) if any(map(_all_pass, each.values())))
        for form, trials in next(works, first).items():
            self.trials[form, Stage.CHAIN] = trials
        for inner in self._passing(Stage.CHAIN)[:1]:
            for form in (passing := self._passing(Stage.CHAIN)):
                n = inner.inputs + form.inputs - 1
                for inputs in ((n, n - 1), (n - 1, n))[: form.inputs]:
                    self.trials[form, Stage.CHAIN] += self._try(n, inner.step(), form.step(inputs))
            self.only_leaves = [form for form in passing if self.failures(form, Stage.CHAIN)]

    def _followed(self, form: Form, by: Form) -> list[Trial]:
        """f(x) * y, or whichever op follows."""
        n = form.inputs + by.inputs - 1
        return self._try(n, form.step(), by.step((n, n - 1)))

    def _sums(self) -> None:
        sound = self._passing(Stage.LOCAL)
        for form in sound:
            n = form.inputs
            trials = self._try(1, form.step((0, 0))) if n == 2 else []
            # Only if f(x) + y is right is a wrong f(x) + x a fault of its own.
            if join := next((j for j in _joins(sound) if _all_pass(self._followed(form, j))), None):
                for i in range(n):
                    trials += self._try(n, form.step(), join.step((n, i)))
            self.trials[form, Stage.SUM] = trials

    def _shared(self) -> None:
        sound = self._passing(Stage.CHAIN, Stage.SUM)
        if not _joins(sound):
            return
        join, scale = _joins(sound)[0], _scales(sound)[0]
        for form in sound:
            h, first = form.inputs, form.step()
            trials = self._try(h, first, join.step((h, h)))
            # A short and a long path from h, each way round, since a search takes one first.
            h += scale.inputs - 1
            long = [scale.step((h, h - 1)), scale.step((h + 1, h - 1))]
            for length in (1, 2):
                for ends in ((h + length, h), (h, h + length)):
                    trials += self._try(h, first, *long[:length], join.step(ends))
            self.trials[form, Stage.SHARED] = trials

    def _again(self) -> None:
        for form in self._passing(Stage.LOCAL)[:1]:
            trial = self.engine.run(self.trials[form, Stage.LOCAL][0].expression, again=True)
            # An engine whose .grad cannot be set has some other way to clear it.
            if trial and trial.failed and not (trial.crash and not trial.crash.place):
                self.second_pass = trial

    def _random(self, examples: int, rng: random.Random) -> None:
        """An op that fails is left out from then on, so that one fault does not hide the next."""
        sound = [f for f in self.forms if not any(self.failures(f, stage) for stage in Stage)]

        def accept(node: Value) -> bool:
            return self.engine.can(node, sound)

        def failing(e: Expression) -> Trial | None:
            trial = self.engine.run(e) if set(forms_in(e)) <= set(sound) else None
            return trial if trial and trial.failed else None

        # A fault of the pass itself would show again in the ops that could not be tested for it.
        if any(self.failures(f, s) for f in self.forms for s in Stage if s >= Stage.CHAIN):
            sound = self._passing(*Stage)
        for _ in range(examples):
            if not (known := list(dict.fromkeys(form.op for form in sound))):
                return
            if found := failing(random_expression(rng, known, max_steps=8, accept=accept)):
                small = shrink(found.expression, lambda e: bool(failing(e)), known)
                self._note(trial := failing(small) or found)
                sound = [form for form in sound if form not in forms_in(trial.expression)]

    def _note(self, trial: Trial) -> None:
        e = trial.expression
        if len(e.steps) > 1 or max(e.uses.values()) > 1:
            self.mixtures.append(trial)
        else:
            stage = Stage.LOCAL if trial.forward_is_right else Stage.VALUE
            self.trials[form_of(e.steps[0]), stage].append(trial)


def forms_in(e: Expression) -> Iterator[Form]:
    return map(form_of, e.steps)


def _all_pass(trials: Sequence[Trial]) -> bool:
    return bool(trials) and not any(trial.failed for trial in trials)


def _joins(forms: Sequence[Form]) -> list[Form]:
    """The ops that bring two paths together, + first."""
    return [form for form in forms if form.inputs == 2]


def _scales(forms: Sequence[Form]) -> list[Form]:
    """The ops that send back a gradient other than 1, * first; or else whichever there are."""
    passes_one = (ops.add, ops.subtract, ops.relu, ops.absolute, ops.detach)
    return [form for form in forms if form.op not in passes_one] or list(forms)
