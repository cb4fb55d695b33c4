"""A short, stable, unique name for each node, in the lecture's notation or in Nielsen's.

A label comes first. Then a neuron's nodes take the textbook's names, the output is J or C, and
the rest count up in forward order: v1, v2 for operations, and u1, u2 for leaves.
"""

from __future__ import annotations

import re
from bisect import bisect_left, insort
from collections import Counter, defaultdict
from functools import cached_property
from typing import NamedTuple

from microbp.backward import age
from microbp.explain.formulas import Form, Name
from microbp.graph.neurons import Unit, is_loss
from microbp.support.text import printable
from microbp.value import Value

HIDDEN_LETTERS = "qrkmn"  # the lecture's q, then letters for deeper networks


class Notation(NamedTuple):
    name: str
    loss: str
    sign: int  # δ = sign · ∂loss/∂(weighted sum)
    sum: str
    hidden: str  # a hidden unit's output
    output: str
    target: str
    activation: str


LECTURE = Notation("lecture", "J", -1, "s", "y", "z", "t", "g")
NIELSEN = Notation("nielsen", "C", +1, "z", "a", "a", "y", "σ")
NOTATIONS = {notation.name: notation for notation in (LECTURE, NIELSEN)}


def notation_named(name: str) -> Notation:
    if not isinstance(name, str) or name not in NOTATIONS:
        raise ValueError(f"notation is {' or '.join(map(repr, NOTATIONS))}, not {name!r}")
    return NOTATIONS[name]


class NoSuchNode(KeyError, ValueError):
    """A name that no node has: a failed look-up, and a user's mistake."""

    __str__ = ValueError.__str__  # KeyError would put the message in quotes


def _label(label: object) -> Name:
    """A label as typed. In w_ij, what follows the underscore is set as a subscript."""
    text = printable(label)
    match = re.fullmatch(r"([^\W\d_])_([A-Za-z0-9]+)", text)
    return Name(*match.groups()) if match else Name(text)  # type: ignore[arg-type]


def _labelled(node: Value) -> bool:
    return node.label is not None and node.label != ""


