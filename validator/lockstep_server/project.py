"""A BOINC project: its configuration, its own tools and its database."""
import contextlib
import fcntl
import os
import pwd
import time
from pathlib import Path
from typing import Iterator, Union
from xml.etree.ElementTree import Element

from .jobs import Job
from .system import Failure, Refusal, run
from .xml_file import XmlFile

STOP_SECONDS = 600  # a validator finishes its audit first


def is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (BlockingIOError, FileNotFoundError) as error:
        return isinstance(error, BlockingIOError)
    return False


def lock_name(daemon: Element) -> str:
    """As bin/start derives it."""
    lock, output, command = (daemon.findtext(tag, "").strip()
                             for tag in ("lock_file", "output", "cmd"))
    if lock:
        return lock
    if output and not output.startswith("/dev/"):
        return f"{output}.lock"
    return Path(command.removeprefix("run_in_ops").strip().partition(" ")[0]).name + ".lock"


def is_of_job(job: Job) -> str:
    """A condition in SQL."""
    return f"workunit.name like '{job.name.replace('_', '!_')}.%' escape '!'"


def is_open_in_job(job: Job) -> str:
    """The same, for the workunits that still need a result."""
    return f"{is_of_job(job)} and canonical_resultid = 0 and error_mask = 0"


class Project:
    def __init__(self, root: Path):
        self.root = root.resolve()
        if not (self.root / "config.xml").is_file():
            raise Refusal(f"{self.root} is not a BOINC project: it has no config.xml. "
                          "Run this in the project's folder, or give --project.")
        self.config = XmlFile(self.root / "config.xml")

    def setting(self, name: str) -> str:
        return "".join(self.config.values(f"config/{name}")[-1:])

    def tool(self, name: str, *arguments: Union[str, Path], stdin: str = "") -> str:
        return run(self.root / "bin" / name, *arguments, folder=self.root, stdin=stdin)

    def refuse_root(self) -> None:
        owner = (self.root / "config.xml").stat().st_uid
        if os.geteuid() == 0 and owner != 0:
            raise Refusal("as root this would leave files that the project's daemons cannot "
                          f"change: run it with `sudo -u {pwd.getpwuid(owner).pw_name}`")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Commands that change the project take turns, or two could create a part twice."""
        self.refuse_root()
        folder = os.open(self.root, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            self.config = XmlFile(self.root / "config.xml")
            yield
        finally:
            os.close(folder)

    def query(self, statement: str) -> list[list[str]]:
        """Several of BOINC's tools exit with 0 when they fail, so the database has the last word.

        Only names that were checked against a pattern may go into a statement."""
        host, _, port = self.setting("db_host").partition(":")
        options = {"host": host, "port": port, "user": self.setting("db_user"),
                   "database": self.setting("db_name")}
        rows = run("mysql", "--no-defaults", "--batch", "--skip-column-names",
                   *(f"--{name}={value}" for name, value in options.items() if value),
                   stdin=statement, environment={"MYSQL_PWD": self.setting("db_passwd")})
        return [row.split("\t") for row in rows.splitlines()]

    def column(self, statement: str) -> list[str]:
        return [row[0] for row in self.query(statement)]

    def apps(self) -> list[str]:
        return self.column("select name from app where deprecated = 0")

    def workunits(self, job: Job) -> set[str]:
        return set(self.column(f"select name from workunit where {is_of_job(job)}"))

    def has_running_daemons(self) -> bool:
        """Each daemon holds a lock for as long as it lives."""
        daemons = XmlFile(self.config.path).root().findall("daemons/daemon")  # without our edits
        return any(is_locked(folder / lock_name(daemon)) for folder in self.root.glob("pid_*")
                   for daemon in daemons)

    @contextlib.contextmanager
    def stopped(self) -> Iterator[None]:
        """Stops a running project for the length of the block."""
        if not self.has_running_daemons():
            yield
            return
        print("Restarting the project's daemons.")
        self.tool("stop")
        try:
            # bin/stop does not wait, and bin/start passes over a daemon that is still there.
            deadline = time.monotonic() + STOP_SECONDS
            while self.has_running_daemons():
                if time.monotonic() > deadline:
                    raise Failure("a daemon did not stop; bin/status shows which")
                time.sleep(0.2)
            yield
        finally:
            self.tool("start")
