"""`lockstep-server submit`: one BOINC workunit for each part of a split job.

Run again, it creates only what is missing: the rest of an interrupted submission, and a new
attempt for each part that failed.
"""
import filecmp
import os
import shutil
import stat
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from . import templates
from .jobs import Attempt, Job, Terms
from .parts import Part, read_parts
from .project import Project
from .system import Failure, Refusal, counted, fingerprint, write_file
from .tiers import Needs, Tier, smallest_tier


@dataclass(frozen=True)
class Options:
    audit_seconds: Optional[float]
    deadline_seconds: int
    gzip: bool
    dry_run: bool


def file_names(parts: list[Part]) -> set[str]:
    """With the record by which `lockstep merge` knows all the trials of the job."""
    records = {path.name for path in parts[0].path.parent.glob("*.split.json")}
    return records | {name for part in parts for name in (part.path.name, *part.inputs)}


def refuse_other_job(job: Job, parts: list[Part], terms: Terms) -> None:
    """A job that exists may be continued, but only as it began."""
    names = file_names(parts)
    same, _, _ = filecmp.cmpfiles(parts[0].path.parent, job.folder, names, shallow=False)
    if len(same) != len(names) or len(job.attempts()) != len(parts):
        raise Refusal(f"the job {job.name} exists with other parts or inputs: give another --name")
    if job.terms() != terms:
        raise Refusal(f"the job {job.name} was submitted with other options: repeat its --audit, "
                      "--audit-seconds and --gzip, or give another --name")


def copy_job(job: Job, parts: list[Part], terms: Terms) -> None:
    """The hooks judge by this copy, so the operator's own folder is free to change."""
    job.folder.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=job.folder.parent) as scratch:
        draft = Job(Path(scratch), job.name)
        draft.folder.mkdir(parents=True)
        for name in file_names(parts):
            shutil.copy(parts[0].path.parent / name, draft.folder / name)
        draft.record(terms)
        os.sync()
        draft.folder.rename(job.folder)


def stage(project: Project, job: Job, files: dict[str, Path]) -> None:
    """Puts each file in the download folder, under its key."""
    with tempfile.TemporaryDirectory(prefix=".", dir=job.folder) as scratch:
        for physical_name, path in files.items():
            if path.stat().st_mode & stat.S_IROTH:
                os.link(path, Path(scratch) / physical_name)
            else:  # the web server must be able to read what is staged
                shutil.copyfile(path, Path(scratch) / physical_name)
        project.tool("stage_file_native", "--copy", scratch)


def output_template(project: Project, upload_bytes: int, gzip: bool) -> str:
    name = f"templates/lockstep_out_{upload_bytes}{'_gzip' if gzip else ''}"
    if not (project.root / name).exists():
        values = {"upload_bytes": upload_bytes, "gzip": int(gzip)}
        write_file(project.root / name, templates.render("output_template.xml", values).encode())
    return name


def create_work(project: Project, tier: Tier, attempt: Attempt, part: Part,
                physical_names: dict[str, str], options: Options) -> None:
    values = {**part.limits(), "deadline_seconds": options.deadline_seconds,
              "quorum": 2 if options.audit_seconds is None else 1}
    inputs = [{"logical_name": name, "physical_name": physical_names[name]} for name in part.inputs]
    output = output_template(project, part.upload_bytes(options.gzip), options.gzip)
    with tempfile.NamedTemporaryFile("w", dir=project.root / "templates") as template:
        template.write(templates.render("input_template.xml", values, inputs))
        template.flush()
        project.tool("create_work", "--appname", tier.app, "--wu_name", attempt.name,
                     "--wu_template", f"templates/{Path(template.name).name}",
                     "--result_template", output, "--credit", repr(part.credit),
                     f"{attempt.name}.wu")


def create_missing(project: Project, tier: Tier, job: Job, parts: list[Part],
                   options: Options) -> int:
    created = project.workunits(job)
    # db_purge forgets finished workunits, so the job's folder is asked as well.
    missing = [attempt for attempt in job.attempts()
               if attempt.name not in created and not attempt.result.exists()]
    physical_names = {name: f"lockstep_input_{fingerprint(job.folder / name)}"
                      for name in {name for part in parts for name in part.inputs}}
    stage(project, job, {**{f"{attempt.name}.wu": attempt.workunit for attempt in missing},
                         **{staged: job.folder / name for name, staged in physical_names.items()}})
    by_name = {part.path.stem: part for part in parts}
    for attempt in missing:
        create_work(project, tier, attempt, by_name[attempt.part], physical_names, options)
    lost = {attempt.name for attempt in missing} - project.workunits(job)
    if lost:
        raise Failure(f"create_work reported no error, but did not create {min(lost)}")
    return len(missing)


def describe(job: Job, tier: Tier, parts: list[Part], options: Options) -> None:
    largest = max(parts, key=lambda part: part.flops)
    limits = largest.limits()
    sent = largest.path.stat().st_size + largest.result_bytes
    way = ("a quorum of two users" if options.audit_seconds is None
           else f"an audit of {options.audit_seconds:g} s, under adaptive replication")
    print(f"Job {job.name}: {counted(len(parts), 'part')} for the app {tier.app}, "
          f"validated by {way}.\n"
          f"The largest part:\n"
          f"  operations  {largest.flops:.3g}, for {largest.credit:.3g} credits\n"
          f"  per byte    at least {largest.flops / sent:.3g} operations, inputs aside\n"
          f"  inputs      {largest.input_bytes():,} bytes\n"
          f"  result      at most {largest.result_bytes:,} bytes\n"
          f"  GPU memory  {largest.device_bytes:,} bytes, {largest.buffer_bytes:,} in one piece\n"
          f"  host memory {limits['memory_bytes']:,} bytes\n"
          f"  disk        {limits['disk_bytes']:,} bytes")


def submit(project: Project, programs: Path, folder: Path, name: str, options: Options) -> None:
    job = Job(project.root, name)
    parts = read_parts(programs / "lockstep", folder)
    needs = Needs(max(part.device_bytes for part in parts),
                  max(part.buffer_bytes for part in parts), any(part.needs_f64 for part in parts))
    tier = smallest_tier(project.apps(), needs)
    terms = Terms(options.audit_seconds, max(part.upload_bytes(options.gzip) for part in parts))
    if project.setting("one_result_per_user_per_wu") != "1":
        raise Refusal("config.xml must set <one_result_per_user_per_wu> to 1, "
                      "or a user could confirm their own result")
    if job.exists():
        refuse_other_job(job, parts, terms)
    elif job.folder.exists() or project.workunits(job):
        raise Refusal(f"the name {name} was used before: give another --name")

    describe(job, tier, parts, options)
    if options.dry_run:
        return
    if not job.exists():
        copy_job(job, parts, terms)
    count = create_missing(project, tier, job, parts, options)
    print(f"Created {counted(count, 'workunit')}. Results gather in {job.folder}")
