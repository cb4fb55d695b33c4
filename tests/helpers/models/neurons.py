"""A network of Neuron and Layer objects, in the manner of micrograd."""

import random
from itertools import pairwise

from microbp import Value

rng = random.Random(3)


class Neuron:
    def __init__(self, inputs):
        self.w, self.b = [Value(rng.uniform(-1, 1)) for _ in range(inputs)], Value(0)

    def __call__(self, x):
        s = sum((w * a for w, a in zip(self.w, x)), self.b)
        return s.tanh()


class Layer:
    def __init__(self, inputs, outputs):
        self.neurons = [Neuron(inputs) for _ in range(outputs)]

    def __call__(self, x):
        return [neuron(x) for neuron in self.neurons]


class Network:
    def __init__(self, sizes):
        self.layers = [Layer(a, b) for a, b in pairwise(sizes)]

    def __call__(self, x):
        for layer in self.layers:
            x = layer(x)
        return x[0]


net = Network([2, 8, 8, 1])
params = [p for layer in net.layers for n in layer.neurons for p in (*n.w, n.b)]
rows, targets = [(0, 0), (0, 1), (1, 0), (1, 1)], [-1, 1, 1, -1]
inputs = [list(map(Value, row)) for row in rows]
outputs = list(map(net, inputs))
error = sum((y - t) ** 2 for y, t in zip(outputs, targets))
penalty = 1e-3 * sum(p * p for p in params)
loss = error + penalty
loss.backward()
