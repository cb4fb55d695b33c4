"""`microbp train` and `microbp predict`, as a user meets them."""

import json
import os
import re

import numpy as np
import pytest
from helpers.tables import HEADER, plants, predict, run, train, write

import microbp
from microbp import MLP, load
from microbp.cli.sources import open_source
from microbp.data.problems import sincos
from microbp.tables.datasets import from_table, split
from microbp.tables.table import read_table
from microbp.training import fit as training
from viz.plots import Plot

ROWS = plants()
QUICK = ("--epochs", 60, "--hidden", 8)


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write(tmp_path / "plants.csv", [HEADER, *ROWS])


@pytest.fixture
def model(table):
    train(table, "--target", "kind", "-o", "model.json", *QUICK)
    return table.with_name("model.json")


def test_only_a_target_is_needed(table):
    report = train(table, "--target", "kind")
    assert (report["rows"], report["features"]) == (60, HEADER[:3])
    assert (report["task"], report["test"]) == ("classification", {"rows": 12, "accuracy": 1})
    assert report["constant"] == {"accuracy": 1 / 3}
    assert train(table, "--target", "4") == report


def test_the_report_says_how_the_file_was_read(table):
    rows = [[i, *row] for i, row in enumerate(ROWS)]
    rows[0][1], rows[1][4], rows[2][4] = "?", "NA", "\x1b[31m[red]"
    out = run("train", write(table, [["id", *HEADER], *rows]), "--target", "kind", *QUICK).out
    for part in ["60 rows, 2 with gaps", "id: an id", "no target: line 3", r"\x1b[31m[red]"]:
        assert part in out
    assert "\x1b" not in out and "commonest class" in out


@pytest.mark.parametrize("targets", ["mass", "length,mass"])
def test_regression_is_scored_in_the_files_units(table, targets):
    report = train(table, "--target", targets, "--test-size", 0, "-o", "m.json")
    header, *rows = predict("m.json", table)
    truth = np.array([[row[HEADER.index(name)] for name in header] for row in ROWS], float)
    assert report["train"]["rmse"] == pytest.approx(
        np.mean((np.array(rows, float) - truth) ** 2) ** 0.5
    )
    assert report["constant"]["rmse"] == pytest.approx(truth.var(axis=0).mean() ** 0.5)
    assert report["test"] is None and report["train"]["rmse"] < report["constant"]["rmse"] / 2


@pytest.mark.parametrize(("target", "tau"), [("mass", 3000), ("1,2", 3000), ("kind", 0.05)])
def test_tolerance_is_in_the_targets_units(table, target, tau):
    report = train(table, "--target", target, "--tolerance", tau, "--lr", 0.001)
    assert report["converged"] and tau / 1.5 < report["train"]["mean_squared_error"] <= tau


@pytest.mark.parametrize(
    "options",
    [
        "--loss squared-error --activation sigmoid --momentum 0.6 --lr 0.9 --batch-size 1",
        "--loss sigmoid_cross_entropy --activation tanh --batch-size 0 --lr 0.05",
        "--optimizer sgd --hidden 0",
        "--features length --features 2",
    ],
)
def test_other_settings_learn_too(table, options):
    train(table, "--target", "kind", "--epochs", 200, "-o", "m.json", *options.split())
    assert [row[0] for row in predict("m.json", table)[1:]] == [row[3] for row in ROWS]


