"""Formulas as small trees, each printed three ways: plain text, LaTeX and MathML.

A tree is one line of a derivation, never a graph, so it is only a few levels deep.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple

from microbp.graph import Name, Node
from microbp.support.text import figure

ATOM = 9  # the precedence of what never needs brackets

_TEX_ESCAPES = {
    **{c: "\\" + c for c in "#$%&_{}"},
    **{c: f"{{{c}}}" for c in "-,[]"},  # no ligatures, and no optional arguments
    "\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\textquotedbl{}",
    "'": "{'}", "`": r"\textasciigrave{}",
}  # fmt: skip
TEX_SIGNS = {
    **{c: "\\" + unicodedata.name(c).split()[-1].lower() for c in "αβγδεζηθικμνξπρστυφχψω"},
    "λ": r"\lambda", "Δ": r"\Delta", "Σ": r"\Sigma", "∂": r"\partial", "∞": r"\infty",
    "⋯": r"\cdots", "…": r"\ldots", "½": r"\tfrac{1}{2}", "′": "'", "−": "-", "→": r"\to",
}  # fmt: skip
_MATH_WORD = re.compile(f"[A-Za-z0-9,.{''.join(TEX_SIGNS)}]*")


def tex_text(text: str) -> str:
    """Plain text as LaTeX's running text, with nothing left that TeX would act on."""
    return "".join(f"${TEX_SIGNS[c]}$" if c in TEX_SIGNS else _TEX_ESCAPES.get(c, c) for c in text)


def _tex_word(word: str) -> str:
    if not _MATH_WORD.fullmatch(word):
        return rf"\text{{{tex_text(word)}}}"
    body = "".join(TEX_SIGNS[c] + " " if c in TEX_SIGNS else c for c in word).strip()
    return rf"\mathit{{{body}}}" if re.search("[A-Za-z]{2}", word) else body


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

    def walk(self) -> Iterator[Formula]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def __repr__(self) -> str:
        return str(self)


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
        return bool(_MATH_WORD.fullmatch(self.name.base + self.name.sub))

    def latex(self) -> str:
        sup = f"^{{{self.name.raised}}}" if self.name.raised else ""
        sub = f"_{{{_tex_word(self.name.sub)}}}" if self.name.sub else ""
        return _tex_word(self.name.base) + sup + sub

    def mathml(self) -> str:
        base = f"<mi>{escape(self.name.base)}</mi>"
        sub = f"<mi>{escape(self.name.sub)}</mi>" if self.name.sub else ""
        sup = f"<mn>{self.name.raised}</mn>" if self.name.raised else ""
        tag = "msubsup" if sub and sup else "msub" if sub else "msup"
        return f"<{tag}>{base}{sub}{sup}</{tag}>" if sub or sup else base


class Number(Formula):
    """A number, rounded for show. A result is `asked`: a quiz may hide it."""

    __slots__ = ("asked", "shown", "value")

    def __init__(self, value: float, digits: int = 4, asked: bool = False) -> None:
        self.value, self.shown, self.asked = float(value), figure(value, digits), asked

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
}  # fmt: skip
_RANKS = {"neg": 5, "/": 5, "**": 7} | {kind: infix.rank for kind, infix in INFIX.items()}
_SPELLINGS = {"sigmoid": "σ", "log": "ln"}
_FENCE = '<mrow><mo stretchy="{2}">{0}</mo>{3}<mo stretchy="{2}">{1}</mo></mrow>'


