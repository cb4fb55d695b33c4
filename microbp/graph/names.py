"""A short, stable, unique name for each node, in the lecture's notation or in Nielsen's.

A label comes first. Then a neuron's nodes take the textbook's names, the output is J or C, and
the rest count up in forward order: v1, v2 for operations, and u1, u2 for leaves.
"""

import re
from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from microbp.graph.neurons import Unit, is_loss
from microbp.graph.node import Node
from microbp.support.text import printable

HIDDEN_LETTERS = "qrkmn"  # the lecture's q, then letters for deeper networks
_order = attrgetter("order")


class Notation(NamedTuple):
    name: str
    loss: str
    sign: int  # δ = sign · ∂loss/∂(weighted sum)
    sum: str
    hidden: str  # a hidden unit's output
    output: str
    target: str


LECTURE = Notation("lecture", "J", -1, "s", "y", "z", "t")
NIELSEN = Notation("nielsen", "C", +1, "z", "a", "a", "y")
NOTATIONS = {notation.name: notation for notation in (LECTURE, NIELSEN)}


def notation_named(name: str) -> Notation:
    if not isinstance(name, str) or name not in NOTATIONS:
        raise ValueError(f"notation is {' or '.join(map(repr, NOTATIONS))}, not {name!r}")
    return NOTATIONS[name]


class Name(NamedTuple):
    """A name such as w^2_13. `copy` tells apart nodes of one name: 0 if there is no other."""

    base: str
    sub: str = ""
    sup: str = ""
    copy: int = 0

    @property
    def raised(self) -> str:
        """The whole superscript, as it is typeset."""
        return f"{self.sup}({self.copy})" if self.copy else self.sup

    def __str__(self) -> str:
        text = f"{self.base}^{self.sup}" if self.sup else self.base
        text = f"{text}_{self.sub}" if self.sub else text
        return f"{text}#{self.copy}" if self.copy else text


class NoSuchNode(KeyError, ValueError):
    """A name that no node has: a failed look-up, and a user's mistake."""

    __str__ = ValueError.__str__  # KeyError would put the message in quotes


def _from_label(label: object) -> Name:
    """A label as typed. In w_ij, what follows the underscore is set as a subscript."""
    text = printable(label)
    match = re.fullmatch(r"([^\W\d_])_([A-Za-z0-9]+)", text)
    return Name(match[1], match[2]) if match else Name(text)


class Names:
    """`names[node]` is the node's `Name`, and `names.find(text)` is the way back."""

    def __init__(self, nodes: Sequence[Node], units: list[Unit], notation: Notation) -> None:
        self.nodes, self.notation = nodes, notation
        self._output_is_neuron = bool(units) and nodes[-1] is units[-1].y

        # The names that mean something. Several nodes may bear one.
        labels = {node.label for node in nodes} - {None, ""}
        typed = {label: _from_label(label) for label in labels}
        self._given = _textbook_names(nodes, units, notation)
        if labels:
            taken = set(map(str, typed.values()))
            self._given = {x: name for x, name in self._given.items() if str(name) not in taken}
            self._given.update((node, typed[node.label]) for node in nodes if node.label in typed)
        self._bearers: dict[Name, list[Node]] = defaultdict(list)
        for node in nodes:
            if node in self._given:
                self._bearers[self._given[node]].append(node)

        self._typed_copies: dict[str, list[int]] = defaultdict(list)  # taken by labels like h#2
        for name in typed.values():
            if match := re.fullmatch("(.*)#([1-9][0-9]{0,11})", name.base):
                insort(self._typed_copies[match[1]], int(match[2]))

        # The rest count up, under a letter that the user's labels have not taken.
        stems = {
            name.base.rstrip("0123456789") for name in typed.values() if name.base[-1].isdigit()
        }
        rest = [node for node in nodes if node not in self._given]
        self._counted: dict[bool, tuple[str, list[Node]]] = {}
        for letter, is_leaf in (("v", False), ("u", True)):
            while letter in stems:
                letter += letter[0]
            self._counted[is_leaf] = letter, [x for x in rest if (x.op is None) == is_leaf]

    def __getitem__(self, node: Node) -> Name:
        if (name := self._given.get(node)) is None:
            letter, counted = self._counted[node.op is None]
            return Name(f"{letter}{bisect_left(counted, node.order, key=_order) + 1}")
        bearers = self._bearers[name]
        if len(bearers) == 1 or (node is self.nodes[-1] and not self._output_is_neuron):
            return name
        copy = bisect_left(bearers, node.order, key=_order) + 1
        for taken in self._typed_copies.get(str(name), ()):
            if taken <= copy:
                copy += 1
        return Name(name.base, name.sub, name.sup, copy)

    def is_meaningful(self, node: Node) -> bool:
        """Whether the name says something, rather than only counting."""
        return node in self._given

    def of_unit(self, letter: str, unit: Unit) -> Name:
        """A letter with the unit's indices, such as e_q1. A labelled sum lends its label."""
        s = self[unit.s]
        if unit.s.label not in (None, ""):
            return Name(letter, str(_from_label(unit.s.label)), copy=s.copy)
        return s._replace(base=letter)

    def find(self, text: str) -> Node:
        """The node of this name. Underscores, carets and case may be left out if that is clear."""
        text = printable(text)
        if text in self._by_text:
            return self._by_text[text]
        for letter, counted in self._counted.values():
            match = re.fullmatch(f"{letter}([1-9][0-9]{{0,11}})", text)
            if match and int(match[1]) <= len(counted):
                return counted[int(match[1]) - 1]

        def loose(name: str) -> str:
            return re.sub("[_^ ]", "", name).casefold()

        near = [name for name in self._by_text if loose(name) == loose(text)]
        if len(near) == 1:
            return self._by_text[near[0]]
        from difflib import get_close_matches

        near = near or [name for name in self._by_text if name.startswith(text)]
        if near := near or get_close_matches(text, list(self._by_text)[-2000:]):
            raise NoSuchNode(f"no node is named '{text}': did you mean {', '.join(near[:6])}?")
        some = ", ".join(str(self[node]) for node in self.nodes[:-7:-1])
        raise NoSuchNode(f"no node is named '{text}': the names begin {some}")

    @cached_property
    def _by_text(self) -> dict[str, Node]:
        return {str(self[node]): node for node in self._given}


