"""Each lesson shows what it claims."""

from functools import cache

import numpy as np
import pytest

from microbp import predict
from microbp.graph import update
from viz.lab import charts
from viz.lab.experiment import Experiment
from viz.lab.fields import Fields
from viz.lab.lessons import LESSONS


@cache
def runs(name):
    lesson, experiments = LESSONS[name], []
    for _, own in lesson.runs:
        experiments.append(run := Experiment(fields := Fields(lesson.fields | own)))
        run.reach(int(fields.texts["epochs"]) * run.per_epoch, seconds=1000)
        run.end = run.recording.at(run.recording.updates)
        run.set_weights(run.end.weights)
    return experiments


def share_right(run):
    return np.mean((predict(run.net, run.problem.X) > 0.5) == (np.array(run.problem.T) > 0.5))


def first_below(run, loss):
    return next(epoch for epoch, mean in enumerate(run.losses) if mean < loss)


@pytest.mark.parametrize("name", LESSONS)
def test_a_lesson_has_two_runs_and_two_sentences(name):
    lesson = LESSONS[name]
    assert len(lesson.runs) == 2 == lesson.text.count(". ") + 1


def test_the_stall():
    stalled, sound = runs("stall")
    assert min(stalled.losses) > 0.04 and sound.losses[-1] < 1e-5
    first, third = predict(stalled.net, stalled.problem.X[::2])
    assert abs(first - third) < 0.05
    for row in (0, 2):
        graph = stalled.end.graph([row])
        slopes = [graph.activation_slope(unit) for unit in graph.neurons if not unit.is_output]
        assert graph.output.value > 0.05 and max(slopes) < 0.03


def test_symmetry():
    equal, random = runs("symmetry")
    (W, b), (V, _) = equal.net.get_weights()
    assert (W[0] == W).all() and len(set(b)) == len(set(V.flat)) == 1
    assert share_right(equal) < 0.75 and share_right(random) > 0.98


def test_too_large_a_step():
    large, small = runs("step")
    assert large.diverged and (np.diff(large.losses[1:]) > 0).all()
    assert not small.diverged and small.losses[-1] < 1e-3
    for k in range(10):
        graph = large.recording.at(k).graph()
        assert update(graph, large.lr).values[graph.output] > graph.output.value


def test_momentum():
    fast, plain = runs("momentum")
    assert 4 * first_below(fast, 0.01) < first_below(plain, 0.01)
    assert max(layer["size"] for layer in charts.layers(plain, plain.recording.at(1000))) < 0.01


def test_saturation():
    large, small = runs("saturation")
    assert all(
        layer["flat"] > 0.85 and layer["size"] < 1e-4 for layer in charts.layers(large, large.end)
    )
    assert share_right(large) < 0.65 and share_right(small) > 0.98


def test_the_vanishing_gradient():
    sigmoid, tanh = runs("vanishing")
    shrinking, steady = (
        [layer["size"] for layer in charts.layers(run, run.recording.at(0))]
        for run in (sigmoid, tanh)
    )
    assert shrinking == sorted(shrinking) and shrinking[0] < 1e-3 * shrinking[-1]
    assert steady[0] > 0.03 * steady[-1]
    assert min(sigmoid.losses) > 0.1 and share_right(tanh) > 0.98


def test_width_against_depth():
    deep, wide = runs("depth")
    assert [len(run.net.parameters()) for run in (wide, deep)] == [241, 217]
    assert share_right(deep) == share_right(wide) == 1
    assert first_below(deep, 0.005) < first_below(wide, 0.005)
    assert 3 * deep.losses[-1] < wide.losses[-1]
