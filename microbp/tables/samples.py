"""Applying a saved model to a table: its columns are found by name and encoded as in training."""

import os
from collections.abc import Callable, Sequence

import numpy as np

from microbp.data.schema import Array, Column, Schema, as_network_sees
from microbp.nn.network import MLP
from microbp.support.text import listing
from microbp.tables.cells import quoted, spelling_key
from microbp.tables.doubt import Doubt
from microbp.tables.table import Reading, Table, on_lines, read_table

Path = str | os.PathLike[str]


def read_for(net: MLP, path: Path, reading: Reading) -> tuple[Table, Schema]:
    """The table, and the network's schema. One saved from Python takes the columns as they are."""
    if net.schema is not None:
        columns = net.schema.features + net.schema.targets
        labels = {label for column in columns for label in column.categories}
        names = set(net.schema.columns) - labels
        return read_table(path, reading, names, labels, net.schema.decimal), net.schema
    table, n, m = read_table(path, reading), net.sizes[0], net.sizes[-1]
    if len(table.names) not in (n, n + m):
        raise ValueError(
            f"this model has no column names, so it takes {n} column(s) of inputs, in order, and "
            f"then perhaps {m} of targets; but {table.path} has {len(table.names)}"
        )
    features = tuple(Column(f"input {d + 1}") for d in range(n))
    targets = tuple(Column(f"output {p + 1}") for p in range(m))
    order = tuple(column.name for column in features + targets)
    return table, Schema(features, targets, "squared_error", order, has_header=False)


def locate(table: Table, schema: Schema, columns: Sequence[Column]) -> list[int]:
    """Where the table has each of `columns`: by name or, where there are no names, by position."""
    found = [table.named(column.name) for column in columns]
    if table.has_header and (schema.has_header or None not in found):
        places, others = [], set(schema.columns)
        for column, j in zip(columns, found, strict=True):
            if j is None or (table.names[j] != column.name and table.names[j] in others):
                raise table.no_column(column.name)
            places.append(j)
        return places

    targets = {column.name for column in schema.targets}
    inputs = [name for name in schema.columns if name not in targets]
    for order in (list(schema.columns), inputs, [column.name for column in schema.features]):
        place = {name: j for j, name in enumerate(order)}
        if len(order) == len(table.names) and all(column.name in place for column in columns):
            if schema.has_header or table.has_header:
                table.notes.append(f"columns taken by position, as: {listing(order, 20)}")
            return [place[column.name] for column in columns]
    lacking = "the model's training file" if table.has_header else table.path
    raise Doubt(
        f"{lacking} has no header, so columns go by position. The model was trained on "
        f"{len(schema.columns)} ({listing(schema.columns, 20)}) and needs "
        f"{listing([c.name for c in columns], 20)}; but {table.path} has {len(table.names)}. "
        "If its cells are split wrongly, name the delimiter",
        "delimiter",
    )


def category_codes(column: Column, labels: Sequence[str | None]) -> Array:
    """Each label's index in the column's categories: NaN for a gap, and infinite if unseen."""
    known = {spelling_key(name): k for k, name in enumerate(column.categories)}
    codes = {
        label: np.nan if label is None else known.get(spelling_key(label), np.inf)
        for label in set(labels)
    }
    return np.array([codes[label] for label in labels], float)


def unseen(column: Column) -> str:
    seen = listing(list(map(quoted, column.categories)), 20)
    return f"is a category that the model has not seen. It knows {seen}"


def _values(table: Table, j: int, column: Column) -> Array:
    if column.categories:
        codes = category_codes(column, table.labels(j))
        if np.isinf(codes).any():
            raise table.fault(int(np.isinf(codes).argmax()), j, unseen(column))
        return codes
    values = table.numbers(j)
    table.only_numbers(j, values)
    if table.symbol(j, values) not in ("", column.symbol):
        unit = f"numbers in {column.symbol}" if column.symbol else "plain numbers"
        problem = f"is in another unit than the model's table, which has {unit}. Convert it"
        raise table.fault(int(np.isfinite(values).argmax()), j, problem)
    return values


def _encoded(table: Table, columns: Sequence[Column], places: list[int]) -> tuple[Array, Array]:
    """The columns as the network sees them, and which rows have a gap in them."""
    values = [_values(table, j, column) for j, column in zip(places, columns, strict=True)]
    X = as_network_sees(columns, values)
    if np.isinf(X).any():
        i, d = np.argwhere(np.isinf(X))[0]
        j = np.repeat(places, [column.width for column in columns])[d]
        raise table.fault(i, j, "is too large for this model")
    return X, np.isnan(values).sum(axis=0) > 0


def inputs(net: MLP, table: Table, schema: Schema, places: list[int]) -> Array:
    X, gaps = _encoded(table, schema.features, places)
    if gaps.any():
        where = on_lines(table.lines[gaps])
        if net.schema is None:
            raise ValueError(f"{table.path} has a gap on {where}, and this model was not trained "
                             "from a table, so it has no mean to fill it with")  # fmt: skip
        table.notes.append(f"{gaps.sum():,} row(s) with gaps, filled as in training: {where}")
    return X


def table_rows(
    net: MLP, path: Path, choose: Callable[[int], Sequence[int]], encoding: str | None
) -> list[tuple[list[float], list[float]]]:
    """Inputs and targets as the network sees them. `choose(count)` gives the rows, from 1."""
    table, schema = read_for(net, path, Reading(encoding or "utf-8"))
    places, n = locate(table, schema, schema.features + schema.targets), len(schema.features)
    samples = []
    for row in choose(len(table)):
        if not 1 <= row <= len(table):
            raise Doubt(f"the row is from 1 to {len(table):,} for {table.path}, not {row}", "row")
        one = table.row(row - 1)
        X = inputs(net, one, schema, places[:n])
        T, gaps = _encoded(one, schema.targets, places[n:])
        if gaps.any():
            raise Doubt(f"{table.path}, line {one.lines[0]}: the target is missing, so this row "
                        "has no loss. Choose another", "row")  # fmt: skip
        samples.append((X[0].tolist(), T[0].tolist()))
    return samples
