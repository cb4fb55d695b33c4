"""One backward pass, frozen as plain data. Every view and check reads this, and no live `Value`."""

from microbp.graph.code.flow import MEASURE, Series, Transfer, norm
from microbp.graph.code.outline import Outline
from microbp.graph.code.scopes import Scope, Site
from microbp.graph.code.splitting import Part
from microbp.graph.contrast import Contrast
from microbp.graph.descent import Pass, Update, descend, replay, update
from microbp.graph.flows import Flow, Ledger
from microbp.graph.graph import Graph
from microbp.graph.names import LECTURE, NOTATIONS, Name, Names, notation_named
from microbp.graph.neurons import PRODUCTS, Unit, is_loss
from microbp.graph.node import Node
from microbp.graph.rival import Rival
from microbp.graph.samples import summands
from microbp.graph.values import Weights, as_given, exceeds, snapshot
from microbp.graph.words import Words

# fmt: off
__all__ = [
    "LECTURE", "MEASURE", "NOTATIONS", "PRODUCTS", "Contrast", "Flow", "Graph", "Ledger", "Name",
    "Names", "Node", "Outline", "Part", "Pass", "Rival", "Scope", "Series", "Site", "Transfer",
    "Unit", "Update", "Weights", "Words", "as_given", "descend", "exceeds", "is_loss", "norm",
    "notation_named", "replay", "snapshot", "summands", "update",
]
# fmt: on
