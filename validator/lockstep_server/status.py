"""`lockstep-server status`: how far each job has come, and what holds it up."""
import collections
import dataclasses
import json
import time
from typing import Optional

from .jobs import Attempt, Job, Note
from .project import Project, is_of_job, is_open_in_job
from .system import counted
from .workunits import LAST_CPU_BATCH

DAY = 86400
ACTIVE_SECONDS = 7 * DAY  # a host that has called within this time is counted on
UNSENT = "2"  # the state of a task
LISTED = 10  # parts of a job in the text


@dataclasses.dataclass
class Trouble:
    part: str
    state: str  # "failed", "flagged" or "stuck"
    cause: str
    remedy: str


@dataclasses.dataclass
class Report:
    name: str
    batch: int
    finished: bool
    parts: int
    done: int
    spot_checked: int
    under_way: int
    parts_per_day: float
    seconds_left: Optional[float]
    troubles: list[Trouble]


@dataclasses.dataclass
class Workunit:
    """One that still needs a result."""
    app: str
    memory_bytes: float
    disk_bytes: float
    gpu_only: bool
    users: set[str] = dataclasses.field(default_factory=set)  # who have had it
    unsent_since: Optional[int] = None


class Hosts:
    """The active hosts that have at least so many GPUs."""

    def __init__(self, project: Project, gpus: int):
        active = (f"from host where rpc_time > {int(time.time()) - ACTIVE_SECONDS} "
                  f"and p_ngpus >= {gpus}")
        # A part has at most 16 tasks, so more users than that cannot all have had it.
        self.users = set(project.column(f"select distinct userid {active} limit 17"))
        self.memory_bytes, self.disk_bytes = map(float, project.query(
            f"select coalesce(max(m_nbytes), 0), coalesce(max(d_free), 0) {active}")[0])


class Supply:
    """What the project has to offer a workunit."""

    def __init__(self, project: Project):
        self.is_running = project.has_running_daemons()
        self.apps = set(project.column("select appid from app_version where deprecated = 0"))
        self.all_hosts, self.gpu_hosts = Hosts(project, 0), Hosts(project, 1)

    def obstacle(self, workunit: Workunit, last_sent: int) -> Optional[tuple[str, str]]:
        """Its cause and its remedy."""
        if workunit.app not in self.apps:
            return "its app has no version on offer", "run `lockstep-server install`"
        if workunit.unsent_since is None:
            return None
        hosts, kind = (self.gpu_hosts, " with a GPU") if workunit.gpu_only else (self.all_hosts, "")
        if not hosts.users:
            return f"no host{kind} has called for a week", f"attach hosts{kind}"
        if hosts.users <= workunit.users:
            return (f"every active user{kind} has had it",
                    "attach another account, or cancel and redo")
        if workunit.memory_bytes > hosts.memory_bytes or workunit.disk_bytes > hosts.disk_bytes:
            return f"no active host{kind} has its memory and disk", "make the parts smaller"
        if time.time() - max(last_sent, workunit.unsent_since) > DAY:
            return ("no host has taken a task of this job for a day",
                    "see whether other jobs come first, or the hosts lack its tier of GPU")
        return None


def open_workunits(project: Project, job: Job) -> dict[str, Workunit]:
    workunits: dict[str, Workunit] = {}
    gpu_only = job.dispatch().batch > LAST_CPU_BATCH
    for name, app, memory, disk, state, user, created in project.query(
            "select workunit.name, workunit.appid, rsc_memory_bound, rsc_disk_bound, server_state, "
            "userid, result.create_time from workunit join result on workunitid = workunit.id "
            f"where {is_open_in_job(job)}"):
        workunit = workunits.setdefault(name, Workunit(app, float(memory), float(disk), gpu_only))
        workunit.users.add(user)
        if state == UNSENT:
            workunit.unsent_since = int(created)
    return workunits


