"""XOR on a 2-2-1 network, in pattern mode and in batch mode, and why some seeds stall."""

import argparse
from statistics import median

import numpy as np

import viz
from microbp import MLP, SGD, fit, squared_error
from microbp.data.problems import LR, MOMENTUM, xor

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seeds", type=int, default=20)
parser.add_argument("--epochs", type=int, default=10_000)
args = parser.parse_args()
problem = xor()
X, T = np.array(problem.X), np.array(problem.T)


def train(seed, batch_size):
    net = MLP(problem.sizes, seed=seed)
    history = fit(net, X, T, SGD(net.parameters(), LR, MOMENTUM), batch_size=batch_size,
                  epochs=args.epochs, target_loss=problem.target_loss(problem.tolerance),
                  seed=seed, progress=False)  # fmt: skip
    return net, history


def explain(net):
    """Show what each pattern asks of the output unit, and what reaches the hidden layer."""
    y = np.array([[y_q.data for y_q in net.layers[0](x)] for x in X])
    z, pulls = net.predict(X), []
    print("     x₁    x₂     y₁    y₂      z     t")
    for x, t, y_row, z_row in zip(X, T, y, z, strict=True):
        print("  {:5.2f} {:5.2f}  {:5.3f} {:5.3f}  {:5.3f} {:5.2f}".format(*x, *y_row, *z_row, *t))
        net.zero_grad()
        squared_error(net(x), t).backward()
        pulls.append([w.grad for w in net.parameters()])
    pairs = [(i, j) for i in range(4) for j in range(i) if T[i] != T[j]]
    i, j = min(pairs, key=lambda pair: np.linalg.norm(y[pair[0]] - y[pair[1]]))
    apart, slope = np.linalg.norm(y[i] - y[j]), (y * (1 - y))[[i, j]].max()
    print(f"  {X[j].tolist()} and {X[i].tolist()} want different outputs.")
    print(f"  In the hidden layer they are {apart:.2g} apart, so the output unit must compromise.")
    print(f"  Their error passes back through slopes y(1 − y) of at most {slope:.2g} (of 0.25).")
    one, mean = np.linalg.norm(pulls, axis=1).max(), np.linalg.norm(np.mean(pulls, axis=0))
    print(f"  One pattern's gradient has a length of up to {one:.2g}; the four average {mean:.2g}.")


curves, stalled = {}, []
for mode, batch_size in [("pattern", 1), ("batch", None)]:
    runs = {seed: train(seed, batch_size) for seed in range(args.seeds)}
    solved = {seed: history for seed, (_, history) in runs.items() if history.converged}
    print(f"{mode} mode: {len(solved)} of {args.seeds} seeds reach τ = {problem.tolerance}")
    if solved:
        epochs = median(history.epochs for history in solved.values())
        updates = median(history.updates for history in solved.values())
        print(f"  in a median of {epochs:,.0f} epochs, which is {updates:,.0f} updates")
        seed = min(solved)
        curves[f"{mode}, seed {seed}"] = 2 * np.array(solved[seed].loss)  # J has a ½; τ has none
        viz.decision_regions(runs[seed][0], X, T, title=f"XOR, {mode} mode").save(f"xor_{mode}.png")
    stalled += [(mode, seed, *run) for seed, run in runs.items() if seed not in solved]

if stalled:
    mode, seed, net, history = max(stalled, key=lambda run: run[3].loss[-1])
    print(f"\nSeed {seed} in {mode} mode ends at an error of {2 * history.loss[-1]:.3f}:")
    explain(net)
    curves[f"{mode}, seed {seed}"] = 2 * np.array(history.loss)
    viz.decision_regions(net, X, T, title=f"XOR, seed {seed}: stalled").save("xor_stalled.png")
viz.error_curve(curves, problem.tolerance, label="mean squared error").save("xor_error.png")
print("\nSaved the pictures as xor_*.png")
