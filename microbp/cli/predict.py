"""`microbp predict`: a saved model's answers for a table's rows, as CSV."""

import sys
from typing import Annotated

import typer

from microbp.cli import table_options as options
from microbp.support.files import write_atomically
from microbp.support.text import printable
from microbp.tables.writing import csv_text


def predict(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A file from `train -o`.")],
    file: Annotated[str, typer.Argument(metavar="FILE", help="A table with the model's columns.")],
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="CSV", help="Write here, not to stdout.")
    ] = None,
    encoding: options.Encoding = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
) -> None:
    """Apply a saved model to each row of a table, giving CSV."""
    import numpy as np

    from microbp.nn.model_file import load
    from microbp.tables.samples import inputs, locate, read_for
    from microbp.training import prediction

    options.check_outputs([output], [model, file])
    net = load(model)
    with options.naming_options():
        table, schema = read_for(net, file, options.reading(encoding, delimiter, decimal, header))
        X = inputs(net, table, schema, locate(table, schema, schema.features))
    with np.errstate(all="ignore"):
        answers = schema.estimates(prediction.predict(net, X))
    if not (finite := np.isfinite(answers).all(axis=1)).all():
        line = table.lines[finite.argmin()]
        raise ValueError(f"{file}, line {line}: the model's output for this row is not finite")

    shown = printable if output is None and sys.stdout.isatty() else str
    names = [column.name for column in schema.targets]
    rows = answers.tolist()
    if schema.classes:
        kind = "score" if schema.loss == "squared_error" else "p"
        names += [f"{kind}({name})" for name in schema.classes]
        classes = [shown(name) for name in schema.classes]
        for row, k in zip(rows, answers.argmax(axis=1).tolist(), strict=True):
            row.insert(0, classes[k])
    text = csv_text([map(shown, names), *rows])

    for note in table.notes:
        print(f"note: {printable(options.with_option(note))}", file=sys.stderr)
    if output is None:
        sys.stdout.write(text)
    else:
        write_atomically(output, text)
