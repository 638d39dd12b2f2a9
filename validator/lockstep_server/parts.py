"""The parts of a split job, and BOINC's limits for each, from what `lockstep check` says."""
import json
import math
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from .jobs import FILE_NAME
from .system import Failure, Refusal, run
from .tiers import MIB

OPERATIONS_PER_CREDIT = 4.32e11  # BOINC's scale: 200 credits for a day at 1 GFLOPS
LEAST_CREDIT = 1e-6  # BOINC stores six decimals, and takes 0 for a fault

# The client ends a task after bound / (the device's supposed speed) seconds. A workunit always
# ends, so the bound need only catch a hung device, and must spare every honest one: f64 can run at
# 1/64 of the speed that BOINC supposes, and element-wise work slower still. Small steps and
# start-up cost time without operations, so each is given its time on a very fast card.
SLOWDOWN = 10_000
FASTEST_FLOPS = 1e14
STEP_SECONDS = 1e-4
START_SECONDS = 600

# A CPU host is taken to have two slow cores, to compute half of the time, and to be stopped hourly.
CPU_WORK_PER_SECOND = 1e10
LONGEST_CPU_STRETCH = 3600

DRIVER_BYTES = 512 * MIB  # host memory of a GPU driver and its compiler
SLOT_BYTES = 64 * MIB  # libraries, stderr, and the cache of compiled kernels
MAX_INPUT_BYTES = 2**31 - 1  # stage_file_native records a file's size in 32 bits
MAX_INPUTS = 100  # their descriptions must fit the 64 KiB of a workunit's record
MAX_OWN_INPUTS = 60  # and their names the 4096 characters of a line for create_work
FAR_TRIALS = 2**32 - 1  # from there on a part needs other memory

# Files that a task's folder has already, and the devices of Windows. Case does not count there.
TAKEN = re.compile(r"(stderr|stdout|LICENSES)\.txt|workunit|result(\.ckpt.*)?|backend|"
                   r"init_data\.xml|boinc_(finish_called|lockfile|mmap_file|temporary_exit)|"
                   r"libboinc.*\.so\.7|(con|prn|aux|nul|com[0-9]|lpt[0-9])(\..*)?|.*\.", re.I)
OWN_INPUT = re.compile(r'load_each\("([^"]*)"[^()]*\bslice="')  # as `split` writes it


