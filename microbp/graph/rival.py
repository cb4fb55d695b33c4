"""Another backward pass over the same graph, which the views set beside the right one."""

from collections.abc import Mapping
from typing import NamedTuple

from microbp.graph.node import Node


class Rival(NamedTuple):
    name: str  # whose pass it is: "yours", or a slip's id
    grads: Mapping[Node, float]  # for the nodes where it is known
