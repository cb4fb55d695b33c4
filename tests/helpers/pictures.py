"""The graphs that the picture tests draw, and ways to read a picture back."""

import random
from itertools import combinations
from xml.etree import ElementTree

from microbp import MLP, Value, squared_error
from viz.diagram.shapes import label_size

LABELS = ["layer:0", "<w> <b>", 'a"b', "{a|b}", "</script>", "[red]", "权重", "&lt;", r"\G",
          "end\\", "$css", "<!--"]  # fmt: skip


def baydin():
    x1, x2 = Value(2, label="x1"), Value(5, label="x2")
    return (x1.log() + x1 * x2 - x2.sin()).named("f")


def mazur():
    net = MLP([2, 2, 2])
    net.set_weights([([[0.15, 0.2], [0.25, 0.3]], 0.35), ([[0.4, 0.45], [0.5, 0.55]], 0.6)])
    return net, squared_error(net([0.05, 0.1]), [0.01, 0.99])


def network(sizes, samples=1, **options):
    net, rng = MLP(sizes, seed=0, **options), random.Random(0)
    rows = [[rng.random() for _ in range(sizes[0])] for _ in range(samples)]
    losses = [squared_error(net(x), [0.95] * sizes[-1]) for x in rows]
    return net, losses[0] if samples == 1 else sum(losses) / samples


def chain(n):
    x, y = Value(1, label="x"), Value(0, label="y")
    for _ in range(n):
        y = y + x
    return y


def gated():
    x = Value(0, label="x")
    return ((x**0.5).named("root") - 1).relu() + x


def labelled(labels):
    leaves = [Value(i + 1, label=label) for i, label in enumerate(labels)]
    return sum(leaves[1:], leaves[0])


def texts(svg):
    return [text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")]


def cards(diagram):
    return {card.tip: card for card in diagram.figure.cards}


def assert_tidy(figure):
    """No two cards or labels overlap, and all lie inside the picture."""
    boxes = [(c.x, c.y, c.width, c.height) for c in figure.cards if c.shape != "text"]
    boxes += [(*link.label_at, *label_size(link)) for link in figure.links if link.label_at]
    for x, y, w, h in boxes:
        assert w / 2 <= x <= figure.width - w / 2 and h / 2 <= y <= figure.height - h / 2
    for (x, y, w, h), (u, v, p, q) in combinations(boxes, 2):
        assert abs(x - u) >= (w + p) / 2 or abs(y - v) >= (h + q) / 2
