"""Creates BOINC's workunits for a job: one call of create_work for each size of part."""
import hashlib
import itertools
import tempfile
import time
from pathlib import Path

from . import templates
from .downloads import Downloads, shared_name
from .jobs import Attempt, Job
from .parts import Part, Size
from .project import Project
from .system import Failure, write_file
from .tiers import Tier

IN_PROGRESS, ABORTED, RETIRED = 1, 3, 4  # states of a batch

# The one mark of a job that a plan class can ask about is its batch. The CPUs' classes take none
# above this.
LAST_CPU_BATCH = 1_000_000_000


def next_batch(project: Project, gpu_only: bool) -> int:
    """Left to itself, MySQL would count on from the last batch for GPUs."""
    latest, = project.column("select coalesce(max(id), 0) from batch"
                             + ("" if gpu_only else f" where id <= {LAST_CPU_BATCH}"))
    return max(int(latest), LAST_CPU_BATCH if gpu_only else 0) + 1


def create_batch(project: Project, job: Job, tier: Tier, user: int, part_count: int,
                 gpu_only: bool) -> None:
    """By which BOINC's own pages show the job."""
    number = next_batch(project, gpu_only)
    project.query(
        "insert into batch (id, user_id, create_time, njobs, state, name, app_id, description, "
        "logical_start_time, logical_end_time, est_completion_time, fraction_done, nerror_jobs, "
        "completion_time, credit_estimate, credit_canonical, credit_total, project_state, "
        f"expire_time) select {number}, {user}, {int(time.time())}, {part_count}, "
        f"{IN_PROGRESS}, '{job.name}', id, 'A job of Lockstep', 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0 "
        f"from app where name = '{tier.app}'")
    job.record_dispatch(job.dispatch()._replace(batch=number))


def set_batch_state(project: Project, job: Job, state: int) -> None:
    project.query(f"update batch set state = {state} where id = {job.dispatch().batch}")


def output_template(project: Project, upload_bytes: int, gzip: bool) -> str:
    name = f"templates/lockstep_out_{upload_bytes}{'_gzip' if gzip else ''}"
    if not (project.root / name).exists():
        values = {"upload_bytes": upload_bytes, "gzip": int(gzip)}
        write_file(project.root / name, templates.render("output_template.xml", values).encode())
    return name


def own_files(attempt: Attempt, part: Part) -> dict[str, Path]:
    """By their staged names, which are the attempt's alone, as BOINC deletes them after it."""
    stem = f"lockstep_entries_{hashlib.sha256(attempt.name.encode()).hexdigest()[:24]}"
    return {f"{attempt.name}.wu": attempt.workunit,
            **{f"{stem}_{number}": attempt.job.folder / name
               for number, name in enumerate(part.own_inputs)}}


def input_template(job: Job, size: Size, part: Part, shared: dict[str, str]) -> str:
    values = {**size.limits(), "deadline_seconds": job.dispatch().deadline_seconds,
              "quorum": 2 if job.terms().audit_seconds is None else 1}
    return templates.render(
        "input_template.xml", values, own=[{"logical_name": name} for name in part.own_inputs],
        input=[{"logical_name": name, "physical_name": shared[name]} for name in size.inputs])


def create_work(project: Project, tier: Tier, work: list[tuple[Attempt, Part]],
                shared: dict[str, str], gzip: bool) -> None:
    """For parts of one size. Only those with inputs of their own need a template each."""
    job, size = work[0][0].job, work[0][1].size
    dispatch = job.dispatch()
    with tempfile.TemporaryDirectory(prefix=".", dir=project.root / "templates") as scratch:
        made: dict[tuple[str, ...], str] = {}
        lines = []
        for attempt, part in work:
            if part.own_inputs not in made:
                made[part.own_inputs] = f"templates/{Path(scratch).name}/{len(made)}"
                (project.root / made[part.own_inputs]).write_text(
                    input_template(job, size, part, shared))
            lines.append(f"--wu_name {attempt.name} --wu_template {made[part.own_inputs]} "
                         f"{' '.join(own_files(attempt, part))}\n")
        project.tool("create_work", "--appname", tier.app, "--credit", repr(size.credit),
                     "--result_template", output_template(project, size.upload_bytes(gzip), gzip),
                     "--batch", str(dispatch.batch), "--priority", str(dispatch.priority),
                     "--stdin", stdin="".join(lines))


def create_missing(project: Project, tier: Tier, job: Job, parts: list[Part]) -> int:
    created, finished = project.workunits(job), job.parts_with_results()
    by_name = {part.name: part for part in parts}
    # db_purge forgets finished workunits, so the job's folder is asked as well.
    work = [(attempt, by_name[attempt.part]) for attempt in job.attempts()
            if attempt.name not in created and attempt.part not in finished]
    shared = {name: shared_name(job.folder / name)
              for name in {name for part in parts for name in part.size.inputs}}
    Downloads(project).stage({**{staged: job.folder / name for name, staged in shared.items()},
                              **{name: path for pair in work
                                 for name, path in own_files(*pair).items()}})
    gzip = job.terms().upload_bytes > max(part.size.result_bytes for part in parts)
    # In the order of their trials, so that `merge --partial` soon has something to give.
    work.sort(key=lambda pair: pair[1].first_trial)
    for _, group in itertools.groupby(work, lambda pair: pair[1].size):
        create_work(project, tier, list(group), shared, gzip)
    lost = {attempt.name for attempt, _ in work} - project.workunits(job)
    if lost:
        raise Failure(f"create_work reported no error, but did not create {min(lost)}")
    if work:
        set_batch_state(project, job, IN_PROGRESS)
    return len(work)
