"""Model files: a network as versioned JSON. Floats are exact, and loading runs none of the file.

docs/tables.md describes the format.
"""

from __future__ import annotations

import json
import math
import os
import sys
from dataclasses import asdict
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from microbp.nn.losses import LOSSES
from microbp.nn.network import ACTIVATIONS, MLP, Activation, Layer, Neuron
from microbp.ops import OPS, Op
from microbp.support.files import write_atomically
from microbp.support.operand import as_float
from microbp.support.reading import read_bytes
from microbp.support.user_ops import USER_OPS, find_op
from microbp.value import ROLES, Value

if TYPE_CHECKING:
    from microbp.data.schema import Schema

FORMAT, VERSION = "microbp-model", 1
MAX_BYTES = 500_000_000
PROBES = (-1.7, 0.3, 2.1)  # a user's op is known again by its name and its values here

Finite = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
Index = Annotated[int, Meta(ge=0)]


class SavedOp(Struct):
    op: str
    values: tuple[Finite | None, Finite | None, Finite | None]


class SavedLayer(Struct):
    activation: str | SavedOp | list[str | SavedOp]
    weights: list[list[Finite]]
    biases: list[Finite | None]

    @property
    def activations(self) -> list[str | SavedOp]:
        g = self.activation
        return g if isinstance(g, list) else [g] * len(self.biases)


class SavedNetwork(Struct):
    version: Literal[1]
    sizes: Annotated[list[Annotated[int, Meta(gt=0)]], Meta(min_length=2)]
    layers: list[SavedLayer]
    shared: tuple[tuple[Index, Index], ...] = ()
    labels: tuple[tuple[Index, str | None, str | None], ...] = ()
    table: Any = None  # a Schema. Its module is imported only when needed, since it loads NumPy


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
        saved = _check(record)
    except ValueError as error:
        raise ValueError(f"{path} is damaged: {error}") from None
    try:
        return _build(saved)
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
    leaves = all(type(w) is Value and w.op is None for w in weights)
    _need(leaves, "one of its weights is not a leaf Value")

    record: dict[str, Any] = {"format": FORMAT, "version": VERSION, "sizes": net.sizes}
    if net.schema is not None:
        record["table"] = asdict(net.schema, dict_factory=_without_unset)
    record["layers"] = [_describe_layer(layer) for layer in net.layers]
    first: dict[Value, int] = {}
    record["shared"] = [[i, first[w]] for i, w in enumerate(weights) if first.setdefault(w, i) < i]
    record["labels"] = [
        [i, w.label, w.role] for w, i in first.items() if w.label is not None or w.role != "weight"
    ]
    return record


def _without_unset(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {key: value for key, value in fields if value or key not in ("decimal", "symbol")}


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


def _check(record: dict[str, Any]) -> SavedNetwork:
    try:
        saved = msgspec.convert(record, SavedNetwork)
    except msgspec.ValidationError as error:
        raise ValueError(f"an entry is missing, not finite or of the wrong kind: {error}") from None
    depth = len(saved.sizes) - 1
    _need(len(saved.layers) == depth, f"it should have {depth} layer(s)")
    flat: list[float] = []
    for l, (layer, (n, m)) in enumerate(zip(saved.layers, pairwise(saved.sizes), strict=True)):
        shaped = len(layer.weights) == m and all(len(row) == n for row in layer.weights)
        _need(shaped, f"layer {l} should have {m} × {n} weights")
        _need(len(layer.biases) == m, f"layer {l} should have {m} biases")
        known = len(layer.activations) == m and all(map(_is_activation, layer.activations))
        _need(known, f"layer {l} has an unknown activation")
        for row, b in zip(layer.weights, layer.biases, strict=True):
            flat += row if b is None else [*row, b]
    for i, first in saved.shared:
        _need(first < i < len(flat) and flat[i] == flat[first], "its shared weights do not match")
    for i, _, role in saved.labels:
        _need(i < len(flat) and role in ROLES, "its weights' labels are not valid")
    if saved.table is not None:
        saved.table = _schema(saved.table, saved.sizes)
    return saved


def _is_activation(g: str | SavedOp) -> bool:
    return isinstance(g, SavedOp) or g in ACTIVATIONS or (g in OPS and len(OPS[g].partials) == 1)


def _schema(table: Any, sizes: list[int]) -> Schema:
    from microbp.data.schema import Schema

    try:
        schema = msgspec.convert(table, Schema)
    except msgspec.ValidationError as error:
        raise ValueError(f"its table is not valid: {error}") from None
    columns = schema.features + schema.targets
    names = [column.name for column in columns]
    for texts in (names, schema.columns, *(column.categories for column in columns)):
        _need(len(set(texts)) == len(texts), "its table repeats a name or a category")
    _need(set(names) <= set(schema.columns), "its columns' names do not match")
    for column in columns:
        for centre, scale in [(column.centre, column.scale), column.squash or (0, 1)]:
            _need(math.isfinite(centre) and 0 < scale < math.inf, "a column's scale is not valid")
    mixed = len(schema.targets) > 1 and any(column.categories for column in schema.targets)
    _need(not mixed and not any(c.squash for c in schema.targets), "its targets are not valid")
    _need(schema.loss in LOSSES, "its table names no known loss")
    _need(schema.decimal in (None, ".", ","), "its table names no known decimal mark")
    _need(schema.sizes == (sizes[0], sizes[-1]), "its table's columns do not fit its layers")
    return schema


# From a checked record to a network.


def _build(saved: SavedNetwork) -> MLP:
    net = MLP(saved.sizes, seed=0)
    net.schema = saved.table
    for layer, entry in zip(net.layers, saved.layers, strict=True):
        parts = zip(layer.neurons, entry.weights, entry.biases, entry.activations, strict=True)
        for unit, row, b, g in parts:
            for w, data in zip(unit.w, row, strict=True):
                w.data = data
            unit.b = None if b is None else Value(b, role="weight")
            unit.activation = _activation(g)
    weights = net.parameters()
    for i, label, role in saved.labels:
        weights[i].label, weights[i].role = label, role
    if twins := {weights[i]: weights[first] for i, first in saved.shared}:
        for unit in (unit for layer in net.layers for unit in layer.neurons):
            unit.w = [twins.get(w, w) for w in unit.w]
            unit.b = None if unit.b is None else twins.get(unit.b, unit.b)
    return net


def _activation(saved: str | SavedOp) -> Activation:
    if isinstance(saved, str):
        return saved if saved in ACTIVATIONS else OPS[saved]
    op = find_op(saved.op, built_in=False)
    same = len(op.partials) == 1 and all(
        a == b if a is None or b is None else math.isclose(a, b, abs_tol=1e-12)
        for a, b in zip(_probe(op), saved.values, strict=True)
    )
    _need(same, f"op {op.name!r} is defined differently here than when the network was saved")
    return op
