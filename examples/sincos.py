"""sin(x₁)·cos(x₂) with the lecture's settings: the error curve, and the surface as it is learnt."""

import argparse

import numpy as np

import viz
from microbp import MLP, SGD, fit
from microbp.data.problems import LR, MOMENTUM, sincos

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--epochs", type=int, default=200, help="training goes on past τ")
args = parser.parse_args()

problem = sincos()
truth = problem.original(np.array(problem.T))  # the network's targets are scaled to [0.05, 0.95]
net = MLP(problem.sizes, seed=0)
errors, stages = [], {"before training": problem.original(net.predict(problem.X))}


def watch(history):
    z = problem.original(net.predict(problem.X))
    errors.append(np.mean((truth - z) ** 2))  # τ is judged in the original units
    if history.epochs in (2, 5, 20, args.epochs):
        stages[f"epoch {history.epochs}: error {errors[-1]:.2g}"] = z


optimizer = SGD(net.parameters(), LR, MOMENTUM)
fit(net, problem.X, problem.T, optimizer, batch_size=1, epochs=args.epochs, seed=0, on_epoch=watch)

print(f"A constant has a mean squared error of {truth.var():.3f}.")
if met := next((n for n, error in enumerate(errors, 1) if error < problem.tolerance), None):
    print(f"The network is below τ = {problem.tolerance} after {met} epochs, "
          f"which is {met * len(truth):,} updates.")  # fmt: skip
print(f"After {args.epochs} epochs its error is {errors[-1]:.2g}.")
viz.error_curve(errors, problem.tolerance, label="mean squared error").save("sincos_error.png")
viz.surfaces(problem.X, truth, stages).save("sincos_surfaces.png")
print("Saved sincos_error.png and sincos_surfaces.png")
