"""Models that are no MLP reach PyTorch's weights, compiled and eager."""

from functools import cache

import numpy as np
import pytest

from benchmarks import models
from microbp import SGD, Adam, fit, total, trainer

torch = pytest.importorskip("torch")

UPDATES, BATCH, CLIP = 100, 2, 0.9
MODELS = {
    "gpt": models.Transformer(symbols=7, width=4, heads=2, context=4),
    "ragged gpt": models.Transformer(symbols=5, width=4, heads=2, context=5, ragged=True),
    "rnn": models.Recurrent(symbols=6, width=5, context=6),
    "convolution": models.Convolution(side=6, filters=3, classes=4),
    "embedding": models.EmbeddingMLP(symbols=9, embedding=3, width=6),
}


def batches(model):
    X, T = model.data(UPDATES * BATCH, np.random.default_rng(0))
    return list(zip(np.split(X, UPDATES), np.split(T, UPDATES)))


@cache
def by_pytorch(name, adam):
    model, losses = MODELS[name], []
    P = {key: torch.tensor(a, requires_grad=True) for key, a in model.weights().items()}
    params = list(P.values())
    optimizer = torch.optim.Adam(params, 0.01) if adam else torch.optim.SGD(params, 0.1, 0.5)
    for x, t in batches(model):
        optimizer.zero_grad()
        J = model.batch_loss(models.torch_arrays(), P, torch.tensor(x), torch.tensor(t))
        J.backward()
        torch.nn.utils.clip_grad_norm_(params, CLIP)
        optimizer.step()
        losses.append(J.item())
    return np.concatenate([*(p.detach().numpy().ravel() for p in params), losses])


def with_fit(model, loss, optimizer, data):
    X, T = ([row for batch in data for row in batch[k]] for k in (0, 1))
    options = {"epochs": 1, "batch_size": BATCH, "shuffle": False, "each_update": True}
    return fit(model, X, T, optimizer, loss=loss, **options).update_losses


def with_trainer(model, loss, optimizer, data):
    step = trainer(model, optimizer, loss)
    return [step(x, t) for x, t in data]


def eagerly(model, loss, optimizer, data):
    for X, T in data:
        optimizer.zero_grad()
        J = total(loss(model(list(x)), t) for x, t in zip(X, T)) / len(X)
        J.backward()
        optimizer.step()
        yield J.data


@pytest.mark.parametrize("train", [with_fit, with_trainer, eagerly])
@pytest.mark.parametrize("adam", [True, False])
@pytest.mark.parametrize("name", MODELS)
def test_a_hundred_updates(name, adam, train):
    model = MODELS[name]
    P = models.as_values(model.weights())
    optimizer = Adam(P, 0.01, clip_norm=CLIP) if adam else SGD(P, 0.1, 0.5, clip_norm=CLIP)
    data = [[models.unpadded(A, model) for A in batch] for batch in batches(model)]
    losses = list(train(*model.in_scalars(P), optimizer, data))
    got = [w.data for w in optimizer.params] + losses
    np.testing.assert_allclose(got, by_pytorch(name, adam), rtol=1e-9, atol=1e-11)
