"""What this machine offers the kernels."""

from ngcore.kernels._native import Steps, peak
from ngcore.kernels._native import vector_widths as widths_by_set
from ngcore.support import limits

# Some tens of milliseconds in all, of which the best round counts.
_PEAK_FLOPS, _PEAK_ROUNDS = 2 * 10**8, 20


def instruction_sets() -> tuple[str, ...]:
    """Those of "avx512", "avx2", "neon" and "baseline" that this CPU can run, best first."""
    return tuple(widths_by_set())


def default_threads() -> int:
    return limits.usable_cpus()


def check_instruction_set(name: str) -> None:
    if name not in instruction_sets():
        raise ValueError(f"this CPU cannot run the instruction set {name!r}; it has {', '.join(instruction_sets())}")


def vector_widths(instruction_set: str) -> tuple[int, int]:
    """The floats in a vector, and the output channels in a panel of weights."""
    check_instruction_set(instruction_set)
    return widths_by_set()[instruction_set]


def measure_peak(instruction_set: str, threads: int) -> float:
    """The floating-point operations a second that these threads reach when they touch no memory."""
    check_instruction_set(instruction_set)
    steps, flops = Steps(instruction_set, threads), _PEAK_FLOPS * min(threads, default_threads())
    for _ in range(_PEAK_ROUNDS):
        steps.append(peak(flops))
    return flops / min(steps.run((), timed=True))
