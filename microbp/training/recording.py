"""What `fit(record=True)` keeps. Training is deterministic, so a few checkpoints will do: any other
update is made again from the one before it.
"""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from microbp.compiler import Checkpoint, Samples, Setup, Trace, Trainer, plan
from microbp.compiler.trace.tracer import Traced
from microbp.support.arguments import whole
from microbp.training.moment import Moment
from microbp.value import Value

MOST_CHECKPOINTS = 1024
MOST_BYTES = 2**27  # for the checkpoints; and as much again for what hooks have changed
OVERHEAD = 400  # bytes, roughly, in the Python objects of one change


class _Era(NamedTuple):
    """The updates from `start` on, until a hook changes something."""

    start: int
    setup: Setup  # without its plan, which is large and can be made again
    traced: list[Traced]
    traces: tuple[Trace, ...]
    dense: bool


class Recording:
    def __init__(self, params: list[Value]) -> None:
        self.params = params
        self._eras: list[_Era] = []
        self._kept: list[Checkpoint] = []  # at least `_spacing` updates apart
        self._forced: list[Checkpoint] = []  # the first, and those where a hook moved the weights
        self._spacing, self._changed_bytes = 1, 0
        self._latest: Checkpoint | None = None
        self._visited: list[Checkpoint] = []  # the last, since the next visit is often just after

    @property
    def updates(self) -> int:
        """How many can be replayed."""
        return self._latest.updates if self._latest else 0

    def note(self, setup: Setup, checkpoint: Checkpoint, traced: list[Traced]) -> None:
        """Call it at the start, after each stretch of updates, and after each hook."""
        latest = self._latest
        after_hook = latest is not None and checkpoint.updates == latest.updates
        if self._changed_bytes > MOST_BYTES:
            return
        self._note_setup(setup, checkpoint.updates, traced, after_hook)
        if latest is None or (after_hook and _differ(checkpoint, latest)):
            self._forced.append(checkpoint)
            self._changed_bytes += OVERHEAD + checkpoint.theta.rows.nbytes
        elif checkpoint.updates >= (self._kept or self._forced)[-1].updates + self._spacing:
            self._kept.append(checkpoint)
            if len(self._kept) > min(MOST_CHECKPOINTS, MOST_BYTES // checkpoint.theta.rows.nbytes):
                self._kept = self._kept[1::2]
                self._spacing = checkpoint.updates // (len(self._kept) + 1)
        self._latest = checkpoint

    def _note_setup(self, setup: Setup, start: int, traced: list[Traced], after_hook: bool) -> None:
        last, given = self._eras[-1] if self._eras else None, setup.course.samples
        course = last.setup.course if last else None
        size = OVERHEAD
        if course is None or (after_hook and not _equal(course.samples, given)):
            course = setup.course._replace(samples=_copy(given), each_update=False)
            size += sum(a.nbytes for group in given.groups for a in group.arrays) if last else 0
        traces, dense = setup.plan.traces, setup.plan.dense
        if last is None or traces != last.traces:
            size += 200 * sum(len(trace.operations) for trace in traces)
        else:
            traced = last.traced
        if last is None or setup.fixed is not last.setup.fixed:
            size += 32 * len(setup.fixed)
        era = _Era(start, setup._replace(plan=None, course=course), traced, traces, dense)
        if last is None or course is not last.setup.course or _facts(era) != _facts(last):
            self._eras.append(era)
            self._changed_bytes += size

    def go_on(self, most: int) -> list[float] | None:
        """Up to `most` further updates, which only the record sees. None if the next diverges.

        Otherwise it gives the loss of each epoch that they complete.
        """
        trainer = self.at(self.updates).trainer
        losses = trainer.advance(most)
        trainer.runner.release()
        if losses is not None:
            self.note(trainer.setup, trainer.checkpoint, self._eras[-1].traced)
        return None if losses is None else losses.epochs

    def at(self, k: int) -> Moment:
        """After k updates, and after any hook that followed them."""
        if (k := whole("the number of updates", k, 0)) > self.updates:
            why = ""
            if self._changed_bytes > MOST_BYTES:
                why = f", by which the hooks' changes had filled its {MOST_BYTES >> 20} MB"
            raise ValueError(f"the record ends after {self.updates:,} update(s){why}; not {k:,}")
        # Where two are at one update, a forced one comes after the hook.
        assert self._latest is not None
        lists = self._forced, [self._latest], self._kept, self._visited
        nearest = [
            some[i - 1]
            for some in lists
            if (i := bisect_right(some, k, key=lambda checkpoint: checkpoint.updates))
        ]
        checkpoint = max(nearest, key=lambda checkpoint: checkpoint.updates)
        while True:
            following = bisect_right(self._eras, checkpoint.updates, key=lambda era: era.start)
            era = self._eras[following - 1]
            setup = era.setup._replace(plan=plan(era.traces, "weights", era.dense))
            trainer = Trainer(setup, checkpoint)
            if checkpoint.updates == k:
                self._visited = [checkpoint]
                return Moment(trainer, era.traced, self.params)
            stop = min([k, *(era.start for era in self._eras[following : following + 1])])
            while trainer.checkpoint.updates < stop:
                if trainer.advance(stop - trainer.checkpoint.updates) is None:
                    raise ValueError(f"update {k:,} cannot be made again on this machine")
            trainer.runner.release()
            checkpoint = trainer.checkpoint


def _facts(era: _Era) -> tuple[object, ...]:
    _, _, *numbers = era.setup
    return era.traces, era.dense, numbers


def _differ(a: Checkpoint, b: Checkpoint) -> bool:
    return a.theta is not b.theta and not np.array_equal(a.theta.numbers(), b.theta.numbers())


def _copy(samples: Samples) -> Samples:
    """The user may go on to change the arrays that were given."""
    groups = [group._replace(arrays=tuple(map(np.copy, group.arrays))) for group in samples.groups]
    return samples._replace(groups=groups)


def _equal(a: Samples, b: Samples) -> bool:
    pairs = zip(a.groups, b.groups, strict=True)
    return all(all(map(np.array_equal, x.arrays, y.arrays)) for x, y in pairs)
