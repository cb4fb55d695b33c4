"""Does depth help, and why is a deep network hard to train?

Networks with about 600 parameters each learn sin(x₁)·cos(x₂). Each shape and activation tries
several step sizes and keeps its best, so that none loses to a step size that suits another.
"""

import argparse

import numpy as np

import viz
from microbp import MLP, SGD, DivergenceError, fit, squared_error, total
from microbp.data.problems import MOMENTUM, sincos

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seeds", type=int, default=5)
parser.add_argument("--epochs", type=int, default=100)
args = parser.parse_args()

SHAPES = [[150], [22] * 2, [13] * 4, [8] * 9]
ACTIVATIONS = ["sigmoid", "tanh", "relu"]
problem = sincos()
X, T = np.array(problem.X), problem.original(np.array(problem.T))


def network(hidden, activation, seed):
    return MLP([2, *hidden, 1], activation, output="linear", seed=seed)


def final_error(net, lr, seed):
    try:
        fit(net, X, T, SGD(net.parameters(), lr, MOMENTUM), batch_size=5, epochs=args.epochs,
            seed=seed, progress=False)  # fmt: skip
    except DivergenceError:
        return np.inf
    with np.errstate(over="ignore"):
        return np.mean((net.predict(X) - T) ** 2)


def gradient_sizes(net):
    """Each layer's root mean square gradient before training, on a sample of the grid."""
    rows = range(0, len(X), 16)
    (total(squared_error(net(X[i]), T[i]) for i in rows) / len(rows)).backward()
    return [np.sqrt(np.mean(W**2)) for W, _ in net.get_grads()]


print(f"Mean squared error after {args.epochs} epochs; a constant has {T.var():.2f}.")
print("activation  layers × width  parameters      η   median     best    worst")
for activation in ACTIVATIONS:
    medians = {}
    for hidden in SHAPES:
        tried = {
            lr: [final_error(network(hidden, activation, s), lr, s) for s in range(args.seeds)]
            for lr in (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1)
        }
        lr, errors = min(tried.items(), key=lambda trial: np.median(trial[1]))
        shape, size = (
            f"{len(hidden)} × {hidden[0]}",
            len(network(hidden, activation, 0).parameters()),
        )
        medians[shape] = np.median(errors)
        print(f"{activation:<11} {shape:>14} {size:>11} {lr:>6} {medians[shape]:8.4f} "
              f"{min(errors):8.4f} {max(errors):8.4f}")  # fmt: skip
    print(f"  best with {activation}: {min(medians, key=medians.get)}")

print(f"\nGradients of the {len(SHAPES[-1])} × {SHAPES[-1][0]} network before training:")
sizes = {}
for activation in ACTIVATIONS:
    nets = [network(SHAPES[-1], activation, seed) for seed in range(args.seeds)]
    sizes[activation] = np.median([gradient_sizes(net) for net in nets], axis=0)
    first, last = sizes[activation][[0, -1]]
    print(f"  {activation:<8} first layer {first:.1e}, last {last:.1e}: ratio {first / last:.1e}")
viz.gradient_sizes(sizes, title="Gradients before training").save("gradient_sizes.png")
print("Saved gradient_sizes.png")
