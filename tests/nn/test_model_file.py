"""Model files give back the very network that was saved, or say why they cannot."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers.tables import predict, write

import microbp
from microbp import MLP, Neuron, Value, define_op, load

VERSION_1 = Path(__file__).with_name("version1.json")
X = np.random.default_rng(0).normal(size=(20, 2))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def tangled():
    net = MLP([2, 3, 2], "tanh", "linear", seed=1)
    first, second, third = net.layers[0].neurons
    second.w[1] = third.b = first.w[0].named("shared")
    first.b, second.activation = None, microbp.sin
    third.w[:] = Value(5e-324), Value(-0.0, role="weight")
    return net


def with_own_op():
    return MLP([2, 3, 1], define_op("saved_cube", lambda a: a * a * a, lambda a, y: 3 * a * a))


def portrait(net):
    weights = net.parameters()
    return [(w.data.hex(), w.label, w.role, weights.index(w)) for w in weights], repr(net)


@pytest.mark.parametrize("make", [lambda: MLP([2, 4, 1], bias=False), tangled, with_own_op])
def test_round_trip_is_exact(path, make):
    net = make()
    net.save(path)
    for copy in (load(path), pickle.loads(pickle.dumps(net))):
        assert portrait(copy) == portrait(net)
        assert copy.predict(X).tobytes() == net.predict(X).tobytes()


def test_version_1_still_loads_and_saves_the_same(path, tmp_path):
    net = pickle.loads(pickle.dumps(load(VERSION_1)))
    net.save(path)
    assert json.loads(path.read_text()) == json.loads(VERSION_1.read_text())
    # x = ((14 − 10) / 2, 0, 1), y = relu(0.5·2 + 1 − 0.5) = 1.5, and the scores are ±1.5.
    _, row = predict(path, write(tmp_path / "rows.csv", "soil,length\nsand,14\n"))
    assert row[0] == "oak" and float(row[2]) == pytest.approx(1 / (1 + np.exp(-3)), rel=1e-14)


class Residual(MLP):
    pass


class Odd(Neuron):
    pass


def altered(**fields):
    net = MLP([2, 1])
    vars(net.layers[0].neurons[0]).update(fields)
    return net


def with_odd_neuron():
    net = MLP([2, 1])
    net.layers[0].neurons[0] = Odd(2)
    return net


@pytest.mark.parametrize(
    ("net", "message"),
    [
        (Residual([2, 1]), "class Residual"),
        (with_odd_neuron(), "class Odd"),
        (MLP([2, 1], lambda s: s * s), "define_op"),
        (altered(b=Value(float("nan"))), "finite"),
        (altered(b=2 * Value(1)), "not a leaf"),
        (altered(b=0.5), "not a leaf"),
    ],
)
def test_what_a_file_cannot_hold_is_refused(path, net, message):
    write(path, "old")
    with pytest.raises(ValueError, match=message):
        net.save(path)
    assert path.read_text() == "old"


def test_an_op_must_be_the_one_that_was_saved(path):
    net = with_own_op()
    net.save(path)
    define_op("saved_cube", lambda a: a * a, lambda a, y: 2 * a)
    with pytest.raises(ValueError, match="defined differently"):
        load(path)
    with pytest.raises(ValueError, match="defined again"):
        net.save(path)
    write(path, path.read_text().replace("saved_cube", "os.system"))
    with pytest.raises(ValueError, match="call define_op"):
        load(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "newer microbp"),
        ("microbp-model", "other", "not a microbp model"),
        ("[3, 1, 2]", "[3, 1000000000000, 2]", "damaged"),
        ("0.5", "NaN", "damaged"),
        ("0.5", "9" * 400, "damaged"),
        ("0.5", "[" * 100_000, "damaged"),
        ('"relu"', '"add"', "unknown activation"),
        ('"shared": []', '"shared": [[1, 0]]', "shared weights"),
        ('"clay", ', "", "do not fit"),
        ('"has_header"', '"decimal": ";", "has_header"', "decimal mark"),
        ('"scale": 2.0', '"scale": Infinity', "scale is not valid"),
    ],
    ids=range(11),
)
def test_damage_is_named(path, old, new, message):
    with pytest.raises(ValueError, match=message):
        load(write(path, VERSION_1.read_text().replace(old, new)))


def test_no_wrong_field_gets_past_the_checks(path):
    record = json.loads(VERSION_1.read_text())
    containers, refused = [record], 0
    for container in containers:
        for key in list(container) if isinstance(container, dict) else range(len(container)):
            if isinstance(right := container[key], (dict, list)):
                containers.append(right)
            for wrong in (None, True, -1, "x", [], [[]], {}):
                container[key] = wrong
                try:
                    net = load(write(path, json.dumps(record)))
                    assert len(net([0, 0, 0])) == 2
                except ValueError as error:
                    refused += "model.json" in str(error)
            container[key] = right
    assert refused > 300


def test_a_killed_save_leaves_the_old_file(path):
    MLP([2, 1], seed=0).save(path)
    old = path.read_bytes()
    killed = "import os, sys, microbp; os.fsync = lambda _: os._exit(9); "
    killed += "microbp.MLP([2, 50, 1]).save(sys.argv[1])"
    assert subprocess.run([sys.executable, "-c", killed, path]).returncode == 9
    assert path.read_bytes() == old


@pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's limit on address space")
def test_a_small_model_loads_in_little_memory(path):
    MLP([2, 1], seed=0).save(path)
    script = "import resource, sys; resource.setrlimit(resource.RLIMIT_AS, (450_000 * 1024,) * 2); "
    script += "import microbp; print(microbp.load(sys.argv[1]).sizes)"
    loaded = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert loaded.stdout == "[2, 1]\n", loaded.stderr
