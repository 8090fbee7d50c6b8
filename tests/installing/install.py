"""Install this checkout into a clean environment by one route, and run check.py there.

    python tests/installing/install.py sdist|wheel|git [--python PATH] [--without-compiler] [PACKAGE...]

The wheel is built from the sdist, as a release's is. The git route installs what is committed.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

CHECKOUT = Path(__file__).resolve().parents[2]


def run(*command, cwd):
    subprocess.run(command, cwd=cwd, check=True)


def copy_checkout(target):
    """Without what git ignores."""
    listed = subprocess.check_output(["git", "ls-files", "-z", "-co", "--exclude-standard"], cwd=CHECKOUT)
    for name in map(os.fsdecode, listed.split(b"\0")):
        if (CHECKOUT / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, target / name)


def build_sdist(folder):
    """From a copy, so that nothing which an earlier build left in the checkout can stand in for a missing file."""
    copy_checkout(folder / "source")
    run(sys.executable, "-m", "build", "--quiet", "--sdist", "--outdir", folder, "source", cwd=folder)
    return next(folder.glob("*.tar.gz"))


def build_package(route, python, folder):
    if route == "git":
        return f"git+{CHECKOUT.as_uri()}"
    sdist = build_sdist(folder)
    if route == "sdist":
        return sdist
    run(python, "-m", "pip", "wheel", "--quiet", "--no-deps", sdist, cwd=folder)
    return next(folder.glob("*.whl"))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("route", choices=["sdist", "wheel", "git"])
    parser.add_argument("packages", nargs="*", help="more to install, such as numpy==2.1.0")
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--without-compiler", action="store_true", help="expect the NumPy backend, and its warning")
    arguments = parser.parse_intermixed_args()
    if arguments.without_compiler:
        os.environ["CC"] = "false"
    with TemporaryDirectory() as name:
        folder = Path(name)
        run(arguments.python, "-m", "venv", folder / "environment", cwd=None)
        python = folder / "environment" / ("Scripts" if sys.platform == "win32" else "bin") / "python"
        package = build_package(arguments.route, python, folder)
        # Compiling every module of every dependency would take longer than the checks.
        run(
            python,
            "-m",
            "pip",
            "install",
            "-q",
            "--no-compile",
            package,
            "onnxruntime",
            *arguments.packages,
            cwd=folder,
        )
        expected = ["--without-kernels"] if arguments.without_compiler else []
        run(python, Path(__file__).resolve().with_name("check.py"), *expected, cwd=folder)


if __name__ == "__main__":
    main()
