"""Real numbers held as narrow codes: real = (code - zero point) * scale."""

from ngcore.ops.quantization.linear import dequantize, dynamic_parameters, fake_quantize, quantize, spread
from ngcore.ops.quantization.narrowing import PowerRounding, narrow_float, saturate
from ngcore.ops.quantization.products import integer_convolution, integer_matmul
from ngcore.ops.quantization.requantization import requantize, requantize_fixed_point

__all__ = [
    "PowerRounding",
    "dequantize",
    "dynamic_parameters",
    "fake_quantize",
    "integer_convolution",
    "integer_matmul",
    "narrow_float",
    "quantize",
    "requantize",
    "requantize_fixed_point",
    "saturate",
    "spread",
]
