"""Builds the native kernels, where a compiler can. Everything else about the package is in pyproject.toml."""

import os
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
    "-pthread",
]
LINK_FLAGS = ["-pthread"]

# What the kernels ask of a compiler, and none of their code: Python's headers, GNU C's vectors, atomics and POSIX
# threads. MSVC and MinGW each lack some of it.
PROBE = """
#include <Python.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

typedef float lanes __attribute__((vector_size(16)));

int probe(lanes *x, atomic_int *count, sigset_t *mask)
{
    *x *= *x;
    return atomic_fetch_add(count, 1) + pthread_sigmask(SIG_SETMASK, mask, NULL) + pthread_atfork(NULL, NULL, NULL);
}
"""


class BuildKernels(build_ext):
    """Not `Extension(optional=True)`, which would pass over a mistake in the kernels as well."""

    def build_extensions(self) -> None:
        if KERNELS == "required" or self.compiler_is_usable():
            super().build_extensions()
        else:
            self.warn("there is no usable C compiler, so ngimport will run on its slower NumPy backend")
            self.extensions = []

    def compiler_is_usable(self) -> bool:
        with TemporaryDirectory() as folder:
            source = Path(folder, "probe.c")
            source.write_text(PROBE, "ascii")
            try:
                objects = self.compiler.compile([str(source)], folder, extra_postargs=COMPILE_FLAGS)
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