def stuck_parts(project: Project, supply: Supply, job: Job,
                attempts: list[Attempt]) -> list[Trouble]:
    workunits, faults = open_workunits(project, job), job.parts_with(Note.FAULT)
    last_sent, = project.column("select coalesce(max(sent_time), 0) from workunit join result "
                                f"on workunitid = workunit.id where {is_of_job(job)}")
    troubles = []
    for attempt in attempts:
        workunit = workunits.get(attempt.name)
        obstacle = supply.obstacle(workunit, int(last_sent)) if workunit else None
        if attempt.part in faults:
            obstacle = ("the server could not judge a result: "
                        + attempt.note(Note.FAULT).read_text().strip(), "mend that on the server")
        if obstacle:
            troubles.append(Trouble(attempt.part, "stuck", *obstacle))
    return troubles


def last_failure(attempt: Attempt) -> str:
    before = attempt._replace(number=attempt.number - 1)
    return before.failure.read_text().strip() if before.number else "it was never submitted"


def daily_rate(job: Job, done: list[Attempt]) -> float:
    """Over the last day, or since the job was submitted."""
    now = time.time()
    window = min(DAY, max(1, now - (job.folder / "job.json").stat().st_mtime))
    return DAY / window * sum(attempt.result.stat().st_mtime >= now - window for attempt in done)


def job_report(project: Project, supply: Supply, job: Job) -> Report:
    attempts, created = job.attempts(), project.workunits(job)
    accepted, flagged = job.parts_with_results(), job.parts_with(Note.FLAGGED)
    by_state = collections.defaultdict(list)
    for attempt in attempts:
        by_state[("flagged" if attempt.part in flagged else "done") if attempt.part in accepted
                 else "open" if attempt.name in created else "failed"].append(attempt)
    stuck = stuck_parts(project, supply, job, by_state["open"])
    troubles = [
        *(Trouble(attempt.part, "flagged", attempt.note(Note.FLAGGED).read_text().strip(),
                  f"`audit {job.name} {attempt.part}` settles it, or `redo {job.name}`")
          for attempt in by_state["flagged"]),
        *(Trouble(attempt.part, "failed", last_failure(attempt), f"`redo {job.name}`")
          for attempt in by_state["failed"]), *stuck]
    done, rate = by_state["done"], daily_rate(job, by_state["done"])
    checked = job.parts_with(Note.AUDITED)
    left = len(attempts) - len(done)
    return Report(job.name, job.dispatch().batch, not left, len(attempts), len(done),
                  sum(attempt.note(Note.AUDITED).read_text().startswith("valid")
                      for attempt in done if attempt.part in checked),
                  len(by_state["open"]) - len(stuck), rate,
                  0 if not left else DAY * left / rate if rate and not troubles else None, troubles)


def print_report(report: Report) -> None:
    counts = collections.Counter(trouble.state for trouble in report.troubles)
    print(f"{report.name}: {report.done} of {counted(report.parts, 'part')} done, "
          f"{report.under_way} under way, {counts['failed']} to submit again"
          + "".join(f", {counts[state]} {state}" for state in ("flagged", "stuck")
                    if counts[state]))
    if report.done:
        print(f"  {report.spot_checked} spot-checked; {report.parts_per_day:.0f} a day"
              + (f"; {report.seconds_left / 3600:.1f} hours left" if report.seconds_left else ""))
    for trouble in report.troubles[:LISTED]:
        print(f"  {trouble.part}: {trouble.cause}; {trouble.remedy}")
    if len(report.troubles) > LISTED:
        print(f"  and {len(report.troubles) - LISTED} more, which --json lists")


def status(project: Project, jobs: list[Job], as_json: bool) -> None:
    supply = Supply(project)
    reports = [job_report(project, supply, job) for job in jobs]
    if as_json:
        print(json.dumps({"running": supply.is_running,
                          "jobs": [dataclasses.asdict(report) for report in reports]}, indent=2))
        return
    for report in reports:
        print_report(report)
    if not supply.is_running:
        print("The project is not running: start it with bin/start.")
