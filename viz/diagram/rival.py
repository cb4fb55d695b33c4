"""Sets a rival pass beside the right one in a picture."""

from collections.abc import Sequence

from microbp.graph import Contrast, Node, Unit
from viz.diagram.shapes import WRONG
from viz.diagram.wording import number, spread


class RivalRows:
    """What a rival adds to cards and labels. A row's key is `self.key`: "yours" or "slip"."""

    def __init__(self, contrast: Contrast) -> None:
        self.contrast, self.key, self.grads = contrast, contrast.label, contrast.rival.grads

    def gradients(self, nodes: Sequence[Node], sign: float = 1.0) -> dict[str, str]:
        """The row for these nodes, if the rival has their gradients."""
        if not (known := [node for node in nodes if node in self.grads]):
            return {}
        wrong = [node for node in known if node in self.contrast.wrong]
        if len(known) == 1:
            text = number(sign * self.grads[known[0]], self.contrast.digits_for(known[0]))
        else:
            text = spread([sign * self.grads[node] for node in known], self.contrast.digits)
        return {self.key: WRONG + text if wrong else text}

    def deltas(self, units: Sequence[Unit], sign: float) -> dict[str, str]:
        return self.gradients([unit.s for unit in units], sign)

    def lines(self, weight: Node) -> list[str]:
        """For the label of a weight or a bias."""
        return [f"{key} {text}" for key, text in self.gradients([weight]).items()]

    def notes(self) -> list[str]:
        contrast = self.contrast
        key = f"{self.key}: the number above it, as {contrast.subject} gives it"
        key += f"; {WRONG.strip()} where it is wrong." if contrast.first else "."
        return [*contrast.sentences(), *([key] if self.grads else [])]
