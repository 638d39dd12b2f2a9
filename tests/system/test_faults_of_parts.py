"""Each allocation and write of an audit, a comparison, a split and a merge fails in turn."""
import gzip
import shutil
import zipfile

import pytest

from formats_support import rewrite_result
from support import CPU, VALIDATOR, call, contents, lockstep, write_workunit
from test_faults import each_fault, preloading

pytestmark = preloading
FAULTS = [("memory", 3), ("file", 1)]


@pytest.fixture
def job(tmp_path):
    (tmp_path / "a.csv").write_text("1,2\n")
    job = write_workunit(tmp_path, 'output a = load("a.csv")\ntrials 3 as t\noutput x = t\nend')
    lockstep("run", job, "-o", tmp_path / "job.npz", *CPU)
    lockstep("split", job, "-o", tmp_path / "parts", "--parts=2")
    return job


@pytest.mark.parametrize("command", ["check", "compare"])
def test_an_honest_upload_is_never_invalid(job, tmp_path, command):
    upload = rewrite_result(tmp_path / "job.npz", tmp_path / "upload", len, zipfile.ZIP_DEFLATED)
    upload.write_bytes(gzip.compress(upload.read_bytes()))
    words = {"check": [job, upload, "--trials=2", "--nthreads=1", *CPU],
             "compare": [upload, upload]}[command]
    endings = each_fault(lambda env: call(VALIDATOR, command, *words, "--json", code=None, env=env),
                         tmp_path / "calls", "memory")
    assert [(done.fault, done.stdout) for done in endings if done.returncode not in (0, 3)] == []


@pytest.mark.parametrize("kind, code", FAULTS)
def test_split_leaves_every_part_or_none(job, tmp_path, kind, code):
    def attempt(env):
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        return lockstep("split", job, "-o", tmp_path / "out", "--parts=2", code=None, env=env)

    right = contents(tmp_path / "parts")
    for done in each_fault(attempt, tmp_path / "calls", kind):
        assert done.returncode in (0, code), (done.fault, done.stderr)
        assert contents(tmp_path / "out") == ({} if done.returncode else right), done.fault


@pytest.mark.parametrize("kind, code", FAULTS)
def test_merge_leaves_the_right_file_or_none(job, tmp_path, kind, code):
    def attempt(env):
        (tmp_path / "out/job.npz").unlink(missing_ok=True)
        return lockstep("merge", tmp_path / "parts", "-o", tmp_path / "out/job.npz", code=None,
                        env=env)

    (tmp_path / "out").mkdir()
    for part in (tmp_path / "parts").glob("*.wu"):
        lockstep("run", part, "-o", part.with_suffix(".npz"), *CPU)
    right = {"job.npz": (tmp_path / "job.npz").read_bytes()}
    for done in each_fault(attempt, tmp_path / "calls", kind):
        assert done.returncode in (0, code), (done.fault, done.stderr)
        assert contents(tmp_path / "out") in ([{}] if done.returncode else [right]), done.fault
