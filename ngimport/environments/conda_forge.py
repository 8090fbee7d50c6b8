"""Installs packages from conda-forge: `python conda_forge.py PREFIX CACHE SPEC...`.

It is a program of its own because rattler works on threads that only the end of their process stops.
"""

from __future__ import annotations

import asyncio
import sys
from pathlib import Path

import rattler


async def install(prefix: Path, cache: Path, specs: list[str]) -> None:
    gateway = rattler.Gateway(cache / "index", show_progress=True)
    packages = await rattler.solve(["conda-forge"], specs, gateway, virtual_packages=rattler.VirtualPackage.detect())
    megabytes = sum(package.size or 0 for package in packages) / 1e6
    print(f"Downloading {len(packages)} packages ({megabytes:.0f} MB)", flush=True)
    await rattler.install(packages, prefix, cache / "packages")


if __name__ == "__main__":
    try:
        asyncio.run(install(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
    except Exception as error:  # rattler's errors have no common base
        sys.exit(f"{type(error).__name__}: {error}")
