"""Real numbers held as narrow codes: real = (code - zero point) * scale.

Every format's quantised operators meet in the composites here. Their operands are the codes, scales and zero points as
a file stores them, so a kernel or an export rule can take a layer whole, and whatever has no such rule expands it.
"""

from ngcore.ops.quantization.block_weights import block_quantized_matmul, unpack_codes
from ngcore.ops.quantization.fake import fake_quantize
from ngcore.ops.quantization.layers import Encoding, quantized_convolution, quantized_matmul
from ngcore.ops.quantization.linear import dequantize, dynamic_parameters, quantize, spread
from ngcore.ops.quantization.narrowing import PowerRounding, narrow_float, saturate
from ngcore.ops.quantization.products import integer_convolution, integer_matmul
from ngcore.ops.quantization.requantization import requantize

__all__ = [
    "Encoding",
    "PowerRounding",
    "block_quantized_matmul",
    "dequantize",
    "dynamic_parameters",
    "fake_quantize",
    "integer_convolution",
    "integer_matmul",
    "narrow_float",
    "quantize",
    "quantized_convolution",
    "quantized_matmul",
    "requantize",
    "saturate",
    "spread",
    "unpack_codes",
]
