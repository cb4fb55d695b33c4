"""A GPT as functions over a dict of weights, a position at a time, with a key/value cache."""

import random
import sys

from microbp import Value, dot

LAYERS = int(sys.argv[1]) if sys.argv[1:] else 1
SYMBOLS, WIDTH, HEADS, CONTEXT = 27, 16, 4, 8
SIZE = WIDTH // HEADS
rng = random.Random(0)


def matrix(rows, columns):
    return [[Value(rng.gauss(0, 0.2)) for _ in range(columns)] for _ in range(rows)]


state = {"wte": matrix(SYMBOLS, WIDTH), "wpe": matrix(CONTEXT, WIDTH)}
for n in range(LAYERS):
    for name in ("wq", "wk", "wv", "wo"):
        state[f"{n}.{name}"] = matrix(WIDTH, WIDTH)
    state[f"{n}.up"], state[f"{n}.down"] = matrix(4 * WIDTH, WIDTH), matrix(WIDTH, 4 * WIDTH)
state["head"] = matrix(SYMBOLS, WIDTH)
params = [p for table in state.values() for row in table for p in row]


def linear(x, w):
    if "dot" in sys.argv:
        return [dot(row, x) for row in w]
    return [sum(a * b for a, b in zip(row, x)) for row in w]


def softmax(scores):
    top = max(score.data for score in scores)
    powers = [(score - top).exp() for score in scores]
    whole = sum(powers)
    return [power / whole for power in powers]


def rmsnorm(x):
    square = sum(a * a for a in x) / len(x)
    scale = (square + 1e-5) ** -0.5
    return [a * scale for a in x]


def gpt(token, position, keys, values):
    x = [a + b for a, b in zip(state["wte"][token], state["wpe"][position])]
    for layer in range(LAYERS):
        skip = x
        x = rmsnorm(x)
        q = linear(x, state[f"{layer}.wq"])
        k = linear(x, state[f"{layer}.wk"])
        v = linear(x, state[f"{layer}.wv"])
        keys[layer].append(k)
        values[layer].append(v)
        heads = []
        for head in range(HEADS):
            own = range(head * SIZE, (head + 1) * SIZE)
            scores = [sum(q[i] * key[i] for i in own) / SIZE**0.5 for key in keys[layer]]
            attention = softmax(scores)
            mixed = [sum(a * past[i] for a, past in zip(attention, values[layer])) for i in own]
            heads.extend(mixed)
        x = linear(heads, state[f"{layer}.wo"])
        x = [a + b for a, b in zip(x, skip)]  # the first residual path
        skip = x
        x = rmsnorm(x)
        x = linear(x, state[f"{layer}.up"])
        x = [a.relu() for a in x]
        x = linear(x, state[f"{layer}.down"])
        x = [a + b for a, b in zip(x, skip)]
    return linear(x, state["head"])


tokens = [0, 7, 18, 1, 4, 9, 5, 14, 20]
for _ in range(2):
    keys, values = [[] for _ in range(LAYERS)], [[] for _ in range(LAYERS)]
    losses = []
    for position in range(CONTEXT):
        logits = gpt(tokens[position], position, keys, values)
        probabilities = softmax(logits)
        losses.append(-probabilities[tokens[position + 1]].log())
    loss = sum(losses) / CONTEXT
    loss.backward()
    for p in params:
        p.data -= 0.1 * p.grad
        p.grad = 0
