"""Errors, files and other programs, as every command needs them."""
import contextlib
import os
import shutil
import subprocess
import time
from pathlib import Path
from typing import Iterator, Optional, Union


class Failure(Exception):
    """Something on the server did not work."""
    exit_code = 1


class Refusal(Failure):
    """The command was given something that it cannot use."""
    exit_code = 2


def run(*command: Union[str, Path], folder: Optional[Path] = None, stdin: str = "",
        environment: Optional[dict[str, str]] = None) -> str:
    """What a program prints. No shell sees the words."""
    done = subprocess.run(command, cwd=folder, input=stdin, capture_output=True, text=True,
                          errors="replace", env={**os.environ, **(environment or {})})
    if done.returncode != 0:
        raise Failure(f"{Path(command[0]).name} failed with exit code {done.returncode}:\n"
                      + (done.stdout + done.stderr).strip())
    return done.stdout


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def log(message: str) -> None:
    print(time.strftime("%Y-%m-%d %H:%M:%S"), "lockstep:", message, flush=True)


def sha256(path: Path) -> str:
    import hashlib  # slow to load, and no hook needs it
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def fingerprint(path: Path) -> str:
    """BOINC binds a file's name to its content for ever, so names are made from this."""
    return sha256(path)[:24]


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write. It becomes `path`, durably, if the block ends without an error."""
    aside = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        yield aside
        sync(aside)
        aside.replace(path)
        sync(path.parent)
    finally:
        aside.unlink(missing_ok=True)


def write_file(path: Path, content: bytes, mode: int = 0o664) -> None:
    with replacing(path) as aside:
        aside.write_bytes(content)
        aside.chmod(mode)


def rewrite_file(path: Path, content: bytes) -> None:
    """Keeps the mode and group: config.xml holds a password, and the web server must read it."""
    path = path.resolve()
    with replacing(path) as aside:
        aside.touch(mode=0o600)
        aside.write_bytes(content)
        old = path.stat()
        os.chown(aside, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
        shutil.copymode(path, aside)
