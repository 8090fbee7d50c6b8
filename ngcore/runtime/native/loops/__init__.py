"""Loops whose trips are all kernels, and so run from the first to the last in one call."""

from ngcore.runtime.native.loops.planning import Workshop
from ngcore.runtime.native.loops.step import loop_step

__all__ = ["Workshop", "loop_step"]
