"""What BOINC's script_validator and script_assimilator call, through config/server/hook.sh.

The server composes an upload's path from its own records, so the path alone says which part it
answers. A volunteer controls the content, and can upload again at any time. So each upload is
copied once, and it is the copy that is checked, compared and kept. The copy also spares a second
audit when BOINC asks about the same result again.
"""
import os
import shutil
import subprocess
import time
from pathlib import Path

from .jobs import UPLOAD_SUFFIX, Attempt, find_attempt, jobs_folder
from .system import Failure, Refusal, replacing, write_file

INVALID = 10  # hook.sh turns this, and nothing else, into BOINC's "invalid"

# The bits of a workunit's error mask.
CAUSES = {1: "it could not be sent", 2: "too many tasks failed", 4: "no two results agreed",
          8: "too many tasks were sent", 16: "it was cancelled", 32: "no result was accepted"}


class Invalid(Exception):
    """The volunteer's result is at fault."""


def log(message: str) -> None:
    print(time.strftime("%Y-%m-%d %H:%M:%S"), "lockstep:", message, flush=True)


def judge(project: Path, subject: str, folder: Path, *arguments: str) -> None:
    """Runs in `folder`, so that the names in the log are short."""
    done = subprocess.run([project / "bin" / "lockstep-validator", *arguments], cwd=folder,
                          capture_output=True, text=True, errors="replace")
    verdict = f"{subject}: {done.stdout.strip()}"
    # A program that dies early can also exit with 1, so the verdict must be there in words.
    if done.returncode == 1 and done.stdout.startswith("invalid"):
        raise Invalid(verdict)
    if done.returncode != 0:
        raise Failure(f"{subject}: lockstep-validator ended with {done.returncode}:\n"
                      + (done.stdout + done.stderr).strip())
    log(verdict)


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


def compare(project: Path, first: Path, second: Path) -> None:
    first, second = checked_copy(project, first), checked_copy(project, second)
    # The checks have held both to the size that their workunit gives.
    judge(project, f"{first.name} and {second.name}", first.parent, "compare", "--any-size",
          first.name, os.path.relpath(second, first.parent))


def give_up(attempt: Attempt, cause: str) -> None:
    write_file(attempt.failure, f"{cause}\n".encode())
    shutil.rmtree(attempt.checked, ignore_errors=True)
    log(f"{attempt.name} failed: {cause}")


def keep_result(attempt: Attempt, upload: Path) -> None:
    try:
        copy = checked_copy(attempt.job.project, upload)
    except Invalid as error:
        give_up(attempt, str(error))
        return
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


def main(project: Path, hook: str, words: list[str]) -> int:
    try:
        call_hook(project.resolve(), hook, words)
    except Invalid as verdict:
        log(str(verdict))
        return INVALID
    return 0
