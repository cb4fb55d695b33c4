"""Formulas as small trees, each printed three ways: plain text, LaTeX and MathML.

A tree is one line of a derivation, never a graph, so it is only a few levels deep.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from html import escape
from typing import NamedTuple

from microbp.explain.tex import MATH_WORD, tex_word
from microbp.graph import Name, Node
from microbp.support.text import figure

ATOM = 9  # the precedence of what never needs brackets
MAX_UNBROKEN = 70  # characters of plain text that surely fit a line of LaTeX


class Formula:
    """`str(f)` is the plain text. `f.parts` are the sides of an equation, the terms of a sum."""

    __slots__ = ()
    parts: tuple[Formula, ...] = ()
    kind = ""

    def latex(self) -> str:
        raise NotImplementedError

    def mathml(self) -> str:
        raise NotImplementedError

    @property
    def rank(self) -> int:
        """How tightly it binds."""
        return ATOM

    @property
    def signed(self) -> bool:
        """Whether it starts with a minus."""
        return False

    @property
    def tall(self) -> bool:
        """Whether it holds a matrix, which `text_rows` sets on several rows."""
        return any(part.kind == "matrix" for part in self.walk())

    @property
    def high(self) -> bool:
        """Whether, when typeset, it is higher than a line of text."""
        return any(part.kind in ("/", "d", "Σ", "matrix") for part in self.walk())

    def walk(self) -> Iterator[Formula]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def __repr__(self) -> str:
        return str(self)


@lru_cache(4096)
def _letters(text: str, spelt: str) -> str:
    """One MathML element. Indices such as dq are `spelt`, since only a lone letter is slanted."""
    if not re.fullmatch(spelt, text) or not text:
        return text and f"<mi>{escape(text)}</mi>"
    tokens = re.findall(r"[\d,]+|.", text)
    marked = [f"<mi>{c}</mi>" if c.isalpha() else f"<mn>{escape(c)}</mn>" for c in tokens]
    return marked[0] if len(marked) == 1 else f"<mrow>{''.join(marked)}</mrow>"


class Word(Formula):
    """A node's name, or any other word or sign."""

    __slots__ = ("name",)

    def __init__(self, name: Name | str) -> None:
        self.name = Name(name) if isinstance(name, str) else name

    def __str__(self) -> str:
        return str(self.name)

    @property
    def mathematical(self) -> bool:
        """Whether LaTeX's math mode alone can spell it."""
        return bool(MATH_WORD.fullmatch(self.name.base + self.name.sub))

    def latex(self) -> str:
        sup = f"^{{{self.name.raised}}}" if self.name.raised else ""
        sub = f"_{{{tex_word(self.name.sub)}}}" if self.name.sub else ""
        return tex_word(self.name.base) + sup + sub

    def mathml(self) -> str:
        if self is HALF:  # the mathematical fonts lack this character
            return '<mfrac displaystyle="false"><mn>1</mn><mn>2</mn></mfrac>'
        base = _letters(self.name.base, r"Δ\w|\w′|\d+")
        sub = _letters(self.name.sub, r"([a-z]\d*){1,2}|[\d,]+")
        sup = _letters(self.name.raised, ".*")
        tag = "msubsup" if sub and sup else "msub" if sub else "msup"
        return f"<{tag}>{base}{sub}{sup}</{tag}>" if sub or sup else base


class Quantity(NamedTuple):
    """What a number is, so that a quiz can work out what a slip would have made of it."""

    # Of any node: "value" or "gradient". Of a unit's sum: "error", "slope" or "delta", with the
    # notation's sign. Of a weight: its "change" in an update, or its "new" value.
    kind: str
    node: Node


class Number(Formula):
    """A number, rounded for show. A result is `asked`: a quiz may hide it."""

    __slots__ = ("about", "asked", "shown", "value")

    def __init__(
        self, value: float, digits: int = 4, asked: bool = False, about: Quantity | None = None
    ) -> None:
        self.value, self.shown = float(value), figure(value, digits)
        self.asked, self.about = asked, about

    def __str__(self) -> str:
        return self.shown

    @property
    def rank(self) -> int:
        return 5 if self.signed or "e" in self.shown else ATOM

    @property
    def signed(self) -> bool:
        return self.shown[0] == "-"

    def latex(self) -> str:
        text = re.sub("e(.*)", r" \\cdot 10^{\1}", self.shown)
        return text.replace("NaN", r"\mathrm{NaN}").replace("∞", r"\infty")

    def mathml(self) -> str:
        ask = f' class="ask" data-value="{self.value!r}"' if self.asked else ""
        return f"<mn{ask}>{self.shown.replace('-', '−')}</mn>"


class Infix(NamedTuple):
    rank: int
    text: str
    latex: str


