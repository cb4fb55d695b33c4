"""Where in the user's code each node was made: its call stack, and each loop's repeat."""

from collections.abc import Mapping
from typing import Literal, NamedTuple


class Site(NamedTuple):
    """A place in the source: a statement, the head of a loop, or a call."""

    kind: Literal["line", "loop", "call"]
    file: str
    line: int
    text: str
    function: str = ""  # the one that is called
    mark: int = 0  # tells apart sites that are alike in all else, as in f(x) + f(x)


class Scope(NamedTuple):
    """One run of a site: of a line, of a loop's body, or of a call."""

    parent: "Scope | None"
    site: Site
    repeat: int  # from 0: which repeat of the loop, or which of the line's calls from this site
    counter: str = ""  # the loop's variable in this repeat, such as "t = 3"

    # Two runs can be alike in every field, and comparing those would walk the whole stack.
    __eq__, __ne__, __hash__ = object.__eq__, object.__ne__, object.__hash__  # type: ignore[misc]

    def stack(self) -> list["Scope"]:
        """The scopes around this one, outermost first, and then itself."""
        scopes = [self]
        while (parent := scopes[-1].parent) is not None:
            scopes.append(parent)
        return scopes[::-1]

    def __repr__(self) -> str:
        return f"Scope({self.site.kind} {self.site.line}: {self.site.text!r}, repeat={self.repeat})"


class Variable(NamedTuple):
    """A line assigned a node to `name`, or a list that has the node at `indices`, such as "[2]"."""

    scope: Scope
    name: str
    indices: str = ""


class Code(NamedTuple):
    scopes: tuple[Scope, ...]  # each after its parent, so that pickling does not recurse
    made_in: tuple[Scope | None, ...]  # for each node; None if it was made unwatched
    # These go by a node's `order`.
    variables: Mapping[int, tuple[Variable, ...]]  # innermost first
    holders: Mapping[int, str]  # the way to each leaf that is still held, such as layer.w[2]
