"""A character-level GPT in scalars. It learns how the words of a text file are spelt."""

import argparse
import random
import re
from pathlib import Path

import viz
from microbp import (
    Adam,
    dot,
    parameters,
    predict,
    relu,
    softmax,
    softmax_cross_entropy,
    take,
    total,
    trainer,
    watch,
)


def linear(W, x):
    return [dot(row, x) for row in W]


def add(x, y):
    return [a + b for a, b in zip(x, y)]


def rms_norm(x):
    scale = (dot(x, x) / len(x) + 1e-5) ** -0.5
    return [a * scale for a in x]


def attend(query, keys, values, heads):
    """Each head takes a mean of the values so far, weighted by how well their keys fit."""
    size, result = len(query) // heads, []
    for start in range(0, len(query), size):
        head = slice(start, start + size)
        shares = softmax([dot(query[head], key[head]) * size**-0.5 for key in keys])
        result += [dot(shares, column) for column in zip(*(value[head] for value in values))]
    return result


class GPT:
    def __init__(self, symbols, width=16, heads=4, context=8, seed=0):
        rng, self.heads = random.Random(seed), heads
        self.token = parameters((symbols, width), "token", seed=rng)
        self.position = parameters((context, width), "position", seed=rng)
        self.Wq, self.Wk, self.Wv, self.Wo = (
            parameters((width, width), name, seed=rng) for name in ("Wq", "Wk", "Wv", "Wo")
        )
        self.W1 = parameters((4 * width, width), "W1", seed=rng)
        self.W2 = parameters((width, 4 * width), "W2", seed=rng)
        self.head = parameters((symbols, width), "head", seed=rng)

    def weights(self):
        return [table for table in vars(self).values() if isinstance(table, list)]

    def __call__(self, tokens):
        """At each position, a score for each symbol that might come next."""
        keys, values, scores = [], [], []
        for i, token in enumerate(tokens):
            x = add(take(self.token, token), self.position[i])
            h = rms_norm(x)
            query = linear(self.Wq, h)
            keys.append(linear(self.Wk, h))
            values.append(linear(self.Wv, h))
            attention = attend(query, keys, values, self.heads)
            x = add(x, linear(self.Wo, attention))
            h = rms_norm(x)
            h = [relu(s) for s in linear(self.W1, h)]
            x = add(x, linear(self.W2, h))
            scores.append(linear(self.head, x))
        return scores


def loss(scores, following):
    return total(map(softmax_cross_entropy, scores, following)) / len(scores)


def main(text, steps, context=8):
    words = sorted(set(re.findall(r"[^\W\d_]{2,}", text.lower())))
    if not words:
        raise SystemExit("the file has no words")
    symbols = [".", *sorted(set("".join(words)))]  # the dot stands before and after a word
    rows = [[symbols.index(letter) for letter in f".{word}."][: context + 1] for word in words]
    gpt, rng = GPT(len(symbols), context=context), random.Random(0)

    row = max(rows, key=len)
    with watch():
        J = loss(gpt(row[:-1]), row[1:])
    J.backward()
    viz.draw(J).save("gpt.svg")

    optimizer = Adam(gpt.weights(), clip_norm=1.0)
    step = trainer(gpt, optimizer, loss)
    for k in range(steps):
        optimizer.lr = 0.01 * (1 - k / steps)
        batch = rng.choices(rows, k=32)
        mean = step([row[:-1] for row in batch], [row[1:] for row in batch])
        if k % 500 == 0 or k == steps - 1:
            print(f"step {k + 1:>4}: loss {mean:.2f}")

    samples = [[0] for _ in range(20)]
    for _ in range(context):
        for sample, scores in zip(samples, predict(gpt, samples)):
            sample += rng.choices(range(len(symbols)), softmax(scores[-1] / 0.7))
    print(*("".join(symbols[k] for k in sample).split(".")[1] for sample in samples))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(__file__).parents[1] / "docs/tutorial.md"
    parser.add_argument("file", nargs="?", type=Path, default=default, help="any text, in UTF-8")
    parser.add_argument("--steps", type=int, default=3000)
    args = parser.parse_args()
    main(args.file.read_text(encoding="utf-8"), args.steps)
