"""The program's commands as functions. A keyword such as `kernel_ms=5` is its `--kernel-ms 5`."""
from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any, Iterable, NamedTuple, Sequence

from .arguments import (FilePath, Inputs, Job, Option, Params, option_words, scratch_folder,
                        staged_job, write_archive)
from .errors import EXIT_BAD_INPUT, Error
from .process import Outcome, call
from .result import Result, load

EXIT_FOUND = 1
LISTED_GAPS = 10


class Finding(NamedTuple):
    """Whether `debug` found a NaN or an infinity, and all that it printed."""

    found: bool
    text: str

    def __bool__(self) -> bool:
        return self.found

    def __repr__(self) -> str:
        return self.text.rstrip()


def call_on(job: Job, command: str, words: Sequence[str], findings: Sequence[int] = ()) -> Outcome:
    # A folder that the user names replaces ours, with no notice of an option given twice.
    names_folder = any(word.startswith("--input-folder") for word in words)
    own = [word for word in job.words if not (names_folder and word.startswith("--input-folder"))]
    return call(command, [*own, *words], [job.path], job.scratch, findings)


def result_of(outcome: Outcome, path: FilePath, is_kept: bool) -> Result:
    result = load(path)
    result.report, result.log = json.loads(outcome.stdout), outcome.log
    if not is_kept:
        result.path = None
        result.report.pop("result", None)
    return result


def run_with_words(workunit: FilePath, inputs: Inputs, params: Params, output: FilePath | None,
                   words: Sequence[str]) -> Result:
    with staged_job(workunit, inputs, params) as job:
        path = os.fspath(job.scratch / "result.npz" if output is None else output)
        if os.path.isdir(job.path):
            outcome = call_on(job, "run", ["--json", *words])
            force = [word for word in words if word == "--force"]
            call("merge", [f"--output={path}", *force], [job.path])
        else:
            outcome = call_on(job, "run", ["--json", f"--output={path}", *words])
        result = result_of(outcome, path, output is not None)
    result.workunit = workunit
    return result


def run(workunit: FilePath, inputs: Inputs = None, params: Params = None, *,
        output: FilePath | None = None, **options: Option) -> Result:
    """Runs a workunit, which is a path or a text of several lines, or the parts in a folder.

    `inputs` gives what the workunit loads under each name: an array, a SciPy sparse matrix, a path,
    or a mapping of arrays such as another result. With `output` the result is also kept in that
    file, and after an interrupt the same call resumes.
    """
    if options.get("extend") and output is None:
        raise TypeError("extend needs the file that it adds trials to: output=PATH")
    return run_with_words(workunit, inputs, params, output, option_words(options))


def check(workunit: FilePath, inputs: Inputs = None, params: Params = None,
          **options: Option) -> dict[str, Any]:
    """The digest, outputs, operations and memory of a job, without running it.

    With `explain=True`, the key `explain` holds the compiled program.
    """
    explains = options.pop("explain", False)
    words = option_words(options)
    with staged_job(workunit, inputs, params) as job:
        report: dict[str, Any] = json.loads(call_on(job, "check", ["--json", *words]).stdout)
        if explains:
            report["explain"] = call_on(job, "check", ["--explain", *words]).stdout
        return report


def debug(workunit: FilePath, inputs: Inputs = None, params: Params = None,
          **options: Option) -> Finding:
    """Finds the first operation that makes a NaN or an infinity. It takes `trial` and `watch`."""
    with staged_job(workunit, inputs, params) as job:
        outcome = call_on(job, "debug", option_words(options), [EXIT_FOUND])
        return Finding(outcome.exit_code == EXIT_FOUND, outcome.stdout)


def split(workunit: FilePath, inputs: Inputs = None, params: Params = None, *, output: FilePath,
          **options: Option) -> dict[str, Any]:
    """Cuts a job into `parts=N`, or by `work=W` or `flops=F`, in `output`, and lists them."""
    words = ["--json", *option_words({"output": output, **options})]
    with staged_job(workunit, inputs, params) as job:
        report: dict[str, Any] = json.loads(call_on(job, "split", words).stdout)
        return report


def result_file(source: FilePath | Result, path: Path) -> str:
    """A result is written anew, as another may have taken its file's name since."""
    if not isinstance(source, Result):
        return os.fspath(source)
    write_archive(path, source, json.dumps(source.manifest))
    return str(path)


def gaps_error(outcome: Outcome) -> Error:
    gaps = json.loads(outcome.stdout)["missing"]
    lines = [f"missing trials {gap['first']} to {gap['first'] + gap['count'] - 1}: "
             f"{gap['file'] or 'no part has them'}" for gap in gaps[:LISTED_GAPS]]
    more = [f"and {len(gaps) - LISTED_GAPS} more gaps"] * (len(gaps) > LISTED_GAPS)
    return Error("\n".join([outcome.complaint.rstrip(), *lines, *more]))


def merge(parts: FilePath | Result | Iterable[FilePath | Result], *,
          output: FilePath | None = None, **options: Option) -> Result:
    """Joins the results in a split folder, or a list of results or files with adjoining trials."""
    sources = [parts] if isinstance(parts, (str, os.PathLike, Result)) else list(parts)
    with scratch_folder() as scratch:
        path = scratch / "merged.npz" if output is None else output
        files = [result_file(source, scratch / f"result {number}")
                 for number, source in enumerate(sources)]
        words = ["--json", *option_words({"output": path, **options})]
        outcome = call("merge", words, files, scratch, [EXIT_BAD_INPUT])
        if outcome.exit_code:
            raise gaps_error(outcome)
        return result_of(outcome, path, output is not None)


def devices(**options: Option) -> list[dict[str, Any]]:
    """Every device, after its self-test unless `no_self_test=True`."""
    outcome = call("devices", ["--json", *option_words(options)])
    return list(json.loads(outcome.stdout)["devices"])
