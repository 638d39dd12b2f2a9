"""The folders from `make dist`, by their manifests."""
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import templates
from .system import Refusal, sha256


@dataclass(frozen=True)
class Platform:
    title: str
    suffix: str  # of its plan classes, as BOINC applies a class alike to all platforms
    cpu_features: tuple[str, ...]


PLATFORMS = {
    "x86_64-pc-linux-gnu":
        Platform("Linux running on an AMD x86_64 or Intel EM64T CPU", "", ("avx2", "fma")),
    "windows_x86_64":
        Platform("Microsoft Windows running on an AMD x86_64 or Intel EM64T CPU", "_win",
                 ("avx2", "fma")),
    "aarch64-unknown-linux-gnu": Platform("Linux running on 64-bit ARM", "_arm", ()),
}
REMAKE = "make it again, with the programs, by `make all dist`"


def in_units(version: object, major_unit: int) -> int:
    """BOINC writes glibc 2.17 as 217, and CUDA 12.0 as 12000."""
    match = re.fullmatch(r"([0-9]+)\.([0-9]+)", str(version))
    if not match:
        raise Refusal(f"the manifest does not say what the build reaches: {REMAKE}")
    return major_unit * int(match[1]) + int(match[2])


class Distribution:
    def __init__(self, folder: Path):
        self.folder = folder
        try:
            self.read(json.loads((folder / "manifest.json").read_bytes()))
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise Refusal(f"cannot read {folder / 'manifest.json'} ({error}): give the folder from "
                          "`make dist`") from error

    def read(self, manifest: dict[str, Any]) -> None:
        self.platform = str(manifest["platform"])
        if self.platform not in PLATFORMS:
            raise Refusal(f"{self.folder} is not for any of {', '.join(PLATFORMS)}")
        # The server's own programs must be able to judge all that this one computes.
        if manifest.get("sources") != templates.read("sources").strip():
            raise Refusal(f"{self.folder} and this lockstep-server were built from different "
                          f"sources: {REMAKE}, and run the lockstep-server of that build")
        files = {name: self.verified(name, digest) for name, digest in manifest["sha256"].items()}
        self.program = files[manifest["program"]]
        self.companions = [*(files[name] for name in sorted(files) if name.startswith("lib")),
                           files["LICENSES.txt"]]
        self.markers = {backend: files[f"backend_{backend}"] for backend in manifest["backends"]}
        self.api_version = str(manifest["api_version"])
        if not re.fullmatch(r"[0-9]+(\.[0-9]+){2}", self.api_version):
            raise Refusal(f"{self.folder}: api_version does not hold a version such as 7.20.5")
        # By the tags of a plan class.
        self.floors = {"min_libc_version": in_units(manifest["least_glibc"] or "0.0", 100)}
        if "cuda" in self.markers:
            self.floors["min_nvidia_compcap"] = in_units(manifest["least_compute_capability"], 100)
            self.floors["min_cuda_version"] = in_units(manifest["least_cuda"], 1000)

    def verified(self, name: str, digest: str) -> Path:
        path = self.folder / name
        if not re.fullmatch(r"[A-Za-z0-9._+-]+", name):
            raise Refusal(f"BOINC cannot carry a file named {name!r}")
        if not path.is_file() or sha256(path) != digest:
            raise Refusal(f"{path} is missing or damaged: make it again with `make dist`")
        return path


def read_distributions(folders: list[Path]) -> list[Distribution]:
    by_platform: dict[str, Distribution] = {}
    for dist in map(Distribution, folders):
        other = by_platform.setdefault(dist.platform, dist)
        if other is not dist:
            raise Refusal(f"{other.folder} and {dist.folder} are both for {dist.platform}")
    return list(by_platform.values())
