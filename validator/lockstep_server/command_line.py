"""The command line."""
import argparse
import os
import sys
from pathlib import Path

from . import hooks, submit, templates
from .install import install
from .project import Project
from .status import status
from .system import Failure
from .tiers import BASE_GIB, Tier
from .versions import Distribution

EXAMPLES = """examples, in the project's folder:
  lockstep-server install ~/lockstep/dist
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


def gibibytes(text: str) -> Tier:
    if not 1 <= int(text) <= 1024:
        raise argparse.ArgumentTypeError("must be from 1 to 1024")
    return Tier(int(text))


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
    add("dist", type=Path, metavar="DIST", help="the folder from `make dist`")
    add("--gpu-gib", type=gibibytes, action="append", default=[Tier(BASE_GIB)], metavar="N",
        help=f"add a tier for jobs that need an N GiB card (there is always one of {BASE_GIB})")

    add = command("submit", "create a BOINC workunit for each part of a split job").add_argument
    add("folder", type=Path, metavar="PARTS", help="the folder from `lockstep split`")
    add("--name", help="the job's name (default: the folder's)")
    add("--audit", action="store_true",
        help="accept a trusted host's single result after an audit, in place of a quorum of two")
    add("--audit-seconds", type=seconds, metavar="S",
        help=f"the time for each audit (default: {AUDIT_SECONDS:g}); implies --audit")
    add("--deadline-days", type=days, default=7, metavar="D",
        help="the time that a host has for a part (default: 7)")
    add("--gzip", action="store_true", help="have clients compress their uploads")
    add("--dry-run", action="store_true", help="show the figures and change nothing")

    add = command("status", "show how far jobs have come").add_argument
    add("jobs", nargs="*", metavar="JOB", help="default: all")
    return parser


def run_command(given: argparse.Namespace) -> None:
    project = Project(given.project)
    programs = Path(sys.argv[0]).resolve().parent
    if given.command == "install":
        install(project, programs, Distribution(given.dist), given.gpu_gib)
    elif given.command == "submit":
        options = submit.Options(
            audit_seconds=given.audit_seconds or (AUDIT_SECONDS if given.audit else None),
            deadline_seconds=round(given.deadline_days * DAY_SECONDS),
            gzip=given.gzip, dry_run=given.dry_run)
        folder = given.folder.resolve()
        name = folder.name if given.name is None else given.name
        submit.submit(project, programs, folder, name, options)
    else:
        status(project, given.jobs)


def main() -> None:
    os.umask(0o002)  # as BOINC's daemons have it: the web server must read what is staged
    words = sys.argv[1:]
    try:
        # hook PROJECT HOOK ARGUMENTS: the arguments are BOINC's, and only look like options.
        if len(words) >= 3 and words[0] == "hook":
            sys.exit(hooks.main(Path(words[1]), words[2], words[3:]))
        run_command(make_parser().parse_args(words))
    except (Failure, OSError) as error:
        print(f"lockstep-server: {error}", file=sys.stderr)
        sys.exit(error.exit_code if isinstance(error, Failure) else 1)
    except KeyboardInterrupt:
        print("lockstep-server: interrupted; the same command goes on from here", file=sys.stderr)
        sys.exit(130)
