"""Backpropagation in NumPy, for a sigmoid network with the cost ½‖y − a‖²."""

# A class with Nielsen's interface, which counts the layers from the end.
CLASS = """\
import numpy as np


class Network:
    def __init__(self, sizes):
        self.sizes = sizes
        self.weights = [np.random.randn(m, n) for n, m in zip(sizes, sizes[1:])]
        self.biases = [np.random.randn(m, 1) for m in sizes[1:]]

    def update_mini_batch(self, mini_batch, eta):
        passes = [self.backprop(x, y) for x, y in mini_batch]
        rate = eta / len(mini_batch)
        for i in range(len(self.weights)):
            self.biases[i] = self.biases[i] - rate * sum(db[i] for db, dw in passes)
            self.weights[i] = self.weights[i] - rate * sum(dw[i] for db, dw in passes)

    def backprop(self, x, y):
        db, dw = [0] * len(self.biases), [0] * len(self.weights)
        zs, activations = [], [x]
        for w, b in zip(self.weights, self.biases):
            zs.append(np.dot(w, activations[-1]) + b)
            activations.append(sigmoid(zs[-1]))
        for l in range(1, len(self.sizes)):
            if l == 1:
                delta = (activations[-1] - y) * sigmoid_prime(zs[-1])
            else:
                delta = np.dot(self.weights[-l + 1].T, delta) * sigmoid_prime(zs[-l])
            db[-l] = db[-l] + delta
            dw[-l] = dw[-l] + np.dot(delta, activations[-l - 1].T)
        return [d + 0 for d in db], [d + 0 for d in dw]


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def sigmoid_prime(z):
    return sigmoid(z) * (1 - sigmoid(z))
"""
CLASS_BUGS = {
    "sign:BP1": [("(activations[-1] - y)", "(y - activations[-1])")],
    "factor:BP1": [("(activations[-1] - y)", "2 * (activations[-1] - y)")],
    "no-slope:BP1": [(" * sigmoid_prime(zs[-1])", "")],
    "no-slope:BP2": [(" * sigmoid_prime(zs[-l])", "")],
    "slope-of-output:BP2": [("sigmoid_prime(zs[-l])", "sigmoid_prime(activations[-l])")],
    "updated-weights:BP2": [("self.weights[-l + 1].T", "(self.weights[-l + 1] - dw[-l + 1]).T")],
    "no-transpose:BP2": [("self.weights[-l + 1].T", "self.weights[-l + 1]")],
    "wrong-layer:BP2": [("self.weights[-l + 1].T", "self.weights[-l].T")],
    "wrong-layer:BP4": [("activations[-l - 1].T", "activations[-l].T")],
    "stale-gradient": [
        ("        db, dw = [0] * len(self.biases), [0] * len(self.weights)\n",
         "        db, dw = self.db, self.dw\n"),
        ("        self.sizes = sizes\n",
         "        self.sizes = sizes\n"
         "        self.db, self.dw = [0] * (len(sizes) - 1), [0] * (len(sizes) - 1)\n"),
        ("    def update_mini_batch(", "    def unfinished("),
    ],
    "sum-for-mean:update": [("eta / len(mini_batch)", "eta")],
    "stale-gradient:update": [
        ("        passes = [", "        passes = self.passes = getattr(self, 'passes', []) + ["),
    ],
    "sign:update": [("- rate *", "+ rate *")],
    "?BP2": [("delta) * sigmoid_prime(zs[-l])", "delta) * np.cos(zs[-l])")],
    "?BP3": [("db[-l] + delta", "db[-l] + delta**2")],
    "?crash": [("np.dot(w, activations[-1])", "np.dot(w, activation)")],
    "?swapped": [("for d in db], [d + 0 for d in dw]", "for d in dw], [d + 0 for d in db]")],
}  # fmt: skip

