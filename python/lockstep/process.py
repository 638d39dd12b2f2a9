"""Runs the program under `--supervised`, and passes on what it says while it works."""
from __future__ import annotations

import contextlib
import inspect
import os
import queue
import subprocess
import sys
import tempfile
import threading
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Iterator, Optional, Sequence

from .errors import Error, Notice, error_of
from .progress import new_bar

PACKAGE = Path(__file__).parent
POLL_SECONDS = 0.1  # on Windows, Ctrl-C does not end a wait
KILL_SECONDS = 5  # a process that is stuck in a driver outlives even SIGKILL


@dataclass
class Outcome:
    exit_code: int = 0
    stdout: str = ""
    log: list[str] = field(default_factory=list)
    complaint: str = ""  # the lines of stderr without a tag


def program_path() -> str:
    own = PACKAGE / "bin" / ("lockstep.exe" if sys.platform == "win32" else "lockstep")
    return os.environ.get("LOCKSTEP_PROGRAM") or str(own)


def start(words: Sequence[str], stdout: IO[bytes]) -> subprocess.Popen[bytes]:
    """Ctrl-C must reach Python alone: a second request to stop makes the program skip saving."""
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
    try:
        return subprocess.Popen([program_path(), *words], bufsize=0, stdin=subprocess.PIPE,
                                stdout=stdout, stderr=subprocess.PIPE, start_new_session=True,
                                creationflags=flags)
    except OSError as cause:
        raise Error(f"cannot start {program_path()}: {cause.strerror}", 1) from cause


def stop(process: subprocess.Popen[bytes]) -> None:
    """Lets the program save its work. Another interrupt meanwhile kills it."""
    assert process.stdin
    try:
        # Closing alone would go unseen while a forked process holds a copy of the pipe.
        with contextlib.suppress(OSError), process.stdin:
            if process.poll() is None:
                process.stdin.write(b"\n")
        while process.poll() is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(POLL_SECONDS)
    finally:
        process.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(KILL_SECONDS)


def lines_of(stream: IO[bytes]) -> Iterator[str]:
    """A thread reads on to the end, so that a full pipe cannot hold up a program that is saving."""
    lines: queue.SimpleQueue[Optional[bytes]] = queue.SimpleQueue()

    def read() -> None:
        with stream:
            for line in stream:
                lines.put(line)
        lines.put(None)

    threading.Thread(target=read, daemon=True).start()
    while True:
        try:
            line = lines.get(timeout=POLL_SECONDS)
        except queue.Empty:
            continue
        if line is None:
            return
        yield line.decode(errors="replace")


def warn_caller(message: str) -> None:
    frame, level = inspect.currentframe(), 1
    while frame and Path(frame.f_code.co_filename).parent == PACKAGE:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, Notice, stacklevel=level)


def follow(stderr: IO[bytes], scratch: str) -> Outcome:
    outcome, bar = Outcome(), new_bar()
    try:
        for line in lines_of(stderr):
            line = line.replace(scratch, "")
            tag, _, text = line.rstrip("\n").partition(": ")
            if tag == "progress":
                fraction, _, time_left = text.partition(" ")
                bar.show(float(fraction), time_left)
            elif tag == "status":
                outcome.log.append(text)
            elif tag == "notice":
                bar.clear()
                warn_caller(text)
            else:
                outcome.complaint += line
    finally:
        bar.clear()
    return outcome


def call(command: str, options: Sequence[str], operands: Sequence[str] = (),
         scratch: Path | None = None, findings: Sequence[int] = ()) -> Outcome:
    """Raises the program's error, unless its exit code is among `findings` and it had none.

    The name of the `scratch` folder would mean nothing to the user, and is cut from all text.
    """
    hidden = f"{scratch}{os.sep}" if scratch else ""
    with tempfile.TemporaryFile() as stdout:
        process = start([command, "--supervised", *options, "--", *operands], stdout)
        try:
            assert process.stderr
            outcome = follow(process.stderr, hidden)
            outcome.exit_code = process.wait()
        finally:
            stop(process)
        stdout.seek(0)
        outcome.stdout = stdout.read().decode(errors="replace").replace(hidden, "")
    if outcome.exit_code and not (outcome.exit_code in findings and outcome.stdout):
        raise error_of(outcome.exit_code, outcome.complaint)
    return outcome
