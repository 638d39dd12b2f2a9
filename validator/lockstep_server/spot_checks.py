"""`lockstep-server audit`: recomputes accepted results, which two users may have forged alike."""
import itertools
import os
import random
import signal
import subprocess
import time
from typing import Optional

from .hooks import Invalid, judge
from .jobs import Attempt, Job, Note, all_jobs
from .project import Project
from .system import Failure, log

CORE_SHARE = 0.1
SAMPLE_SECONDS = 1
LONGEST_SECONDS = 600  # for a part whose single trials are beyond the server
CHECKS_IN_A_ROUND = 50  # then the jobs are listed again, so that new ones get their turn
IDLE_SECONDS = 10


def check(attempt: Attempt, *depth: str, timeout: Optional[float] = None) -> str:
    return judge(attempt.job.project, attempt.name, attempt.job.folder, "check",
                 attempt.workunit.name, attempt.result.name, *depth, timeout=timeout)


def recompute(project: Project, attempt: Attempt, *depth: str,
              timeout: Optional[float] = None) -> bool:
    """Whether the result has stood. If not, it is taken back."""
    judged = attempt.result.stat()
    try:
        check(attempt, "--shape-only")
    except Invalid as error:
        # The result passed this check when it arrived, so this is no forgery. A later release
        # may work out another digest for the same part.
        raise Failure(str(error)) from error
    try:
        verdict, stands = check(attempt, *depth, timeout=timeout), True
    except Invalid as error:
        verdict, stands = str(error), False
        log(verdict)
    with project.locked():
        if not os.path.samestat(judged, attempt.result.stat()):
            raise FileNotFoundError(f"{attempt.part} was redone meanwhile")
        if stands:
            attempt.write_note(Note.AUDITED, verdict)
        else:
            attempt.take_back(f"its accepted result was wrong: {verdict}")
    return stands


def audit_in_full(project: Project, attempts: list[Attempt]) -> None:
    project.refuse_root()
    wrong = []
    for attempt in attempts:
        if recompute(project, attempt, "--all"):
            attempt.note(Note.FLAGGED).unlink(missing_ok=True)
        else:
            wrong.append(attempt.part)
    if wrong:
        raise Failure(f"wrong, and taken back: {', '.join(wrong)}; `redo` sends them out again")


def spot_check(project: Project, attempt: Attempt) -> None:
    try:
        recompute(project, attempt, f"--seconds={SAMPLE_SECONDS}", "--backend=cpu", "--nthreads=1",
                  timeout=LONGEST_SECONDS)
    except (Failure, subprocess.TimeoutExpired) as error:
        log(f"{attempt.name}: not recomputed: {error}")
        attempt.write_note(Note.AUDITED, f"not recomputed: {error}")


def unchecked(job: Job) -> list[Attempt]:
    """In random order, but first those on which results have differed."""
    if job.terms().audit_seconds is not None:
        return []
    waiting = job.parts_with_results() - job.parts_with(Note.AUDITED)
    disagreed = job.parts_with(Note.DISAGREED)
    attempts = [attempt for attempt in job.attempts() if attempt.part in waiting] if waiting else []
    random.SystemRandom().shuffle(attempts)
    return sorted(attempts, key=lambda attempt: attempt.part not in disagreed)


def next_round(project: Project) -> list[Attempt]:
    """The jobs take turns. One that is damaged, or is being removed, must not stop the others."""
    queues = []
    for job in all_jobs(project.root):
        try:
            queues.append(unchecked(job))
        except (Failure, OSError) as error:
            log(str(error))
    turns = itertools.chain.from_iterable(itertools.zip_longest(*queues))
    return list(itertools.islice(filter(None, turns), CHECKS_IN_A_ROUND))


class Pace:
    def __init__(self) -> None:
        self.spent = 0.0

    def rest(self, least: float = 0) -> None:
        """For so long that the work since the last rest was CORE_SHARE of the time."""
        before, self.spent = self.spent, sum(os.times()[:4])
        time.sleep(max(least, (self.spent - before) * (1 / CORE_SHARE - 1)))


def keep_checking(project: Project) -> None:
    """A daemon of the project, which bin/stop ends with SIGHUP."""
    project.refuse_root()
    for number in signal.SIGHUP, signal.SIGTERM:
        signal.signal(number, signal.default_int_handler)
    pace = Pace()
    try:
        while True:
            for attempt in next_round(project):
                try:
                    spot_check(project, attempt)
                except OSError as error:
                    log(f"{attempt.name}: {error}")
                pace.rest()
            pace.rest(IDLE_SECONDS)
    except KeyboardInterrupt:
        log("stopped")
