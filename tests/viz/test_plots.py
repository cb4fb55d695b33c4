"""The plots show the numbers that they are given."""

import matplotlib
import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib.font_manager import fontManager
from tour import pictures

import viz
from microbp import MLP, SGD, fit, squared_error

X = [[0, 0], [0, 1], [1, 0], [1, 1]]


def legend(plot):
    return [text.get_text() for text in plot.axes[0].get_legend().get_texts()]


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("SVG", b"<?xml"), ("pdf", b"%PDF")]
)
def test_error_curve(tmp_path, suffix, start):
    plot = viz.error_curve({"_a $x^$": [0.5, 0.1, 0]}, 0.05, title="$\\oops$\0")
    curve, tau = plot.axes[0].lines
    assert (
        curve.get_xydata().tolist() == [[1, 0.5], [2, 0.1], [3, 0]] and tau.get_ydata()[0] == 0.05
    )
    assert legend(plot) == [r"_a \$x^\$", "τ = 0.05"]
    plot.save(path := tmp_path / f"curve.{suffix}")
    assert path.read_bytes().startswith(start)


def trained(**options):
    net, T = MLP([2, 3, 1], seed=0), [[0], [1], [1], [0]]
    return fit(net, X, T, SGD(net.parameters(), 0.9), seed=0, validation=(X, T), **options)


def test_the_validation_loss_stands_at_the_end_of_each_epoch():
    history = trained(epochs=50, batch_size=1, each_update=True)
    for each_update, per_epoch in ((None, 4), (False, 1)):
        plot = viz.error_curve(history, each_update=each_update)
        xs, ys = plot.axes[0].lines[-1].get_data()
        assert list(xs) == [per_epoch * k for k in range(1, 51)] and list(ys) == history.validation
        assert legend(plot)[-1] == "validation"


def test_the_mean_of_updates_covers_whole_epochs():
    history = trained(epochs=360, batch_size=1, each_update=True)
    plot = viz.error_curve(history)
    (dots,), (mean, _) = plot.axes[0].collections, plot.axes[0].lines
    assert dots.get_offsets()[:, 1].tolist() == list(history.update_losses)
    np.testing.assert_allclose(mean.get_ydata(), np.reshape(history.loss, (-1, 6)).mean(axis=1))
    assert legend(plot)[:2] == ["each update", "mean of 24 updates"]


def test_batch_mode_needs_no_mean():
    history = trained(epochs=100, each_update=True)
    axes = viz.error_curve(history).axes[0]
    assert not axes.collections and list(axes.lines[0].get_ydata()) == list(history.update_losses)


def test_millions_of_updates_make_a_small_picture_with_a_true_band():
    errors = np.random.default_rng(0).uniform(0, 1, 2_000_000)
    plot = viz.error_curve(errors, each_update=True)
    (band,), (mean,) = plot.axes[0].collections, plot.axes[0].lines
    xs, ys = band.get_paths()[0].vertices.T
    assert sorted(set(ys[xs > 1e6].round(2))) == [0.05, 0.95]
    assert len(mean.get_ydata()) < 300 and mean.get_ydata()[-1] == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("updates", [1, 31, 47, 1201, 20_000, 20_001])
def test_a_steady_slope_stays_straight(updates):
    """So each mean stands at the middle of the updates that it covers."""
    (line,) = viz.error_curve(np.arange(1, updates + 1), each_update=True).axes[0].lines
    np.testing.assert_allclose(line.get_xdata(), line.get_ydata())


def test_showing_a_plot_in_a_notebook_leaves_its_files_as_vectors(tmp_path):
    plot = viz.error_curve(np.arange(1000), each_update=True)
    assert "<image" in pictures(plot._repr_html_())[0]
    plot.save(path := tmp_path / "plot.svg")
    assert "<image" not in path.read_text("utf-8") and "var(" not in path.read_text("utf-8")


@pytest.fixture
def chinese_font(tmp_path, monkeypatch):
    """Like SimHei, it has Chinese and no minus sign. No other font may stand in for it."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    pen.lineTo((500, 800))
    pen.lineTo((1000, 0))
    pen.closePath()
    font, glyphs = FontBuilder(1000), dict.fromkeys([".notdef", "peak"], pen.glyph())
    font.setupGlyphOrder(list(glyphs))
    font.setupCharacterMap(dict.fromkeys(map(ord, "误差"), "peak"))
    font.setupGlyf(glyphs)
    font.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Peaks", "styleName": "Regular"})
    font.setupOS2()
    font.setupPost()
    font.save(path := tmp_path / "peaks.ttf")
    bundled = [f for f in fontManager.ttflist if f.fname.startswith(matplotlib.get_data_path())]
    monkeypatch.setattr(fontManager, "ttflist", bundled)
    fontManager.addfont(path)
    return "Peaks"


@pytest.mark.filterwarnings("error:Glyph")
@pytest.mark.parametrize("setting", ["font.family", "font.sans-serif"])
def test_chinese_is_set_in_the_users_font_and_minus_signs_survive(
    setting, chinese_font, tmp_path, caplog
):
    with matplotlib.rc_context({setting: [chinese_font]}):
        for plot in (
            viz.error_curve({"误差": [1, 1e-2, 1e-5]}, 0.1, label="误差", title="误差"),
            viz.surfaces(X, [0, 1, 1, 0], {"误差": [-1, 0, 0, 0]}),
        ):
            plot.save(tmp_path / "plot.png")
    assert caplog.messages == []


def test_regions_lie_where_the_classes_do():
    plot = viz.decision_regions(lambda rows: rows[:, 0] > 0.5, X, [0, 0, 1, 1], classes="LR")
    image = plot.axes[0].images[0].get_array()
    assert not image[:, :190].any() and image[:, 210:].all() and legend(plot) == ["L", "R"]
    assert plot.axes[0].collections[1].get_offsets().tolist() == X[2:]


def test_surfaces_share_one_scale():
    plot = viz.surfaces(X, [0, 1, 1, 0], {"early": [-1, 0, 0, 0]})
    assert [(a.get_title(), a.get_zlim()) for a in plot.axes] == [
        ("early", (-1, 1)),
        ("true", (-1, 1)),
    ]


def test_gradient_sizes():
    net = MLP([2, 3, 1], seed=0)
    with pytest.raises(ValueError, match="backward"):
        viz.gradient_sizes(net)
    squared_error(net([1, 2]), [0]).backward()
    expected = [np.sqrt(np.mean(W**2)) for W, _ in net.get_grads()]
    np.testing.assert_allclose(viz.gradient_sizes(net).axes[0].lines[0].get_ydata(), expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: viz.error_curve([]), "list of numbers"),
        (lambda: viz.error_curve(trained(epochs=1), each_update=True), r"fit\(.*each_update"),
        (lambda: viz.decision_regions(MLP([3, 1]), [[1, 2, 3]], [1]), "two inputs"),
        (lambda: viz.decision_regions(MLP([2, 2]), X, [0, 1, 2, 0]), "one-hot"),
        (lambda: viz.surfaces(X, [1, 2], {}), "4 rows"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(ValueError, match=message):
        call()
