"""Which views a page holds, and a deck of slides for each, in both notations."""

from collections.abc import Sequence
from typing import Any

from microbp.explain import VIEWS, Frame, Writer, note
from microbp.graph import NOTATIONS, Graph, Pass, exceeds
from viz.diagram.code_view import suits_code
from viz.diagram.folding import fold as folded
from viz.diagram.graph_view import GraphView
from viz.diagram.network_view import NetworkView
from viz.diagram.wiring import Wiring
from viz.diagram.wording import cautions, short
from viz.page import markup
from viz.page.code_decks import code_slides
from viz.page.data import PageData, Slide, slide
from viz.page.graph_scenery import GraphScenery
from viz.page.network_scenery import network_map, network_scenery
from viz.page.questions import Questions
from viz.page.timeline import Scenery, Timeline

# Each limit is for all the passes together.
MAX_STEPS, MAX_EDGES = 1000, 500_000  # of the nodes view
MAX_SLIDES = 3000  # of any view
MOST_LEAVES = 400  # with their paths
MOST_EDGES_FOR_SLIPS = 600
MOST_EDGES_OPENED = 2000  # for neurons to open into their nodes, and for paths after an update

Frames = dict[str, list[list[Frame]]]  # for each notation, those of each pass


def within(passes: Sequence[Pass], edges: int) -> bool:
    n = len(passes)
    return not any(exceeds(each.graph, MAX_STEPS // n, edges // n) for each in passes)


class Decks:
    def __init__(
        self, passes: Sequence[Pass], direction: str | None, fold: str, digits: int, every: bool
    ) -> None:
        self.passes, self.direction, self.fold, self.digits = passes, direction, fold, digits
        self.every, self.data = every, PageData()
        self.writers = {n: [Writer(p.graph, n, digits) for p in passes] for n in NOTATIONS}
        self.opens = within(passes, MOST_EDGES_OPENED)
        run_slips = within(passes, MOST_EDGES_FOR_SLIPS)
        self.questions = [Questions(p, run_slips) for p in passes]
        self._cards: dict[tuple[str, int], tuple[Scenery, Timeline, int]] = {}

    def page(self, view: str | None, notation: str, after: Graph | None) -> dict[str, Any]:
        """The page opens on `view`, and holds each other view that suits the graph. `after` is the
        pass that follows the last update, if the passes are all of one graph."""
        graph, small = self.passes[0].graph, within(self.passes, MAX_EDGES)
        if view is None:
            by_code = self.fold == "code" or (not small and graph.has_lines)
            view = "code" if by_code or (self.fold == "auto" and suits_code(graph)) else "nodes"
        if view == "nodes" and not small:
            raise ValueError(
                f"a page holds at most {MAX_STEPS:,} steps and {MAX_EDGES:,} edges of single "
                "nodes, and this has more: pass one sample's loss or an inner node, ask for fewer "
                "updates, choose another view, or draw it, which folds it"
            )
        for name in VIEWS if small else [view]:
            try:
                slides = self._code(name == view) if name == "code" else self._slides(name, after)
            except ValueError:  # the view does not suit this graph
                if name == view:
                    raise
                continue
            for each, deck in slides.items():
                deck[0]["html"] += self._preface(name, each, deck, small)
            self.data.views[name] = {n: self.data.add_deck(deck) for n, deck in slides.items()}
        title = f"Backpropagation from {short(graph.name(graph.output, notation))}"
        return self.data.whole(title, view, notation)

    def _preface(self, view: str, notation: str, deck: list[Slide], small: bool) -> str:
        notes = [] if view == "symbols" else cautions(self.passes[0].graph, notation)
        if not small:
            notes.append("This graph is too large for the page to hold its other views.")
        keys = "Step with the arrow keys or a clicker."
        if view == "nodes":
            keys += " Click an input or a weight to see its paths."
        if any("inside" in each for each in deck):
            keys += " Enter steps into a card, and Escape steps out."
        unsaid = [
            note(text) for text in notes if markup.paragraph(note(text)) not in deck[0]["html"]
        ]
        return (
            markup.sections(unsaid)
            + f'<section class="aside screen">{markup.paragraph(note(keys))}</section>'
        )

    def _code(self, opening: bool) -> dict[str, list[Slide]]:
        """It gets less room where the page opens on another view."""
        share = (1 if opening else 0.15) / len(self.passes)
        return {
            notation: [
                each | {"pass": k}
                for k, (write, this) in enumerate(zip(writers, self.passes, strict=True))
                for each in code_slides(self.data, write, this.update, self.direction, share)
            ]
            for notation, writers in self.writers.items()
        }

    def _frames(self, view: str) -> Frames:
        passes = self.passes[:1] if view == "symbols" else self.passes  # which has no numbers
        frames: Frames = {}
        for notation, writers in self.writers.items():
            lazy = [VIEWS[view](w, p.update, self.every) for w, p in zip(writers, passes)]
            if sum(map(len, lazy)) > MAX_SLIDES:
                raise ValueError(f"a page holds at most {MAX_SLIDES:,} slides of a view, and this "
                                 "has more: take fewer samples or updates")  # fmt: skip
            frames[notation] = list(map(list, lazy))
        return frames

    def _slides(self, view: str, after: Graph | None) -> dict[str, list[Slide]]:
        frames = self._frames(view)
        decks: dict[str, list[Slide]] = {notation: [] for notation in NOTATIONS}
        for k in range(len(frames["lecture"])):
            times = {n: Timeline(self.passes[k], frames[n][k], len(decks[n])) for n in NOTATIONS}
            for notation, scenery in self._sceneries(view, times).items():
                picture = self.data.add_picture(scenery) if scenery else None
                if view == "nodes" and scenery and picture is not None:
                    self._cards[notation, k] = scenery, times[notation], picture
                write, deck = self.writers[notation][k], decks[notation]
                for frame in frames[notation][k]:
                    more = {"pass": k, "at": len(deck), "picture": picture}
                    questions = self.questions[k].of(frame, notation)
                    deck.append(slide(frame, write, scenery, questions=questions, **more))
                    if questions:
                        deck[-1]["given"] = self.questions[k].given(frame, write)
                    if frame.inside and self.opens:
                        deck[-1] |= self._inside(frame.inside(), notation, k)
        if view == "nodes":
            self._link_passes(decks, after)
        return decks

    def _sceneries(self, view: str, times: dict[str, Timeline]) -> dict[str, Scenery | None]:
        graph, direction = times["lecture"].graph, self.direction or "LR"
        if view == "nodes":
            fold = "auto" if self.fold == "code" else self.fold
            cards = GraphScenery(GraphView(folded(Wiring(graph), fold), self.digits))
            return {**cards.in_each_notation(times, direction, MOST_LEAVES // len(self.passes))}
        if not graph.neurons:
            return dict.fromkeys(NOTATIONS)
        bare = view != "neurons"
        networks = {n: NetworkView(None, graph, n, self.digits, bare) for n in NOTATIONS}
        return {
            n: network_map(network) if bare else network_scenery(network, times[n], direction)
            for n, network in networks.items()
        }

    def _inside(self, frames: Sequence[Frame], notation: str, k: int) -> dict[str, int]:
        """A neuron's own nodes, beside the cards of the nodes view as they stand at those steps."""
        if (notation, k) not in self._cards or not frames:
            return {}
        (scenery, time, picture), slides = self._cards[notation, k], []
        for frame in frames:
            at = time.step(frame.phase, frame.nodes[0]) if frame.nodes else time.finished
            slides.append(slide(frame, self.writers[notation][k], scenery, picture=picture, at=at))
        return {"inside": self.data.add_deck(slides)}

    def _link_passes(self, decks: dict[str, list[Slide]], after: Graph | None) -> None:
        """Once a picture shows the new loss, a leaf's paths are those of the next pass, or none."""
        pictures = {key: picture for key, (_, _, picture) in self._cards.items()}
        if after:
            times = dict.fromkeys(NOTATIONS, Timeline(Pass(after, None), [], 0))
            for notation, scenery in self._sceneries("nodes", times).items():
                assert scenery is not None
                pictures[notation, len(self.passes)] = self.data.add_picture(scenery)
        for (notation, k), (_, time, _) in self._cards.items():
            for each in decks[notation][time.renewed : time.renewed + 1]:
                each["after"] = pictures[notation, k + 1] if after else -1
