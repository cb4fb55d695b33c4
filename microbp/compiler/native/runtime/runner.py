"""Hands a stretch of updates to a machine, which keeps the weights from one stretch to the next."""

import math
from collections.abc import Sequence

import numpy as np

from microbp.compiler.chance import IN_ORDER
from microbp.compiler.course import Checkpoint, Integers, Losses, Setup, Theta
from microbp.compiler.native.runtime.machine import Machine, Work, address_of
from microbp.compiler.native.schedule.planning import Plan
from microbp.compiler.samples import Array, Samples
from microbp.support.updates import RULES

_RULES = list(RULES)


class Runner:
    def __init__(self) -> None:
        self._machine: Machine | None = None
        self._loaded: Theta | None = None  # what the machine is known to hold

    def run(
        self, setup: Setup, checkpoint: Checkpoint, updates: int, only: Integers | None
    ) -> tuple[Checkpoint, Losses]:
        """The next updates; or the next one, on `only` these rows."""
        course, (theta, done, loss) = setup.course, checkpoint
        machine = self._machine_for(setup)
        live = _load(machine, theta, already=theta is self._loaded)
        machine.attach_samples(course.samples, only)
        job, each = machine.job, np.empty(updates) if course.each_update else None
        machine.attached = machine.attached, each

        rule, numbers, job.clip_norm = setup.settings
        machine.set_rule(_RULES.index(rule))
        job.settings[: len(numbers)] = numbers
        first, per_epoch = (done, course.per_epoch) if only is None else (0, 1)
        job.first, job.last = first, first + updates
        job.updates, job.seed = setup.earlier_updates + done - first, setup.seed
        job.key, job.bits = course.key if only is None else IN_ORDER, course.bits
        job.loss, job.target = loss, course.target
        job.update_losses = 0 if each is None else address_of(each)

        self._loaded = None
        machine.run(updates * course.batch)
        machine.attached, last = None, job.last
        self._loaded = theta = Theta(live.copy(), setup.plan.layout.homes)
        epochs = machine.losses[: last // per_epoch - first // per_epoch].tolist()
        losses = Losses(epochs, None if each is None else each[: last - first])
        return Checkpoint(theta, last, job.loss), losses

    def _machine_for(self, setup: Setup) -> Machine:
        machine = self._machine
        work = Work(setup.course.batch, True, setup.settings.clip_norm < math.inf)
        if (
            not machine
            or machine.plan is not setup.plan
            or machine.work != work
            or machine.job.stop
        ):
            self.release()
            self._machine = machine = Machine.borrow(setup.plan, work)
        if machine.fixed is not setup.fixed:
            machine.load_fixed(setup.fixed)
        return machine

    def release(self) -> None:
        """Lets others have the machine."""
        machine, self._machine, self._loaded = self._machine, None, None
        if machine and machine.attached is None:
            machine.give_back()

    def mean_loss(
        self, plan: Plan, theta: Theta, fixed: Sequence[float], samples: Samples
    ) -> float:
        machine = Machine.borrow(plan, Work(samples.size, trains=True))
        machine.load_fixed(fixed)
        _load(machine, theta, already=False)
        machine.attach_samples(samples)
        machine.run(samples.size)
        loss, machine.attached = float(machine.losses[0]), None
        machine.give_back()
        return loss


def _load(machine: Machine, theta: Theta, already: bool) -> Array:
    """The machine's own rows of weights and state, once they hold these."""
    layout, count = machine.plan.layout, len(theta.rows)
    live = machine.theta[: count * layout.span].reshape(count, layout.span)
    if already:
        return live
    if theta.homes is layout.homes:
        live[:] = theta.rows
    else:
        live[:] = 0
        live[:, layout.homes] = theta.numbers()
    return live
