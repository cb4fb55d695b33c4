"""A pass through fully connected layers, with the letters that a notation gives to whole layers."""

from collections.abc import Sequence

from microbp.explain.algebra.layers import find_layers
from microbp.explain.algebra.loss import Loss
from microbp.explain.algebra.rules import INDEX, OUTPUT, SUM, TARGET, activation
from microbp.explain.algebra.simplify import ONE, rebuilt
from microbp.explain.formulas import Form, Formula, Line, Word, call, joined, note
from microbp.explain.writing import Writer
from microbp.graph import Name, Node
from microbp.graph.names import HIDDEN_LETTERS
from microbp.support.text import listing

SAMPLE, SAMPLES, REST = Word("i"), Word("N"), Word("R")


class Network:
    """Layers count from 0, and the input is layer −1."""

    def __init__(self, write: Writer) -> None:
        self.write, self.graph, self.lecture = write, write.graph, write.lecture
        self.layers = find_layers(write)
        self.activations = [activation(write, layer) for layer in self.layers]
        self.loss = Loss(write, self.layers)
        self.last, self.samples = len(self.layers) - 1, self.loss.samples
        self.J = Word(write.notation.loss)
        self.trained = set(self.graph.weights)

    @property
    def shape(self) -> str:
        sizes = [len(self.layers[0].weights[0]), *(len(layer.weights) for layer in self.layers)]
        return "-".join(map(str, sizes))

    def index(self, l: int, nielsens: str = "j") -> str:
        """The letter that runs over a layer's units."""
        if not self.lecture:
            return nielsens
        if l in (-1, self.last):
            return "d" if l < 0 else "p"
        return HIDDEN_LETTERS[l] if l < len(HIDDEN_LETTERS) else f"h{l + 1}"

    def title(self, l: int) -> str:
        if not self.lecture:
            return f"Layer {l + 2}"
        return "Output layer" if l == self.last else f"Hidden layer {self.index(l)}"

    def word(self, letter: str, l: int, nielsens: str = "") -> Word:
        """δ_q in the lecture. In Nielsen δ^2 for the layer, or δ^2_j given that index."""
        return Word(Name(letter, self.index(l, nielsens), "" if self.lecture else str(l + 2)))

    def sum(self, l: int, nielsens: str = "") -> Word:
        return self.word(self.write.notation.sum, l, nielsens)

    def output(self, l: int, nielsens: str = "") -> Word:
        """A linear last layer has no output but its sum."""
        words = self.write.notation
        if l < 0:
            return self.word("x" if self.lecture else words.hidden, l, nielsens)
        if l < self.last:
            return self.word(words.hidden, l, nielsens)
        return self.word(words.sum if self.layers[l].is_linear else words.output, l, nielsens)

    def target(self, nielsens: str = "") -> Word:
        return Word(Name(self.write.notation.target, self.index(self.last, nielsens)))

    def weight(self, l: int, nielsens: str = "", letter: str = "w") -> Word:
        if self.lecture:
            return Word(Name(letter, self.index(l - 1) + self.index(l)))
        return self.word(letter, l, nielsens)

    def bias(self, l: int, nielsens: str = "") -> Word:
        if not self.layers[l].shares_bias:
            return self.word("b", l, nielsens)
        return Word(Name("b", str(l + 1))) if self.lecture else self.word("b", l)

    def slope(self, l: int, nielsens: str = "") -> Formula:
        """g′_q in the lecture. In Nielsen σ′(z), under the activation's own name if it has one."""
        if self.lecture:
            return self.word("g′", l)
        g = self.activations[l]
        name = str(g.value).removesuffix(f"({SUM})") if g and g.value.parts == (SUM,) else "g"
        return call(f"{name if name.isidentifier() else 'g'}′", self.sum(l, nielsens))

    def of_unit(self, f: Formula, l: int, sample: bool = False) -> Formula:
        """A formula in stand-ins, for any one unit of layer l, and if asked for one sample."""
        mark = of_sample if sample else lambda word: word
        words = {SUM: self.sum(l, "j"), OUTPUT: self.output(l, "j"), TARGET: self.target("j")}
        index = Word(self.index(l))

        def renamed(part: Formula) -> Formula:
            if isinstance(part, Form) and part.function == "softmax":  # of the whole layer
                whole = Word(words[OUTPUT].name._replace(sub=""))
                return Form("_", call("softmax", mark(whole)), index)
            if isinstance(part, Word) and part in words:
                return mark(words[part])
            return index if part is INDEX else rebuilt(part, map(renamed, part.parts))

        return renamed(f)

    def signed(self, f: Formula) -> Formula:
        """−f in the lecture, whose e and δ point downhill."""
        return Form("neg", f) if self.lecture else f

    def averaged(self, f: Formula) -> Formula:
        """(1/N)·f, if the loss is a mean."""
        return Form("*", Form("/", ONE, SAMPLES), f) if self.loss.mean else f

    def total(self, of_samples: Formula) -> Formula:
        return joined("+", [of_samples, REST] if self.loss.has_rest else [of_samples])

    def moved(self, parameters: Sequence[Node]) -> list[Node]:
        return [w for w in parameters if w in self.trained]

    def cautions(self) -> list[Line]:
        """What the letters alone would not tell."""
        write, output, texts = self.write, self.graph.output, []
        if str(write.name(output)) != str(self.J):
            texts.append(f"{self.J} stands for {write.name(output)}.")
        if self.loss.has_rest:
            texts.append(f"{REST} is the rest of {self.J}, which does not depend on the outputs.")
        placed = {w for layer in self.layers for w in (*layer.all_weights, *layer.bias_nodes)}
        if others := [write.name(w) for w in self.graph.weights if w not in placed]:
            texts.append(f"An update also moves {listing(others)}: name the weights to prevent it.")
        return list(map(note, texts))


def of_sample(word: Word) -> Word:
    return Word(word.name._replace(sup=f"{word.name.sup}({SAMPLE})"))


def change_in(word: Word) -> Word:
    return Word(word.name._replace(base=f"Δ{word.name.base}"))


def last_change_in(word: Word) -> Word:
    name = change_in(word).name
    return Word(name._replace(sub=f"{name.sub},last".lstrip(",")))
