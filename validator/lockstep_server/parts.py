"""The parts of a split job, and BOINC's limits for each, from what `lockstep check` says."""
import json
import math
import os
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .jobs import FILE_NAME
from .system import Failure, Refusal, run
from .tiers import MIB

OPERATIONS_PER_CREDIT = 4.32e11  # BOINC's scale: 200 credits for a day at 1 GFLOPS

# The client ends a task after bound / (the device's supposed speed) seconds. A workunit always
# ends, so the bound need only catch a hung device, and must spare every honest one: f64 can run at
# 1/64 of the speed that BOINC supposes, and element-wise work slower still. Small steps and
# start-up cost time without operations, so each is given its time on a very fast card.
SLOWDOWN = 10_000
FASTEST_FLOPS = 1e14
STEP_SECONDS = 1e-4
START_SECONDS = 600

DRIVER_BYTES = 512 * MIB  # host memory of a GPU driver and its compiler
SLOT_BYTES = 64 * MIB  # libraries, stderr, and the cache of compiled kernels
MAX_INPUT_BYTES = 2**31 - 1  # stage_file_native records a file's size in 32 bits
SLOT_FILES = ("stderr.txt", "stdout.txt", "LICENSES.txt")


@dataclass(frozen=True)
class Part:
    path: Path
    digest: str
    inputs: tuple[str, ...]
    flops: float
    steps: float
    device_bytes: int
    buffer_bytes: int  # the largest
    needs_f64: bool
    host_bytes: int  # on the CPU or beside a GPU, whichever is more
    result_bytes: int
    checkpoint_bytes: int

    @property
    def credit(self) -> float:
        return self.flops / OPERATIONS_PER_CREDIT

    def input_bytes(self) -> int:
        return sum((self.path.parent / name).stat().st_size for name in self.inputs)

    def upload_bytes(self, gzip: bool) -> int:
        """Gzip makes random data slightly larger."""
        return self.result_bytes + (self.result_bytes // 1000 + 1024 if gzip else 0)

    def limits(self) -> dict[str, int]:
        """By their names in input_template.xml."""
        idle_seconds = START_SECONDS + STEP_SECONDS * self.steps
        # The current checkpoint, the one before and the one being written; a result and its gzip.
        written = 3 * self.checkpoint_bytes + 2 * self.result_bytes
        return {
            "operations": max(1, math.ceil(self.flops)),
            "operations_bound": math.ceil(SLOWDOWN * self.flops + FASTEST_FLOPS * idle_seconds),
            "memory_bytes": self.host_bytes + DRIVER_BYTES,
            "disk_bytes": self.path.stat().st_size + self.input_bytes() + written + SLOT_BYTES,
        }


def refuse_name(name: str) -> None:
    if not re.fullmatch(FILE_NAME, name) or name in SLOT_FILES:
        raise Refusal(f"BOINC cannot carry a file named {name!r}: use ASCII letters, digits, '_', "
                      f"'-' and single dots, no folder, and none of {', '.join(SLOT_FILES)}")


def read_part(lockstep: Path, path: Path) -> Part:
    refuse_name(path.name)
    try:
        facts = json.loads(run(lockstep, "check", "--json", path))
    except Failure as error:
        raise Refusal(str(error)) from error
    inputs = tuple(file["name"] for file in facts["inputs"])
    for name in inputs:
        refuse_name(name)
        if (path.parent / name).stat().st_size > MAX_INPUT_BYTES:
            raise Refusal(f"{name} is too large to send: BOINC stages files below 2 GiB")
    return Part(path, facts["digest"], inputs, facts["flops"], facts["steps"],
                device_bytes=facts["device_memory_bytes"],
                buffer_bytes=facts["largest_buffer_bytes"], needs_f64=facts["needs_f64"],
                host_bytes=max(facts["memory_bytes"], facts["host_memory_bytes"]),
                result_bytes=facts["result_bytes"], checkpoint_bytes=facts["checkpoint_bytes"])


def read_parts(lockstep: Path, folder: Path) -> list[Part]:
    paths = sorted(folder.glob("*.wu"))
    if not paths:
        raise Refusal(f"{folder} holds no workunits: give the folder that `lockstep split` wrote")
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        parts = list(pool.map(lambda path: read_part(lockstep, path), paths))
    for part in parts:
        if part.digest != parts[0].digest:
            raise Refusal(f"{paths[0].name} and {part.path.name} are parts of different jobs")
    return parts
