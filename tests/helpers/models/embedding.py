"""Predicts a letter from the embeddings of the three before it."""

import random

from microbp import Value, dot, logsumexp

rng = random.Random(0)
C, W1, W2 = (
    [[Value(rng.gauss(0, 0.5)) for _ in range(columns)] for _ in range(rows)]
    for rows, columns in [(27, 2), (10, 6), (27, 10)]
)
b1 = [Value(0) for _ in W1]
params = b1 + [p for table in (C, W1, W2) for row in table for p in row]

loss = Value(0)
for *context, target in [(0, 0, 0, 5), (0, 0, 5, 13), (0, 5, 13, 13), (5, 13, 13, 1)]:
    x = []
    for letter in context:
        row = C[letter]
        x += row
    h = [dot(w, x, b).tanh() for w, b in zip(W1, b1)]
    logits = [dot(w, h) for w in W2]
    loss = loss + logsumexp(logits) - logits[target]
loss.backward()
for p in params:
    p.data -= 0.1 * p.grad