# A function that counts the layers from the start, and gets σ′ from the activations.
FUNCTION = """\
import numpy as np


def backprop(weights, biases, x, y):
    a = [x]
    for W, b in zip(weights, biases):
        a.append(1 / (1 + np.exp(-(W @ a[-1] + b))))
    slope = [v * (1 - v) for v in a]

    delta = (a[-1] - y) * slope[-1]
    weight_grads, bias_grads = [], []
    for i in reversed(range(len(weights))):
        weight_grads.insert(0, delta @ a[i].T)
        bias_grads.insert(0, delta)
        if i > 0:
            delta = (weights[i].T @ delta) * slope[i]
    return weight_grads, bias_grads
"""
FUNCTION_BUGS = {
    "sign:BP1": [("(a[-1] - y)", "(y - a[-1])")],
    "sign:BP4": [("delta @ a[i].T", "-delta @ a[i].T")],
    "factor:BP1": [("(a[-1] - y)", "(a[-1] - y) / 2")],
    "no-slope:BP2": [(" * slope[i]", "")],
    "slope-of-output": [("v * (1 - v)", "np.exp(-v) / (1 + np.exp(-v)) ** 2")],
    "updated-weights:BP2": [("weights[i].T", "(weights[i] - 0.1 * weight_grads[0]).T")],
    "no-transpose:BP2": [("weights[i].T", "weights[i]")],
    "no-transpose:BP4": [("a[i].T", "a[i]")],
    "wrong-layer:BP2": [("slope[i]", "slope[i + 1]")],
    "wrong-layer:BP4": [("a[i].T", "a[i + 1].T")],
    "stale-gradient": [
        ("x, y):\n", "x, y, totals={}):\n"),
        ("    return weight_grads, bias_grads\n",
         "    for i, grad in enumerate(weight_grads + bias_grads):\n"
         "        totals[i, grad.shape] = totals.get((i, grad.shape), 0) + grad\n"
         "        (weight_grads + bias_grads)[i][:] = totals[i, grad.shape]\n"
         "    return weight_grads, bias_grads\n"),
    ],
    "?BP1": [("(a[-1] - y)", "(a[-1] - y) ** 3")],
    "?flat": [("bias_grads.insert(0, delta)", "bias_grads.insert(0, delta.ravel())")],
    "?broadcast": [("(a[-1] - y)", "(a[-1] - y.ravel())")],
    "?mutates": [("delta = (a[-1] - y) *", "y -= a[-1]\n    delta = -y *")],
    "?reversed": [(".insert(0, ", ".append(")],
    "?clipped": [("(weights[i].T @ delta)", "np.clip(weights[i].T @ delta, -0.2, 0.2)")],
}  # fmt: skip

# Flat vectors inside, a dictionary for each quantity, and the arguments in another order.
VECTORS = """\
from numpy import exp, outer


def g(s):
    return 1.0 / (1.0 + exp(-s))


def g_prime(s):
    return exp(-s) * g(s) ** 2


def gradients(x, y, weights, biases):
    L = len(weights)
    W = dict(enumerate(weights, 1))
    s, out, err = {}, {0: x[:, 0]}, {}
    for k in range(1, L + 1):
        s[k] = W[k].dot(out[k - 1]) + biases[k - 1][:, 0]
        out[k] = g(s[k])
    err[L] = g_prime(s[L]) * (out[L] - y[:, 0])
    for k in range(L - 1, 0, -1):
        err[k] = g_prime(s[k]) * err[k + 1].dot(W[k + 1])
    dW = tuple(outer(err[k], out[k - 1]) for k in range(1, L + 1))
    return dW, tuple(err[k][:, None] for k in range(1, L + 1))
"""
VECTOR_BUGS = {
    "sign:BP2": [("err[k] = g_prime", "err[k] = -g_prime")],
    "factor:BP3": [("err[k][:, None]", "2 * err[k][:, None]")],
    "factor:BP1": [("(out[L] - y[:, 0])", "(out[L] - y[:, 0]) / len(y)")],
    "no-slope": [("exp(-s) * g(s) ** 2", "1")],
    "slope-of-output:BP1": [("g_prime(s[L])", "g_prime(out[L])")],
    "updated-weights:BP2": [("dot(W[k + 1])", "dot(W[k + 1] - 3 * outer(err[k + 1], out[k]))")],
    "no-transpose:BP2": [("err[k + 1].dot(W[k + 1])", "W[k + 1].dot(err[k + 1])")],
    "no-transpose:BP4": [("outer(err[k], out[k - 1])", "outer(out[k - 1], err[k])")],
    "wrong-layer:BP2": [("dot(W[k + 1])", "dot(W[k])")],
    "?BP4": [("out[k - 1]) for", "out[k - 1] ** 2) for")],
    "?forward": [(" + biases[k - 1][:, 0]", "")],
}

