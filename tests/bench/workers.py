"""Lockstep and its peers, each in a process of its own, so that one's crash costs one row."""
import json
import select
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent


class Failure(Exception):
    """Lockstep failed."""


class Absent(Exception):
    """A device or a peer is missing, or a peer failed."""


def last_line(text):
    return text.strip().rpartition("\n")[2][:300]


class Worker:
    """A process that speaks as worker.h says. After a failure, the next request starts it anew."""

    def __init__(self, command, folder, patience, failure):
        self.command = [str(word) for word in command]
        self.folder, self.patience, self.failure = folder, patience, failure
        self.process = self.log = self.greeting = self.cannot_start = None

    def start(self):
        """Gives what the worker says of itself."""
        if not self.process and not self.cannot_start:
            try:
                self.log = tempfile.TemporaryFile("w+", errors="replace")
                self.process = subprocess.Popen(self.command, stdin=subprocess.PIPE, bufsize=0,
                                                stdout=subprocess.PIPE, stderr=self.log,
                                                cwd=self.folder)
                self.greeting = self.answer()
            except FileNotFoundError:
                self.cannot_start = f"{Path(self.command[0]).name} is not built"
            except (OSError, self.failure) as error:
                self.cannot_start = str(error)
        if self.cannot_start:
            raise Absent(self.cannot_start)
        return self.greeting

    def ask(self, *words):
        self.start()
        try:
            self.process.stdin.write(" ".join(map(str, words)).encode() + b"\n")
        except BrokenPipeError:
            pass  # `answer` reports why
        return self.answer()

    def answer(self):
        while select.select([self.process.stdout], [], [], self.patience)[0]:
            line = self.process.stdout.readline()
            if line.startswith(b"{"):
                return json.loads(line)
            if not line:
                code = self.stop()
                self.log.seek(0)
                raise self.failure(last_line(self.log.read()) or f"exit code {code}")
        self.stop()
        raise self.failure(f"no answer in {self.patience:g} s")

    def close_jobs(self):
        if self.process:
            try:
                self.ask("close")
            except self.failure:
                pass  # it has stopped, which closes them too

    def stop(self):
        process, self.process = self.process, None
        if process:
            process.kill()
            return process.wait()


class Workers(dict):
    """Workers by their words, such as "engine cpu 1" or "peer_arrays.py cupy"."""

    def __init__(self, programs, folder, patience):
        self.programs, self.folder, self.patience = programs, folder, patience

    def create(self, key):
        name, *arguments = key.split()
        program = [sys.executable, HERE / name] if name.endswith(".py") else [self.programs / name]
        return Worker(program + arguments, self.folder, self.patience,
                      Failure if name == "engine" else Absent)

    def __missing__(self, key):
        return self.setdefault(key, self.create(key))
