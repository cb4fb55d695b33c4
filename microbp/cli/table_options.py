"""What `train` and `predict` share: the options that say how to read a table, and safe outputs."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from microbp.tables.doubt import Doubt

if TYPE_CHECKING:
    from microbp.tables.table import Reading


class Mark(StrEnum):
    point = "point"
    comma = "comma"


Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="The file's encoding, if not UTF-8: cp1252, gbk.")
]
Delimiter = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="comma, semicolon, tab, space, bar or one character."),
]
Decimal = Annotated[Mark | None, typer.Option(help="The decimal mark, where 1,234 is ambiguous.")]
Header = Annotated[
    bool | None,
    typer.Option("--header/--no-header", help="Whether the first row names the columns."),
]

# How to give the setting that a Doubt names, where --SETTING would not say enough.
SPELLINGS = {
    "encoding": "--encoding, such as cp1252, gbk or utf-16",
    "decimal": "--decimal point or --decimal comma",
    "header": "--header or --no-header",
    "classification": "--task classification",
    "regression": "--task regression",
}


def with_option(message: str | Doubt) -> str:
    """A table's note or error, followed by the option that settles it."""
    if isinstance(message, Doubt) and message.setting:
        return f"{message} ({SPELLINGS.get(message.setting, '--' + message.setting)})"
    return str(message)


@contextmanager
def naming_options(only: Collection[str] | None = None) -> Iterator[None]:
    """Add the option to each error from a table. `only` is for a command that lacks the others."""
    try:
        yield
    except Doubt as doubt:
        if only is None or doubt.setting in only:
            raise ValueError(with_option(doubt)) from None
        raise


def reading(
    encoding: str | None, delimiter: str | None, decimal: Mark | None, header: bool | None
) -> Reading:
    from microbp.tables.table import Reading

    mark = {Mark.point: ".", Mark.comma: ",", None: None}[decimal]
    return Reading(encoding or "utf-8", "\t" if delimiter == r"\t" else delimiter, mark, header)


def check_outputs(outputs: list[str | None], inputs: list[str]) -> None:
    """Refuse, before any work is done, an output that cannot be written or would replace a file
    that this command reads or writes."""
    taken = list(inputs)
    for name in (name for name in outputs if name is not None):
        path = Path(os.path.realpath(name))
        for other in taken:
            linked = (
                os.path.exists(name) and os.path.exists(other) and os.path.samefile(name, other)
            )
            if linked or path == Path(os.path.realpath(other)):
                role = "the input" if other in inputs else "another output"
                raise ValueError(f"writing {name} would overwrite {role}, {other}: "
                                 "choose another name")  # fmt: skip
        taken.append(name)
        try:
            os.stat(name)  # raises for a loop of links, or a name that is too long
        except FileNotFoundError:
            if not path.parent.is_dir():
                raise ValueError(f"cannot write {name}: there is no folder {path.parent}") from None
        if path.is_dir() or name.endswith(("/", os.sep)):
            raise ValueError(f"cannot write {name!r}: it names a folder, not a file")
        stream = os.path.exists(name) and not os.path.isfile(name)  # such as /dev/stdout
        needed = [name] if stream else [path.parent, path]
        if any(os.path.exists(place) and not os.access(place, os.W_OK) for place in needed):
            raise ValueError(f"cannot write {name}: permission denied")
