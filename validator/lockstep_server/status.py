"""`lockstep-server status`: how far each job has come."""
import dataclasses

from .jobs import Attempt, Job, jobs_folder
from .project import Project
from .system import Refusal, counted


def last_failure(attempt: Attempt) -> str:
    before = dataclasses.replace(attempt, number=attempt.number - 1)
    return before.failure.read_text().strip() if before.number else "it was never submitted"


def print_job(project: Project, job: Job) -> None:
    attempts = job.attempts()
    created = project.workunits(job)
    unfinished = [attempt for attempt in attempts if not attempt.result.exists()]
    stalled = [attempt for attempt in unfinished if attempt.name not in created]
    done = len(attempts) - len(unfinished)
    print(f"{job.name}: {done} of {counted(len(attempts), 'part')} done, "
          f"{len(unfinished) - len(stalled)} under way, {len(stalled)} to submit again")
    for attempt in stalled:
        print(f"  {attempt.part}: {last_failure(attempt)}")


def status(project: Project, names: list[str]) -> None:
    home = jobs_folder(project.root)
    for name in names or sorted(path.parent.name for path in home.glob("*/job.json")):
        job = Job(project.root, name)
        if not job.exists():
            raise Refusal(f"there is no job {name} in {home}")
        print_job(project, job)
