"""Two 3×3 kernels over an 8×8 image, written with plain loops."""

import random

from microbp import Value, dot, logsumexp, maximum

rng = random.Random(0)


def weight():
    return Value(rng.gauss(0, 0.4), role="weight")


kernels = [[[weight() for _ in range(3)] for _ in range(3)] for _ in range(2)]
dense = [[weight() for _ in range(18)] for _ in range(3)]


def convolve(image, kernel):
    out = [[0] * 6 for _ in range(6)]
    for i in range(6):
        for j in range(6):
            for di in range(3):
                for dj in range(3):
                    out[i][j] += kernel[di][dj] * image[i + di][j + dj]
    return out


def pool(m):
    corners = [(i, j) for i in (0, 2, 4) for j in (0, 2, 4)]
    return [maximum(maximum(*m[i][j : j + 2]), maximum(*m[i + 1][j : j + 2])) for i, j in corners]


def network(image):
    maps = [convolve(image, kernel) for kernel in kernels]
    maps = [[[a.relu() for a in row] for row in m] for m in maps]
    features = [a for m in maps for a in pool(m)]
    return [dot(row, features) for row in dense]


scores = network([[rng.random() for _ in range(8)] for _ in range(8)])
loss = logsumexp(scores) - scores[1]
loss.backward()
