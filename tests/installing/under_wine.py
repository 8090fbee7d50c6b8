"""Build the Windows wheel on Linux, install it into Windows' own Python under Wine, and check it there.

    python tests/installing/under_wine.py FOLDER [--compiler COMMAND] [--tests PATH...]

FOLDER then holds the wheel, and `python`, which starts that interpreter. It needs micromamba, and Debian's wine,
wine64, wine64-preloader and gcc-mingw-w64-x86-64-win32.
"""

import argparse
import os
import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from install import build_sdist, copy_checkout, run

HERE = Path(__file__).resolve().parent
MINGW = "x86_64-w64-mingw32"
# Later ones call functions that Wine 8 lacks, to copy a file and to name the platform.
PYTHON = "python=3.11"

# Those of code that differs on Windows. All of them take about ten times as long.
USUAL_TESTS = [
    *(f"tests/ngcore/kernels/test_{name}.py" for name in ("threads", "program", "formula")),
    *(f"tests/ngimport/tools/test_{name}.py" for name in ("environments", "live")),
    *(f"tests/ngimport/batches/test_{name}.py" for name in ("items", "resuming")),
    "tests/ngimport/test_cli.py",
]
TEST_TOOLS = ["flask", "hypothesis", "pandas", "psutil", "pytest", "scikit-learn"]

# Microsoft's runtime libraries lie beside python.exe. With Wine's own, NumPy lacks complex functions, and onnxruntime
# crashes when it logs. A crash must not wait in a debugger. Python's streams must be pipes, not Linux files.
LAUNCHER = """#!/bin/bash
folder=$(dirname "$(readlink -f "$0")")
export WINEPREFIX=$folder/prefix WINEDEBUG=-all
export WINEDLLOVERRIDES="ucrtbase,msvcp140,msvcp140_1,vcruntime140,vcruntime140_1=n,b;winedbg.exe=d"
unset PYTHONDONTWRITEBYTECODE PYTHONPATH
set -o pipefail
true | wine "$folder/env/python.exe" "$@" 2>&1 | cat
"""

# Extensions that are written in Rust import this one function, which Wine 8 lacks.
RANDOM_BYTES = """
#include <windows.h>
BOOLEAN NTAPI SystemFunction036(PVOID, ULONG);
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE data, SIZE_T size) { return SystemFunction036(data, size); }
"""


def install_python(folder):
    channel = ["--platform", "win-64", "--override-channels", "--channel", "conda-forge"]
    run("micromamba", "create", "--quiet", "--yes", "--prefix", folder / "env", *channel, PYTHON, cwd=folder)
    wine = os.environ | {"WINEPREFIX": str(folder / "prefix"), "WINEDEBUG": "-all"}
    subprocess.run(["wine", "winecfg", "-v", "win10"], env=wine, check=True, capture_output=True)
    library = folder / "prefix/drive_c/windows/system32/bcryptprimitives.dll"
    compile_input = [f"{MINGW}-gcc", "-shared", "-xc", "-", "-ladvapi32", "-o", library]
    subprocess.run(compile_input, input=RANDOM_BYTES, text=True, check=True)
    (folder / "python").write_text(LAUNCHER, "ascii")
    (folder / "python").chmod(0o755)
    subprocess.run([folder / "python", "-m", "ensurepip"], check=True, capture_output=True)


def build_wheel(folder, compiler):
    """With pip and setup.py on the Windows side, as on Windows itself. Only the compiler is a Linux program."""
    bridged = f'"Z:{folder}/env/python.exe" "Z:{HERE}/cross_compiler.py" {compiler}'
    variables = os.environ | {"CC": bridged, "NGIMPORT_KERNELS": "required"}
    with TemporaryDirectory() as scratch:
        command = [folder / "python", "-m", "pip", "wheel", "-q", "--no-deps", f"Z:{build_sdist(Path(scratch))}"]
        subprocess.run(command, cwd=folder, env=variables, check=True)
    return next(folder.glob("ngimport-*-win_amd64.whl"))


def check_machine_code(wheel, is_clang):
    """What a run here would miss: a library that only this machine has, or a crash with another processor or stack."""
    with ZipFile(wheel) as archive, TemporaryDirectory() as scratch:
        (name,) = (name for name in archive.namelist() if name.endswith(".pyd"))
        listing = subprocess.check_output([f"{MINGW}-objdump", "-pd", archive.extract(name, scratch)], text=True)
    libraries = set(re.findall(r"DLL Name: (\S+)", listing.lower()))
    assert {x for x in libraries if not x.startswith(("python3", "api-ms-win-crt-"))} <= {"kernel32.dll", "msvcrt.dll"}
    assert "zmm" in listing
    # Clang aligns the stack before it relies on that. See setup.py.
    assert is_clang or not re.findall(r"vmov(?:ap[sd]|dqa\d*) .*\(.*", listing)


def run_tests(folder, wheel, paths):
    """They expect the source beside them, so they run in a copy of the checkout with the wheel unpacked over it."""
    with TemporaryDirectory() as scratch, ZipFile(wheel) as archive:
        copy_checkout(Path(scratch))
        archive.extractall(scratch)
        # The manual's examples need bash, and the page's tests a browser.
        left_out = ["--ignore=tests/manual", "--ignore=tests/ngimport/comparison/test_page.py"]
        run(folder / "python", "-m", "pytest", "-q", *left_out, *paths, cwd=scratch)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="a new one")
    parser.add_argument("--tests", nargs="+", default=USUAL_TESTS, help="from the checkout's root; `tests` for all")
    parser.add_argument("--compiler", default=f"{MINGW}-gcc", help=f"such as 'clang --target={MINGW}'")
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    folder.mkdir()
    install_python(folder)
    wheel = build_wheel(folder, arguments.compiler)
    check_machine_code(wheel, "clang" in arguments.compiler)
    pip = [folder / "python", "-m", "pip", "install", "-q", "--no-warn-script-location", "--no-compile"]
    run(*pip, f"{wheel.name}[onnxruntime,pillow]", *TEST_TOOLS, cwd=folder)
    run(folder / "python", f"Z:{HERE}/check.py", cwd=folder)
    run_tests(folder, wheel, arguments.tests)


if __name__ == "__main__":
    main()
