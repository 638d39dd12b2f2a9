"""Tiers of GPU memory. BOINC cannot ask for GPU memory by job, so each size of card is an app."""
import re
from dataclasses import dataclass
from typing import Iterable

from .system import Refusal

MIB = 1 << 20
BASE_GIB = 2
DRIVER_MIB = 512  # for the driver's context and the desktop


@dataclass(frozen=True, order=True)
class Tier:
    gib: int

    @property
    def app(self) -> str:
        return "lockstep" if self.gib == BASE_GIB else f"lockstep_{self.gib}g"

    @property
    def title(self) -> str:
        return "Lockstep" if self.gib == BASE_GIB else f"Lockstep for {self.gib} GiB GPUs"

    @property
    def reported_mib(self) -> int:
        """The least that a card must report. Drivers report less than is printed on the box."""
        return self.gib * 1024 * 9 // 10

    def holds(self, memory_bytes: int) -> bool:
        return memory_bytes <= (self.reported_mib - DRIVER_MIB) * MIB


def installed_tiers(apps: Iterable[str]) -> list[Tier]:
    matches = (re.fullmatch(r"lockstep(?:_([1-9][0-9]*)g)?", app) for app in apps)
    return sorted(Tier(int(match[1] or BASE_GIB)) for match in matches if match)


def smallest_tier(apps: Iterable[str], memory_bytes: int) -> Tier:
    tiers = installed_tiers(apps)
    if not tiers:
        raise Refusal("Lockstep is not installed in this project: run `lockstep-server install`")
    for tier in tiers:
        if tier.holds(memory_bytes):
            return tier
    needed = BASE_GIB
    while not Tier(needed).holds(memory_bytes):
        needed *= 2
    raise Refusal(f"a part needs {memory_bytes // MIB} MiB of GPU memory, too much for the largest "
                  f"tier, {tiers[-1].gib} GiB: add one with `install --gpu-gib {needed}`")