INFIX = {
    "=": Infix(0, " = ", "="), "+=": Infix(0, " += ", r"\mathrel{+}="),
    "←": Infix(0, " ← ", r"\leftarrow"), "→": Infix(0, " → ", r"\to"),
    ",": Infix(0, ", ", r",\quad"),
    "or": Infix(1, " or ", r"\lor"), "and": Infix(1, " and ", r"\land"),
    "<": Infix(2, " < ", "<"), "<=": Infix(2, " ≤ ", r"\le"), "==": Infix(2, " == ", r"\equiv"),
    ">": Infix(2, " > ", ">"), ">=": Infix(2, " ≥ ", r"\ge"), "!=": Infix(2, " ≠ ", r"\ne"),
    "+": Infix(3, " + ", "+"), "-": Infix(3, " − ", "-"),
    "*": Infix(5, "·", r"\cdot"), "×": Infix(5, " × ", r"\times"),
    "⊙": Infix(4, " ⊙ ", r"\odot"), "@": Infix(5, " ", ""),  # entry by entry; and of matrices
}  # fmt: skip
_RANKS = {"neg": 5, "/": 5, "Σ": 5, "**": 7, "T": 7} | {k: infix.rank for k, infix in INFIX.items()}
_PRODUCTS = ("*", "×", "@", "⊙")


class _Pattern(NamedTuple):
    text: str
    latex: str
    mathml: str


_PATTERNS = {
    "neg": _Pattern("−{}", "-{}", '<mrow><mo form="prefix">−</mo>{}</mrow>'),
    "/": _Pattern("{}/{}", r"\frac{{{}}}{{{}}}", "<mfrac>{}{}</mfrac>"),
    "**": _Pattern("{}^{}", "{}^{{{}}}", "<msup>{}{}</msup>"),
    "d": _Pattern("∂{}/∂{}", r"\frac{{\partial {}}}{{\partial {}}}",
                  "<mfrac><mrow><mi>∂</mi>{}</mrow><mrow><mi>∂</mi>{}</mrow></mfrac>"),
    "∇": _Pattern("∇_{} {}", r"\nabla_{{{}}} {}",
                  '<mrow><msub><mi mathvariant="normal">∇</mi>{}</msub>{}</mrow>'),
    "Σ": _Pattern("Σ_{} {}", r"\sum_{{{}}} {}", "<mrow><munder><mo>∑</mo>{}</munder>{}</mrow>"),
    "T": _Pattern("{}ᵀ", r"{}^{{\top}}", '<msup>{}<mi mathvariant="normal">T</mi></msup>'),
    "_": _Pattern("{}_{}", "{}_{{{}}}", "<msub>{}{}</msub>"),
    "[]": _Pattern("[{}]", "[{}]",
                   '<mrow><mo stretchy="false">[</mo>{}<mo stretchy="false">]</mo></mrow>'),
}  # fmt: skip
_SPELLINGS = {"sigmoid": "σ", "log": "ln"}
_FENCE = '<mrow><mo stretchy="{2}">{0}</mo>{3}<mo stretchy="{2}">{1}</mo></mrow>'
BREAK = r"\penalty900 "  # between two matrices, where a line breaks only if it must
_OPERATORS = {
    "@": '<mo lspace="0.08em" rspace="0.08em">\u2062</mo>',  # an invisible times
    "⊙": '<mo largeop="false">⊙</mo>',  # which Firefox would set as large as a Σ
}


def _is_long(f: Formula) -> bool:
    return len(str(f)) > MAX_UNBROKEN and not f.tall


