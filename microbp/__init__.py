"""microbp: a scalar autograd engine for learning, teaching and debugging backpropagation."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from microbp.nn import (
    MLP,
    SGD,
    Adam,
    Layer,
    Neuron,
    dropout,
    parameters,
    sigmoid_cross_entropy,
    softmax_cross_entropy,
    squared_error,
    take,
)
from microbp.ops import (
    cos,
    dot,
    exp,
    log,
    logsumexp,
    maximum,
    minimum,
    relu,
    sigmoid,
    sin,
    softmax,
    softplus,
    sqrt,
    tanh,
    total,
    where,
)
from microbp.support import pickling as pickling  # teaches pickle and copy about graphs
from microbp.support.streams import spell_out_what_cannot_be_encoded as _spell_out
from microbp.support.user_ops import define_op
from microbp.value import Value

_spell_out()

if os.environ.get("MICROBP_SHORTCUTS") != "0":
    from microbp.support import shortcuts as shortcuts

if TYPE_CHECKING:
    from microbp.calculus import grad, hessian, jacobian, jvp, value_and_grad
    from microbp.check.diagnosis import diagnose
    from microbp.check.gradcheck import gradcheck
    from microbp.compiler.functions import compile
    from microbp.explain.paths import paths
    from microbp.explain.steps import steps
    from microbp.graph import Graph, snapshot
    from microbp.graph.script.watch import watch
    from microbp.nn.model_file import load
    from microbp.training.fit import fit
    from microbp.training.history import DivergenceError
    from microbp.training.prediction import predict
    from microbp.training.step import trainer

# These load on first use, which keeps `import microbp` quick.
_HOMES = {
    **dict.fromkeys(["grad", "hessian", "jacobian", "jvp", "value_and_grad"], "calculus"),
    "gradcheck": "check.gradcheck",
    "diagnose": "check.diagnosis",
    "paths": "explain.paths",
    "steps": "explain.steps",
    "snapshot": "graph",
    "Graph": "graph",
    "watch": "graph.script.watch",
    "load": "nn.model_file",
    "predict": "training.prediction",
    "fit": "training.fit",
    "trainer": "training.step",
    "DivergenceError": "training.history",
    "compile": "compiler.functions",
}

# fmt: off
__all__ = [
    "MLP", "SGD", "Adam", "DivergenceError", "Graph", "Layer", "Neuron", "Value", "compile", "cos",
    "define_op", "diagnose", "dot", "dropout", "exp", "fit", "grad", "gradcheck", "hessian",
    "jacobian", "jvp", "load", "log", "logsumexp", "maximum", "minimum", "parameters", "paths",
    "predict", "relu", "sigmoid", "sigmoid_cross_entropy", "sin", "snapshot", "softmax",
    "softmax_cross_entropy", "softplus", "sqrt", "squared_error", "steps", "take", "tanh", "total",
    "trainer", "value_and_grad", "watch", "where",
]
# fmt: on


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'microbp' has no attribute {name!r}")
    globals()[name] = found = getattr(import_module(f"microbp.{_HOMES[name]}"), name)
    return found


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
