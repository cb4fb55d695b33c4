"""Words and users' text as LaTeX."""

import re
import unicodedata

_ESCAPES = {
    **{c: "\\" + c for c in "#$%&_{}"},
    **{c: f"{{{c}}}" for c in "-,[]"},  # no ligatures, and no optional arguments
    "\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\textquotedbl{}",
    "'": "{'}", "`": r"\textasciigrave{}",
}  # fmt: skip
_SIGNS = {
    **{c: "\\" + unicodedata.name(c).split()[-1].lower() for c in "αβγδεζηθικμνξπρστυφχψω"},
    "λ": r"\lambda", "Δ": r"\Delta", "Σ": r"\Sigma", "∂": r"\partial", "∞": r"\infty",
    "⋯": r"\cdots", "…": r"\ldots", "½": r"\tfrac{1}{2}", "′": "'", "−": "-", "→": r"\to",
    "∇": r"\nabla", "⊙": r"\odot", "ᵀ": r"{}^{\top}", "×": r"\times", "←": r"\leftarrow",
}  # fmt: skip
MATH_WORD = re.compile(f"[A-Za-z0-9,.{''.join(_SIGNS)}]*")


def tex_text(text: str) -> str:
    """Plain text as LaTeX's running text, with nothing left that TeX would act on."""
    return "".join(f"${_SIGNS[c]}$" if c in _SIGNS else _ESCAPES.get(c, c) for c in text)


def tex_word(word: str) -> str:
    if not MATH_WORD.fullmatch(word):
        return rf"\text{{{tex_text(word)}}}"
    body = "".join(_SIGNS[c] + " " if c in _SIGNS else c for c in word).strip()
    return rf"\mathit{{{body}}}" if re.search("[A-Za-z]{2}", word) else body
