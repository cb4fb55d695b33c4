"""From the tests that failed to their causes: one finding for each."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from microbp.support.text import listing
from microbp.testing.engines.engine import Trial, close
from microbp.testing.engines.examples import shown
from microbp.testing.engines.forms import Form, Requirement
from microbp.testing.engines.naming import slip_of_op, slip_of_second_pass
from microbp.testing.engines.survey import Stage, Survey
from microbp.testing.findings import Finding

_TITLES = {
    Stage.VALUE: "The forward pass of {} is wrong.",
    Stage.LOCAL: "The derivative of {} is wrong.",
    Stage.CHAIN: "The gradient through {} is right for the last op of a graph, but wrong when "
    "another op follows.",
    Stage.SUM: "An input of {} gets a wrong gradient when it is used more than once.",
    Stage.SHARED: "The gradients are wrong when the result of {} is used more than once.",
}
_TITLES_IF_EVERYWHERE = {
    Stage.CHAIN: "The gradients are right for one op alone, but wrong for two ops in a row.",
    Stage.SUM: "A value gets a wrong gradient when it is used more than once.",
    Stage.SHARED: "The gradients are wrong when the result of an op is used more than once.",
}
_CRASH_TITLES = {
    Stage.VALUE: "The forward pass of {} raises an error.",
    Stage.LOCAL: "The backward pass through {} raises an error.",
}


class _Failure(NamedTuple):
    form: Form
    stage: Stage
    trial: Trial  # the plainest that fails
    slip: str | None


def findings(survey: Survey) -> list[Finding]:
    return [*_of_seed(survey), *_Causes(survey).findings(), *_of_the_rest(survey)]


def missing(requirement: Requirement) -> Finding:
    name, forms = requirement
    if "|" in name:
        methods = " or ".join(dict.fromkeys(form.method for form in forms))
        return Finding(f"An op is missing: write {methods}.")
    return Finding(f"An op is missing: write {forms[0].method}, for {forms[0]}.")


def _of_seed(survey: Survey) -> Iterator[Finding]:
    if survey.unseeded:
        title = "backward() gives the right gradients only if J.grad is set to 1 beforehand."
        yield replace(shown(survey.engine, survey.unseeded, title, "no-seed"), is_habit=True)


def _of_the_rest(survey: Survey) -> Iterator[Finding]:
    engine = survey.engine
    if trial := survey.second_pass:
        title = "A second pass over the same leaves is wrong, though their gradients were cleared."
        note = "Look for a list or set that outlives backward(), such as a default argument."
        yield replace(
            shown(engine, trial, title, slip_of_second_pass(trial), [note]), is_habit=True
        )
    causes: dict[Hashable, Trial] = {}
    for trial in survey.mixtures:
        causes.setdefault(trial.crash and trial.crash.cause, trial)
    if any(survey.failures(form, Stage.SHARED) for form in survey.forms):
        causes.pop(None, None)  # the pass itself is known to be wrong, which would explain them
    for trial in causes.values():
        title = "Each of these ops passes its own tests, but this graph of them goes wrong."
        yield shown(engine, trial, title, None)


class _Causes:
    def __init__(self, survey: Survey) -> None:
        self.survey, self.engine = survey, survey.engine
        self.failed = {
            form: stages
            for form in survey.forms
            if (stages := [stage for stage in Stage if survey.failures(form, stage)])
        }
        self.makeup = {form: self.engine.makeup(form) for form in survey.forms if self.failed}

    def findings(self) -> Iterator[Finding]:
        for stage in Stage:
            own = [f for f in self.failed if stage in self.failed[f] and not self._parts(f, stage)]
            failures = [self._failure(form, stage) for form in self._one_for_each_method(own)]
            everywhere = self._is_everywhere(failures)
            groups: dict[Hashable, list[_Failure]] = {}
            for failure in failures:
                groups.setdefault(self._cause(failure, everywhere), []).append(failure)
            for group in groups.values():
                yield self._finding(group, everywhere and len(groups) == 1)

    def _one_for_each_method(self, forms: Sequence[Form]) -> list[Form]:
        """x * y and x * 3 run the same code, so the plainest stands for both."""
        first: dict[Hashable, Form] = {}
        for form in forms:
            first.setdefault(self.engine.method(form), form)
        return list(first.values())

    def _failure(self, form: Form, stage: Stage) -> _Failure:
        trial = self.survey.failures(form, stage)[0]
        if stage is Stage.CHAIN and form in self.survey.only_leaves:
            return _Failure(form, stage, trial, None)  # this stage's slips would have shown sooner
        return _Failure(form, stage, trial, slip_of_op(stage, self.survey.trials[form, stage]))

    def _parts(self, form: Form, stage: Stage) -> list[Form]:
        """The ops that this one is built from, and whose own faults would make it fail here."""
        makeup, method = self.makeup[form], self.engine.method(form)

        def is_part(other: Form) -> bool:
            theirs = self.makeup[other]
            if makeup.calls:  # two ops that call each other are both at fault
                return self.engine.method(other) in makeup.calls and method not in theirs.calls
            # It builds nodes in some way that we cannot follow, so any simple op may be a part.
            return makeup.is_compound and not theirs.is_compound and not theirs.calls

        furthest = stage
        if stage is not Stage.VALUE:
            furthest = Stage.SHARED if makeup.shares else max(stage, Stage.CHAIN)
        return [
            other for other in self.failed if self.failed[other][0] <= furthest and is_part(other)
        ]

    def _is_everywhere(self, failures: Sequence[_Failure]) -> bool:
        """Whether every simple op that could take a test fails it, which points to one cause."""
        if len(failures) < 2:
            return False
        stage = failures[0].stage
        methods = {self.engine.method(failure.form) for failure in failures}
        for form, makeup in self.makeup.items():
            is_simple = not makeup.calls and not makeup.is_compound
            is_new = self.engine.method(form) not in methods
            if is_simple and is_new and self.survey.passes(form, stage):
                return False
        if stage <= Stage.LOCAL and len(failures) == 2:  # which may well be two faults
            a, b = failures
            return bool(a.slip and a.slip == b.slip) or not any(map(_moved, failures))
        return True

    def _cause(self, failure: _Failure, everywhere: bool) -> Hashable:
        if failure.trial.crash:
            return failure.trial.crash.kind if everywhere else failure.trial.crash.cause
        if failure.slip and (failure.stage >= Stage.CHAIN or failure.slip == "no-seed"):
            return failure.slip
        return "the pass" if everywhere or failure.stage is Stage.SHARED else failure.form

    def _finding(self, group: Sequence[_Failure], everywhere: bool) -> Finding:
        first, stage, trial, slip = group[0]
        forms = [failure.form for failure in group]
        titles = _TITLES | (_CRASH_TITLES if trial.crash else {})
        title = (titles | _TITLES_IF_EVERYWHERE if everywhere else titles)[stage]
        where = "every op" if everywhere else listing([form.method for form in forms])
        agreed = slip if all(failure.slip == slip for failure in group) else None
        notes = []
        if stage is Stage.CHAIN and first in self.survey.only_leaves:
            title = "The gradient goes wrong at an input of {} that is the result of another op."
            notes.append(
                "Does its result record each of its inputs, so that backward() finds them?"
            )
        elif everywhere and stage is Stage.LOCAL and self._starts_wrongly(trial):
            notes.append("A new node's .grad should start at 0.")
        elif everywhere and not agreed and not trial.crash:
            shared = "the constructor" if stage is Stage.VALUE else "backward()"
            notes.append(f"All the ops fail this test, so look first at {shared}.")
        if not everywhere and (built := self._built_on(forms)):
            notes.append(f"Also wrong, perhaps only because of this: {built}.")
        finding = shown(self.engine, trial, title.format(where), agreed, notes)
        return replace(finding, details=(*finding.details, *self._swapped(first, stage)))

    def _starts_wrongly(self, trial: Trial) -> bool:
        """None will do for a new node's gradient, unless something is then added to it."""
        start = self.engine.cls(2.0).grad
        if start is None:
            return bool(trial.crash and "+=: 'NoneType'" in trial.crash.message)
        return not close(start, 0.0, 1.0)

    def _built_on(self, forms: Sequence[Form]) -> str:
        others = [
            form
            for form, stages in self.failed.items()
            if set(self._parts(form, stages[0])) & set(forms)
        ]
        return listing([form.method for form in self._one_for_each_method(others)])

    def _swapped(self, form: Form, stage: Stage) -> list[str]:
        if stage is not Stage.VALUE or not form.is_reflected:
            return []
        for trial in self.survey.trials[form, stage]:
            other_way = form.op.value(trial.ours[-1].numbers[::-1])
            if not trial.is_node or not close(trial.value, other_way, 1.0):
                return []
        return [f"The operands are swapped: in {form.method}(self, other), other is on the left."]


def _moved(failure: _Failure) -> bool:
    """Whether any gradient at all reached the leaves."""
    trial = failure.trial
    leaves = trial.grads[: len(trial.expression.point)]
    return not leaves or not all(close(grad, 0.0, 1.0) for grad in leaves)