class Names:
    """`names[node]` is the node's `Name`, and `names.find(text)` is the way back."""

    def __init__(self, nodes: list[Value], units: list[Unit], notation: Notation) -> None:
        self.nodes, self.units, self.notation = nodes, units, notation
        self._widths: Counter[int] = Counter()
        firsts = [unit for unit in units if not unit.sample]
        for unit in firsts:
            width = getattr(unit.s.place, "width", 0)
            self._widths[unit.layer] = max(self._widths[unit.layer], unit.unit + 1, width)
        self._wide = max([*self._widths.values(), *(len(u.inputs) for u in firsts), 0]) > 9

    def __getitem__(self, node: Value) -> Name:
        if (name := self._given.get(node)) is not None:
            copy = self._copy(node, str(name))
            return Name(name.base, name.sub, name.sup, copy) if copy else name
        letter, unnamed = self._unnamed[node.op is None]
        return Name(f"{letter}{bisect_left(unnamed, node.order, key=age) + 1}")

    def given(self, node: Value) -> bool:
        """Whether the name means something, rather than only counting."""
        return node in self._given

    def gradient(self, node: Value) -> Form:
        return Form("d", self[self.nodes[-1]], self[node])

    def of_unit(self, letter: str, unit: Unit) -> Name:
        """A letter with the unit's indices, such as e_q1. A labelled sum lends its label."""
        s = self[unit.s]
        if _labelled(unit.s):
            return Name(letter, str(_label(unit.s.label)), copy=s.copy)
        return Name(letter, s.sub, s.sup, s.copy)

    def delta(self, unit: Unit) -> Name:
        return self.of_unit("δ", unit)

    def find(self, text: str) -> Value:
        """The node of this name. Underscores, carets and case may be left out if that is clear."""
        text = printable(text)
        if text in self._by_text:
            return self._by_text[text]
        for letter, unnamed in self._unnamed:
            match = re.fullmatch(f"{letter}([1-9][0-9]{{0,11}})", text)
            if match and int(match[1]) <= len(unnamed):
                return unnamed[int(match[1]) - 1]

        def loose(name: str) -> str:
            return re.sub("[_^ ]", "", name).casefold()

        near = [name for name in self._by_text if loose(name) == loose(text)]
        if len(near) == 1:
            return self._by_text[near[0]]
        from difflib import get_close_matches

        near = near or [name for name in self._by_text if name.startswith(text)]
        near = near or get_close_matches(text, list(self._by_text)[-2000:])
        some = near or [str(self[node]) for node in self.nodes[:-7:-1]]
        lead = "did you mean" if near else "the names begin"
        raise NoSuchNode(
            f"no node is named '{text}': {lead} {', '.join(some[:6])}{'?' * bool(near)}"
        )

    @cached_property
    def _by_text(self) -> dict[str, Value]:
        return {str(self[node]): node for node in self._given}

    @cached_property
    def _unnamed(self) -> list[tuple[str, list[Value]]]:
        """The letter and the nodes that count up: operations, then leaves."""
        rest = [node for node in self.nodes if node not in self._given]
        stems = {text.rstrip("0123456789") for text in self._bearers if text[-1].isdigit()}
        counted = []
        for letter, leaves in (("v", False), ("u", True)):
            while letter in stems:  # the user has a v1 already
                letter += letter[0]
            counted.append((letter, [node for node in rest if (node.op is None) == leaves]))
        return counted

    @cached_property
    def _given(self) -> dict[Value, Name]:
        """The names that come from labels and from the textbook. Several nodes may share one."""
        output = self.nodes[-1]
        labels = {node: _label(node.label) for node in self.nodes if node.label is not None}
        labels = {node: name for node, name in labels.items() if name.base}
        typed = set(map(str, labels.values()))
        names = self._textbook()
        if output.op is not None:
            names.setdefault(output, Name(self.notation.loss))
        if typed:
            names = {node: name for node, name in names.items() if str(name) not in typed}
        names.update(labels)
        return names

    @cached_property
    def _bearers(self) -> dict[str, list[Value]]:
        """The nodes that have each name, oldest first."""
        by_name: dict[int, list[Value]] = defaultdict(list)
        for node, name in self._given.items():
            by_name[id(name)].append(node)
        bearers: dict[str, list[Value]] = defaultdict(list)
        for nodes in by_name.values():
            bearers[str(self._given[nodes[0]])] += nodes
        return {text: sorted(nodes, key=age) for text, nodes in bearers.items()}

    @cached_property
    def _typed_copies(self) -> dict[str, list[int]]:
        """For each name, the copy numbers that labels such as "h#2" have taken."""
        taken: dict[str, list[int]] = defaultdict(list)
        for text in self._bearers:
            if match := re.fullmatch("(.*)#([1-9][0-9]{0,11})", text):
                insort(taken[match[1]], int(match[2]))
        return taken

    def _copy(self, node: Value, text: str) -> int:
        """Which of the nodes of one name this is, from 1; or 0 if it needs no number."""
        bearers = self._bearers[text]
        if len(bearers) == 1 or (node is self.nodes[-1] and not self._fires(node)):
            return 0
        copy = bisect_left(bearers, node.order, key=age) + 1
        for taken in self._typed_copies.get(text, ()):
            copy += taken <= copy
        return copy

    def _fires(self, node: Value) -> bool:
        return bool(self.units) and node is self.units[-1].y

    def _index(self, unit: Unit) -> str:
        """The lecture's index of a unit: q2, or p alone in its layer."""
        if unit.is_output or unit.layer < len(HIDDEN_LETTERS):
            letter = "p" if unit.is_output else HIDDEN_LETTERS[unit.layer]
            return letter + str(unit.unit + 1) * (self._widths[unit.layer] > 1)
        return f"h{unit.layer + 1}.{unit.unit + 1}"

    def _of(self, letter: str, unit: Unit) -> Name:
        if self.notation is LECTURE:
            return Name(letter, self._index(unit))
        return Name(letter, str(unit.unit + 1), str(unit.layer + 2))  # the input is layer 1

    def _textbook(self) -> dict[Value, Name]:
        words, lecture = self.notation, self.notation is LECTURE
        names: dict[Value, Name] = {}
        makers = {unit.y: unit for unit in self.units}
        seats: dict[tuple[int, int], tuple[Name, Name]] = {}  # every sample shares these
        for unit in self.units:
            if (seat := (unit.layer, unit.unit)) not in seats:
                letter = words.output if unit.is_output else words.hidden
                seats[seat] = self._of(letter, unit), self._of(words.sum, unit)
            names[unit.y], names[unit.s] = seats[seat]
            if unit.bias is not None and unit.bias not in names:
                names[unit.bias] = self._of("b", unit)
            if unit.sample and all(map(names.__contains__, unit.inputs)):
                continue  # an earlier sample has named the weights, and another unit the inputs
            to, many = self._index(unit), len(unit.inputs) > 1
            for k, (w, x) in enumerate(zip(unit.weights, unit.inputs, strict=True), 1):
                if w in names and x in names:
                    continue
                origin = self._index(makers[x]) if x in makers else f"d{k}" if many else "d"
                if isinstance(x, Value) and x.op is None and x not in names:
                    names[x] = Name("x", origin if lecture else str(k))
                if w not in names and lecture:
                    names[w] = Name("w", origin + to)
                elif w not in names:
                    names[w] = self._of("w", unit)
                    names[w].sub += f"{',' * self._wide}{k}"

        for node in filter(is_loss, self.nodes):
            names[node] = Name(words.loss)  # one sample's
            outputs, targets = node.op.split(node.operands)  # type: ignore[union-attr]
            for j, (z, t) in enumerate(zip(outputs, targets, strict=True), 1):
                if isinstance(t, Value) and t.op is None:
                    known = z in makers and makers[z].is_output
                    index = self._of("", makers[z]).sub if known else str(j) * (len(targets) > 1)
                    names.setdefault(t, Name(words.target, index))
        letters = {"weight": "w", "input": "x", "target": words.target}
        for node in self.nodes:
            if node.role and node not in names:
                names[node] = Name(letters[node.role])
        return names
