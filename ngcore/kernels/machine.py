"""What this machine offers the kernels."""

import os

from ngcore.kernels._native import panel_widths


def instruction_sets() -> tuple[str, ...]:
    """Those of "avx512", "avx2", "neon" and "baseline" that this CPU can run, best first."""
    return tuple(panel_widths())


def default_threads() -> int:
    """The number of CPUs that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def check_instruction_set(name: str) -> None:
    if name not in instruction_sets():
        raise ValueError(f"this CPU cannot run the instruction set {name!r}; it has {', '.join(instruction_sets())}")
