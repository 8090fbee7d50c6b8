"""An installation that no compiler built."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]


def test_everything_runs_on_numpy_and_says_so(tmp_path):
    for package in ("ngcore", "frontends", "ngimport"):
        shutil.copytree(CHECKOUT / package, tmp_path / package, ignore=shutil.ignore_patterns("*.so", "*.pyd"))
    command = [sys.executable, Path(__file__).with_name("check.py"), "--without-kernels"]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path)}, capture_output=True)
    assert done.returncode == 0 and b"ok: conversion" in done.stdout, done.stderr.decode(errors="replace")
