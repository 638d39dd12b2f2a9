"""What BOINC's script_validator and script_assimilator call, through config/server/hook.sh.

The server composes an upload's path from its own records, so the path alone says which part it
answers. A volunteer controls the content, and can upload again at any time. So each upload is
copied once, and it is the copy that is checked, compared and kept. The copy also spares a second
audit when BOINC asks about the same result again.
"""
import contextlib
import errno
import os
import shutil
import subprocess
import time
from pathlib import Path
from typing import Optional

from .jobs import UPLOAD_SUFFIX, Attempt, Note, find_attempt, jobs_folder
from .system import Failure, Refusal, log, replacing, write_file

FULL_DISK = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT))
RETRY_SECONDS = 5
INVALID = 10  # hook.sh turns this, and nothing else, into BOINC's "invalid"

# The bits of a workunit's error mask.
CAUSES = {1: "it could not be sent", 2: "too many tasks failed", 4: "no two results agreed",
          8: "too many tasks were sent", 16: "it was cancelled", 32: "no result was accepted"}


class Invalid(Exception):
    """The volunteer's result is at fault."""


def judge(project: Path, subject: str, folder: Path, *arguments: str,
          timeout: Optional[float] = None) -> str:
    """Runs in `folder`, so that the names in the log are short."""
    done = subprocess.run([project / "bin" / "lockstep-validator", *arguments], cwd=folder,
                          capture_output=True, text=True, errors="replace", timeout=timeout)
    verdict = f"{subject}: {done.stdout.strip()}"
    # A program that dies early can also exit with 1, so the verdict must be there in words.
    if done.returncode == 1 and done.stdout.startswith("invalid"):
        raise Invalid(verdict)
    if done.returncode != 0:
        raise Failure(f"{subject}: lockstep-validator ended with {done.returncode}:\n"
                      + (done.stdout + done.stderr).strip())
    log(verdict)
    return done.stdout.strip()


def copy_upload(upload: Path, copy: Path, limit: int) -> None:
    # Without even its folder, the likelier cause is a disk that is not mounted.
    if not upload.exists() and upload.parent.is_dir():
        raise Invalid(f"{upload.name}: invalid: it was reported but never uploaded")
    with upload.open("rb") as source, copy.open("wb") as target:
        while block := source.read(1 << 20):
            if target.tell() + len(block) > limit:
                raise Invalid(f"{upload.name}: invalid: it is larger than {limit} bytes")
            target.write(block)


def checked_copy(project: Path, upload: Path) -> Path:
    attempt = find_attempt(project, upload.name, UPLOAD_SUFFIX)
    if not attempt:
        raise Failure(f"{upload.name} belongs to no job in {jobs_folder(project)}")
    copy = attempt.checked / upload.name
    if not copy.exists():
        terms = attempt.job.terms()
        depth = (["--shape-only"] if terms.audit_seconds is None
                 else ["--seconds", str(terms.audit_seconds)])
        attempt.checked.mkdir(parents=True, exist_ok=True)
        with replacing(copy) as aside:
            copy_upload(upload, aside, terms.upload_bytes)
            judge(project, upload.name, aside.parent, "check", str(attempt.workunit), aside.name,
                  *depth)
    return copy


def note_disagreement(project: Path, copies: list[Path], verdict: str) -> None:
    """BOINC takes a late result that differs for wrong, but it may be the only right one."""
    attempt = find_attempt(project, copies[0].name, UPLOAD_SUFFIX)
    if attempt:
        attempt.write_note(Note.DISAGREED, verdict)
        if attempt.result.exists() and any(map(attempt.result.samefile, copies)):
            attempt.write_note(Note.FLAGGED, f"a late result disagrees: {verdict}")


def compare(project: Path, first: Path, second: Path) -> None:
    first, second = checked_copy(project, first), checked_copy(project, second)
    try:
        # The checks have held both to the size that their workunit gives.
        judge(project, f"{first.name} and {second.name}", first.parent, "compare", "--any-size",
              first.name, os.path.relpath(second, first.parent))
    except Invalid as verdict:
        note_disagreement(project, [first, second], str(verdict))
        raise


def give_up(attempt: Attempt, cause: str) -> None:
    fault = attempt.note(Note.FAULT)
    if fault.exists():
        cause += f", after a fault on the server: {fault.read_text().strip()}"
        fault.unlink()
    write_file(attempt.failure, f"{cause}\n".encode())
    shutil.rmtree(attempt.checked, ignore_errors=True)
    log(f"{attempt.name} failed: {cause}")


