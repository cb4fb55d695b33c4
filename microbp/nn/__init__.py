"""Networks, and what trains them."""

from microbp.nn.dropout import dropout
from microbp.nn.lookup import take
from microbp.nn.losses import LOSSES, sigmoid_cross_entropy, softmax_cross_entropy, squared_error
from microbp.nn.matrix import matrix_backprop
from microbp.nn.network import ACTIVATIONS, MLP, Layer, Neuron, Place
from microbp.nn.optimizers import SGD, Adam
from microbp.nn.weights import parameters

__all__ = [
    "ACTIVATIONS",
    "LOSSES",
    "MLP",
    "SGD",
    "Adam",
    "Layer",
    "Neuron",
    "Place",
    "dropout",
    "matrix_backprop",
    "parameters",
    "sigmoid_cross_entropy",
    "softmax_cross_entropy",
    "squared_error",
    "take",
]