def test_the_lectures_problems(table):
    report = train("xor")
    assert report["sizes"] == [2, 2, 1] and report["test"]["accuracy"] == 1
    assert report["converged"] and report["updates"] == 4 * report["epochs"]
    assert "has not met τ" in run("train", "xor", "--epochs", 5).out

    report, problem = train("sincos", "-o", "m.json", "--plot", "error.png"), sincos()
    lecture = {"hidden": [10, 10], "lr": 0.9, "momentum": 0.6, "tolerance": 0.05, "batch_size": 1}
    assert report["settings"].items() >= lecture.items()
    z = np.array(predict("m.json", write(table, [["x1", "x2"], *problem.X]))[1:], float)[:, 0]
    x1, x2 = np.transpose(problem.X)
    assert 0.01 < np.mean((z - np.sin(x1) * np.cos(x2)) ** 2) < 0.05
    assert table.with_name("error.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("seed", range(12))
def test_the_lectures_xor_needs_biases_and_the_advice_works(seed):
    report = train("xor", "--no-bias", "--seed", seed)
    assert not report["converged"] and report["train"]["mean_squared_error"] > 0.05
    (advice,) = report["advice"]
    assert advice.startswith("Biases help")
    advised = re.search(r"--seed (\d+)", advice)
    assert train("xor", "--seed", advised[1] if advised else seed)["converged"]


def test_biases_are_blamed_only_when_they_help():
    wider = train("xor", "--no-bias", "--hidden", 4)
    assert wider["converged"] and wider["advice"] == []
    assert "saturated" in train("xor", "--no-bias", "--lr", 100)["advice"][0]
    assert "without --no-bias" in train("xor", "--no-bias", "--epochs", 5)["advice"][-1]


def test_a_model_without_biases_is_saved_and_predicts(table):
    out = run("train", table, "--target", "kind", "--no-bias", "-o", "m.json").out
    net = load("m.json")
    assert "no biases" in out and net.parameters() == net.parameters(biases=False)
    assert [row[0] for row in predict("m.json", table)[1:]] == [row[3] for row in ROWS]


@pytest.fixture
def plotted(monkeypatch):
    plots = []
    monkeypatch.setattr(Plot, "save", lambda plot, path: plots.append(plot.axes[0]))
    return plots


def test_each_update_is_plotted_in_the_units_of_tau(table, plotted):
    """The step is too small to move a weight, so an epoch's updates average the network's error."""
    report = train("sincos", "--epochs", 1, "--lr", 1e-30, "--plot", "e.png", "--each-update")
    (axes,) = plotted
    updates, errors = axes.collections[0].get_offsets().T
    assert updates.tolist() == list(range(1, 626)) and axes.lines[-1].get_ydata()[0] == 0.05
    assert errors.mean() == pytest.approx(report["train"]["mean_squared_error"])
    assert axes.get_ylabel() == "squared error of the update's row"


def test_tau_is_not_drawn_across_another_loss(table, plotted):
    options = ("xor", "--loss", "cross_entropy", "--epochs", 50, "--plot", "e.png")
    train(*options)
    train(*options, "--each-update")
    keys = [[text.get_text() for text in axes.get_legend().get_texts()] for axes in plotted]
    assert keys == [["τ = 0.001"], ["each update", "mean of 4 updates"]]
    assert plotted[1].get_ylabel() == "sigmoid cross entropy of the update's row"


def test_each_update_needs_a_plot(command):
    assert "add --plot FILE" in command("train xor --each-update")


def test_scaling_comes_from_the_training_rows(table):
    data = from_table(read_table(table), ["kind"])
    np.testing.assert_allclose([data.X[:, 0].mean(), data.X[:, 0].std()], [0, 1], atol=1e-12)
    assert abs(np.r_[data.X, data.X_test][:, 0].mean()) > 1e-3


def test_a_rare_class_stays_in_training():
    labels = np.array([0.0] * 40 + [1.0] * 10 + [2.0])
    for seed in range(5):
        kept, held = split(np.arange(51), labels, 0.2, seed)
        assert sorted([*kept, *held]) == list(range(51))
        assert np.bincount(labels[held].astype(int), minlength=3).tolist() == [8, 2, 0]


def test_a_long_tailed_feature_and_a_truth_table(table):
    x = np.exp(3 * np.random.default_rng(0).normal(size=300))
    write(table, [["x", "y"], *np.c_[x, np.log(x)].tolist()])
    report = train(table, "--target", "y", "-o", "m.json")
    assert report["test"]["rmse"] < report["constant"]["rmse"] / 5
    assert float(predict("m.json", write(table, "x\n20\n"))[1][0]) == pytest.approx(3, abs=0.2)
    report = train(write(table, "a,b,y\n0,0,0\n0,1,1\n1,0,1\n1,1,0\n"), "--target", "y")
    assert (report["train"]["rows"], report["train"]["accuracy"]) == (4, 1)


def test_predict_finds_columns_and_keeps_every_row(table, model):
    expected = predict(model, table)
    assert expected[0] == ["kind", "p(ash)", "p(elm)", "p(oak)"]
    turned = [["Soil", "extra", "MASS", "length"]] + [[r[2], 1, r[1], r[0]] for r in ROWS]
    for rows in (turned, ROWS, [row[:3] for row in ROWS]):
        assert predict(model, write(table, rows)) == expected
    assert predict(model, write(table, ROWS[:1]))[1][0] == "ash"
    write(table, [HEADER, ["NA"] * 4, ["6.0", "", "?", ""], ROWS[0]])
    assert [row[0] for row in predict(model, table)[2:]] == ["oak", "ash"]
    assert "2 row(s) with gaps" in run("predict", model, table).err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("length,mass,soil\n1,2,clay\n1,2,peat\n", "line 3, column 3 (soil): 'peat'"),
        ("length,mass,soil\nlong,2,clay\n", "line 2, column 1 (length): 'long'"),
        ("length,soil\n1,clay\n", "no column 'mass'"),
        ("1,2\n3,4\n", "columns go by position"),
        ("length,mass,soil\n", "no rows"),
    ],
)
def test_predict_refuses_bad_rows_and_keeps_its_output(table, model, content, message):
    old = write(table.with_name("out.csv"), "old")
    assert message in run("predict", model, write(table, content), "-o", old).status
    assert old.read_text() == "old"


