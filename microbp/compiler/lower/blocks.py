"""Finds the matrices in a trace: weighted sums that share their inputs, and tables under `take`."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from microbp.compiler.lower.scalars import Scalar
from microbp.compiler.lower.sums import Sum
from microbp.compiler.trace.listing import Operation, Ref
from microbp.nn.lookup import TAKE

Refs = tuple[Ref, ...]


@dataclass(eq=False)
class Affine:
    """The map x ↦ W·x + b. W has a row for each unit, and both index the shared numbers.

    If it `looks_up`, x is one-hot and is given by its index, so W·x is a column of W.
    """

    W: tuple[tuple[int, ...], ...]
    b: tuple[int | None, ...]
    looks_up: bool
    uses: int = 0  # the blocks that apply it


@dataclass(eq=False)
class Block:
    """One application of an affine map, as at one position of a sequence or of an image."""

    affine: Affine
    inputs: Refs
    oldest: Ref  # of its sums
    x: list[Scalar] = field(default_factory=list)
    s: list[Scalar] = field(default_factory=list)
    delta: list[Any] = field(default_factory=list)  # ∂J/∂s; empty if no gradient arrives


class BlockUnit(NamedTuple):
    """A sum that a block computes, all but its `other_terms`."""

    block: Block
    position: int
    other_terms: Refs


class _Unit(NamedTuple):
    ref: Ref
    weights: int  # which of the distinct rows of weights
    bias: int | None
    other_terms: Refs


def find_blocks(
    nodes: dict[Ref, Operation | Sum], shared: range, dense: bool
) -> dict[Ref, BlockUnit]:
    """Each node that a block computes. Without `dense`, only `take` makes blocks."""
    rows: dict[tuple[Refs, bool], int] = {}
    units: dict[Refs, list[_Unit]] = defaultdict(list)  # by their inputs
    sums = {ref: node for ref, node in nodes.items() if dense and isinstance(node, Sum)}
    factors = {ref: _weights_and_inputs(node, shared) for ref, node in sums.items()}
    applied_to_samples = {pair[0] for pair in factors.values() if pair}
    for ref, node in nodes.items():
        if isinstance(node, Operation):
            if node.op is TAKE:
                row = rows.setdefault((node.operands[:-1], True), len(rows))
                units[node.operands[-1:]].append(_Unit(ref, row, None, ()))
        elif dense and (pair := factors[ref] or _known_weights(node, applied_to_samples)):
            row = rows.setdefault((pair[0], False), len(rows))
            units[pair[1]].append(_Unit(ref, row, *_bias_and_others(node.terms, shared)))

    # Rows belong to one matrix if they are applied to all the same inputs. So a recurrent cell and
    # the layer that reads it stay apart, since the last state goes to only one of them.
    applied: list[list[int]] = [[] for _ in rows]
    for i, some in enumerate(units.values()):
        for unit in some:
            applied[unit.weights].append(i)
    matrices: dict[tuple[int, ...], int] = {}
    matrix_of = [matrices.setdefault(tuple(inputs), len(matrices)) for inputs in applied]

    distinct = list(rows)
    found: dict[Ref, BlockUnit] = {}
    affines: dict[object, Affine] = {}
    for inputs, some in units.items():
        by_matrix = defaultdict(list)
        for unit in some:
            by_matrix[matrix_of[unit.weights]].append(unit)
        for members in by_matrix.values():
            refs, which, b, others = zip(*members, strict=True)
            if (which, b) not in affines:
                W = tuple(tuple([w - shared.start for w in distinct[row][0]]) for row in which)
                affines[which, b] = Affine(W, b, looks_up=distinct[which[0]][1])
            block = Block(affines[which, b], inputs, oldest=refs[0])
            block.affine.uses += 1
            found.update((ref, BlockUnit(block, i, others[i])) for i, ref in enumerate(refs))
    return found


def _weights_and_inputs(node: Sum, shared: range) -> tuple[Refs, Refs] | None:
    for ws, xs in ((node.left, node.right), (node.right, node.left)):
        if ws and min(ws) in shared and min(xs) not in shared:  # shared numbers come last
            return ws, xs
    return None


def _known_weights(node: Sum, known: set[Refs]) -> tuple[Refs, Refs] | None:
    """Where both sides are the same for all samples, as with a recurrent network's first state."""
    if node.left in known:
        return node.left, node.right
    return (node.right, node.left) if node.right in known else None


def _bias_and_others(terms: Refs, shared: range) -> tuple[int | None, Refs]:
    others = list(terms)
    if not (biases := [term for term in terms if term in shared]):
        return None, terms
    others.remove(bias := min(biases))  # a trained weight, if there is one
    return bias - shared.start, tuple(others)
