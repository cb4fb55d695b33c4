"""viz.training: each panel holds what the eager engine gives at that update."""

import math

import numpy as np
import pytest

import viz
from microbp import MLP, SGD, DivergenceError, fit, parameters, squared_error

X, T = [[0, 0], [0, 1], [1, 0], [1, 1]], [[0], [1], [1], [0]]


def trained(activation="sigmoid", lr=2.0, **options):
    net = MLP([2, 3, 1], activation, "sigmoid", seed=3)
    options = {"epochs": 600, "batch_size": 2, "seed": 0, "record": True} | options
    return net, fit(net, X, T, SGD(net.parameters(), lr, 0.6), **options)


def ends(axes):
    return [line.get_ydata()[-1] for line in axes.lines]


def test_the_panels_end_where_the_network_stands():
    net, history = trained()
    error, gradient, flat, paths = viz.training(history).axes

    assert error.lines[0].get_ydata().tolist() == history.loss
    assert sorted(ends(paths)) == sorted(w.data for w in net.parameters())
    assert paths.lines[0].get_xdata()[[0, -1]].tolist() == [0, 600]

    (sum(squared_error(net(x), t) for x, t in zip(X, T, strict=True)) / 4).backward()
    grads = [[w.grad for w in layer.parameters()] for layer in net.layers]
    assert ends(gradient) == pytest.approx([math.hypot(*g) / len(g) ** 0.5 for g in grads])

    hidden = np.array([[y.data for y in net.layers[0](x)] for x in X])
    share = np.mean(hidden * (1 - hidden) < 0.025)
    assert 0 < share < 1
    assert (flat.get_title(), ends(flat)[0]) == ("Saturated units", share)


def test_a_unit_that_no_row_lights_is_dead():
    net = MLP([2, 4, 1], "relu", "linear", seed=0)
    for unit, b in zip(net.layers[0].neurons, (-50, 5, 5, 5), strict=True):
        unit.b.data = b
    history = fit(net, X, T, SGD(net.parameters(), 1e-4), epochs=3, record=True)
    flat = viz.training(history).axes[2]
    assert (flat.get_title(), ends(flat)) == ("Dead units", [0.25])


def test_a_run_that_kept_each_update_is_plotted_by_update():
    _, history = trained(each_update=True)
    paths = viz.training(history).axes[3]
    assert (paths.get_xlabel(), paths.lines[0].get_xdata()[-1]) == ("update", 1200)


def test_a_model_of_plain_weights_is_plotted_by_their_names(tmp_path):
    W, b = parameters((100,), name="$W"), parameters((2,), name="_b")
    model = lambda x: [sum(W) * x[0] + b[0] * x[1] + b[1]]  # noqa: E731
    plot = viz.training(fit(model, X, T, SGD([W, b], 1e-3), epochs=5, record=True))
    plot.save(tmp_path / "run.svg")
    assert [text.get_text() for text in plot.legends[0].get_texts()] == [r"\$W", "_b"]
    assert plot.axes[3].get_title() == "Weights (32 of 102)"
    assert not plot.axes[2].lines


@pytest.mark.filterwarnings("error")
def test_a_run_that_diverged_is_plotted_up_to_its_end(tmp_path):
    net = MLP([2, 3, 1], "linear", "linear", seed=0)
    with pytest.raises(DivergenceError) as caught:
        fit(net, X, T, SGD(net.parameters(), 5), epochs=1000, record=True)
    plot = viz.training(caught.value.history)
    plot.save(tmp_path / "run.png")
    assert max(map(abs, plot.axes[3].get_ylim())) > 1e10


def test_what_cannot_be_plotted_is_named():
    with pytest.raises(ValueError, match="record=True"):
        viz.training(trained(record=False)[1])
    with pytest.raises(ValueError, match="did not finish an epoch"):
        viz.training(trained(epochs=0)[1])
    with pytest.raises(TypeError, match="the history that fit returns"):
        viz.training([1.0, 0.5])
