"""What to time in the diagrams and the walkthrough page."""

import random
from collections.abc import Callable
from functools import partial
from pathlib import Path

import viz
from benchmarks.features.timing import command, scratch
from microbp import MLP, Value, squared_error, total


def network(sizes, samples=1):
    rng, net = random.Random(0), MLP(sizes, seed=0)
    X = [[rng.random() for _ in range(sizes[0])] for _ in range(samples)]
    losses = [squared_error(net(x), [0.5] * sizes[-1]) for x in X]
    return net, losses[0] if samples == 1 else total(losses) / samples


def loss(sizes, samples=1):
    return network(sizes, samples)[1]


def chain(n):
    x, y = Value(1), Value(0)
    for _ in range(n):
        y = y + x
    return y


def regression(n):
    """About n nodes."""
    w, b = Value(1, label="w"), Value(0, label="b")
    return sum((w * Value(i / n) + b - Value(1)) ** 2 for i in range(n // 7))


def drawing(make, *arguments, **options):
    def set_up():
        output = make(*arguments)
        return lambda: viz.draw(output, **options).svg

    return set_up


def classic(sizes):
    net, J = network(sizes)
    return lambda: viz.draw(net, loss=J).svg


def page(make, *arguments):
    output = make(*arguments)
    return lambda: viz.walkthrough(output, lr=0.1).html


def gpt(verb, output):
    """The pass that examples/gpt.py draws, from running its script."""
    Path(scratch().name, "words.txt").write_text("the gradient flows backward")
    script = Path(__file__).parents[2] / "examples" / "gpt.py"
    return command(verb, script, "words.txt", "-o", output)


CASES: dict[str, Callable[[], Callable[[], object]]] = {
    "draw 2-2-1": drawing(loss, [2, 2, 1]),
    "draw 2-2-1, classic": partial(classic, [2, 2, 1]),
    "draw 2-10-10-1, unfolded": drawing(loss, [2, 10, 10, 1], fold="none"),
    "draw 784-30-10": drawing(loss, [784, 30, 10]),
    "draw 784-30-10, classic": partial(classic, [784, 30, 10]),
    "draw 2-16-16-1, 100 samples": drawing(loss, [2, 16, 16, 1], 100),
    "draw 2-16-16-1, 1,400 samples (100,000 nodes)": drawing(loss, [2, 16, 16, 1], 1400),
    "draw 2-16-16-1, 14,000 samples (a million nodes)": drawing(loss, [2, 16, 16, 1], 14_000),
    "draw a chain of 100": drawing(chain, 100),
    "draw a chain of 100, unfolded": drawing(chain, 100, fold="none"),
    "draw a chain of 100,000": drawing(chain, 100_000),
    "draw a chain of a million": drawing(chain, 1_000_000),
    "draw a regression of a million nodes": drawing(regression, 1_000_000),
    "page 2-2-1": partial(page, loss, [2, 2, 1]),
    "page 2-10-10-1": partial(page, loss, [2, 10, 10, 1]),
    "page 784-30-10": partial(page, loss, [784, 30, 10]),
    "page of 1,000 steps": partial(page, chain, 1000),
    "microbp draw 2-2-1, SVG": partial(command, "draw", "2-2-1", "-o", "g.svg"),
    "microbp draw 2-2-1 --graph, PNG": partial(command, "draw", "2-2-1", "--graph", "-o", "g.png"),
    "microbp step 2-10-10-1, page": partial(command, "step", "2-10-10-1", "-o", "page.html"),
    "microbp draw examples/gpt.py": partial(gpt, "draw", "g.svg"),
    "microbp step examples/gpt.py, page": partial(gpt, "step", "page.html"),
}
