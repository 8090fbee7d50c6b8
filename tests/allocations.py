"""Measuring what a call allocates. NumPy reports to tracemalloc too."""

import tracemalloc


def peak_bytes(call):
    """The least of three tries: the first may import, and any one may see Python regrow its table of interned names."""
    peaks = []
    for _ in range(3):
        tracemalloc.start()
        try:
            call()
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
    return min(peaks)
