"""`microbp demo`: train the lecture's two networks, and show one backward pass."""

from pathlib import Path
from typing import Annotated

import typer

from microbp import MLP, SGD, squared_error
from microbp.data.problems import LR, MOMENTUM, Problem, sincos, xor
from microbp.support.layout_library import load_graphviz
from microbp.support.text import printable


def demo(
    out: Annotated[
        Path,
        typer.Option("-o", "--output", metavar="DIR", help="Folder for the diagrams and the page."),
    ] = Path("microbp-demo"),
) -> None:
    """Train XOR and sin·cos, and show one backward pass."""
    import viz
    from microbp import steps

    load_graphviz()  # before the training, in case it cannot be loaded
    out.mkdir(parents=True, exist_ok=True)
    print(f"Training in pattern mode, with η = {LR} and α = {MOMENTUM}")
    problem = xor()
    outputs = ", ".join(f"{z:.3f}" for (z,) in _train("XOR", problem).predict(problem.X))
    print(f"    its outputs: {outputs}")
    _train("sin(x₁)·cos(x₂)", sincos())

    x, t = problem.X[1], problem.T[1]
    net = MLP(problem.sizes, seed=0)
    J = squared_error(net(x), t)
    print(f"\nOne backward pass of XOR before training, at x = {x} and t = {t[0]}")
    for frame in steps(J, view="neurons", lr=LR):
        for line in frame.lines if frame.phase == "backward" else ():
            print(f"  {line}")

    print()
    for name, view, what in (
        ("graph.svg", viz.draw(J), "the gradient's flow"),
        ("network.svg", viz.draw(net, loss=J), "the neurons and their δ"),
        ("backprop.html", viz.walkthrough(J, lr=LR), "the whole pass, as slides"),
    ):
        view.save(out / name)
        print(f"Wrote {printable(out / name)}: {what}")
    print(f"\nOpen {printable(out / 'backprop.html')} in a browser, and press → to step through.")


def _train(title: str, problem: Problem) -> MLP:
    from microbp import fit

    net = MLP(problem.sizes, seed=0)
    optimizer = SGD(net.parameters(), LR, MOMENTUM)
    goal = problem.target_loss(problem.tolerance)
    history = fit(
        net, problem.X, problem.T, optimizer, batch_size=1, epochs=5000, target_loss=goal, seed=0
    )
    errors = problem.scale * (net.predict(problem.X) - problem.T)
    error = (errors**2).sum(axis=1).mean()
    shape = "-".join(map(str, problem.sizes))
    print(f"  {title}, {shape}: mean squared error {error:.3g} after {history.epochs:,} epochs")
    return net
