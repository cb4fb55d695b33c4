"""Homework as students work it: from the printed sheet alone, with rounding and with slips.

Nothing here uses microbp.
"""

import math
import re


def decimals(n):
    return lambda x: round(x, n)


def digits(n):
    return lambda x: float(f"{x:.{n}g}")


def exact(x):
    return x


def given(html):
    """The rows of numbers under "Given" on a sheet."""
    part = html.partition('<div class="given">')[2].partition("</div>")[0]
    numbers = [re.findall(r"<mo>=</mo><mn>([^<]*)</mn>", row) for row in part.split("</p>")]
    return [[float(x.replace("−", "-")) for x in row] for row in numbers if row]


def sigmoid(s, r):
    return r(1 / r(1 + r(math.exp(-s))))


G = {
    "sigmoid": (sigmoid, lambda y: y * (1 - y)),
    "tanh": (lambda s, r: r(math.tanh(s)), lambda y: 1 - y * y),
    "relu": (lambda s, r: max(s, 0.0), lambda y: float(y > 0)),
    "linear": (lambda s, r: s, lambda y: 1.0),
}


def network(rows, sizes, gs, loss="squared", samples=1, sign=-1, r=exact, slips=(), fudge=None):
    """The answers in the sheet's order, a neuron at a time. `sign` is the notation's for δ.

    `r` rounds each step. `fudge` is (k, f): the kth forward or δ box becomes f of itself.
    """
    *data, eta = rows[0]
    neurons = iter(rows[1:])
    W = [[next(neurons) for _ in range(n)] for n in sizes[1:]]
    n, m, top = sizes[0], sizes[-1], len(W) - 1
    written = []

    def write(x):
        written.append(fudge[1](x) if fudge and fudge[0] == len(written) else x)
        return written[-1]

    passes, losses = [], []
    for k in range(samples):
        t = data[samples * n + k * m :][:m]
        ys = [data[k * n :][:n]]
        for layer, g in zip(W, gs):
            ys.append([])
            for *ws, b in layer:
                s = write(r(sum(r(w * x) for w, x in zip(ws, ys[-2])) + b))
                ys[-1].append(s if g == "linear" else write(G[g][0](s, r)))
        z = ys[-1]
        if loss == "softmax":
            es = [r(math.exp(s)) for s in z]
            z = [r(e / r(sum(es))) for e in es]
            J = -sum(a * math.log(p) for a, p in zip(t, z))
        elif loss == "logistic":
            z = [sigmoid(s, r) for s in z]
            J = -sum(r(math.log(p if a else 1 - p)) for a, p in zip(t, z))
        else:
            J = sum(r(r(a - p) ** 2) for a, p in zip(t, z)) / (1 if "factor" in slips else 2)
        losses.append(write(r(J)))
        passes.append((ys, [r(p - a) for a, p in zip(t, z)]))
    over = 1 if "sum-for-mean" in slips else samples
    if samples > 1:
        write(r(sum(losses) / over))

    sums = [[[0.0] * len(neuron) for neuron in layer] for layer in W]
    for ys, errors in passes:
        errors = [e * (-1 if "sign" in slips else 2 if "factor" in slips else 1) for e in errors]
        if "no-seed" in slips:
            errors = [0.0] * m
        for l in range(top, -1, -1):
            f, f_prime = G[gs[l]]
            slopes = [r(f_prime(f(y, r) if "slope-of-output" in slips else y)) for y in ys[l + 1]]
            if "no-slope" in slips or ("no-hidden-slope" in slips and l < top):
                slopes = [1.0] * len(slopes)
            deltas = [sign * write(r(sign * e * slope)) for e, slope in zip(errors, slopes)]
            for j, delta in enumerate(deltas):
                xs = [ys[l + 1][j]] * sizes[l] if "wrong-layer" in slips else ys[l]
                for i, x in enumerate([*xs, 1.0]):
                    sums[l][j][i] += r(delta * x)
            errors = []
            for i in range(sizes[l]):
                ws = [neuron[i] for neuron in W[l]]
                if "updated-weights" in slips:
                    ws = [w - eta * sums[l][j][i] for j, w in enumerate(ws)]
                if "no-transpose" in slips and sizes[l] == sizes[l + 1]:
                    ws = W[l][i][:-1]
                terms = [w if "no-upstream" in slips else r(w * d) for w, d in zip(ws, deltas)]
                errors.append(r(terms[-1] if "overwrite" in slips else sum(terms)))

    weights = [w for layer in W[::-1] for neuron in layer for w in neuron]
    grads = [r(total / over) for layer in sums[::-1] for neuron in layer for total in neuron]
    step = 1.0 if "no-eta" in slips else -eta if "ascent" in slips else eta
    return written + grads + [round(w - r(step * g), 6) for w, g in zip(weights, grads)]


RULES = {
    "+": (lambda a, b: a + b, lambda a, b, y: (1, 1)),
    "-": (lambda a, b: a - b, lambda a, b, y: (1, -1)),
    "*": (lambda a, b: a * b, lambda a, b, y: (b, a)),
    "/": (lambda a, b: a / b, lambda a, b, y: (1 / b, -a / b**2)),
    "tanh": (math.tanh, lambda a, y: (1 - y * y,)),
    "exp": (math.exp, lambda a, y: (y,)),
    "sin": (math.sin, lambda a, y: (math.cos(a),)),
}


def trace(lines, leaves, r=exact, slip=None):
    """Values and gradients by name, for lines such as ("u", "*", "a", "b"): a trace table."""
    value, rule = dict(leaves), {name: (op, inputs) for name, op, *inputs in lines}
    for name, op, *inputs in lines:
        value[name] = r(RULES[op][0](*map(value.get, inputs)))
    output = lines[-1][0]
    grad = dict.fromkeys(value, 0.0) | {output: 0.0 if slip == "no-seed" else 1.0}

    def push(name):
        op, inputs = rule[name]
        for x, local in zip(inputs, RULES[op][1](*map(value.get, inputs), value[name])):
            sent = r(r(local) * (1.0 if slip == "no-upstream" else grad[name]))
            grad[x] = r(sent if slip == "overwrite" else grad[x] + sent)

    def recurse(name, seen):
        if name in rule and not (slip == "order" and name in seen):
            seen.add(name)
            push(name)
            for x in rule[name][1]:
                recurse(x, seen)

    if slip in ("order", "revisit"):
        recurse(output, set())
    else:
        for name in reversed(rule):
            push(name)
    return value, grad
