"""Measuring in a process of its own, so that its memory is the model's alone."""

import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any


def resident_mib(field: str = "VmRSS") -> float:
    """It includes the pages of mapped files. Linux only."""
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 1024


def peak_mib() -> float:
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset / 2**20
    return resident_mib("VmHWM")


def in_child(*arguments: object) -> Any:
    """What the `measure` that this script gave to `serve` returns for these arguments, which reach it as text."""
    return json.loads(subprocess.check_output([sys.executable, sys.argv[0], "--child", *map(str, arguments)]))


def serve(main: Callable[[], int], measure: Callable[..., Any]) -> None:
    if sys.argv[1:2] != ["--child"]:
        sys.exit(main())
    print(json.dumps(measure(*sys.argv[2:])))
