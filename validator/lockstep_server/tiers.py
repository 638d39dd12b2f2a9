"""Tiers of GPU. BOINC cannot ask for memory or f64 by job, so each kind of card is an app."""
import re
from dataclasses import dataclass
from typing import Iterable

from .system import Refusal

MIB = 1 << 20
BASE_GIB = 2
DRIVER_MIB = 512  # for the driver's context and the desktop
BUFFER_SHARE = 4  # OpenCL promises a quarter of the memory in one piece, and NVIDIA's gives no more


@dataclass(frozen=True)
class Needs:
    memory_bytes: int
    buffer_bytes: int
    f64: bool


@dataclass(frozen=True, order=True)
class Tier:
    gib: int
    f64: bool = False

    @property
    def app(self) -> str:
        size = "" if self.gib == BASE_GIB else f"_{self.gib}g"
        return f"lockstep{size}{'_f64' if self.f64 else ''}"

    @property
    def title(self) -> str:
        size = "" if self.gib == BASE_GIB else f" for {self.gib} GiB GPUs"
        return f"Lockstep{size}{' in double precision' if self.f64 else ''}"

    @property
    def reported_mib(self) -> int:
        """The least that a card must report. Drivers report less than is printed on the box."""
        return self.gib * 1024 * 9 // 10

    def holds(self, needs: Needs) -> bool:
        return (needs.memory_bytes <= (self.reported_mib - DRIVER_MIB) * MIB
                and needs.buffer_bytes * BUFFER_SHARE <= self.reported_mib * MIB)


def installed_tiers(apps: Iterable[str]) -> list[Tier]:
    matches = (re.fullmatch(r"lockstep(?:_([1-9][0-9]*)g)?(_f64)?", app) for app in apps)
    return sorted(Tier(int(match[1] or BASE_GIB), bool(match[2])) for match in matches if match)


def smallest_tier(apps: Iterable[str], needs: Needs) -> Tier:
    tiers = [tier for tier in installed_tiers(apps) if tier.f64 == needs.f64]
    if not tiers:
        raise Refusal("Lockstep is not installed in this project: run `lockstep-server install`")
    for tier in tiers:
        if tier.holds(needs):
            return tier
    needed = BASE_GIB
    while not Tier(needed).holds(needs):
        needed *= 2
    raise Refusal(f"a part needs {needs.memory_bytes // MIB} MiB of GPU memory, "
                  f"{needs.buffer_bytes // MIB} MiB of it in one piece, too much for the largest "
                  f"tier, {tiers[-1].gib} GiB: add one with `install --gpu-gib {needed}`")
