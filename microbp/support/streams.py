"""Keeps printed mathematics readable where the output's encoding lacks it, as in a Windows pipe.

The streams keep their encoding, so whatever could be printed before comes out as before.
"""

import codecs
import io
import sys

_SPELT = {
    "∂": "d", "∇": "grad", "Σ": "sum", "λ": "lambda", "∞": "inf", "½": "(1/2)", "±": "+/-",
    "²": "^2", "³": "^3", "ᵀ": "^T", "′": "'", "’": "'", "‖": "||", "÷": "/", "⊙": ".*",
    "≤": "<=", "≥": ">=", "≠": "!=", "→": "->", "←": "<-", "↦": "->", "↑": "^", "↓": "v",
    "▸": ">", "█": "_", "⋯": "...", **dict.fromkeys("−–—─", "-"), **dict.fromkeys("×·", "*"),
    "⋮": ":", **dict.fromkeys("⎡⎢⎣", "["), **dict.fromkeys("⎤⎥⎦", "]"),
    **dict.fromkeys("⎛⎜⎝", "("), **dict.fromkeys("⎞⎟⎠", ")"),
}  # fmt: skip


def _spell(error: UnicodeError) -> tuple[str | bytes, int]:
    """An error handler for codecs: dJ/dw for ∂J/∂w, delta for δ, and an escape as a last resort."""
    import unicodedata

    if not isinstance(error, UnicodeEncodeError):
        raise error
    c, end = error.object[error.start], error.start + 1
    if "\udc80" <= c <= "\udcff":  # a byte of a file's name, which goes out as it came in
        return c.encode("ascii", "surrogateescape"), end
    if error.object.startswith("⊙  ", error.start):  # between matrices, which must stay aligned
        return _SPELT[c], end + 1
    match _SPELT.get(c), unicodedata.name(c, "").split():
        case str(spelt), _:
            pass
        case None, ["GREEK", case, "LETTER", letter]:
            spelt = letter.lower() if case == "SMALL" else letter.title()
        case _:
            plain = unicodedata.normalize("NFKC", c)  # 1 for ₁
            spelt = plain if plain.isascii() else ascii(c)[1:-1]
    is_word = len(spelt) > 1 and spelt.isalpha()
    return spelt + " " * (is_word and error.object[end : end + 1].isalpha()), end


def spell_out_what_cannot_be_encoded() -> None:
    codecs.register_error("microbp", _spell)
    for stream in (sys.stdout, sys.stderr):
        # These are Python's own defaults. Any other handler is the user's choice.
        if (
            isinstance(stream, io.TextIOWrapper)
            and not stream.closed
            and stream.errors in ("strict", "surrogateescape", "backslashreplace")
            and not stream.encoding.lower().startswith("utf")
        ):
            stream.reconfigure(errors="microbp")
