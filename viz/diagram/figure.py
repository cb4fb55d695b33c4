"""What a picture says, apart from any file format: cards, the links between them, and notes."""

from dataclasses import dataclass, field
from typing import NamedTuple

Point = tuple[float, float]


class Label(NamedTuple):
    """A line of text that may end in a subscript and a superscript."""

    base: str
    sub: str = ""
    sup: str = ""


@dataclass(eq=False)
class Card:
    """A node, or a group of nodes folded into one."""

    key: int  # the page finds a card by this; a leaf that is drawn twice has one key
    name: Label
    caption: str  # the op, or the role of a leaf
    role: str  # input, weight, operation or loss
    rows: dict[str, str]  # such as {"value": "0.5", "grad": "−0.2"}
    # Or "stack" for a group, "circle" for a neuron, "text" for bare text, "code" for a line of
    # code, and "gauge" for one repeat among others.
    shape: str = "card"
    mood: str = ""  # "lit" or "dim"
    tip: str = ""
    x: float = 0.0  # of the centre
    y: float = 0.0
    width: float = 0.0
    height: float = 0.0
    bars: list[float] = field(default_factory=list)  # heights from 0 to 1


@dataclass(eq=False)
class Link:
    """An edge from an input to its consumer, or a bundle of such edges."""

    key: int
    source: Card
    target: Card
    lines: list[str]  # its label
    flow: float | None  # sets its width and colour; None where nothing is known to flow
    # "closed" at a gate, "mixed" for a bundle with both signs, "size" where the flow is a norm,
    # and "carried" where a loop also takes that from one repeat to another.
    kind: str = ""
    mood: str = ""
    tip: str = ""
    route: list[Point] = field(default_factory=list)  # a start, then three points a Bézier curve
    label_at: Point | None = None  # None where labels would crowd each other
    restates: bool = False  # its label says nothing that its source's card does not
    returns: bool = False  # to its own card or to an earlier one, as only a loop can make it


@dataclass
class Figure:
    cards: list[Card]
    links: list[Link]
    direction: str
    title: str  # for screen readers
    measure: str  # what the links' widths and colours show
    notes: list[str]
    dense: bool = False  # too many links to label
    to_come: list[float | None] = field(default_factory=list)  # flows that only set the scale
    width: float = 0.0
    height: float = 0.0
    of_code: bool = False  # it is set closer, and its long links run straight
    in_a_row: bool = False  # the cards stand one after another, linked or not

    @property
    def upright(self) -> bool:
        return self.direction in ("TB", "BT")

    def point(self, along: float, across: float) -> Point:
        """From the frame in which the graph runs left to right, to the picture's."""
        if self.direction in ("RL", "BT"):
            along = (self.height if self.upright else self.width) - along
        return (across, along) if self.upright else (along, across)

    def extent(self, along: float, across: float) -> Point:
        """The same for a size. It is its own inverse."""
        return (across, along) if self.upright else (along, across)
