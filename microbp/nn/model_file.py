"""Model files: a network as versioned JSON. Floats are exact, and loading runs none of the file.

docs/tables.md describes the format.
"""

from __future__ import annotations

import json
import math
import os
from dataclasses import asdict
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from microbp.nn.losses import LOSSES
from microbp.nn.network import ACTIVATIONS, MLP, Activation, Layer, Neuron
from microbp.ops import OPS, Op
from microbp.support.files import write_atomically
from microbp.support.operand import as_float
from microbp.support.reading import read_bytes
from microbp.support.user_ops import USER_OPS, find_op
from microbp.value import ROLES, Value

if TYPE_CHECKING:
    from microbp.data.schema import Column, Schema

FORMAT, VERSION = "microbp-model", 1
MAX_BYTES = 500_000_000
PROBES = (-1.7, 0.3, 2.1)  # a user's op is known again by its name and its values here


def save(net: MLP, path: str | os.PathLike[str]) -> None:
    """Write `net` whole, or refuse and leave `path` as it was."""
    try:
        record = _describe(net)
        _check(record)
        text = json.dumps(record, allow_nan=False)
        _need(len(text) < MAX_BYTES, f"its file would be over the limit of {MAX_BYTES:,} bytes")
    except ValueError as error:
        raise ValueError(f"cannot save this network: {error}") from None
    write_atomically(path, text + "\n")


