"""A GPT as classes with __call__, over whole sequences."""

import random
import sys

from microbp import Value, dot, softmax, softmax_cross_entropy, total

BLOCKS = int(sys.argv[1]) if sys.argv[1:] else 1
rng = random.Random(1)


def weights(rows, columns):
    return [[Value(rng.gauss(0, 0.2), role="weight") for _ in range(columns)] for _ in range(rows)]


def add(xs, ys):
    return [[a + b for a, b in zip(x, y)] for x, y in zip(xs, ys)]


class Linear:
    def __init__(self, inputs, outputs):
        self.weight, self.bias = weights(outputs, inputs), weights(1, outputs)[0]

    def __call__(self, xs):
        products = [[dot(row, x) for row in self.weight] for x in xs]
        return add(products, [self.bias] * len(xs))


class LayerNorm:
    def __init__(self, width):
        self.gain = [Value(1, role="weight") for _ in range(width)]
        self.shift = [Value(0, role="weight") for _ in range(width)]

    def __call__(self, xs):
        rows = []
        for x in xs:
            mean = total(x) / len(x)
            spread = (total([(a - mean) ** 2 for a in x]) / len(x) + 1e-5).sqrt()
            rows.append([g * (a - mean) / spread + b for a, g, b in zip(x, self.gain, self.shift)])
        return rows


class Attention:
    def __init__(self, width, heads):
        self.query, self.key, self.value, self.out = (Linear(width, width) for _ in range(4))
        self.size = width // heads

    def __call__(self, xs):
        q = self.query(xs)
        k = self.key(xs)
        v = self.value(xs)
        ys = [[] for _ in xs]
        for start in range(0, len(xs[0]), self.size):
            head = slice(start, start + self.size)
            for t in range(len(xs)):
                scores = [dot(q[t][head], k[s][head]) / self.size**0.5 for s in range(t + 1)]
                attention = softmax(scores)
                ys[t] += [
                    dot(attention, column)  # a mix of the values so far
                    for column in zip(*(row[head] for row in v[: t + 1]))
                ]
        return self.out(ys)


class FeedForward:
    def __init__(self, width):
        self.up, self.down = Linear(width, 4 * width), Linear(4 * width, width)

    def __call__(self, xs):
        hidden = [[a.relu() for a in x] for x in self.up(xs)]
        return self.down(hidden)


class Block:
    def __init__(self, width, heads):
        self.norm1, self.attention = LayerNorm(width), Attention(width, heads)
        self.norm2, self.mlp = LayerNorm(width), FeedForward(width)

    def __call__(self, xs):
        xs = add(xs, self.attention(self.norm1(xs)))
        return add(xs, self.mlp(self.norm2(xs)))


class GPT:
    def __init__(self, symbols=27, width=16, heads=4, context=8):
        self.tokens, self.positions = weights(symbols, width), weights(context, width)
        self.blocks = [Block(width, heads) for _ in range(BLOCKS)]
        self.norm, self.head = LayerNorm(width), Linear(width, symbols)

    def __call__(self, tokens):
        xs = add([self.tokens[token] for token in tokens], self.positions)
        for block in self.blocks:
            xs = block(xs)
        return self.head(self.norm(xs))


def cross_entropy(logits, targets):
    rows = [[float(i == target) for i in range(27)] for target in targets]
    return total([softmax_cross_entropy(z, t) for z, t in zip(logits, rows)]) / len(rows)


def main():
    model, text = GPT(), [0, 7, 18, 1, 4, 9, 5, 14, 20]
    loss = cross_entropy(model(text[:-1]), text[1:])
    loss.backward()


main()
