"""Which leaves are weights. The first rule that says anything decides."""

import re
from collections.abc import Sequence, Set
from enum import Enum

from microbp.graph.node import Node


class Rule(Enum):
    """Each value ends the sentence "The update moves w and b, …"."""

    CHOSEN = "as asked"
    UPDATED = "which the script changes after backward()"
    DECLARED = 'which have role="weight"'
    NAMED = "going by their names"
    REST = "the leaves that are not known to be data"
    ALL = "all the leaves, as for a plain function"

    @property
    def is_known(self) -> bool:
        """Whether anything said that the leaves are weights, and not just variables."""
        return self not in (Rule.REST, Rule.ALL)


_CUSTOM = re.compile(
    r"((?P<weight>w|weights?|bias|biases|thetas?|θ)|(?P<b>b)|(?P<input>xs?|inputs?)"
    r"|(?P<target>ts?|ys?|targets?))(?![a-z])",
    re.IGNORECASE,
)


def customary_role(leaf: Node) -> str | None:
    """The role declared, or else what the last word of a label such as x_2 or net.w[0] suggests."""
    if leaf.role or leaf.label is None:
        return leaf.role
    words = re.findall(r"[^\W\d]\w*", str(leaf.label))
    match = _CUSTOM.match(words[-1]) if words else None
    return next(role for role, text in match.groupdict().items() if text) if match else None


def is_data(leaf: Node) -> bool:
    return customary_role(leaf) in ("input", "target")


def find_weights(
    leaves: Sequence[Node], chosen: Set[Node], updated: Set[Node], dropped: Set[Node]
) -> tuple[tuple[Node, ...], Rule]:
    for given, rule in ((chosen, Rule.CHOSEN), (updated, Rule.UPDATED)):
        if given:
            return tuple(leaf for leaf in leaves if leaf in given), rule
    if declared := tuple([leaf for leaf in leaves if leaf.role == "weight"]):
        return declared, Rule.DECLARED
    held = {leaf: customary_role(leaf) for leaf in leaves if leaf not in dropped}
    if "weight" in held.values():  # b alone says too little: think of a·b, or m·x + b
        return tuple(leaf for leaf in held if held[leaf] in ("weight", "b")), Rule.NAMED
    rest = (
        [leaf for leaf in held if held[leaf] not in ("input", "target")]
        or [leaf for leaf in held if not leaf.role]  # x and y are a function's variables
        or list(held)
    )
    return tuple(rest), Rule.ALL if len(rest) == len(leaves) else Rule.REST


def find_roles(leaves: Sequence[Node], weights: Sequence[Node], rule: Rule) -> dict[Node, str]:
    if rule is Rule.ALL:
        return {leaf: leaf.role or "leaf" for leaf in leaves}
    moved, roles = set(weights), {}
    for leaf in leaves:
        role = leaf.role or ("weight" if leaf in moved else customary_role(leaf) or "input")
        roles[leaf] = "weight" if role == "b" else role
    return roles
