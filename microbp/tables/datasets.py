"""From a table, or a built-in problem, to rows that a network can train on and be tested on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from microbp.data.problems import PROBLEMS, Problem, sincos
from microbp.data.schema import Array, Column, Schema, as_network_sees
from microbp.support.text import listing
from microbp.tables import columns
from microbp.tables.cells import quoted
from microbp.tables.columns import MAX_CATEGORIES, Contents
from microbp.tables.doubt import Doubt
from microbp.tables.table import Table, on_lines

TEST_SIZE = 0.2
FEWEST_TO_SPLIT = 10  # a smaller table is a truth table or the like, which needs every row


@dataclass
class Dataset:
    schema: Schema
    X: Array  # the training rows, as the network sees them
    T: Array
    X_test: Array
    T_test: Array
    rows: int  # in the file
    gaps: int = 0  # rows with a gap in a column that is used
    left_out: dict[str, str] = field(default_factory=dict)  # each column's name, and why
    notes: list[str | Doubt] = field(default_factory=list)
    problem: Problem | None = None


def from_problem(name: str, test_size: float | None = None, seed: int = 0) -> Dataset:
    """Unless rows are held out, the test is on points that the lecture's rows do not include."""
    problem = PROBLEMS[name]()
    X, T = np.array(problem.X), np.array(problem.T)
    target = Column("t", offset=problem.offset, scale=problem.scale)
    schema = Schema((Column("x1"), Column("x2")), (target,), "squared_error", ("x1", "x2", "t"))
    if test_size is not None:
        train, test = split(np.arange(len(X)), None, test_size, seed)
        return Dataset(schema, X[train], T[train], X[test], T[test], len(X), problem=problem)
    if name == "xor":
        X_test, T_test, where = X.round(), T, "the four patterns with inputs of exactly 0 and 1"
    else:
        side = math.isqrt(len(X))
        fine = sincos(2 * side - 1)
        middles = np.arange(len(fine.X)).reshape(2 * side - 1, -1)[1::2, 1::2].ravel()
        X_test, T_test = np.array(fine.X)[middles], np.array(fine.T)[middles]
        where = "the middles of the grid's squares"
    notes: list[str | Doubt] = [f"the test rows are {where}"]
    return Dataset(schema, X, T, X_test, T_test, len(X), notes=notes, problem=problem)


