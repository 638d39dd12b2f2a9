"""Puts the program into the wheel: that of the dist in $LOCKSTEP_DIST, or else one built here."""
from __future__ import annotations

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def files_of_dist(dist: Path) -> tuple[str, list[Path]]:
    manifest = json.loads((dist / "manifest.json").read_text())
    processor = manifest["platform"].partition("-")[0]
    glibc = manifest["least_glibc"]
    platform = f"manylinux_{glibc.replace('.', '_')}_{processor}" if glibc else "win_amd64"
    return platform, [dist / manifest["program"], dist / "LICENSES.txt"]


def files_built_here(root: Path) -> tuple[str, list[Path]]:
    program = "build-wheel/lockstep"
    if sys.platform != "linux":
        raise RuntimeError("Lockstep is built on Linux; for Windows, install a wheel made there")
    if subprocess.call(["make", "-C", root, "BUILD=build-wheel", "WITHOUT_LIBBOINC=1", program]):
        raise RuntimeError("cannot build the program; on Debian or Ubuntu it needs: apt install "
                           "gcc make zlib1g-dev libjansson-dev nettle-dev libdeflate-dev "
                           "opencl-c-headers")
    return sysconfig.get_platform().replace("-", "_"), [root / program]


class ProgramHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        dist = os.environ.get("LOCKSTEP_DIST")
        platform, files = files_of_dist(Path(dist)) if dist else files_built_here(Path(self.root))
        build_data.update(tag=f"py3-none-{platform}", pure_python=False)
        for path in files:
            build_data["force_include"][str(path.absolute())] = f"lockstep/bin/{path.name}"
