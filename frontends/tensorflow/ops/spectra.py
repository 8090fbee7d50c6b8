"""Complex numbers, and Fourier transforms."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from frontends.tensorflow.ops.elementwise import unary
from frontends.tensorflow.ops.operands import sizes
from frontends.tensorflow.ops.registry import translator
from ngcore import ops
from ngcore.ir.axes import positions
from ngcore.ir.graph import Value
from ngcore.ops.complex_numbers import conjugate, from_pairs, modulus, to_pairs
from ngcore.ops.fourier import fourier
from ngcore.support.dtypes import INT64, Ints
from ngcore.support.errors import ShapeError

# These only repeat the precision of the operand.
_PRECISIONS = ("Tout", "Treal", "Tcomplex")


OF_COMPLEX: dict[str, Callable[[Value], Value]] = {
    "Real": lambda z: to_pairs(z)[..., 0],
    "Imag": lambda z: to_pairs(z)[..., 1],
    "Angle": lambda z: ops.atan2(to_pairs(z)[..., 1], to_pairs(z)[..., 0]),
    "ComplexAbs": modulus,
    "Conj": conjugate,
}
for _op, _operation in OF_COMPLEX.items():
    translator(_op, ignore=_PRECISIONS)(unary(_operation))


@translator("Complex", ignore=_PRECISIONS)
def complex_(real: Value, imaginary: Value) -> Value:
    return from_pairs(ops.where(ops.constant([True, False]), real[..., None], imaginary[..., None]))


def _fitted(x: Value, axis: int, length: ops.Size) -> Value:
    """Cropped, or filled with zeros if it is empty. It is TensorFlow's Python that pads a short signal."""
    given, needed = ops.cast(ops.length(x, axis), INT64), ops.cast(length, INT64)
    fits = ops.check((given == 0) | (given >= needed), "it has {} numbers to transform, and needs {}", given, needed)
    return ops.after(ops.pad(x, [0], [needed - given], axes=[axis]), fits)


def _transformed(pairs: Value, axes: Sequence[int], inverse: bool) -> Value:
    for axis in axes:
        pairs = ops.moveaxis(fourier(ops.moveaxis(pairs, axis, -2), inverse), -2, axis)
    return pairs


def _last_axes(x: Value, count: int) -> Ints:
    return positions(range(-count, 0), x.rank)


def _real_fourier(x: Value, lengths: Sequence[ops.Size], axes: Ints) -> Value:
    """Of the last of the axes, only the first half is kept."""
    for axis, length in zip(axes, lengths, strict=True):
        x = _fitted(x, axis, length)
    spectrum = fourier(ops.pad(x[..., None], [0], [1], axes=[-1]))[..., : lengths[-1] // 2 + 1, :]
    return from_pairs(_transformed(spectrum, axes[:-1], inverse=False))


def _inverse_real_fourier(z: Value, lengths: Sequence[ops.Size], axes: Ints) -> Value:
    half, last = to_pairs(z), lengths[-1]
    for axis, length in zip(axes, [*lengths[:-1], last // 2 + 1], strict=True):
        half = _fitted(half, axis, length)
    half = _transformed(half, axes[:-1], inverse=True)
    # A real signal's spectrum is its own conjugate mirror image.
    mirrored = ops.flip(half[..., 1 : (last + 1) // 2, :], -2) * ops.constant([1, -1], half.dtype)
    return fourier(ops.concatenate([half, mirrored], -2), inverse=True)[..., 0]


def _of_complex(count: int, inverse: bool) -> Callable[[Value], Value]:
    return unary(lambda z: from_pairs(_transformed(to_pairs(z), _last_axes(z, count), inverse)))


def _of_real(count: int, transform: Callable[[Value, Sequence[ops.Size], Ints], Value]) -> Callable[..., Value]:
    def translate(x: Value, fft_length: Value) -> Value:
        if len(lengths := sizes(fft_length)) != count:
            raise ShapeError(f"it transforms {count} axes, and is given {len(lengths)} lengths")
        return transform(x, lengths, _last_axes(x, count))

    return translate


for _suffix, _count in {"": 1, "2D": 2, "3D": 3}.items():
    translator(f"FFT{_suffix}", f"BatchFFT{_suffix}", ignore=_PRECISIONS)(_of_complex(_count, inverse=False))
    translator(f"IFFT{_suffix}", f"BatchIFFT{_suffix}", ignore=_PRECISIONS)(_of_complex(_count, inverse=True))
    translator(f"RFFT{_suffix}", ignore=_PRECISIONS)(_of_real(_count, _real_fourier))
    translator(f"IRFFT{_suffix}", ignore=_PRECISIONS)(_of_real(_count, _inverse_real_fourier))
