"""A submitted job: its folder in the project, and the names that lead back to it.

    PROJECT/lockstep_jobs/JOB/
        job.json                    how its results are judged
        dispatch.json               how its workunits are made; release 1.0.0 wrote none
        PART.wu and the inputs      as `lockstep split` wrote them
        STEM.split.json             and its record of the job's trials
        checked/PART.ATTEMPT/       copies of the uploads that passed the check
        PART.npz                    the accepted result
        PART.ATTEMPT.failed         why that attempt has ended with no result
        notes/PART.KIND             what else is known of a part; see Note
        rejected/PART.ATTEMPT.*     a result that was taken back, with its notes

BOINC's workunit for a part is named JOB.PART.ATTEMPT; a part that failed gets a new attempt.
Every hook loads this module, so it does without dataclasses, which are slow to import.
"""
import contextlib
import enum
import json
import os
import re
from pathlib import Path
from typing import Any, NamedTuple, Optional, Union

from .system import Failure, Refusal, write_file

FORMAT = 1

# BOINC passes these names through shells, XML, SQL and URLs without quoting them.
JOB_NAME = "[A-Za-z0-9][A-Za-z0-9_-]{0,39}"
FILE_NAME = r"(?!.*\.\.)[A-Za-z0-9_][A-Za-z0-9._-]{0,99}"
WORKUNIT_NAME = rf"({JOB_NAME})\.({FILE_NAME})\.([0-9]+)"
UPLOAD_SUFFIX = "_[0-9]+_r[0-9]+_0"  # replica, a random number, and the index of the output


class Terms(NamedTuple):
    audit_seconds: Optional[float]  # None under a quorum
    upload_bytes: int


class Dispatch(NamedTuple):
    deadline_seconds: int = 7 * 86400
    priority: int = 0
    batch: int = 0


class Note(enum.Enum):
    HOSTS = "hosts"  # who returned the accepted result
    DISAGREED = "disagreed"  # two results differed, so its spot check comes first
    FLAGGED = "flagged"  # why the accepted result is in doubt
    AUDITED = "audited"  # the verdict of its spot check
    FAULT = "fault"  # why the server could not judge a result


def read_record(path: Path) -> dict[str, Any]:
    try:
        stored = json.loads(path.read_bytes())
        if stored.pop("format") != FORMAT:
            raise Failure(f"{path} was written by a later release of Lockstep")
        return dict(stored)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise Failure(f"{path} is damaged: {error}") from error


def write_record(path: Path, record: Union[Terms, Dispatch]) -> None:
    write_file(path, f"{json.dumps({'format': FORMAT, **record._asdict()})}\n".encode())


class Job(NamedTuple):
    project: Path
    name: str

    @property
    def folder(self) -> Path:
        return jobs_folder(self.project) / self.name

    def exists(self) -> bool:
        """job.json is written last, so a job that has it is whole."""
        return (self.folder / "job.json").is_file()

    def terms(self) -> Terms:
        try:
            return Terms(**read_record(self.folder / "job.json"))
        except TypeError as error:
            raise Failure(f"{self.folder / 'job.json'} is damaged: {error}") from error

    def record(self, terms: Terms) -> None:
        write_record(self.folder / "job.json", terms)

    def dispatch(self) -> Dispatch:
        path = self.folder / "dispatch.json"
        return Dispatch(**read_record(path)) if path.exists() else Dispatch()

    def record_dispatch(self, dispatch: Dispatch) -> None:
        write_record(self.folder / "dispatch.json", dispatch)

    def attempts(self) -> list["Attempt"]:
        """For each part, the first attempt that has not failed."""
        names = set(os.listdir(self.folder))

        def current(part: str) -> Attempt:
            number = 1
            while f"{part}.{number}.failed" in names:
                number += 1
            return Attempt(self, part, number)
        return [current(name[:-3]) for name in sorted(names) if name.endswith(".wu")]

    def parts_with_results(self) -> set[str]:
        return {name[:-4] for name in os.listdir(self.folder) if name.endswith(".npz")}

    def parts_with(self, note: Note) -> set[str]:
        return {path.stem for path in self.folder.glob(f"notes/*.{note.value}")}


class Attempt(NamedTuple):
    job: Job
    part: str
    number: int

    @property
    def name(self) -> str:
        return f"{self.job.name}.{self.part}.{self.number}"

    @property
    def workunit(self) -> Path:
        return self.job.folder / f"{self.part}.wu"

    @property
    def result(self) -> Path:
        return self.job.folder / f"{self.part}.npz"

    @property
    def failure(self) -> Path:
        return self.job.folder / f"{self.part}.{self.number}.failed"

    @property
    def checked(self) -> Path:
        return self.job.folder / "checked" / f"{self.part}.{self.number}"

    @property
    def rejected(self) -> Path:
        return self.job.folder / "rejected" / f"{self.part}.{self.number}.npz"

    def note(self, note: Note) -> Path:
        return self.job.folder / "notes" / f"{self.part}.{note.value}"

    def write_note(self, note: Note, text: str) -> None:
        self.note(note).parent.mkdir(exist_ok=True)
        write_file(self.note(note), f"{text}\n".encode())

    def take_back(self, cause: str) -> None:
        """Keeps the accepted result from `merge`, and leaves the part to be submitted again."""
        self.rejected.parent.mkdir(exist_ok=True)
        write_file(self.failure, f"{cause}\n".encode())
        self.result.rename(self.rejected)
        for note in Note:
            with contextlib.suppress(FileNotFoundError):
                self.note(note).rename(self.rejected.with_suffix(f".{note.value}"))


def jobs_folder(project: Path) -> Path:
    return project / "lockstep_jobs"


def job_called(project: Path, name: str) -> Job:
    """For a name that the operator typed. The job need not exist."""
    if not re.fullmatch(JOB_NAME, name):
        raise Refusal(f"{name!r} cannot name a job: use up to 40 ASCII letters, digits, "
                      "'_' and '-', and begin with a letter or digit")
    return Job(project, name)


def all_jobs(project: Path) -> list[Job]:
    return [Job(project, path.parent.name)
            for path in sorted(jobs_folder(project).glob("*/job.json"))
            if re.fullmatch(JOB_NAME, path.parent.name)]


def named_job(project: Path, name: str) -> Job:
    job = job_called(project, name)
    if not job.exists():
        raise Refusal(f"there is no job {name} in {jobs_folder(project)}")
    return job


def named_attempts(job: Job, parts: list[str]) -> list[Attempt]:
    """Those parts, each with a result."""
    attempts = {attempt.part: attempt for attempt in job.attempts()}
    for part in parts:
        if part not in attempts or not attempts[part].result.exists():
            raise Refusal(f"the job {job.name} has no accepted part named {part}")
    return [attempts[part] for part in dict.fromkeys(parts)]


def find_attempt(project: Path, name: str, suffix: str = "") -> Optional[Attempt]:
    """By the name that the server gave to a workunit or, with UPLOAD_SUFFIX, to an upload."""
    match = re.fullmatch(WORKUNIT_NAME + suffix, name)
    if not match:
        return None
    attempt = Attempt(Job(project, match[1]), match[2], int(match[3]))
    return attempt if attempt.job.exists() else None
