"""The lab's set-up: fields of text, as they are typed and as a link holds them."""

import math
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from microbp.graph.formula import number_in
from microbp.support.arguments import one_of
from microbp.support.text import narrow

# A link leaves out whatever is as here. Teachers keep their links, so none of these may change.
DEFAULTS = {
    "kind": "network",
    "notation": "lecture",
    "lr": "0.9",
    "formula": "s = w*x + b\ny = sigmoid(s)\nJ = (t - y)^2 / 2",
    "task": "xor",
    "rows": "",  # pasted
    "sizes": "2-2-1",
    "activation": "sigmoid",
    "output": "sigmoid",
    "loss": "squared_error",
    "momentum": "0.6",
    "mode": "pattern",
    "start": "random",
    "biases": "yes",
    "seed": "0",
    "epochs": "1000",
}
USUAL_VALUES = {"w": 0.5, "x": 2.0, "b": -0.3}  # in a formula. Any other name starts as 1
# There is also a field for each number that has been edited: "let.w" for a formula's w, "weight.3"
# for a network's fourth, and "x.0" and "t.0" for the row whose pass is shown.
MAX_FIELD = 200_000  # characters


class Mistake(ValueError):
    """The page shows it beside its field."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


@contextmanager
def blaming(field: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, ArithmeticError) as error:
        raise Mistake(getattr(error, "field", field), str(error)) from None


class Fields:
    def __init__(self, given: Any) -> None:
        if not isinstance(given, Mapping) or not all(isinstance(x, str) for x in given.values()):
            raise Mistake("", "a set-up is a list of fields, each of them text")
        for name, text in given.items():
            if name not in DEFAULTS and not re.fullmatch(r"let\..+|(weight|x|t)\.[0-9]{1,6}", name):
                raise Mistake("", f"the lab has no setting {name!r:.40}")
            if len(text) > MAX_FIELD:
                raise Mistake(name, f"this is too long: the limit is {MAX_FIELD:,} characters")
        self.texts: dict[str, str] = DEFAULTS | dict(given)

    def choice(self, field: str, choices: Collection[str]) -> str:
        with blaming(field):
            return one_of(field, self.texts[field], choices)

    def number(self, field: str, what: str, default: float = math.nan) -> float:
        if field not in self.texts:
            return default
        with blaming(field):
            number = number_in(self.texts[field].strip(), what)
        if not math.isfinite(number):
            raise Mistake(field, f"{what} must be a finite number")
        return number

    def whole(self, field: str, least: int, most: int) -> int:
        text = narrow(self.texts[field]).strip()
        if not re.fullmatch(r"[0-9]{1,15}|[0-9]{1,3}([ ,][0-9]{3}){1,4}", text) or not (
            least <= (n := int(re.sub("[ ,]", "", text))) <= most
        ):
            raise Mistake(field, f"this must be a whole number from {least} to {most:,}")
        return n

    def lr(self) -> float:
        if (lr := self.number("lr", "η")) <= 0:
            raise Mistake("lr", "η must be more than 0")
        return lr

    def edited(self, prefix: str, count: int, what: str) -> dict[int, float]:
        """The numbers of a list that have been edited, by their places."""
        places = {name: name.partition(".")[2] for name in self.texts if name.startswith(prefix)}
        for place in places.values():
            if int(place) >= count:
                raise Mistake("", f"this sets {what} {int(place) + 1}, but there are only {count}")
        return {int(place): self.number(name, f"each {what}") for name, place in places.items()}