def _textbook_names(nodes: Sequence[Node], units: list[Unit], words: Notation) -> dict[Node, Name]:
    firsts = [unit for unit in units if not unit.firing]
    widths: Counter[int] = Counter()
    for unit in firsts:
        width = getattr(unit.s.place, "width", 0)
        widths[unit.layer] = max(widths[unit.layer], unit.index + 1, width)
    wide = max([*widths.values(), *(len(unit.inputs) for unit in firsts)], default=0) > 9
    lecture = words is LECTURE

    def index(unit: Unit) -> str:
        """The lecture's index of a unit: q2, or p alone in its layer."""
        if not unit.is_output and unit.layer >= len(HIDDEN_LETTERS):
            return f"h{unit.layer + 1}.{unit.index + 1}"
        letter = "p" if unit.is_output else HIDDEN_LETTERS[unit.layer]
        return f"{letter}{unit.index + 1}" if widths[unit.layer] > 1 else letter

    def indexed(letter: str, unit: Unit) -> Name:
        if lecture:
            return Name(letter, index(unit))
        return Name(letter, str(unit.index + 1), str(unit.layer + 2))  # the input is layer 1

    names: dict[Node, Name] = {}
    makers = {unit.y: unit for unit in units}
    y_and_s = {
        u.key: (indexed(words.output if u.is_output else words.hidden, u), indexed(words.sum, u))
        for u in firsts
    }
    for unit in units:
        names[unit.y], names[unit.s] = y_and_s[unit.key]
        if unit.firing and all(map(names.__contains__, unit.inputs)):
            continue  # an earlier firing has named the weights, and another unit the inputs
        if unit.bias is not None:
            names.setdefault(unit.bias, indexed("b", unit))
        to, row = index(unit), indexed("w", unit)
        for k, (w, x) in enumerate(zip(unit.weights, unit.inputs, strict=True), 1):
            source = index(makers[x]) if x in makers else f"d{k}" if len(unit.inputs) > 1 else "d"
            if x not in names and type(x) is not float and x.op is None:
                names[x] = Name("x", source if lecture else str(k))
            if w not in names and lecture:
                names[w] = Name("w", source + to)
            elif w not in names:
                names[w] = Name("w", f"{row.sub},{k}" if wide else f"{row.sub}{k}", row.sup)

    letters = {"weight": Name("w"), "input": Name("x"), "target": Name(words.target)}
    for node in reversed(nodes):  # so that a loss names its targets before their role does
        if node.op is None:
            if node.role and node not in names:
                names[node] = letters[node.role]
        elif node.op.lists and is_loss(node):
            names[node] = Name(words.loss)  # one sample's
            outputs, targets = node.op.split(node.operands)
            for j, (z, t) in enumerate(zip(outputs, targets, strict=True), 1):
                if type(t) is not float and t.op is None:
                    sub = str(j) if len(targets) > 1 else ""
                    sub = names[z].sub if z in makers and makers[z].is_output else sub
                    names.setdefault(t, Name(words.target, sub))
    if nodes[-1].op is not None:
        names.setdefault(nodes[-1], Name(words.loss))
    return names