def load(path: str | os.PathLike[str]) -> MLP:
    """The network that `net.save(path)` or `microbp train -o` wrote."""
    content = read_bytes(path, MAX_BYTES)
    try:
        record = json.loads(content)
    except (ValueError, RecursionError) as error:
        why = f"it is not valid JSON ({error})" if content.strip() else "it is empty"
        raise ValueError(f"{path} is damaged, or is not a model file: {why}") from None
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise ValueError(f"{path} is not a microbp model file")
    if type(version := record.get("version")) is int and version > VERSION:
        raise ValueError(f"{path} is from a newer microbp (model file version {version}; this one "
                         f"reads up to {VERSION}): upgrade microbp")  # fmt: skip
    try:
        schema = _check(record)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None
    try:
        return _build(record, schema)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _need(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


# From a network to a record.


def _describe(net: MLP) -> dict[str, Any]:
    _exactly(MLP, [net])
    _exactly(Layer, net.layers)
    _need(net.layers and all(layer.neurons for layer in net.layers), "a layer is empty")
    _exactly(Neuron, [unit for layer in net.layers for unit in layer.neurons])
    weights = net.parameters()
    leaves = all(isinstance(w, Value) and w.op is None for w in weights)
    _need(leaves, "one of its weights is not a leaf Value")

    record: dict[str, Any] = {"format": FORMAT, "version": VERSION, "sizes": net.sizes}
    if net.schema is not None:
        table = asdict(net.schema, dict_factory=_table_entries)
        record["table"] = json.loads(json.dumps(table))  # tuples become lists
    record["layers"] = [_describe_layer(layer) for layer in net.layers]
    first: dict[Value, int] = {}
    record["shared"] = [[i, first[w]] for i, w in enumerate(weights) if first.setdefault(w, i) < i]
    record["labels"] = [
        [i, w.label, w.role] for w, i in first.items() if w.label is not None or w.role != "weight"
    ]
    return record


def _table_entries(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    kept = [(key, value) for key, value in fields if value or key not in ("decimal", "symbol")]
    return {"centre" if key == "offset" else key: value for key, value in kept}


def _exactly(kind: type, parts: list[Any]) -> None:
    for part in parts:
        _need(type(part) is kind, f"a model file holds no code, so it cannot hold the class "
              f"{type(part).__name__}. Use pickle, or keep get_weights()")  # fmt: skip


def _describe_layer(layer: Layer) -> dict[str, Any]:
    units = layer.neurons
    uniform = all(unit.activation == units[0].activation for unit in units)
    activations = [_describe_activation(unit.activation) for unit in units]
    return {
        "activation": activations[0] if uniform else activations,
        "weights": [[as_float(w.data) for w in unit.w] for unit in units],
        "biases": [None if unit.b is None else as_float(unit.b.data) for unit in units],
    }


def _describe_activation(g: Activation) -> Any:
    for name, rule in ACTIVATIONS.items():
        if g is rule or g == name:
            return name
    if not isinstance(g, Op):
        raise ValueError(f"its activation {getattr(g, '__name__', g)} is code, which a model file "
                         "does not hold. Make it an op with define_op")  # fmt: skip
    if g.built_in:
        return g.name
    _need(USER_OPS.get(g.name) is g, f"op {g.name!r} has been defined again since it was built")
    return {"op": g.name, "values": _probe(g)}


def _probe(op: Op) -> list[float | None]:
    return [y if math.isfinite(y := op(x)) else None for x in PROBES]


# Checking a record. Nothing is built until all that it claims is known to be there.


def _is_list(x: Any, length: int | None = None) -> bool:
    return type(x) is list and length in (None, len(x))


def _finite(xs: Any, length: int, gaps: bool = False) -> bool:
    if not _is_list(xs, length):
        return False
    xs = [x for x in xs if x is not None] if gaps else xs
    return set(map(type, xs)) <= {float, int} and all(map(math.isfinite, xs))


def _texts(xs: Any) -> bool:
    return _is_list(xs) and all(type(x) is str for x in xs) and len(set(xs)) == len(xs)


def _is_activation(g: Any) -> bool:
    if type(g) is dict:
        return type(g.get("op")) is str and _finite(g.get("values"), len(PROBES), gaps=True)
    return type(g) is str and (g in ACTIVATIONS or (g in OPS and len(OPS[g].partials) == 1))


def _activations(layer: dict[str, Any]) -> list[Any]:
    g = layer.get("activation")
    return g if type(g) is list else [g] * len(layer["biases"])


def _check(record: dict[str, Any]) -> Schema | None:
    _need(record.get("version") == VERSION, "it has no valid version")
    sizes: Any = record.get("sizes")
    layers: Any = record.get("layers")
    valid = _is_list(sizes) and len(sizes) > 1 and all(type(n) is int and n > 0 for n in sizes)
    _need(valid, "its sizes are not two or more positive whole numbers")
    _need(_is_list(layers, len(sizes) - 1), f"it should have {len(sizes) - 1} layer(s)")
    flat: list[float] = []
    for l, (layer, (n, m)) in enumerate(zip(layers, pairwise(sizes), strict=True)):
        W = layer.get("weights") if type(layer) is dict else None
        valid = _is_list(W, m) and all(_finite(row, n) for row in W or ())
        _need(valid, f"layer {l} should have {m} × {n} finite weights")
        _need(_finite(layer.get("biases"), m, gaps=True), f"layer {l} needs {m} finite biases")
        activations = _activations(layer)
        valid = len(activations) == m and all(map(_is_activation, activations))
        _need(valid, f"layer {l} has an unknown activation")
        for row, b in zip(layer["weights"], layer["biases"], strict=True):
            flat += row if b is None else [*row, b]

    def is_entry(x: Any, length: int) -> bool:
        return _is_list(x, length) and type(x[0]) is int and 0 <= x[0] < len(flat)

    def is_twin(x: Any) -> bool:
        earlier = is_entry(x, 2) and type(x[1]) is int and 0 <= x[1] < x[0]
        return earlier and flat[x[0]] == flat[x[1]]

    shared, labels = record.get("shared", []), record.get("labels", [])
    _need(_is_list(shared) and all(map(is_twin, shared)), "its shared weights do not match")
    valid = _is_list(labels) and all(
        is_entry(x, 3) and isinstance(x[1], str | None) and x[2] in ROLES for x in labels
    )
    _need(valid, "its weights' labels are not valid")
    return None if record.get("table") is None else _schema(record["table"], sizes)


def _schema(table: Any, sizes: list[int]) -> Schema:
    from microbp.data.schema import Schema

    _need(type(table) is dict and _texts(table.get("columns")), "its table lists no columns")
    _need(table.get("loss") in list(LOSSES), "its table names no known loss")
    _need(type(table.get("has_header")) is bool, "its table's has_header is not true or false")
    parts = [table.get("features"), table.get("targets")]
    _need(all(_is_list(part) and part for part in parts), "its table lacks features or targets")
    features, targets = (tuple(map(_column, part)) for part in parts)
    names = [column.name for column in features + targets]
    _need(_texts(names) and set(names) <= set(table["columns"]), "its columns' names do not match")
    mixed = len(targets) > 1 and any(column.categories for column in targets)
    _need(not mixed and not any(c.squash for c in targets), "its targets are not valid")
    columns, decimal = tuple(table["columns"]), table.get("decimal")
    _need(decimal in (None, ".", ","), "its table names no known decimal mark")
    schema = Schema(features, targets, table["loss"], columns, table["has_header"], decimal)
    _need(schema.sizes == (sizes[0], sizes[-1]), "its table's columns do not fit its layers")
    return schema


def _column(entry: Any) -> Column:
    from microbp.data.schema import Column

    _need(type(entry) is dict and _texts(entry.get("categories")), "a column is not valid")
    pairs = [[entry.get("centre"), entry.get("scale")], entry.get("squash") or [0, 1]]
    _need(all(_finite(pair, 2) and pair[1] > 0 for pair in pairs), "a column's scale is not valid")
    squash = tuple(entry["squash"]) if entry.get("squash") else None
    offset, scale = pairs[0]
    _need(type(symbol := entry.get("symbol", "")) is str, "a column's symbol is not text")
    return Column(entry.get("name"), tuple(entry["categories"]), offset, scale, squash, symbol)


# From a checked record to a network.


def _build(record: dict[str, Any], schema: Schema | None) -> MLP:
    net = MLP(record["sizes"], seed=0)
    net.schema = schema
    for layer, saved in zip(net.layers, record["layers"], strict=True):
        parts = zip(layer.neurons, saved["weights"], saved["biases"], strict=True)
        for (unit, row, b), g in zip(parts, _activations(saved), strict=True):
            for w, data in zip(unit.w, row, strict=True):
                w.data = float(data)
            unit.b = None if b is None else Value(b, role="weight")
            unit.activation = _activation(g)
    weights = net.parameters()
    for i, label, role in record.get("labels", []):
        weights[i].label, weights[i].role = label, role
    if twins := {weights[i]: weights[first] for i, first in record.get("shared", [])}:
        for unit in (unit for layer in net.layers for unit in layer.neurons):
            unit.w = [twins.get(w, w) for w in unit.w]
            unit.b = None if unit.b is None else twins.get(unit.b, unit.b)
    return net


def _activation(saved: Any) -> Activation:
    if type(saved) is str:
        return saved if saved in ACTIVATIONS else OPS[saved]
    op = find_op(saved["op"], built_in=False)
    same = len(op.partials) == 1 and all(
        a == b if a is None or b is None else math.isclose(a, b, abs_tol=1e-12)
        for a, b in zip(_probe(op), saved["values"], strict=True)
    )
    _need(same, f"op {op.name!r} is defined differently here than when the network was saved")
    return op
