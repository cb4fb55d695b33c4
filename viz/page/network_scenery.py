"""The classic picture of neurons, with each number held back until its step."""

from microbp.explain import Frame
from microbp.graph import Node
from viz.diagram.network_view import NetworkView
from viz.diagram.wording import number
from viz.page.timeline import NEVER, PENDING, Cell, Change, Scenery, Timeline


def network_map(view: NetworkView) -> Scenery:
    """Names alone, to stand beside formulas that need the room."""
    scenery = _lit_by_frames(view, "LR")
    scenery.flows, scenery.is_map = [(NEVER, NEVER)] * len(scenery.figure.links), True
    return scenery


def network_scenery(view: NetworkView, time: Timeline, direction: str) -> Scenery:
    scenery, update = _lit_by_frames(view, direction), time.update

    def found(step: int, text: str, key: str) -> list[Change]:
        """A gradient, which is for the next pass to find again once the weights have moved."""
        pending = f"{key} {PENDING}"
        return [Change(0, pending), Change(step, text), Change(time.renewed, pending)]

    def of_weight(weight: Node, lines: list[str]) -> list[list[Change]]:
        value = [Change(0, lines[0])]
        if update and weight in update.weights:
            new = f"{lines[0].split()[0]} {number(update.weights[weight], view.digits)}"
            value.append(Change(time.step("update", weight), new))
        return [value, *(found(time.weighed(weight), x, x.split()[0]) for x in lines[1:])]

    for node, card in view.outputs.items():
        if node.op is None or not card.rows:
            continue
        for row, text in card.rows.items():
            if row == "value":
                changes = [Change(0, PENDING), Change(time.made(node), text)]
                if update and update.values and node in update.values:
                    changes.append(Change(time.renewed, number(update.values[node], view.digits)))
            else:
                changes = found(time.step("backward", node), f"{row} {text}", row)
            scenery.cells.append(Cell(f"card {card.key}", row, changes))
    for bias, cards in view.biases.items():
        texts = of_weight(bias, [card.name.base for card in cards])
        for card, changes in zip(cards, texts, strict=True):
            scenery.cells.append(Cell(f"card {card.key}", "text", changes))
    scenery.flows = [(NEVER, NEVER)] * len(scenery.figure.links)
    for weight, link in view.weights:
        scenery.flows[link.key] = time.weighed(weight), time.renewed
        for i, changes in enumerate(of_weight(weight, link.lines) if link.label_at else []):
            scenery.cells.append(Cell(f"label {link.key}", f"line{i}", changes))
    scenery.notes = view.left_out()
    return scenery


def _lit_by_frames(view: NetworkView, direction: str) -> Scenery:
    figure, graph = view.figure(direction, None), view.graph
    owners = {weight: unit for unit in graph.neurons for weight in unit.parameters}

    def card_of(node: Node) -> int | None:
        unit = graph.neuron_of.get(node) or owners.get(node)
        card = view.circles.get((unit.layer + 1, unit.index)) if unit else view.outputs.get(node)
        return card.key if card else None

    def lit(frame: Frame) -> dict[str, list[int]]:
        """A unit lights the weights that bring it its sum or, going backward, its error."""
        nodes = set(frame.nodes)
        cards = [key for key in dict.fromkeys(map(card_of, frame.nodes)) if key is not None]
        if any(node.op is None for node in nodes):
            links = [link for weight, link in view.weights if weight in nodes]
        elif frame.phase == "backward":
            links = [link for link in figure.links if link.source.key in cards]
        else:
            links = [link for link in figure.links if link.target.key in cards]
        near = [end.key for link in links for end in (link.source, link.target)]
        return {"cards": cards, "links": [k.key for k in links], "near": list(dict.fromkeys(near))}

    return Scenery(figure, lit, card_of)
