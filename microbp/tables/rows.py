"""Rows given in Python, in a table's own units, as the inputs of a model trained on that table."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from microbp.data.schema import UPGRADE, Array, Column, Schema, as_network_sees
from microbp.support.text import listing
from microbp.tables import cells
from microbp.tables.samples import category_codes, unseen


def inputs_of(schema: Schema, rows: Any) -> Array:
    columns = _columns(rows, [column.name for column in schema.features])
    if len(set(map(len, columns))) > 1:
        raise ValueError("the columns of X differ in length")
    if not len(columns[0]):
        raise ValueError("X is empty")
    values = [
        _categories(column, given) if column.categories else _numbers(column, given, schema.decimal)
        for column, given in zip(schema.features, columns, strict=True)
    ]
    return as_network_sees(schema.features, values)


def _columns(rows: Any, names: list[str]) -> Sequence[Any]:
    """Each feature's cells: by name from a dict, a list of dicts or a data frame, else in order."""
    if hasattr(rows, "keys") or hasattr(rows, "columns"):
        return [np.array(column, object, ndmin=1) for column in _by_name(rows, names)]
    if isinstance(rows, (list, tuple)) and rows and all(hasattr(row, "keys") for row in rows):
        rows = [_by_name(row, names) for row in rows]
    if np.ma.isMaskedArray(rows):
        rows = rows.tolist()  # a masked cell becomes None, which is a gap
    grid = rows if type(rows) is np.ndarray else np.array(rows, object)
    if grid.ndim == 1 and not any(np.ndim(cell) for cell in grid):
        grid = grid.reshape(-1, 1) if len(names) == 1 or not len(grid) else grid.reshape(1, -1)
    if grid.ndim != 2 or (len(grid) and grid.shape[1] != len(names)):
        raise ValueError(f"each row of X needs {len(names)} value(s): {listing(names, 20)}; but X "
                         f"has the shape {grid.shape}. {UPGRADE}")  # fmt: skip
    return list(grid.T)


def _by_name(record: Any, names: list[str]) -> list[Any]:
    keys = list(record.columns if hasattr(record, "columns") else record.keys())
    found = []
    for name in names:
        alike = [name] if name in keys else [key for key in keys if _is_alike(key, name, names)]
        if len(alike) != 1:
            raise ValueError(f"X has no column {name!r}. It has {listing(keys, 20) or 'none'}")
        found.append(record[alike[0]])
    return found


def _is_alike(key: Any, name: str, names: list[str]) -> bool:
    return key not in names and cells.name_key(str(key)) == cells.name_key(name)


def _fault(column: Column, i: int, cell: Any, problem: str) -> ValueError:
    shown = cells.quoted(cell) if isinstance(cell, str) else cell
    return ValueError(f"row {i} of X, {column.name}: {shown} {problem}")


def _numbers(column: Column, given: Array, decimal: str | None) -> Array:
    plain = given.dtype.kind in "biuf"
    values = np.array(given if plain else [_number(c, column, decimal) for c in given], float)
    if (bad := np.isinf(values)).any():
        i = int(bad.argmax())
        raise _fault(column, i, given[i], "is not a finite number as the model's table writes them")
    return values


def _number(cell: Any, column: Column, decimal: str | None) -> float:
    """NaN for a gap, and an infinity for what is no number of this column."""
    if cell is None:
        return math.nan
    if isinstance(cell, Real):
        return float(cell)
    if not isinstance(cell, str):  # such as a Decimal, or pandas' NA
        return cells.number(str(cell), ".")
    if cells.symbol(cell) not in ("", column.symbol) or (decimal is None and "," in cell):
        return math.inf
    return cells.number(cell, decimal or ".")


def _categories(column: Column, given: Array) -> Array:
    labels = [None if cell is None else cells.label(str(cell)) for cell in given]
    codes = category_codes(column, labels)
    if (bad := np.isinf(codes)).any():
        i = int(bad.argmax())
        advice = "" if isinstance(given[i], str) else f". {UPGRADE}"
        raise _fault(column, i, given[i], unseen(column) + advice)
    return codes
