"""The sizes to try for the lengths that no weight dictates directly."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import partial

from ngcore.support.dtypes import Ints

_IMAGE_SIZES = (224, 227, 299, 256, 28, 32, 64, 96, 112, 128, 160, 192, 300, 320, 384, 416, 512)
_OTHER_SIZES = (16, 1, 2, 3, 4, 5, 8, 32, 64, 128, 256)
_SIDES = range(1, 2049)
_SIGNAL_LENGTHS = range(1, 2**20)


def usual_sizes(count: int, is_image: bool, thorough: bool) -> Iterator[Ints]:
    """Choices for `count` lengths. Three of an image are its height, width and channels, in either layout."""
    for size in range(1, 257) if thorough else _IMAGE_SIZES if is_image else _OTHER_SIZES:
        if is_image and count == 3:
            yield from [(3, size, size), (size, size, 3), (1, size, size), (size, size, 1)]
        else:
            yield (size,) * count
        if not count:
            return


def planes_giving(wanted: int, features: Callable[[int, int], int]) -> Iterator[Ints]:
    """Heights and widths at which `features`, which grows with both, is `wanted`. Squares come first."""
    yield from ((side, side) for side in _IMAGE_SIZES[:4] if features(side, side) == wanted)

    def square(side: int) -> int:
        return features(side, side)

    if side := _solve(wanted, square):
        yield side, side
    # No square may do. The rows of features then shrink, one at a time, until some number of columns fits.
    count = wanted
    while (smaller := bisect_left(_SIDES, count, key=square)) and 0 < square(smaller) < count:
        count = square(smaller)
        height = _solve(count, square) or smaller
        if width := _solve(wanted, partial(features, height)):
            yield height, width


def lengths_giving(wanted: int, features: Callable[[int], int]) -> Iterator[Ints]:
    if length := _solve(wanted, features, _SIGNAL_LENGTHS):
        yield (length,)


def _solve(wanted: int, function: Callable[[int], int], sizes: range = _SIDES) -> int | None:
    """Strides give a run of solutions. People choose the one that halves most often."""
    solutions = sizes[bisect_left(sizes, wanted, key=function) : bisect_right(sizes, wanted, key=function)]
    return max(solutions, key=lambda n: n & -n, default=None)
