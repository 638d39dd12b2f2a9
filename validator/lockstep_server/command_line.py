"""The command line."""
import argparse
import sys
from pathlib import Path
from typing import Callable

from . import spot_checks, submit, templates, upkeep
from .distributions import read_distributions
from .install import Request, install
from .jobs import Dispatch, all_jobs, named_attempts, named_job
from .project import Project
from .status import status
from .system import Refusal
from .tiers import BASE_GIB, Tier

EXAMPLES = """examples, in the project's folder:
  lockstep-server install ~/lockstep/dist ~/lockstep/dist-windows
  bin/lockstep split ising.wu -o ising --parts 100
  bin/lockstep-server submit ising
  bin/lockstep-server status
  bin/lockstep merge lockstep_jobs/ising -o ising.npz"""

AUDIT_SECONDS = 10.0
DAY_SECONDS = 86400


def days(text: str) -> float:
    if not 0.001 <= float(text) <= 365:
        raise argparse.ArgumentTypeError("must be from 0.001 to 365")
    return float(text)


def seconds(text: str) -> float:
    if not 0 < float(text) <= DAY_SECONDS:
        raise argparse.ArgumentTypeError(f"must be above 0 and at most {DAY_SECONDS}")
    return float(text)


def whole_number(low: int, high: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not low <= int(text) <= high:
            raise argparse.ArgumentTypeError(f"must be from {low} to {high}")
        return int(text)
    return number


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lockstep-server", description="Runs Lockstep jobs on a BOINC project.",
        epilog=EXAMPLES, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=templates.read("release").strip())
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        added.add_argument("--project", type=Path, default=Path(), metavar="DIR",
                           help="the BOINC project's folder (default: the current one)")
        return added

    add = command("install", "add Lockstep to a project, or update it").add_argument
    add("dists", type=Path, nargs="+", metavar="DIST",
        help="a folder from `make dist` for each platform")
    add("--gpu-gib", type=whole_number(1, 1024), action="append", default=[BASE_GIB], metavar="N",
        help=f"add a tier for jobs that need an N GiB card (there is always one of {BASE_GIB})")
    add("--beta", action="store_true", help="only for volunteers who allow test applications")
    add("--validators", type=whole_number(1, 64), metavar="N", help="so many for each app")

    add = command("submit", "create a BOINC workunit for each part of a split job").add_argument
    add("folder", type=Path, metavar="PARTS", help="the folder from `lockstep split`")
    add("--name", help="the job's name (default: the folder's)")
    add("--audit", action="store_true",
        help="accept a trusted host's single result after an audit, in place of a quorum of two")
    add("--audit-seconds", type=seconds, metavar="S",
        help=f"the time for each audit (default: {AUDIT_SECONDS:g}); implies --audit")
    add("--deadline-days", type=days, default=7, metavar="D",
        help="the time that a host has for a part (default: 7)")
    add("--priority", type=whole_number(-10**6, 10**6), default=0, metavar="N",
        help="higher ones are sent first (default: 0)")
    add("--user", type=whole_number(1, 2**31 - 1), default=0, metavar="ID",
        help="the account that owns the job's batch")
    add("--max-upload-gib", type=whole_number(1, 1024), default=1, metavar="N",
        help="what the web server takes in one upload (default: 1)")
    add("--gpu-only", action="store_true",
        help="send no part to a CPU (default: only if a slow one could not finish it)")
    add("--gzip", action="store_true", help="have clients compress their uploads")
    add("--dry-run", action="store_true", help="show the figures and change nothing")

    add = command("status", "show how far jobs have come").add_argument
    add("jobs", nargs="*", metavar="JOB", help="default: all")
    add("--json", action="store_true", help="print one JSON object in place of text")

    command("cancel", "withdraw a job's unfinished parts").add_argument("job", metavar="JOB")

    add = command("redo", "send failed and flagged parts out again").add_argument
    add("job", metavar="JOB")
    add("parts", nargs="*", metavar="PART", help="accepted parts, in place of the flagged ones")

    add = command("audit", "recompute accepted parts in full").add_argument
    add("job", nargs="?", metavar="JOB", help="without one, be the daemon of spot checks")
    add("parts", nargs="*", metavar="PART")

    add = command("remove", "delete a job that has ended, and its staged inputs").add_argument
    add("job", metavar="JOB")
    add("--merged", type=Path, metavar="FILE", help="the file that holds its results")
    add("--force", action="store_true", help="delete its results although no file holds them")
    return parser


def submit_options(given: argparse.Namespace) -> submit.Options:
    return submit.Options(
        audit_seconds=given.audit_seconds or (AUDIT_SECONDS if given.audit else None),
        dispatch=Dispatch(round(given.deadline_days * DAY_SECONDS), given.priority),
        user=given.user, max_upload_bytes=given.max_upload_gib << 30, gzip=given.gzip,
        gpu_only=given.gpu_only, dry_run=given.dry_run)


def change_job(project: Project, programs: Path, given: argparse.Namespace) -> None:
    job = named_job(project.root, given.job)
    if given.command == "cancel":
        upkeep.cancel(project, job)
    elif given.command == "redo":
        upkeep.redo(project, programs, job, given.parts)
    else:
        upkeep.remove(project, programs, job, given.merged, given.force)


def change_project(project: Project, given: argparse.Namespace) -> None:
    programs = Path(sys.argv[0]).resolve().parent
    if given.command == "install":
        install(project, programs, Request(read_distributions(given.dists), given.beta,
                                           list(map(Tier, given.gpu_gib)), given.validators))
    elif given.command == "submit":
        folder = given.folder.resolve()
        name = folder.name if given.name is None else given.name
        submit.submit(project, programs, folder, name, submit_options(given))
    else:
        change_job(project, programs, given)


def audit(project: Project, given: argparse.Namespace) -> None:
    if not given.job:
        spot_checks.keep_checking(project)
    elif not given.parts:
        raise Refusal("audit needs the parts to recompute, as `status` names them")
    else:
        job = named_job(project.root, given.job)
        spot_checks.audit_in_full(project, named_attempts(job, given.parts))


def run_command(words: list[str]) -> None:
    given = make_parser().parse_args(words)
    project = Project(given.project)
    if given.command == "status":
        jobs = [named_job(project.root, name) for name in given.jobs]
        status(project, jobs or all_jobs(project.root), given.json)
    elif given.command == "audit":  # it may take hours, so it locks the project only at the end
        audit(project, given)
    else:
        with project.locked():
            change_project(project, given)
