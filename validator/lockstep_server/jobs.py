"""A submitted job: its folder in the project, and the names that lead back to it.

    PROJECT/lockstep_jobs/JOB/
        job.json                    how its results are judged
        PART.wu and the inputs      as `lockstep split` wrote them
        STEM.split.json             and its record of the job's trials
        checked/PART.ATTEMPT/       copies of the uploads that passed the check
        PART.npz                    the accepted result
        PART.ATTEMPT.failed         why BOINC gave up

BOINC's workunit for a part is named JOB.PART.ATTEMPT; a part that failed gets a new attempt.
"""
import dataclasses
import itertools
import json
import re
from pathlib import Path
from typing import Optional

from .system import Failure, Refusal, write_file

FORMAT = 1

# BOINC passes these names through shells, XML, SQL and URLs without quoting them.
JOB_NAME = "[A-Za-z0-9][A-Za-z0-9_-]{0,39}"
FILE_NAME = r"(?!.*\.\.)[A-Za-z0-9_][A-Za-z0-9._-]{0,99}"
WORKUNIT_NAME = rf"({JOB_NAME})\.({FILE_NAME})\.([0-9]+)"
UPLOAD_SUFFIX = "_[0-9]+_r[0-9]+_0"  # replica, a random number, and the index of the output


@dataclasses.dataclass(frozen=True)
class Terms:
    audit_seconds: Optional[float]  # None under a quorum
    upload_bytes: int


@dataclasses.dataclass(frozen=True)
class Job:
    project: Path
    name: str

    def __post_init__(self) -> None:
        if not re.fullmatch(JOB_NAME, self.name):
            raise Refusal(f"{self.name!r} cannot name a job: use up to 40 ASCII letters, digits, "
                          "'_' and '-', and begin with a letter or digit")

    @property
    def folder(self) -> Path:
        return jobs_folder(self.project) / self.name

    def exists(self) -> bool:
        """job.json is written last, so a job that has it is whole."""
        return (self.folder / "job.json").is_file()

    def terms(self) -> Terms:
        path = self.folder / "job.json"
        try:
            stored = json.loads(path.read_bytes())
            if stored.pop("format") != FORMAT:
                raise Failure(f"{path} was written by a later release of Lockstep")
            return Terms(**stored)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise Failure(f"{path} is damaged: {error}") from error

    def record(self, terms: Terms) -> None:
        stored = {"format": FORMAT, **dataclasses.asdict(terms)}
        write_file(self.folder / "job.json", f"{json.dumps(stored)}\n".encode())

    def attempts(self) -> list["Attempt"]:
        """For each part, the first attempt that has not failed."""
        def current(part: str) -> Attempt:
            attempts = (Attempt(self, part, number) for number in itertools.count(1))
            return next(attempt for attempt in attempts if not attempt.failure.exists())
        return [current(path.stem) for path in sorted(self.folder.glob("*.wu"))]


@dataclasses.dataclass(frozen=True)
class Attempt:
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


def jobs_folder(project: Path) -> Path:
    return project / "lockstep_jobs"


def find_attempt(project: Path, name: str, suffix: str = "") -> Optional[Attempt]:
    """By the name that the server gave to a workunit or, with UPLOAD_SUFFIX, to an upload."""
    match = re.fullmatch(WORKUNIT_NAME + suffix, name)
    if not match:
        return None
    attempt = Attempt(Job(project, match[1]), match[2], int(match[3]))
    return attempt if attempt.job.exists() else None
