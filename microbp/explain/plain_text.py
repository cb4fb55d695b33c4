"""A line as rows of plain text, with its matrices in brackets of several rows."""

import re
import textwrap
from typing import NamedTuple

from microbp.explain.brackets import Matrix
from microbp.explain.formulas import INFIX, Form, Formula, Line, Word
from microbp.support.blocks import ROUND, WIDTH, Block, beside, bracketed, fenced


class _Piece(NamedTuple):
    """A line may break before a piece's sign."""

    sign: str
    block: Block

    @property
    def signed(self) -> Block:
        return beside([[self.sign], self.block])


def _pieces(f: Formula, room: int) -> list[_Piece]:
    """A part that has no matrix stays whole if there is `room` for it."""
    if isinstance(f, Matrix):
        return [_Piece("", bracketed([[x.shown if x else None for x in row] for row in f.rows]))]
    if not isinstance(f, Form) or (not f.tall and len(str(f)) <= room):
        return [_Piece("", [str(f)])]
    if f.kind not in INFIX and f.kind != "neg":
        return [_Piece("", [text]) for text in re.split("(?= [+−] )|(?<=,)(?= )|(?=·)", str(f))]
    sign, pieces = "−" if f.kind == "neg" else INFIX[f.kind].text, list[_Piece]()
    if f.tall and f.kind == "⊙":
        sign = f" {sign} "  # room for the two characters that spell it in ASCII
    for i, part in enumerate(f.parts):
        inner = _pieces(part, room)
        if f.bracketed(i, part, True) and part.tall:
            inner = [_Piece("", fenced(beside([piece.signed for piece in inner]), ROUND))]
        elif f.bracketed(i, part, True):
            inner[0] = _Piece("(", inner[0].signed)
            inner[-1] = inner[-1]._replace(block=beside([inner[-1].block, [")"]]))
        first = _Piece(sign if i or f.kind == "neg" else "", inner[0].signed)
        if i and f.kind == "*" and part.tall:  # a factor stays with its matrix
            factor = pieces.pop()
            first = factor._replace(block=beside([factor.block, first.signed]))
        pieces += [first, *inner[1:]]
    return pieces


def _sides(f: Formula) -> list[Formula]:
    """The sides of an equation, each but the first as a formula with nothing on its left."""
    if f.kind not in ("=", "←", "+="):
        return [f]
    sides: list[Formula] = []
    for part in f.parts:
        first, *rest = _sides(part)
        sides += [Form(f.kind, Word(""), first) if sides else first, *rest]
    return sides


def _rows(formula: Formula, width: int) -> list[list[Block]]:
    """Symbols are kept off a matrix's rows: spelt out, as δ is in ASCII, they would shift one."""
    first, *others = _sides(formula)
    margin = [" " * (len(str(first)) if len(str(first)) <= 4 else 3)]
    rows: list[list[Block]] = [[]]  # each is the blocks that stand side by side

    def fits(pieces: list[_Piece]) -> bool:
        return sum(len(block[0]) for block in rows[-1] + [x.signed for x in pieces]) <= width

    for side in [first, *others]:
        pieces = _pieces(side, width - 12)
        after_symbols = side.tall and all(len(block) == 1 for block in rows[-1])
        lone_name = len(rows[-1]) == 1 and (not side.tall or str(first).isascii())
        if rows[-1] and not lone_name and (after_symbols or not fits(pieces)):
            rows.append([margin])
        for i, piece in enumerate(pieces):
            if i and not fits([piece]) and len(rows[-1]) > 1:
                rows.append([margin, ["  "]])
                piece = piece._replace(sign=" × " if piece.sign == " " else piece.sign)
            rows[-1].append(piece.signed)
    return rows


def text_rows(line: Line, width: int = WIDTH) -> list[str]:
    """The line within `width` where it can be. It breaks before an equals sign, or else a term."""
    if line.formula is None:
        return textwrap.wrap(line.note, width)
    rows = _rows(line.formula, width)
    if line.formula.kind == "," and line.formula.tall:
        equations = [_rows(part, width) for part in line.formula.parts]
        abreast = [block for each in equations for row in each for block in (["    "], *row)][1:]
        fits = sum(len(block[0]) for block in abreast) <= width
        rows = [abreast] if fits else [row for each in equations for row in each]
    blocks = [[row.rstrip() for row in beside(row)] for row in rows]
    remark = f"({line.note})"
    if line.note:
        target = blocks[0] if line.formula.tall else blocks[-1]
        middle = (len(target) - 1) // 2
        if len(target[middle]) + 2 + len(remark) <= width:
            target[middle] += "  " + remark
        else:
            blocks.append(
                textwrap.wrap(remark, width, initial_indent="    ", subsequent_indent="     ")
            )
    return [row for block in blocks for row in block]
