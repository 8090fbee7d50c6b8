"""Builds the native kernels. Everything else about the package is in pyproject.toml."""

from glob import glob

from Cython.Build import cythonize
from setuptools import Extension, setup

# No flag names a CPU: each csrc/isa_*.c file selects its own instruction set, and one is chosen at run time.
COMPILE_FLAGS = [
    "-std=gnu11",
    "-O3",
    "-g0",  # debug information for the unrolled tiles would double the build time
    "-ffp-contract=off",  # only multiply_add fuses, so a result does not depend on which tile computes it
    "-fno-math-errno",  # lets a square root be one instruction
    "-fwrapv",  # a stride that is never taken may be vast enough to overflow when it is scaled
    "-fvisibility=hidden",
    "-pthread",
]

kernels = Extension(
    "ngcore.kernels._native",
    sources=["ngcore/kernels/_native.pyx", *sorted(glob("ngcore/kernels/csrc/*.c"))],
    depends=sorted(glob("ngcore/kernels/csrc/*.h") + glob("ngcore/kernels/*.px[di]")),
    extra_compile_args=COMPILE_FLAGS,
    extra_link_args=["-pthread"],
)

setup(ext_modules=cythonize([kernels]))