def from_table(
    table: Table,
    target: Sequence[str],
    features: Sequence[str] = (),
    task: str | None = None,
    test_size: float | None = None,
    seed: int = 0,
) -> Dataset:
    if not target:
        raise Doubt(f"{table.path} needs a target. {table.contents()}. Choose one", "target")
    targets = _targets(table, table.select(target), task)
    for j, column in targets.items():
        if np.isnan(column.values).all():
            empty = f"{table.path}: the target, {table.names[j]}, is empty in every row"
            raise Doubt(f"{empty}. Fill it in, or choose another", "target")
    inputs, left_out = _features(table, table.select(features), targets)
    classes = next(iter(targets.values())).categories

    no_target = np.isnan([c.values for c in targets.values()]).sum(axis=0) > 0
    missing = sum((np.isnan(c.values) for c in inputs.values()), np.zeros(len(table), int))
    no_feature = ~no_target & (missing == len(inputs))
    usable = ~no_target & ~no_feature
    for rows, what in [
        (no_target, "left out, with no target"),
        (no_feature, "left out, with no feature"),
        (usable & (missing > 0), "with gaps kept (a gap is the training mean, or no category)"),
    ]:
        if rows.any():
            table.notes.append(f"{rows.sum():,} row(s) {what}: {on_lines(table.lines[rows])}")
    if usable.sum() < 2:
        raise ValueError(f"{table.path} has {usable.sum()} row(s) with both a target and a "
                         "feature; training needs 2 or more")  # fmt: skip
    for j, column in targets.items():
        _require_variety(table, j, Contents(column.values[usable], column.categories))

    if test_size is None:
        test_size = TEST_SIZE if usable.sum() >= FEWEST_TO_SPLIT else 0
        if not test_size:
            table.notes.append(f"no rows are held out of a table with under {FEWEST_TO_SPLIT}")
    labels = next(iter(targets.values())).values if classes else None
    train, test = split(np.flatnonzero(usable), labels, test_size, seed)

    outputs = tuple(_scaled(table.names[j], c, train) for j, c in targets.items())
    T = as_network_sees(outputs, [c.values[train] for c in targets.values()])
    T_test = as_network_sees(outputs, [c.values[test] for c in targets.values()])
    used = tuple(_scaled(table.names[j], c, train, T) for j, c in inputs.items())
    X = as_network_sees(used, [c.values[train] for c in inputs.values()])
    X_test = as_network_sees(used, [c.values[test] for c in inputs.values()])
    if marked := [f"{c.name} ({c.symbol})" for c in used + outputs if c.symbol]:
        table.notes.append(f"numbers read as written, without their symbol: {listing(marked)}")
    if squashed := [column.name for column in used if column.squash]:
        table.notes.append(f"long tails drawn in with asinh: {listing(squashed)}")
    loss = "softmax_cross_entropy" if classes else "squared_error"
    marks = {table.marks[j] for j, c in (inputs | targets).items() if not c.categories} - {None}
    decimal = marks.pop() if len(marks) == 1 else None
    schema = Schema(used, outputs, loss, tuple(table.names), table.has_header, decimal)
    gaps = int((no_target | (missing > 0)).sum())
    return Dataset(schema, X, T, X_test, T_test, len(table), gaps, left_out, table.notes)


def _targets(table: Table, places: list[int], task: str | None) -> dict[int, Contents]:
    if task == "classification":
        if len(places) > 1:
            raise Doubt("classification takes one target, which holds the classes", "target")
        return {places[0]: _classes(table, places[0])}
    if task == "regression" or len(places) > 1:
        return {j: _amounts(table, j) for j in places}
    (j,) = places
    column = columns.read_column(table, j, "; or say that these are classes", "classification")
    if not column.categories and columns.looks_like_classes(column.values):
        taken = f"{table.names[j]} holds a few whole numbers, taken as classes"
        table.notes.append(Doubt(f"{taken}. If they are amounts, say so", "regression"))
        return {j: _classes(table, j)}
    if len(column.categories) > max(columns.FEW, len(table) / 2):
        raise Doubt(
            f"{table.path}: {table.names[j]} is text with {len(column.categories):,} different "
            f"values in {len(table):,} rows, such as {quoted(column.categories[0])}. Choose "
            "another target, or say that these are classes",
            "classification",
        )
    return {j: _limited(table, j, column)}


def _amounts(table: Table, j: int) -> Contents:
    values = table.numbers(j)
    table.only_numbers(j, values, "; regression needs numbers as targets")
    return Contents(values, symbol=table.symbol(j, values))


def _classes(table: Table, j: int) -> Contents:
    return _limited(table, j, columns.as_categories(table, j))


def _limited(table: Table, j: int, column: Contents) -> Contents:
    if len(column.categories) > MAX_CATEGORIES:
        raise ValueError(f"{table.path}: {table.names[j]} has {len(column.categories):,} "
                         f"categories; the limit is {MAX_CATEGORIES:,}")  # fmt: skip
    return column


def _require_variety(table: Table, j: int, column: Contents) -> None:
    if (first := column.values.min()) == column.values.max():
        only = quoted(column.categories[int(first)]) if column.categories else f"{first:g}"
        kind = "class" if column.categories else "value"
        raise ValueError(f"{table.path}: {table.names[j]} has only one {kind}, {only}, so there "
                         "is nothing to learn")  # fmt: skip