def test_class_names_stay_text(table):
    names = {"ash": '=SUM(A1,"x")', "elm": "-1", "oak": "two\nlines"}
    write(table, [HEADER] + [[*row[:3], names[row[3]]] for row in ROWS])
    train(table, "--target", "kind", "-o", "m.json", *QUICK)
    assert [row[0] for row in predict("m.json", table)[1:4]] == [
        "'" + names["ash"],
        "-1",
        names["oak"],
    ]


def test_a_network_saved_from_python(table):
    net = MLP([2, 3, 1], seed=0)
    net.save("m.json")
    write(table, "0.5,2,1\n")
    assert float(predict("m.json", table)[1][0]) == net.predict([[0.5, 2]])[0, 0]
    assert (
        open_source("m.json", data=table, row=1).graph.output.value
        == (1 - net([0.5, 2])[0].data) ** 2 / 2
    )


def test_the_loss_of_one_row(table, model):
    J = open_source(str(model), data=table, row=2, encoding="utf-8").graph.output
    assert J.value == pytest.approx(-np.log(float(predict(model, table)[2][2])))
    with pytest.raises(ValueError, match="from 1 to 60"):
        open_source(str(model), data=table, row=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "Its columns are: 1 length, 2 mass, 3 soil and 4 kind. Choose one (--target)"),
        ("--target knid", "did you mean 'kind'?). Its columns are: 1 length"),
        ("--target 5", "no column '5'"),
        ("--target 4 --features 3-4", "both a target and a feature"),
        ("--target 4 --task regression", "line 2, column 4"),
        ("--target 1 --loss softmax_cross_entropy", "is for classes"),
        ("--target 4 --hidden 3,x", "--hidden"),
        ("--target 4 --hidden 9999,9999", "the limit is"),
        ("--target 4 --lr nan", "--lr"),
        ("--target 4 --test-size 1", "--test-size"),
        ("--target 4 --optimizer adam --momentum 0.5", "--momentum"),
        ("--target 4 -o plants.csv", "overwrite the input"),
        ("--target 4 -o soft.json", "overwrite the input"),
        ("--target 4 --plot hard.png", "overwrite the input"),
        ("--target 4 -o a.png --plot ./a.png", "overwrite another output"),
        ("--target 4 -o nowhere/m.json", "no folder"),
        ("--target 4 -o .", "names a folder"),
        ("--target 4 --plot curve.bmp", ".png"),
    ],
)
def test_mistakes_are_caught_before_training(table, monkeypatch, options, message):
    os.symlink(table, "soft.json")
    os.link(table, "hard.png")
    before = table.read_bytes()
    monkeypatch.setattr(microbp, "fit", lambda *a, **k: pytest.fail("it trained"))
    result = run("train", table, *options.split(), "--json")
    assert message in result.status and not result.out and table.read_bytes() == before


