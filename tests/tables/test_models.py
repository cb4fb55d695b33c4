"""A model trained on a table answers in that table's units, in Python as on the command line."""

import pickle
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from helpers.tables import HEADER, plants, predict, run, train, write

import microbp
import viz
from microbp import MLP, load
from microbp.data import schema

ROWS = plants()
VERSION_1 = Path(__file__).parents[1] / "nn" / "version1.json"


@pytest.fixture
def trained(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def model(content, target):
        train(write(Path("t.csv"), content), "--target", target, "--epochs", 40, "-o", "m.json")
        return load("m.json")

    return model


def command(content, *options):
    return predict("m.json", write(Path("rows.csv"), content), *options)[1:]


def test_amounts_are_the_commands(trained):
    net = trained([["x", "y"]] + [[x + 0.5, 3000 * x] for x in range(200)], "y")
    expected = np.array(command("100.5\n7\n"), float)
    assert expected[0, 0] == pytest.approx(300_000, rel=0.01)
    for rows in ([[100.5], [7]], [100.5, 7], np.array([100.5, 7]), [Decimal("100.5"), "7"]):
        np.testing.assert_array_equal(net.predict(rows), expected)


def test_decision_regions_are_in_the_tables_units(trained):
    X = np.array([[1000 + 10 * i, i % 7] for i in range(100)])
    high = X[:, 0] >= 1500
    net = trained([["a", "b", "y"], *np.c_[X, np.where(high, "up", "down")].tolist()], "y")
    (axes,) = viz.decision_regions(net, X, high).axes
    regions = axes.images[0].get_array()
    assert not regions[:, :170].any() and regions[:, 230:].all()


def test_classes_categories_and_gaps_are_the_commands(trained):
    net = trained([HEADER, *ROWS], "kind")
    expected = command("length,mass,soil\n2,900,clay\n4,NA,Wet sand\n6,900,\n")
    rows = [[2, 900, "clay"], [4, None, "Wet sand"], [6, 900, np.nan]]
    records = [{"id": 1, "soil": soil, "Mass": m, "length": x} for x, m, soil in rows]
    columns = {name: [record[name] for record in records] for name in records[0]}
    masked = np.ma.array(np.array(rows, object), mask=[[0, 0, 0], [0, 1, 0], [0, 0, 1]])
    for given in (rows, records, columns, masked):
        assert net.predict(given).tolist() == [row[0] for row in expected]
        shares = net.predict(given, probabilities=True).tolist()
        assert shares == [[float(p) for p in row[1:]] for row in expected]
    assert net.predict(rows[0]).tolist() == net.predict(records[0]).tolist() == ["ash"]


def test_numbered_classes_are_numbers(trained):
    net = trained([["x", "y"]] + [[x / 4, 3 if x < 30 else 10] for x in range(60)], "y")
    assert net.predict([0, 14]).tolist() == [3, 10]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[1, "peat"]], "row 0 of X, soil: 'peat' is a category .* 'clay' and 'sand'"),
        ([[1, "clay"], ["long", "clay"]], "row 1 of X, length: 'long' is not a finite number"),
        ([["12%", "clay"]], "'12%' is not a finite number"),
        ([["1,234", "clay"]], "'1,234' is not a finite number"),
        ([[np.inf, "clay"]], "inf is not a finite number"),
        ([[1, "clay"], [1]], "needs 2 value"),
        ([{"length": 1}], "no column 'soil'"),
        ({"length": [1, 2], "soil": ["clay"]}, "differ in length"),
        ([], "X is empty"),
        (None, "needs 2 value"),
    ],
)
def test_bad_rows_are_named(rows, message):
    with pytest.raises(ValueError, match=message):
        load(VERSION_1).predict(rows)


def test_probabilities_need_classes():
    with pytest.raises(ValueError, match="a table's classes"):
        MLP([1, 2]).predict([[1]], probabilities=True)


@pytest.mark.parametrize(
    "old",
    [
        lambda net: net.predict([[2.0, 0.0, 1.0]]),
        lambda net: net.predict([[2.0, 1.0]]),
        lambda net: net.schema.decode(np.zeros((1, 2))),
        lambda net: net.predict([[14 - net.schema.features[0].centre, "sand"]]),
        lambda net: net.schema.in_own_units(np.zeros((1, 2))),
        lambda net: net.schema.features[0].encode(np.zeros(1)),
        lambda net: schema.encode(net.schema.features, [np.zeros(1), np.zeros(1)]),
    ],
)
def test_scaling_around_predict_is_refused_with_the_upgrade_step(old):
    with pytest.raises((TypeError, ValueError), match=r"own units.*microbp\.predict\(net, X\)"):
        old(load(VERSION_1))


def test_a_schema_pickled_without_the_newer_fields_still_works():
    net = load(VERSION_1)
    old = pickle.loads(Path(__file__).with_name("schema1.pickle").read_bytes())
    assert old == net.schema and "decimal" not in vars(old)
    net.schema = old
    assert microbp.predict(net, [[2, 0, 1]]).tolist() == [[-1.5, 1.5]]
    shares = net.predict([[14, "sand"]], probabilities=True)
    assert shares[0, 1] == pytest.approx(1 / (1 + np.exp(-3)), rel=1e-14)


@pytest.mark.parametrize("header", ["", "x\n"])
def test_the_model_remembers_a_decimal_comma(trained, header):
    net = trained("x;y\n" + "".join(f"{x}.000;{x},5\n" for x in range(1, 30)), "y")

    def answers(content, *options):
        return np.array(command(header + content, *options), float).tolist()

    expected = net.predict([1.5, 2.9]).tolist()
    assert answers("1,5\n2,9\n") == answers("1,5\n2,9\n", "--decimal", "comma") == expected
    assert answers("1.5\n2.9\n") == net.predict(["1,5", "2,9"]).tolist() == expected
    assert answers("2.500\n") == net.predict([2500]).tolist()
    assert answers("2.500\n", "--decimal", "point") == net.predict([2.5]).tolist()
    clash = run("predict", "m.json", write(Path("rows.csv"), "x,y\n2.500,1\n"))
    assert "'2.500' could be 2.5 or 2500" in clash.status


def test_the_model_remembers_a_symbol(trained):
    net = trained([["rate", "size", "y"]] + [[f"{x}%", x % 7, x / 2] for x in range(3, 40)], "y")
    expected = net.predict([[12, 1]]).tolist()
    assert np.array(command("12%,1\n"), float).tolist() == expected
    assert net.predict([["12%", 1]]).tolist() == expected
    for content in ("$12,1\n", "12,1%\n"):
        assert "another unit" in run("predict", "m.json", write(Path("rows.csv"), content)).status
