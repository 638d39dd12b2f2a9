"""`lockstep-server submit`: one BOINC workunit for each part of a split job.

Run again, it creates only what is missing: the rest of an interrupted submission, and a new
attempt for each part that failed.
"""
import filecmp
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from .jobs import Dispatch, Job, Terms, all_jobs, job_called
from .parts import Part, read_parts
from .project import Project
from .system import Refusal, counted
from .tiers import Needs, Tier, smallest_tier
from .workunits import LAST_CPU_BATCH, create_batch, create_missing

# The scheduler drops the reports of tasks whose names hold the first two, and nothing that has the
# third is ever cleaned up.
BARRED_WORDS = ("download", "upload", "nodelete")


@dataclass(frozen=True)
class Options:
    audit_seconds: Optional[float]
    dispatch: Dispatch
    user: int
    max_upload_bytes: int
    gzip: bool
    gpu_only: bool
    dry_run: bool


def file_names(folder: Path, parts: list[Part]) -> set[str]:
    """With the record by which `lockstep merge` knows all the trials of the job."""
    records = {path.name for path in folder.glob("*.split.json")}
    return records | {name for part in parts
                      for name in (f"{part.name}.wu", *part.own_inputs, *part.size.inputs)}


def refuse_other_job(job: Job, folder: Path, parts: list[Part], terms: Terms) -> None:
    """A job that exists may be continued, but only as it began."""
    names = file_names(folder, parts)
    same, _, _ = filecmp.cmpfiles(folder, job.folder, names, shallow=False)
    if len(same) != len(names) or len(job.attempts()) != len(parts):
        raise Refusal(f"the job {job.name} exists with other parts or inputs: give another --name")
    if job.terms() != terms:
        raise Refusal(f"the job {job.name} was submitted with other options: repeat its --audit, "
                      "--audit-seconds and --gzip, or give another --name")


def copy_job(job: Job, folder: Path, parts: list[Part], terms: Terms) -> None:
    """The hooks judge by this copy, so the operator's own folder is free to change."""
    job.folder.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=job.folder.parent) as scratch:
        draft = Job(Path(scratch), job.name)
        draft.folder.mkdir(parents=True)
        for name in file_names(folder, parts):
            shutil.copy(f"{folder}/{name}", f"{draft.folder}/{name}")
        draft.record(terms)
        os.sync()
        draft.folder.rename(job.folder)


def is_for_gpus_only(job: Job, parts: list[Part], options: Options) -> bool:
    """A job keeps the choice with which it began."""
    if job.exists() and job.dispatch().batch:
        return job.dispatch().batch > LAST_CPU_BATCH
    deadline = options.dispatch.deadline_seconds
    return options.gpu_only or not all(part.size.suits_cpus(deadline) for part in parts)


def describe(job: Job, tier: Tier, parts: list[Part], options: Options) -> None:
    largest = max((part.size for part in parts), key=lambda size: size.work)
    limits = largest.limits()
    way = ("a quorum of two users" if options.audit_seconds is None
           else f"an audit of {options.audit_seconds:g} s, under adaptive replication")
    print(f"Job {job.name}: {counted(len(parts), 'part')} for the app {tier.app}, "
          f"validated by {way}.\n"
          f"It goes to {'GPUs only' if is_for_gpus_only(job, parts, options) else 'any host'}.\n"
          f"The largest part:\n"
          f"  work        {largest.work:.3g}, for {largest.credit:.3g} credits\n"
          f"  per byte    at least {largest.work / largest.result_bytes:.3g} of work, inputs "
          "aside\n"
          f"  download    {largest.download_bytes:,} bytes\n"
          f"  result      at most {largest.result_bytes:,} bytes\n"
          f"  GPU memory  {largest.device_bytes:,} bytes, {largest.buffer_bytes:,} in one piece\n"
          f"  host memory {limits['memory_bytes']:,} bytes\n"
          f"  disk        {limits['disk_bytes']:,} bytes")


def tier_for(project: Project, parts: list[Part]) -> Tier:
    sizes = {part.size for part in parts}
    return smallest_tier(project.apps(), Needs(max(size.device_bytes for size in sizes),
                                               max(size.buffer_bytes for size in sizes),
                                               any(size.needs_f64 for size in sizes)))


def refuse_names(project: Project, job: Job, parts: list[Part]) -> None:
    """Of a new job. To BOINC's database, names that differ only in case are one."""
    taken = {other.name.lower() for other in all_jobs(project.root)}
    if job.folder.exists() or job.name.lower() in taken or project.workunits(job):
        raise Refusal(f"the name {job.name} was used before: give another --name")
    if len({part.name.lower() for part in parts}) < len(parts):
        raise Refusal("BOINC cannot carry two parts whose names differ only in case")
    for word in BARRED_WORDS:
        if any(word in f"{job.name}.{part.name}" for part in parts):
            raise Refusal(f"BOINC cannot carry a task with '{word}' in its name: give another "
                          "--name, or rename the workunit and split it again")


def submit(project: Project, programs: Path, folder: Path, name: str, options: Options) -> None:
    job = job_called(project.root, name)
    parts = read_parts(programs / "lockstep", folder)
    tier = tier_for(project, parts)
    terms = Terms(options.audit_seconds,
                  max(part.size.upload_bytes(options.gzip) for part in parts))
    if terms.upload_bytes > options.max_upload_bytes:
        raise Refusal(f"a result has up to {terms.upload_bytes:,} bytes. Apache refuses more than "
                      "1 GiB, and hosts would retry for months. Make more parts, or raise its "
                      "LimitRequestBody and give --max-upload-gib.")
    if project.setting("one_result_per_user_per_wu") != "1":
        raise Refusal("config.xml must set <one_result_per_user_per_wu> to 1, "
                      "or a user could confirm their own result")
    if job.exists():
        refuse_other_job(job, folder, parts, terms)
    else:
        refuse_names(project, job, parts)

    describe(job, tier, parts, options)
    if options.dry_run:
        return
    if not job.exists():
        copy_job(job, folder, parts, terms)
    job.record_dispatch(options.dispatch._replace(batch=job.dispatch().batch))
    if not job.dispatch().batch:
        create_batch(project, job, tier, options.user, len(parts),
                     is_for_gpus_only(job, parts, options))
    count = create_missing(project, tier, job, parts)
    print(f"Created {counted(count, 'workunit')}. Results gather in {job.folder}")