def note_hosts(attempt: Attempt) -> None:
    """BOINC forgets them when it purges the workunit."""
    from .project import Project  # the other hooks are spared its parser of XML
    try:
        rows = Project(attempt.job.project).query(
            "select result.name, userid, hostid, result.app_version_num, platform.name, plan_class "
            "from workunit join result on workunitid = workunit.id "
            "left join app_version on app_version.id = result.app_version_id "
            "left join platform on platform.id = platformid "
            f"where workunit.name = '{attempt.name}' and validate_state = 1")
    except (Failure, OSError) as error:
        log(f"{attempt.name}: cannot record its hosts: {error}")
        return
    heading = ["task", "user", "host", "version", "platform", "plan_class"]
    attempt.write_note(Note.HOSTS, "\n".join("\t".join(row) for row in [heading, *rows]))


def keep_result(attempt: Attempt, upload: Path) -> None:
    if attempt.rejected.exists():  # offered again, after a stop of the assimilator
        return
    try:
        copy = checked_copy(attempt.job.project, upload)
    except Invalid as error:
        give_up(attempt, str(error))
        return
    note_hosts(attempt)
    # The checked copy stays, under a second name, for late results to be compared with.
    with replacing(attempt.result) as aside:
        os.link(copy, aside)
    for other in attempt.checked.glob(f"{attempt.name}_*"):
        if other != copy:
            other.unlink(missing_ok=True)
    log(f"{attempt.name} is done")


def keep_unclaimed(project: Path, upload: Path) -> None:
    """An error here would stop the assimilator, and with it every other job."""
    folder = jobs_folder(project) / "_unclaimed"
    folder.mkdir(parents=True, exist_ok=True)
    if upload.exists():
        with replacing(folder / upload.name) as aside:
            shutil.copyfile(upload, aside)
    log(f"{upload.name} belongs to no job; see {folder}")


def assimilate(project: Path, upload: Path) -> None:
    attempt = find_attempt(project, upload.name, UPLOAD_SUFFIX)
    if attempt:
        keep_result(attempt, upload)
    else:
        keep_unclaimed(project, upload)


def assimilate_error(project: Path, mask: int, name: str) -> None:
    cause = ", ".join(text for bit, text in CAUSES.items() if mask & bit) or f"error {mask}"
    attempt = find_attempt(project, name)
    if attempt:
        give_up(attempt, cause)
    else:
        log(f"workunit {name} failed: {cause}")


def call_hook(project: Path, hook: str, words: list[str]) -> None:
    if hook == "check" and len(words) == 1:  # FILE
        checked_copy(project, Path(words[0]))
    elif hook == "compare" and len(words) == 2:  # FILE FILE
        compare(project, Path(words[0]), Path(words[1]))
    elif hook == "assimilate" and len(words) >= 3 and words[0] == "--error":
        # --error MASK NAME ID BATCH; before server release 1.6, --error MASK ID
        assimilate_error(project, int(words[1]), words[2])
    elif hook == "assimilate" and len(words) == 2:  # ID FILE
        assimilate(project, Path(words[1]))
    else:
        raise Refusal(f"lockstep_{hook} was called with {words}; "
                      "config.xml must name the script with no arguments")


def call_until_there_is_room(project: Path, hook: str, words: list[str]) -> None:
    """Told of a fault, BOINC sends another replica, and in the end drops every honest one."""
    while True:
        try:
            return call_hook(project, hook, words)
        except (Failure, OSError) as fault:
            if not any(text in str(fault) for text in FULL_DISK) \
                    or (project / "stop_daemons").exists():
                raise
            with contextlib.suppress(OSError):  # the log may lie on that disk
                log(f"waiting for room: {fault}")
            time.sleep(RETRY_SECONDS)


def note_fault(project: Path, words: list[str], fault: Exception) -> None:
    attempt = find_attempt(project, Path(words[-1]).name, UPLOAD_SUFFIX) if words else None
    if attempt:
        with contextlib.suppress(OSError):
            attempt.write_note(Note.FAULT, " ".join(str(fault).split()))


def main(project: Path, hook: str, words: list[str]) -> int:
    try:
        call_until_there_is_room(project.resolve(), hook, words)
    except Invalid as verdict:
        log(str(verdict))
        return INVALID
    except (Failure, OSError) as fault:
        note_fault(project, words, fault)
        raise
    return 0