# A class that loops over the neurons, one number at a time.
LOOPS = """\
import math

import numpy as np


class Net:
    def __init__(self, layers):
        self.weights = [np.ones((m, n)) for n, m in zip(layers[:-1], layers[1:])]
        self.biases = [np.zeros((m, 1)) for m in layers[1:]]
        self.clear()

    def clear(self):
        self.gw = [np.zeros(w.shape) for w in self.weights]
        self.gb = [np.zeros(b.shape) for b in self.biases]

    def backprop(self, x, y):
        self.clear()  # for each sample
        a = [[float(v) for v in x.flat]]
        for w, b in zip(self.weights, self.biases):
            sums = [sum(p * q for p, q in zip(row, a[-1])) + c for row, (c,) in zip(w, b)]
            a.append([1 / (1 + math.exp(-s)) for s in sums])
        wanted = [v - t for v, t in zip(a[-1], y.flat)]
        for n in range(len(self.weights) - 1, -1, -1):
            behind = [0.0] * len(a[n])
            for j, v in enumerate(a[n + 1]):
                d = wanted[j] * v * (1 - v)
                self.gb[n][j] += d
                for k in range(len(a[n])):
                    self.gw[n][j, k] += d * a[n][k]
                    behind[k] += self.weights[n][j, k] * d
            wanted = behind
        return self.gb, self.gw

    def update_mini_batch(self, batch, eta):
        steps = [self.backprop(x, y) for x, y in batch]
        for gb, gw in steps:
            for array, grad in zip(self.biases + self.weights, gb + gw):
                array -= eta * grad / len(batch)
"""
LOOP_BUGS = {
    "sign:BP1": [("v - t for", "t - v for")],
    "no-slope": [(" * v * (1 - v)", "")],
    "overwrite:BP2": [("behind[k] +=", "behind[k] =")],
    "stale-gradient": [
        ("        self.clear()  # for each sample\n", ""),
        ("def update_mini_batch(", "def unfinished("),
    ],
    "sum-for-mean:update": [(" / len(batch)", "")],
    "overwrite:update": [("for gb, gw in steps:", "for gb, gw in steps[-1:]:")],
}

# A class that takes a whole mini-batch at once, with one sample in each column.
BATCHES = """\
import numpy as np


class Network:
    def __init__(self, sizes):
        rng = np.random.default_rng()
        self.weights = [rng.normal(size=shape) for shape in zip(sizes[1:], sizes)]
        self.biases = [np.zeros((len(w), 1)) for w in self.weights]

    def backprop(self, X, Y):
        def layer(k, A):
            if k == len(self.weights):
                return A - Y, [], []
            out = 0.5 + 0.5 * np.tanh((self.weights[k] @ A + self.biases[k]) / 2)
            error, db, dw = layer(k + 1, out)
            D = error * (out - out**2)
            return self.weights[k].T @ D, [D.sum(1, keepdims=True), *db], [D.dot(A.T), *dw]

        return layer(0, X)[1:]

    def update_mini_batch(self, batch, eta):
        X, Y = map(np.hstack, zip(*batch))
        db, dw = self.backprop(X, Y)
        self.biases = [b - eta * d / X.shape[1] for b, d in zip(self.biases, db)]
        self.weights = [w - eta * d / X.shape[1] for w, d in zip(self.weights, dw)]
"""
BATCH_BUGS = {
    "no-transpose:BP4": [("D.dot(A.T)", "D.dot(A)")],
    "no-upstream:BP2": [("self.weights[k].T @ D", "self.weights[k].T @ np.ones_like(D)")],
    "sum-for-mean:update": [(" / X.shape[1]", "")],
    "factor:update": [("eta * d", "2 * eta * d")],
}

NETWORKS = {
    "class": (CLASS, CLASS_BUGS),
    "function": (FUNCTION, FUNCTION_BUGS),
    "vectors": (VECTORS, VECTOR_BUGS),
    "loops": (LOOPS, LOOP_BUGS),
    "batches": (BATCHES, BATCH_BUGS),
}
