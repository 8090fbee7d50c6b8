"""Layers on named axes, and what trains them."""

from ngcore.nn.activations import ELU, GELU, LeakyReLU, ReLU, Sigmoid, Softmax, Tanh
from ngcore.nn.containers import Parallel, Reshape, Residual, Sequential
from ngcore.nn.dense import Affine, Bias, Embedding, Linear
from ngcore.nn.dropout import Dropout
from ngcore.nn.functional import batch_norm, convolution, linear
from ngcore.nn.initializers import Constant, Gaussian, Glorot, Kaiming, Uniform
from ngcore.nn.layer import Layer
from ngcore.nn.modes import inference, is_training, training
from ngcore.nn.normalization import BatchNorm
from ngcore.nn.randomness import seed
from ngcore.nn.recurrent import LSTM, Recurrent
from ngcore.nn.windows import Convolution, Deconvolution, Pooling

__all__ = [
    "ELU",
    "GELU",
    "LSTM",
    "Affine",
    "BatchNorm",
    "Bias",
    "Constant",
    "Convolution",
    "Deconvolution",
    "Dropout",
    "Embedding",
    "Gaussian",
    "Glorot",
    "Kaiming",
    "Layer",
    "LeakyReLU",
    "Linear",
    "Parallel",
    "Pooling",
    "ReLU",
    "Recurrent",
    "Reshape",
    "Residual",
    "Sequential",
    "Sigmoid",
    "Softmax",
    "Tanh",
    "Uniform",
    "batch_norm",
    "convolution",
    "inference",
    "is_training",
    "linear",
    "seed",
    "training",
]
