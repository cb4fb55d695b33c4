"""The long run behind `make soak`: the suite's properties on far more cases, and PyTorch.

    python tests/soak.py [GRAPHS] [--seed N]

It prints each fault that it finds, and exits with status 1 if there was any.
"""

import argparse
import random
import sys
from collections import Counter

import numpy as np
import torch
from helpers import accuracy, agreement, reference
from torch.nn import functional

import microbp
from microbp import MLP, Value, diagnose, gradcheck, hessian
from microbp.nn.network import ACTIVATIONS
from microbp.ops import OPS
from microbp.testing import random_expression
from microbp.testing.graphs import grow, tame

torch.set_default_dtype(torch.float64)
torch.set_num_threads(1)

# PyTorch's name for an op, where it has the op under another.
SPELLINGS = {
    "sigmoid_slope": lambda a: a.sigmoid() * (-a).sigmoid(),
    "tanh_slope": lambda a: 4 * (2 * a).sigmoid() * (-2 * a).sigmoid(),
    "where": lambda a, b, c: torch.where(a != 0, b, c),
    "and": torch.logical_and,
    "or": torch.logical_or,
    "softplus": lambda a: functional.softplus(a, threshold=40),
    "dot": lambda a, b, c: a @ b + c,
    "total": torch.sum,
    "logsumexp": lambda a: torch.logsumexp(a, 0),
    "squared_error": lambda a, b: functional.mse_loss(a, b, reduction="sum") / 2,
    "squared_distance": lambda a, b: functional.mse_loss(a, b, reduction="sum"),
    "sigmoid_cross_entropy": lambda a, b: (
        -(b * functional.logsigmoid(a) + (1 - b) * functional.logsigmoid(-a)).sum()
    ),
    "softmax_cross_entropy": lambda a, b: -(b * functional.log_softmax(a, 0)).sum(),
}


def in_torch(op, operands):
    inputs = op.split([torch.as_tensor(x) for x in operands])
    inputs = [torch.stack(x) if i < op.lists else x for i, x in enumerate(inputs)]
    return (SPELLINGS.get(op.name) or getattr(torch, op.name))(*inputs).double()


def pytorch(e):
    x = torch.tensor(e.point, requires_grad=True)
    y = e.run(x, in_torch)[-1] + 0 * x.sum()
    y.backward()
    return [y.item(), *x.grad.tolist()]


def graphs(rng):
    """Reverse = forward = compiled = PyTorch = mpmath."""
    e = random_expression(rng, max_inputs=4, max_steps=20)
    try:
        agreement.assert_engines_agree(e, (*agreement.ENGINES, pytorch))
    except AssertionError:
        agreement.assert_engines_agree(e)
        return "where mpmath sides with microbp against PyTorch"


def hessians(rng):
    e = random_expression(rng, max_steps=8)
    ours = np.array(hessian(e)(e.point))
    theirs = torch.autograd.functional.hessian(
        lambda x: e.run(x, in_torch)[-1] + 0 * x.square().sum(), torch.tensor(e.point)
    ).numpy()
    if not (np.isfinite(theirs).all() and np.isfinite(ours).all()):
        return "PyTorch's is not finite" if np.isfinite(ours).all() else "not finite"
    allowed = 1e-9 * max(agreement.bulk(e), abs(theirs).max())
    if abs(ours - theirs).max() > allowed:
        assert abs(ours - reference.hessian(e)).max() <= allowed, f"the Hessian is wrong on: {e}"
        return "where mpmath sides with microbp against PyTorch"


def verdicts(rng):
    e = random_expression(rng, accept=tame)
    check = gradcheck(e, e.point)
    assert check.verdict != "wrong", f"{check}\non: {e}"
    return check.verdict


def extremes(rng):
    """Numbers from the whole range, and any NaN or overflow: still no false alarm and no crash."""
    e = grow(rng.randrange, lambda: accuracy.anywhere(rng), list(OPS.values()), 3, 8, lambda _: 1)
    J = e([Value(x) for x in e.point])
    healthy = diagnose(J).ok
    if not np.isfinite(J.data):
        assert not healthy, f"no alarm on: {e}"
        return "outside the domain"
    check = gradcheck(e, e.point)
    assert check.verdict != "wrong", f"{check}\non: {e}"
    return check.verdict


def networks(rng):
    """The engine = BP1 to BP4 = PyTorch."""
    sizes = [rng.randint(1, 8) for _ in range(rng.randint(2, 5))]
    net = MLP(sizes, rng.choice(list(ACTIVATIONS)), rng.choice(list(ACTIVATIONS)), seed=rng)
    rows = range(rng.randint(1, 6))
    X = [[rng.uniform(-3, 3) for _ in range(sizes[0])] for _ in rows]
    T = [[rng.random() for _ in range(sizes[-1])] for _ in rows]
    losses = [microbp.squared_error]
    if net.layers[-1].neurons[0].activation != "sigmoid":  # the others refuse a sigmoid's outputs
        losses.append(microbp.sigmoid_cross_entropy)
        if sizes[-1] > 1:
            losses.append(microbp.softmax_cross_entropy)
    loss = rng.choice(losses)
    agreement.assert_four_equations_agree(net, X, T, loss)

    weights = [[torch.tensor(p, requires_grad=True) for p in pair] for pair in net.get_weights()]
    a = torch.tensor(X)
    for layer, (W, b) in zip(net.layers, weights, strict=True):
        a, g = functional.linear(a, W, b), layer.neurons[0].activation
        a = a if g == "linear" else in_torch(OPS[g], [a])
    (sum(map(SPELLINGS[loss.__name__], a, torch.tensor(T))) / len(X)).backward()
    agreement.assert_same_grads(net.get_grads(), [[p.grad.numpy() for p in ps] for ps in weights])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("graphs", nargs="?", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    n, faults = options.graphs, 0

    judged = 0
    for op in OPS.values():
        known = accuracy.cases.__wrapped__(op, max(1, n // 20), options.seed)
        for engine in (accuracy.eager, accuracy.compiled):
            found, count = accuracy.misses(op, engine, known)
            judged, faults = judged + count, faults + len(found)
            for miss in found:
                print(f"FAULT ({engine.__name__}): {miss}")
    print(f"ops: {judged:,} values and partials held against mpmath", flush=True)

    for part, share in (
        (graphs, 1),
        (verdicts, 10),
        (extremes, 10),
        (hessians, 20),
        (networks, 50),
    ):
        rng, outcomes = random.Random(options.seed), Counter()
        for _ in range(max(1, n // share)):
            try:
                outcomes[part(rng) or "agree"] += 1
            except AssertionError as fault:
                print(f"FAULT: {fault}", flush=True)
                outcomes["faults"] += 1
        faults += outcomes["faults"]
        counts = ", ".join(f"{count:,} {what}" for what, count in outcomes.most_common())
        print(f"{part.__name__}: {counts}", flush=True)
    print(f"{faults:,} faults")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
