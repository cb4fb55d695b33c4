"""Numbers, lists and users' text, as they are shown."""

import math
import re
from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")

# Control characters, lone surrogates, non-characters, and the marks that reorder a line.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")

_NARROW = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
_NARROW |= str.maketrans("\u3000、。【】", " ,.[]")


def narrow(text: str) -> str:
    """`text` with ASCII for what a Chinese or Japanese keyboard types, letter for letter."""
    return text.translate(_NARROW)


def printable(text: object) -> str:
    """`text` on one line, with anything that a terminal or XML would act on spelt as an escape."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def figure(x: float, digits: int = 4) -> str:
    """`x` to so many significant digits, in a form that Python reads back if it is finite."""
    if not math.isfinite(x):
        return "NaN" if math.isnan(x) else "∞" if x > 0 else "-∞"
    if 10**digits <= abs(x) < 1e7:
        return f"{x:.0f}"
    x += 0.0  # which turns −0 into 0
    text = repr(x).removesuffix(".0") if digits > 16 else f"{x:.{digits}g}"
    if digits == 16 and float(shorter := f"{x:.15g}") == x:
        text = shorter
    return re.sub(r"e\+?(-?)0*", r"e\1", text) if "e" in text else text


def show_call(op: object, numbers: Sequence[float], digits: int = 7) -> str:
    """log(-4), or dot(1, 2, 3, 4, 5, 6, …)."""
    shown = ", ".join(figure(x, digits) for x in numbers[:6])
    return f"{printable(op)}({shown}{', …' if len(numbers) > 6 else ''})"


def counted(n: int, noun: str, plural: str = "") -> str:
    """1 weight, or 1,200 weights."""
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def listing(items: Sequence[object], most: int = 8, total: int | None = None) -> str:
    """a, b and c; or a, b and 98 more. `total` is their number, if `items` is only the first."""
    shown = [str(item) for item in items[:most]]
    if more := (len(items) if total is None else total) - len(shown):
        shown.append(f"{more:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def ends(items: Sequence[T], most: float, kept: int = 3) -> list[T | None]:
    """All the items or, if there are more than `most`, the first and last with None between."""
    return list(items) if len(items) <= most else [*items[:kept], None, *items[-kept:]]
