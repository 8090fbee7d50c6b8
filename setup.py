"""Builds the native kernels, where a compiler can. Everything else about the package is in pyproject.toml."""

import os
import shlex
import struct
import subprocess
import sys
from glob import glob
from pathlib import Path
from tempfile import TemporaryDirectory

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError, PlatformError

# "auto" builds the kernels if there is a usable compiler, "required" fails if there is none, and "none" skips them.
KERNELS = os.environ.get("NGIMPORT_KERNELS") or "auto"
if KERNELS not in ("auto", "required", "none"):
    raise SystemExit(f"NGIMPORT_KERNELS must be auto, required or none, not {KERNELS!r}")

# No flag names a CPU: each csrc/isa_*.c file selects its own instruction set, and one is chosen at run time.
COMPILE_FLAGS = [
    "-std=gnu11",
    "-O3",
    "-g0",  # debug information for the unrolled tiles would double the build time
    "-ffp-contract=off",  # only multiply_add fuses, so a result does not depend on which tile computes it
    "-fno-math-errno",  # lets a square root be one instruction
    "-fwrapv",  # a stride that is never taken may be vast enough to overflow when it is scaled
    "-fvisibility=hidden",
]
WINDOWS = sys.platform == "win32"
LINK_FLAGS = ["-static"] if WINDOWS else ["-pthread"]  # A wheel's users have none of MinGW's libraries.
# Python 3.11's headers define MS_WIN64 for MSVC alone.
COMPILE_FLAGS += ["-DMS_WIN64=", "-DNDEBUG"] if WINDOWS else ["-pthread"]

# Windows aligns its stack to 16 bytes, and GCC spills wider vectors as if it had aligned it further (GCC bug 54412).
# From binutils 2.38 on, the assembler can turn those moves into ones that take any address.
WINDOWS_GCC_FLAGS = ["-Wa,-muse-unaligned-vector-move"]
CLANG_PROBE = "int probe(void) { return __clang__; }"

# What the kernels ask of a compiler, and none of their code: Python's headers, its size of pointers, GNU C's vectors
# and atomics. MSVC lacks some of it.
PROBE = f"""
#include <Python.h>
#include <stdatomic.h>

_Static_assert(sizeof(void *) == {struct.calcsize("P")}, "the compiler is for another processor");
typedef float lanes __attribute__((vector_size(16)));

int probe(lanes *x, atomic_int *count)
{{
    *x *= *x;
    return atomic_fetch_add(count, 1);
}}
"""


def has_mingw() -> bool:
    """Asked first, since setuptools would fail outright on a gcc that is missing or Cygwin's, or on a CC of MSVC's."""
    try:
        target = subprocess.check_output([*shlex.split(os.environ.get("CC", "gcc")), "-dumpmachine"], text=True)
    except (OSError, subprocess.CalledProcessError):
        return False
    return target.strip().endswith(("-mingw32", "-windows-gnu"))


class BuildKernels(build_ext):
    """Not `Extension(optional=True)`, which would pass over a mistake in the kernels as well."""

    def finalize_options(self) -> None:
        super().finalize_options()
        if WINDOWS and not self.compiler and has_mingw():
            self.compiler = "mingw32"

    def build_extensions(self) -> None:
        (kernels,) = self.extensions
        if WINDOWS and not self.can_build(CLANG_PROBE, COMPILE_FLAGS):
            kernels.extra_compile_args += WINDOWS_GCC_FLAGS
        if KERNELS == "required" or self.can_build(PROBE, kernels.extra_compile_args):
            super().build_extensions()
        else:
            self.warn("there is no usable C compiler, so ngimport will run on its slower NumPy backend")
            self.extensions = []

    def can_build(self, program: str, flags: list[str]) -> bool:
        with TemporaryDirectory() as folder:
            source = Path(folder, "probe.c")
            source.write_text(program, "ascii")
            try:
                objects = self.compiler.compile([str(source)], folder, extra_postargs=flags)
                self.compiler.link_shared_object(objects, "probe.so", folder, extra_postargs=LINK_FLAGS)
            except (CCompilerError, PlatformError):  # The latter is Windows without Visual Studio.
                return False
        return True


kernels = Extension(
    "ngcore.kernels._native",
    sources=["ngcore/kernels/_native.pyx", *sorted(glob("ngcore/kernels/csrc/*.c"))],
    depends=sorted(glob("ngcore/kernels/csrc/*.h") + glob("ngcore/kernels/*.px[di]")),
    extra_compile_args=COMPILE_FLAGS,
    extra_link_args=LINK_FLAGS,
)

setup(ext_modules=[] if KERNELS == "none" else cythonize([kernels]), cmdclass={"build_ext": BuildKernels})
