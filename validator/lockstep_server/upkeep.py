"""`lockstep-server cancel`, `redo` and `remove`."""
import itertools
import shutil
import tempfile
from pathlib import Path
from typing import Optional

from .downloads import Downloads, shared_name
from .hooks import CAUSES
from .jobs import Job, Note, all_jobs, named_attempts
from .parts import read_parts
from .project import Project, is_of_job, is_open_in_job
from .submit import tier_for
from .system import Failure, Refusal, counted, run
from .workunits import ABORTED, RETIRED, create_missing, set_batch_state

CANCELLED = 16  # the bit of a workunit's error mask
TASK_IN_PROGRESS = 4  # the state of a task that a host has


def open_workunit_names(project: Project, job: Job) -> dict[int, str]:
    rows = project.query(f"select id, name from workunit where {is_open_in_job(job)}")
    return {int(number): name for number, name in rows}


def cancel(project: Project, job: Job) -> None:
    workunits = open_workunit_names(project, job)
    # cancel_jobs takes a range of ids, and other jobs' may lie between ours.
    for _, pairs in itertools.groupby(enumerate(sorted(workunits)), lambda pair: pair[1] - pair[0]):
        ids = [number for _, number in pairs]
        project.tool("cancel_jobs", str(ids[0]), str(ids[-1]))
    names = set(workunits.values())
    for attempt in job.attempts():
        if attempt.name in names:  # the assimilator will say so too, but may be hours behind
            attempt.failure.write_text(f"{CAUSES[CANCELLED]}\n")
    set_batch_state(project, job, ABORTED)
    print(f"Cancelled {counted(len(names), 'part')}. The accepted ones stay in {job.folder}")


def redo(project: Project, programs: Path, job: Job, names: list[str]) -> None:
    attempts = named_attempts(job, names or sorted(job.parts_with(Note.FLAGGED)))
    parts = read_parts(programs / "lockstep", job.folder)
    tier = tier_for(project, parts)
    for attempt in attempts:
        attempt.take_back("it is to be redone")
        print(f"The result of {attempt.part} is now {attempt.rejected}")
    print(f"Created {counted(create_missing(project, tier, job, parts), 'workunit')}.")


def refuse_unfinished(project: Project, job: Job) -> None:
    if open_workunit_names(project, job):
        raise Refusal(f"the job {job.name} is under way: `cancel` it first")
    tasks, = project.column("select count(*) from workunit join result on workunitid = workunit.id "
                            f"where {is_of_job(job)} and error_mask = 0 "
                            f"and (server_state = {TASK_IN_PROGRESS} or need_validate != 0 "
                            "or assimilate_state < 2)")
    if tasks != "0":
        raise Refusal(f"{counted(int(tasks), 'task')} of {job.name} may yet earn credit, and for "
                      "that the job's folder is needed: try again after their deadline")


def refuse_loss(programs: Path, job: Job, merged: Optional[Path]) -> None:
    if not merged:
        raise Refusal(f"this would delete the results of {job.name}: name the file that you "
                      "merged them into with --merged FILE, or give --force")
    if job.folder in merged.resolve().parents:
        raise Refusal(f"{merged} would be deleted with the job: move it first")
    with tempfile.TemporaryDirectory(prefix=".", dir=job.folder.parent) as scratch:
        try:
            run(programs / "lockstep", "merge", job.folder, "-o", f"{scratch}/all.npz")
            run(programs / "lockstep-validator", "compare", "--any-size", f"{scratch}/all.npz",
                merged.resolve())
        except Failure as error:
            raise Refusal(f"{merged} does not hold the results of {job.name}; {error}") from error


def input_files(job: Job) -> list[Path]:
    return [path for path in job.folder.iterdir()
            if path.suffix not in (".wu", ".npz", ".json", ".failed") and path.is_file()]


def unshared_inputs(project: Project, job: Job) -> set[str]:
    """The staged names of its inputs that no other job has."""
    ours = input_files(job)
    sizes = {path.stat().st_size for path in ours}
    theirs = [path for other in all_jobs(project.root) if other != job
              for path in input_files(other) if path.stat().st_size in sizes]
    return set(map(shared_name, ours)) - set(map(shared_name, theirs))


def remove(project: Project, programs: Path, job: Job, merged: Optional[Path], force: bool) -> None:
    refuse_unfinished(project, job)
    if job.parts_with_results() and not force:
        refuse_loss(programs, job, merged)
    downloads = Downloads(project)
    for name in unshared_inputs(project, job):
        downloads.remove(name)
    set_batch_state(project, job, RETIRED)
    with tempfile.TemporaryDirectory(prefix=".", dir=job.folder.parent) as scratch:
        shutil.move(job.folder, scratch)  # so that no hook sees half a job
    print(f"Removed {job.name}.")
