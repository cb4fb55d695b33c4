"""A recurrent network whose loss comes at the last step."""

import random

from microbp import Value, dot

rng = random.Random(0)
W = [[Value(rng.gauss(0, 0.3)) for _ in range(4)] for _ in range(4)]
U, b, readout = ([Value(rng.gauss(0, 0.5)) for _ in range(4)] for _ in range(3))
signal = [rng.uniform(-1, 1) for _ in range(12)]

h = [0.0] * 4
for t in range(len(signal)):
    s = [dot(row, h) + u * signal[t] + c for row, u, c in zip(W, U, b)]
    h = [a.tanh() for a in s]
y = dot(readout, h)
loss = (y - signal[0]) ** 2
loss.backward()
for p in [*U, *b, *readout, *(w for row in W for w in row)]:
    p.data -= 0.1 * p.grad