def _features(
    table: Table, asked: list[int], targets: dict[int, Contents]
) -> tuple[dict[int, Contents], dict[str, str]]:
    def read(j: int) -> Contents:
        return columns.read_column(table, j, "; or choose the features without it", "features")

    if both := [table.names[j] for j in asked if j in targets]:
        raise ValueError(f"{listing(both)} cannot be both a target and a feature")
    if asked:
        return {j: _limited(table, j, read(j)) for j in asked}, {}

    used, counters, left_out = {}, {}, {}
    for j, name in enumerate(table.names):
        if j in targets:
            continue
        if columns.is_id(table, j):
            left_out[name] = "an id or a row number"
        elif why := columns.why_unfit(column := read(j)):
            left_out[name] = why
        elif columns.counts_rows(column):
            left_out[name], counters[j] = "it counts the rows", column
        else:
            used[j] = column
    if 0 in used and len(used) > 1 and columns.all_different(used[0]):
        found = f"{table.names[0]} has another whole number in every row, and is used"
        table.notes.append(Doubt(f"{found}. If it is an id, choose the features", "features"))
    if not used and len(counters) == 1 == len(left_out):
        return counters, {}  # as in y against x = 1, 2, 3, …
    if not used:
        reasons = "".join(f"; {name}: {why}" for name, why in list(left_out.items())[:8])
        problem = f"{table.path} has no column to use as a feature{reasons}"
        if left_out:
            raise Doubt(f"{problem}. Name some", "features")
        raise Doubt(f"{problem}. If it has more columns, name the delimiter", "delimiter")
    return used, left_out


def split(rows: Array, labels: Array | None, share: float, seed: int) -> tuple[Array, Array]:
    """Training and test rows. Each class gives its share to the test, but never its last row."""
    if not 0 <= share < 1:
        raise Doubt(f"the share to hold out is from 0 to below 1, not {share:g}", "test-size")
    shuffled = np.random.default_rng(seed).permutation(rows)
    groups = np.zeros(len(rows)) if labels is None else labels[shuffled]
    # How far through its class each row comes. The test takes those that come last.
    progress = np.empty(len(rows))
    for label in np.unique(groups):
        size = int((members := groups == label).sum())
        progress[members] = np.where(np.arange(size), (np.arange(size) + 0.5) / size, 0)
    count = min(max(1, round(share * len(rows))), int((progress > 0).sum())) if share else 0
    ranked = shuffled[np.argsort(-progress, kind="stable")]
    return np.sort(ranked[count:]), np.sort(ranked[:count])


def _scaled(name: str, column: Contents, train: Array, T: Array | None = None) -> Column:
    """A column's scaling, learnt from the training rows. A feature comes with the targets T."""
    if column.categories:
        return Column(name, column.categories)
    known = ~np.isnan(column.values[train])
    x = column.values[train][known]
    if not len(x) or x.min() == x.max():
        return Column(name, offset=float(x[0]) if len(x) else 0.0, symbol=column.symbol)
    if not 1e-100 < np.abs(x).max() < 1e100:
        raise ValueError(f"the numbers in {name} reach {np.abs(x).max():g}; rescale them to a "
                         "size between 1e-100 and 1e100")  # fmt: skip
    plain = Column(name, offset=float(x.mean()), scale=float(x.std()), symbol=column.symbol)
    z = plain.as_network_sees(x).ravel()
    if T is None or np.mean((z * z) ** 2) < 10:  # kurtosis: 3 for a bell curve
        return plain
    # A few huge values would crowd the rest together. Draw them in, if that tracks T better.
    middle = float(np.median(x))
    spread = float(np.median(np.abs(x - middle)[x != middle]))
    y = np.arcsinh((x - middle) / spread)
    squashed = replace(plain, offset=float(y.mean()), scale=float(y.std()), squash=(middle, spread))
    tracking = [np.linalg.norm(v @ T[known]) for v in (z, squashed.as_network_sees(x).ravel())]
    return squashed if tracking[1] > 1.01 * tracking[0] else plain
