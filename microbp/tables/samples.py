"""Applying a saved model to a table: its columns are found by name and encoded as in training."""

import os
from collections.abc import Sequence

import numpy as np

from microbp.data.schema import Array, Column, Schema, encode
from microbp.nn.network import MLP
from microbp.support.text import listing
from microbp.tables.cells import spelling_key
from microbp.tables.table import Reading, Table, on_lines, quoted, read_table

Path = str | os.PathLike[str]


def read_for(net: MLP, path: Path, reading: Reading) -> tuple[Table, Schema]:
    """The table, and the network's schema. One saved from Python takes the columns as they are."""
    if net.schema is not None:
        columns = net.schema.features + net.schema.targets
        labels = {label for column in columns for label in column.categories}
        return read_table(path, reading, set(net.schema.columns) - labels, labels), net.schema
    table, n, m = read_table(path, reading), net.sizes[0], net.sizes[-1]
    if len(table.names) not in (n, n + m):
        raise ValueError(
            f"this model has no column names, so it takes {n} column(s) of inputs, in order, and "
            f"then perhaps {m} of targets; but {table.path} has {len(table.names)}"
        )
    features = tuple(Column(f"input {d + 1}") for d in range(n))
    targets = tuple(Column(f"output {p + 1}") for p in range(m))
    names = tuple(column.name for column in features + targets)
    return table, Schema(features, targets, "squared_error", names, has_header=False)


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
    raise ValueError(
        f"{lacking} has no header, so columns go by position. The model was trained on "
        f"{len(schema.columns)} ({listing(schema.columns, 20)}) and needs "
        f"{listing([c.name for c in columns], 20)}; but {table.path} has {len(table.names)}"
    )


def _values(table: Table, j: int, column: Column) -> Array:
    if not column.categories:
        table.only_numbers(j, values := table.numbers(j))
        return values
    known = {spelling_key(name): k for k, name in enumerate(column.categories)}
    labels = table.labels(j)
    codes: dict[str | None, float] = {None: np.nan}
    for label in dict.fromkeys(labels):
        if label is not None:
            if (key := spelling_key(label)) not in known:
                seen = listing(list(map(quoted, column.categories)), 20)
                problem = f"is a category that the model has not seen. It knows {seen}"
                raise table.fault(labels.index(label), j, problem)
            codes[label] = known[key]
    return np.array([codes[label] for label in labels], float)


def _encoded(table: Table, columns: Sequence[Column], places: list[int]) -> tuple[Array, Array]:
    """The columns as the network sees them, and which rows have a gap in them."""
    values = [_values(table, j, column) for j, column in zip(places, columns, strict=True)]
    X = encode(columns, values)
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


def table_row(net: MLP, path: Path, row: int, encoding: str | None) -> tuple[list[float], ...]:
    """One row's input and target, as the network sees them. Rows count from 1, below the header."""
    table, schema = read_for(net, path, Reading(encoding or "utf-8"))
    if not 1 <= row <= len(table):
        raise ValueError(f"--row is from 1 to {len(table):,} for {table.path}, not {row}")
    places, n = locate(table, schema, schema.features + schema.targets), len(schema.features)
    one = table.row(row - 1)
    X = inputs(net, one, schema, places[:n])
    T, gaps = _encoded(one, schema.targets, places[n:])
    if gaps.any():
        raise ValueError(f"{table.path}, line {one.lines[0]}: the target is missing, so this row "
                         "has no loss. Choose another --row")  # fmt: skip
    return X[0].tolist(), T[0].tolist()