class Form(Formula):
    """An operator with its parts: one of INFIX, "neg", "/", "**", "d" for ∂a/∂b, or a "call"."""

    __slots__ = ("function", "kind", "parts")

    def __init__(self, kind: str, *parts: Formula, function: str = "") -> None:
        self.kind, self.parts, self.function = kind, parts, function

    @property
    def rank(self) -> int:
        return _RANKS.get(self.kind, ATOM)

    @property
    def signed(self) -> bool:
        opens = self.kind in INFIX and not self._bracketed(0, self.parts[0], True)
        return self.kind == "neg" or (opens and self.parts[0].signed)

    def _bracketed(self, i: int, part: Formula, flat: bool) -> bool:
        """Whether part i needs brackets. Only `flat` text needs them in fractions and powers."""
        kind, rank = self.kind, self.rank
        if rank in (0, ATOM):
            return rank == 0 and part.rank in (1, 2)  # c = (a < b)
        if kind == "**":
            raised = isinstance(part, Word) and bool(part.name.raised)  # (a²)², not a²²
            return (part.rank < ATOM or raised) if i == 0 else flat and part.rank < ATOM
        if not flat and "/" in (kind, part.kind):
            return False
        if part.rank < rank or (part.signed and (i > 0 or kind == "neg")):
            return True
        if part.rank > rank or isinstance(part, Number):
            return False
        return (
            rank <= 2 or (i > 0 and kind in ("-", "/")) or (part.kind == "/" and kind in ("*", "×"))
        )

    def __str__(self) -> str:
        kind = self.kind
        p = [f"({x})" if self._bracketed(i, x, True) else str(x) for i, x in enumerate(self.parts)]
        if kind in INFIX:
            return INFIX[kind].text.join(p)
        if kind == "call":
            name = _SPELLINGS.get(self.function, self.function)
            return f"|{p[0]}|" if name == "abs" else f"{name}({', '.join(p)})"
        if kind == "**" and p[1] == "2":
            return p[0] + "²"
        return {"neg": "−{}", "/": "{}/{}", "**": "{}^{}", "d": "∂{}/∂{}"}[kind].format(*p)

    def latex(self) -> str:
        kind, p = self.kind, [part.latex() for part in self.parts]
        for i, part in enumerate(self.parts):
            if self._bracketed(i, part, False):
                p[i] = rf"\left({p[i]}\right)" if r"\frac" in p[i] else f"({p[i]})"
        if kind in INFIX:
            return f" {INFIX[kind].latex} ".join(p)
        if kind == "call":
            name = _SPELLINGS.get(self.function, self.function)
            if name in ("abs", "sqrt"):
                return rf"\lvert {p[0]} \rvert" if name == "abs" else rf"\sqrt{{{p[0]}}}"
            word = _tex_word(name).replace(r"\mathit", r"\mathrm")
            return f"{word}({', '.join(p)})"
        return {
            "neg": "-{}",
            "/": r"\frac{{{}}}{{{}}}",
            "**": "{}^{{{}}}",
            "d": r"\frac{{\partial {}}}{{\partial {}}}",
        }[kind].format(*p)

    def mathml(self) -> str:
        kind, p = self.kind, [part.mathml() for part in self.parts]
        for i, part in enumerate(self.parts):
            if self._bracketed(i, part, False):
                p[i] = _FENCE.format("(", ")", str("<mfrac>" in p[i]).lower(), p[i])
        if kind in INFIX:
            return f"<mrow>{f'<mo>{escape(INFIX[kind].text.strip())}</mo>'.join(p)}</mrow>"
        if kind == "call":
            name = _SPELLINGS.get(self.function, self.function)
            if name in ("abs", "sqrt"):
                bars = _FENCE.format("|", "|", "false", p[0])
                return bars if name == "abs" else f"<msqrt>{p[0]}</msqrt>"
            arguments = _FENCE.format("(", ")", "false", "<mo>,</mo>".join(p))
            return f"<mrow><mi>{escape(name)}</mi>{arguments}</mrow>"
        return {
            "neg": '<mrow><mo form="prefix">−</mo>{}</mrow>',
            "/": "<mfrac>{}{}</mfrac>",
            "**": "<msup>{}{}</msup>",
            "d": "<mfrac><mrow><mi>∂</mi>{}</mrow><mrow><mi>∂</mi>{}</mrow></mfrac>",
        }[kind].format(*p)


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
    if f.kind == "-":
        return Form("-", *reversed(f.parts))
    if f.kind in ("*", "×") and f.parts[0].kind == "neg":
        return Form(f.kind, f.parts[0].parts[0], *f.parts[1:])
    return Form("neg", f)


class Line(NamedTuple):
    """One line of an explanation: a formula, a note in plain text, or both."""

    kind: str  # "forward", "source", "gradient", "rule", "local", "chain", "total", "note"
    formula: Formula | None
    note: str = ""
    node: Node | None = None  # the input that a chain or a total is about

    def __str__(self) -> str:
        if self.formula is None:
            return self.note
        return f"{self.formula}  ({self.note})" if self.note else str(self.formula)


def note(text: str) -> Line:
    return Line("note", None, text)
