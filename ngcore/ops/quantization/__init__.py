"""Real numbers held as narrow codes: real = (code - zero point) * scale.

Every format's quantised operators meet in the composites here. Their operands are the codes, scales and zero points as
a file stores them, so a kernel or an export rule can take a layer whole, and whatever has no such rule expands it.
"""

from ngcore.ops.quantization.block_weights import block_quantized_matmul, unpack_codes
from ngcore.ops.quantization.dynamic_range import codes_by_range, dynamic_range_matmul, dynamic_range_sums
from ngcore.ops.quantization.fake import fake_quantize
from ngcore.ops.quantization.layers import Encoding, quantized_convolution, quantized_matmul
from ngcore.ops.quantization.linear import dequantize, dynamic_parameters, quantize, spread
from ngcore.ops.quantization.narrowing import PowerRounding, narrow_float, saturate
from ngcore.ops.quantization.operations import Operation, StaticEncoding, quantized_operation
from ngcore.ops.quantization.products import integer_convolution, integer_matmul
from ngcore.ops.quantization.requantization import requantize

__all__ = [
    "Encoding",
    "Operation",
    "PowerRounding",
    "StaticEncoding",
    "block_quantized_matmul",
    "codes_by_range",
    "dequantize",
    "dynamic_parameters",
    "dynamic_range_matmul",
    "dynamic_range_sums",
    "fake_quantize",
    "integer_convolution",
    "integer_matmul",
    "narrow_float",
    "quantize",
    "quantized_convolution",
    "quantized_matmul",
    "quantized_operation",
    "requantize",
    "saturate",
    "spread",
    "unpack_codes",
]