@pytest.mark.parametrize(
    ("content", "option"),
    [
        ("x,y\né,1\n".encode("cp1252"), "(--encoding"),
        ('x,y\n"1,234",1\n"2,500",2\n', "(--decimal point or --decimal comma)"),
        ("0,1,2\n5,6,7\n8,9,3\n", "(--header or --no-header)"),
        ("x,y\n1,2,3,4\n5,6,7,8\n", "(--delimiter)"),
        ("x,y\n1,1.5\nbig,2.5\n3,3.5\n", "(--features)"),
        ("x,y\n1,1.5\n2,big\n4,3.5\n", "(--task classification)"),
        ("x,y\n1.5,1\n2.5,2\n4.5,1\n", "(--task regression)"),
    ],
)
def test_the_option_that_settles_a_doubt_is_named(table, content, option):
    result = run("train", write(table, content), "--target", 2, *QUICK)
    assert option in (result.status or result.out)


def test_other_commands_name_only_options_that_they_have(table, model):
    write(table, "length,mass,soil,kind\n1,2,é,ash\n".encode("cp1252"))
    assert "(--encoding" in run("predict", model, table).status
    assert "(--encoding" in run("step", model, "--data", table).status
    write(table, "1,2\n3,4\n")
    assert "(--delimiter)" in run("predict", model, table).status
    assert "--delimiter" not in run("step", model, "--data", table).status


def noisy_table(path, classes):
    """A linear signal in 3 of 12 features, under much noise. Gives the best score possible."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 12))
    signal = X[:, :3].sum(axis=1)
    y = signal + 2 * rng.normal(size=len(X))
    write(path, np.c_[X, y > 0 if classes else y].tolist())
    return np.mean((signal > 0) == (y > 0)) if classes else np.std(y - signal)


@pytest.mark.parametrize("classes", [True, False])
def test_noise_is_not_learnt_by_default(table, classes):
    best, measure = noisy_table(table, classes), "accuracy" if classes else "rmse"
    report = train(table, "--target", 13)
    assert report["train"][measure] == pytest.approx(best, rel=0.05)
    assert report["test"][measure] == pytest.approx(best, rel=0.1)
    assert report["updates"] + sum(trial["updates"] for trial in report["trials"]) <= 6000
    unrestrained = train(table, "--target", 13, "--weight-decay", 0)
    assert unrestrained["train"][measure] != pytest.approx(best, rel=0.2)
    assert unrestrained["trials"] == []


def test_trials_keep_a_curve_and_what_the_user_chose(table):
    x = np.linspace(-3, 3, 200)
    write(table, np.c_[x, np.sin(2 * x)].tolist())
    reports = [train(table, "--target", 2, "--seed", seed) for seed in range(5)]
    assert [report["sizes"] for report in reports] == [[1, 32, 32, 1]] * 5
    assert np.mean([report["test"]["rmse"] for report in reports]) < 0.07  # a tenth of its spread
    noisy_table(table, classes=False)
    report = train(table, "--target", 13, "--hidden", "５", "--epochs", 7)
    assert (report["sizes"], report["epochs"]) == ([12, 5, 1], 7)
    assert [trial["hidden"] for trial in report["trials"]] == [[5], [5]]


def test_pure_noise_is_not_trained_again_for_advice(table, monkeypatch):
    runs, fit = [], microbp.fit
    monkeypatch.setattr(microbp, "fit", lambda *a, **k: runs.append(k) or fit(*a, **k))
    write(table, np.random.default_rng(0).normal(size=(1000, 4)).tolist())
    report = train(table, "--target", 4)
    assert len(runs) == len(report["trials"]) + 1 and "mostly noise" in report["advice"][0]


def test_divergence_harms_no_file(table, model):
    old = model.read_bytes()
    result = run("train", table, "--target", "mass", "--optimizer", "sgd", "--lr", 1e9, "-o", model)
    assert "diverged" in result.status and "--lr" in result.status and model.read_bytes() == old


def test_ctrl_c_keeps_the_new_model_and_the_old(table, model, monkeypatch):
    def interrupt(bar, epochs, losses):
        if epochs >= 3:
            raise KeyboardInterrupt

    old = model.read_bytes()
    monkeypatch.setattr(training.ProgressBar, "show", interrupt)
    during_trials = run("train", table, "--target", "kind", "-o", model, "--json")
    assert during_trials.status == 130 and list(model.parent.glob("*.json")) == [model]
    result = run("train", table, "--target", "kind", "--weight-decay", 0, "-o", model, "--json")
    report = json.loads(result.out)
    assert (result.status, report["interrupted"], report["epochs"]) == (130, True, 3)
    assert model.read_bytes() == old and load(report["model"]).schema.classes == (
        "ash",
        "elm",
        "oak",
    )
