"""A line as rows of plain text, with its matrices in brackets of several rows."""

import textwrap

from microbp.explain.brackets import Matrix
from microbp.explain.formulas import INFIX, Form, Formula, Line, Word
from microbp.support.blocks import ROUND, Block, beside, bracketed, fenced

WIDTH = 80


def _block(f: Formula) -> Block:
    if isinstance(f, Matrix):
        return bracketed([[x and x.shown for x in row] for row in f.rows])
    return beside(_pieces(f)) if f.tall else [str(f)]


def _pieces(f: Formula) -> list[Block]:
    """The formula in blocks, between which a line may break. Each starts with its operator."""
    if not isinstance(f, Form) or not (f.kind in INFIX or f.kind == "neg"):
        return [[str(f)] if isinstance(f, Form) else _block(f)]
    sign, pieces = "−" if f.kind == "neg" else INFIX[f.kind].text, []
    if f.tall and f.kind == "⊙":
        sign = f" {sign} "  # room for the two characters that spell it in ASCII
    for i, part in enumerate(f.parts):
        first, *rest = (
            [fenced(_block(part), ROUND)] if f.bracketed(i, part, True) else _pieces(part)
        )
        pieces += [beside([[sign], first]) if i or f.kind == "neg" else first, *rest]
    return pieces


def _sides(f: Formula) -> list[Formula]:
    """The sides of an equation, each but the first as a formula with nothing on its left."""
    if f.kind not in ("=", "←"):
        return [f]
    sides: list[Formula] = []
    for part in f.parts:
        first, *rest = _sides(part)
        sides += [Form(f.kind, Word(""), first) if sides else first, *rest]
    return sides


def text_rows(line: Line, width: int = WIDTH) -> list[str]:
    """The line within `width` where it can be. It breaks before an equals sign, or else a term.

    Symbols are kept off the rows of a matrix: spelt out, as δ is in ASCII, they would shift one.
    """
    if line.formula is None:
        return textwrap.wrap(line.note, width)
    first, *others = _sides(line.formula)
    margin = [" " * (len(str(first)) if len(str(first)) <= 4 else 3)]
    rows: list[list[Block]] = [[]]  # each is the blocks that stand side by side

    def fits(blocks: list[Block]) -> bool:
        return sum(len(block[0]) for block in rows[-1] + blocks) <= width

    for side in [first, *others]:
        pieces = _pieces(side)
        after_symbols = side.tall and all(len(block) == 1 for block in rows[-1])
        lone_name = len(rows[-1]) == 1 and (not side.tall or str(first).isascii())
        if rows[-1] and not lone_name and (after_symbols or not fits(pieces)):
            rows.append([margin])
        for i, piece in enumerate(pieces):
            if i and not fits([piece]):
                rows.append([margin, ["  "]])
            rows[-1].append(piece)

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
