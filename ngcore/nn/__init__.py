"""Layers on named axes, and what trains them."""

from ngcore.nn.activations import ELU, GELU, LeakyReLU, ReLU, Sigmoid, Softmax, Tanh
from ngcore.nn.containers import Parallel, Reshape, Residual, Sequential
from ngcore.nn.dense import Affine, Bias, Embedding, Linear
from ngcore.nn.dropout import Dropout
from ngcore.nn.functional import batch_norm, convolution, linear
from ngcore.nn.initializers import Constant, Gaussian, Glorot, Kaiming, Uniform
from ngcore.nn.layer import Layer
from ngcore.nn.learning_rates import boundary_rate, exponential_rate, fixed_rate, polynomial_rate, step_rate
from ngcore.nn.losses import binary_cross_entropy, softmax_cross_entropy, squared_error
from ngcore.nn.modes import inference, is_training, training
from ngcore.nn.normalization import BatchNorm
from ngcore.nn.optimizers import SGD, Adagrad, Adam, RMSProp
from ngcore.nn.randomness import seed
from ngcore.nn.recurrent import LSTM, Recurrent
from ngcore.nn.trainer import Diverged, Trainer
from ngcore.nn.windows import Convolution, Deconvolution, Pooling

__all__ = [
    "ELU",
    "GELU",
    "LSTM",
    "SGD",
    "Adagrad",
    "Adam",
    "Affine",
    "BatchNorm",
    "Bias",
    "Constant",
    "Convolution",
    "Deconvolution",
    "Diverged",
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
    "RMSProp",
    "ReLU",
    "Recurrent",
    "Reshape",
    "Residual",
    "Sequential",
    "Sigmoid",
    "Softmax",
    "Tanh",
    "Trainer",
    "Uniform",
    "batch_norm",
    "binary_cross_entropy",
    "boundary_rate",
    "convolution",
    "exponential_rate",
    "fixed_rate",
    "inference",
    "is_training",
    "linear",
    "polynomial_rate",
    "seed",
    "softmax_cross_entropy",
    "squared_error",
    "step_rate",
    "training",
]
