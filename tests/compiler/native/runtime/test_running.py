"""`evaluate`, `Trainer` and the number of threads."""

import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from microbp import Value
from microbp.compiler import Checkpoint, Course, Setup, Theta, Trainer, evaluate, plan, samples_of
from microbp.compiler.native.runtime.machine import Machine
from microbp.compiler.native.runtime.threads import most_threads
from microbp.compiler.trace.listing import list_operations
from microbp.support import updates

X = np.arange(1.0, 7.0).reshape(-1, 1)


def product_and_difference():
    a, b = Value(0), Value(0)
    outputs = [a * b, a - b]
    return plan(list_operations([[a, b]], [], outputs, outputs, 0)[:1], "inputs")


def line_trainer():
    """It fits w·x to 2·x, from w = 0."""
    w, x, t = Value(0), Value(0), Value(0)
    nodes = [y := w * x, error := y - t, error**2]
    trace, fixed = list_operations([[x], [t]], [w], nodes, nodes[-1:], 0)
    settings = updates.Settings(updates.descent, (0.001, 0.0), np.inf)
    setup = Setup(plan((trace,), "weights"), Course(line(2), batch=2, key=7), fixed, settings)
    return Trainer(setup, Checkpoint(Theta(np.zeros((1, 1)))))


def line(slope):
    return samples_of(("X", "T"), (X, slope * X))


@pytest.mark.parametrize("rows", [1, 128, 129, 5000])
def test_a_later_call_leaves_earlier_results_alone(rows):
    chosen, rng = product_and_difference(), np.random.default_rng(0)
    inputs = [rng.random((rows, 2)) for _ in range(2)]
    inputs[1].flags.writeable = False
    results = [evaluate(chosen, [points], []) for points in inputs]
    for points, (values, gradients) in zip(inputs, results, strict=True):
        a, b = points.T
        assert_array_equal(values.T, [a * b, a - b])
        assert_array_equal(gradients.T, [b, a])


@pytest.mark.parametrize("rows", [1, 5000])
def test_an_idle_machine_keeps_none_of_the_callers_arrays(rows):
    points = np.ones((rows, 2))
    arrays = list(map(weakref.ref, (points, *evaluate(product_and_difference(), [points], []))))
    del points
    assert [array() for array in arrays] == [None] * 3


def test_mean_loss_follows_the_weights_on_one_machine(monkeypatch):
    trainer = line_trainer()
    assert_allclose(trainer.mean_loss(line(2)), np.mean(4 * X**2), rtol=1e-15)
    trainer.advance(5)
    monkeypatch.setattr(Machine, "__init__", lambda *_: pytest.fail("a second machine"))
    w = trainer.checkpoint.theta.numbers().item()
    assert 0 < w < 2
    assert_allclose(trainer.mean_loss(line(3)), np.mean((w - 3) ** 2 * X**2), rtol=1e-14)


def test_training_goes_on_from_the_checkpoint_after_ctrl_c(monkeypatch):
    def interrupted(machine, rows, run=Machine.run):
        run(machine, rows)
        machine.job.stop = 1
        raise KeyboardInterrupt

    expected, trainer = line_trainer(), line_trainer()
    expected.advance(7)
    trainer.advance(2)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Machine, "run", interrupted)
        trainer.advance(5)
    assert trainer.checkpoint.updates == 2
    trainer.advance(5)
    assert_array_equal(trainer.checkpoint.theta.numbers(), expected.checkpoint.theta.numbers())


@pytest.mark.parametrize(
    ("ours", "openmp", "threads"), [("5", "3", 5), ("", "3", 3), ("many", "7,2", 7), ("0", "", 1)]
)
def test_the_limit_on_threads(monkeypatch, ours, openmp, threads):
    monkeypatch.setenv("MICROBP_THREADS", ours)
    monkeypatch.setenv("OMP_NUM_THREADS", openmp)
    assert most_threads() == threads