class Form(Formula):
    """An operator with its parts. The kinds are those of INFIX, "call", "neg", "/", "**" and:

    "d"  ∂a/∂b     "∇"  ∇_a b     "Σ"  Σ_a b     "T"  aᵀ     "_"  entry b of a     "[]"  1 if a
    """

    __slots__ = ("function", "kind", "parts")

    def __init__(self, kind: str, *parts: Formula, function: str = "") -> None:
        self.kind, self.parts, self.function = kind, parts, function

    @property
    def rank(self) -> int:
        return _RANKS.get(self.kind, ATOM)

    @property
    def signed(self) -> bool:
        opens = self.kind in INFIX and not self.bracketed(0, self.parts[0], True)
        return self.kind == "neg" or (opens and self.parts[0].signed)

    def bracketed(self, i: int, part: Formula, flat: bool) -> bool:
        """Whether part i needs brackets. Only `flat` text needs them in fractions and powers."""
        kind, rank = self.kind, self.rank
        if rank in (0, ATOM):
            return rank == 0 and part.rank in (1, 2)  # c = (a < b)
        if kind in ("**", "T"):
            raised = isinstance(part, Word) and bool(part.name.raised)  # (a²)², not a²²
            raised |= not flat and isinstance(part, Form) and part.function == "sqrt"
            return (part.rank < ATOM or raised) if i == 0 else flat and part.rank < ATOM
        if not flat and "/" in (kind, part.kind):
            return False
        if part.rank < rank or (part.signed and (i > 0 or kind == "neg")):
            return True
        if part.kind == "Σ" and (kind == "/" or kind in _PRODUCTS):
            return kind == "/" or i < len(self.parts) - 1  # it would take in what follows
        if kind == "⊙" and part.kind == "@":
            return True
        if part.rank > rank or isinstance(part, Number):
            return False
        return (
            rank <= 2 or (i > 0 and kind in ("-", "/")) or (part.kind == "/" and kind in _PRODUCTS)
        )

    def __str__(self) -> str:
        kind = self.kind
        p = [f"({x})" if self.bracketed(i, x, True) else str(x) for i, x in enumerate(self.parts)]
        if kind in INFIX:
            return INFIX[kind].text.join(p)
        if kind == "call":
            name = _SPELLINGS.get(self.function, self.function)
            return f"|{p[0]}|" if name == "abs" else f"{name}({', '.join(p)})"
        if kind == "**" and p[1] == "2":
            return p[0] + "²"
        return _PATTERNS[kind].text.format(*p)

    def latex(self) -> str:
        """A long fraction, root or bracket is written so that a line can break inside it."""
        kind, p = self.kind, [part.latex() for part in self.parts]
        flat = (kind == "/" or self.function == "sqrt") and _is_long(self)
        for i, part in enumerate(self.parts):
            if self.bracketed(i, part, flat):
                sizes = (r"\biggl", r"\biggr") if _is_long(part) else (r"\left", r"\right")
                p[i] = "{1}({0}{2})".format(p[i], *sizes) if part.high else f"({p[i]})"
        if flat:
            return " / ".join(p) if kind == "/" else rf"\mathrm{{sqrt}}({p[0]})"
        if kind == "@":
            return (f" {BREAK}" if self.tall else " ").join(p)
        if kind in INFIX:
            return f" {INFIX[kind].latex} ".join(p)
        if kind == "call":
            name = _SPELLINGS.get(self.function, self.function)
            if name in ("abs", "sqrt"):
                return rf"\lvert {p[0]} \rvert" if name == "abs" else rf"\sqrt{{{p[0]}}}"
            word = tex_word(name).replace(r"\mathit", r"\mathrm")
            return f"{word}({', '.join(p)})"
        return _PATTERNS[kind].latex.format(*p)

    def mathml(self) -> str:
        kind, p = self.kind, [part.mathml() for part in self.parts]
        for i, part in enumerate(self.parts):
            if self.bracketed(i, part, False):
                p[i] = _FENCE.format("(", ")", str(part.high).lower(), p[i])
        if kind in INFIX:
            sign = _OPERATORS.get(kind) or f"<mo>{escape(INFIX[kind].text.strip())}</mo>"
            return f"<mrow>{sign.join(p)}</mrow>"
        if kind == "call":
            name = _SPELLINGS.get(self.function, self.function)
            if name in ("abs", "sqrt"):
                bars = _FENCE.format("|", "|", "false", p[0])
                return bars if name == "abs" else f"<msqrt>{p[0]}</msqrt>"
            arguments = _FENCE.format("(", ")", "false", "<mo>,</mo>".join(p))
            return f"<mrow><mi>{escape(name)}</mi>{arguments}</mrow>"
        return _PATTERNS[kind].mathml.format(*p)


DOTS, HALF = Word("⋯"), Word("½")


def call(function: str, *arguments: Formula) -> Form:
    return Form("call", *arguments, function=function)


def joined(kind: str, parts: Sequence[Formula]) -> Formula:
    return parts[0] if len(parts) == 1 else Form(kind, *parts)


def equation(*sides: Formula | None) -> Form:
    """a = b = c, without the sides that are missing or that only repeat the next one."""
    kept = [side for side in sides if side is not None]
    texts = [str(side).replace("−", "-") for side in kept] + [""]
    return Form("=", *(side for i, side in enumerate(kept) if texts[i] != texts[i + 1]))


def negated(f: Formula) -> Formula:
    """−f, as one would write it."""
    if f.kind == "neg":
        return f.parts[0]
    if f.kind == "-" and len(f.parts) == 2:
        return Form("-", *reversed(f.parts))
    if f.kind in _PRODUCTS and f.parts[0].kind == "neg":
        return Form(f.kind, f.parts[0].parts[0], *f.parts[1:])
    return Form("neg", f)


class Line(NamedTuple):
    """One line of an explanation: a formula, a note in plain text, or both."""

    # "forward", "source", "gradient", "rule", "local", "chain", "total", "derivation" or "note"
    kind: str
    formula: Formula | None
    note: str = ""
    node: Node | None = None  # the input that a chain or a total is about

    def __str__(self) -> str:
        if self.formula is None:
            return self.note
        return f"{self.formula}  ({self.note})" if self.note else str(self.formula)


def note(text: str) -> Line:
    return Line("note", None, text)
