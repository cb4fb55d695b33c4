"""Handwritten digits with the settings of chapter 1 of Nielsen's book.

30 hidden sigmoid units, squared error, weights and biases from N(0, 1), η = 3, batches of 10 and
30 epochs. The data is scikit-learn's 8 × 8 digits, or MNIST from a file that you name.
"""

import argparse
import gzip
import pickle

import numpy as np

from microbp import MLP, SGD, fit

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("mnist", nargs="?", help="Nielsen's mnist.pkl.gz, or Keras's mnist.npz")
parser.add_argument("--epochs", type=int, default=30)
parser.add_argument("--runs", type=int, default=3)
args = parser.parse_args()


class ArraysOnly(pickle.Unpickler):
    """A pickle can run any code. This one may only build arrays."""

    def find_class(self, module, name):
        if module.split(".")[0] != "numpy" or name not in ("_reconstruct", "ndarray", "dtype"):
            raise pickle.UnpicklingError(f"it holds {module}.{name}, which is not an array")
        return super().find_class(module, name)


def load(path):
    """Training images and labels, then test images and labels. Pixels are from 0 to 1."""
    if path is None:
        from sklearn.datasets import load_digits

        X, labels = load_digits(return_X_y=True)
        return X[:1400] / 16, labels[:1400], X[1400:] / 16, labels[1400:]
    if path.endswith(".npz"):
        data = np.load(path)
        X, X_test = (data[key].reshape(-1, 784) / 256 for key in ("x_train", "x_test"))
        return X[:50_000], data["y_train"][:50_000], X_test, data["y_test"]
    with gzip.open(path) as file:
        training, _, test = ArraysOnly(file, encoding="latin1").load()
    return *training, *test


def train(seed):
    """The test accuracy after each epoch."""
    rng, accuracies = np.random.default_rng(seed), []
    net = MLP([X.shape[1], 30, 10], seed=seed)
    net.set_weights([(rng.normal(size=W.shape), rng.normal(size=b.shape))
                     for W, b in net.get_weights()])  # fmt: skip

    def test(history):
        accuracies.append(np.mean(net.predict(X_test).argmax(axis=1) == test_labels))

    fit(net, X, np.eye(10)[labels], SGD(net.parameters(), lr=3.0), batch_size=10,
        epochs=args.epochs, seed=seed, on_epoch=test)  # fmt: skip
    return accuracies


try:
    X, labels, X_test, test_labels = load(args.mnist)
except (OSError, EOFError, KeyError, ValueError, pickle.UnpicklingError) as error:
    parser.error(f"cannot read {args.mnist}: {error}")
print(f"{len(X):,} training images and {len(X_test):,} test images, of {X.shape[1]} pixels")
best = []
for seed in range(args.runs):
    accuracies = train(seed)
    best.append(max(accuracies))
    print(f"seed {seed}: {best[-1]:.2%} at epoch {np.argmax(accuracies) + 1}, "
          f"{accuracies[-1]:.2%} at the end")  # fmt: skip
print(f"Best epoch of the best run, as Nielsen counts: {max(best):.2%}")
print("That choice looks at the test images, so it flatters the network a little.")
