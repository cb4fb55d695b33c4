"""A recurrent network whose gradient vanishes through time, so that it cannot learn to remember.

The task: after a sequence of random signs, say what the first one was.
"""

import math
import random

from microbp import SGD, Value, dot, fit, parameters, predict, sigmoid_cross_entropy, tanh


class RNN:
    def __init__(self, width=8, seed=0):
        rng = random.Random(seed)
        self.U = parameters(width, "U", seed=rng)
        self.W = parameters((width, width), "W", std=0.2, seed=rng)
        self.v = parameters(width, "v", seed=rng)

    def __call__(self, xs):
        h = [0.0] * len(self.v)
        for x in xs:
            h = [tanh(dot(w, h, u * x)) for w, u in zip(self.W, self.U)]
        return dot(self.v, h)


def task(length, rows, rng):
    X = [rng.choices([-1, 1], k=length) for _ in range(rows)]
    return X, [x[0] > 0 for x in X]


rng = random.Random(0)
(x,), (t,) = task(40, 1, rng)
xs = list(map(Value, x))
sigmoid_cross_entropy(RNN()(xs), t).backward()
print("The size of the gradient that reaches each input, from the last back to the first:")
for i in range(39, -1, -3):
    size = abs(xs[i].grad)
    print(f"{f'x[{i}]':>5}  {size:.1e}  {'█' * round(45 + 3 * math.log10(size))}")

print("\nRight answers on new sequences, after the same training:")
for length in (5, 10, 20, 40):
    rnn = RNN()
    optimizer = SGD([rnn.U, rnn.W, rnn.v], lr=0.1, clip_norm=1.0)
    X, T = task(length, 2000, rng)
    fit(rnn, X, T, optimizer, loss=sigmoid_cross_entropy, batch_size=20, epochs=20, seed=0)
    X, T = task(length, 1000, rng)
    print(f"{length:>2} steps: {((predict(rnn, X)[:, 0] > 0) == T).mean():.0%}")
