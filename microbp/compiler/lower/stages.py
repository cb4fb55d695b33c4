"""Lets a block wait for the others that apply its matrix, so that one product serves them all.

A recurrent network's output layer could run after each step, but nothing needs it until the end.
"""

from collections import defaultdict

from microbp.compiler.lower.blocks import Affine, Block, BlockUnit
from microbp.compiler.lower.sums import Sum
from microbp.compiler.trace.listing import Operation, Ref


def common_stages(
    nodes: dict[Ref, Operation | Sum], units: dict[Ref, BlockUnit]
) -> dict[Affine, int]:
    """For each affine map, a stage in which all its blocks can run and hold up nothing, if any."""
    if all(unit.block.affine.uses == 1 for unit in units.values()):
        return {}
    earliest, following = _earliest(nodes, units), _following(nodes, units)
    last = max(earliest.values())
    start: dict[Affine, int] = defaultdict(int)
    end: dict[Affine, int] = defaultdict(lambda: last)
    for block, stage in earliest.items():
        start[block.affine] = max(start[block.affine], stage)
        end[block.affine] = min(end[block.affine], last - following[block])
    return {affine: stage for affine, stage in start.items() if stage <= end[affine]}


def _earliest(nodes: dict[Ref, Operation | Sum], units: dict[Ref, BlockUnit]) -> dict[Block, int]:
    """The most blocks on any way to each block, itself included."""
    of_node: dict[Ref, int] = defaultdict(int)
    of_block: dict[Block, int] = {}
    stage = of_node.__getitem__
    for ref, node in nodes.items():
        if (unit := units.get(ref)) is None:
            of_node[ref] = max(map(stage, node.operands), default=0)
            continue
        if unit.block not in of_block:
            of_block[unit.block] = 1 + max(map(stage, unit.block.inputs))
        of_node[ref] = max([of_block[unit.block], *map(stage, unit.other_terms)])
    return of_block


def _following(nodes: dict[Ref, Operation | Sum], units: dict[Ref, BlockUnit]) -> dict[Block, int]:
    """The most blocks on any way from each block to the outputs."""
    of_node: dict[Ref, int] = defaultdict(int)
    of_block: dict[Block, int] = defaultdict(int)

    def lead_to(refs: tuple[Ref, ...], count: int) -> None:
        for ref in refs if count else ():
            of_node[ref] = max(of_node[ref], count)

    for ref, node in reversed(nodes.items()):
        if (unit := units.get(ref)) is None:
            lead_to(node.operands, of_node[ref])
            continue
        lead_to(unit.other_terms, of_node[ref])
        of_block[unit.block] = max(of_block[unit.block], of_node[ref])
        if ref == unit.block.oldest:
            lead_to(unit.block.inputs, of_block[unit.block] + 1)
    return of_block