@dataclass(frozen=True)
class Size:
    """What all the parts of a job have in common that have as many trials."""
    inputs: tuple[str, ...]  # those of every part
    download_bytes: int  # with a part's text and its own inputs, at most
    work: float
    stretch_seconds: float  # the longest without a checkpoint, on a slow core
    steps: float
    device_bytes: int
    buffer_bytes: int  # the largest
    needs_f64: bool
    host_bytes: int  # on the CPU or beside a GPU, whichever is more
    result_bytes: int
    checkpoint_bytes: int

    @property
    def credit(self) -> float:
        return max(self.work / OPERATIONS_PER_CREDIT, LEAST_CREDIT)

    def suits_cpus(self, deadline_seconds: int) -> bool:
        return (self.work <= CPU_WORK_PER_SECOND * deadline_seconds
                and self.stretch_seconds <= LONGEST_CPU_STRETCH)

    def upload_bytes(self, gzip: bool) -> int:
        """Gzip makes random data slightly larger."""
        return self.result_bytes + (self.result_bytes // 1000 + 1024 if gzip else 0)

    def limits(self) -> dict[str, int]:
        """By their names in input_template.xml."""
        idle_seconds = START_SECONDS + STEP_SECONDS * self.steps
        # The current checkpoint, the one before and the one being written; a result and its gzip.
        written = 3 * self.checkpoint_bytes + 2 * self.result_bytes
        return {
            "operations": max(1, math.ceil(self.work)),
            "operations_bound": math.ceil(SLOWDOWN * self.work + FASTEST_FLOPS * idle_seconds),
            "memory_bytes": self.host_bytes + DRIVER_BYTES,
            "disk_bytes": self.download_bytes + written + SLOT_BYTES,
        }


@dataclass(frozen=True)
class Part:
    name: str  # without .wu
    first_trial: int
    own_inputs: tuple[str, ...]  # its entries of each load_each
    size: Size


def refuse_name(name: str) -> None:
    if not re.fullmatch(FILE_NAME, name):
        raise Refusal(f"BOINC cannot carry a file named {name!r}: use up to 100 ASCII letters, "
                      "digits, '_', '-' and single dots, and no folder")


def input_bytes(folder: Path, names: tuple[str, ...]) -> int:
    total = 0
    for name in names:
        refuse_name(name)
        if TAKEN.fullmatch(name):
            raise Refusal(f"BOINC cannot carry a file named {name!r}, which means something else "
                          "on a host: rename the input")
        if not (folder / name).is_file():
            raise Refusal(f"{folder} lacks the input {name}")
        size = (folder / name).stat().st_size
        if size > MAX_INPUT_BYTES:
            raise Refusal(f"{name} is too large to send: BOINC stages files below 2 GiB")
        total += size
    return total


def read_size(lockstep: Path, path: Path, own_inputs: tuple[str, ...]) -> Size:
    try:
        facts = json.loads(run(lockstep, "check", "--json", path))
    except Failure as error:
        raise Refusal(str(error)) from error
    names = [file["name"] for file in facts["inputs"]]
    if len(names) > MAX_INPUTS or len(own_inputs) > MAX_OWN_INPUTS:
        raise Refusal(f"BOINC cannot carry more than {MAX_INPUTS} inputs, {MAX_OWN_INPUTS} of them "
                      "for load_each: join some")
    if len({name.lower() for name in names}) < len(names):
        raise Refusal("BOINC cannot carry two inputs whose names differ only in case")
    inputs = tuple(name for name in names if name not in own_inputs)
    return Size(inputs, input_bytes(path.parent, inputs), facts["work"],
                facts["longest_stretch_seconds"], facts["steps"],
                device_bytes=facts["device_memory_bytes"],
                buffer_bytes=facts["largest_buffer_bytes"], needs_f64=facts["needs_f64"],
                host_bytes=max(facts["memory_bytes"], facts["host_memory_bytes"]),
                result_bytes=facts["result_bytes"], checkpoint_bytes=facts["checkpoint_bytes"])


def trials_of_parts(lockstep: Path, folder: Path) -> dict[str, range]:
    """`merge` sees that the parts are of one job, and all of it, and lists those with no result.

    So it is shown the folder without its results.
    """
    names = set(os.listdir(folder))
    hidden = {name for name in names if name.endswith(".npz") and f"{name[:-4]}.wu" in names}
    with tempfile.TemporaryDirectory() as scratch:
        for name in names - hidden if hidden else ():
            os.symlink(folder / name, f"{scratch}/{name}")
        done = subprocess.run([lockstep, "merge", scratch if hidden else folder, "--json", "-o",
                               f"{scratch}/.all"], capture_output=True, text=True, errors="replace")
    if not done.stdout:
        raise Refusal(done.stderr.strip().replace(scratch, str(folder)))
    trials = {}
    for gap in json.loads(done.stdout)["missing"]:
        if not gap["file"]:
            raise Refusal(f"{folder} has no part with the trials from {gap['first']}: its `split` "
                          "was cut short, or a part was lost")
        trials[gap["file"].removesuffix(".npz")] = range(gap["first"], gap["first"] + gap["count"])
    return trials


def read_group(lockstep: Path, paths: list[Path], trials: dict[str, range]) -> list[Part]:
    texts = {path: path.read_text(errors="replace") for path in paths}
    own = {path: tuple(dict.fromkeys(OWN_INPUT.findall(text))) for path, text in texts.items()}
    size = read_size(lockstep, paths[0], own[paths[0]])
    most = max(len(texts[path]) + input_bytes(path.parent, own[path]) for path in paths)
    size = replace(size, download_bytes=size.download_bytes + most)
    return [Part(path.stem, trials[path.stem].start, own[path], size) for path in paths]


def read_parts(lockstep: Path, folder: Path) -> list[Part]:
    """`lockstep check` loads the inputs, so it runs only once for each size of part."""
    paths = sorted(folder.glob("*.wu"))
    if not paths:
        raise Refusal(f"{folder} holds no workunits: give the folder that `lockstep split` wrote")
    for path in paths:
        refuse_name(path.name)
    trials = trials_of_parts(lockstep, folder)
    groups: dict[tuple[int, bool], list[Path]] = {}
    for path in paths:
        own = trials[path.stem]
        groups.setdefault((len(own), own.stop > FAR_TRIALS), []).append(path)
    return [part for group in groups.values() for part in read_group(lockstep, group, trials)]
